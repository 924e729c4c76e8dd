#include "cmd/whatif/planner.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <uthash.h>

#define KNOWN_KEYS "op, job, tenant, type, hosts, guids, rails, hcas, groups"

enum {
    MAX_NAME = 255
};

/* What makes two reserves the same, however their hosts are spelt. */
struct signature {
    char tenant[MAX_NAME + 1];
    struct shape shape;
    bool by_guids;
    uint64_t *nodes;
    size_t node_count;
};

struct planned_job {
    char name[MAX_NAME + 1];
    struct signature signature;
    struct holding *holding;
    UT_hash_handle hh;
};

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static int sign(struct signature *signature, const struct fabric *fabric, const char *tenant,
                const struct alloc_wish *wish)
{
    size_t count = wish->guids ? wish->guid_count : wish->hosts.count;
    uint64_t *nodes = calloc(count, sizeof *nodes);

    if (!nodes)
        return -1;
    *signature =
        (struct signature){.shape = wish->shape, .by_guids = wish->guids != NULL, .nodes = nodes};
    snprintf(signature->tenant, sizeof signature->tenant, "%s", tenant);
    for (size_t i = 0; i < count; i++)
        nodes[i] = wish->guids ? wish->guids[i] : fabric_find_host(fabric, wish->hosts.items[i]);
    /* The order matters only where it decides the groups. */
    if (wish->shape.groups <= 1)
        qsort(nodes, count, sizeof *nodes, by_value);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || nodes[i] != nodes[signature->node_count - 1])
            nodes[signature->node_count++] = nodes[i];
    return 0;
}

static bool signatures_equal(const struct signature *a, const struct signature *b)
{
    return !strcasecmp(a->tenant, b->tenant) && shape_equal(&a->shape, &b->shape) &&
           a->by_guids == b->by_guids && a->node_count == b->node_count &&
           !memcmp(a->nodes, b->nodes, a->node_count * sizeof *a->nodes);
}

static void free_job(struct planner *planner, struct planned_job *job)
{
    if (!job)
        return;
    allocator_release(planner->allocator, job->holding);
    free(job->signature.nodes);
    free(job);
}

void planner_deny(json_object *answer, enum reason reason, const char *message)
{
    struct refusal refusal = {.reason = reason};

    snprintf(refusal.message, sizeof refusal.message, "%s", message);
    refusal_put_json(answer, &refusal, REFUSAL_FULL);
}

static void put_grant(json_object *answer, const struct planned_job *job)
{
    json_put_text(answer, "status", "granted");
    json_put(answer, "trees", placement_trees_json(holding_placement(job->holding)));
}

const char *tenant_objection(const struct settings *settings, const char *tenant)
{
    return tenant_limit_for(&settings->tenant_entitled, tenant)
               ? NULL
               : "SHARP is switched off for this tenant";
}

/* Returns whether the planner has kept the job. */
static bool reserve_new(struct planner *planner, struct planned_job *job,
                        const struct alloc_wish *wish, json_object *answer)
{
    struct alloc_request request = alloc_wish_request(wish, job->name, job->signature.tenant);
    struct refusal refusal;

    request.not_entitled = tenant_objection(planner->settings, request.tenant);
    if (!(job->holding = allocator_reserve(planner->allocator, &request, &refusal))) {
        refusal_put_json(answer, &refusal, REFUSAL_FULL);
        refusal_free(&refusal);
        return false;
    }
    HASH_ADD_STR(planner->jobs, name, job);
    if (job->hh.tbl)
        put_grant(answer, job);
    else
        planner_deny(answer, REASON_DRIVER_ERROR, "out of memory");
    return job->hh.tbl != NULL;
}

static int reserve(struct planner *planner, const char *name, json_object *request,
                   json_object *answer, struct error *error)
{
    const char *tenant = "default";
    struct planned_job *earlier, *job;
    struct alloc_wish wish;

    if (json_read_text(request, "tenant", MAX_NAME, &tenant, error) < 0 ||
        alloc_wish_from_json(request, &wish, error) < 0)
        return -1;
    HASH_FIND_STR(planner->jobs, name, earlier);
    if (!(job = calloc(1, sizeof *job)) ||
        sign(&job->signature, planner->fabric, tenant, &wish) < 0) {
        planner_deny(answer, REASON_DRIVER_ERROR, "out of memory");
    } else if (!earlier) {
        snprintf(job->name, sizeof job->name, "%s", name);
        job = reserve_new(planner, job, &wish, answer) ? NULL : job;
    } else if (signatures_equal(&earlier->signature, &job->signature)) {
        put_grant(answer, earlier);
    } else {
        planner_deny(answer, REASON_BAD_REQUEST,
                     "the job holds trees for a different request; release it first");
    }
    free_job(planner, job);
    alloc_wish_free(&wish);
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
    static const char *const keys[] = {"op",    "job",   "tenant", "type",  "hosts",
                                       "guids", "rails", "hcas",   "groups"};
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
}
