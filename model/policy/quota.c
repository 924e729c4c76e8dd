#include "model/policy/quota.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/buffer.h"
#include "common/tenant.h"
#include "model/policy/accounts.h"

#define UNLIMITED INT64_MAX

struct limit {
    char label[LIMIT_LABEL_SIZE]; /* whose it is, as the subject of a sentence */
    int64_t max_jobs, max_trees;
    /* It counts the jobs that match every one of these that is set. */
    const char *tenant;
    const char *subtree; /* an account, and those below it */
    const char *account, *user, *partition, *qos;
    json_object *qos_partitions; /* whose jobs are under the QOS whichever they named */
    const struct reservation *reservation;
    bool is_slurms; /* set with sacctmgr, and so for one cluster only */
};

struct taken {
    int64_t jobs, trees;
    int64_t waiting_jobs, waiting_trees;
};

/* A walk over a job's limits. `visit` returns true to end it. */
struct walk {
    const struct decision *decision;
    const struct queue_claim *claims;
    bool (*visit)(struct walk *walk, const struct limit *limit, const struct taken *usage);
    struct allowance allowance;
    struct limit passed;
    struct taken usage;
};

static bool has_qos(const struct holder *holder, const char *qos, json_object *partitions)
{
    for (size_t i = 0; i < json_length(partitions); i++) {
        const char *partition = json_as_text(json_object_array_get_idx(partitions, i));
        if (partition && !strcmp(partition, holder->partition))
            return true;
    }
    return !strcasecmp(holder->qos, qos);
}

static bool differs(const char *wanted, const char *name)
{
    return wanted && strcasecmp(wanted, name);
}

static bool covers(const struct decision *decision, const struct limit *limit,
                   const struct holder *holder)
{
    const char *cluster = decision->request.holder.cluster;

    if ((limit->tenant && !tenant_equal(limit->tenant, holder->tenant)) ||
        differs(limit->account, holder->account) || differs(limit->user, holder->user) ||
        differs(limit->partition, holder->partition) ||
        (limit->qos && !has_qos(holder, limit->qos, limit->qos_partitions)) ||
        (limit->is_slurms && *cluster && strcmp(cluster, holder->cluster)))
        return false;
    return !limit->subtree ||
           account_is_under(accounts_of_cluster(decision->policy->accounts, holder->cluster),
                            limit->is_slurms ? holder->account : holder->tenant, limit->subtree);
}

/* Returns -1 if the holding is not under the limit. */
static int64_t trees_under(const struct decision *decision, const struct limit *limit,
                           const struct holding *holding)
{
    const struct placement *placement = holding_placement(holding);

    if (!limit->reservation)
        return covers(decision, limit, holding_holder(holding)) ? (int64_t)placement->tree_count
                                                                : -1;
    int64_t trees = reserved_trees(decision->policy->tenancy, limit->reservation, placement);
    return trees ? trees : -1;
}

static bool visit(struct walk *walk, const struct limit *limit)
{
    const struct decision *decision = walk->decision;
    struct taken usage = {0};

    if (limit->max_jobs == UNLIMITED && limit->max_trees == UNLIMITED)
        return false;
    for (const struct holding *holding = NULL;
         (holding = allocator_next_holding(decision->policy->allocator, holding));) {
        int64_t trees = trees_under(decision, limit, holding);
        usage.jobs += trees >= 0;
        usage.trees += trees >= 0 ? trees : 0;
    }
    for (const struct queue_claim *claim = walk->claims; claim; claim = claim->next) {
        if (*claim->limit ? !strcmp(claim->limit, limit->label)
                          : !limit->reservation && covers(decision, limit, &claim->holder)) {
            usage.waiting_jobs++;
            usage.waiting_trees += claim->trees;
        }
    }
    return walk->visit(walk, limit, &usage);
}

/* In the settings, 0 is no limit. */
static int64_t setting_limit(const int64_t *value)
{
    return value && *value > 0 ? *value : UNLIMITED;
}

