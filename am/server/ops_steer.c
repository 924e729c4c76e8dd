/* The scheduler plugin's operation: what has changed since its last snapshot. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "am/core/presence.h"
#include "am/loop/timer.h"
#include "am/server/operations.h"
#include "common/clock.h"

enum {
    /* Changes are gathered for this long, so that a burst of jobs costs few snapshots. */
    LOOK_MS = 50,
    MAX_WAIT_MS = 60000,
    /* After this much silence, the plugin's list of pending jobs is no longer shown. */
    GONE_MS = 5000,
};

struct steering {
    struct server *server;
    char cluster[JOB_MAX_NAME + 1], controller[JOB_MAX_NAME + 1];
    bool has_pending;
    struct call *call; /* that waits for a change */
    struct event *timer;
    int64_t seen_ms;
    json_object *report; /* what the plugin says of itself */
    struct steering *next;
};

/* A fabric's name must differ from those of an earlier daemon, and of the standby. */
static const char *fabric_name(const struct server *server, char text[64])
{
    snprintf(text, 64, "%" PRId64 ".%" PRId64, server->opened_us,
             core_fabric_revision(server->core) + core_bare_revision(server->core));
    return text;
}

/* A node that lacks the plugin can use no tree, so the scheduler is shown no rails on it. */
static json_object *fabric_json(const struct core *core, const char *cluster)
{
    struct fabric shown = *core_policy(core)->fabric;
    struct fabric_host *hosts = calloc(shown.host_count + 1, sizeof *hosts);
    struct strlist bare = {0};
    json_object *json = NULL;

    if (hosts && core_list_bare_nodes(core, cluster, &bare) == 0) {
        for (uint32_t i = 0; i < shown.host_count; i++)
            hosts[i] = shown.hosts[i];
        shown.hosts = hosts;
        for (size_t i = 0; i < bare.count; i++) {
            uint32_t host = fabric_find_host(&shown, bare.items[i]);
            if (host != FABRIC_NONE)
                hosts[host].rail_count = hosts[host].usual_rails = hosts[host].gpu_count = 0;
        }
        json = snapshot_write_fabric(&shown);
    }
    strlist_free(&bare);
    free(hosts);
    return json;
}

static json_object *holdings_json(const struct allocator *allocator, uint64_t known_serial,
                                  uint64_t *last_serial)
{
    struct buffer list = {0};

    for (const struct holding *holding = NULL;
         (holding = allocator_next_holding(allocator, holding));) {
        *last_serial = holding_serial(holding);
        snapshot_add_holding(&list, holding, *last_serial > known_serial);
    }
    return snapshot_write_holdings(&list);
}

/* Returns NULL if the plugin has all there is. */
static json_object *changes_json(const struct steering *steering, json_object *has)
{
    const struct core *core = steering->server->core;
    const struct policy *policy = core_policy(core);
    int64_t ledger = (int64_t)allocator_revision(policy->allocator);
    char name[64];
    bool lacks_fabric = !json_has_text(has, "fabric", fabric_name(steering->server, name));
    bool lacks_rules = lacks_fabric || json_get_int(has, "rules", -1) != core_rules_revision(core);
    uint64_t serial = lacks_fabric ? 0 : (uint64_t)json_get_int(has, "serial", 0);

    if (!lacks_rules && json_get_int(has, "ledger", -1) == ledger)
        return NULL;
    json_object *reply = json_object_new_object(), *version = json_object_new_object();
    if (lacks_fabric)
        json_put(reply, "fabric", fabric_json(core, steering->cluster));
    if (lacks_rules)
        json_put(reply, "rules", snapshot_write_rules(policy));
    json_put(reply, "holdings", holdings_json(policy->allocator, serial, &serial));
    json_put_bool(reply, "knows_cluster", core_may_grant(core, steering->cluster));
    json_put_bool(reply, "is_discovered", !core_settings(core)->topology_file);
    json_put_text(version, "fabric", name);
    json_put_int(version, "rules", core_rules_revision(core));
    json_put_int(version, "ledger", ledger);
    json_put_int(version, "serial", (int64_t)serial);
    json_put(reply, "version", version);
    return reply;
}

static void set_timer(struct steering *steering, int64_t ms)
{
    struct timeval delay = timeval_of_ms(ms);

    evtimer_add(steering->timer, &delay);
}

static void part(struct steering *steering)
{
    steering->call = NULL;
    steering->seen_ms = clock_steady_ms();
    set_timer(steering, GONE_MS);
}

