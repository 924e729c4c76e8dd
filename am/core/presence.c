/*
 * A run is decided as soon as it is reserved, so that it holds its trees while its nodes boot. But
 * the job is told only once its nodes are up, and until then the verdict can change.
 */
#include "am/core/presence.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/nodes.h"
#include "am/core/private.h"
#include "common/hostlist.h"

enum {
    KEY_SIZE = JOB_MAX_NAME + PROTOCOL_MAX_NAME + 2,
    /* A new slurmd's reporter may wait 5 s for NVML. A job waits for 10 s by default. */
    FIRST_REPORT_MS = 8000,
    /* A reporter that is older than this daemon repeats itself within a minute. */
    REPEATED_REPORT_MS = 75000,
    /* For the links of a node that has just booted to come up, and for the fabric to show them. */
    LINKS_MS = 60000,
    BELIEVE_MS = 60000,
    SWEEP_MS = 1000,
    LOOK_MS = 50,
};

/* From best to worst. A job's nodes are as the worst of them. */
enum presence {
    NODE_READY,
    NODE_AWAITED, /* its report is due, or has yet to reach the fabric */
    NODE_BARE,
    NODE_ASLEEP,
};

struct listed_node {
    char *cluster, *name, *host_name;
    int64_t started, listed_ms, report_due_ms;
    bool is_asleep;
    bool is_older_than_daemon;
    bool is_bare; /* as of the last sweep */
    UT_hash_handle hh;
    char key[]; /* CLUSTER/NODE */
};

static struct listed_node *find(const struct core *core, const char *cluster, const char *name)
{
    struct listed_node *node;
    char key[KEY_SIZE];

    snprintf(key, sizeof key, "%s/%s", cluster, name);
    HASH_FIND_STR(core->roll.all, key, node);
    return node;
}

static void free_node(struct listed_node *node)
{
    free(node->cluster);
    free(node->host_name);
    free(node);
}

static void remove_node(struct core *core, struct listed_node *node)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head on */
    HASH_DEL(core->roll.all, node);
    free_node(node);
}

static struct listed_node *add(struct core *core, const char *cluster, const char *name)
{
    size_t size = strlen(cluster) + strlen(name) + 2;
    struct listed_node *node = calloc(1, sizeof *node + size);

    if (!node)
        return NULL;
    snprintf(node->key, size, "%s/%s", cluster, name);
    node->name = node->key + strlen(cluster) + 1;
    node->cluster = strdup(cluster);
    if (node->cluster)
        HASH_ADD_KEYPTR(hh, core->roll.all, node->key, size - 1, node);
    if (node->hh.tbl)
        return node;
    free_node(node);
    return NULL;
}

int core_set_slurm_node(struct core *core, const char *cluster, const struct slurm_node *told)
{
    struct listed_node *node = find(core, cluster, told->name);
    char *host_name = strndup(told->host_name, strcspn(told->host_name, "."));
    int64_t now = core_now(core);

    if (host_name && !node)
        node = add(core, cluster, told->name);
    if (!host_name || !node) {
        free(host_name);
        return -1;
    }
    free(node->host_name);
    node->host_name = host_name;
    if (told->started != node->started) {
        int64_t age_ms = core->time->wall_us(core->time) / 1000 - told->started * 1000;
        /* Slurm rounds the time down. */
        node->is_older_than_daemon = age_ms - 1000 > now - core->started_ms;
        node->report_due_ms = now + FIRST_REPORT_MS;
    }
    node->started = told->started;
    node->is_asleep = told->is_asleep;
    node->listed_ms = now;
    core_wake(core);
    return 0;
}

/*
 * A reporter starts just before its slurmd registers, and ends with it. So it is this slurmd's if
 * it started no earlier, or was alive later. All these times are by the node's own clock.
 */
static bool find_proof(const struct core *core, const struct listed_node *node, const char *name,
                       struct node_report *report)
{
    if (!core_find_report(core, node->cluster, name, report))
        return false;
    if (report->facts->started / 1000000 >= node->started)
        return true;
    return report->alive_us / 1000000 > node->started;
}

static enum presence judge_node(const struct core *core, const struct listed_node *node)
{
    int64_t now = core_now(core);
    struct node_report report;

