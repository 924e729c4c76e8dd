#include "am/live/source.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "am/driver/ufm_fabric.h"
#include "am/live/opensm.h"
#include "am/live/tracker.h"
#include "common/clock.h"
#include "common/whole_file.h"
#include "model/fabric/array.h"
#include "model/fabric/discover.h"
#include "model/policy/tenancy.h"

#define SAVED_FILE "fabric.last"

enum {
    MOST_LOOKS_AT_START = 3,
    STALE_DAYS = 7,
    SECONDS_PER_DAY = 24 * 60 * 60,
};

struct source {
    const struct am_settings *settings;
    struct source_state state;
    const char *path; /* NULL unless the fabric is a file */
    char opensm_path[PATH_MAX];
    struct ufm_fabric *ufm;
    struct marks leaves; /* all that were ever believed, by GUID */
    struct tracker tracker;
    struct tracker_news news;
    uint64_t stamp_seen, stamp_read; /* of the files */
    bool is_owed, is_saved;          /* what the tracker believes: to the caller, to the disk */
    struct marks pkeys;              /* the last that each port told */
};

/* By our own walk or by UFM's. Unlike a file, either may miss a part for a moment. */
static bool is_discovered(const struct source *source)
{
    return !source->path;
}

static bool wants_pkeys(const struct am_settings *settings)
{
    return settings->model.tenant_source == TENANT_BY_PKEY &&
           pkey_source_of(&settings->model) == PKEYS_FROM_FABRIC;
}

/* Changes when one of the fabric's files does. A pipe cannot be read twice, so it never changes. */
static uint64_t stamp_files(const struct source *source)
{
    const struct am_settings *settings = source->settings;
    const char *paths[] = {source->path, settings->model.host_map_file,
                           settings->model.ignore_host_guids_file,
                           settings->model.fabric_virt_file};
    uint64_t stamp = 0;

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat file = {0};
        if (paths[i] && stat(paths[i], &file) == 0 && !S_ISREG(file.st_mode))
            return 0;
        const uint64_t facts[] = {file.st_ino, (uint64_t)file.st_size,
                                  (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec};
        for (size_t j = 0; j < COUNT_OF(facts); j++)
            stamp = (stamp ^ facts[j]) * 0x100000001b3 + 1;
    }
    return stamp;
}

/* A port that did not answer this time keeps its PKeys, so that no lost MAD changes a tenant. */
static int take_pkeys(struct source *source, struct survey *survey, struct look *look,
                      struct error *error)
{
    const struct marks answered = survey->pkeys;
    struct marks all = {0};
    int result = 0;

    for (size_t i = 0, j = 0; result == 0 && (i < answered.count || j < source->pkeys.count);) {
        bool is_old = i == answered.count || (j < source->pkeys.count &&
                                              source->pkeys.items[j].guid < answered.items[i].guid);
        struct mark mark = is_old ? source->pkeys.items[j++] : answered.items[i++];
        if (is_old && marks_have(&answered, mark.guid, 0))
            continue;
        result = marks_add(&all, mark.guid, mark.value, error);
    }
    /* A port that is both a limited and a full member has the full PKey last. */
    for (const struct mark *at = all.items; result == 0 && at != all.items + all.count; at++)
        if (at->value &&
            pkey_table_join(&look->pkeys, at->value, at->guid, at->value & PKEY_FULL_BIT))
            result = fail_memory(error);
    free(result < 0 ? all.items : source->pkeys.items);
    if (result == 0)
        source->pkeys = all;
    look->has_pkeys = result == 0;
    return result;
}

static int track(struct source *source, const struct survey *survey, struct error *error)
{
    if (tracker_take(&source->tracker, survey, !is_discovered(source), clock_steady_ms(),
                     &source->news, error) < 0)
        return -1;
    source->is_owed |= source->news.changed;
    source->is_saved &= !source->news.changed;
    return 0;
}

static int look_at_fabric(struct source *source, int cancel_fd, struct look *look,
                          struct error *error)
{
    bool with_pkeys = wants_pkeys(source->settings);
    struct survey survey = {.builder.source = DISCOVERED};
    int result = survey_discover(&source->settings->model, with_pkeys, cancel_fd, &survey, error);

    if (result == 0 && with_pkeys)
        result = take_pkeys(source, &survey, look, error);
    if (result == 0 && is_discovered(source))
        result = track(source, &survey, error);
    survey_free(&survey);
    return result;
}

static int look_at_ufm(struct source *source, int cancel_fd, struct error *error)
{
    struct survey survey = {.builder.source = UFM_FABRIC};
    int result = ufm_fabric_read(source->ufm, cancel_fd, &survey.builder, error);

    if (result == 0)
        result = track(source, &survey, error);
    survey_free(&survey);
    return result;
}

/* A file is read once it has stopped changing, and believed if it did not change meanwhile. */
static int look_at_file(struct source *source, uint64_t stamp, struct look *look,
                        struct error *error)
{
    const char *path = source->path;
    struct survey survey = {.builder.source = path};
    bool is_first = !source->tracker.cable_count;
    struct textfile file;
    struct stat status;

