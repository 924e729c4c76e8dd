/*
 * Hosts that leave a running job.
 *
 * A job's ordinary end reaches us node by node, and looks at first like the loss of a node. So
 * hosts that leave are collected for a moment: if the job's release follows, there is nothing to do
 * and nothing to report. That also keeps the end of a large job from rebuilding its trees once for
 * each node. A loss is reported, and a spare takes part, once the job is known to go on.
 */
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/hostlist.h"

enum {
    QUIET_MS = 1000, /* with no host leaving, before the trees are cut back */
    LONGEST_DELAY_MS = 10000,
    /* Up to this many hosts, cutting a job's trees back costs less than the request for it. */
    SMALL_JOB = 128,
};

struct shrink {
    struct grant *grant;
    json_object *has_left;     /* by the fabric's name for each host of the placement */
    struct strlist leaving;    /* still in the placement */
    struct strlist unreported; /* out of it, but in no event yet */
    uint32_t trees_reported;
    int64_t unreported_ms;
    bool is_confirmed;
    int64_t first_ms, due_ms, reported_ms;
    struct shrink *prev, *next; /* in core.shrinks, while due_ms is set */
};

static const char *host_key(const struct fabric *fabric, const char *name)
{
    uint32_t index = fabric_find_host(fabric, name);

    return index == FABRIC_NONE ? name : fabric->hosts[index].name;
}

static void index_hosts(struct shrink *shrink, const struct strlist *hosts)
{
    for (size_t i = 0; i < hosts->count; i++)
        json_put_bool(shrink->has_left, host_key(shrink->grant->core->fabric, hosts->items[i]),
                      false);
}

/* Returns how many of the hosts the job still had. Without memory, the watcher will say it again.
 */
static size_t note_leaving(struct shrink *shrink, const struct strlist *hosts)
{
    const struct placement *placement = shrink->grant->shared.placement;
    size_t before = shrink->leaving.count;

    if (!shrink->has_left) {
        shrink->has_left = json_object_new_object();
        index_hosts(shrink, &placement->hosts);
        index_hosts(shrink, &placement->spares);
    }
    for (size_t i = 0; i < hosts->count; i++) {
        json_object *has_left =
            json_get(shrink->has_left, host_key(shrink->grant->core->fabric, hosts->items[i]),
                     json_type_boolean);
        if (has_left && !json_object_get_boolean(has_left) &&
            strlist_add(&shrink->leaving, hosts->items[i]) == 0)
            json_object_set_boolean(has_left, true);
    }
    return shrink->leaving.count - before;
}

static void set_due(struct shrink *shrink, int64_t due_ms)
{
    struct core *core = shrink->grant->core;

    if (shrink->due_ms && !due_ms)
        DL_DELETE(core->shrinks, shrink);
    if (!shrink->due_ms && due_ms) {
        DL_APPEND(core->shrinks, shrink);
        shrink->first_ms = core_now(core);
        core_wake(core);
    }
    shrink->due_ms = due_ms ? earlier(due_ms, shrink->first_ms + LONGEST_DELAY_MS) : 0;
}

int grant_list_hosts(const struct grant *grant, struct strlist *hosts)
{
    if (strlist_add_all(hosts, &grant->shared.placement->hosts) < 0 ||
        strlist_add_all(hosts, &grant->shared.placement->spares) < 0)
        return -1;
    return grant->shrink ? strlist_add_all(hosts, &grant->shrink->unreported) : 0;
}

/* Returns whether the job has a spare for each lost host, and so has gone back into the queue. */
static bool regroup(struct job *job)
{
    struct run *run = job->run;
    const struct placement *placement = holding_placement(run->grant->holding);
    struct strlist all = {0}, left = {0};
    size_t spare = run->facts.words.shape.spare;
    char *hosts = NULL;

    if (placement->spares.count && hostlist_expand(run->facts.hosts, &all, NULL) == 0 &&
        placement->hosts.count + spare < all.count &&
        strlist_add_all(&left, &placement->hosts) == 0 &&
        strlist_add_all(&left, &placement->spares) == 0 && left.count + spare >= all.count)
        hosts = hostlist_compress((const char *const *)left.items, left.count);
    if (hosts) {
        free(run->regroup_hosts);
        run->regroup_hosts = hosts;
        run->regroup_spare = (unsigned)(left.count + spare - all.count);
        grant_end(run->grant, "a spare takes the place of a lost node, with new trees");
        refusal_set(&run->refusal, REASON_NONE, "");
        run->wait_until = 0;
        run->provisional = false;
        run->arrived_ms = core_now(job->core);
        queue_join(job);
        run->search_need = SEARCH_AND_EXPLAIN;
        journal_mark(&job->core->journal, &job->record);
    }
    strlist_free(&all);
    strlist_free(&left);
    return hosts != NULL;
}

static void report(struct shrink *shrink)
{
    struct grant *grant = shrink->grant;

    event_shrunk(grant->job, &shrink->unreported, shrink->trees_reported, shrink->unreported_ms);
    strlist_free(&shrink->unreported);
    shrink->trees_reported = grant->shared.placement->tree_count;
    shrink->unreported_ms = 0;
    shrink->reported_ms = core_now(grant->core);
    shrink->is_confirmed = false;
}

