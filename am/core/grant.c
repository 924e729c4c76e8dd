/* A grant's way into the store and the driver, and out again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/log.h"
#include "common/number.h"

enum {
    FIRST_RETRY_MS = 500,
    LAST_RETRY_MS = 5000,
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
    return !grant->job ? "releasing" : grant->state == GRANT_LIVE ? "granted" : "pending";
}

static void grant_free(struct grant *grant)
{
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
    if ((grant->shared.tenant = strdup(tenant)))
        HASH_ADD_STR(core->grants, shared.id, grant);
    if (grant->hh.tbl)
        return grant;
    grant_free(grant);
    return NULL;
}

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

/* The trees may be granted again at once: that grant and this deletion will share a commit. */
static void give_back(struct grant *grant)
{
    struct core *core = grant->core;
    struct driver *driver = driver_of(grant);

    if (driver->forget)
        driver->forget(driver, &grant->shared);
    allocator_release(core->allocator, grant->holding);
    grant->holding = NULL;
    grant->shared.placement = NULL;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list */
    DL_DELETE(core->ending, grant);
    core->room_made = true;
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
    grant->retry_ms =
        grant->retry_ms ? earlier(2 * grant->retry_ms, LAST_RETRY_MS) : FIRST_RETRY_MS;
    grant->retry_at = core_now(core) + grant->retry_ms;
    core_wake(core);
}

static void start_removal(struct grant *grant)
{
    struct driver *driver = driver_of(grant);

    grant->state = GRANT_REMOVING;
    driver->remove(driver, &grant->shared, removed, grant);
}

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

    if (job) {
        if (job->run->state == RUN_GRANTED)
            event_released(job, cause);
        job->run->grant = NULL;
        grant->job = NULL;
    }
    grant->attempt = ++grant->core->attempts;
    DL_APPEND(grant->core->ending, grant);
    if (grant->state == GRANT_PENDING)
        give_back(grant);
    else if (grant->state != GRANT_PREPARING && grant->state != GRANT_INSTALLING)
        wind_down(grant); /* else once the driver is done */
}

static void installed(void *context, const struct error *failure)
{
    struct grant *grant = context;

    if (grant->job && failure && grant->shared.try_elsewhere)
        run_try_again(grant->job, failure->text);
    else if (grant->job && failure)
        run_deny(grant->job, REASON_DRIVER_ERROR, "%s", failure->text);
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
    save_as(grant, driver_of(grant)->install ? GRANT_PENDING : GRANT_CONFIRMING);
    journal_mark(&grant->core->journal, &grant->job->record);
}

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
    grant = grant_new(job->core, id, (struct job_name){job->cluster, job->id}, job->run->tenant);
    if (grant)
        hex_format(random.key, sizeof random.key, grant->shared.key);
    return grant;
}

void grant_begin(struct job *job, struct holding *holding)
{
    struct grant *grant = new_grant_for(job);

    if (!grant) {
        allocator_release(job->core->allocator, holding);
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
    struct driver *driver = driver_of(grant);
    if (driver->prepare)
        driver->prepare(driver, &grant->shared, prepared, grant);
    else
        prepared(grant, NULL);
}

void grant_changed(struct grant *grant, enum reason reason, const char *if_empty)
{
    struct driver *driver = driver_of(grant);

    grant->core->room_made = true;
    grant->shared.placement = holding_placement(grant->holding);
    journal_mark(&grant->core->journal, &grant->record);
    if (grant->shared.placement->tree_count == 0)
        run_deny(grant->job, reason, "%s", if_empty);
    else if (driver->update)
        driver->update(driver, &grant->shared);
}

void grant_saved(struct record *record, const struct error *failure)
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
        start_removal(grant); /* even on a full disk: the job has ended */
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
    int64_t now = core_now(core), next = INT64_MAX;

    for (struct grant *grant = core->ending; grant; grant = grant->next) {
        if (grant->state == GRANT_STUCK && grant->retry_at <= now)
            retry(grant);
        else if (grant->state == GRANT_STUCK)
            next = earlier(next, grant->retry_at);
    }
    return next;
}

void grants_free(struct core *core)
{
    struct grant *grant = core->grants;

    HASH_CLEAR(hh, core->grants);
    for (struct grant *next; grant; grant = next) {
        next = grant->hh.next;
        grant_free(grant);
    }
}
