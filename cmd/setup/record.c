#include "cmd/setup/record.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "cmd/setup/edits.h"
#include "cmd/setup/files.h"
#include "cmd/setup/host.h"
#include "cmd/setup/slurm_conf.h"
#include "cmd/setup/text.h"
#include "common/directory.h"
#include "common/site_file.h"

/* Not in the daemon's directory, since root acts on what the record says. */
#define RECORD_DIR LOCAL_STATE_DIR "/lib/" PACKAGE_NAME "-setup"
#define RECORD_FILE RECORD_DIR "/record.json"

enum {
    FORMAT = 1
};

int record_lock(struct error *error)
{
    struct stat status;

    if (directory_create(RECORD_DIR, 0700, error) < 0)
        return -1;
    int fd = open(RECORD_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, "cannot open " RECORD_DIR ": %s", strerror(errno));
    /* The run that held the lock may have just removed the directory. */
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink > 0)
        return fd;
    close(fd);
    return fail(error, "another sharp_cmd setup is running");
}

void record_unlock(int lock)
{
    /* It stays if it holds a record. */
    rmdir(RECORD_DIR);
    close(lock);
}

/* A file's text need not be UTF-8, and json-c passes such bytes through. */
static void put_bytes(json_object *object, const char *key, const char *text)
{
    if (text)
        json_put(object, key, json_object_new_string(text));
}

static const char *get_bytes(json_object *object, const char *key)
{
    json_object *text = json_get(object, key, json_type_string);

    if (!text)
        return NULL;
    return text_format("%s", json_object_get_string(text));
}

static void put_unit(json_object *object, const char *key, struct unit_goal goal)
{
    if (!goal.is_set)
        return;
    json_object *unit = json_object_new_object();
    json_put_bool(unit, "enabled", goal.is_enabled);
    json_put_bool(unit, "active", goal.is_active);
    json_put(object, key, unit);
}

static struct unit_goal get_unit(json_object *object, const char *key)
{
    json_object *unit = json_get(object, key, json_type_object);

    return (struct unit_goal){.is_set = unit != NULL,
                              .is_enabled = json_get_bool(unit, "enabled"),
                              .is_active = json_get_bool(unit, "active")};
}

static json_object *files_json(const struct record *record)
{
    json_object *files = json_object_new_array();
    const struct recorded_file *file;

    LL_FOREACH(record->files, file)
    {
        json_object *entry = json_object_new_object();
        json_put_int(entry, "kind", file->kind);
        put_bytes(entry, "name", file->name);
        put_bytes(entry, "path", file->path);
        put_bytes(entry, "original", file->original);
        put_bytes(entry, "previous", file->previous);
        put_bytes(entry, "written", file->written);
        json_put_bool(entry, "pending", file->is_pending);
        json_put_bool(entry, "edited", file->is_edited);
        json_push(files, entry);
    }
    return files;
}

int record_save(struct record *record, struct error *error)
{
    json_object *saved = json_object_new_object();

    json_put_int(saved, "format", FORMAT);
    json_put_bool(saved, "finished", record->has_finished);
    put_bytes(saved, "pending_stage", record->pending_stage);
    json_put_int(saved, "duties", record->duties);
    put_bytes(saved, "slurm_conf", record->cluster.slurm_conf);
    json_put_int(saved, "release", record->cluster.release);
    json_put_int(saved, "own_index", record->cluster.own_index);
    json_put_bool(saved, "configless", record->cluster.is_configless);
    json_put_bool(saved, "hands_out_plugstack", record->cluster.hands_out_plugstack);
    put_bytes(saved, "other_controllers", record->cluster.other_controllers);
    json_put(saved, "files", files_json(record));
    json_put(saved, "directories", json_new_texts(&record->directories));
    put_unit(saved, "am", record->am);
    put_unit(saved, "watcher", record->watcher);
    put_bytes(saved, "mode", record->mode);
    put_bytes(saved, "written_mode", record->written_mode);
    const char *text = json_text(saved);
    int result = fail_memory(error);
    if (text)
        result = file_write(RECORD_FILE, text, 0600, error);
    record->exists |= result == 0;
    json_object_put(saved);
    return result;
}