/* Cuts the trees back. Afterwards the shrink may be gone. */
static void apply(struct shrink *shrink)
{
    struct grant *grant = shrink->grant;
    struct job *job = grant->job;
    const struct placement *placement = grant->shared.placement;
    uint32_t trees = placement->tree_count;
    int64_t now = core_now(grant->core);

    set_due(shrink, 0);
    ptrdiff_t dropped =
        shrink->leaving.count
            ? allocator_drop_hosts(grant->core->policy.allocator, grant->holding, &shrink->leaving)
            : 0;
    if (dropped > 0)
        strlist_add_all(&shrink->unreported, &shrink->leaving);
    strlist_free(&shrink->leaving);
    json_object_put(shrink->has_left);
    shrink->has_left = NULL;
    shrink->unreported_ms += event_charge(job, trees - placement->tree_count, false);
    /* With no tree left the grant would end, so this is the spares' last chance. */
    bool is_loss =
        shrink->unreported.count &&
        (shrink->is_confirmed || (placement->tree_count == 0 && placement->spares.count));
    /* Losses in quick succession share an event, so that one job cannot flush the history. */
    if (is_loss && placement->tree_count == shrink->trees_reported && !placement->spares.count &&
        shrink->reported_ms && now < shrink->reported_ms + QUIET_MS)
        set_due(shrink, now + QUIET_MS);
    else if (is_loss)
        report(shrink);
    if (!(is_loss && regroup(job)) && dropped > 0)
        grant_changed(grant, REASON_TOO_FEW_HCAS,
                      placement->hosts.count
                          ? "the job has ended on its nodes, or has only one left"
                          : "the job has ended on its nodes");
}

/* Notes that the job has left these hosts. Returns whether it has left them all. */
static bool leave_hosts(struct run *run, const struct strlist *hosts)
{
    if (!run->busy_hosts) {
        struct strlist all = {0};
        if (hostlist_expand(run->facts.hosts, &all, NULL) == 0)
            run->busy_hosts = json_object_new_object();
        for (size_t i = 0; i < all.count; i++)
            json_put_bool(run->busy_hosts, all.items[i], true);
        strlist_free(&all);
    }
    /* Without memory, the release is left to the watcher. */
    if (!json_is_whole(run->busy_hosts))
        return false;
    for (size_t i = 0; i < hosts->count; i++)
        json_object_object_del(run->busy_hosts, hosts->items[i]);
    return json_object_object_length(run->busy_hosts) == 0;
}

size_t core_drop_hosts(struct core *core, struct job_name name, int64_t stamp,
                       const struct strlist *hosts, enum host_loss loss)
{
    struct job *job = core_find_job(core, name);

    if (!job || !job->run || !job_ran_before(job, stamp))
        return 0;
    if (loss == HOSTS_MAY_BE_DONE && leave_hosts(job->run, hosts)) {
        core_release_run(core, name, job->run->facts.stamp, job->run->facts.restart,
                         PROTOCOL_CAUSE_ENDED, NULL);
        queue_advance(core);
        return hosts->count;
    }
    if (job->run->state != RUN_GRANTED)
        return 0;
    struct grant *grant = job->run->grant;
    size_t size = grant->shared.placement->hosts.count;
    if (!grant->shrink && (grant->shrink = malloc(sizeof *grant->shrink)))
        *grant->shrink =
            (struct shrink){.grant = grant, .trees_reported = grant->shared.placement->tree_count};
    if (!grant->shrink)
        return 0;
    size_t dropped = note_leaving(grant->shrink, hosts);
    if (!dropped && (loss != HOSTS_LOST || !grant->shrink->unreported.count) &&
        !grant->shrink->leaving.count)
        return 0;
    grant->shrink->is_confirmed |= loss == HOSTS_LOST;
    size_t leaving = grant->shrink->leaving.count;
    if (loss == HOSTS_LOST && (size <= SMALL_JOB || dropped > size / SMALL_JOB || leaving >= size))
        apply(grant->shrink);
    else
        set_due(grant->shrink, core_now(core) + QUIET_MS);
    queue_advance(core);
    return dropped;
}

void shrink_confirm(struct job *job)
{
    struct shrink *shrink = job->run && job->run->grant ? job->run->grant->shrink : NULL;

    if (shrink && (shrink->leaving.count || shrink->unreported.count)) {
        shrink->is_confirmed = true;
        apply(shrink);
    }
}

bool shrinks_hasten(struct core *core, const struct refusal *refusal, bool only_its_holders)
{
    struct shrink *shrink, *next;
    bool any = false;

    DL_FOREACH_SAFE(core->shrinks, shrink, next) {
        if (shrink->leaving.count &&
            (!only_its_holders ||
             refusal_blames(refusal, shrink->grant->cluster, shrink->grant->job_id))) {
            apply(shrink);
            any = true;
        }
    }
    return any;
}

int64_t shrinks_poll(struct core *core)
{
    int64_t now = core_now(core), next_due = INT64_MAX;
    struct shrink *shrink, *next;

    DL_FOREACH_SAFE(core->shrinks, shrink, next) {
        if (shrink->due_ms <= now)
            apply(shrink);
    }
    for (shrink = core->shrinks; shrink; shrink = shrink->next)
        next_due = earlier(next_due, shrink->due_ms);
    return next_due;
}

int64_t shrink_end(struct grant *grant)
{
    struct shrink *shrink = grant->shrink;

    if (!shrink)
        return 0;
    int64_t unreported_ms = shrink->unreported_ms;
    set_due(shrink, 0);
    json_object_put(shrink->has_left);
    strlist_free(&shrink->leaving);
    strlist_free(&shrink->unreported);
    free(shrink);
    grant->shrink = NULL;
    return unreported_ms;
}
