/*
 * The counts of each measured grant: a stored record while reports may still come, and one entry in
 * the history, which is replaced as they grow. Reports only change memory, and are saved in
 * batches.
 */
#include "am/core/measure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/wire/proof.h"

/* In the place of a challenge, which is hexadecimal, so that the digest attaches to nothing. */
#define DIGEST_LABEL "measured"

enum {
    SAVE_LAST_MS = 500,
    SAVE_PARTIAL_MS = 10 * 1000,
    /* A node sends a step's last counts about a second after its end. */
    AWAIT_REPORT_MS = 5 * 1000,
    REMEMBER_ENDED_MS = 10 * 60 * 1000,
    /* A source that has ended and been silent for this long has stopped repeating its report. */
    SOURCE_SETTLES_MS = 60 * 1000,
    /* A node that was turned away repeats its report within this. */
    AWAIT_REPEAT_MS = 40 * 1000,
    /* These bound a record's size. A source that finds no room is taken when it repeats. */
    MAX_SOURCES = 1024,
    MAX_RUNNING_SOURCES = MAX_SOURCES / 2,
};

struct source {
    int64_t id, heard_ms;
    uint64_t revision; /* the measurement's, when this last changed */
    struct measured_use use;
};

struct measurement {
    struct record record;
    struct core *core;
    char grant[sizeof((struct driver_grant *)0)->id];
    char digest[PROOF_TEXT_SIZE]; /* of the key, which itself dies with the grant */
    json_object *event;           /* the job's details, for the history */
    uint64_t entry;               /* its number in the history, or 0 */
    struct measured_use settled;  /* the sum of the sources that have made room for others */
    struct source *sources;
    size_t source_count;
    uint64_t revision, written_revision, saved_revision;
    int64_t save_at, forget_at; /* INT64_MAX for never */
    int64_t crowded_until;      /* a source that found no room may yet come; 0 if there is none */
    int64_t judge_at;           /* when the last counts should have come; INT64_MAX for never */
    bool is_counted;            /* in the daemon's counters, as used or unused */
    bool has_ended, is_forgotten;
    UT_hash_handle hh;
};

static struct measurement *find(const struct core *core, const char *grant)
{
    struct measurement *measurement;

    HASH_FIND_STR(core->measurements, grant, measurement);
    return measurement;
}

/* Takes over the event. Returns NULL when out of memory. */
static struct measurement *add(struct core *core, const char *grant, const char *digest,
                               json_object *event)
{
    struct measurement *measurement = calloc(1, sizeof *measurement);

    if (!measurement || !json_is_whole(event))
        goto failed;
    measurement->record =
        (struct record){.type = &measurement_record_type, .name = measurement->grant};
    measurement->core = core;
    measurement->event = event;
    measurement->save_at = INT64_MAX;
    measurement->forget_at = INT64_MAX;
    measurement->judge_at = INT64_MAX;
    snprintf(measurement->grant, sizeof measurement->grant, "%s", grant);
    snprintf(measurement->digest, sizeof measurement->digest, "%s", digest);
    HASH_ADD_STR(core->measurements, grant, measurement);
    if (measurement->hh.tbl)
        return measurement;
failed:
    json_object_put(event);
    free(measurement);
    return NULL;
}

static void measurement_free(struct measurement *measurement)
{
    json_object_put(measurement->event);
    free(measurement->sources);
    free(measurement);
}

static void poll_by(struct core *core, int64_t time)
{
    if (time >= core->measurements_due_ms)
        return;
    core->measurements_due_ms = time;
    core_wake(core);
}

static void save_within(struct measurement *measurement, int64_t ms)
{
    measurement->save_at = earlier(measurement->save_at, core_now(measurement->core) + ms);
    poll_by(measurement->core, measurement->save_at);
}

static void forget_later(struct measurement *measurement)
{
    measurement->forget_at = core_now(measurement->core) + REMEMBER_ENDED_MS;
    poll_by(measurement->core, measurement->forget_at);
}

