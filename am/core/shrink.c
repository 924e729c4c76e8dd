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
    QUIET_MS = 1000, /* trees are cut back once no host has left for this long */
    LONGEST_DELAY_MS = 10000,
    /* A job of up to this many hosts is cut back at once, since that is cheap. */
    SMALL_JOB = 128,
};

struct shrink {
    struct grant *grant;
    json_object *has_left;     /* host -> bool, keyed by the fabric's name for the host */
    struct strlist leaving;    /* still in the placement */
    struct strlist unreported; /* removed from the placement, but not yet in an event */
    uint32_t trees_reported;   /* the grant's number of trees at the last event */
    int64_t unreported_ms;     /* tree time of the trees given back since then */
    bool is_confirmed;         /* the job is known to go on without these hosts */
    bool lost_nvlink_member;   /* the hosts after it in its domain now have other places */
    int64_t first_ms, due_ms, reported_ms;
    struct shrink *prev, *next; /* in core.shrinks, while due_ms is set */
};

/* Returns the fabric's name for a host, so that all names of one host share a key. */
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

/*
 * Adds to `leaving` those of the hosts that the job still had, and returns how many. A host that is
 * skipped for lack of memory is reported again by the watcher.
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

/* Schedules apply for due_ms, but no later than LONGEST_DELAY_MS after it was first scheduled. */
static void schedule(struct shrink *shrink, int64_t due_ms)
{
    struct core *core = shrink->grant->core;

    if (!shrink->due_ms) {
        DL_APPEND(core->shrinks, shrink);
        shrink->first_ms = core_now(core);
        core_wake(core);
    }
    shrink->due_ms = earlier(due_ms, shrink->first_ms + LONGEST_DELAY_MS);
}

static void unschedule(struct shrink *shrink)
{
    if (shrink->due_ms)
        DL_DELETE(shrink->grant->core->shrinks, shrink);
    shrink->due_ms = 0;
}

int grant_list_hosts(const struct grant *grant, struct strlist *hosts)
{
    if (strlist_add_all(hosts, &grant->shared.placement->hosts) < 0)
        return -1;
    if (strlist_add_all(hosts, &grant->shared.placement->spares) < 0)
        return -1;
    if (!grant->shrink)
        return 0;
    return strlist_add_all(hosts, &grant->shrink->unreported);
}

/*
 * If the job has a spare for each working host that it lost, returns its remaining hosts as a host
 * list, which the caller frees, and sets how many of them stay spare. Otherwise, or when out of
 * memory, returns NULL.
 */
static char *hosts_to_regroup(const struct run *run, unsigned *spares_left)
{
    const struct placement *placement = holding_placement(run->grant->holding);
    size_t spare = run->facts.words.shape.spare - (unsigned)run->facts.spares_used;
    struct strlist all = {0};
    struct strlist left = {0};
    char *hosts = NULL;

    if (!placement->spares.count)
        return NULL;
    if (hostlist_expand(run->facts.hosts, &all, NULL) != 0)
        goto out;
    if (placement->hosts.count + spare >= all.count)
        goto out; /* no working host was lost */
    if (strlist_add_all(&left, &placement->hosts) != 0)
        goto out;
    if (strlist_add_all(&left, &placement->spares) != 0)
        goto out;
    if (left.count + spare < all.count)
        goto out; /* more hosts were lost than the job had spares */
    hosts = hostlist_compress((const char *const *)left.items, left.count);
    *spares_left = (unsigned)(left.count + spare - all.count);
out:
    strlist_free(&all);
    strlist_free(&left);
    return hosts;
}

/* All the hosts that the job has left, as a host list that the caller frees. May be NULL. */
static char *hosts_to_divide_anew(const struct run *run)
{
    const struct placement *placement = holding_placement(run->grant->holding);
    struct strlist left = {0};
    char *hosts = NULL;

    /* The job's own groups may no longer divide its hosts. */
    if (run->facts.words.shape.groups > 1 || placement->hosts.count < 2)
        return NULL;
    if (strlist_add_all(&left, &placement->hosts) == 0 &&
        strlist_add_all(&left, &placement->spares) == 0)
        hosts = hostlist_compress((const char *const *)left.items, left.count);
    strlist_free(&left);
    return hosts;
}

/*
 * Ends the grant and queues the job for trees that include its spares, or that follow what is left
 * of its NVLink domains. False if it cannot, or need not.
 */