static bool take_files(struct record *record, json_object *files)
{
    for (size_t i = 0; i < json_length(files); i++) {
        json_object *entry = json_object_array_get_idx(files, i);
        int64_t kind = json_get_int(entry, "kind", -1);
        struct recorded_file *file = text_allocate(sizeof *file);
        *file = (struct recorded_file){
            .kind = (enum file_kind)kind,
            .name = get_bytes(entry, "name"),
            .path = get_bytes(entry, "path"),
            .original = get_bytes(entry, "original"),
            .previous = get_bytes(entry, "previous"),
            .written = get_bytes(entry, "written"),
            .is_pending = json_get_bool(entry, "pending"),
            .is_edited = json_get_bool(entry, "edited"),
        };
        if (kind < 0 || kind >= FILE_KIND_COUNT || !file->name || !file->path)
            return false;
        LL_APPEND(record->files, file);
    }
    return true;
}

int record_load(struct record *record, bool is_optional, struct error *error)
{
    const char *text;

    *record = (struct record){0};
    if (is_optional && access(RECORD_FILE, R_OK) < 0)
        return 0;
    if (file_read(RECORD_FILE, &text, error) < 0)
        return -1;
    if (!text)
        return 0;
    json_object *saved = json_tokener_parse(text);
    *record = (struct record){
        .exists = true,
        .has_finished = json_get_bool(saved, "finished"),
        .pending_stage = get_bytes(saved, "pending_stage"),
        .duties = (unsigned)json_get_int(saved, "duties", 0),
        .cluster = {.slurm_conf = get_bytes(saved, "slurm_conf"),
                    .release = json_get_int(saved, "release", 0),
                    .own_index = json_get_int(saved, "own_index", 0),
                    .is_configless = json_get_bool(saved, "configless"),
                    .hands_out_plugstack = json_get_bool(saved, "hands_out_plugstack"),
                    .other_controllers = text_or(get_bytes(saved, "other_controllers"), "")},
        .am = get_unit(saved, "am"),
        .watcher = get_unit(saved, "watcher"),
        .mode = get_bytes(saved, "mode"),
        .written_mode = get_bytes(saved, "written_mode"),
    };
    bool is_sound = json_get_int(saved, "format", 0) == FORMAT && record->cluster.slurm_conf &&
                    take_files(record, json_get(saved, "files", json_type_array)) &&
                    json_read_texts(saved, "directories", &record->directories, NULL) == 0;
    json_object_put(saved);
    if (!is_sound)
        return fail(error, RECORD_FILE " is damaged, or a later release's. Without it, setup "
                                       "works but cannot undo its earlier runs");
    return 0;
}

int record_remove(struct record *record, struct error *error)
{
    const struct recorded_file *file;

    LL_FOREACH(record->files, file)
    file_remove_draft(file->path);
    /* One that the site has put something in stays. */
    for (size_t i = record->directories.count; i-- > 0;)
        rmdir(record->directories.items[i]);
    return file_write(RECORD_FILE, NULL, 0, error);
}

void record_free(struct record *record)
{
    strlist_free(&record->directories);
}

/* Takes back each setting that still has the value that setup gave it. */
static const char *settings_taken_back(const struct recorded_file *file, const char *base,
                                       const char *now)
{
    struct strlist keys = {0};

    setting_keys_in(file->written, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i], *ours = setting_in(file->written, key);
        if (text_equal(setting_in(now, key), ours))
            now = with_setting(now, key, setting_in(base, key));
    }
    strlist_free(&keys);
    return now;
}