/* A value that names an account covers those below it. The one that names nobody is for each. */
static bool visit_settings(struct walk *walk, json_object *accounts)
{
    const struct settings *settings = walk->decision->policy->settings;
    const struct tenant_limit *jobs = &settings->tenant_max_jobs;
    const struct tenant_limit *trees = &settings->app_resources_default_limit;
    const char *tenant = walk->decision->tenant;
    struct limit own = {
        .tenant = tenant,
        .max_jobs = setting_limit(tenant_limit_named(jobs, tenant) ? NULL : &jobs->everyone),
        .max_trees = setting_limit(tenant_limit_named(trees, tenant) ? NULL : &trees->everyone)};

    if (settings->tenant_source != TENANT_BY_ACCOUNT)
        accounts = NULL;
    snprintf(own.label, sizeof own.label, "%.100s", tenant);
    if (!accounts) {
        own.max_jobs = setting_limit(&(int64_t){tenant_limit_for(jobs, tenant)});
        own.max_trees = setting_limit(&(int64_t){tenant_limit_for(trees, tenant)});
    }
    if (visit(walk, &own))
        return true;
    for (const char *name = accounts ? tenant : NULL; name; name = account_parent(accounts, name)) {
        struct limit named = {.subtree = name,
                              .max_jobs = setting_limit(tenant_limit_named(jobs, name)),
                              .max_trees = setting_limit(tenant_limit_named(trees, name))};
        snprintf(named.label, sizeof named.label, "%.100s", name);
        if (visit(walk, &named))
            return true;
    }
    return false;
}

static bool visit_slurms(struct walk *walk, struct limit limit, int64_t max_jobs)
{
    char *at = limit.label, *end = at + sizeof limit.label;

    if (max_jobs < 0)
        return false;
    limit.is_slurms = true;
    limit.max_jobs = max_jobs;
    limit.max_trees = UNLIMITED;
    if (limit.user)
        at += snprintf(at, (size_t)(end - at), "user %.50s in ", limit.user);
    if (limit.partition)
        at += snprintf(at, (size_t)(end - at), "partition %.50s of ", limit.partition);
    if (limit.account || limit.subtree)
        at += snprintf(at, (size_t)(end - at), "account %.50s%s",
                       limit.account ? limit.account : limit.subtree, limit.qos ? " in " : "");
    if (limit.qos)
        snprintf(at, (size_t)(end - at), "QOS %.50s", limit.qos);
    return visit(walk, &limit);
}

static bool visit_associations(struct walk *walk, json_object *accounts)
{
    const struct holder *holder = &walk->decision->request.holder;
    struct limit limit = {.account = holder->account, .user = holder->user};

    if (visit_slurms(walk, limit, association_max_jobs(accounts, limit.account, limit.user, NULL)))
        return true;
    limit.partition = holder->partition;
    if (visit_slurms(walk, limit,
                     association_max_jobs(accounts, limit.account, limit.user, limit.partition)))
        return true;
    for (const char *name = holder->account; name; name = account_parent(accounts, name))
        if (visit_slurms(walk, (struct limit){.subtree = name},
                         association_max_jobs(accounts, name, NULL, NULL)))
            return true;
    return false;
}

static bool visit_qos(struct walk *walk, json_object *all)
{
    const struct holder *holder = &walk->decision->request.holder;

    if (!all)
        return false;
    json_object_object_foreach(all, name, qos) {
        struct limit whole = {.qos = name,
                              .qos_partitions = json_get(qos, "partitions", json_type_array)};
        if (!has_qos(holder, name, whole.qos_partitions))
            continue;
        struct limit of_user = whole, of_account = whole;
        of_user.user = holder->user;
        of_account.account = holder->account;
        if (visit_slurms(walk, of_user, json_get_int(qos, "jobs_per_user", -1)) ||
            visit_slurms(walk, of_account, json_get_int(qos, "jobs_per_account", -1)) ||
            visit_slurms(walk, whole, json_get_int(qos, "jobs", -1)))
            return true;
    }
    return false;
}

