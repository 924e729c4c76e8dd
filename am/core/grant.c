/*
 * Moves a grant through the states of enum grant_state, and stores and restores it. The grant is
 * saved before the driver installs it, so that a restart can remove whatever a crash left in the
 * fabric.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/log.h"
#include "common/number.h"

enum {
    FIRST_RETRY_MS = 500,
    LAST_RETRY_MS = 5000,
    ID_DIGITS = 8,
};

struct grant *core_find_grant(const struct core *core, const char *id)
{
    struct grant *grant;

    HASH_FIND_STR(core->grants, id, grant);
    return grant;
}

const char *grant_status(const struct grant *grant)
{
    if (grant->state == GRANT_GONE)
        return NULL;
    if (!grant->job)
        return "releasing";
    if (grant->state == GRANT_LIVE)
        return "granted";
    return "pending";
}

static void grant_free(struct grant *grant)
{
    shrink_end(grant);
    json_object_put(grant->shared.intent);
    free(grant->shared.tenant);
    free(grant->removal_error);
    explicit_bzero(grant->shared.key, sizeof grant->shared.key);
    free(grant);
}

struct grant *grant_new(struct core *core, const char *id, struct job_name name, const char *tenant)
{
    struct grant *grant = calloc(1, sizeof *grant);

    if (!grant)
        return NULL;
    grant->core = core;
    grant->record = (struct record){.type = &grant_record_type, .name = grant->shared.id};
    snprintf(grant->shared.id, sizeof grant->shared.id, "%s", id);
    snprintf(grant->cluster, sizeof grant->cluster, "%s", name.cluster);
    snprintf(grant->job_id, sizeof grant->job_id, "%s", name.id);
    grant->shared.tenant = strdup(tenant);
    if (!grant->shared.tenant)
        goto failed;
    HASH_ADD_STR(core->grants, shared.id, grant);
    if (!grant->hh.tbl)
        goto failed;
    return grant;

failed:
    grant_free(grant);
    return NULL;
}

/* An observed grant must not reach the fabric, so it gets a driver that has no operations. */
static struct driver *driver_of(const struct grant *grant)
{
    static struct driver none;

    return grant->observed ? &none : grant->core->driver;
}

static void save_as(struct grant *grant, enum grant_state state)
{
    grant->state = state;
    journal_mark(&grant->core->journal, &grant->record);
}

/*
 * Returns the grant's trees to the ledger, and has its record deleted. Another job may get the
 * trees at once: its grant cannot reach the disk before this deletion does.
 */
static void give_back(struct grant *grant)
{
    struct core *core = grant->core;
    struct driver *driver = driver_of(grant);

    if (driver->forget)
        driver->forget(driver, &grant->shared);
    allocator_release(core->policy.allocator, grant->holding);
    grant->holding = NULL;
    grant->shared.placement = NULL;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list */
    DL_DELETE(core->ending, grant);
    queue_make_room(core, (struct job_name){.cluster = grant->cluster, .id = grant->job_id});
    save_as(grant, GRANT_GONE);
}

static void removed(void *context, const struct error *failure)
{
    struct grant *grant = context;
    struct core *core = grant->core;

    if (!failure) {
        if (grant->retry_ms)
            log_info("grant %s is removed at last", grant->shared.id);
        give_back(grant);
        return;
    }
    if (!grant->retry_ms)
        log_warning("cannot remove grant %s; will keep trying: %s", grant->shared.id,
                    failure->text);
    free(grant->removal_error);
    grant->removal_error = strdup(failure->text);
    grant->state = GRANT_STUCK;
    if (grant->retry_ms)
        grant->retry_ms = earlier(2 * grant->retry_ms, LAST_RETRY_MS);
    else
        grant->retry_ms = FIRST_RETRY_MS;
    grant->retry_at = core_now(core) + grant->retry_ms;
    core_wake(core);
}

