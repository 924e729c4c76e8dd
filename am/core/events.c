/*
 * Reports what happens to jobs. Each event becomes a line in the log and an entry in the history,
 * and updates the counters and the tenant's usage.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/measure.h"
#include "am/core/private.h"
#include "common/hostlist.h"
#include "common/log.h"

enum {
    HOLDERS_IN_EVENT = 3
};

const int64_t grant_time_bounds[GRANT_TIME_BOUNDS] = {5,   10,   25,   50,    100,   250,
                                                      500, 1000, 2500, 10000, 60000, 600000};

static int64_t wall_us(const struct job *job)
{
    return job->core->time->wall_us(job->core->time);
}

static struct verdict_counts *counts_of(const struct job *job)
{
    if (job->run->observed)
        return &job->core->counters.observed;
    return &job->core->counters.enforced;
}

/* A grant never gains a tree, so each one that it gives back was held from the grant's start. */
int64_t event_charge(const struct job *job, uint32_t trees, bool ends)
{
    const struct run *run = job->run;

    if (!trees && !ends)
        return 0;
    int64_t until_ms = meter_read(run->grant, trees, ends);
    return usage_tree_ms(trees, run->grant->since_us / 1000, until_ms);
}

enum evidence evidence_of_outcome(enum use_outcome outcome)
{
    if (outcome == USE_USED)
        return EVIDENCE_USED;
    if (outcome == USE_OFF || outcome == USE_FELL_BACK)
        return EVIDENCE_UNUSED;
    /* A log that shows only the connection may just not be detailed enough. */
    return EVIDENCE_NONE;
}

static void count_time_to_grant(const struct job *job)
{
    struct counters *counters = &job->core->counters;
    int64_t taken = core_now(job->core) - job->run->arrived_ms;

    counters->grant_ms += taken;
    for (size_t i = 0; i < GRANT_TIME_BOUNDS; i++)
        if (taken <= grant_time_bounds[i])
            counters->granted_within[i]++;
}

static json_object *event_new(const struct job *job, const char *what)
{
    const struct run *run = job->run;
    json_object *event = json_object_new_object();

    json_put_int(event, "time", wall_us(job) / 1000000);
    json_put_text(event, "event", what);
    json_put_text(event, "cluster", job->cluster);
    json_put_text(event, "job", job->id);
    json_put_int(event, "uid", run->facts.uid);
    json_put_text(event, "tenant", run->tenant);
    json_put_text(event, "user", run->facts.user);
    if (*run->facts.alias)
        json_put_text(event, "alias", run->facts.alias);
    json_put_text(event, "partition", run->facts.partition);
    json_put_text(event, "hosts", run->facts.hosts);
    json_put_bool(event, "observed", run->observed);
    char words[WORDS_MAX_TEXT];
    json_put_text(event, "words", words_format(&run->facts.words, words));
    return event;
}

/* Evidence that comes after the job's end finds the run's charge by this. */
static void put_charge(json_object *event, const struct job *job)
{
    char name[CHARGE_NAME_SIZE];

    charge_format_name(job->run->first_charge, EVIDENCE_NONE, name);
    json_put_text(event, "charge", name);
}

json_object *event_new_measured(const struct job *job)
{
    json_object *event = event_new(job, "use");

    put_charge(event, job);
    json_put_text(event, "source", "profiler");
    json_put_text(event, "grant", job->run->grant->shared.id);
    json_put_int(event, "restart", job->run->facts.restart);
    return event;
}

static const char *observed_note(const struct job *job)
{
    return job->run->observed ? " (observed only)" : "";
}

static json_object *granted_json(const struct job *job)
{
    const struct run *run = job->run;
    const struct placement *placement = run->grant->shared.placement;
    json_object *event = event_new(job, "granted");

    put_charge(event, job);
    json_put_text(event, "type", tree_type_word(placement->type));
    json_put_int(event, "trees", placement->tree_count);
    if (run->refusal.reason) {
        json_put_text(event, "fallback", reason_word(run->refusal.reason));
        json_put_text(event, "message", run->refusal.message);
        json_put_text(event, "tenant_message", run->refusal.tenant_message);
    }
    return event;
}

/* Whether the history reaches back to the grant's start, and yet lacks its event. */
static bool history_lacks_grant(const struct job *job, int64_t since)
{
    const struct history *history = &job->core->history;
    const struct history_entry *entry = NULL;

    while ((entry = history_before(history, entry))) {
        if (entry->time < since || strcmp(entry->job, job->id))
            continue;
        if (!strcmp(entry->cluster, job->cluster) && !strcmp(entry->event, "granted"))
            return false;
    }
    if (!history->entries)
        return true;
    if (history->entries->time < since)
        return true;
    return history->last_number == (uint64_t)history->count; /* no entry has expired yet */
}

