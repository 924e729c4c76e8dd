#include "am/core/books.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "am/core/private.h"
#include "common/buffer.h"
#include "common/hostlist.h"
#include "common/log.h"
#include "common/number.h"

enum {
    /* A crash can hide this much of a wait, or of a job whose end Slurm has forgotten too. */
    NOTE_ALIVE_MS = 60 * 1000,
    /* The watcher looks at all jobs as soon as the daemon is back. */
    FIRST_PASS_MS = 60 * 1000,
    NAMED_TREES = 8,
    GUID_LENGTH = 18,
};

/* A charge, or later evidence for one, on its way to the store. */
struct line {
    struct record record;
    struct core *core;
    struct charge charge;
    enum evidence evidence; /* if there is any, the line is nothing else */
    bool is_open, is_listed;
    char name[CHARGE_NAME_SIZE], job_name[2 * JOB_MAX_NAME + 2];
    UT_hash_handle hh, by_job;
    char texts[];
};

static int64_t wall_ms(const struct core *core)
{
    return core->time->wall_us(core->time) / 1000;
}

static void save_books(struct core *core)
{
    core->books.is_stored = true;
    core->books.alive_at = core_now(core) + NOTE_ALIVE_MS;
    journal_mark(&core->journal, &core->books.record);
}

static int64_t new_id(struct core *core, int64_t since_ms)
{
    struct books *books = &core->books;

    if (!books->is_stored)
        save_books(core);
    /* The clock may have been ahead at the first start, and reports begin at first_ms. */
    if (since_ms < books->first_ms) {
        books->first_ms = since_ms;
        save_books(core);
    }
    books->serial = books->serial % (CHARGE_FOLDED_BIT - 1) + 1;
    return charge_first_id(since_ms) + books->serial;
}

/* A wait that goes on ends now, as far as anyone knows. */
static struct charge charge_of_line(const struct line *line)
{
    struct charge charge = line->charge;

    if (line->is_open)
        charge.until_ms = MAX(charge.since_ms, wall_ms(line->core));
    return charge;
}

static bool describe_line(struct record *record, json_object *value)
{
    const struct line *line = CONTAINER_OF(record, struct line, record);
    struct charge charge = charge_of_line(line);

    if (!line->evidence)
        charge_put_json(value, &charge);
    return true;
}

static void line_saved(struct record *record, const struct error *failure)
{
    struct line *line = CONTAINER_OF(record, struct line, record);

    if (failure || line->is_open)
        return;
    HASH_DEL(line->core->books.lines, line);
    free(line);
}

static const struct record_type line_record_type = {
    .kind = CHARGE_ROW_KIND,
    .describe = describe_line,
    .saved = line_saved,
};

static struct line *find_line(const struct core *core, int64_t id, enum evidence evidence)
{
    char name[CHARGE_NAME_SIZE];
    struct line *line;

    charge_format_name(id, evidence, name);
    HASH_FIND_STR(core->books.lines, name, line);
    return line;
}

/* Copies the charge, whose texts may be NULL. Returns NULL when out of memory. */
static struct line *line_new(struct core *core, struct charge charge, enum evidence evidence)
{
    const char **texts[] = {&charge.cluster,   &charge.tenant, &charge.user, &charge.reason,
                            &charge.at_switch, &charge.job,    &charge.trees};
    size_t size = 0;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!*texts[i])
            *texts[i] = "";
        size += strlen(*texts[i]) + 1;
    }
    struct line *line = calloc(1, sizeof *line + size);
    if (!line)
        goto failed;
    char *space = line->texts;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = text_pack(&space, *texts[i]);
    line->record = (struct record){.type = &line_record_type, .name = line->name};
    line->core = core;
    line->charge = charge;
    line->evidence = evidence;
    charge_format_name(charge.id, evidence, line->name);
    HASH_ADD_STR(core->books.lines, name, line);
    if (line->hh.tbl)
        return line;
failed:
    log_error("out of memory: the reports will lack a charge");
    free(line);
    return NULL;
}