static void start_removal(struct grant *grant)
{
    struct driver *driver = driver_of(grant);

    grant->state = GRANT_REMOVING;
    driver->remove(driver, &grant->shared, removed, grant);
}

/* Starts to end a grant that the driver may have installed. The removal follows the commit. */
static void wind_down(struct grant *grant)
{
    if (driver_of(grant)->remove)
        save_as(grant, GRANT_RELEASING);
    else
        give_back(grant);
}

void grant_end(struct grant *grant, const char *cause)
{
    struct job *job = grant->job;
    int64_t unreported_ms = shrink_end(grant);

    if (job) {
        if (job->run->state == RUN_GRANTED)
            event_released(job, cause, unreported_ms);
        job->run->grant = NULL;
        grant->job = NULL;
    }
    grant->attempt = ++grant->core->attempts;
    DL_APPEND(grant->core->ending, grant);
    /* The driver is busy with the grant. Its callback will find the job gone, and carry on. */
    if (grant->state == GRANT_PREPARING || grant->state == GRANT_INSTALLING)
        return;
    if (grant->state == GRANT_PENDING)
        give_back(grant);
    else
        wind_down(grant);
}

static void installed(void *context, const struct error *failure)
{
    struct grant *grant = context;

    if (grant->job && failure) {
        if (grant->shared.try_elsewhere)
            run_try_again(grant->job, failure->text);
        else
            run_deny(grant->job, REASON_DRIVER_ERROR, "%s", failure->text);
    }
    /* The grant has no job if the install failed, or if the job ended in the meantime. */
    if (grant->job)
        save_as(grant, GRANT_CONFIRMING);
    else
        wind_down(grant);
}

static void prepared(void *context, const struct error *failure)
{
    struct grant *grant = context;

    if (grant->job && failure)
        run_deny(grant->job, (enum reason)grant->shared.refusal_reason, "%s", failure->text);
    if (!grant->job) {
        give_back(grant);
        return;
    }
    if (driver_of(grant)->install)
        save_as(grant, GRANT_PENDING);
    else
        save_as(grant, GRANT_CONFIRMING);
    journal_mark(&grant->core->journal, &grant->job->record);
}

/*
 * A relearned job keeps its grant's id, by which the driver finds what it made for the job. That is
 * of no use to a driver that installs our own trees and key, since those are new.
 */
static bool keeps_former_id(const struct job *job)
{
    const char *former = job->run->former_grant;
    char start[sizeof job->name + 1];

    if (!former || !job->core->driver->outlives_trees || core_find_grant(job->core, former))
        return false;
    size_t length = (size_t)snprintf(start, sizeof start, "%s-%s-", job->cluster, job->id);
    if (strncmp(former, start, length))
        return false;
    return strlen(former + length) == ID_DIGITS &&
           strspn(former + length, "0123456789abcdef") == ID_DIGITS;
}

/* Makes a grant with an unused id and a random key. NULL without memory or random numbers. */
static struct grant *new_grant_for(struct job *job)
{
    struct timekeeper *time = job->core->time;
    struct {
        uint32_t suffix;
        unsigned char key[PROTOCOL_KEY_BYTES];
    } random;
    struct grant *grant;
    char id[sizeof grant->shared.id];

    if (!time->random(time, &random, sizeof random))
        return NULL;
    do
        snprintf(id, sizeof id, "%s-%s-%08x", job->cluster, job->id, random.suffix++);
    while (core_find_grant(job->core, id));
    if (keeps_former_id(job))
        snprintf(id, sizeof id, "%s", job->run->former_grant);
    grant = grant_new(job->core, id, (struct job_name){.cluster = job->cluster, .id = job->id},
                      job->run->tenant);
    if (grant)
        hex_format(random.key, sizeof random.key, grant->shared.key);
    return grant;
}

