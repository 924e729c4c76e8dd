#include "am/core/trials.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/drains.h"
#include "am/core/private.h"
#include "common/log.h"
#include "common/number.h"

enum {
    MAX_PAST_GRANTS = 16384,
    MAX_PAST_PORTS = 1 << 20,
};

/* The ports of a grant. A log is read after its job has ended, when the grant itself is gone. */
struct past_grant {
    char name[2 * JOB_MAX_NAME + 2];
    char cluster[JOB_MAX_NAME + 1], id[JOB_MAX_NAME + 1], alias[JOB_MAX_NAME + 1];
    uid_t uid;
    int64_t since_us;
    int64_t ended; /* in seconds; 0 while the job runs */
    UT_hash_handle hh;
    size_t port_count;
    uint64_t ports[];
};

static int64_t now_seconds(const struct core *core)
{
    return core->time->wall_us(core->time) / 1000000;
}

static bool describe(struct record *record, json_object *value)
{
    const struct trials *trials = CONTAINER_OF(record, struct trials, record);

    if (trials->last)
        json_put(value, "last", json_object_get(trials->last));
    if (trials->faults)
        json_put(value, "faults", json_object_get(trials->faults));
    return true;
}

static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    (void)name;
    if (core->trials.last || core->trials.faults)
        return fail(error, "there is more than one");
    core->trials.last = json_object_get(json_get(value, "last", json_type_object));
    core->trials.faults = json_object_get(json_get(value, "faults", json_type_array));
    return 0;
}

const struct record_type trials_record_type = {
    .kind = "trials",
    .describe = describe,
    .restore = restore,
};

static void save_later(struct core *core)
{
    core->trials.record.type = &trials_record_type;
    core->trials.record.name = "fabric";
    journal_mark(&core->journal, &core->trials.record);
}

static void forget_grant(struct trials *trials, struct past_grant *past)
{
    trials->port_count -= past->port_count;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc,clang-analyzer-core.NullDereference): uthash */
    HASH_DEL(trials->grants, past);
    free(past);
}

static struct past_grant *remember_grant(struct trials *trials, const struct job *job)
{
    const struct placement *placement = job->run->grant->shared.placement;
    size_t count = 0;

    for (uint32_t i = 0; i < placement->tree_count; i++)
        count += placement->trees[i].member_count;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head on */
    while (trials->grants && (HASH_COUNT(trials->grants) >= MAX_PAST_GRANTS ||
                              trials->port_count + count > MAX_PAST_PORTS))
        forget_grant(trials, trials->grants);

    struct past_grant *past = calloc(1, sizeof *past + count * sizeof *past->ports);
    if (!past)
        return NULL;
    snprintf(past->name, sizeof past->name, "%s", job->name);
    snprintf(past->cluster, sizeof past->cluster, "%s", job->cluster);
    snprintf(past->id, sizeof past->id, "%s", job->id);
    snprintf(past->alias, sizeof past->alias, "%s", job->run->facts.alias);
    past->uid = job->run->facts.uid;
    past->since_us = job->run->grant->since_us;
    for (uint32_t i = 0; i < placement->tree_count; i++)
        for (uint32_t j = 0; j < placement->trees[i].member_count; j++)
            past->ports[past->port_count++] = placement->trees[i].members[j].guid;
    HASH_ADD_STR(trials->grants, name, past);
    if (!past->hh.tbl) {
        free(past);
        return NULL;
    }
    trials->port_count += count;
    return past;
}

void trials_note_grant(const struct job *job, bool has_ended)
{
    struct trials *trials = &job->core->trials;
    struct past_grant *past;

    if (job->run->observed)
        return;
    HASH_FIND_STR(trials->grants, job->name, past);
    /* A requeued job's log is that of its latest run. */
    if (past && past->since_us != job->run->grant->since_us) {
        forget_grant(trials, past);
        past = NULL;
    }
    if (!past)
        past = remember_grant(trials, job);
    if (past && has_ended)
        past->ended = now_seconds(job->core);
}

static bool is_named(struct job_name name, const char *cluster, const char *id, const char *alias)
{
    size_t length = strlen(name.id);

    if (name.cluster && strcmp(cluster, name.cluster))
        return false;
    /* A heterogeneous job has one log for all its components, whose aliases are ID+N. */
    if (!strncmp(alias, name.id, length) && alias[length] == '+')
        return true;
    return !strcmp(id, name.id) || !strcmp(alias, name.id);
}