static bool visit_all(struct walk *walk)
{
    const struct decision *decision = walk->decision;
    const struct reservation *reservation = decision->entitlement.owner.reservation;
    json_object *accounts =
        accounts_of_cluster(decision->policy->accounts, decision->request.holder.cluster);

    if (visit_settings(walk, accounts) ||
        (accounts && (visit_associations(walk, accounts) ||
                      visit_qos(walk, json_get(accounts, "qos", json_type_object)))))
        return true;
    if (!reservation)
        return false;
    struct limit limit = {.reservation = reservation,
                          .max_jobs = UNLIMITED,
                          .max_trees = setting_limit(&reservation->max_trees)};
    snprintf(limit.label, sizeof limit.label, "reservation %s", reservation->id);
    return visit(walk, &limit);
}

static int64_t trees_left(const struct limit *limit, const struct taken *usage)
{
    return usage->jobs + usage->waiting_jobs >= limit->max_jobs
               ? 0
               : limit->max_trees - usage->trees - usage->waiting_trees;
}

static bool narrow_allowance(struct walk *walk, const struct limit *limit,
                             const struct taken *usage)
{
    int64_t now = trees_left(limit, usage), when_idle = trees_left(limit, &(struct taken){0});

    if (now < walk->allowance.now)
        walk->allowance.now = now;
    if (when_idle < walk->allowance.when_idle)
        walk->allowance.when_idle = when_idle;
    return false;
}

struct allowance limits_allowance(const struct decision *decision, const struct queue_claim *claims)
{
    struct walk walk = {.decision = decision,
                        .claims = claims,
                        .visit = narrow_allowance,
                        .allowance = {UNLIMITED, UNLIMITED}};

    visit_all(&walk);
    return walk.allowance;
}

static bool stop_if_passed(struct walk *walk, const struct limit *limit, const struct taken *usage)
{
    walk->passed = *limit;
    walk->usage = *usage;
    return trees_left(limit, usage) < walk->decision->proposal.trees_needed;
}

static void say_usage(const struct walk *walk, struct buffer *text)
{
    const struct limit *limit = &walk->passed;
    const struct taken *usage = &walk->usage;
    bool of_jobs = usage->jobs + usage->waiting_jobs >= limit->max_jobs;
    int64_t held = of_jobs ? usage->jobs : usage->trees;

    if (limit->subtree && !limit->is_slurms && strcasecmp(limit->subtree, walk->decision->tenant))
        buffer_printf(text, ", with the accounts below it,");
    buffer_printf(text, " holds %" PRId64 " %s%s (limit %" PRId64 "%s)", held,
                  of_jobs ? "job" : "tree", held == 1 ? "" : "s",
                  of_jobs ? limit->max_jobs : limit->max_trees,
                  limit->is_slurms ? ", set in Slurm on the licence sharp" : "");
    if (!of_jobs)
        buffer_printf(text, ", and this job needs %" PRId64, walk->decision->proposal.trees_needed);
    if (usage->waiting_jobs)
        buffer_printf(text, "; %" PRId64 " more wait%s ahead of this one", usage->waiting_jobs,
                      usage->waiting_jobs == 1 ? "s" : "");
}

bool limits_explain(struct decision *decision, const struct queue_claim *claims)
{
    struct walk walk = {.decision = decision, .claims = claims, .visit = stop_if_passed};
    struct refusal *refusal = &decision->proposal.refusal;
    struct buffer rest = {0};

    if (!visit_all(&walk))
        return false;
    say_usage(&walk, &rest);
    buffer_printf(&rest, "%s", refusal->message);
    memcpy(decision->limit, walk.passed.label, sizeof decision->limit);
    bool contended = refusal->contended, whole = !rest.failed;
    refusal_set(refusal, REASON_TENANT_LIMIT, walk.passed.label);
    refusal->contended = contended;
    if (walk.passed.reservation) /* its name may be another tenant's */
        snprintf(refusal->tenant_message, sizeof refusal->tenant_message, "the hosts' reservation");
    refusal_append(refusal, buffer_text(&rest));
    buffer_free(&rest);
    for (const struct holding *holding = NULL;
         whole && (holding = allocator_next_holding(decision->policy->allocator, holding));)
        if (trees_under(decision, &walk.passed, holding) >= 0)
            whole = refusal_blame(refusal, &decision->request.holder, holding_holder(holding)) == 0;
    if (!whole)
        refusal_set(refusal, REASON_DRIVER_ERROR, "out of memory");
    return true;
}