void event_granted_if_lost(const struct job *job)
{
    int64_t since = job->run->grant->since_us / 1000000;

    if (!history_lacks_grant(job, since))
        return;
    json_object *event = granted_json(job);
    json_put_int(event, "time", since);
    history_add(&job->core->history, event);
}

void event_granted(const struct job *job)
{
    struct run *run = job->run;
    const struct placement *placement = run->grant->shared.placement;

    run->first_charge = run->grant->meter.first_id;
    history_add(&job->core->history, granted_json(job));
    if (run->facts.words.measure)
        core_expect_measure(job);
    trials_note_grant(job, false);
    counts_of(job)->grants++;
    if (!run->observed)
        count_time_to_grant(job);
    log_info("job %s of %s on %.200s: granted %u %s tree%s%s", job->name, run->tenant,
             run->facts.hosts, placement->tree_count, tree_type_word(placement->type),
             placement->tree_count == 1 ? "" : "s", observed_note(job));
}

/*
 * Lists the first few jobs that the refusal names. Their users are included because the core soon
 * forgets a job that has ended. This must not be shown to tenants.
 */
static json_object *holders_json(const struct job *job)
{
    const struct strlist *names = &job->run->refusal.holders;
    json_object *holders = json_object_new_array();

    for (size_t i = 0; i < names->count && i < HOLDERS_IN_EVENT; i++) {
        json_object *entry = json_object_new_object();
        struct job *holder;
        HASH_FIND_STR(job->core->jobs, names->items[i], holder);
        json_put_text(entry, "job", job_name_id(names->items[i]));
        if (holder)
            json_put_text(entry, "cluster", holder->cluster);
        if (holder && holder->run)
            json_put_text(entry, "user", holder->run->facts.user);
        if (holder && holder->run && *holder->run->facts.alias)
            json_put_text(entry, "alias", holder->run->facts.alias);
        json_push(holders, entry);
    }
    return holders;
}

void event_denied(const struct job *job)
{
    const struct run *run = job->run;
    bool is_refusal = run->refusal.reason != REASON_NOT_NEEDED;
    json_object *event = event_new(job, is_refusal ? "denied" : "not_needed");

    json_put_text(event, "reason", reason_word(run->refusal.reason));
    json_put_text(event, "message", run->refusal.message);
    json_put_text(event, "tenant_message", run->refusal.tenant_message);
    json_put(event, "holders", holders_json(job));
    if (run->refusal.holders.count > HOLDERS_IN_EVENT)
        json_put_int(event, "more_holders", (int64_t)run->refusal.holders.count - HOLDERS_IN_EVENT);
    history_add(&job->core->history, event);
    counts_of(job)->refusals[run->refusal.reason]++;
    if (is_refusal)
        books_add_refusal(job);
    log_info("job %s of %s on %.200s: denied%s: %s: %s", job->name, run->tenant, run->facts.hosts,
             observed_note(job), reason_word(run->refusal.reason), run->refusal.message);
}

void event_released(const struct job *job, const char *cause, int64_t unreported_ms)
{
    json_object *event = event_new(job, "released");
    uint32_t trees = job->run->grant->shared.placement->tree_count;
    int64_t tree_ms = event_charge(job, trees, true) + unreported_ms;

    json_put_text(event, "message", cause);
    json_put_int(event, "tree_seconds", tree_ms / 1000);
    history_add(&job->core->history, event);
    measure_end(job->run->grant);
    trials_note_grant(job, true);
    counts_of(job)->releases++;
    if (cause && !strcmp(cause, PROTOCOL_CAUSE_RECLAIMED))
        job->core->counters.reclaimed++;
    log_info("job %s: released: %s", job->name, cause);
}

void event_shrunk(const struct job *job, const struct strlist *lost, uint32_t trees_before,
                  int64_t tree_ms)
{
    uint32_t trees = holding_placement(job->run->grant->holding)->tree_count;
    char *hosts = hostlist_compress((const char *const *)lost->items, lost->count);
    json_object *event = event_new(job, "shrunk");
    char message[384];

    snprintf(message, sizeof message,
             "the job gave up nodes: %zu; trees left: %u of %u; lost: %.200s", lost->count, trees,
             trees_before, hosts ? hosts : "");
    json_put_int(event, "trees", trees);
    json_put_text(event, "lost_hosts", hosts);
    json_put_text(event, "message", message);
    json_put_int(event, "tree_seconds", tree_ms / 1000);
    history_add(&job->core->history, event);
    log_info("job %s: %s", job->name, message);
    free(hosts);
}

void event_repaired(const struct job *job, const struct repair *repair)
{
    json_object *event = event_new(job, repair->lost ? "tree_lost" : "repaired");
    char message[128];

    snprintf(message, sizeof message, "the fabric changed: trees rebuilt %u, lost %u",
             repair->rebuilt, repair->lost);
    json_put_int(event, "rebuilt", repair->rebuilt);
    json_put_int(event, "lost", repair->lost);
    json_put_text(event, "message", message);
    int64_t tree_ms = event_charge(job, repair->lost, false);
    json_put_int(event, "tree_seconds", tree_ms / 1000);
    history_add(&job->core->history, event);
    job->core->counters.trees_rebuilt += repair->rebuilt;
    job->core->counters.trees_lost += repair->lost;
    log_line(repair->lost ? LEVEL_WARNING : LEVEL_INFO, "job %s: %s", job->name, message);
}