static bool had_port(const struct past_grant *past, uint64_t guid)
{
    for (size_t i = 0; i < past->port_count; i++)
        if (past->ports[i] == guid)
            return true;
    return false;
}

/* Finds the manager's place, or an adapter's port. With a grant, only one of its ports counts. */
static bool find_place(const struct core *core, const char *text, const struct past_grant *past,
                       struct place *place)
{
    struct place places[PLACE_MAX_MATCHES];

    if (!strcmp(text, PLACE_ALL)) {
        *place = (struct place){.kind = PLACE_FABRIC, .name = PLACE_ALL};
        return true;
    }
    int count = fabric_find_places(core->found_fabric, text, places, NULL);
    if (count <= 0)
        count = nodes_find_ports(core, text, places);
    for (int i = 0; i < count; i++) {
        if (places[i].kind != PLACE_ADAPTER || (past && !had_port(past, places[i].guid)))
            continue;
        *place = places[i];
        return true;
    }
    return false;
}

/* The latest of the job's grants that has the place, or else any of them. */
static const struct past_grant *find_own_grant(struct core *core, const struct fault_report *report)
{
    const struct past_grant *latest = NULL;
    struct place place;

    /* A running job's grant may be older than this daemon, or than all that it remembers. */
    CORE_EACH_JOB(core, job) {
        if (job->run && job->run->state == RUN_GRANTED &&
            is_named(report->job, job->cluster, job->id, job->run->facts.alias))
            trials_note_grant(job, false);
    }
    for (const struct past_grant *past = core->trials.grants; past; past = past->hh.next) {
        if (!report->is_trusted && past->uid != report->uid)
            continue;
        if (!is_named(report->job, past->cluster, past->id, past->alias))
            continue;
        if (!latest || find_place(core, report->place, past, &place))
            latest = past;
    }
    return latest;
}

static bool has_guid(json_object *entry, uint64_t wanted)
{
    uint64_t guid;

    return guid_parse(json_get_text(entry, "guid", ""), &guid) && guid == wanted;
}

static bool is_drained(const struct core *core, uint64_t guid)
{
    json_object *drains = core_drains(core);

    for (size_t i = 0; i < json_length(drains); i++)
        if (has_guid(json_object_array_get_idx(drains, i), guid))
            return true;
    return false;
}

static bool stands(const struct core *core, json_object *fault)
{
    uint64_t guid = 0;

    if (json_get_int(fault, "time", 0) <= now_seconds(core) - FAULT_LASTS_SECONDS)
        return false;
    guid_parse(json_get_text(fault, "guid", ""), &guid);
    return !is_drained(core, guid);
}

/* Without memory, an old log can only raise an alert once more. */
static void note_mended(struct core *core, const char *place)
{
    if (!core->trials.mended)
        core->trials.mended = json_object_new_object();
    if (core->trials.mended)
        json_put_int(core->trials.mended, place, core->time->wall_us(core->time));
}

/* Whether the job's log may be of a fault that an administrator has dealt with since. */
static bool is_outdated(const struct core *core, const struct past_grant *past, const char *text,
                        const struct place *place)
{
    json_object *last = core->trials.last;

    /* Of these two records, only the last trial outlasts a restart. */
    if (place->kind == PLACE_FABRIC && json_has_text(last, "manager", "answered") &&
        json_get_int(last, "time", 0) > past->since_us / 1000000)
        return true;
    return json_get_int(core->trials.mended, text, 0) > past->since_us ||
           json_get_int(core->trials.mended, place->name, 0) > past->since_us;
}

void core_prune_faults(struct core *core)
{
    json_object *faults = core->trials.faults;
    json_object *drains = core_drains(core);

    for (size_t i = 0; i < json_length(drains); i++)
        note_mended(core, json_get_text(json_object_array_get_idx(drains, i), "place", ""));
    for (size_t i = json_length(faults); i > 0; i--) {
        if (stands(core, json_object_array_get_idx(faults, i - 1)))
            continue;
        json_object_array_del_idx(faults, i - 1, 1);
        save_later(core);
    }
}

json_object *core_faults(const struct core *core)
{
    json_object *standing = json_object_new_array();

    for (size_t i = 0; i < json_length(core->trials.faults); i++) {
        json_object *fault = json_object_array_get_idx(core->trials.faults, i);
        if (stands(core, fault))
            json_push(standing, json_object_get(fault));
    }
    return standing;
}

/* Returns the fault at that place and its index, or NULL. */
static json_object *find_fault(const struct core *core, const struct place *place, size_t *index)
{
    for (*index = 0; *index < json_length(core->trials.faults); ++*index) {
        json_object *fault = json_object_array_get_idx(core->trials.faults, *index);
        if (has_guid(fault, place->guid))
            return fault;
    }
    return NULL;
}