void grant_begin(struct job *job, struct holding *holding)
{
    struct grant *grant = new_grant_for(job);

    if (!grant) {
        allocator_release(job->core->policy.allocator, holding);
        run_deny(job, REASON_DRIVER_ERROR, "sharp_am is out of memory or of random numbers");
        return;
    }
    job->run->grant = grant;
    grant->job = job;
    grant->holding = holding;
    grant->observed = job->run->observed;
    grant->since_us = job->core->time->wall_us(job->core->time);
    grant->shared.placement = holding_placement(holding);
    grant->shared.refusal_reason = REASON_DRIVER_ERROR;
    meter_start(grant);
    struct driver *driver = driver_of(grant);
    if (driver->prepare)
        driver->prepare(driver, &grant->shared, prepared, grant);
    else
        prepared(grant, NULL);
}

void grant_changed(struct grant *grant, enum reason reason, const char *if_empty)
{
    struct driver *driver = driver_of(grant);

    queue_make_room(grant->core, (struct job_name){.cluster = grant->cluster, .id = grant->job_id});
    grant->shared.placement = holding_placement(grant->holding);
    journal_mark(&grant->core->journal, &grant->record);
    if (grant->shared.placement->tree_count == 0)
        run_deny(grant->job, reason, "%s", if_empty);
    else if (driver->update)
        driver->update(driver, &grant->shared);
}

/* Takes the grant's next step, now that the commit of its current state has ended. */
static void saved(struct record *record, const struct error *failure)
{
    struct grant *grant = CONTAINER_OF(record, struct grant, record);

    if (failure && (grant->state == GRANT_PENDING || grant->state == GRANT_CONFIRMING)) {
        run_deny(grant->job, REASON_DRIVER_ERROR, "sharp_am cannot save the grant: %s",
                 failure->text);
    } else if (grant->state == GRANT_PENDING) {
        grant->state = GRANT_INSTALLING;
        driver_of(grant)->install(driver_of(grant), &grant->shared, installed, grant);
    } else if (grant->state == GRANT_CONFIRMING) {
        grant->state = GRANT_LIVE;
        run_granted(grant->job);
        grant_repair(grant);
    } else if (grant->state == GRANT_RELEASING) {
        start_removal(grant); /* even if the commit failed, since the job has ended */
    } else if (grant->state == GRANT_GONE && !failure) {
        HASH_DEL(grant->core->grants, grant);
        grant_free(grant);
    }
}

static void retry(struct grant *grant)
{
    grant->attempt = ++grant->core->attempts;
    start_removal(grant);
}

void grants_retry_stuck(struct core *core)
{
    for (struct grant *grant = core->ending; grant; grant = grant->next)
        if (grant->state == GRANT_STUCK)
            retry(grant);
}

int64_t grants_poll(struct core *core)
{
    int64_t now = core_now(core);
    int64_t next = INT64_MAX;

    for (struct grant *grant = core->ending; grant; grant = grant->next) {
        if (grant->state != GRANT_STUCK)
            continue;
        if (grant->retry_at <= now)
            retry(grant);
        else
            next = earlier(next, grant->retry_at);
    }
    return next;
}

void grants_free(struct core *core)
{
    struct grant *grant = core->grants;

    HASH_CLEAR(hh, core->grants);
    while (grant) {
        struct grant *next = grant->hh.next;
        grant_free(grant);
        grant = next;
    }
}

