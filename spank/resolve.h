/*
 * Decides a step's verdict, for srun, slurmstepd and `sharp_cmd env` alike. The sources are passed
 * in, so this calls neither Slurm nor the network. They are tried in this order:
 *
 * 1. The verdict that srun sent with the step. It stands, so that all tasks get the same one. If it
 *    is a grant, the other sources only add the key and this node's adapters.
 * 2. sharp_am. If it has no verdict yet, it has the watcher reserve for the job.
 * 3. If sharp_am does not answer, the node's record of the job's grant.
 * 4. Failing that, the grant in the job's AdminComment, which has no key.
 *
 * A recorded grant counts only if it is of the job's current run and serves the step's words.
 */
#ifndef SPANK_RESOLVE_H
#define SPANK_RESOLVE_H

#include "spank/verdict.h"

/* Only ask_daemon is required. A caller leaves NULL what it cannot use. */
struct verdict_sources {
    void (*ask_daemon)(const struct site *site, const struct words *words,
                       const struct verdict_request *request, struct verdict *verdict);
    /* Both or neither. A reader returns false if it has no grant. */
    bool (*read_node_record)(const struct site *site, const struct verdict_request *request,
                             struct verdict *grant);
    void (*write_node_record)(const struct site *site, const struct verdict_request *request,
                              const struct verdict *grant);
    /* Gives only a grant of the job's current run. */
    bool (*read_admin_comment)(uint32_t job, struct verdict *grant);
};

/* All that it points to is borrowed. */
struct step_query {
    const struct site *site;
    const struct words *words;
    struct verdict_request request;  /* `look_up` is set here */
    const struct verdict *from_srun; /* NULL if srun sent none */
};

/* Cannot fail: when no source has a verdict, that is the verdict "unavailable". */
struct verdict resolve_verdict(const struct step_query *query,
                               const struct verdict_sources *sources);

#endif
