/* A node's memory of its jobs' grants: a file for each, which only root can read. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/directory.h"
#include "spank/plugin/plugin.h"

enum {
    /* A file whose epilog was lost goes once no step has used it for this long. */
    STALE_SECONDS = 60 * 24 * 3600,
    CALL_TIMEOUT_MS = 2000,
};

static bool locate(const struct site *site, const struct node_job *job, char path[PATH_MAX])
{
    return site->node_state_dir && snprintf(path, PATH_MAX, "%s/%s.%u.json", site->node_state_dir,
                                            job->node, job->id) < PATH_MAX - 8;
}

static bool is_private(const char *directory)
{
    struct stat status;

    return stat(directory, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 022);
}

/* Steps of one job may start together, so the file is replaced whole. */
static void replace_file(const char *path, const char *text)
{
    char temporary[PATH_MAX + 8];

    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return;
    bool whole = write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    if (close(fd) < 0 || !whole || rename(temporary, path) < 0)
        unlink(temporary);
}

void node_remember(const struct site *site, const struct node_job *job,
                   const struct verdict *verdict)
{
    json_object *json = verdict_to_json(verdict);
    char path[PATH_MAX];

    json_put_int(json, "uid", job->uid);
    if (json_text(json) && locate(site, job, path) &&
        directory_create(site->node_state_dir, 0700, NULL) == 0 && is_private(site->node_state_dir))
        replace_file(path, json_text(json));
    json_object_put(json);
}

bool node_recall(const struct site *site, const struct node_job *job, struct verdict *verdict)
{
    struct textfile file;
    char path[PATH_MAX];

    if (!locate(site, job, path) || !is_private(site->node_state_dir) ||
        textfile_open(&file, path, NULL) < 0)
        return false;
    json_object *json = json_parse_object(file.text, file.length, NULL);
    bool found =
        json_get_int(json, "uid", -1) == job->uid && json_has_text(json, "status", "granted");
    if (found) {
        verdict_from_json(json, verdict);
        verdict->offline = true;
    }
    json_object_put(json);
    textfile_close(&file);
    return found;
}

static void remove_stale_files(const char *path)
{
    DIR *directory = is_private(path) ? opendir(path) : NULL;
    struct stat status;

    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (strstr(entry->d_name, ".json") &&
            fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < time(NULL) - STALE_SECONDS)
            unlinkat(dirfd(directory), entry->d_name, 0);
    closedir(directory);
}

/* This also runs on nodes that a job drops while it goes on, so it never releases the grant. */
void node_end_job(const struct plugin_call *call)
{
    int64_t stamp = clock_wall_us();
    const struct site *site = plugin_site(call);
    const char *cluster = getenv("SLURM_CLUSTER_NAME");
    struct node_job job = {.node = getenv("SLURMD_NODENAME")};
    char path[PATH_MAX], id[16];
    struct ask ask;

    if (!site || !cluster || !job.node || spank_get_item(call->spank, S_JOB_ID, &job.id))
        return;
    bool remembered = locate(site, &job, path) && unlink(path) == 0;
    if (remembered)
        remove_stale_files(site->node_state_dir);
    ask_from_hook_environment(&ask, site);
    if (!remembered && !ask_wants_sharp(&ask))
        return;
    struct client client = site_client(site, NULL);
    snprintf(id, sizeof id, "%u", job.id);
    json_object_put(client_call(&client, drop_hosts_request(cluster, id, stamp, job.node),
                                CALL_TIMEOUT_MS, NULL));
}
