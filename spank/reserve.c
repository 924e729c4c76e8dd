#include "spank/reserve.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/number.h"
#include "spank/comment.h"
#include "spank/gpu_rails.h"
#include "spank/reconcile.h"

enum {
    MAX_HOLDS = 10
};

static void put_user(json_object *request, const struct slurm_job *job)
{
    struct passwd entry, *found = NULL;
    char space[4096];

    if (!job->user)
        getpwuid_r(job->uid, &entry, space, sizeof space, &found);
    if (!job->user && !found)
        snprintf(space, sizeof space, "%u", job->uid);
    json_put_int(request, "uid", job->uid);
    json_put_text(request, "user", job->user ? job->user : found ? found->pw_name : space);
}

/* Only groups and spares depend on the order of the hosts. */
static int put_hosts(json_object *request, const struct site *site, const struct slurm_job *job,
                     const struct shape *shape, struct error *error)
{
    bool needs_rails = site->gpu_hcas && !shape->hcas[0],
         needs_order = shape->groups > 1 || shape->spare;
    struct strlist hosts = {0};
    struct buffer rails = {0};

    json_put_text(request, "hosts", job->nodes);
    /* sharp_am says what is wrong with a bad list. */
    if ((!needs_rails && !needs_order) || hostlist_expand(job->nodes, &hosts, NULL) < 0 ||
        !hosts.count)
        return 0;
    if (needs_rails &&
        (job->gres_count || (!shape->rails && controller_node_has_gpus(hosts.items[0]))))
        gpu_rails_list(site->gpu_hcas, &hosts, job->gres, job->gres_count, &rails);
    if (rails.length)
        json_put(request, "host_hcas", rails.failed ? NULL : json_new_text(buffer_text(&rails)));
    int result = needs_order ? controller_sort_by_rank(job->partition, &hosts, error) : 0;
    if (needs_order) {
        char *list = hostlist_compress((const char *const *)hosts.items, hosts.count);
        json_put(request, "hosts", list ? json_new_text(list) : NULL);
        free(list);
    }
    buffer_free(&rails);
    strlist_free(&hosts);
    return result;
}

