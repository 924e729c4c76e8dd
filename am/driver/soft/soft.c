/* The soft driver: its sharp_an processes, and what happens when one does not answer. */
#include <stdlib.h>

#include "am/driver/driver.h"
#include "am/driver/soft/private.h"
#include "common/clock.h"
#include "common/log.h"
#include "soft/protocol/host_key.h"

enum {
    TICK_MS = 1000,
    CLEANING_TICK_MS = 20,
};

static const char *node_address(struct driver *driver, uint64_t switch_guid)
{
    return directory_find(soft_of(driver), switch_guid)->endpoint.text;
}

static void wrong_key(struct driver *driver, int socket)
{
    struct sockaddr_storage peer = {0};
    socklen_t length = sizeof peer;
    char source[ENDPOINT_TEXT_SIZE] = "local";

    if (getpeername(socket, (struct sockaddr *)&peer, &length) == 0 && peer.ss_family != AF_UNIX)
        endpoint_host((struct sockaddr *)&peer, length, source);
    violations_count(&soft_of(driver)->violations, driver->core, source, 0, 1);
}

const char *soft_silence_hint(const struct soft *soft)
{
    return am_key_value(soft->settings->am_key)
               ? " (is it running, with the same am_key?)"
               : " (is it running on this host as this user, without an am_key?)";
}

static bool apply_aside(struct soft *soft)
{
    struct core *core = soft->driver.core;
    const struct fabric *fabric = core_found_fabric(core);
    uint64_t *guids = calloc(fabric->switch_count + 1, sizeof *guids);
    struct error error;
    size_t count = 0;

    for (uint32_t i = 0; guids && i < fabric->switch_count; i++)
        if (directory_find(soft, fabric->switches[i].guid)->set_aside)
            guids[count++] = fabric->switches[i].guid;
    bool applied = guids && ((!count && core_fabric(core) == fabric) ||
                             core_set_aside(core, guids, count, &error) == 0);
    soft->aside_is_stale = !applied;
    free(guids);
    return applied;
}

/* With every process silent there is nowhere else to build, and running jobs would lose all. */
bool soft_set_aside(struct soft *soft, struct channel *channel)
{
    bool another_answers = false;

    for (size_t i = 0; i < soft->channel_count; i++)
        another_answers |= !soft->channels[i].silent && soft->channels[i].session;
    if (!channel->silent)
        return true;
    if (!channel->set_aside && !another_answers)
        return false;
    if (!channel->set_aside)
        core_event(soft->driver.core, "nodes_set_aside",
                   "the switches of sharp_an at %s are set aside until it answers",
                   channel->endpoint.text);
    channel->set_aside = true;
    return apply_aside(soft);
}

static void record_uses(struct core *core, json_object *uses)
{
    static const char *const messages[] = {
        [USE_USED] = "the aggregation nodes carried its collectives",
        [USE_CONNECTED] = "its ranks joined the trees, and left without a collective",
        [USE_FELL_BACK] = "an aggregation node had no room for one of its groups",
    };

    for (size_t i = 0; i < json_length(uses); i++) {
        json_object *use = json_object_array_get_idx(uses, i);
        const struct grant *grant = core_find_grant(core, json_get_text(use, "grant", ""));
        struct use_report report = {.uid = -1, .source = "nodes"};
        if (!grant || !use_outcome_parse(json_get_text(use, "outcome", ""), &report.outcome) ||
            report.outcome >= COUNT_OF(messages) || !(report.message = messages[report.outcome]))
            continue;
        report.job = (struct job_name){grant->cluster, grant->job_id};
        core_record_use(core, &report, NULL);
    }
}

static void end_exchange(struct channel *channel)
{
    struct soft *soft = channel->context;
    struct core *core = soft->driver.core;
    bool *reported = &soft->reported_silent[channel - soft->channels];

    if (*reported != channel->silent)
        core_event(core, channel->silent ? "nodes_silent" : "nodes_back", "sharp_an at %s %s%s",
                   channel->endpoint.text, channel->silent ? "does not answer" : "answers again",
                   channel->silent ? soft_silence_hint(soft) : "");
    *reported = channel->silent;
    if (channel->silent)
        return;
    violations_add(&soft->violations, core, json_get(channel->report, "traps", json_type_array));
    record_uses(core, json_get(channel->report, "uses", json_type_array));
    if (channel->set_aside) {
        channel->set_aside = false;
        apply_aside(soft);
    }
}

