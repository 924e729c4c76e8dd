#include "spank/sharp_slurm/expect.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "spank/libslurm.h"
#include "spank/site.h"

enum {
    INTERVAL_MS = 2000,
    CALL_TIMEOUT_MS = 5000,
};

static bool has_select_plugin(const char *directory)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/select_cons_tres.so", directory);
    return access(path, F_OK) == 0;
}

/*
 * Slurm takes the first directory that has the plugin. Ours counts even if it is empty, since an
 * upgrade of Slurm may have removed our package.
 */
static bool comes_first(const char *plugin_dir)
{
    struct strlist directories = {0};
    bool is_first = false;

    strlist_split(&directories, plugin_dir, ":");
    for (size_t i = 0; i < directories.count; i++) {
        is_first = strstr(directories.items[i], PACKAGE_NAME "/steer") != NULL;
        if (is_first || has_select_plugin(directories.items[i]))
            break;
    }
    strlist_free(&directories);
    return is_first;
}

/* The plugin follows this file without a restart, so the watcher's own copy may be out of date. */
static bool is_switched_on(void)
{
    char path[PATH_MAX];
    struct site site;
    bool is_on = false;

    if (site_load(&site, site_locate(NULL, path), 0, NULL) == 0)
        is_on = site.steer;
    site_free(&site);
    return is_on;
}

static bool expects_plugin(const slurm_conf_t *conf)
{
    if (strcmp(or_empty(conf->select_type), "select/cons_tres"))
        return false;
    return comes_first(or_empty(conf->plugindir)) && is_switched_on();
}

/* Failures are not logged here: the watcher's passes meet the same ones, and log them. */
static void report(const struct site *site)
{
    struct client client = site_client(site, NULL);
    slurm_conf_t *conf = NULL;

    if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS || !conf)
        return;
    json_object *request = request_new("expect_plugin");
    json_put_text(request, "cluster", or_empty(conf->cluster_name));
    json_put_text(request, "slurm", or_empty(conf->version));
    json_put_int(request, "started", conf->boot_time);
    json_put_bool(request, "expected", expects_plugin(conf));
    slurm_free_ctl_conf(conf);
    json_object_put(client_call(&client, request, CALL_TIMEOUT_MS, NULL));
}

void *expect_plugin_loop(void *site)
{
    for (;;) {
        report(site);
        clock_sleep_ms(INTERVAL_MS);
    }
    return NULL;
}