int64_t books_add(struct core *core, struct charge charge)
{
    if (!charge.id)
        charge.id = new_id(core, charge.since_ms);
    struct line *line = line_new(core, charge, EVIDENCE_NONE);
    if (line)
        journal_mark(&core->journal, &line->record);
    return charge.id;
}

static struct charge charge_of_job(const struct job *job, enum charge_type type)
{
    const struct run *run = job->run;
    int64_t now = wall_ms(job->core);

    return (struct charge){
        .type = type,
        .observed = run->observed,
        .uid = run->facts.uid,
        .since_ms = now,
        .until_ms = now,
        .cluster = job->cluster,
        .tenant = run->tenant,
        .user = run->facts.user,
        .reason = "",
        .at_switch = "",
        .restart = run->facts.restart,
        .job = job->id,
        .trees = "",
    };
}

const char *books_name_switch(const struct core *core, const char *message, char text[96])
{
    char digits[GUID_LENGTH + 1];
    uint64_t guid;

    text[0] = '\0';
    for (const char *at = message; (at = strstr(at, "0x")); at++) {
        snprintf(digits, sizeof digits, "%.*s", GUID_LENGTH, at);
        if (!guid_parse(digits, &guid))
            continue;
        uint32_t index = fabric_find_switch(core->fabric, guid);
        if (index == FABRIC_NONE)
            continue;
        const char *name = core->fabric->switches[index].name;
        if (name && *name)
            snprintf(text, 96, "%.64s (" GUID_FORMAT ")", name, guid);
        else
            snprintf(text, 96, GUID_FORMAT, guid);
        break;
    }
    return text;
}

void books_add_refusal(const struct job *job)
{
    struct charge charge = charge_of_job(job, CHARGE_REFUSED);
    char at_switch[96];

    charge.count = 1;
    charge.reason = reason_word(job->run->refusal.reason);
    charge.at_switch = books_name_switch(job->core, job->run->refusal.message, at_switch);
    books_add(job->core, charge);
    usage_add(&job->core->usage, job->cluster, charge.tenant, charge.observed,
              charge.since_ms * 1000, (struct usage_sums){.refusals = 1});
}

static bool is_metered(const struct grant *grant)
{
    return grant->job && grant->job->run->state == RUN_GRANTED;
}

void books_add_evidence(struct core *core, int64_t id, enum evidence evidence)
{
    if (!id || !evidence)
        return;
    for (struct grant *grant = core->grants; grant; grant = grant->hh.next) {
        if (grant->meter.id != id || !is_metered(grant))
            continue;
        if (evidence > grant->meter.evidence) {
            grant->meter.evidence = evidence;
            journal_mark(&core->journal, &grant->record);
        }
        return;
    }
    /* Evidence must not reach the store before its charge does. */
    struct line *line = find_line(core, id, EVIDENCE_NONE);
    if (line)
        charge_add_evidence(&line->charge, evidence);
    else if (!find_line(core, id, evidence))
        line = line_new(core, (struct charge){.id = id}, evidence);
    if (line)
        journal_mark(&core->journal, &line->record);
}

int64_t books_id_of_event(const struct core *core, json_object *event)
{
    struct job_name name = {json_get_text(event, "cluster", ""), json_get_text(event, "job", "")};
    enum evidence ending;
    int64_t id;

    if (charge_parse_name(json_get_text(event, "charge", ""), &id, &ending))
        return id;
    /* The events of format 1 name no charge. */
    const struct job *job = core_find_job(core, name);
    if (job && job->run)
        return job->run->first_charge;
    return 0;
}

static void name_trees(struct grant *grant)
{
    const struct placement *placement = holding_placement(grant->holding);
    char *at = grant->meter.trees;

    at += sprintf(at, "%.8s", tree_type_word(placement->type));
    for (uint32_t i = 0; i < placement->tree_count && i < NAMED_TREES; i++)
        at += sprintf(at, " %u@%" PRIx64, (unsigned)(uint16_t)placement->trees[i].id,
                      placement->trees[i].root);
}