void core_event(struct core *core, const char *kind, const char *format, ...)
{
    json_object *event = json_object_new_object();
    char message[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    json_put_int(event, "time", core->time->wall_us(core->time) / 1000000);
    json_put_text(event, "event", kind);
    json_put_text(event, "message", message);
    history_add(&core->history, event);
    log_info("%s", message);
}

/* Whether `name`, whose id may be an alias and whose cluster may be NULL, refers to this job. */
static bool name_matches(struct job_name name, const char *cluster, const char *id,
                         const char *alias)
{
    if (name.cluster && strcmp(cluster, name.cluster))
        return false;
    return !strcmp(id, name.id) || !strcmp(alias, name.id);
}

struct known_use {
    bool has_outcome;  /* the reported one */
    bool has_measured; /* collectives on SHARP */
};

/*
 * Returns a "granted" event for the job's latest grant, which may have ended, or NULL. The caller
 * puts it. Sets in *known what the history already has of that grant.
 */
static json_object *latest_grant(struct core *core, const struct use_report *report,
                                 struct known_use *known)
{
    const struct history_entry *entry = history_before(&core->history, NULL);

    for (; entry; entry = history_before(&core->history, entry)) {
        if (!name_matches(report->job, entry->cluster, entry->job, entry->alias))
            continue;
        if (!strcmp(entry->event, "denied") || !strcmp(entry->event, "not_needed"))
            return NULL;
        json_object *event = json_parse_object(entry->json, strlen(entry->json), NULL);
        if (!strcmp(entry->event, "granted"))
            return event;
        if (json_has_text(event, "outcome", use_outcome_name(report->outcome)))
            known->has_outcome = true;
        if (json_get_int(json_get(event, "evidence", json_type_object), "sharp_collectives", 0))
            known->has_measured = true;
        json_object_put(event);
    }
    /* The grant of a long job may have dropped out of the history, so look at running jobs too. */
    CORE_EACH_JOB(core, job) {
        if (!job->run || job->run->state != RUN_GRANTED)
            continue;
        if (name_matches(report->job, job->cluster, job->id, job->run->facts.alias))
            return event_new(job, "granted");
    }
    return NULL;
}

/* A report counts only for a grant that was enforced, and that belongs to the report's user. */
static bool may_report_on(json_object *granted, const struct use_report *report)
{
    if (!granted || json_get_bool(granted, "observed"))
        return false;
    return report->uid < 0 || report->uid == json_get_int(granted, "uid", -1);
}

void event_count_measured_use(struct core *core, json_object *event)
{
    struct use_report report = {.outcome = USE_USED};
    struct known_use known = {0};

    report.job.cluster = json_get_text(event, "cluster", "");
    report.job.id = json_get_text(event, "job", "");
    json_object_put(latest_grant(core, &report, &known));
    if (!known.has_outcome)
        core->counters.uses[USE_USED]++;
}

int core_record_use(struct core *core, const struct use_report *report, struct error *error)
{
    struct known_use known = {0};
    json_object *event = latest_grant(core, report, &known);

    if (!may_report_on(event, report)) {
        json_object_put(event);
        return fail(error, "job %s had no grant, is another user's, or is older than the history",
                    report->job.id);
    }
    /* This comes first, since a less detailed log may have had the same outcome. */
    if (report->not_chosen)
        books_add_evidence(core, books_id_of_event(core, event), EVIDENCE_UNUSED);
    if (known.has_outcome) {
        json_object_put(event);
        return 0;
    }

    books_add_evidence(core, books_id_of_event(core, event), evidence_of_outcome(report->outcome));

    /* Reuse the grant's event for the new one, since it already has the job's details. */
    json_object_object_del(event, "fallback");
    json_put_int(event, "time", core->time->wall_us(core->time) / 1000000);
    json_put_text(event, "event", "use");
    json_put_text(event, "outcome", use_outcome_name(report->outcome));
    json_put_text(event, "source", report->source);
    json_put_text(event, "message", report->message);
    json_put_text(event, "tenant_message", report->message);
    log_line(report->outcome == USE_FELL_BACK ? LEVEL_WARNING : LEVEL_INFO, "job %s/%s: %s: %s",
             json_get_text(event, "cluster", ""), json_get_text(event, "job", ""),
             use_outcome_phrase(report->outcome), report->message);
    history_add(&core->history, event);
    if (report->outcome != USE_USED || !known.has_measured)
        core->counters.uses[report->outcome]++;
    return 0;
}
