/* A node's records of its jobs' grants, for outages: a file for each, which only root can read. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/directory.h"
#include "common/whole_file.h"
#include "spank/plugin/plugin.h"

enum {
    CALL_TIMEOUT_MS = 2000
};

static bool locate(const struct site *site, const struct verdict_request *request,
                   char path[PATH_MAX])
{
    if (!site->node_state_dir)
        return false;
    int length = snprintf(path, PATH_MAX, "%s/%s.%u.json", site->node_state_dir, request->host,
                          request->job);
    return length < PATH_MAX;
}

static bool is_private(const char *directory)
{
    struct stat status;

    if (stat(directory, &status) < 0)
        return false;
    return status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

bool node_prepare_state_dir(const struct site *site)
{
    if (!site->node_state_dir || directory_create(site->node_state_dir, 0700, NULL) != 0)
        return false;
    return is_private(site->node_state_dir);
}

void node_write_record(const struct site *site, const struct verdict_request *request,
                       const struct verdict *grant)
{
    char path[PATH_MAX];

    if (!locate(site, request, path) || !node_prepare_state_dir(site))
        return;
    json_object *json = verdict_to_json(grant);
    json_put_int(json, "uid", request->uid);
    const char *text = json_text(json);
    /* Steps of one job may start together, so the file is replaced whole. */
    if (text)
        whole_file_write_unsynced(path, text, strlen(text), 0600, NULL);
    json_object_put(json);
}

bool node_read_record(const struct site *site, const struct verdict_request *request,
                      struct verdict *grant)
{
    struct textfile file;
    char path[PATH_MAX];

    if (!locate(site, request, path) || !is_private(site->node_state_dir) ||
        textfile_open(&file, path, NULL) < 0)
        return false;
    json_object *json = json_parse_object(file.text, file.length, NULL);
    bool found = json_get_int(json, "uid", -1) == request->uid &&
                 json_get_int(json, "restart", 0) >= request->restart;
    if (found)
        verdict_from_json(json, grant);
    json_object_put(json);
    textfile_close(&file);
    return found;
}

/* This also runs on nodes that a job drops while it goes on, so only the last node's releases. */
void node_end_job(const struct plugin_call *call)
{
    int64_t stamp = clock_wall_us();
    const struct site *site = plugin_site(call);
    const char *cluster = getenv("SLURM_CLUSTER_NAME");
    struct verdict_request request = {.host = getenv("SLURMD_NODENAME")};
    char path[PATH_MAX], id[16];

    if (!site || !cluster || !request.host || spank_get_item(call->spank, S_JOB_ID, &request.job))
        return;
    bool had_record = locate(site, &request, path) && unlink(path) == 0;
    struct ask ask = ask_of_hook(site);
    if (!had_record && !ask_wants_trees(&ask))
        return;
    struct client client = site_client(site, NULL);
    snprintf(id, sizeof id, "%u", request.job);
    json_object *drop = drop_hosts_request(cluster, id, stamp, request.host);
    json_put_bool(drop, "may_be_done", true);
    json_object_put(client_call(&client, drop, CALL_TIMEOUT_MS, NULL));
}