void core_clear_fault(struct core *core, const char *text)
{
    struct place place;
    size_t index;

    note_mended(core, text);
    if (!json_length(core->trials.faults) || !find_place(core, text, NULL, &place) ||
        !find_fault(core, &place, &index))
        return;
    json_object_array_del_idx(core->trials.faults, index, 1);
    save_later(core);
}

/* One user cannot fill the list, and the manager's alert always has room. */
static bool has_room(const struct core *core, const struct fault_report *report,
                     const struct place *place)
{
    size_t total = json_length(core->trials.faults);
    size_t own = 0;

    if (place->kind == PLACE_FABRIC)
        return true;
    for (size_t i = 0; i < total; i++)
        if (json_get_int(json_object_array_get_idx(core->trials.faults, i), "uid", -1) ==
            report->uid)
            own++;
    return total < MAX_FAULTS && (report->is_trusted || own < MAX_FAULTS_OF_USER);
}

static int keep_fault(struct core *core, const struct fault_report *report,
                      const struct place *place, int64_t time, struct error *error)
{
    size_t index;
    json_object *known = find_fault(core, place, &index);

    /* What an administrator has seen outranks a log, and a repeated report costs no commit. */
    if (known && !report->is_trial &&
        (json_get_bool(known, "trial") || json_get_int(known, "time", 0) + 60 > time))
        return 0;
    if (!known && !has_room(core, report, place))
        return fail(error, "too many faults are reported already; see sharp_cmd status");

    json_object *fault = json_object_new_object();
    json_put_text(fault, "place", place->name);
    json_put_guid(fault, "guid", place->guid);
    json_put_int(fault, "time", time);
    json_put_bool(fault, "trial", report->is_trial);
    json_put_text(fault, "job", report->job.id);
    json_put_int(fault, "uid", report->uid);
    if (!core->trials.faults)
        core->trials.faults = json_object_new_array();
    if (!core->trials.faults || !json_is_whole(fault) ||
        json_object_array_put_idx(core->trials.faults, index, fault) < 0) {
        json_object_put(fault);
        return fail_memory(error);
    }
    save_later(core);
    if (known)
        return 0;
    if (place->kind == PLACE_FABRIC)
        log_warning("job %s of uid %u got no answer from NVIDIA's manager", report->job.id,
                    report->uid);
    else
        log_warning("NVIDIA's manager refused adapter %s to job %s of uid %u", place->name,
                    report->job.id, report->uid);
    return 0;
}

int core_report_fault(struct core *core, const struct fault_report *report, struct error *error)
{
    const struct past_grant *past = NULL;
    int64_t time = now_seconds(core);
    struct place place;

    if (!report->is_trial) {
        past = find_own_grant(core, report);
        if (!past)
            return fail(error,
                        "job %s had no grant, is another user's, or ended too long ago or before "
                        "sharp_am last started",
                        report->job.id);
    }
    if (!find_place(core, report->place, past, &place)) {
        if (past)
            return fail(error, "job %s had no grant on %.100s", report->job.id, report->place);
        return fail(error, "the fabric has no adapter %.100s", report->place);
    }
    if (past && past->ended) {
        if (past->ended <= time - FAULT_LASTS_SECONDS)
            return fail(error, "job %s ended more than a day ago", report->job.id);
        time = past->ended;
    }
    if (is_drained(core, place.guid))
        return fail(error, "%s is drained already", place.name);
    if (past && is_outdated(core, past, report->place, &place))
        return fail(error, "%s has passed a trial, or been drained and resumed, since job %s began",
                    place.name, report->job.id);
    core_prune_faults(core);
    return keep_fault(core, report, &place, time, error);
}

int core_set_trial(struct core *core, json_object *trial, struct error *error)
{
    json_put_int(trial, "time", now_seconds(core));
    if (!json_is_whole(trial)) {
        json_object_put(trial);
        return fail_memory(error);
    }
    json_object_put(core->trials.last);
    core->trials.last = trial;
    save_later(core);
    return 0;
}

json_object *core_last_trial(const struct core *core)
{
    return core->trials.last;
}

void trials_free(struct core *core)
{
    while (core->trials.grants)
        forget_grant(&core->trials, core->trials.grants); /* NOLINT(clang-analyzer-unix.Malloc) */
    json_object_put(core->trials.last);
    json_object_put(core->trials.faults);
    json_object_put(core->trials.mended);
}