void meter_start(struct grant *grant)
{
    struct meter *meter = &grant->meter;

    meter->since_ms = grant->since_us / 1000;
    meter->id = new_id(grant->core, meter->since_ms);
    meter->first_id = grant->job->run->first_charge;
    if (!meter->first_id)
        meter->first_id = meter->id;
    meter->tree_count = holding_placement(grant->holding)->tree_count;
    name_trees(grant);
}

static struct charge charge_of_grant(const struct grant *grant, int64_t until_ms)
{
    struct charge charge = charge_of_job(grant->job, CHARGE_HELD);
    const struct meter *meter = &grant->meter;

    charge.id = meter->id;
    charge.observed = grant->observed;
    charge.since_ms = meter->since_ms;
    charge.until_ms = MAX(until_ms, meter->since_ms); /* the clock may have been put back */
    charge.amount = meter->tree_count;
    charge.count = meter->id == meter->first_id;
    charge.trees = meter->trees;
    charge_add_evidence(&charge, meter->evidence);
    return charge;
}

int64_t meter_read(struct grant *grant, uint32_t given_back, bool ends)
{
    struct core *core = grant->core;
    struct meter *meter = &grant->meter;
    int64_t until_ms = wall_ms(core);

    if (ends && grant->job->run->ended_ms)
        until_ms = MIN(until_ms, grant->job->run->ended_ms);
    if (!ends && grant->job->run->resized_ms)
        until_ms = MIN(until_ms, grant->job->run->resized_ms);
    struct charge charge = charge_of_grant(grant, until_ms);
    struct usage_sums sums = {.tree_ms = charge_share(&charge, 0, INT64_MAX), .jobs = charge.count};
    if (sums.tree_ms || sums.jobs) {
        books_add(core, charge);
        usage_add(&core->usage, charge.cluster, charge.tenant, charge.observed, grant->since_us,
                  sums);
    }
    if (ends)
        return charge.until_ms;
    meter->since_ms = charge.until_ms;
    meter->id = new_id(core, meter->since_ms);
    meter->tree_count -= MIN(given_back, meter->tree_count);
    meter->evidence = EVIDENCE_NONE;
    name_trees(grant);
    journal_mark(&core->journal, &grant->record);
    return charge.until_ms;
}

void meter_put_json(json_object *value, const struct meter *meter)
{
    json_object *object = json_object_new_object();

    json_put_int(object, "id", meter->id);
    json_put_int(object, "first_id", meter->first_id);
    json_put_int(object, "since_ms", meter->since_ms);
    json_put_int(object, "evidence", meter->evidence);
    json_put(value, "charge", object);
}

void meter_restore(struct grant *grant, json_object *value)
{
    json_object *object = json_get(value, "charge", json_type_object);
    int64_t evidence = json_get_int(object, "evidence", EVIDENCE_NONE);

    grant->meter = (struct meter){
        .id = json_get_int(object, "id", 0),
        .first_id = json_get_int(object, "first_id", 0),
        .since_ms = json_get_int(object, "since_ms", 0),
        .tree_count = grant->shared.placement->tree_count,
    };
    if (evidence == EVIDENCE_USED || evidence == EVIDENCE_UNUSED)
        grant->meter.evidence = (enum evidence)evidence;
    name_trees(grant);
}

void core_note_end(struct core *core, struct job_name name, int64_t stamp, int64_t restart,
                   int64_t ended)
{
    const struct books *books = &core->books;
    struct job *job = core_find_job(core, name);

    if (!job || !job->run || !job->run->grant || !job_ran_before(job, stamp))
        return;
    if (restart >= 0 && restart < job->run->facts.restart)
        return;
    if (job->run->grant->since_us / 1000 >= books->started_ms)
        return;
    /* While the daemon runs, trees count for as long as it keeps them from other jobs. */
    if (ended > 0 && ended <= books->started_ms / 1000)
        job->run->ended_ms = ended * 1000;
    if (ended == 0 && wall_ms(core) < books->started_ms + FIRST_PASS_MS)
        job->run->ended_ms = books->outage_ms;
}