    if ((look->is_unsettled = !is_first && stamp != source->stamp_seen))
        return 0;
    if (!is_first && stamp == source->stamp_read && !source->news.out_of_sight &&
        !source->news.held_out)
        return 0;
    bool is_whole = textfile_open(&file, path, error) == 0 &&
                    builder_read(&survey.builder, &file, error) == 0 &&
                    builder_check(&survey.builder, error) == 0;
    look->is_unsettled = !is_first && stamp != stamp_files(source);
    int result = look->is_unsettled ? 0 : is_whole ? track(source, &survey, error) : -1;
    if (result == 0 && !look->is_unsettled && stat(path, &status) == 0)
        source->state.written_at = status.st_mtime;
    survey_free(&survey);
    return result;
}

static int compare_leaves(const void *left, const void *right)
{
    return order_of(((const struct mark *)left)->guid, ((const struct mark *)right)->guid);
}

static int count_lost_leaves(struct source *source, const struct fabric *fabric,
                             struct error *error)
{
    struct marks *leaves = &source->leaves;

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        const struct fabric_switch *sw = &fabric->switches[i];
        if (sw->level > 0 || !sw->adapter_count || marks_have(leaves, sw->guid, 0))
            continue;
        if (marks_add(leaves, sw->guid, 0, error) < 0)
            return -1;
        /* Switches come in order, so only a leaf that joins later needs a sort. */
        if (leaves->count > 1 && leaves->items[leaves->count - 2].guid > sw->guid)
            array_sort(leaves->items, leaves->count, sizeof *leaves->items, compare_leaves);
    }
    source->state.lost_leaves = 0;
    for (size_t i = 0; i < leaves->count; i++)
        if (fabric_find_switch(fabric, leaves->items[i].guid) == FABRIC_NONE)
            source->state.lost_leaves++;
    return 0;
}

static struct fabric *believed_fabric(struct source *source, struct error *error)
{
    struct builder *believed = tracker_believed(&source->tracker, error);

    if (!believed)
        return NULL;
    struct fabric *fabric = builder_finish(believed, &source->settings->model, error);
    if (fabric && count_lost_leaves(source, fabric, error) < 0) {
        fabric_free(fabric);
        return NULL;
    }
    return fabric;
}

int source_look(struct source *source, int cancel_fd, struct look *look, struct error *error)
{
    uint64_t stamp = stamp_files(source);

    source->news.newly_held = 0;
    if (source->state.kind == SOURCE_OPENSM)
        source->state.has_lost_manager = !opensm_is_master_here();
    int result = is_discovered(source) ? 0 : look_at_file(source, stamp, look, error);
    source->stamp_seen = stamp;
    if (result < 0 || look->is_unsettled)
        return result;
    if (source->state.kind == SOURCE_UFM && look_at_ufm(source, cancel_fd, error) < 0)
        return -1;
    if ((source->state.kind == SOURCE_DISCOVERY || wants_pkeys(source->settings)) &&
        look_at_fabric(source, cancel_fd, look, error) < 0)
        return -1;
    look->is_unsettled = source->news.unconfirmed > 0;
    look->out_of_sight = source->news.out_of_sight;
    look->held_out = source->news.held_out;
    look->newly_held = source->news.newly_held;
    if (!source->is_owed && stamp == source->stamp_read)
        return 0;
    if (!(look->fabric = believed_fabric(source, error)))
        return -1;
    source->is_owed = false;
    source->stamp_read = stamp;
    return 0;
}

void source_repeat(struct source *source)
{
    source->is_owed = true;
}

static char *saved_path(const struct am_settings *settings)
{
    char *path;

    return settings->persistent_dir &&
                   asprintf(&path, "%s/" SAVED_FILE, settings->persistent_dir) >= 0
               ? path
               : NULL;
}

/* It is only a precaution, so one that is absent or damaged is passed over. */
static struct fabric *recall(struct source *source)
{
    struct survey survey = {.builder.source = DISCOVERED};
    char *path = saved_path(source->settings);
    struct fabric *fabric = NULL;
    struct textfile file;
    struct error ignored;

    if (path && textfile_open(&file, path, &ignored) == 0) {
        if (survey_read(&survey, file.text, file.length, &ignored) == 0 &&
            track(source, &survey, &ignored) == 0)
            fabric = believed_fabric(source, &ignored);
        textfile_close(&file);
    }
    survey_free(&survey);
    free(path);
    return fabric;
}

int source_save(struct source *source, struct error *error)
{
    if (!is_discovered(source) || source->is_saved)
        return 0;
    char *path = saved_path(source->settings);
    const struct builder *believed = tracker_believed(&source->tracker, error);
    char *text = believed ? survey_write(&(struct survey){.builder = *believed}, error) : NULL;
    int result =
        path && text ? whole_file_write(path, text, strlen(text), 0600, error) : fail_memory(error);

    source->is_saved = result == 0;
    free(path);
    free(text);
    return result;
}

void source_compact(struct source *source)
{
    if (!source->tracker.believed.links)
        return;
    tracker_compact(&source->tracker);
    /* The C library would keep what reading the fabric took. */
    malloc_trim(0);
}

