/*
 * Whose search is next. Jobs take short turns, one at a time. A search that outlasts its turn goes
 * on as a long one, and the next job starts beside it. Each user has few long turns. Dry runs take
 * their turns in the same way, apart from the jobs.
 */
#include <stdlib.h>

#include "am/core/search.h"
#include "common/tenant.h"

enum {
    MAX_DRY_RUNS_OF_USER = 16,
    SHORT_TURN_MS = 10,
    MAX_LONG_TURNS_OF_USER = 2,
    MAX_LONG_JOBS = 20,
    MAX_LONG_DRY_RUNS = 6,
    /* No job starts during this refit of a search, so that a stream of jobs cannot outrun it. */
    LAST_REFIT = 3,
    /* After this many losses to jobs that passed it, a job is passed by none on its leaves. */
    MAX_TIMES_ROBBED = 2,
};

/* Fills in search->leaves, unless that is done. Returns false when out of memory. */
static bool find_leaves(struct search_task *search)
{
    const struct fabric *fabric = search->core->fabric;
    const struct strlist *hosts = &search->request.hosts;

    if (search->leaves)
        return true;
    search->leaves = calloc(fabric->switch_count + 1, sizeof *search->leaves);
    if (!search->leaves)
        return false;
    for (size_t i = 0; i < hosts->count; i++) {
        uint32_t index = fabric_find_host(fabric, hosts->items[i]);
        if (index == FABRIC_NONE)
            continue;
        const struct fabric_host *host = &fabric->hosts[index];
        for (uint32_t rail = 0; rail < host->rail_count; rail++) {
            uint32_t leaf = fabric->adapters[host->rails[rail]].switch_index;
            if (leaf != FABRIC_NONE)
                search->leaves[leaf] = true;
        }
    }
    return true;
}

/* Whether the jobs share a leaf, or a tenant that has a limit. Yes when out of memory. */
static bool may_compete(struct search_task *ahead, struct search_task *behind)
{
    bool has_limit = ahead->decision.allowance.now < INT32_MAX;

    if (has_limit && tenant_equal(ahead->job->run->tenant, behind->job->run->tenant))
        return true;
    if (!find_leaves(ahead) || !find_leaves(behind))
        return true;
    for (uint32_t i = 0; i < ahead->core->fabric->switch_count; i++)
        if (ahead->leaves[i] && behind->leaves[i])
            return true;
    return false;
}

/* Whether the job must let this search end first, if the two compete. */
static bool keeps_its_place_behind(const struct job *job, const struct search_task *ahead)
{
    if (!ahead->job || !queue_goes_before(ahead->job, job))
        return false;
    if (ahead->job->run->times_robbed >= MAX_TIMES_ROBBED)
        return true;
    /* A job that cannot wait would run out of time, and so be refused for another's search. */
    return queue_yields_to_waiting(job) && job->run->wait_until > core_now(job->core);
}

/* Holds the new search's job back, if it would compete with a long search ahead of it. */
static bool hold_back(struct search_task *search)
{
    struct core *core = search->core;

    EACH_SEARCH(core, ahead)
    {
        if (!keeps_its_place_behind(search->job, ahead) || !may_compete(ahead, search))
            continue;
        search->job->run->held_by = ahead->number;
        /* The jobs that compete with this one must not pass it either. */
        if (find_leaves(ahead) && find_leaves(search))
            for (uint32_t i = 0; i < core->fabric->switch_count; i++)
                ahead->leaves[i] |= search->leaves[i];
        return true;
    }
    return false;
}

static bool is_held_back(const struct job *job)
{
    if (!job->run->held_by)
        return false;
    EACH_SEARCH(job->core, ahead)
    {
        if (ahead->number == job->run->held_by)
            return keeps_its_place_behind(job, ahead);
    }
    return false;
}

static void search_for_job(struct core *core, struct job *job)
{
    struct run *run = job->run;
    struct job_name name = {.cluster = job->cluster, .id = job->id};
    struct job_facts facts = run->facts;
    struct error error;
    enum reason reason;

    if (run->regroup_hosts) {
        facts.hosts = run->regroup_hosts;
        facts.spares_used = 0;
        facts.words.shape.spare = run->regroup_spare;
    }
    struct search_task *search = search_task_new(core, job, name, &facts, &reason, &error);
    if (!search) {
        refusal_set(&run->refusal, reason, error.text);
        run_decided(job, NULL);
        return;
    }
    if (hold_back(search)) {
        search_task_free(search);
        return;
    }
    search->request.asked.unexplained = run->search_need == SEARCH_FOR_TREES;
    search->request.asked.wants_claim = run->wait_until > core_now(core);
    search->is_long = run->needs_long_turn;
    run->needs_long_turn = false;
    run->held_by = 0;
    run->search_need = SEARCH_NOT_NEEDED;
    run->search = search;
    search_launch(search);
}

