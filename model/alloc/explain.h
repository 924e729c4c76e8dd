/* Finding the first reason that applies to an order that does not fit, and its bottleneck. */
#ifndef MODEL_ALLOC_EXPLAIN_H
#define MODEL_ALLOC_EXPLAIN_H

#include "model/alloc/holders.h"

/* A refusal that is being written. */
struct draft {
    struct refusal *refusal;
    const struct holder *asker;
    uint64_t number; /* tells it from earlier drafts, so that each holder is named once */
    struct holders holders;
    struct mention mention; /* the holders that have been blamed, and not yet named */
    bool has_bystander;     /* a job was blamed with those, but its end would not help */
    bool out_of_memory;
    bool blames_claim;
    bool has_named_holder, blames_bystander; /* anywhere in the message so far */
};

/* Puts into the refusal the jobs whose end would help. The arguments are holders_find's. */
void draft_find_holders(struct draft *draft, struct order *order, enum tree_type type,
                        bool is_at_limit);
/* Names the holders that explain has not come across. */
void draft_name_other_holders(struct draft *draft);
/* Appends to both of the refusal's messages: the text must name no job and no other tenant. */
void draft_say(struct draft *draft, const char *format, ...) PRINTF_LIKE(2, 3);
/* Writes the first bottleneck and those of the holders that are at it. Returns the reason. */
enum reason explain(struct order *order, enum tree_type type, struct draft *draft);

#endif