    if (!node)
        return NODE_READY;
    if (node->is_asleep)
        return NODE_ASLEEP;
    if (!node->started)
        return NODE_READY;
    /* A node of slurmd -F reports under its host's name. */
    if (find_proof(core, node, node->name, &report) ||
        find_proof(core, node, node->host_name, &report))
        return NODE_READY;
    if (node->is_older_than_daemon && now < core->started_ms + REPEATED_REPORT_MS)
        return NODE_READY;
    if (now < node->report_due_ms)
        return NODE_AWAITED;
    return NODE_BARE;
}

static bool is_report_pending(const struct job *job, const char *name)
{
    struct node_report report;

    return core_find_report(job->core, job->cluster, name, &report) && !report.is_in_effect;
}

/* Also keeps the names of the nodes that are worst off in the run, for its messages. */
static enum presence judge_nodes(struct job *job)
{
    struct strlist hosts = {0}, worst_off = {0};
    enum presence worst = NODE_READY;
    struct run *run = job->run;

    if (!job->core->roll.all || hostlist_expand(run->facts.hosts, &hosts, NULL) < 0)
        return NODE_READY;
    for (size_t i = 0; i < hosts.count; i++) {
        enum presence presence =
            judge_node(job->core, find(job->core, job->cluster, hosts.items[i]));
        if (presence == NODE_READY && run->was_asleep && is_report_pending(job, hosts.items[i]))
            presence = NODE_AWAITED;
        if (presence > worst) {
            strlist_free(&worst_off);
            worst_off = (struct strlist){0};
            worst = presence;
        }
        if (presence == worst && presence != NODE_READY)
            strlist_add(&worst_off, hosts.items[i]);
    }
    if (worst != NODE_READY) {
        char *list = hostlist_compress((const char *const *)worst_off.items, worst_off.count);
        if (list)
            snprintf(run->unready_nodes, sizeof run->unready_nodes, "%s", list);
        free(list);
    }
    strlist_free(&worst_off);
    strlist_free(&hosts);
    return worst;
}

static void deny_bare(struct job *job)
{
    struct run *run = job->run;

    if (run->state == RUN_DENIED && run->refusal.reason == REASON_NO_PLUGIN)
        return;
    run->is_recorded = false;
    run_deny(job, REASON_NO_PLUGIN,
             "slurmd on %s has not loaded this release's plugin; the administrator must install "
             "or upgrade it there, and restart slurmd",
             run->unready_nodes);
}

bool presence_admits(struct job *job)
{
    struct run *run = job->run;

    if (run->observed || run->facts.is_relearned)
        return true;
    run->is_untold = true;
    run->judged_revision = job->core->fabric_revision;
    enum presence presence = judge_nodes(job);
    run->was_asleep = presence == NODE_ASLEEP;
    if (presence != NODE_BARE)
        return true;
    deny_bare(job);
    return false;
}

/* Whether the verdict may rest on ports that were down. */
static bool lacks_ports(const struct run *run)
{
    if (run->state == RUN_GRANTED)
        return false;
    return run->refusal.reason == REASON_UNKNOWN_HOST || run->refusal.reason == REASON_TOO_FEW_HCAS;
}

/* Whether the fabric may yet show more of this node than it does. */
static bool may_gain_ports(const struct job *job, const char *name)
{
    const struct fabric *fabric = job->core->fabric;
    uint32_t host = fabric_find_host(fabric, name);
    struct node_report report;

    if (host != FABRIC_NONE)
        return fabric->hosts[host].rail_count < fabric->hosts[host].usual_rails;
    if (!core_find_report(job->core, job->cluster, name, &report))
        return false;
    for (uint32_t i = 0; i < report.facts->port_count; i++)
        if (report.facts->ports[i].is_infiniband)
            return true;
    return false;
}

static bool awaits_links(const struct job *job)
{
    struct strlist hosts = {0};
    bool awaits = false;

    if (!lacks_ports(job->run) || core_now(job->core) >= job->run->up_since_ms + LINKS_MS)
        return false;
    hostlist_expand(job->run->facts.hosts, &hosts, NULL);
    for (size_t i = 0; i < hosts.count && !awaits; i++)
        awaits = may_gain_ports(job, hosts.items[i]);
    strlist_free(&hosts);
    return awaits;
}

static bool could_fare_better(const struct run *run)
{
    const struct shape *asked = &run->facts.words.shape;

    if (run->state != RUN_GRANTED)
        return true;
    if (asked->rails || asked->hcas[0] || run->facts.host_hcas[0])
        return false;
    return run->grant->shared.placement->rails < run->grant->shared.placement->host_rails;
}

