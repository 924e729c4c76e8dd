#include "spank/reconcile.h"

#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/number.h"
#include "common/wire/protocol.h"
#include "spank/controller.h"

enum {
    /* For more jobs than this, one list of the whole queue is taken to be cheaper. */
    MAX_SINGLE_QUERIES = 16,
    CALL_TIMEOUT_MS = 15000,
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The hosts of `held` that are not in `kept`, or NULL if there are none. The caller frees it. */
static char *hosts_lost(const char *held, const char *kept)
{
    struct strlist before = {0}, now = {0}, lost = {0};
    char *list = NULL;

    if (strcmp(held, kept) && hostlist_expand(held, &before, NULL) == 0 &&
        hostlist_expand(kept, &now, NULL) == 0) {
        qsort(now.items, now.count, sizeof *now.items, compare_names);
        for (size_t i = 0; i < before.count; i++)
            if (!bsearch(&before.items[i], now.items, now.count, sizeof *now.items, compare_names))
                strlist_add(&lost, before.items[i]);
    }
    if (lost.count)
        list = hostlist_compress((const char *const *)lost.items, lost.count);
    strlist_free(&before);
    strlist_free(&now);
    strlist_free(&lost);
    return list;
}

/*
 * The request that this job needs, or NULL. It bears the stamp of the run that was listed before
 * Slurm was asked, so it cannot touch a run that has started since.
 */
static json_object *correction(json_object *held, const struct job_list *list, uint32_t id)
{
    const char *cluster = json_get_text(held, "cluster", ""),
               *name = json_get_text(held, "job", "");
    const char *hosts = json_get_text(held, "hosts", NULL);
    int64_t stamp = json_get_int(held, "stamp", 0);
    struct slurm_job job;

    if (!job_list_find(list, id, &job) || !job.holds_nodes ||
        job.restart > json_get_int(held, "restart", 0) || job.uid != json_get_int(held, "uid", -1))
        return release_request(cluster, name, stamp, PROTOCOL_CAUSE_RECLAIMED);
    char *lost = hosts ? hosts_lost(hosts, job.nodes) : NULL;
    json_object *request = lost ? drop_hosts_request(cluster, name, stamp, lost) : NULL;
    free(lost);
    return request;
}

static int reconcile_jobs(const struct client *client, json_object *jobs, struct error *error)
{
    bool singly = json_length(jobs) <= MAX_SINGLE_QUERIES;
    struct job_list list = {0};
    int changed = singly ? 0 : controller_load_all(&list, error);

    for (size_t i = 0; changed >= 0 && i < json_length(jobs); i++) {
        json_object *held = json_object_array_get_idx(jobs, i), *request, *reply;
        int64_t id;
        if (!number_parse(json_get_text(held, "job", ""), 1, UINT32_MAX, &id))
            continue; /* not one of Slurm's */
        if (singly) {
            job_list_free(&list);
            if (controller_load_job((uint32_t)id, &list, error) < 0)
                return -1;
        }
        if (!(request = correction(held, &list, (uint32_t)id)))
            continue;
        reply = client_call(client, request, CALL_TIMEOUT_MS, error);
        changed = reply ? changed + 1 : -1;
        json_object_put(reply);
    }
    job_list_free(&list);
    return changed;
}

int reconcile(const struct site *site, const char *cluster, struct error *error)
{
    struct client client = site_client(site, NULL);
    json_object *request = request_new("held");

    json_put_text(request, "cluster", cluster);
    json_object *reply = client_call(&client, request, CALL_TIMEOUT_MS, error);
    if (!reply)
        return -1;
    int changed = reconcile_jobs(&client, json_get(reply, "jobs", json_type_array), error);
    json_object_put(reply);
    return changed;
}
