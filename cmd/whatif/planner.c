#include "cmd/whatif/planner.h"

#include <stdio.h>
#include <stdlib.h>
#include <uthash.h>

#include "common/tenant.h"

#define KNOWN_KEYS "op, job, tenant, type, hosts, guids, rails, hcas, groups, cyclic, spare"

enum {
    MAX_NAME = 255
};

struct planned_job {
    char name[MAX_NAME + 1], tenant[MAX_NAME + 1];
    struct alloc_wish wish;
    struct holding *holding;
    struct refusal fallback;
    UT_hash_handle hh;
};

static struct alloc_request request_of(const struct planned_job *job)
{
    const struct alloc_wish *wish = &job->wish;

    return (struct alloc_request){.holder = {.job = job->name, .tenant = job->tenant},
                                  .shape = wish->shape,
                                  .hosts = wish->guids ? NULL : &wish->hosts,
                                  .guids = wish->guids,
                                  .guid_count = wish->guid_count};
}

static void free_job(struct planner *planner, struct planned_job *job)
{
    if (!job)
        return;
    allocator_release(planner->offline.policy.allocator, job->holding);
    alloc_wish_free(&job->wish);
    refusal_free(&job->fallback);
    free(job);
}

/* A plan has no clusters, so the jobs in the way go by their names alone. */
static void put_refusal(json_object *answer, const struct refusal *refusal)
{
    json_object *holders = json_object_new_array();

    for (size_t i = 0; i < refusal->holders.count; i++)
        json_push(holders, json_new_text(job_name_id(refusal->holders.items[i])));
    json_put_text(answer, "status", "denied");
    json_put_text(answer, "reason", reason_word(refusal->reason));
    json_put_text(answer, "message", refusal->message);
    json_put(answer, "holders", holders);
}

void planner_deny(json_object *answer, enum reason reason, const char *message)
{
    struct refusal refusal = {.reason = reason};

    snprintf(refusal.message, sizeof refusal.message, "%s", message);
    put_refusal(answer, &refusal);
}

static void put_grant(json_object *answer, const struct planned_job *job)
{
    json_put_text(answer, "status", "granted");
    json_put(answer, "trees", placement_trees_json(holding_placement(job->holding)));
    placement_put_groups(answer, holding_placement(job->holding));
    refusal_put_fallback(answer, &job->fallback, REFUSAL_FULL);
}

/* Returns whether the planner has kept the job. */
static bool reserve_new(struct planner *planner, struct planned_job *job, json_object *answer)
{
    struct alloc_request request = request_of(job);

    if (!(job->holding = policy_reserve(&planner->offline.policy, &request, &job->fallback))) {
        put_refusal(answer, &job->fallback);
        return false;
    }
    HASH_ADD_STR(planner->jobs, name, job);
    if (job->hh.tbl)
        put_grant(answer, job);
    else
        planner_deny(answer, REASON_DRIVER_ERROR, "out of memory");
    return job->hh.tbl != NULL;
}

static void repeat(const struct planner *planner, const struct planned_job *earlier,
                   const struct planned_job *job, json_object *answer)
{
    struct alloc_request first = request_of(earlier), second = request_of(job);
    int same = tenant_equal(earlier->tenant, job->tenant)
                   ? requests_are_equal(planner->offline.policy.fabric, &first, &second)
                   : 0;

    if (same > 0)
        put_grant(answer, earlier);
    else if (same < 0)
        planner_deny(answer, REASON_DRIVER_ERROR, "out of memory");
    else
        planner_deny(answer, REASON_BAD_REQUEST,
                     "the job holds trees for a different request; release it first");
}

static void settle_type(const struct planner *planner, json_object *request, struct shape *shape)
{
    struct words words = {.shape = *shape,
                          .type_named = json_object_object_get_ex(request, "type", NULL)};

    words_settle_type(&words, planner->offline.policy.settings);
    *shape = words.shape;
}

static int reserve(struct planner *planner, const char *name, json_object *request,
                   json_object *answer, struct error *error)
{
    const char *tenant = "default";
    struct planned_job *earlier, *job = calloc(1, sizeof *job);

    if (!job) {
        planner_deny(answer, REASON_DRIVER_ERROR, "out of memory");
        return 0;
    }
    if (json_read_text(request, "tenant", MAX_NAME, &tenant, error) < 0 ||
        alloc_wish_from_json(request, &job->wish, error) < 0) {
        free(job);
        return -1;
    }
    settle_type(planner, request, &job->wish.shape);
    snprintf(job->name, sizeof job->name, "%s", name);
    snprintf(job->tenant, sizeof job->tenant, "%s", tenant);
    HASH_FIND_STR(planner->jobs, name, earlier);
    if (earlier)
        repeat(planner, earlier, job, answer);
    if (earlier || !reserve_new(planner, job, answer))
        free_job(planner, job);
    return 0;
}

static void release(struct planner *planner, const char *name, json_object *answer)
{
    struct planned_job *job;

    HASH_FIND_STR(planner->jobs, name, job);
    if (job)
        HASH_DEL(planner->jobs, job);
    free_job(planner, job);
    json_put_text(answer, "status", "released");
}

/* A misspelt key would otherwise change the answer in silence. */
static int check_keys(json_object *request, struct error *error)
{
    static const char *const keys[] = {"op",    "job",  "tenant", "type",   "hosts", "guids",
                                       "rails", "hcas", "groups", "cyclic", "spare"};
    struct json_object_iterator at = json_object_iter_begin(request);
    struct json_object_iterator end = json_object_iter_end(request);

    for (; !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        const char *key = json_object_iter_peek_name(&at);
        size_t i = 0;
        while (i < COUNT_OF(keys) && strcmp(keys[i], key))
            i++;
        if (i == COUNT_OF(keys))
            return fail(error, "unknown key \"%.40s\" (known keys: " KNOWN_KEYS ")", key);
    }
    return 0;
}

int planner_answer(struct planner *planner, json_object *request, json_object *answer,
                   struct error *error)
{
    const char *name = "";

    if (json_read_text(request, "job", MAX_NAME, &name, error) < 0)
        return -1;
    if (!*name)
        return fail(error, "a request needs a \"job\"");
    json_put_text(answer, "job", name);
    if (check_keys(request, error) < 0)
        return -1;
    if (json_has_text(request, "op", "reserve"))
        return reserve(planner, name, request, answer, error);
    if (!json_has_text(request, "op", "release"))
        return fail(error, "\"op\" must be reserve or release");
    release(planner, name, answer);
    return 0;
}

void planner_free(struct planner *planner)
{
    struct planned_job *job = planner->jobs;

    HASH_CLEAR(hh, planner->jobs);
    while (job) {
        struct planned_job *next = job->hh.next;
        free_job(planner, job);
        job = next;
    }
    offline_close(&planner->offline);
}
