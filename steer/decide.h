/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of steering_decide. Each begins after Slurm has made its own choice. */
#ifndef STEER_DECIDE_H
#define STEER_DECIDE_H

#include "steer/search.h"

/* What a job that has no trees now can hope for. */
enum prospect {
    PROSPECT_NONE,
    PROSPECT_AFTER_REPAIR,
    PROSPECT_AFTER_OTHER_JOBS,
    PROSPECT_UNKNOWN, /* the deadline has passed */
};

/* It leaves the ledger set to NEVER, and Slurm's last choice changed. */
enum prospect find_prospect(struct search *search);
/* Keeps a waiting job pending until the fabric is repaired, and says so. */
void wait_for_repair(const struct question *question, const struct refusal *refusal);

/* Whether the job may look for victims, given why Slurm's own choice has no trees. */
bool may_preempt(const struct search *search, const struct refusal *refusal);
/*
 * Looks for the fewest victims whose end gives the job both nodes and trees. If it finds any, they
 * are in Slurm's last choice, and it returns the trees, which the caller frees.
 */
struct holding *preempt_for_nodes_and_trees(struct search *search, enum select_mode mode);

/* Answers backfill, and returns as steering_decide does. */
bool plan_start(struct search *search);

#endif
