#include "spank/sharp_slurm/reserve.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/number.h"
#include "common/wire/protocol.h"
#include "spank/gpu_rails.h"
#include "spank/record.h"
#include "spank/sharp_slurm/recorder.h"
#include "spank/text.h"

enum {
    CALL_TIMEOUT_MS = 15000,
    /* Of the jobs in one's way, the watcher's pass sees to any more than these. */
    MAX_HOLDERS = 64,
};

json_object *held_list(const struct site *site, const char *cluster, json_object *ids,
                       struct error *error)
{
    struct client client = site_client(site, NULL);
    json_object *request = request_new("held");

    json_put_text(request, "cluster", cluster);
    json_put_bool(request, "with_verdicts", !ids);
    if (ids)
        json_put(request, "jobs", ids);
    json_object *reply = client_call(&client, request, CALL_TIMEOUT_MS, error);
    json_object *jobs = json_object_get(json_get(reply, "jobs", json_type_array));
    json_object_put(reply);
    return jobs;
}

uint32_t held_id(json_object *held)
{
    int64_t id = 0;

    number_parse(json_get_text(held, "job", ""), 1, UINT32_MAX, &id);
    return (uint32_t)id;
}

bool held_is_current(json_object *held, const struct slurm_job *job)
{
    return job->id && job->restart <= json_get_int(held, "restart", 0) &&
           job->uid == json_get_int(held, "uid", -1) &&
           job->submitted == json_get_int(held, "submitted", job->submitted);
}

/* The hosts of `held` that are not in `kept`, or NULL if there are none. The caller frees it. */
static char *list_lost_hosts(const char *held, const char *kept)
{
    struct strlist before = {0}, now = {0}, lost = {0};
    json_object *is_kept = json_object_new_object();
    char *list = NULL;

    if (strcmp(held, kept) && hostlist_expand(kept, &now, NULL) == 0)
        hostlist_expand(held, &before, NULL);
    for (size_t i = 0; i < now.count; i++)
        json_put_bool(is_kept, now.items[i], true);
    for (size_t i = 0; i < before.count; i++)
        if (!json_get_bool(is_kept, before.items[i]))
            strlist_add(&lost, before.items[i]);
    if (lost.count && json_is_whole(is_kept))
        list = hostlist_compress((const char *const *)lost.items, lost.count);
    json_object_put(is_kept);
    strlist_free(&before);
    strlist_free(&now);
    strlist_free(&lost);
    return list;
}

/* It counts as a leak only if no epilog has reported the job's end, and none is still to come. */
static const char *end_cause(json_object *held, const struct slurm_job *job)
{
    if (job->was_preempted)
        return PROTOCOL_CAUSE_PREEMPTED;
    if (job->is_completing || json_get_bool(held, "epilog_ran"))
        return PROTOCOL_CAUSE_ENDED;
    return PROTOCOL_CAUSE_RECLAIMED;
}

/* When the run ended, or 0 if Slurm no longer knows. A requeue sets a new time of submission. */
static int64_t end_time(json_object *held, const struct slurm_job *job)
{
    if (held_is_current(held, job) && job->ended)
        return job->ended;
    if (job->submitted > json_get_int(held, "submitted", INT64_MAX))
        return job->submitted;
    return 0;
}

/* Takes over the request. Returns 1, or -1 if sharp_am has not done it. */
static int change_run(const struct site *site, json_object *request, struct error *error)
{
    struct client client = site_client(site, NULL);
    json_object *reply = client_call(&client, request, CALL_TIMEOUT_MS, error);

    if (!reply)
        return -1;
    json_object_put(reply);
    return 1;
}

/* With the listed run's own stamp, a request cannot touch a run that has started since. */
static int drop_lost_hosts(const struct site *site, json_object *held, const struct slurm_job *job,
                           struct error *error)
{
    char *lost = list_lost_hosts(json_get_text(held, "hosts", job->nodes), job->nodes);

    if (!lost)
        return 0;
    json_object *request =
        drop_hosts_request(json_get_text(held, "cluster", ""), json_get_text(held, "job", ""),
                           json_get_int(held, "stamp", 0), lost);
    free(lost);
    json_put_int(request, "resized", job->resized);
    return change_run(site, request, error);
}

