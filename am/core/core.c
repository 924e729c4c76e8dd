#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/log.h"

void core_wake(struct core *core)
{
    core->time->wake_at(core->time, 0);
}

static void wake_for_journal(struct journal *journal)
{
    core_wake(CONTAINER_OF(journal, struct core, journal));
}

struct core *core_create(struct settings *settings, const struct fabric *fabric,
                         struct timekeeper *time, struct store *store, struct driver *driver,
                         struct error *error)
{
    struct core *core = malloc(sizeof *core);

    if (!core) {
        error_format(error, "out of memory");
        return NULL;
    }
    *core = (struct core){
        .settings = settings,
        .found_fabric = fabric,
        .fabric = fabric,
        .time = time,
        .driver = driver,
        .allocator = allocator_create(fabric, settings, error),
        .journal = {.store = store, .time = time, .wake = wake_for_journal},
        .history = {.journal = &core->journal, .limit = &settings->history_size},
        .usage = {.journal = &core->journal},
        .overrides = {.journal = &core->journal, .settings = settings},
    };
    if (!core->allocator) {
        free(core);
        return NULL;
    }
    driver->core = core;
    return core;
}

void core_add_reader(struct core *core, struct record_reader *reader)
{
    LL_PREPEND(core->readers, reader);
}

void core_reconsider(struct core *core)
{
    core->room_made = true;
    core_wake(core);
}

int core_restore(struct core *core, const char *kind, const char *name, const char *text,
                 struct error *error)
{
    struct error cause;
    json_object *value = json_parse_object(text, strlen(text), &cause);
    struct record_reader *reader = core->readers;
    int result;

    while (reader && strcmp(reader->kind, kind))
        reader = reader->next;
    if (!value)
        result = -1;
    else if (reader)
        result = reader->restore(reader, name, value, &cause);
    else if (!strcmp(kind, grant_record_type.kind))
        result = grant_restore(core, name, value, &cause);
    else if (!strcmp(kind, job_record_type.kind))
        result = job_restore(core, value, &cause);
    else if (!strcmp(kind, HISTORY_KIND))
        result = history_restore(&core->history, name, value, &cause);
    else if (!strcmp(kind, USAGE_KIND))
        result = usage_restore(&core->usage, name, value, &cause);
    else if (!strcmp(kind, OVERRIDE_KIND))
        result = overrides_restore(&core->overrides, name, value, &cause);
    else
        result = fail(&cause, "this release does not know that kind of record");
    json_object_put(value);
    return result < 0 ? fail(error, "%s %s: %s", kind, name, cause.text) : 0;
}

void core_start(struct core *core)
{
    struct driver *driver = core->driver;
    struct grant *grant, *next;
    unsigned kept = 0, unfinished = 0;

    HASH_ITER(hh, core->grants, grant, next) {
        if (driver->adopt && !grant->observed)
            driver->adopt(driver, &grant->shared, grant->job != NULL);
    }
    if (driver->start)
        driver->start(driver);
    HASH_ITER(hh, core->grants, grant, next) {
        *(grant->job ? &kept : &unfinished) += 1;
        if (!grant->job)
            grant_end(grant, NULL);
    }
    if (kept || unfinished)
        log_info("restored %u grants; releasing %u that were unfinished", kept, unfinished);
    grants_repair(core);
    core_wake(core);
}

void core_poll(struct core *core)
{
    int64_t next = grants_poll(core);

    next = earlier(next, queue_poll(core));
    next = earlier(next, waiters_poll(core));
    next = earlier(next, jobs_forget_ended(core));
    next = earlier(next, journal_flush(&core->journal));
    /* Any of those may have left work for one that ran before it. */
    bool unflushed = core->journal.changed && !core->journal.writing;
    if (unflushed)
        next = earlier(next, core->journal.retry_at);
    core->time->wake_at(core->time, core->room_made ? 0 : next);
}

void core_free(struct core *core)
{
    if (!core)
        return;
    journal_abandon(&core->journal);
    jobs_free(core);
    grants_free(core);
    history_free(&core->history);
    usage_free(&core->usage);
    overrides_free(&core->overrides);
    allocator_free(core->allocator);
    refit_free(core);
    free(core);
}