static bool regroup(struct job *job)
{
    struct run *run = job->run;
    unsigned spares_left = 0;
    char *hosts = hosts_to_regroup(run, &spares_left);
    const char *cause = "a spare takes the place of a lost node, with new trees";

    if (!hosts && run->grant->shrink->lost_nvlink_member) {
        hosts = hosts_to_divide_anew(run);
        cause = "a lost node changes NCCL's groups across NVLink domains, so the trees change too";
    }
    if (!hosts)
        return false;
    free(run->regroup_hosts);
    run->regroup_hosts = hosts;
    run->regroup_spare = spares_left;
    grant_end(run->grant, cause);
    refusal_set(&run->refusal, REASON_NONE, "");
    run->wait_until = 0;
    run->provisional = false;
    run->arrived_ms = core_now(job->core);
    queue_join(job);
    run->search_need = SEARCH_AND_EXPLAIN;
    journal_mark(&job->core->journal, &job->record);
    return true;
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

static size_t count_nvlink_members(const struct placement *placement)
{
    size_t count = 0;

    for (uint32_t host = 0; host < placement->nvlink_roles.count; host++)
        if (!placement_bystander_hcas(placement, host))
            count++;
    return count;
}

/* Takes the leaving hosts out of the ledger. Returns whether the placement has changed. */
static bool drop_leaving_hosts(struct shrink *shrink)
{
    struct grant *grant = shrink->grant;
    const struct placement *placement = grant->shared.placement;
    uint32_t trees_before = placement->tree_count;
    size_t members_before = count_nvlink_members(placement);
    ptrdiff_t dropped = 0;

    if (shrink->leaving.count)
        dropped =
            allocator_drop_hosts(grant->core->policy.allocator, grant->holding, &shrink->leaving);
    if (count_nvlink_members(placement) < members_before)
        shrink->lost_nvlink_member = true;
    if (dropped > 0)
        strlist_add_all(&shrink->unreported, &shrink->leaving);
    strlist_free(&shrink->leaving);
    json_object_put(shrink->has_left);
    shrink->has_left = NULL;
    shrink->unreported_ms += event_charge(grant->job, trees_before - placement->tree_count, false);
    grant->job->run->resized_ms = 0;
    return dropped > 0;
}

/* Whether the hosts that have left count as lost, and not as the start of the job's end. */
static bool is_loss(const struct shrink *shrink)
{
    const struct placement *placement = shrink->grant->shared.placement;

    if (!shrink->unreported.count)
        return false;
    if (shrink->is_confirmed)
        return true;
    /* A grant without trees is about to end, so the spares must step in now or never. */
    return placement->tree_count == 0 && placement->spares.count > 0;
}

/* Minor losses in quick succession share an event, so that one job cannot flush the history. */
static bool should_delay_report(const struct shrink *shrink, int64_t now)
{
    const struct placement *placement = shrink->grant->shared.placement;

    if (placement->tree_count != shrink->trees_reported || placement->spares.count)
        return false;
    if (shrink->lost_nvlink_member)
        return false;
    return shrink->reported_ms && now < shrink->reported_ms + QUIET_MS;
}

/* Cuts the trees back to the remaining hosts. This may end the grant, which frees the shrink. */
static void apply(struct shrink *shrink)
{
    struct grant *grant = shrink->grant;
    int64_t now = core_now(grant->core);

    unschedule(shrink);
    bool has_changed = drop_leaving_hosts(shrink);
    if (is_loss(shrink)) {
        if (should_delay_report(shrink, now))
            schedule(shrink, now + QUIET_MS);
        else
            report(shrink);
        if (regroup(grant->job))
            return;
    }
    if (!has_changed)
        return;

    const char *if_empty = "the job has ended on its nodes";
    if (grant->shared.placement->hosts.count)
        if_empty = "the job has ended on its nodes, or has only one left";
    grant_changed(grant, REASON_TOO_FEW_HCAS, if_empty);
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
    /* The set is incomplete for lack of memory. The watcher will release the job instead. */
    if (!json_is_whole(run->busy_hosts))
        return false;
    for (size_t i = 0; i < hosts->count; i++)
        json_object_object_del(run->busy_hosts, hosts->items[i]);
    return json_object_object_length(run->busy_hosts) == 0;
}

/* Returns the grant's shrink, which it creates if need be. NULL when out of memory. */
static struct shrink *shrink_of(struct grant *grant)
{
    if (grant->shrink)
        return grant->shrink;
    grant->shrink = malloc(sizeof *grant->shrink);
    if (!grant->shrink)
        return NULL;
    *grant->shrink =
        (struct shrink){.grant = grant, .trees_reported = grant->shared.placement->tree_count};
    return grant->shrink;
}

/* Rebuilding a large job's trees is costly, so a loss of only a few of its hosts waits for more. */
static bool should_apply_at_once(const struct shrink *shrink, size_t newly_lost)
{
    size_t size = shrink->grant->shared.placement->hosts.count;

    return size <= SMALL_JOB || newly_lost > size / SMALL_JOB || shrink->leaving.count >= size;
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
    struct shrink *shrink = shrink_of(job->run->grant);
    if (!shrink)
        return 0;

    size_t dropped = note_leaving(shrink, hosts);
    bool confirms_earlier_loss = loss == HOSTS_LOST && shrink->unreported.count > 0;
    if (!shrink->leaving.count && !confirms_earlier_loss)
        return 0;
    if (loss == HOSTS_LOST)
        shrink->is_confirmed = true;
    if (loss == HOSTS_LOST && should_apply_at_once(shrink, dropped))
        apply(shrink);
    else
        schedule(shrink, core_now(core) + QUIET_MS);
    queue_advance(core);
    return dropped;
}

void shrink_confirm(struct job *job)
{
    if (!job->run || !job->run->grant)
        return;

    struct shrink *shrink = job->run->grant->shrink;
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
        const struct grant *grant = shrink->grant;
        if (!shrink->leaving.count)
            continue;
        if (only_its_holders && !refusal_blames(refusal, grant->cluster, grant->job_id))
            continue;
        apply(shrink);
        any = true;
    }
    return any;
}

int64_t shrinks_poll(struct core *core)
{
    int64_t now = core_now(core);
    int64_t next_due = INT64_MAX;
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
    unschedule(shrink);
    json_object_put(shrink->has_left);
    strlist_free(&shrink->leaving);
    strlist_free(&shrink->unreported);
    free(shrink);
    grant->shrink = NULL;
    return unreported_ms;
}