static const char *plugstack_taken_back(const struct recorded_file *file, const char *base,
                                        const char *now)
{
    const char *line = plugin_line_in(now);

    /* A line that setup added and the site edited must load the plugin no more, but is not lost. */
    if (line && text_equal(line, plugin_line_in(file->written)))
        now = with_plugin_line(now, plugin_line_in(base));
    else if (line && !plugin_line_in(base))
        now = with_plugin_line(now, text_format("#%s", line));
    if (!base && !*now)
        return NULL;
    return now;
}

static const char *slurm_conf_taken_back(const char *base, const char *now)
{
    const char *plugin_dir = slurm_conf_find(base, "PluginDir").value;

    if (names_steering(plugin_dir))
        return with_steering(now, plugin_dir);
    return without_steering(now);
}

static bool is_untouched(const struct recorded_file *file, const char *now)
{
    /* A run may have been interrupted between saving the record and writing the file. */
    return text_equal(now, file->written) || (file->is_pending && text_equal(now, file->previous));
}

/* The present text, without what setup has done to it since it was `base`. */
static const char *taken_back(const struct recorded_file *file, const char *base, const char *now)
{
    if (is_untouched(file, now))
        return base;
    if (!now || text_equal(now, base))
        return now;
    if (file->kind == FILE_PLUGSTACK)
        return plugstack_taken_back(file, base, now);
    if (file->kind == FILE_SLURM_CONF)
        return slurm_conf_taken_back(base, now);
    /* A file that setup has made, and the site has edited, is the site's. */
    if (!base || file->kind == FILE_UDEV_RULE || file->kind == FILE_DROP_IN)
        return now;
    return settings_taken_back(file, base, now);
}

void record_resume(const struct record *record, struct plan *plan)
{
    const struct recorded_file *file;

    plan->duties |= record->duties;
    LL_FOREACH(record->files, file)
    {
        if (!file->is_pending)
            continue;
        struct change *change = text_allocate(sizeof *change);
        *change = (struct change){.kind = file->kind,
                                  .name = file->name,
                                  .path = file->path,
                                  .from = file->previous,
                                  .to = file->written};
        LL_APPEND(plan->resumed, change);
    }
}

static struct recorded_file *find_path(const struct record *record, const char *path)
{
    struct recorded_file *file = record->files;

    while (file && strcmp(file->path, path))
        file = file->next;
    return file;
}

/* A link may have been moved on or replaced since, to a copy of what setup wrote. */
static const struct recorded_file *find_predecessor(const struct record *record, const char *name)
{
    const struct recorded_file *found = NULL;

    for (const struct recorded_file *file = record->files; file; file = file->next)
        if (!strcmp(file->name, name))
            found = file;
    return found;
}

void record_change(struct record *record, const struct change *change)
{
    struct recorded_file *file = find_path(record, change->path);

    if (!file) {
        const struct recorded_file *predecessor = find_predecessor(record, change->name);
        file = text_allocate(sizeof *file);
        *file = (struct recorded_file){.kind = change->kind,
                                       .name = change->name,
                                       .path = change->path,
                                       .original = change->from,
                                       .written = change->from};
        if (predecessor) {
            file->original = predecessor->original;
            file->written = predecessor->written;
        }
        LL_APPEND(record->files, file);
    }
    const char *original = taken_back(file, file->original, change->from);
    file->is_edited |= !text_equal(original, file->original);
    if (file->is_pending)
        file->previous = taken_back(file, file->previous, change->from);
    else
        file->previous = change->from;
    file->original = original;
    file->written = change->to;
    file->is_pending = true;
    path_missing_directories(change->path, &record->directories);
}

void record_finish(struct record *record)
{
    struct recorded_file *file;
    const char *now;

    LL_FOREACH(record->files, file)
    {
        if (file->is_pending && file_read(file->path, &now, NULL) == 0 && is_untouched(file, now))
            file->written = now;
        file->is_pending = false;
        file->previous = NULL;
    }
    record->has_finished = true;
    record->pending_stage = NULL;
    record->duties = 0;
}

static void begin_plan(const struct record *record, struct plan *plan)
{
    plan->goes_back = true;
    plan->cluster = record->cluster;
    plan->duties = record->duties;
}