int held_reconcile(const struct site *site, json_object *held, const struct slurm_job *job,
                   struct error *error)
{
    bool is_current = held_is_current(held, job);

    if (is_current && job->holds_nodes)
        return drop_lost_hosts(site, held, job, error);
    /* A job that has both shrunk and ended in an outage is not billed whole until its end. */
    if (is_current && job->ended && job->resized && !json_get_bool(held, "epilog_ran"))
        drop_lost_hosts(site, held, job, NULL);
    json_object *request =
        release_request(json_get_text(held, "cluster", ""), json_get_text(held, "job", ""),
                        json_get_int(held, "stamp", 0), end_cause(held, job));
    json_put_int(request, "restart", json_get_int(held, "restart", 0));
    json_put_int(request, "ended", end_time(held, job));
    return change_run(site, request, error);
}

/*
 * The jobs in a refused job's way may have ended, with their releases still to come. Returns
 * whether one of them is suspended.
 */
static bool reconcile_holders(const struct site *site, const char *cluster,
                              const struct strlist *holders)
{
    json_object *ids = json_object_new_array();
    size_t length = strlen(cluster);
    struct job_list list = {0};
    bool any_is_suspended = false;

    for (size_t i = 0; i < holders->count && json_length(ids) < MAX_HOLDERS; i++)
        if (!strncmp(holders->items[i], cluster, length) && holders->items[i][length] == '/')
            json_push(ids, json_new_text(holders->items[i] + length + 1));
    json_object *runs = held_list(site, cluster, ids, NULL);
    for (size_t i = 0; i < json_length(runs); i++) {
        json_object *held = json_object_array_get_idx(runs, i);
        struct slurm_job job = {0};
        if (!held_id(held) || controller_load_job(held_id(held), &list, NULL) < 0)
            continue;
        job_list_find(&list, held_id(held), &job);
        any_is_suspended |= job.is_suspended;
        held_reconcile(site, held, &job, NULL);
    }
    job_list_free(&list);
    json_object_put(runs);
    return any_is_suspended;
}

/* Adds a text that was built in memory. NULL marks the request as incomplete, so it is not sent. */
static void put_built_text(json_object *request, const char *key, const char *text)
{
    json_object *value = NULL;

    if (text)
        value = json_new_text(text);
    json_put(request, key, value);
}

static void put_gpu_rails(json_object *request, const struct site *site,
                          const struct slurm_job *job, const struct shape *shape,
                          const struct strlist *hosts)
{
    struct buffer rails = {0};

    /* A job with no GPU is kept off the GPUs' rails, unless it names a number of rails. */
    if (job->gres_count == 0 && (shape->rails || !controller_node_has_gpus(hosts->items[0])))
        return;
    gpu_rails_list(site->gpu_hcas, hosts, job->gres, job->gres_count, &rails);
    if (rails.length) {
        char *text = buffer_take(&rails);
        put_built_text(request, "host_hcas", text);
        free(text);
    }
    buffer_free(&rails);
}

static int put_gpus(json_object *request, const struct slurm_job *job, const struct strlist *hosts,
                    struct error *error)
{
    json_object *totals = controller_count_gpus(hosts, error);
    struct buffer gpus = {0};

    if (!totals)
        return -1;
    gpu_rails_list_gpus(totals, hosts, job->gres, job->gres_count, &gpus);
    if (gpus.length) {
        char *text = buffer_take(&gpus);
        put_built_text(request, "host_gpus", text);
        free(text);
    }
    buffer_free(&gpus);
    json_object_put(totals);
    return 0;
}

static int put_hosts_by_rank(json_object *request, const struct slurm_job *job,
                             struct strlist *hosts, struct error *error)
{
    if (controller_sort_by_rank(job->partition, hosts, error) < 0)
        return -1;
    char *list = hostlist_compress((const char *const *)hosts->items, hosts->count);
    put_built_text(request, "hosts", list);
    free(list);
    return 0;
}