void core_expect_measure(const struct job *job)
{
    char digest[PROOF_TEXT_SIZE];

    if (!job->run || job->run->state != RUN_GRANTED || job->run->observed)
        return;
    const struct driver_grant *grant = &job->run->grant->shared;
    if (find(job->core, grant->id) || !proof_make(grant->key, grant->id, DIGEST_LABEL, digest))
        return;
    struct measurement *measurement = add(job->core, grant->id, digest, event_new_measured(job));
    if (measurement)
        journal_mark(&job->core->journal, &measurement->record);
}

static void end(struct measurement *measurement)
{
    measurement->has_ended = true;
    forget_later(measurement);
    measurement->judge_at = core_now(measurement->core) + SOURCE_SETTLES_MS;
    poll_by(measurement->core, measurement->judge_at);
    if (!measurement->entry)
        save_within(measurement, AWAIT_REPORT_MS);
}

void measure_end(const struct grant *grant)
{
    struct measurement *measurement = find(grant->core, grant->shared.id);

    if (measurement)
        end(measurement);
}

static struct source *find_source(struct measurement *measurement, int64_t id)
{
    for (size_t i = 0; i < measurement->source_count; i++)
        if (measurement->sources[i].id == id)
            return &measurement->sources[i];
    return NULL;
}

static size_t count_running(const struct measurement *measurement)
{
    size_t count = 0;

    for (size_t i = 0; i < measurement->source_count; i++)
        count += measurement->sources[i].use.is_partial;
    return count;
}

/* Returns a place for one more source, with stale contents, or NULL if there is no room now. */
static struct source *make_room(struct measurement *measurement)
{
    size_t count = measurement->source_count;

    if (count < MAX_SOURCES) {
        struct source *sources = realloc(measurement->sources, (count + 1) * sizeof *sources);
        if (!sources)
            return NULL;
        measurement->sources = sources;
        return &sources[measurement->source_count++];
    }
    int64_t settled_before = core_now(measurement->core) - SOURCE_SETTLES_MS;
    for (size_t i = 0; i < count; i++) {
        struct source *source = &measurement->sources[i];
        if (!source->use.is_partial && source->heard_ms < settled_before) {
            measured_add(&measurement->settled, &source->use);
            return source;
        }
    }
    return NULL;
}

/* Until the source has been taken, the history must say that counts are missing. */
static enum measure_result turn_away(struct measurement *measurement)
{
    if (!measurement->crowded_until)
        save_within(measurement, SAVE_LAST_MS);
    measurement->crowded_until = core_now(measurement->core) + AWAIT_REPEAT_MS;
    return MEASURE_UNSAVED;
}

/* Counts only grow, so a report that was overtaken is no news. Nor is any after the last. */
static bool is_news(const struct measured_use *known, const struct measured_use *fresh)
{
    if (!known->is_partial)
        return false;
    if (!fresh->is_partial)
        return true;
    return fresh->sharp_collectives > known->sharp_collectives ||
           fresh->other_collectives > known->other_collectives;
}

/* Returns the measurement that the report's key is for, or NULL. */
static struct measurement *prove(struct core *core, const struct measure_report *report)
{
    const struct grant *grant = core_find_grant(core, report->grant);
    char digest[PROOF_TEXT_SIZE];

    /* A step that started while we were away could not ask to be measured. */
    if (!find(core, report->grant) && grant && grant->job &&
        proof_make(grant->shared.key, report->grant, DIGEST_LABEL, digest) &&
        proof_holds(report->key, report->grant, DIGEST_LABEL, digest))
        core_expect_measure(grant->job);
    struct measurement *measurement = find(core, report->grant);
    if (!measurement || measurement->is_forgotten)
        return NULL;
    if (!proof_holds(report->key, report->grant, DIGEST_LABEL, measurement->digest))
        return NULL;
    return measurement;
}

