/* Creates, restores, polls and frees the core, and gives other modules read access to it. */
#include <stdlib.h>
#include <string.h>

#include "am/core/former_accounts.h"
#include "am/core/private.h"
#include "common/log.h"

enum {
    CLOCK_SLACK_US = 5 * 1000 * 1000 /* how far the clocks of a cluster's nodes may differ */
};

void core_wake(struct core *core)
{
    core->was_woken = true;
    if (!core->is_polling)
        core->time->wake_at(core->time, 0);
}

static void wake_for_journal(struct journal *journal)
{
    struct core *core = CONTAINER_OF(journal, struct core, journal);

    /* core_poll flushes the journal as its last step, so it needs no second round for this. */
    if (!core->is_polling)
        core_wake(core);
}

struct core *core_create(struct am_settings *settings, const struct fabric *fabric,
                         struct timekeeper *time, struct store *store, struct driver *driver,
                         struct error *error)
{
    struct core *core = malloc(sizeof *core);

    if (!core) {
        error_format(error, "out of memory");
        return NULL;
    }
    *core = (struct core){
        .am_settings = settings,
        .settings = &settings->model,
        .source_fabric = fabric,
        .found_fabric = fabric,
        .fabric = fabric,
        .tenancy = {.settings = &settings->model},
        .time = time,
        .driver = driver,
        .policy = {&settings->model, fabric, allocator_create(fabric, &settings->model, error),
                   &core->tenancy, NULL},
        .journal = {.store = store, .time = time, .wake = wake_for_journal},
        .history = {.journal = &core->journal, .limit = &settings->history_size},
        .usage = {.journal = &core->journal},
    };
    if (!core->policy.allocator) {
        free(core);
        return NULL;
    }
    driver->core = core;
    return core;
}

void core_set_searcher(struct core *core, struct searcher *searcher)
{
    core->searcher = searcher;
}

bool core_is_from_the_future(const struct core *core, int64_t stamp)
{
    return stamp > core->time->wall_us(core->time) + CLOCK_SLACK_US;
}

static const struct record_type *find_record_type(const char *kind)
{
    static const struct record_type *const types[] = {
        &grant_record_type,       &job_record_type,      &history_record_type,
        &usage_record_type,       &override_record_type, &pkey_record_type,
        &reservation_record_type, &accounts_record_type, &cluster_record_type,
        &node_record_type,        &drain_record_type,    &measurement_record_type,
        &trials_record_type,      &books_record_type,    &former_account_record_type};

    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!strcmp(kind, types[i]->kind))
            return types[i];
    return NULL;
}

/*
 * Parses a stored row, or returns NULL. A state file of format 1 may hold bytes that are not UTF-8.
 * They are replaced first, so that one stray byte in a name does not make the state unreadable.
 */
static json_object *parse_row(const char *text, struct error *error)
{
    struct buffer copy = {0};
    const char *valid = text_as_utf8(text, &copy);
    json_object *value = NULL;

    if (valid)
        value = json_parse_object(valid, strlen(valid), error);
    else
        error_format(error, "out of memory");
    buffer_free(&copy);
    return value;
}

int core_restore(struct core *core, const char *kind, const char *name, const char *text,
                 struct error *error)
{
    const struct record_type *type = find_record_type(kind);
    struct error cause = {.text = "this release does not know that kind of record"};
    json_object *value = parse_row(text, &cause);
    int result = -1;

    if (value && type)
        result = type->restore(core, name, value, &cause);
    json_object_put(value);
    if (result < 0)
        return fail(error, "%s %s: %s", kind, name, cause.text);
    return 0;
}

int core_start(struct core *core, struct error *error)
{
    struct driver *driver = core->driver;
    struct grant *grant, *next;
    unsigned kept = 0;
    unsigned unfinished = 0;

    books_start(core);
    clusters_start(core);
    if (overrides_start(core, error) < 0)
        return -1;
    if (fabric_view_start(core, error) < 0)
        return -1;
    if (drains_start(core, error) < 0)
        return -1;
    if (tenants_start(core, error) < 0)
        return -1;
    HASH_ITER(hh, core->grants, grant, next) {
        if (driver->adopt && !grant->observed)
            driver->adopt(driver, &grant->shared, grant->job != NULL);
    }
    if (driver->start)
        driver->start(driver);
    /* A restored grant without a job was being made or removed when the daemon stopped. */
    HASH_ITER(hh, core->grants, grant, next) {
        if (grant->job) {
            kept++;
            event_granted_if_lost(grant->job);
        } else {
            unfinished++;
            grant_end(grant, NULL);
        }
    }
    if (kept || unfinished)
        log_info("restored %u grants; releasing %u that were unfinished", kept, unfinished);
    grants_repair(core);
    core_wake(core);
    return 0;
}