/* Adds what takes further questions to slurmctld: the GPUs' rails, and the order of the ranks. */
static int put_layout(json_object *request, const struct site *site, const struct slurm_job *job,
                      const struct shape *shape, struct error *error)
{
    bool names_rails = shape->hcas[0] || json_get_text(request, "host_hcas", NULL);
    bool needs_rails = !names_rails && (site->gpu_hcas || job->gres_count > 0);
    bool needs_order = shape->groups > 1 || shape->spare;
    struct strlist hosts = {0};
    int result = 0;

    if (!needs_rails && !needs_order)
        return 0;
    /* sharp_am says what is wrong with a bad list. */
    if (hostlist_expand(job->nodes, &hosts, NULL) < 0 || hosts.count == 0)
        return 0;
    if (needs_rails && site->gpu_hcas)
        put_gpu_rails(request, site, job, shape, &hosts);
    else if (needs_rails)
        result = put_gpus(request, job, &hosts, error);
    if (result == 0 && needs_order)
        result = put_hosts_by_rank(request, job, &hosts, error);
    strlist_free(&hosts);
    return result;
}

static void put_host_names(json_object *request, const struct slurm_job *job)
{
    struct strlist nodes = {0};
    struct buffer names = {0};

    if (hostlist_expand(job->nodes, &nodes, NULL) == 0 &&
        controller_host_names(&nodes, &names, NULL) == 0)
        json_put_text(request, "host_names", buffer_text(&names));
    json_put_bool(request, "knows_host_names", false);
    strlist_free(&nodes);
    buffer_free(&names);
}

/*
 * A first reserve is provisional: sharp_am does not record a refusal that slurmctld could show to
 * be wrong. That is one for a host that it does not know, or one that other jobs cause.
 */
static int reserve(const struct site *site, const struct slurm_job *job, const struct words *words,
                   json_object *request, struct error *error)
{
    struct client client = site_client(site, NULL);
    struct strlist holders = {0};
    struct verdict verdict;

    job_name_user(request);
    if (put_layout(request, site, job, &words->shape, error) < 0)
        return -1;
    json_put_bool(request, "provisional", true);
    json_put_bool(request, "knows_host_names", true);
    verdict_call(&client, json_object_get(request), 0, &verdict, &holders);
    if (verdict.provisional && !verdict.contended && !holders.count) {
        put_host_names(request, job);
        verdict_call(&client, json_object_get(request), 0, &verdict, &holders);
    }
    if (verdict.provisional) {
        bool any_is_suspended = reconcile_holders(site, job->cluster, &holders);
        json_put_bool(request, "holder_is_suspended", any_is_suspended);
        json_put_bool(request, "provisional", false);
        json_put_bool(request, "detached", words->need == NEED_WAIT);
        verdict_call(&client, json_object_get(request), 0, &verdict, NULL);
    }
    strlist_free(&holders);
    if (verdict.status == VERDICT_RELEARN)
        return RESERVE_MUST_RELEARN;
    if (verdict.status == VERDICT_UNAVAILABLE)
        return fail(error, "%s", verdict.message);
    return 0;
}

static int reserve_found_job(const struct site *site, const struct slurm_job *job, int64_t owner,
                             const struct words *words, int64_t stamp, struct error *error)
{
    if (owner >= 0 && job->uid != owner)
        return fail(error, "job %u belongs to another user", job->id);
    if (!job->holds_nodes)
        return fail(error, "Slurm is not running job %u", job->id);
    json_object *request = job_reserve_request(site, job, words, stamp);
    json_put_bool(request, "can_relearn", true);
    /* A daemon that has lost its state knows no NVLink domains until the nodes report again. */
    if (record_read_not_needed(job->comment, job->restart, &(struct verdict){0}))
        json_put_bool(request, "needs_no_trees", true);
    int result = reserve(site, job, words, request, error);
    json_object_put(request);
    return result;
}

int reserve_job(const struct site *site, uint32_t id, int64_t owner, const struct words *words,
                struct error *error)
{
    int64_t stamp = clock_wall_us(); /* before Slurm is asked, so that a later release wins */
    struct job_list list = {0};
    struct slurm_job job;

    int result = controller_find_job(id, &list, &job, error);
    if (result == 0)
        result = reserve_found_job(site, &job, owner, words, stamp, error);
    job_list_free(&list);
    return result;
}

