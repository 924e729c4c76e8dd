/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The search for nodes that Slurm's own plugin accepts and that have trees, in the ledger as it is
 * set. It ends at the deadline. Call these under Slurm's locks, and with steering.lock held.
 */
#ifndef STEER_SEARCH_H
#define STEER_SEARCH_H

#include "steer/question.h"

/* A choice of Slurm's, copied so that it outlasts the next. */
struct kept_choice {
    struct choice choice;
    uint64_t weight, heaviest; /* of its nodes: their sum, and the largest */
    bool is_idle, is_asleep;   /* all of them; any of them */
};

/* Returns false when out of memory. A zeroed one is empty, and an earlier copy is freed. */
bool kept_choice_set(struct kept_choice *kept, const struct choice *choice);
void kept_choice_free(struct kept_choice *kept);

/* One call about one job. It must not be moved. */
struct search {
    struct question question;
    struct selector *selector;
    struct kept_choice own; /* what Slurm chooses without us */
    int64_t own_cost_us;    /* of that choice */
    int64_t least_cost_us;  /* of any question to Slurm, as far as is known */
    struct choice last;     /* the selector's last choice */
    bool last_is_own;
};

/* What a search accepts. */
struct terms {
    enum select_mode mode;
    struct node_list candidates;
    uint32_t count;          /* of nodes */
    uint64_t heaviest;       /* no node may weigh more; 0 is no limit */
    bool only_idle;          /* nodes */
    bool only_equal;         /* to Slurm's own choice, in the number of nodes and their weight */
    bool without_slurm;      /* any candidates will do, whatever Slurm would say of them */
    struct job_list victims; /* whom Slurm may preempt */
    /* Optional. It is given each of Slurm's choices in place of the model, so none is accepted. */
    void (*judge)(struct terms *terms, const struct offer *offer);
};

/* Asks Slurm its own question, at no cost to the deadline the first time. False if it fails. */
bool search_ask_own(struct search *search, enum select_mode mode);
/* Asks Slurm about an offer, and sets search->last. False if it fails. */
bool search_ask(struct search *search, enum select_mode mode, const struct offer *offer);
/* Returns the trees of search->last, which the caller frees, or NULL if no choice has any. */
struct holding *search_trees(struct search *search, struct terms *terms);
/* As search_trees, but a job that gave a range of nodes may get fewer than terms->count. */
struct holding *search_trees_in_range(struct search *search, struct terms *terms);
/* Frees the trees, and returns whether there were any. */
bool is_found(struct holding *trees);

#endif