void core_note_resize(struct core *core, struct job_name name, int64_t stamp, int64_t resized)
{
    struct job *job = core_find_job(core, name);

    if (!job || !job->run || !job->run->grant || !job_ran_before(job, stamp))
        return;
    if (resized > core->books.started_ms / 1000)
        return;
    /* An earlier shrink has been billed already. */
    if (resized >= job->run->grant->meter.since_ms / 1000)
        job->run->resized_ms = resized * 1000;
}

static struct line *open_line(struct core *core, struct charge charge)
{
    charge.id = new_id(core, charge.since_ms);
    struct line *line = line_new(core, charge, EVIDENCE_NONE);
    if (line)
        line->is_open = true;
    core_wake(core);
    return line;
}

static void close_line(struct line *line)
{
    line->charge = charge_of_line(line);
    line->is_open = false;
    journal_mark(&line->core->journal, &line->record);
}

void books_begin_wait(struct job *job)
{
    struct charge charge = charge_of_job(job, CHARGE_WAITED);
    struct strlist hosts = {0};

    if (job->run->wait)
        return;
    hostlist_expand(job->run->facts.hosts, &hosts, NULL);
    charge.amount = (int64_t)hosts.count;
    charge.reason = reason_word(job->run->refusal.reason);
    strlist_free(&hosts);
    job->run->wait = open_line(job->core, charge);
}

void books_end_wait(struct job *job)
{
    if (!job->run || !job->run->wait)
        return;
    close_line(job->run->wait);
    job->run->wait = NULL;
}

static void note_pending(struct core *core, const char *cluster, json_object *job)
{
    int64_t now = wall_ms(core);
    struct charge charge = {
        .type = CHARGE_PENDING,
        .uid = json_get_int(job, "uid", -1),
        .since_ms = now,
        .amount = MIN(json_get_int(job, "nodes", 0), INT32_MAX),
        .cluster = cluster,
        .tenant = json_get_text(job, "tenant", ""),
        .user = json_get_text(job, "user", ""),
        .reason = json_get_text(job, "reason", ""),
        .job = json_get_text(job, "job", ""),
    };
    struct line *line;
    char name[sizeof line->job_name];

    snprintf(name, sizeof name, "%s/%s", cluster, charge.job);
    HASH_FIND(by_job, core->books.listed, name, strlen(name), line);
    if (line) {
        line->is_listed = true;
        return;
    }
    if (charge.amount <= 0)
        return;
    line = open_line(core, charge);
    if (!line)
        return;
    line->is_listed = true;
    memcpy(line->job_name, name, sizeof name);
    HASH_ADD(by_job, core->books.listed, job_name, strlen(name), line);
    if (!line->by_job.tbl)
        close_line(line);
}

void books_set_pending(struct core *core, const char *cluster, json_object *jobs)
{
    struct line *line, *next;

    HASH_ITER(by_job, core->books.listed, line, next)
        line->is_listed = strcmp(line->charge.cluster, cluster) != 0;
    for (size_t i = 0; i < json_length(jobs); i++)
        note_pending(core, cluster, json_object_array_get_idx(jobs, i));
    HASH_ITER(by_job, core->books.listed, line, next) {
        if (line->is_listed)
            continue;
        HASH_DELETE(by_job, core->books.listed, line);
        close_line(line);
    }
}

int books_list(const struct core *core, const struct books_reader *reader, struct error *error)
{
    CORE_EACH_GRANT(core, grant) {
        if (!is_metered(grant))
            continue;
        struct charge charge = charge_of_grant(grant, wall_ms(core));
        if (reader->running(reader->context, &charge, error) < 0)
            return -1;
    }
    for (const struct line *line = core->books.lines; line; line = line->hh.next) {
        struct charge charge = charge_of_line(line);
        int result;
        if (line->evidence)
            result = reader->evidence(reader->context, charge.id, line->evidence, error);
        else
            result = reader->other(reader->context, &charge, error);
        if (result < 0)
            return -1;
    }
    return 0;
}

int64_t books_first_ms(const struct core *core)
{
    return core->books.first_ms;
}

int64_t books_whole_ms(const struct core *core)
{
    return MAX(core->books.whole_ms, wall_ms(core) - CHARGES_KEPT_MS);
}