enum measure_result core_record_measure(struct core *core, const struct measure_report *report)
{
    struct measurement *measurement = prove(core, report);

    if (!measurement)
        return MEASURE_WRONG_KEY;
    /* A step may run on after its grant was taken. */
    if (measurement->has_ended)
        forget_later(measurement);
    struct source *source = find_source(measurement, report->source);
    if (source && !is_news(&source->use, &report->use)) {
        source->heard_ms = core_now(core);
        if (source->revision <= measurement->saved_revision)
            return MEASURE_SAVED;
        return MEASURE_UNSAVED;
    }
    if (!source && report->use.is_partial && count_running(measurement) >= MAX_RUNNING_SOURCES)
        return turn_away(measurement);
    if (!source)
        source = make_room(measurement);
    if (!source)
        return turn_away(measurement);
    *source = (struct source){
        .id = report->source,
        .heard_ms = core_now(core),
        .revision = ++measurement->revision,
        .use = report->use,
    };
    if (report->use.is_partial && measurement->entry)
        save_within(measurement, SAVE_PARTIAL_MS);
    else
        save_within(measurement, SAVE_LAST_MS);
    return MEASURE_UNSAVED;
}

static struct measured_use add_up(const struct measurement *measurement)
{
    struct measured_use sum = measurement->settled;

    for (size_t i = 0; i < measurement->source_count; i++)
        measured_add(&sum, &measurement->sources[i].use);
    if (measurement->crowded_until)
        sum.is_partial = true;
    return sum;
}

/* One collective proves use, but only whole counts prove that there was none. */
static void count_if_unused(struct measurement *measurement)
{
    struct measured_use sum = add_up(measurement);

    measurement->judge_at = INT64_MAX;
    if (measurement->is_counted || sum.is_partial || sum.stood_aside)
        return;
    if (sum.sharp_collectives || !sum.other_collectives)
        return;
    measurement->is_counted = true;
    measurement->core->counters.measured_unused++;
    books_add_evidence(measurement->core, books_id_of_event(measurement->core, measurement->event),
                       EVIDENCE_UNUSED);
    journal_mark(&measurement->core->journal, &measurement->record);
}

/* The record and the history's entry go into one commit, so a restart finds them in step. */
static void publish(struct measurement *measurement)
{
    struct core *core = measurement->core;
    struct measured_use sum = add_up(measurement);
    char message[MEASURED_TEXT_SIZE];
    json_object *event = NULL;

    measurement->save_at = INT64_MAX;
    journal_mark(&core->journal, &measurement->record);
    if (sum.sharp_collectives)
        books_add_evidence(core, books_id_of_event(core, measurement->event), EVIDENCE_USED);
    if (sum.sharp_collectives && !measurement->is_counted) {
        measurement->is_counted = true;
        event_count_measured_use(core, measurement->event);
    }
    if (json_object_deep_copy(measurement->event, &event, NULL) < 0)
        return;
    measured_describe(&sum, message);
    json_put_int(event, "time", core->time->wall_us(core->time) / 1000000);
    json_put(event, "evidence", measured_to_json(&sum));
    json_put_text(event, "message", message);
    json_put_text(event, "tenant_message", message);
    measurement->entry = history_replace(&core->history, measurement->entry, event);
}

int64_t measurements_poll(struct core *core)
{
    struct measurement *measurement, *next;
    int64_t now = core_now(core);
    int64_t due = INT64_MAX;

    if (now < core->measurements_due_ms)
        return core->measurements_due_ms;
    HASH_ITER(hh, core->measurements, measurement, next) {
        if (measurement->crowded_until && measurement->crowded_until <= now) {
            measurement->crowded_until = 0;
            measurement->save_at = now;
        }
        if (measurement->crowded_until)
            due = earlier(due, measurement->crowded_until);
        if (measurement->save_at <= now)
            publish(measurement);
        if (measurement->judge_at <= now)
            count_if_unused(measurement);
        due = earlier(due, measurement->judge_at);
        if (measurement->forget_at <= now) {
            measurement->forget_at = INT64_MAX;
            measurement->is_forgotten = true;
            journal_mark(&core->journal, &measurement->record);
        }
        due = earlier(due, earlier(measurement->save_at, measurement->forget_at));
    }
    core->measurements_due_ms = due;
    return due;
}

