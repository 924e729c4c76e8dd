/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One job, put in the terms that the model decides in. Call these with steering.lock held. */
#ifndef STEER_QUESTION_H
#define STEER_QUESTION_H

#include "spank/ask.h"
#include "steer/model.h"
#include "steer/steering.h"

/* It points into itself, so it must not be moved. It owns nothing. */
struct question {
    bool may_need_no_trees; /* it fits in an NVLink domain, so no limit is sure to stop it */
    const struct job_view *job;
    struct ask ask;
    bool asks;        /* for trees; if not, the members below are empty */
    bool is_steered;  /* it asks, it is enforced, and the model is fit to decide with */
    bool shares_gpus; /* under gpu_hcas, its rails depend on GPUs that Slurm has yet to choose */
    bool insists;     /* it must not run without trees, and we can tell whether it would */
    bool waits;       /* it insists, and may stay pending until other jobs give trees back */
    char id[16], uid[16], user[PROTOCOL_MAX_NAME + 1];
    struct model *model;
    struct alloc_request request;
};

void question_init(struct question *question, const struct job_view *job);
/*
 * Returns the trees that the job would get on these nodes, which the caller frees, or NULL. If
 * there is a refusal to set, it also finds out why not, which takes longer. Past the deadline, a
 * NULL and its refusal mean nothing.
 */
struct holding *question_try(const struct question *question, struct node_list nodes,
                             struct refusal *refusal);
/* Whether the job has only a share of the GPUs that some of these nodes have reported. */
bool question_is_paired(const struct question *question, struct node_list nodes);
/* Whether a try on so many nodes can end in time. If not, the deadline passes. */
bool question_has_time_for(uint32_t nodes);
bool question_fits(const struct question *question, struct node_list nodes);
/*
 * How many more trees the job's limits allow it, on any hosts. If other jobs have used up one of
 * them, it sets the refusal.
 */
int64_t question_allowance(const struct question *question, struct refusal *refusal);
/* How much is left of the job's wait=SECONDS, which counts from when it first lacked trees. */
int64_t question_seconds_left(const struct question *question);

#endif
