#include "am/core/agreement.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/log.h"

enum {
    /* A state that names no cluster may be a lost one. Watchers call four times a second. */
    MEET_MS = 1000,
    /* Half of the time that a job waits for its verdict by default. */
    PATIENCE_MS = 5000,
    FORGET_MS = 24 * 3600 * 1000,
};

static struct cluster *find_or_add(struct core *core, const char *name)
{
    struct cluster *cluster;

    for (cluster = core->clusters; cluster; cluster = cluster->next)
        if (!strcmp(cluster->name, name))
            return cluster;
    cluster = calloc(1, sizeof *cluster);
    if (!cluster)
        return NULL;
    cluster->record = (struct record){.type = &cluster_record_type, .name = cluster->name};
    cluster->core = core;
    snprintf(cluster->name, sizeof cluster->name, "%s", name);
    LL_APPEND(core->clusters, cluster);
    return cluster;
}

struct cluster *core_meet_cluster(struct core *core, const char *name, const char *controller)
{
    bool is_new = !core_find_cluster(core, name);
    struct cluster *cluster = find_or_add(core, name);

    if (!cluster)
        return NULL;
    if (is_new || strcmp(cluster->controller, controller)) {
        snprintf(cluster->controller, sizeof cluster->controller, "%s", controller);
        journal_mark(&core->journal, &cluster->record);
    }
    if (cluster->state != CLUSTER_AGREED)
        cluster->state = CLUSTER_COMPARING;
    return cluster;
}

static void tell_driver(struct core *core)
{
    if (core->driver->agreed)
        core->driver->agreed(core->driver);
}

void core_agree(struct cluster *cluster)
{
    if (cluster->state == CLUSTER_AGREED)
        return;
    cluster->state = CLUSTER_AGREED;
    log_info("the state agrees with the running jobs of cluster %s", cluster->name);
    tell_driver(cluster->core);
}

const struct cluster *core_next_cluster(const struct core *core, const struct cluster *previous)
{
    const struct cluster *cluster = core->clusters;

    if (previous)
        cluster = previous->next;
    while (cluster && cluster->state == CLUSTER_FORGOTTEN)
        cluster = cluster->next;
    return cluster;
}

const struct cluster *core_find_cluster(const struct core *core, const char *name)
{
    const struct cluster *cluster = core_next_cluster(core, NULL);

    while (cluster && strcmp(cluster->name, name))
        cluster = core_next_cluster(core, cluster);
    return cluster;
}

bool core_awaits_cluster(const struct core *core, const char *name)
{
    for (const struct cluster *cluster = NULL; (cluster = core_next_cluster(core, cluster));) {
        if (name && strcmp(cluster->name, name))
            continue;
        if (cluster->state != CLUSTER_AGREED)
            return true;
    }
    return false;
}

bool core_may_grant(const struct core *core, const char *name)
{
    const struct cluster *own = core_find_cluster(core, name);
    int64_t now = core_now(core);

    if (!own || own->state != CLUSTER_AGREED)
        return false;
    if (now < core->meets_until)
        return false;
    return now >= core->started_ms + PATIENCE_MS || !core_awaits_cluster(core, NULL);
}

void clusters_start(struct core *core)
{
    core->started_ms = core_now(core);
    if (!core->clusters)
        core->meets_until = core->started_ms + MEET_MS;
}

static bool has_runs(const struct cluster *cluster)
{
    CORE_EACH_JOB(cluster->core, job) {
        if (job->run && !strcmp(job->cluster, cluster->name))
            return true;
    }
    return false;
}

int64_t clusters_poll(struct core *core)
{
    int64_t due_at = core->started_ms + FORGET_MS;

    if (core_now(core) < due_at)
        return due_at;
    for (struct cluster *cluster = core->clusters; cluster; cluster = cluster->next) {
        if (cluster->state != CLUSTER_AWAITED || has_runs(cluster))
            continue;
        cluster->state = CLUSTER_FORGOTTEN;
        journal_mark(&core->journal, &cluster->record);
        core_event(core, "cluster", "cluster %s is forgotten: no watcher has called for a day",
                   cluster->name);
        tell_driver(core);
    }
    return INT64_MAX;
}

void clusters_free(struct core *core)
{
    while (core->clusters) {
        struct cluster *cluster = core->clusters;
        core->clusters = cluster->next;
        free(cluster);
    }
}

static bool describe(struct record *record, json_object *value)
{
    const struct cluster *cluster = CONTAINER_OF(record, struct cluster, record);

    json_put_text(value, "controller", cluster->controller);
    return cluster->state != CLUSTER_FORGOTTEN;
}

static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    struct cluster *cluster = find_or_add(core, name);

    if (!cluster)
        return fail_memory(error);
    snprintf(cluster->controller, sizeof cluster->controller, "%s",
             json_get_text(value, "controller", ""));
    return 0;
}

const struct record_type cluster_record_type = {
    .kind = "cluster",
    .describe = describe,
    .restore = restore,
};