/* The words that ask for a recorded grant again, on the same adapters where the record has them. */
static struct words words_of_record(const struct verdict *grant)
{
    struct words words = {.type_named = true,
                          .shape = {.groups = (unsigned)grant->groups,
                                    .cyclic = grant->cyclic,
                                    .ignores_nvlink = grant->ignores_nvlink,
                                    .spare = (unsigned)grant->asked_spare}};
    char *hcas = words.shape.hcas;
    /* Until the nodes report again, a storage adapter looks like a rail. */
    bool is_confined = grant->rails < grant->host_rails || grant->has_other_ports;

    if (!grant->is_for_any_type || strcmp(grant->type, "sat"))
        tree_type_parse(grant->type, &words.shape.type);
    if (*grant->asked_hcas)
        memcpy(hcas, grant->asked_hcas, sizeof words.shape.hcas);
    else if (is_confined && strlen(grant->hcas) < sizeof words.shape.hcas)
        memcpy(hcas, grant->hcas, sizeof words.shape.hcas);
    replace_all(hcas, ',', '+');
    if (!*hcas)
        words.shape.rails = (unsigned)grant->rails;
    return words;
}

/* A job that has shrunk may no longer divide as it did. As one group, it still has its adapters. */
static void fit_groups(struct shape *shape, unsigned node_count)
{
    if (shape->groups <= 1 || node_count <= shape->spare)
        return;
    unsigned working = node_count - shape->spare;
    if (working % shape->groups == 0 && working / shape->groups >= 2)
        return;
    shape->groups = 1;
    shape->cyclic = false;
}

/* Releases or shrinks the runs that Slurm has ended or shrunk. Adds the ids of those that go on. */
static int reconcile_runs(const struct site *site, json_object *runs, const struct job_list *list,
                          json_object *going_on, struct error *error)
{
    for (size_t i = 0; i < json_length(runs); i++) {
        json_object *held = json_object_array_get_idx(runs, i);
        struct slurm_job job = {0};
        if (!held_id(held))
            continue;
        job_list_find(list, held_id(held), &job);
        if (held_reconcile(site, held, &job, error) < 0)
            return -1;
        if (job.holds_nodes && held_is_current(held, &job))
            json_put_bool(going_on, json_get_text(held, "job", ""), true);
    }
    return 0;
}

static int relearn_job(const struct site *site, const struct slurm_job *job, int64_t stamp,
                       struct error *error)
{
    struct verdict grant;

    if (!job->holds_nodes || !recorder_read_grant(job, &grant))
        return 0;
    struct words words = words_of_record(&grant);
    fit_groups(&words.shape, job->node_count + grant.spares_used);
    json_object *request = job_reserve_request(site, job, &words, stamp);
    json_put_bool(request, "relearned", true);
    json_put_text(request, "grant", grant.grant);
    json_put_int(request, "spares_used", grant.spares_used);
    /* A daemon that has lost its state has yet to hear which rails are beside which GPUs. */
    if (*grant.host_hcas)
        json_put_text(request, "host_hcas", grant.host_hcas);
    int result = reserve(site, job, &words, request, error);
    json_object_put(request);
    return result;
}

int reserve_running_jobs(const struct site *site, const char *cluster, struct error *error)
{
    int64_t stamp = clock_wall_us();
    json_object *runs = held_list(site, cluster, NULL, error);
    struct job_list list = {0};
    struct slurm_job job;
    char id[16];

    if (!runs)
        return -1;
    json_object *going_on = json_object_new_object();
    int result = controller_load_all(true, &list, error);
    /* Ended jobs go first, since running ones may have their adapters by now. */
    if (result == 0)
        result = reconcile_runs(site, runs, &list, going_on, error);
    for (size_t i = 0; result == 0 && job_list_get(&list, i, &job); i++) {
        snprintf(id, sizeof id, "%u", job.id);
        if (!json_get_bool(going_on, id))
            result = relearn_job(site, &job, stamp, error);
    }
    job_list_free(&list);
    json_object_put(going_on);
    json_object_put(runs);
    return result;
}