static void look(evutil_socket_t fd, short events, void *argument)
{
    struct steering *steering = argument;
    struct call *call = steering->call;
    json_object *changes =
        call ? changes_json(steering, json_get(call->request, "version", json_type_object)) : NULL;

    (void)fd;
    (void)events;
    if (changes) {
        part(steering);
        call_reply(call, changes);
    } else if (call) {
        set_timer(steering, LOOK_MS);
    } else if (steering->has_pending) {
        core_set_pending(steering->server->core, steering->cluster, json_object_new_array());
    }
}

/* A backup controller that has once been in charge goes on asking. */
static struct steering *find_or_add(struct server *server, const char *cluster,
                                    const char *controller)
{
    struct steering *steering = server->steerings;

    while (steering &&
           (strcmp(steering->cluster, cluster) || strcmp(steering->controller, controller)))
        steering = steering->next;
    if (steering || !(steering = calloc(1, sizeof *steering)))
        return steering;
    if (!(steering->timer = evtimer_new(server->base, look, steering))) {
        free(steering);
        return NULL;
    }
    steering->server = server;
    snprintf(steering->cluster, sizeof steering->cluster, "%s", cluster);
    snprintf(steering->controller, sizeof steering->controller, "%s", controller);
    LL_PREPEND(server->steerings, steering);
    return steering;
}

static void stop_waiting(struct call *call)
{
    for (struct steering *steering = call->server->steerings; steering; steering = steering->next)
        if (steering->call == call)
            part(steering);
}

int op_snapshot(struct call *call, struct error *error)
{
    json_object *pending = json_get(call->request, "pending", json_type_array);
    const char *cluster, *controller = "";
    int64_t wait_ms = 0;

    if (request_read_name(call->request, "cluster", &cluster, error) < 0 ||
        json_read_text(call->request, "controller", JOB_MAX_NAME, &controller, error) < 0 ||
        json_read_int(call->request, "wait_ms", 0, MAX_WAIT_MS, &wait_ms, error) < 0)
        return -1;
    if (json_get_int(call->request, "format", 0) != SNAPSHOT_FORMAT)
        return fail(error, "this daemon writes snapshots of format %d", SNAPSHOT_FORMAT);
    struct steering *steering = find_or_add(call->server, cluster, controller);
    if (!steering)
        return fail_memory(error);
    if (steering->call)
        return fail(error, "another slurmctld is steering cluster %s", cluster);
    if (pending || steering->has_pending)
        core_set_pending(call->server->core, cluster,
                         pending ? json_object_get(pending) : json_object_new_array());
    steering->has_pending = pending != NULL;
    json_object_put(steering->report);
    steering->report = json_object_get(json_get(call->request, "report", json_type_object));
    steering->call = call;
    call->cancel = stop_waiting;
    call->needs_listener = true;
    call_expire_after(call, wait_ms);
    set_timer(steering, LOOK_MS);
    return 0;
}

/* Only slurmctld's version has a suffix, as in 24.11.0-0rc1. */
static bool is_same_version(const char *left, const char *right)
{
    size_t length = strcspn(left, "-");

    return length == strcspn(right, "-") && !strncmp(left, right, length);
}

bool steering_is_heard(const struct server *server, const char *cluster, const char *slurm)
{
    for (const struct steering *steering = server->steerings; steering; steering = steering->next) {
        if (strcmp(steering->cluster, cluster))
            continue;
        /* A backup controller that still runs the old Slurm must not hide the primary's fault. */
        if (!is_same_version(json_get_text(steering->report, "slurm", slurm), slurm))
            continue;
        if (steering->call || clock_steady_ms() - steering->seen_ms < GONE_MS)
            return true;
    }
    return false;
}

json_object *steerings_json(const struct server *server)
{
    json_object *list = json_object_new_array();

    for (const struct steering *steering = server->steerings; steering; steering = steering->next) {
        json_object *entry = json_object_new_object();
        json_put_text(entry, "cluster", steering->cluster);
        json_put_text(entry, "controller", steering->controller);
        json_put_int(entry, "silent_s",
                     steering->call ? 0 : (clock_steady_ms() - steering->seen_ms) / 1000);
        if (steering->report)
            json_put(entry, "plugin", json_object_get(steering->report));
        json_push(list, entry);
    }
    return list;
}

void steerings_free(struct server *server)
{
    for (struct steering *steering; (steering = server->steerings); free(steering)) {
        server->steerings = steering->next;
        event_free(steering->timer);
        json_object_put(steering->report);
    }
}
