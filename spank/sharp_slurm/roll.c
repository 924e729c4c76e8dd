#include "spank/sharp_slurm/roll.h"

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/log.h"
#include "spank/libslurm.h"
#include "spank/sharp_slurm/reserve.h"

enum {
    INTERVAL_MS = 1000,
    /* After a reading, slurmctld is left alone for this many times as long as that took. */
    REST_FACTOR = 20,
    /* sharp_am believes what it is told for a minute. */
    REPEAT_MS = 20000,
    NODES_PER_CALL = 1000,
    CALL_TIMEOUT_MS = 5000,
};

struct roll {
    const struct site *site;
    const char *cluster;
    node_info_msg_t *nodes;
    json_object *sent; /* by node: its entry */
    int64_t daemon_start, repeat_at;
};

static json_object *describe(const node_info_t *node)
{
    uint32_t base = node->node_state & NODE_STATE_BASE;
    uint32_t asleep = NODE_STATE_POWERED_DOWN | NODE_STATE_POWERING_DOWN | NODE_STATE_POWERING_UP |
                      NODE_STATE_REBOOT_ISSUED;
    json_object *entry = json_object_new_object();

    json_put_text(entry, "name", node->name);
    json_put_text(entry, "host", node->node_hostname);
    if (node->node_state & asleep)
        json_put_bool(entry, "asleep", true);
    else if (base != NODE_STATE_DOWN && !(node->node_state & NODE_STATE_NO_RESPOND))
        json_put_int(entry, "started", node->slurmd_start_time);
    return entry;
}

/* Takes over the entries. After a failure, or for a new daemon, all are due again. */
static bool send_entries(struct roll *roll, json_object *entries)
{
    struct client client = site_client(roll->site, NULL);
    json_object *request = request_new("set_nodes");

    json_put_text(request, "cluster", roll->cluster);
    json_put(request, "nodes", entries);
    json_object *reply = client_call(&client, request, CALL_TIMEOUT_MS, NULL);
    int64_t start = json_get_int(reply, "start", 0);
    if (!start || start != roll->daemon_start)
        roll->repeat_at = 0;
    roll->daemon_start = start;
    json_object_put(reply);
    return start != 0;
}

static void send_changes(struct roll *roll)
{
    json_object *entries = json_object_new_array();

    if (clock_steady_ms() >= roll->repeat_at) {
        roll->repeat_at = clock_steady_ms() + REPEAT_MS;
        json_object_put(roll->sent);
        roll->sent = json_object_new_object();
    }
    for (uint32_t i = 0; i < roll->nodes->record_count; i++) {
        const node_info_t *node = &roll->nodes->node_array[i];
        if (!node->name)
            continue;
        json_object *entry = describe(node);
        if (json_object_equal(entry, json_get(roll->sent, node->name, json_type_object))) {
            json_object_put(entry);
            continue;
        }
        json_put(roll->sent, node->name, json_object_get(entry));
        json_push(entries, entry);
        if (json_length(entries) < NODES_PER_CALL)
            continue;
        if (!send_entries(roll, entries))
            return;
        entries = json_object_new_array();
    }
    send_entries(roll, entries);
}

void roll_follow(const struct site *site, const char *cluster)
{
    struct roll roll = {.site = site, .cluster = cluster};

    for (;;) {
        int64_t began = clock_steady_ms();
        int64_t rest_ms = 0;
        /* Slurm's "no change since" counts whole seconds, and misses some changes of state. */
        if (slurm_load_node(0, &roll.nodes, SHOW_ALL) == SLURM_SUCCESS && roll.nodes) {
            rest_ms = REST_FACTOR * (clock_steady_ms() - began);
            send_changes(&roll);
            slurm_free_node_info_msg(roll.nodes);
        }
        roll.nodes = NULL;
        if (rest_ms > REPEAT_MS)
            rest_ms = REPEAT_MS;
        clock_sleep_ms(INTERVAL_MS + rest_ms);
    }
}

void roll_stop_unguarded(uint32_t id, json_object *held)
{
    const char *bare = json_get_text(held, "must_not_run_on", NULL);
    struct strlist nodes = {0};
    struct job_list list = {0};
    struct slurm_job job;
    struct error error;

    if (!bare || hostlist_expand(bare, &nodes, NULL) < 0)
        return;
    if (controller_find_job(id, &list, &job, NULL) == 0 && job.holds_nodes && job.batch_host &&
        held_is_current(held, &job) && strlist_contains(&nodes, job.batch_host)) {
        error_format(&error,
                     "sharp: no_plugin: %s lacks the plugin; cancelled, since SHARP is required",
                     job.batch_host);
        log_warning("job %u: %s", id, error.text);
        if (controller_cancel(id, error.text, &error) < 0)
            log_warning("cannot cancel job %u: %s", id, error.text);
    }
    job_list_free(&list);
    strlist_free(&nodes);
}