/* The name may lead elsewhere by now, if it is a link. */
static void plan_write(struct plan *plan, const struct recorded_file *file, const char *now,
                       const char *text)
{
    const char *name = file->path;

    if (!strcmp(path_resolve(file->name), file->path))
        name = file->name;
    plan_change(plan, file->kind, name, now, text);
}

/* Says where the site has moved what setup added to this file. NULL if it has not. */
static const char *moved_elsewhere(const struct record *record, const struct recorded_file *file,
                                   const char *now)
{
    struct slurm_conf slurm;
    struct strlist words = {0};

    if (file->kind == FILE_PLUGSTACK && !plugin_line_in(file->original) && !plugin_line_in(now)) {
        site_find_plugin_line(file->name, &words);
        bool is_included = words.count > 0;
        strlist_free(&words);
        if (is_included)
            return text_format("the line of spank_sharp.so is now in a file that %s includes",
                               file->name);
    }
    if (file->kind != FILE_SLURM_CONF ||
        names_steering(slurm_conf_find(file->original, "PluginDir").value) ||
        slurm_conf_read(record->cluster.slurm_conf, (int)record->cluster.release, &slurm, NULL) < 0)
        return NULL;
    if (!names_steering(slurm.plugin_dir) || find_predecessor(record, slurm.plugin_dir_file) ||
        find_path(record, path_resolve(slurm.plugin_dir_file)))
        return NULL;
    return text_format("our directory is now in the PluginDir of %s", slurm.plugin_dir_file);
}

static int plan_undo_of(const struct recorded_file *file, const char *path, struct plan *plan,
                        struct error *error)
{
    struct recorded_file there = *file;
    const char *now;

    if (file_read(path, &now, error) < 0)
        return -1;
    const char *text = taken_back(file, file->original, now);
    if (now && (file->is_edited || !text_equal(text, file->original)))
        strlist_add(&plan->notes,
                    text_format("%s was edited after setup wrote it. Your edit is kept.", path));
    if (file->kind == FILE_UDEV_RULE && !text)
        strlist_add(&plan->notes, "The umad devices may keep their group until the next boot.");
    there.path = path;
    plan_write(plan, &there, now, text);
    return 0;
}

/* What counts is the file that the name leads to today, even if setup wrote another. */
static int plan_undo_by_name(const struct record *record, const struct recorded_file *file,
                             struct plan *plan, struct error *error)
{
    const char *path = path_resolve(file->name), *now;

    if (file != find_predecessor(record, file->name))
        return 0;
    if (file_read(path, &now, error) < 0)
        return -1;
    const char *moved = moved_elsewhere(record, file, now);
    if (moved)
        plan->obstacle = text_format("%s, where setup did not put it. Take it out first", moved);
    if (find_path(record, path))
        return 0;
    return plan_undo_of(file, path, plan, error);
}

int record_plan_undo(const struct record *record, struct plan *plan, struct error *error)
{
    const struct recorded_file *file;

    begin_plan(record, plan);
    plan->am = record->am;
    plan->watcher = record->watcher;
    /* A mode that the site has chosen since stands. */
    if (record->mode && text_equal(host_daemon_says("mode"), record->written_mode))
        plan->mode = record->mode;
    LL_FOREACH(record->files, file)
    {
        if (plan_undo_of(file, file->path, plan, error) < 0 ||
            plan_undo_by_name(record, file, plan, error) < 0)
            return -1;
    }
    return 0;
}

int record_plan_rollback(const struct record *record, struct plan *plan, struct error *error)
{
    const struct recorded_file *file;
    const char *now;

    begin_plan(record, plan);
    LL_FOREACH(record->files, file)
    {
        if (!file->is_pending)
            continue;
        if (file_read(file->path, &now, error) < 0)
            return -1;
        plan_write(plan, file, now, taken_back(file, file->previous, now));
    }
    return 0;
}