static bool describe(struct record *record, json_object *value)
{
    const struct grant *grant = CONTAINER_OF(record, struct grant, record);

    if (grant->state == GRANT_GONE)
        return false;
    /* This very commit confirms the grant, so the record must already say "granted". */
    if (grant->state == GRANT_CONFIRMING)
        json_put_text(value, "state", "granted");
    else
        json_put_text(value, "state", grant_status(grant));
    json_put_text(value, "cluster", grant->cluster);
    json_put_text(value, "job", grant->job_id);
    json_put_text(value, "tenant", grant->shared.tenant);
    const struct holder *holder = holding_holder(grant->holding);
    json_put_text(value, "user", holder->user);
    json_put_text(value, "account", holder->account);
    json_put_text(value, "partition", holder->partition);
    json_put_text(value, "qos", holder->qos);
    if (*holder->alias)
        json_put_text(value, "alias", holder->alias);
    if (holder->ends)
        json_put_int(value, "ends", holder->ends);
    json_put_text(value, "key", grant->shared.key);
    json_put_text(value, "driver", grant->core->driver->name);
    json_put_bool(value, "observed", grant->observed);
    json_put_int(value, "since", grant->since_us);
    meter_put_json(value, &grant->meter);
    if (grant->shared.intent)
        json_put(value, "intent", json_object_get(grant->shared.intent));
    json_put(value, "placement", placement_to_json(grant->shared.placement));
    return true;
}

static int book_placement(struct grant *grant, json_object *value, struct error *error)
{
    json_object *stored = json_get(value, "placement", json_type_object);
    struct holder holder = {
        .cluster = grant->cluster,
        .job = grant->job_id,
        .tenant = grant->shared.tenant,
        .user = json_get_text(value, "user", ""),
        .account = json_get_text(value, "account", grant->shared.tenant),
        .partition = json_get_text(value, "partition", ""),
        .qos = json_get_text(value, "qos", ""),
        .alias = json_get_text(value, "alias", ""),
        .ends = json_get_int(value, "ends", 0),
    };
    struct placement placement = {0};
    unsigned missing = 0;

    if (placement_from_json(stored, &placement, error) < 0)
        return -1;
    grant->holding =
        allocator_restore(grant->core->policy.allocator, &holder, &placement, &missing);
    if (!grant->holding) {
        placement_free(&placement);
        return fail_memory(error);
    }
    grant->shared.placement = holding_placement(grant->holding);
    grant->damaged = missing > 0;
    meter_restore(grant, value);
    return 0;
}

/*
 * Warns that the current driver cannot remove what another one installed for a stored grant. The
 * intent's member "made", if there is one, tells the administrator what is left behind.
 */
static void warn_of_other_driver(const struct grant *grant, const char *maker)
{
    const char *driver = grant->core->driver->name;

    if (grant->observed || !strcmp(maker, driver) || !strcmp(maker, "advisory"))
        return;
    log_warning("grant %s was made by driver %s, and driver %s will not remove %s",
                grant->shared.id, maker, driver,
                json_get_text(grant->shared.intent, "made", "what that installed"));
}

static int restore(struct core *core, const char *id, json_object *value, struct error *error)
{
    struct job_name name = {
        .cluster = json_get_text(value, "cluster", NULL),
        .id = json_get_text(value, "job", NULL),
    };
    const char *tenant = json_get_text(value, "tenant", NULL);
    const char *key = json_get_text(value, "key", "");

    if (!name.cluster || !name.id || !tenant || strlen(key) != (size_t)2 * PROTOCOL_KEY_BYTES)
        return fail(error, "it has no job, tenant or key");
    struct grant *grant = grant_new(core, id, name, tenant);
    if (!grant)
        return fail_memory(error);
    snprintf(grant->shared.key, sizeof grant->shared.key, "%s", key);
    grant->shared.intent = json_object_get(json_get(value, "intent", json_type_object));
    grant->observed = json_get_bool(value, "observed");
    grant->since_us = json_get_int(value, "since", 0);
    warn_of_other_driver(grant, json_get_text(value, "driver", "advisory"));
    /* A pending grant may be half installed, so the driver must remove it like a releasing one. */
    if (json_has_text(value, "state", "granted"))
        grant->state = GRANT_LIVE;
    else
        grant->state = GRANT_RELEASING;
    return book_placement(grant, value, error);
}

const struct record_type grant_record_type = {
    .kind = "grant",
    .describe = describe,
    .saved = saved,
    .restore = restore,
};