void core_poll(struct core *core)
{
    core->is_polling = true;
    core->was_woken = false;
    int64_t next = nodes_poll(core);
    next = earlier(next, grants_poll(core));
    next = earlier(next, shrinks_poll(core));
    next = earlier(next, presence_poll(core));
    next = earlier(next, queue_poll(core));
    next = earlier(next, waiters_poll(core));
    next = earlier(next, jobs_forget_ended(core));
    next = earlier(next, measurements_poll(core));
    next = earlier(next, clusters_poll(core));
    next = earlier(next, books_poll(core));
    next = earlier(next, journal_flush(&core->journal));
    /* Come back for changes that are not being written yet, such as those of a failed commit. */
    if (!journal_is_idle(&core->journal) && !core->journal.writing)
        next = earlier(next, core->journal.retry_at);
    core->is_polling = false;
    /* One step has left work for another that had already run, so poll again at once. */
    if (core->was_woken)
        next = 0;
    core->time->wake_at(core->time, next);
}

void core_free(struct core *core)
{
    if (!core)
        return;
    journal_abandon(&core->journal);
    queue_free(core);
    presence_free(core);
    nodes_free(core);
    accounts_free(core);
    former_accounts_free(core);
    json_object_put(core->pending);
    clusters_free(core);
    jobs_free(core);
    grants_free(core);
    measurements_free(core);
    history_free(&core->history);
    usage_free(&core->usage);
    books_free(core);
    overrides_free(core);
    drains_free(core);
    trials_free(core);
    allocator_free(core->policy.allocator);
    tenants_free(core);
    fabric_view_free(core);
    free(core);
}

void core_await_saved(struct core *core, struct completion *completion)
{
    journal_await(&core->journal, completion);
}

const struct settings *core_settings(const struct core *core)
{
    return core->settings;
}

const struct am_settings *core_am_settings(const struct core *core)
{
    return core->am_settings;
}

struct timekeeper *core_time(const struct core *core)
{
    return core->time;
}

struct driver *core_driver(const struct core *core)
{
    return core->driver;
}

const struct fabric *core_found_fabric(const struct core *core)
{
    return core->found_fabric;
}

const struct fabric *core_fabric(const struct core *core)
{
    return core->fabric;
}

const struct policy *core_policy(const struct core *core)
{
    return &core->policy;
}

const struct tenancy *core_tenancy(const struct core *core)
{
    return &core->tenancy;
}

const struct counters *core_counters(const struct core *core)
{
    return &core->counters;
}

const struct history *core_history(const struct core *core)
{
    return &core->history;
}

const struct usage *core_usage(const struct core *core)
{
    return &core->usage;
}

bool core_is_saving(const struct core *core)
{
    return !core->journal.failing;
}

bool core_is_saved(const struct core *core)
{
    return journal_is_idle(&core->journal);
}

bool core_ledger_is_empty(const struct core *core)
{
    return allocator_is_empty(core->policy.allocator);
}

const struct grant *core_next_grant(const struct core *core, const struct grant *previous)
{
    return previous ? previous->hh.next : core->grants;
}

const struct job *core_next_job(const struct core *core, const struct job *previous)
{
    return previous ? previous->hh.next : core->jobs;
}

int64_t core_fabric_revision(const struct core *core)
{
    return core->fabric_revision;
}

int64_t core_rules_revision(const struct core *core)
{
    return core->rules_revision;
}

void core_set_pending(struct core *core, const char *cluster, json_object *jobs)
{
    books_set_pending(core, cluster, jobs);
    if (!core->pending)
        core->pending = json_object_new_object();
    json_put(core->pending, cluster, jobs);
}

json_object *core_pending(const struct core *core)
{
    return core->pending;
}
