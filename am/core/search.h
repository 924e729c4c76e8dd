/* What queue.c, search.c and turns.c share. */
#ifndef AM_CORE_SEARCH_H
#define AM_CORE_SEARCH_H

#include "am/core/private.h"

/* Its lane owns it from its launch until it is finished. */
struct search_task {
    struct core *core;
    /* The job or dry run that the search is for. Both are NULL once it has been abandoned. */
    struct job *job;
    struct dry_run *dry_run;
    struct job_request request;
    struct decision decision;
    struct strlist made_room; /* jobs that freed trees since the snapshot, as CLUSTER/ID */
    struct lane *lane;
    uint64_t number;
    int64_t started_ms;
    uid_t uid;
    bool is_dry, is_long;
    unsigned refits;
    bool refit_failed;
    /* By switch: the leaves of its hosts, and of the jobs that it holds back. NULL until needed. */
    bool *leaves;
};

static inline bool is_being_searched(const struct job *job)
{
    return job->run->search != NULL;
}

/* queue.c */
bool queue_goes_before(const struct job *job, const struct job *other);
/* Whether the job must respect the claims of the jobs ahead of it. A dry run (NULL) always must. */
bool queue_yields_to_waiting(const struct job *job);
/*
 * Links the claims that a search for the job must respect: those of the jobs that wait ahead of it,
 * and those that the scheduler has planned. For a dry run (NULL), every waiting job is ahead. The
 * list is valid until the next call.
 */
const struct queue_claim *queue_claims_ahead(struct core *core, const struct job *job);
/* Brings the snapshot up to date for the job, or for a dry run (NULL). -1 when out of memory. */
int queue_prepare_snapshot(struct core *core, struct lane *lane, const struct job *job);
/* Records what a refused job waits for, so that the jobs behind it do not take it. */
void queue_keep_waiting(struct job *job, struct search_task *search);

/* search.c */
/* Returns the search under way after `previous`, the first after NULL, and NULL at the end. */
struct search_task *search_next(const struct core *core, const struct search_task *previous);
/* Interrupts the search and discards its result. Its job or dry run is searched for again. */
void search_abandon(struct search_task *search);
void dry_run_remove(struct dry_run *dry_run);
void search_task_free(struct search_task *search);
struct lane *search_free_lane(struct core *core);
/*
 * Allocates a search for the job, or for a dry run (NULL), and prepares a free lane's snapshot for
 * it. On failure it returns NULL, and sets the reason and the message for a refusal.
 */
struct search_task *search_task_new(struct core *core, struct job *job, struct job_name name,
                                    const struct job_facts *facts, enum reason *reason,
                                    struct error *error);
/* Hands the search to the searcher. A core without one runs the search to its end here. */
void search_launch(struct search_task *search);

/* NOLINTBEGIN(bugprone-macro-parentheses): `at` is declared */
#define EACH_SEARCH(core, at) for (struct search_task *at = NULL; (at = search_next(core, at));)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