static void search_for_dry_run(struct core *core, struct dry_run *dry_run)
{
    const struct job_name name = {.cluster = dry_run->cluster, .id = ""};
    struct job_facts facts = dry_run->facts;
    struct error error;
    enum reason reason;

    struct search_task *search = search_task_new(core, NULL, name, &facts, &reason, &error);
    if (!search) {
        struct decision decision = {0};
        refusal_set(&decision.proposal.refusal, reason, error.text);
        dry_run_remove(dry_run);
        dry_run->done(dry_run, &decision);
        return;
    }
    search->dry_run = dry_run;
    search->is_long = dry_run->needs_long_turn;
    dry_run->search = search;
    search_launch(search);
}

/* Whether the user may have a long turn now, for a dry run or else for a job. */
static bool has_long_turn(const struct core *core, uid_t uid, bool is_dry)
{
    unsigned count = 0;
    unsigned own = 0;

    EACH_SEARCH(core, search)
    {
        if (!search->is_long || search->is_dry != is_dry)
            continue;
        if (search->uid == uid)
            own++;
        count++;
    }
    if (own >= MAX_LONG_TURNS_OF_USER)
        return false;
    if (is_dry)
        return count < MAX_LONG_DRY_RUNS;
    return count < MAX_LONG_JOBS;
}

/* Lets the search go on beside later ones, or else stops it until it can have a long turn. */
static void end_short_turn(struct search_task *search)
{
    if (has_long_turn(search->core, search->uid, search->is_dry)) {
        search->is_long = true;
        return;
    }
    if (search->job)
        search->job->run->needs_long_turn = true;
    if (search->dry_run)
        search->dry_run->needs_long_turn = true;
    search_abandon(search);
    /* Jobs do not wait for it to stop. Dry runs do, so that they cannot fill the lanes. */
    search->is_long = !search->is_dry;
}

/* Whether a search may start now, for a dry run or else for a job. */
static bool is_next_turn_free(struct core *core, bool is_dry)
{
    EACH_SEARCH(core, search)
    {
        if (search->is_dry != is_dry)
            continue;
        if (!search->is_long)
            return false;
        if (search->job && search->refits >= LAST_REFIT)
            return false;
    }
    return search_free_lane(core) != NULL;
}

static struct job *next_job(struct core *core)
{
    if (!is_next_turn_free(core, false))
        return NULL;
    for (struct job *job = core->queue; job; job = job->next) {
        const struct run *run = job->run;
        if (!run->search_need || is_being_searched(job) || is_held_back(job))
            continue;
        if (!run->needs_long_turn || has_long_turn(core, run->facts.uid, false))
            return job;
    }
    return NULL;
}

static struct dry_run *next_dry_run(struct core *core)
{
    if (!is_next_turn_free(core, true))
        return NULL;
    for (struct dry_run *dry_run = core->dry_runs; dry_run; dry_run = dry_run->next) {
        if (dry_run->search)
            continue;
        if (!dry_run->needs_long_turn || has_long_turn(core, dry_run->facts.uid, true))
            return dry_run;
    }
    return NULL;
}

void queue_advance(struct core *core)
{
    EACH_SEARCH(core, search)
    {
        if (!search->is_long && search->started_ms + SHORT_TURN_MS <= core_now(core))
            end_short_turn(search);
    }
    for (struct job *job; (job = next_job(core));)
        search_for_job(core, job);
    for (struct dry_run *dry_run; (dry_run = next_dry_run(core));)
        search_for_dry_run(core, dry_run);
}

int64_t queue_poll(struct core *core)
{
    int64_t now = core_now(core);
    int64_t next_due = INT64_MAX;

    for (struct job *job = core->queue; job; job = job->next) {
        if (job->run->wait_until > now)
            next_due = earlier(next_due, job->run->wait_until);
        else if (!is_being_searched(job) && !run_awaits_removals(job))
            job->run->search_need = SEARCH_AND_EXPLAIN;
    }
    queue_advance(core);
    EACH_SEARCH(core, search)
    {
        int64_t turn_ends = search->started_ms + SHORT_TURN_MS;
        if (!search->is_long && turn_ends > now)
            next_due = earlier(next_due, turn_ends);
    }
    return next_due;
}

int core_dry_run(struct core *core, const struct job_facts *facts, struct dry_run *dry_run,
                 struct error *error)
{
    int count = 0;

    for (const struct dry_run *other = core->dry_runs; other; other = other->next)
        if (other->facts.uid == facts->uid)
            count++;
    if (count >= MAX_DRY_RUNS_OF_USER)
        return fail(error, "%d of your questions are waiting; try again shortly", count);
    if (facts_copy(&dry_run->facts, facts, &dry_run->texts) < 0)
        return fail_memory(error);
    words_settle_type(&dry_run->facts.words, core->settings);
    dry_run->core = core;
    DL_APPEND(core->dry_runs, dry_run);
    queue_advance(core);
    core_wake(core);
    return 0;
}

void core_cancel_dry_run(struct dry_run *dry_run)
{
    struct core *core = dry_run->core;

    if (!core)
        return;
    if (dry_run->search)
        search_abandon(dry_run->search);
    dry_run_remove(dry_run);
}
