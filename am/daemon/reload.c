#include "am/daemon/reload.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/log.h"

int settings_read(const struct settings_source *source, struct am_settings *settings,
                  struct error *error)
{
    if (am_settings_init(settings, error) < 0 ||
        (source->file && am_settings_load(settings, source->file, error) < 0))
        return -1;
    for (int i = 0; i < source->override_count; i += 2) {
        const char *key = source->overrides[i];
        int status =
            setting_override(&am_settings_table, settings, key, source->overrides[i + 1], error);
        if (status == SETTING_UNKNOWN && am_settings_table.is_foreign(key))
            log_warning("on the command line: ignoring the %s", error->text);
        else if (status)
            return fail(error, "on the command line: %s", error->text);
    }
    if (settings_check_mode(settings->model.driver, settings->model.mode, error) < 0)
        return -1;
    return settings_check_tenants(&settings->model, error);
}

int settings_open_log(const struct am_settings *settings, struct error *error)
{
    return log_open(&(struct log_options){settings->log_file, (int)settings->log_verbosity,
                                          (int)settings->syslog_verbosity},
                    error);
}

static void take_changes(struct am_settings *running, struct am_settings *fresh)
{
    struct buffer changed = {0}, pending = {0};

    for (size_t i = 0; i < am_settings_table.count; i++) {
        const struct setting *setting = &am_settings_table.rows[i];
        struct buffer *list = setting->reloadable ? &changed : &pending;
        if (!setting_differs(setting, running, fresh))
            continue;
        buffer_printf(list, "%s%s", list->length ? ", " : "", setting->name);
        if (setting->reloadable)
            setting_swap(setting, running, fresh);
    }
    log_info("reloaded the settings; changed: %s", changed.length ? changed.data : "none");
    if (pending.length)
        log_warning("changed, but not in force until a restart: %s", pending.data);
    buffer_free(&changed);
    buffer_free(&pending);
}

void settings_reload(const struct settings_source *source, struct am_settings *running,
                     struct core *core)
{
    struct am_settings fresh;
    struct error error;

    /* First, so that a log that was rotated away does not get the news. */
    settings_open_log(running, NULL);
    /* A new mode takes effect at once, and so under the driver that runs, not the file's. */
    if (settings_read(source, &fresh, &error) < 0 ||
        settings_check_mode(running->model.driver, fresh.model.mode, &error) < 0 ||
        settings_open_log(&fresh, &error) < 0 ||
        (core && core_override_fresh(core, &fresh.model, &error) < 0)) {
        log_error("the old settings stay in force: %s", error.text);
    } else {
        take_changes(running, &fresh);
    }
    am_settings_free(&fresh);
}

static void list_if_exposed(json_object *list, const char *path, mode_t too_open)
{
    struct stat status;

    if (path && stat(path, &status) == 0 && status.st_mode & too_open)
        json_push(list, json_new_text(path));
}

json_object *settings_exposed_files(const struct settings_source *source,
                                    const struct am_settings *settings)
{
    json_object *list = json_object_new_array();
    char state[PATH_MAX];

    if (settings->am_key && source->file)
        list_if_exposed(list, source->file + (*source->file == '-'), S_IRGRP | S_IROTH);
    snprintf(state, sizeof state, "%s/state.db", settings->persistent_dir);
    list_if_exposed(list, state, S_IRGRP | S_IROTH);
    /* These may be shared with a group, such as ssl-cert. */
    for (size_t i = 0; i < am_settings_table.count; i++) {
        const struct setting *setting = &am_settings_table.rows[i];
        if (strstr(setting->name, "_token") || strstr(setting->name, "_key_file") ||
            strstr(setting->name, "_login_file"))
            list_if_exposed(list, *(char *const *)((const char *)settings + setting->offset),
                            S_IROTH);
    }
    return list;
}