static void decide_again(struct job *job)
{
    struct core *core = job->core;
    struct run *run = job->run;

    if (run->grant)
        grant_end(run->grant, "its nodes are up, so it is judged again");
    if (run->wait_until)
        run->wait_until += core_now(core) - run->arrived_ms;
    run->arrived_ms = core_now(core);
    run->provisional = false;
    run->is_recorded = false;
    run->awaited_attempt = core->attempts;
    run->was_refused = true;
    queue_join(job);
    run->search_need = SEARCH_AND_EXPLAIN;
    journal_mark(&core->journal, &job->record);
    core_wake(core);
}

/* For a run whose nodes have come up. Returns whether its verdict stands. */
static bool stands_after_boot(struct job *job)
{
    struct core *core = job->core;
    struct run *run = job->run;
    bool has_just_woken = run->up_since_ms == 0;
    bool has_new_fabric = run->judged_revision != core->fabric_revision;

    if (has_just_woken)
        run->up_since_ms = core_now(core);
    run->judged_revision = core->fabric_revision;
    if (could_fare_better(run) && (has_just_woken || (has_new_fabric && lacks_ports(run)))) {
        decide_again(job);
        return false;
    }
    return !awaits_links(job);
}

/* Brings the verdict of an untold run up to date. Returns whether the job may be told of it. */
static bool review(struct job *job)
{
    struct holder holder = job_holder(job);
    struct run *run = job->run;

    if (!policy_enforces(&job->core->policy, &holder))
        return true;
    switch (judge_nodes(job)) {
    case NODE_ASLEEP:
        run->was_asleep = true;
        run->up_since_ms = 0;
        return false;
    case NODE_AWAITED:
        return false;
    case NODE_BARE:
        deny_bare(job);
        return !run->unsettled;
    default:
        return !run->was_asleep || stands_after_boot(job);
    }
}

bool presence_lets_tell(struct job *job)
{
    struct run *run = job->run;

    if (!run->is_untold)
        return true;
    if (!review(job)) {
        job->core->roll.has_held_lookups = true;
        core_wake(job->core);
        return false;
    }
    run->is_untold = false;
    run->was_asleep = false;
    return true;
}

static void sweep_nodes(struct core *core)
{
    struct listed_node *node, *next;

    core->roll.bare_count = 0;
    HASH_ITER(hh, core->roll.all, node, next) {
        bool is_believed = core_now(core) < node->listed_ms + BELIEVE_MS;
        bool is_bare = is_believed && judge_node(core, node) == NODE_BARE;
        if (is_bare != node->is_bare)
            core->roll.bare_revision++;
        node->is_bare = is_bare;
        core->roll.bare_count += is_bare;
        if (!is_believed)
            remove_node(core, node);
    }
}

int64_t presence_poll(struct core *core)
{
    struct roll *roll = &core->roll;
    int64_t now = core_now(core);
    bool sweeps = roll->all && now >= roll->swept_ms + SWEEP_MS;
    bool looks = roll->has_held_lookups && now >= roll->looked_ms + LOOK_MS;

    if (sweeps) {
        roll->swept_ms = now;
        sweep_nodes(core);
    }
    if (sweeps || looks) {
        roll->looked_ms = now;
        roll->has_held_lookups = false;
        for (struct job *job = core->jobs; job; job = job->hh.next) {
            if (!job_has_verdict(job) || !job->run->is_untold)
                continue;
            if (job->waiters)
                job_answer_lookups(job);
            else if (sweeps)
                review(job);
        }
    }
    if (roll->has_held_lookups)
        return roll->looked_ms + LOOK_MS;
    if (roll->all)
        return roll->swept_ms + SWEEP_MS;
    return INT64_MAX;
}

int core_list_bare_nodes(const struct core *core, const char *cluster, struct strlist *names)
{
    for (const struct listed_node *node = core->roll.all; node; node = node->hh.next) {
        if (cluster && strcmp(cluster, node->cluster))
            continue;
        if (judge_node(core, node) == NODE_BARE && strlist_add(names, node->name) < 0)
            return -1;
    }
    return 0;
}

int64_t core_count_bare_nodes(const struct core *core)
{
    return core->roll.bare_count;
}

int64_t core_bare_revision(const struct core *core)
{
    return core->roll.bare_revision;
}

void presence_free(struct core *core)
{
    struct listed_node *node, *next;

    HASH_ITER(hh, core->roll.all, node, next) {
        remove_node(core, node);
    }
}