void measurements_free(struct core *core)
{
    struct measurement *measurement = core->measurements;

    HASH_CLEAR(hh, core->measurements);
    while (measurement) {
        struct measurement *next = measurement->hh.next;
        measurement_free(measurement);
        measurement = next;
    }
}

static bool describe(struct record *record, json_object *value)
{
    struct measurement *measurement = CONTAINER_OF(record, struct measurement, record);

    if (measurement->is_forgotten)
        return false;
    /* A commit that is tried again may carry counts that the history still lacks. */
    bool is_published = measurement->save_at == INT64_MAX;
    if (is_published)
        measurement->written_revision = measurement->revision;
    json_object *sources = json_object_new_array();
    for (size_t i = 0; i < measurement->source_count; i++) {
        json_object *source = measured_to_json(&measurement->sources[i].use);
        json_put_int(source, "source", measurement->sources[i].id);
        json_push(sources, source);
    }
    json_put_text(value, "digest", measurement->digest);
    json_put(value, "event", json_object_get(measurement->event));
    json_put_int(value, "entry", (int64_t)measurement->entry);
    json_put_bool(value, "published", is_published && !measurement->crowded_until);
    json_put_bool(value, "counted", measurement->is_counted);
    json_put(value, "settled", measured_to_json(&measurement->settled));
    json_put(value, "sources", sources);
    return true;
}

static void saved(struct record *record, const struct error *failure)
{
    struct measurement *measurement = CONTAINER_OF(record, struct measurement, record);

    if (failure)
        return;
    measurement->saved_revision = measurement->written_revision;
    if (measurement->is_forgotten) {
        HASH_DEL(measurement->core->measurements, measurement);
        measurement_free(measurement);
    }
}

static int restore_sources(struct measurement *measurement, json_object *sources,
                           struct error *error)
{
    for (size_t i = 0; i < json_length(sources); i++) {
        json_object *stored = json_object_array_get_idx(sources, i);
        struct source *source = make_room(measurement);
        if (!source)
            return fail(error, "it has too many sources for the memory or the limit");
        *source = (struct source){.id = json_get_int(stored, "source", 0),
                                  .heard_ms = core_now(measurement->core)};
        if (measured_from_json(stored, &source->use, error) < 0)
            return -1;
    }
    return 0;
}

/* Grants and jobs have been restored by now. */
static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    json_object *event = json_get(value, "event", json_type_object);
    json_object *settled = json_get(value, "settled", json_type_object);
    const char *digest = json_get_text(value, "digest", NULL);

    if (!event || !settled || !digest || find(core, name))
        return fail(error, "it lacks its event, its counts or its digest, or is there twice");
    struct measurement *measurement = add(core, name, digest, json_object_get(event));
    if (!measurement)
        return fail_memory(error);
    measurement->entry = (uint64_t)json_get_int(value, "entry", 0);
    measurement->is_counted = json_get_bool(value, "counted");
    if (measured_from_json(settled, &measurement->settled, error) < 0 ||
        restore_sources(measurement, json_get(value, "sources", json_type_array), error) < 0)
        return -1;
    if (!json_get_bool(value, "published") && measurement->source_count)
        save_within(measurement, 0);
    const struct grant *grant = core_find_grant(core, name);
    if (!grant || !grant->job)
        end(measurement);
    return 0;
}

const struct record_type measurement_record_type = {
    .kind = "measurement",
    .describe = describe,
    .saved = saved,
    .restore = restore,
};