/* For clean_and_exit. Stops the daemon once nothing is left to try. */
static void clean(struct soft *soft)
{
    struct core *core = soft->driver.core;

    core_release_all(core, "clean_and_exit");
    const struct channel *silent = NULL;
    for (size_t i = 0; i < soft->channel_count; i++) {
        if (soft->channels[i].silent)
            silent = &soft->channels[i];
        else if (!channel_is_settled(&soft->channels[i]))
            return;
    }
    if (core_next_grant(core, NULL) && core_is_saving(core))
        return;
    if (silent)
        error_format(&soft->driver.stopped_by, "sharp_an at %s was not cleaned: it does not answer",
                     silent->endpoint.text);
    else if (core_next_grant(core, NULL))
        error_format(&soft->driver.stopped_by, "cannot save that the grants have ended");
    else
        log_info("every grant is ended, and the nodes hold no tree");
    event_del(soft->tick);
    event_base_loopbreak(soft->base);
}

static void tick(evutil_socket_t fd, short events, void *argument)
{
    struct soft *soft = argument;
    int64_t patience_ends = clock_steady_ms() - soft->settings->soft_an_grace_ms;

    (void)fd;
    (void)events;
    if (soft->settings->clean_and_exit) {
        clean(soft);
        return;
    }
    for (size_t i = 0; i < soft->channel_count; i++) {
        struct channel *channel = &soft->channels[i];
        if (channel->silent && !channel->set_aside && channel->silent_since_ms <= patience_ends)
            soft_set_aside(soft, channel);
    }
    if (soft->aside_is_stale)
        apply_aside(soft);
    grants_mend(soft);
}

static void start(struct driver *driver)
{
    struct soft *soft = soft_of(driver);
    int ms = soft->settings->clean_and_exit ? CLEANING_TICK_MS : TICK_MS;

    for (size_t i = 0; i < soft->channel_count; i++)
        channel_start(&soft->channels[i]);
    event_add(soft->tick, &(struct timeval){ms / 1000, ms % 1000 * 1000L});
}

/* A new switch may belong to a process that is set aside. */
static void fabric_changed(struct driver *driver)
{
    soft_of(driver)->aside_is_stale = true;
}

static json_object *channel_json(const struct channel *channel)
{
    static const char *const counts[] = {"tree_parts", "groups", "connections", "fragments"};
    json_object *json = json_object_new_object();

    json_put_text(json, "address", channel->endpoint.text);
    json_put_text(json, "state",
                  channel->set_aside ? "set_aside"
                  : channel->silent  ? "silent"
                  : channel->report  ? "answering"
                                     : "starting");
    for (size_t i = 0; channel->report && !channel->silent && i < COUNT_OF(counts); i++)
        json_put_int(json, counts[i], json_get_int(channel->report, counts[i], 0));
    return json;
}

static void report(struct driver *driver, json_object *status)
{
    struct soft *soft = soft_of(driver);
    json_object *processes = json_object_new_array();

    for (size_t i = 0; i < soft->channel_count; i++)
        json_push(processes, channel_json(&soft->channels[i]));
    json_put(status, "sharp_an", processes);
    json_put(status, "key_violations", violations_json(&soft->violations));
}

static void destroy(struct driver *driver)
{
    struct soft *soft = soft_of(driver);

    grants_destroy(soft);
    for (size_t i = 0; i < soft->channel_count; i++)
        channel_close(&soft->channels[i]);
    if (soft->tick)
        event_free(soft->tick);
    free(soft->channels);
    free(soft->reported_silent);
    free(soft->map);
    free(soft);
}

static int open_channels(struct soft *soft, struct error *error)
{
    static const struct channel_handlers handlers = {grants_begin_session, grants_end_operation,
                                                     end_exchange};
    uint64_t key = am_key_value(soft->settings->am_key);

    /* Until sharp_an's key is found, nothing is sent or believed under a key that others know. */
    if (!key && key_make_random(&key, error) < 0)
        return -1;
    for (size_t i = 0; i < soft->channel_count; i++) {
        struct channel *channel = &soft->channels[i];
        channel->handlers = &handlers;
        channel->context = soft;
        channel->key = key;
        channel->follows_host_key = !am_key_value(soft->settings->am_key);
        channel->timeout_ms = soft->settings->soft_an_timeout_ms;
        if (channel_open(channel, soft->base, error) < 0)
            return -1;
    }
    soft->tick = event_new(soft->base, -1, EV_PERSIST, tick, soft);
    return soft->tick ? 0 : fail_memory(error);
}

struct driver *soft_driver_create(const struct am_settings *settings, struct event_base *base,
                                  struct error *error)
{
    struct soft *soft = calloc(1, sizeof *soft);

    if (!soft) {
        error_format(error, "out of memory");
        return NULL;
    }
    soft->driver = (struct driver){.name = "soft",
                                   .start = start,
                                   .fabric_changed = fabric_changed,
                                   .node_address = node_address,
                                   .wrong_key = wrong_key,
                                   .report = report,
                                   .destroy = destroy};
    grants_bind(&soft->driver);
    soft->settings = settings;
    soft->base = base;
    if (device_table_init(&soft->devices, settings->model.switch_capacities, error) == 0 &&
        directory_read(soft, error) == 0 && open_channels(soft, error) == 0)
        return &soft->driver;
    destroy(&soft->driver);
    return NULL;
}
