/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One job, put in the terms that the model decides in. Call these with steering.lock held. */
#ifndef STEER_QUESTION_H
#define STEER_QUESTION_H

#include "spank/ask.h"
#include "steer/model.h"
#include "steer/steering.h"

/* It points into itself, so it must not be moved. It owns nothing. */
struct question {
    const struct job_view *job;
    struct ask ask;
    bool asks;        /* for trees; if not, the members below are empty */
    bool is_steered;  /* it asks, it is enforced, and the model is fit to decide with */
    bool shares_gpus; /* its rails depend on GPUs that Slurm has yet to choose */
    char id[16], uid[16];
    struct alloc_request request;
};

void question_init(struct question *question, const struct job_view *job);
/*
 * Returns the trees that the job would get on these nodes, which the caller frees. Otherwise it
 * returns NULL and sets the refusal, which stays empty if the fabric lacks one of the nodes.
 */
struct holding *question_try(const struct question *question, struct node_list nodes,
                             struct refusal *refusal);
/* How much is left of the job's wait=SECONDS, which counts from when it first lacked trees. */
int64_t question_seconds_left(const struct question *question);

#endif