static int look_first(struct source *source, struct look *first, struct error *error)
{
    for (int i = 0; i < MOST_LOOKS_AT_START; i++) {
        look_free(first);
        source_repeat(source);
        if (source_look(source, -1, first, error) < 0)
            return -1;
        if (!first->is_unsettled)
            break;
    }
    return 0;
}

static int try_file(struct source *source, const char *path, struct look *first,
                    struct error *error)
{
    const char *name = strrchr(path, '/');

    if (name)
        name++;
    else
        name = path;
    source->path = path;
    source->state.is_kept_by_opensm = !strcmp(name, OPENSM_LIST);
    return look_first(source, first, error);
}

static int try_ufm(struct source *source, struct look *first, struct error *error)
{
    if (!source->settings->ufm_url)
        return fail(error, "ufm_url is not set");
    source->state.kind = SOURCE_UFM;
    if (!(source->ufm = ufm_fabric_open(source->settings, error)))
        return -1;
    return look_first(source, first, error);
}

static int try_opensm(struct source *source, struct look *first, struct error *error)
{
    if (opensm_find_list(source->opensm_path, error) < 0)
        return -1;
    source->state.kind = SOURCE_OPENSM;
    /* A file is believed as it is, and not judged against the fabric that was saved. */
    tracker_free(&source->tracker);
    return try_file(source, source->opensm_path, first, error);
}

/* Discovery comes first, since it depends on no other program and tells the most. */
static int choose(struct source *source, struct look *first, struct error *error)
{
    char *choice = source->state.choice;
    const size_t size = sizeof source->state.choice;
    struct error discovery, ufm, opensm;

    source->state.kind = SOURCE_DISCOVERY;
    if (look_first(source, first, &discovery) == 0) {
        snprintf(choice, size, "the fabric is discovered, since topology_file is not set");
        return 0;
    }
    if (wants_pkeys(source->settings))
        return fail(error, "topology_file is not set, and only discovery reads PKeys: %s",
                    discovery.text);
    if (try_ufm(source, first, &ufm) == 0) {
        snprintf(choice, size, "the fabric is read from UFM, since discovery failed: %.400s",
                 discovery.text);
        return 0;
    }
    if (try_opensm(source, first, &opensm) == 0) {
        snprintf(choice, size,
                 "the fabric is read from OpenSM's %.200s, since discovery failed: %.300s; and "
                 "UFM: %.300s",
                 source->path, discovery.text, ufm.text);
        return 0;
    }
    return fail(error,
                "topology_file is not set, and the fabric has no other source. Discovery: %.300s. "
                "UFM: %.250s. OpenSM's file: %.250s",
                discovery.text, ufm.text, opensm.text);
}

struct source *source_open(const struct am_settings *settings, struct look *first,
                           struct fabric **previous, struct error *error)
{
    const char *path = settings->model.topology_file;
    int result;

    if (helper_port_guid(&settings->model, &(uint64_t){0}, error) < 0)
        return NULL;
    struct source *source = calloc(1, sizeof *source);
    if (!source) {
        error_format(error, "out of memory");
        return NULL;
    }
    source->settings = source->tracker.settings = settings;
    *previous = NULL;
    if (path) {
        snprintf(source->state.choice, sizeof source->state.choice,
                 "the fabric is read from %.900s, which topology_file names", path);
        result = try_file(source, path, first, error);
    } else {
        *previous = recall(source);
        result = choose(source, first, error);
    }
    if (result == 0)
        return source;
    source_close(source);
    return NULL;
}

void source_get_state(const struct source *source, struct source_state *state)
{
    *state = source->state;
}

void source_state_report(const struct source_state *state, int64_t look_age, json_object *report)
{
    static const char *const words[] = {[SOURCE_FILE] = "file",
                                        [SOURCE_DISCOVERY] = "discovery",
                                        [SOURCE_UFM] = "ufm",
                                        [SOURCE_OPENSM] = "opensm"};
    int64_t age = look_age;
    char stale[80];

    if (state->written_at)
        age = clock_wall_us() / 1000000 - state->written_at;
    if (age < 0) /* a file server's clock may be ahead */
        age = 0;
    json_put_text(report, "source", words[state->kind]);
    json_put_text(report, "why", state->choice);
    json_put_int(report, "age", age);
    json_put_int(report, "lost_leaves", state->lost_leaves);
    if (state->has_lost_manager) {
        json_put_text(report, "stale",
                      "the master subnet manager has left this host, so nothing renews its file");
    } else if (!state->is_kept_by_opensm && age > STALE_DAYS * SECONDS_PER_DAY) {
        snprintf(stale, sizeof stale, "it is %" PRId64 " days old", age / SECONDS_PER_DAY);
        json_put_text(report, "stale", stale);
    }
}

void source_close(struct source *source)
{
    if (!source)
        return;
    tracker_free(&source->tracker);
    ufm_fabric_close(source->ufm);
    free(source->leaves.items);
    free(source->pkeys.items);
    free(source);
}

void look_free(struct look *look)
{
    fabric_free(look->fabric);
    pkey_table_free(&look->pkeys);
    *look = (struct look){0};
}
