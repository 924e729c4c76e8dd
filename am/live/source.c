#include "am/live/source.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "am/live/tracker.h"
#include "common/clock.h"
#include "common/whole_file.h"
#include "model/fabric/discover.h"
#include "model/policy/tenancy.h"

#define SAVED_FILE "fabric.last"

enum {
    MOST_LOOKS_AT_START = 3
};

struct source {
    const struct am_settings *settings;
    struct tracker tracker;
    struct tracker_news news;
    uint64_t stamp_seen, stamp_read; /* of the files */
    bool is_owed, is_saved;          /* what the tracker believes: to the caller, to the disk */
    struct marks pkeys;              /* the last that each port told */
};

static bool is_discovered(const struct source *source)
{
    return !source->settings->model.topology_file;
}

static bool wants_pkeys(const struct am_settings *settings)
{
    return settings->model.tenant_source == TENANT_BY_PKEY &&
           pkey_source_of(&settings->model) == PKEYS_FROM_FABRIC;
}

/* Changes when one of the fabric's files does. A pipe cannot be read twice, so it never changes. */
static uint64_t stamp_files(const struct am_settings *settings)
{
    const char *paths[] = {settings->model.topology_file, settings->model.host_map_file,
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

/* A file is read once it has stopped changing, and believed if it did not change meanwhile. */
static int look_at_file(struct source *source, uint64_t stamp, struct look *look,
                        struct error *error)
{
    const char *path = source->settings->model.topology_file;
    struct survey survey = {.builder.source = path};
    bool is_first = !source->tracker.cable_count;
    struct textfile file;

    if ((look->is_unsettled = !is_first && stamp != source->stamp_seen))
        return 0;
    if (!is_first && stamp == source->stamp_read && !source->news.out_of_sight &&
        !source->news.held_out)
        return 0;
    bool is_whole = textfile_open(&file, path, error) == 0 &&
                    builder_read(&survey.builder, &file, error) == 0 &&
                    builder_check(&survey.builder, error) == 0;
    look->is_unsettled = !is_first && stamp != stamp_files(source->settings);
    int result = look->is_unsettled ? 0 : is_whole ? track(source, &survey, error) : -1;
    survey_free(&survey);
    return result;
}

static struct fabric *believed_fabric(struct source *source, struct error *error)
{
    struct builder *believed = tracker_believed(&source->tracker, error);

    return believed ? builder_finish(believed, &source->settings->model, error) : NULL;
}

int source_look(struct source *source, int cancel_fd, struct look *look, struct error *error)
{
    uint64_t stamp = stamp_files(source->settings);

    source->news.newly_held = 0;
    int result = is_discovered(source) ? 0 : look_at_file(source, stamp, look, error);
    source->stamp_seen = stamp;
    if (result < 0 || look->is_unsettled)
        return result;
    if ((is_discovered(source) || wants_pkeys(source->settings)) &&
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

struct source *source_open(const struct am_settings *settings, struct look *first,
                           struct fabric **previous, struct error *error)
{
    struct source *source = calloc(1, sizeof *source);
    int result =
        source ? helper_port_guid(&settings->model, &(uint64_t){0}, error) : fail_memory(error);

    if (result == 0) {
        source->settings = source->tracker.settings = settings;
        *previous = is_discovered(source) ? recall(source) : NULL;
    }
    for (int i = 0; result == 0 && i < MOST_LOOKS_AT_START && (!i || first->is_unsettled); i++) {
        look_free(first);
        source_repeat(source);
        result = source_look(source, -1, first, error);
        if (result < 0 && is_discovered(source))
            error_format(error, "topology_file is not set, so the fabric must be discovered: %s",
                         error->text);
    }
    if (result == 0)
        return source;
    source_close(source);
    return NULL;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    tracker_free(&source->tracker);
    free(source->pkeys.items);
    free(source);
}

void look_free(struct look *look)
{
    fabric_free(look->fabric);
    pkey_table_free(&look->pkeys);
    *look = (struct look){0};
}