/* NULL on failure. */
static json_object *reserve_request(const struct site *site, const struct slurm_job *job,
                                    const struct words *words, int64_t stamp, struct error *error)
{
    json_object *request = request_new("reserve");
    char id[16];

    snprintf(id, sizeof id, "%" PRIu32, job->id);
    json_put_text(request, "cluster", job->cluster);
    json_put_text(request, "job", id);
    json_put_text(request, "alias", *job->alias ? job->alias : NULL);
    json_put_int(request, "restart", job->restart);
    json_put_int(request, "stamp", stamp);
    put_user(request, job);
    json_put_text(request, "account", job->account);
    json_put_text(request, "partition", job->partition);
    json_put_text(request, "qos", job->qos);
    json_put_int(request, "priority", job->priority);
    json_put_int(request, "submitted", job->submitted);
    json_put_int(request, "ends", job->ends);
    if (put_hosts(request, site, job, &words->shape, error) == 0)
        return request;
    json_object_put(request);
    return NULL;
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

static bool record(const struct site *site, const struct slurm_job *job,
                   const struct verdict *verdict, enum fate fate, struct attempts attempts)
{
    if (!site->admin_comment || verdict->status == VERDICT_NONE ||
        verdict->status > VERDICT_UNAVAILABLE)
        return false;
    attempts.max_requeues = site->max_requeues;
    char *comment = comment_with_verdict(job->comment, verdict, fate, attempts);
    bool recorded = comment && ((job->comment && !strcmp(comment, job->comment)) ||
                                controller_set_comment(job->id, comment, NULL) == 0);
    free(comment);
    return recorded;
}

/* Asks for a provisional verdict, and tells sharp_am what it turns out to need from Slurm. */
static void try_reserve(const struct site *site, const struct slurm_job *job,
                        const struct words *words, json_object *request, struct verdict *verdict,
                        struct strlist *holders)
{
    struct error error;

    json_put_bool(request, "provisional", true);
    json_put_bool(request, "knows_host_names", true);
    json_put_bool(request, "can_relearn", !json_get_bool(request, "relearned"));
    verdict_call(site, words, json_object_get(request), verdict, holders);
    json_put_bool(request, "can_relearn", false);
    if (verdict->status == VERDICT_RELEARN && jobs_relearn(site, job->cluster, &error) < 0)
        verdict_set_unavailable(
            verdict, "sharp_am has a new state, and cannot learn of the running jobs: %s",
            error.text);
    else if (verdict->status == VERDICT_RELEARN)
        verdict_call(site, words, json_object_get(request), verdict, holders);
    /* An observed job is not told the reason. */
    if (verdict->provisional && !verdict->contended && !holders->count) {
        put_host_names(request, job);
        verdict_call(site, words, json_object_get(request), verdict, holders);
    }
}

static void reserve(const struct site *site, const struct slurm_job *job, const struct words *words,
                    json_object *request, bool waits_here, struct verdict *verdict)
{
    struct strlist holders = {0};
    struct reconciled found = {0};
    int64_t wait_ms = site_wait_ms(site, words);

    try_reserve(site, job, words, request, verdict, &holders);
    if (verdict->provisional) {
        reconcile(site, job->cluster, &holders, &found, NULL);
        if (wait_ms)
            record(site, job, verdict, FATE_WAITS, comment_attempts(job->comment));
    }
    if (verdict->provisional && wait_ms && !waits_here) {
        *verdict = (struct verdict){.status = VERDICT_NONE};
    } else if (verdict->provisional) {
        json_put_bool(request, "provisional", false);
        json_put_bool(request, "holder_is_suspended", found.any_suspended);
        json_put_int(request, "wait_ms", wait_ms);
        verdict_call(site, words, json_object_get(request), verdict, NULL);
    }
    strlist_free(&holders);
    json_object_put(request);
}

void job_reserve(const struct site *site, const struct slurm_job *job, const struct words *asked,
                 int64_t stamp, bool waits_here, struct verdict *verdict)
{
    struct words words = *asked;
    struct error error;

    json_object *request = reserve_request(site, job, &words, stamp, &error);
    if (request)
        reserve(site, job, &words, request, waits_here, verdict);
    else
        verdict_set_unavailable(verdict, "%s", error.text);
}

/* The words that ask for a recorded grant again, on the same adapters where the record has them. */
static struct words words_of_record(const struct verdict *grant)
{
    struct words words = {.type_named = true,
                          .shape = {.groups = (unsigned)grant->groups,
                                    .cyclic = grant->cyclic,
                                    .spare = (unsigned)grant->asked_spare}};
    char *hcas = words.shape.hcas;

    tree_type_parse(grant->type, &words.shape.type);
    if (*grant->asked_hcas)
        memcpy(hcas, grant->asked_hcas, sizeof words.shape.hcas);
    else if (grant->rails < grant->host_rails && strlen(grant->hcas) < sizeof words.shape.hcas)
        memcpy(hcas, grant->hcas, sizeof words.shape.hcas);
    for (char *comma = hcas; (comma = strchr(comma, ','));)
        *comma = '+';
    words.shape.rails = *hcas ? 0 : (unsigned)grant->rails;
    return words;
}

int accounts_send(const struct site *site, const char *cluster, json_object *accounts,
                  struct error *error)
{
    struct client client = site_client(site, NULL);
    json_object *request = request_new("set_accounts");

    json_put_text(request, "cluster", cluster);
    json_put(request, "accounts", accounts);
    json_object *reply = client_call(&client, request, 1000 * site->reserve_timeout, error);
    json_object_put(reply);
    return reply ? 0 : -1;
}

int jobs_relearn(const struct site *site, const char *cluster, struct error *error)
{
    int64_t stamp = clock_wall_us();
    struct job_list list = {0};
    struct slurm_job job;
    struct verdict verdict;
    int result = controller_load_all(true, &list, error);

    for (size_t i = 0; result == 0 && job_list_get(&list, i, &job); i++) {
        if (!job.holds_nodes || !comment_read_grant(job.comment, job.restart, &verdict))
            continue;
        struct words words = words_of_record(&verdict);
        json_object *request = reserve_request(site, &job, &words, stamp, error);
        json_put_bool(request, "relearned", true);
        if (request)
            reserve(site, &job, &words, request, true, &verdict);
        if (!request || verdict.status == VERDICT_UNAVAILABLE)
            result = request ? fail(error, "%s", verdict.message) : -1;
    }
    job_list_free(&list);
    json_object *accounts = result == 0 ? controller_accounts(error) : NULL;
    return accounts ? accounts_send(site, cluster, accounts, error) : -1;
}

int jobs_release_held(struct error *error)
{
    struct job_list list = {0};
    struct slurm_job job;
    int released = controller_load_all(false, &list, error);

    for (size_t i = 0; released >= 0 && job_list_get(&list, i, &job); i++) {
        if (!job.is_pending || !comment_says_held(job.comment) ||
            (job.priority == 0 && controller_release_hold(job.id, NULL) < 0))
            continue;
        char *comment =
            comment_with_note(job.comment, "sharp_am is back, and the job may start again");
        if (comment)
            controller_set_comment(job.id, comment, NULL);
        free(comment);
        released++;
    }
    job_list_free(&list);
    return released;
}

bool job_conclude(const struct site *site, const struct slurm_job *job, const struct words *words,
                  const struct verdict *verdict)
{
    struct attempts attempts = comment_attempts(job->comment), held = attempts;
    bool stops = verdict_stops(verdict, words), is_outage = verdict->status == VERDICT_UNAVAILABLE;

    /* A node that alone cannot reach sharp_am would have its job held and released for ever. */
    if (stops && is_outage && site->hold_in_outage && job->can_requeue &&
        held.holds++ < MAX_HOLDS && record(site, job, verdict, FATE_HELD, held) &&
        controller_hold(job->id, NULL) == 0)
        return true;
    bool may_go_better = is_outage || (site_lets_wait(site, words) && verdict->contended);
    bool due = stops && may_go_better && job->can_requeue && attempts.requeues < site->max_requeues;
    attempts.requeues += due;
    /* Requeues are counted only in the comment, so an unrecorded one could repeat for ever. */
    return record(site, job, verdict, stops ? FATE_STOPS : FATE_RUNS, attempts) && due;
}

void job_requeue_if_due(const struct site *site, uint32_t id, const struct words *words,
                        const struct verdict *verdict)
{
    struct job_list list = {0};
    struct slurm_job job;

    if (controller_find_job(id, &list, &job, NULL) == 0 && job.holds_nodes &&
        job_conclude(site, &job, words, verdict))
        controller_requeue(id);
    job_list_free(&list);
}

static int reserve_found(const struct site *site, const struct slurm_job *job, int64_t owner,
                         const struct words *words, int64_t stamp, struct error *error)
{
    struct verdict verdict;

    if (owner >= 0 && job->uid != owner)
        return fail(error, "job %u belongs to another user", job->id);
    if (!job->holds_nodes)
        return fail(error, "Slurm is not running job %u", job->id);
    job_reserve(site, job, words, stamp, true, &verdict);
    /* A second try, with other words or after a shrink, is not the job's verdict. */
    if (!verdict.conflict)
        record(site, job, &verdict, FATE_RUNS, comment_attempts(job->comment));
    return verdict.status == VERDICT_UNAVAILABLE ? fail(error, "%s", verdict.message) : 0;
}

int job_look_up_and_reserve(const struct site *site, uint32_t id, int64_t owner,
                            const struct words *words, char *cluster, size_t size,
                            struct error *error)
{
    int64_t stamp = clock_wall_us(); /* before Slurm is asked, so that a later release wins */
    struct job_list list = {0};
    struct slurm_job job;
    int result = controller_find_job(id, &list, &job, error);

    if (result == 0) {
        snprintf(cluster, size, "%s", job.cluster);
        result = reserve_found(site, &job, owner, words, stamp, error);
    }
    job_list_free(&list);
    return result;
}

bool job_read_grant(uint32_t id, struct verdict *grant)
{
    struct job_list list = {0};
    struct slurm_job job;
    bool found = controller_find_job(id, &list, &job, NULL) == 0 &&
                 comment_read_grant(job.comment, job.restart, grant);

    job_list_free(&list);
    return found;
}

bool job_components_have_verdicts(uint32_t leader)
{
    struct job_list list = {0};
    struct slurm_job job;
    bool found = false;

    controller_load_job(leader, &list, NULL);
    for (size_t i = 0; job_list_get(&list, i, &job); i++)
        found |= comment_has_verdict(job.comment);
    job_list_free(&list);
    return found;
}

bool job_other_component_stops(uint32_t leader, char *why, size_t size)
{
    struct job_list list = {0};
    struct slurm_job job;
    bool stops = false;

    controller_load_job(leader, &list, NULL);
    for (size_t i = 0; !stops && job_list_get(&list, i, &job); i++)
        stops = job.id != leader && comment_read_stop(job.comment, why, size);
    job_list_free(&list);
    return stops;
}