struct gap books_gap(const struct core *core)
{
    return core->books.gap;
}

static bool describe_nothing(struct record *record, json_object *value)
{
    (void)record, (void)value;
    return false;
}

static void note_restore(struct core *core)
{
    static const struct record_type deleted = {.kind = BOOKS_ROW_KIND,
                                               .describe = describe_nothing};
    struct books *books = &core->books;

    if (!books->gap.since_ms || books->backup_ms < books->gap.since_ms)
        books->gap.since_ms = books->backup_ms;
    books->gap.until_ms = MAX(books->gap.until_ms, books->started_ms);
    books->backup_record = (struct record){.type = &deleted, .name = BOOKS_BACKUP_NAME};
    journal_mark(&core->journal, &books->backup_record);
    save_books(core);
}

static bool describe(struct record *record, json_object *value)
{
    const struct core *core = CONTAINER_OF(record, struct core, books.record);

    json_put_int(value, "first_ms", core->books.first_ms);
    json_put_int(value, "whole_ms", core->books.whole_ms);
    json_put_int(value, "gap_since_ms", core->books.gap.since_ms);
    json_put_int(value, "gap_until_ms", core->books.gap.until_ms);
    json_put_int(value, "alive_ms", wall_ms(core));
    return true;
}

static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    struct books *books = &core->books;

    if (!strcmp(name, BOOKS_BACKUP_NAME)) {
        books->backup_ms = json_get_int(value, "taken_ms", 0);
        return 0;
    }
    books->gap.since_ms = json_get_int(value, "gap_since_ms", 0);
    books->gap.until_ms = json_get_int(value, "gap_until_ms", 0);
    books->first_ms = json_get_int(value, "first_ms", -1);
    books->whole_ms = json_get_int(value, "whole_ms", -1);
    books->outage_ms = json_get_int(value, "alive_ms", -1);
    if (books->first_ms < 0 || books->whole_ms < 0 || books->outage_ms < 0)
        return fail(error, "it lacks one of its times");
    books->is_stored = true;
    return 0;
}

const struct record_type books_record_type = {
    .kind = BOOKS_ROW_KIND,
    .describe = describe,
    .restore = restore,
};

/* All that a migration changes goes into one commit, with the record that says it is done. */
void books_start(struct core *core)
{
    struct books *books = &core->books;

    books->record = (struct record){.type = &books_record_type, .name = "charges"};
    books->started_ms = wall_ms(core);
    books->alive_at = core_now(core) + NOTE_ALIVE_MS;
    /* Ids must also differ from those of a daemon that ran before the clock was put back. */
    books->serial = (uint32_t)(core->time->wall_us(core->time) % CHARGE_FOLDED_BIT);
    if (!books->is_stored) {
        books->first_ms = books->started_ms;
        books->whole_ms = books->started_ms;
        books->outage_ms = books->started_ms;
        if (core->usage.accounts)
            save_books(core);
        books_import(core);
    }
    if (books->backup_ms)
        note_restore(core);
    for (struct grant *grant = core->grants; grant; grant = grant->hh.next) {
        if (!grant->job)
            continue;
        if (!grant->meter.id) {
            meter_start(grant);
            books->first_ms = MIN(books->first_ms, grant->meter.since_ms);
            journal_mark(&core->journal, &grant->record);
        }
        grant->job->run->first_charge = grant->meter.first_id;
    }
}

int64_t books_poll(struct core *core)
{
    if (!core->grants && !core->books.lines)
        return INT64_MAX;
    if (core->books.alive_at > core_now(core))
        return core->books.alive_at;
    save_books(core);
    for (struct line *line = core->books.lines; line; line = line->hh.next)
        if (line->is_open)
            journal_mark(&core->journal, &line->record);
    return core->books.alive_at;
}

void books_free(struct core *core)
{
    struct line *line = core->books.lines;

    HASH_CLEAR(by_job, core->books.listed);
    HASH_CLEAR(hh, core->books.lines);
    while (line) {
        struct line *next = line->hh.next;
        free(line);
        line = next;
    }
}
