#include "model/policy/quota.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/buffer.h"
#include "common/tenant.h"
#include "model/policy/accounts.h"

#define UNLIMITED INT64_MAX
#define SUM_BITS 64

/* One limit on jobs or trees, from the settings, from Slurm or from a reservation. */
struct limit {
    char label[LIMIT_LABEL_SIZE]; /* whose limit it is, worded as the subject of a refusal */
    int64_t max_jobs, max_trees;
    bool is_from_slurm;  /* it was set with sacctmgr */
    bool is_per_cluster; /* only the jobs of the asker's cluster count */

    /* A job counts against the limit if it matches each of these that is not NULL. */
    const char *tenant;
    const char *subtree; /* an account and its descendants */
    const char *account, *user, *partition, *qos;
    json_object *qos_partitions; /* the partitions that have `qos` as their partition QOS */
    const struct reservation *reservation;
    bool is_of_plain_association; /* it omits partitions where the user has another association */
};

/* How much of a limit is held by grants, and how much is claimed by jobs that wait ahead. */
struct taken {
    int64_t jobs, trees;
    int64_t waiting_jobs, waiting_trees;
    const struct holding *last; /* of the grants */
};

/* A limit that a job would exceed, and how much must be given back under it. */
struct excess {
    struct limit limit;
    int64_t jobs, trees;
    bool has_waiting;                       /* so it can also lessen without any job's end */
    uint64_t sizes_judged, sizes_that_help; /* bit N is for a job with N trees */
};

/*
 * An iteration over all the limits that apply to a job. The callback returns true to stop it, and
 * each visit function below returns true if it has been stopped.
 */
struct walk {
    const struct decision *decision;
    const struct queue_claim *claims;
    bool (*callback)(struct walk *walk, const struct limit *limit, const struct taken *usage);

    struct allowance allowance; /* the result of narrow_allowance() */
    struct limit exceeded;      /* the result of stop_if_exceeded() */
    struct taken usage;         /* the usage of that limit */
    struct excess *excesses;    /* the result of note_excess() */
    size_t excess_count;
    bool out_of_memory;
};

static bool runs_in_one_of(const struct holder *holder, json_object *partitions)
{
    for (size_t i = 0; i < json_length(partitions); i++) {
        const char *partition = json_as_text(json_object_array_get_idx(partitions, i));
        if (partition && !strcmp(partition, holder->partition))
            return true;
    }
    return false;
}

/* A job is under a QOS if it asked for it, or runs in one of the QOS's partitions. */
static bool has_qos(const struct holder *holder, const char *qos, json_object *partitions)
{
    return !strcasecmp(holder->qos, qos) || runs_in_one_of(holder, partitions);
}

/* A job has one association: the user's for its partition if there is one, else the plain one. */
static bool has_partition_association(json_object *accounts, const struct holder *holder)
{
    return association_max_jobs(accounts, holder->account, holder->user, holder->partition) >= 0;
}

/* A NULL filter matches every name. */
static bool matches(const char *filter, const char *name)
{
    return !filter || strcasecmp(filter, name) == 0;
}

/* Returns true if the holder's job counts against the limit, which must not be a reservation's. */
static bool covers(const struct decision *decision, const struct limit *limit,
                   const struct holder *holder)
{
    const char *cluster = decision->request.holder.cluster;

    if (limit->tenant && !tenant_equal(limit->tenant, holder->tenant))
        return false;
    if (!matches(limit->account, holder->account) || !matches(limit->user, holder->user) ||
        !matches(limit->partition, holder->partition))
        return false;
    if (limit->qos && !has_qos(holder, limit->qos, limit->qos_partitions))
        return false;
    if (limit->is_per_cluster && *cluster && strcmp(cluster, holder->cluster) != 0)
        return false;
    if (!limit->subtree && !limit->is_of_plain_association)
        return true;

    json_object *accounts = accounts_of_cluster(decision->policy->accounts, holder->cluster);
    if (limit->is_of_plain_association)
        return !has_partition_association(accounts, holder);

    const char *account = limit->is_from_slurm ? holder->account : holder->tenant;
    return account_is_under(accounts, account, limit->subtree);
}

/* Returns how many of the holding's trees count against the limit, or -1 if it does not apply. */
static int64_t trees_under(const struct decision *decision, const struct limit *limit,
                           const struct holding *holding)
{
    const struct placement *placement = holding_placement(holding);

    if (limit->reservation) {
        int64_t trees = reserved_trees(decision->policy->tenancy, limit->reservation, placement);

        if (trees == 0)
            return -1;
        return trees;
    }
    if (!covers(decision, limit, holding_holder(holding)))
        return -1;
    return placement->tree_count;
}

/* Writes what tells the limit from all others, in whichever cluster. */
static void write_key(const struct decision *decision, const struct limit *limit,
                      char key[LIMIT_KEY_SIZE])
{
    const char *cluster = "";

    if (limit->is_per_cluster)
        cluster = decision->request.holder.cluster;
    snprintf(key, LIMIT_KEY_SIZE, "%.70s/%s", cluster, limit->label);
}

/* Returns true if a waiting job counts against the limit. */
static bool claim_counts(const struct decision *decision, const struct limit *limit,
                         const char *key, const struct queue_claim *claim)
{
    if (*claim->limit)
        return strcmp(claim->limit, key) == 0;
    if (limit->reservation)
        return false; /* A claim names no ports, so its reservation is not known. */
    return covers(decision, limit, &claim->holder);
}

/* Adds up the usage of one limit, and passes both to the callback. */
static bool visit(struct walk *walk, const struct limit *limit)
{
    const struct decision *decision = walk->decision;
    struct taken usage = {0};
    char key[LIMIT_KEY_SIZE];

    if (limit->max_jobs == UNLIMITED && limit->max_trees == UNLIMITED)
        return false;
    for (const struct holding *holding = allocator_next_holding(decision->policy->allocator, NULL);
         holding; holding = allocator_next_holding(decision->policy->allocator, holding)) {
        int64_t trees = trees_under(decision, limit, holding);

        if (trees >= 0) {
            usage.jobs++;
            usage.trees += trees;
            usage.last = holding;
        }
    }
    if (walk->claims)
        write_key(decision, limit, key);
    for (const struct queue_claim *claim = walk->claims; claim; claim = claim->next) {
        if (claim_counts(decision, limit, key, claim)) {
            usage.waiting_jobs++;
            usage.waiting_trees += claim->trees;
        }
    }
    return walk->callback(walk, limit, &usage);
}

/* Converts a configured value, in which 0 means no limit. */
static int64_t limit_of(int64_t value)
{
    return value > 0 ? value : UNLIMITED;
}

/* Returns the limit that the setting gives this account by name, or UNLIMITED. */
static int64_t named_limit(const struct tenant_limit *setting, const char *account)
{
    const int64_t *value = tenant_limit_named(setting, account);

    if (!value)
        return UNLIMITED;
    return limit_of(*value);
}

/* Returns the setting's default, or UNLIMITED for an account that has its own value instead. */
static int64_t default_limit(const struct tenant_limit *setting, const char *account)
{
    if (tenant_limit_named(setting, account))
        return UNLIMITED;
    return limit_of(setting->everyone);
}

/*
 * Visits the limits from the settings. Where tenants are accounts, a value that names an account is
 * shared with its descendants, in all clusters. The default applies to each account of each cluster
 * separately, since two clusters' accounts of one name need not be related.
 */
static bool visit_settings(struct walk *walk, json_object *accounts)
{
    const struct settings *settings = walk->decision->policy->settings;
    const struct tenant_limit *jobs = &settings->tenant_max_jobs;
    const struct tenant_limit *trees = &settings->app_resources_default_limit;
    const char *tenant = walk->decision->tenant;
    struct limit own = {.tenant = tenant};

    snprintf(own.label, sizeof own.label, "%.100s", tenant);
    if (settings->tenant_source != TENANT_BY_ACCOUNT) {
        own.max_jobs = limit_of(tenant_limit_for(jobs, tenant));
        own.max_trees = limit_of(tenant_limit_for(trees, tenant));
        return visit(walk, &own);
    }

    own.is_per_cluster = true;
    own.max_jobs = default_limit(jobs, tenant);
    own.max_trees = default_limit(trees, tenant);
    if (visit(walk, &own))
        return true;
    for (const char *name = tenant; name; name = account_parent(accounts, name)) {
        struct limit named = {
            .subtree = name,
            .max_jobs = named_limit(jobs, name),
            .max_trees = named_limit(trees, name),
        };

        snprintf(named.label, sizeof named.label, "%.100s", name);
        if (visit(walk, &named))
            return true;
    }
    return false;
}

/* Writes a label such as "user ann in account physics". The longest one fits the array. */
static void label_slurm_limit(struct limit *limit)
{
    char *at = limit->label;
    char *end = at + sizeof limit->label;
    const char *account = limit->account;

    if (!account)
        account = limit->subtree;
    if (limit->user)
        at += snprintf(at, (size_t)(end - at), "user %.50s in ", limit->user);
    if (limit->partition)
        at += snprintf(at, (size_t)(end - at), "partition %.50s of ", limit->partition);
    if (account)
        at += snprintf(at, (size_t)(end - at), "account %.50s", account);
    if (account && limit->qos)
        at += snprintf(at, (size_t)(end - at), " in ");
    if (limit->qos)
        snprintf(at, (size_t)(end - at), "QOS %.50s", limit->qos);
}

/* Visits a limit from Slurm on the jobs that `limit` selects. A negative max_jobs means none. */
static bool visit_slurm_limit(struct walk *walk, struct limit limit, int64_t max_jobs)
{
    if (max_jobs < 0)
        return false;
    limit.is_from_slurm = true;
    limit.is_per_cluster = true;
    limit.max_jobs = max_jobs;
    limit.max_trees = UNLIMITED;
    label_slurm_limit(&limit);
    return visit(walk, &limit);
}

struct qos {
    const char *name;
    json_object *members; /* NULL if the job has no such QOS, or it has no bearing on the licence */
};

/* A job's two QOS in the order of acct_policy_set_qos_order() in Slurm's acct_policy.c. */
struct qos_order {
    struct qos first, second;
};

static struct qos_order order_qos(json_object *accounts, const struct holder *holder)
{
    json_object *all = json_get(accounts, "qos", json_type_object);
    struct qos of_job = {0}, of_partition = {0};

    if (!all)
        return (struct qos_order){0};
    json_object_object_foreach(all, name, members) {
        if (!strcasecmp(name, holder->qos))
            of_job = (struct qos){name, members};
        if (runs_in_one_of(holder, json_get(members, "partitions", json_type_array)))
            of_partition = (struct qos){name, members};
    }
    if (json_get_bool(of_job.members, "over_partition"))
        return (struct qos_order){of_job, of_partition};
    return (struct qos_order){of_partition, of_job};
}

/* Returns the first QOS that sets this kind of limit, or NULL. It alone decides that kind. */
static const struct qos *qos_that_sets(const struct qos_order *order, const char *kind)
{
    if (json_object_object_get(order->first.members, kind))
        return &order->first;
    if (json_object_object_get(order->second.members, kind))
        return &order->second;
    return NULL;
}

/* Multiplies an association's limit by the LimitFactor of the job's QOS, rounding as Slurm does. */
static int64_t apply_limit_factor(const struct qos_order *order, int64_t limit)
{
    const struct qos *qos = qos_that_sets(order, "limit_factor");

    if (!qos || limit < 0)
        return limit;

    double factor = json_object_get_double(json_object_object_get(qos->members, "limit_factor"));
    if (!(factor > 0))
        return limit;

    double product = (double)limit * factor;
    if (!(product < INT32_MAX))
        return INT32_MAX;
    return (int64_t)product;
}

/* Visits the QOS's limit of this kind on those of its jobs that `limit` selects. */
static bool visit_qos(struct walk *walk, const struct qos_order *order, const char *kind,
                      struct limit limit)
{
    const struct qos *qos = qos_that_sets(order, kind);

    if (!qos)
        return false;
    limit.qos = qos->name;
    limit.qos_partitions = json_get(qos->members, "partitions", json_type_array);
    return visit_slurm_limit(walk, limit, json_get_int(qos->members, kind, -1));
}

/* Returns a limit that selects the jobs of the holder's association. */
static struct limit of_association(json_object *accounts, const struct holder *holder)
{
    struct limit limit = {.account = holder->account, .user = holder->user};

    if (has_partition_association(accounts, holder))
        limit.partition = holder->partition;
    else
        limit.is_of_plain_association = true;
    return limit;
}

/* A job has one licence, so a MaxTRESPerJob of 0 admits no job, and any other admits all. */
static bool visit_per_job(struct walk *walk, json_object *accounts, const struct qos_order *order)
{
    const struct holder *holder = &walk->decision->request.holder;
    const struct qos *qos = qos_that_sets(order, "per_job");

    if (qos) {
        if (json_get_int(qos->members, "per_job", -1) != 0)
            return false;
        return visit_qos(walk, order, "per_job", (struct limit){0});
    }

    int64_t max =
        association_max_per_job(accounts, holder->account, holder->user, holder->partition);
    if (apply_limit_factor(order, max) != 0)
        return false;
    return visit_slurm_limit(walk, of_association(accounts, holder), 0);
}

/* Visits the GrpTRES of the job's association, and of each account up to the root. */
static bool visit_associations(struct walk *walk, json_object *accounts,
                               const struct qos_order *order)
{
    const struct holder *holder = &walk->decision->request.holder;
    struct limit own = of_association(accounts, holder);
    int64_t max_jobs = association_max_jobs(accounts, own.account, own.user, own.partition);

    if (visit_slurm_limit(walk, own, apply_limit_factor(order, max_jobs)))
        return true;
    for (const char *name = holder->account; name; name = account_parent(accounts, name)) {
        max_jobs = apply_limit_factor(order, association_max_jobs(accounts, name, NULL, NULL));
        if (visit_slurm_limit(walk, (struct limit){.subtree = name}, max_jobs))
            return true;
    }
    return false;
}

/*
 * Visits the limits that acct_policy_job_runnable_post_select() applies. Each kind of limit comes
 * from the first that sets it: the two QOS in their order, and then the associations.
 */
static bool visit_slurm_limits(struct walk *walk, json_object *accounts)
{
    const struct holder *holder = &walk->decision->request.holder;
    struct qos_order order = order_qos(accounts, holder);

    if (visit_per_job(walk, accounts, &order))
        return true;
    if (visit_qos(walk, &order, "jobs_per_user", (struct limit){.user = holder->user}))
        return true;
    if (visit_qos(walk, &order, "jobs_per_account", (struct limit){.account = holder->account}))
        return true;
    if (qos_that_sets(&order, "jobs"))
        return visit_qos(walk, &order, "jobs", (struct limit){0});
    return visit_associations(walk, accounts, &order);
}

static bool visit_reservation(struct walk *walk, const struct reservation *reservation)
{
    struct limit limit = {
        .reservation = reservation,
        .max_jobs = UNLIMITED,
        .max_trees = limit_of(reservation->max_trees),
    };

    snprintf(limit.label, sizeof limit.label, "reservation %s", reservation->id);
    return visit(walk, &limit);
}

static bool visit_all(struct walk *walk)
{
    const struct decision *decision = walk->decision;
    const struct reservation *reservation = decision->entitlement.owner.reservation;
    json_object *accounts =
        accounts_of_cluster(decision->policy->accounts, decision->request.holder.cluster);

    if (visit_settings(walk, accounts))
        return true;
    if (accounts && visit_slurm_limits(walk, accounts))
        return true;
    if (reservation)
        return visit_reservation(walk, reservation);
    return false;
}

static bool is_at_job_limit(const struct limit *limit, const struct taken *usage)
{
    return usage->jobs + usage->waiting_jobs >= limit->max_jobs;
}

/* Returns how many trees one more job may have under the limit. */
static int64_t trees_left(const struct limit *limit, const struct taken *usage)
{
    if (is_at_job_limit(limit, usage))
        return 0;
    return limit->max_trees - usage->trees - usage->waiting_trees;
}

static bool narrow_allowance(struct walk *walk, const struct limit *limit,
                             const struct taken *usage)
{
    static const struct taken nothing;
    int64_t now = trees_left(limit, usage);
    int64_t when_idle = trees_left(limit, &nothing);

    if (now < walk->allowance.now)
        walk->allowance.now = now;
    if (when_idle < walk->allowance.when_idle)
        walk->allowance.when_idle = when_idle;
    if (usage->jobs == 1 && now < walk->allowance.beside_sole_holder) {
        walk->allowance.sole_holder = holding_serial(usage->last);
        walk->allowance.beside_sole_holder = now;
    }
    return false;
}

struct allowance limits_allowance(const struct decision *decision, const struct queue_claim *claims)
{
    struct walk walk = {
        .decision = decision,
        .claims = claims,
        .callback = narrow_allowance,
        .allowance = {.now = UNLIMITED, .when_idle = UNLIMITED, .beside_sole_holder = UNLIMITED},
    };

    visit_all(&walk);
    return walk.allowance;
}

static bool stop_if_exceeded(struct walk *walk, const struct limit *limit,
                             const struct taken *usage)
{
    if (trees_left(limit, usage) >= walk->decision->proposal.trees_needed)
        return false;
    walk->exceeded = *limit;
    walk->usage = *usage;
    return true;
}

/* Appends, for example, " holds 2 jobs (limit 2)". */
static void say_held(struct buffer *text, const struct limit *limit, const char *noun, int64_t held,
                     int64_t max)
{
    buffer_printf(text, " holds %" PRId64 " %s%s (limit %" PRId64, held, noun, held == 1 ? "" : "s",
                  max);
    if (limit->is_from_slurm)
        buffer_printf(text, ", set in Slurm on the licence sharp");
    buffer_printf(text, ")");
}

/* Appends the part of the refusal's sentence that follows the label of the exceeded limit. */
static void say_usage(const struct walk *walk, struct buffer *text)
{
    const struct limit *limit = &walk->exceeded;
    const struct taken *usage = &walk->usage;

    if (!limit->is_from_slurm && !matches(limit->subtree, walk->decision->tenant))
        buffer_printf(text, ", with the accounts below it,");
    if (is_at_job_limit(limit, usage)) {
        say_held(text, limit, "job", usage->jobs, limit->max_jobs);
    } else {
        say_held(text, limit, "tree", usage->trees, limit->max_trees);
        buffer_printf(text, ", and this job needs %" PRId64, walk->decision->proposal.trees_needed);
    }
    if (usage->waiting_jobs)
        buffer_printf(text, "; %" PRId64 " more wait%s ahead of this one", usage->waiting_jobs,
                      usage->waiting_jobs == 1 ? "s" : "");
}

/* Puts the exceeded limit in front of the allocator's message. Returns -1 when out of memory. */
static int describe_limit(const struct walk *walk, struct refusal *refusal)
{
    struct buffer rest = {0};

    say_usage(walk, &rest);
    buffer_printf(&rest, "%s", refusal->message);
    if (rest.failed) {
        buffer_free(&rest);
        return -1;
    }
    refusal->reason = REASON_TENANT_LIMIT;
    refusal->message[0] = '\0';
    refusal->tenant_message[0] = '\0';
    refusal_append(refusal, walk->exceeded.label);
    /* Hide the reservation's id from the tenant, because it may name another tenant. */
    if (walk->exceeded.reservation)
        snprintf(refusal->tenant_message, sizeof refusal->tenant_message, "the hosts' reservation");
    refusal_append(refusal, buffer_text(&rest));
    buffer_free(&rest);
    return 0;
}

#define EACH_HOLDING(decision, each)                                                               \
    for (const struct holding *(each) = NULL;                                                      \
         ((each) = allocator_next_holding((decision)->policy->allocator, each));)

/* Returns true if the holding is among the first `count` of the refusal's holders. */
static bool is_among_first(const struct refusal *refusal, size_t count,
                           const struct holding *holding)
{
    const struct holder *holder = holding_holder(holding);
    const struct refusal first = {.holders = {.items = refusal->holders.items, .count = count}};

    return count > 0 && refusal_blames(&first, holder->cluster, holder->job);
}

static bool note_excess(struct walk *walk, const struct limit *limit, const struct taken *usage)
{
    int64_t needed = walk->decision->proposal.trees_needed;

    if (trees_left(limit, usage) >= needed)
        return false;
    struct excess *all = reallocarray(walk->excesses, walk->excess_count + 1, sizeof *all);
    if (!all) {
        walk->out_of_memory = true;
        return true;
    }
    walk->excesses = all;
    all[walk->excess_count++] = (struct excess){
        .limit = *limit,
        .jobs = usage->jobs + usage->waiting_jobs + 1 - limit->max_jobs,
        .trees = usage->trees + usage->waiting_trees + needed - limit->max_trees,
        .has_waiting = usage->waiting_jobs > 0,
    };
    return false;
}

static bool is_left(const struct excess *excess)
{
    return excess->jobs > 0 || excess->trees > 0;
}

struct ending {
    int64_t time, trees;
};

static int compare_endings(const void *left, const void *right)
{
    const struct ending *a = left, *b = right;

    return (a->time > b->time) - (a->time < b->time);
}

/* Puts off clears_at until enough jobs under the limit have ended. -1 when out of memory. */
static int await_room(const struct decision *decision, struct excess excess,
                      struct refusal *refusal)
{
    size_t count = 0;
    int64_t time = 0;

    EACH_HOLDING(decision, holding)
    count++;
    struct ending *endings = calloc(count + 1, sizeof *endings);
    if (!endings)
        return -1;
    count = 0;
    EACH_HOLDING(decision, holding)
    {
        int64_t trees = trees_under(decision, &excess.limit, holding);
        if (trees >= 0)
            endings[count++] = (struct ending){holder_end(holding_holder(holding)), trees};
    }
    qsort(endings, count, sizeof *endings, compare_endings);
    for (size_t i = 0; i < count && is_left(&excess); i++) {
        excess.jobs--;
        excess.trees -= endings[i].trees;
        time = endings[i].time;
    }
    free(endings);
    /* The jobs that wait ahead will use it up again. */
    if (is_left(&excess))
        time = HOLDER_NO_END;
    if (time > refusal->clears_at)
        refusal->clears_at = time;
    return 0;
}

/* Takes off the excess what the jobs give back that must end in any case. */
static void discount_needed(const struct decision *decision, struct excess *excess)
{
    const struct refusal *refusal = &decision->proposal.refusal;

    EACH_HOLDING(decision, holding)
    {
        int64_t trees = trees_under(decision, &excess->limit, holding);
        if (trees < 0 || !is_among_first(refusal, refusal->needed_holders, holding))
            continue;
        excess->jobs--;
        excess->trees -= trees;
    }
}

/* Returns true if making room under `inner` is sure to make room under `outer` too. */
static bool implies(const struct decision *decision, const struct excess *inner,
                    const struct excess *outer)
{
    if (!is_left(inner) || inner->has_waiting)
        return false;
    if (outer->trees > 0 && outer->trees > inner->trees)
        return false;
    if (outer->jobs > 1 && outer->jobs > inner->jobs)
        return false;
    EACH_HOLDING(decision, holding)
    if (trees_under(decision, &inner->limit, holding) >
        trees_under(decision, &outer->limit, holding))
        return false;
    return true;
}

static void drop_implied(const struct walk *walk)
{
    struct excess *end = walk->excesses + walk->excess_count;

    for (struct excess *outer = walk->excesses; outer < end; outer++)
        for (const struct excess *inner = walk->excesses; inner < end && is_left(outer); inner++)
            if (inner != outer && implies(walk->decision, inner, outer))
                outer->jobs = outer->trees = 0;
}

/*
 * Whether the end of a job with so many trees can be what makes room: the end of some other jobs
 * must fall short of the excess by no more than that.
 */
static bool can_make_up(const struct decision *decision, const struct excess *excess, int64_t trees)
{
    const struct refusal *refusal = &decision->proposal.refusal;
    uint64_t sums = 1; /* bit N is set if some of the other jobs have N trees together */
    bool has_skipped_itself = false;

    if (trees >= excess->trees || excess->trees >= SUM_BITS)
        return true;
    EACH_HOLDING(decision, holding)
    {
        int64_t other = trees_under(decision, &excess->limit, holding);
        if (other <= 0 || other >= excess->trees)
            continue;
        if (is_among_first(refusal, refusal->needed_holders, holding))
            continue;
        if (other == trees && !has_skipped_itself)
            has_skipped_itself = true;
        else
            sums |= sums << other;
    }
    uint64_t short_of_excess = sums & ((UINT64_C(1) << excess->trees) - 1);
    return short_of_excess >> (excess->trees - trees) != 0;
}

/* Jobs mostly have one of a few numbers of trees, so each answer is kept. */
static bool helps_with(const struct decision *decision, struct excess *excess, int64_t trees)
{
    if (trees >= SUM_BITS)
        return true;
    uint64_t bit = UINT64_C(1) << trees;
    if (!(excess->sizes_judged & bit) && can_make_up(decision, excess, trees))
        excess->sizes_that_help |= bit;
    excess->sizes_judged |= bit;
    return excess->sizes_that_help & bit;
}

static bool would_lessen_excess(const struct walk *walk, const struct holding *holding)
{
    for (size_t i = 0; i < walk->excess_count; i++) {
        struct excess *excess = &walk->excesses[i];
        int64_t trees = trees_under(walk->decision, &excess->limit, holding);
        if (excess->jobs > 0 && trees >= 0)
            return true;
        if (excess->trees > 0 && trees > 0 && helps_with(walk->decision, excess, trees))
            return true;
    }
    return false;
}

/*
 * The refusal has the jobs that are in the way in the fabric. Adds those whose end would help under
 * any limit that the job exceeds. Returns -1 when out of memory.
 */
static int blame_holders(struct decision *decision, const struct queue_claim *claims)
{
    struct walk walk = {.decision = decision, .claims = claims, .callback = note_excess};
    struct refusal *refusal = &decision->proposal.refusal;
    size_t in_fabric = refusal->holders.count;
    int result = -1;

    visit_all(&walk);
    if (walk.out_of_memory)
        goto out;
    for (size_t i = 0; i < walk.excess_count; i++) {
        if (await_room(decision, walk.excesses[i], refusal) < 0)
            goto out;
        discount_needed(decision, &walk.excesses[i]);
    }
    drop_implied(&walk);
    EACH_HOLDING(decision, holding)
    {
        if (!would_lessen_excess(&walk, holding) || is_among_first(refusal, in_fabric, holding))
            continue;
        if (refusal_blame(refusal, &decision->request.holder, holding_holder(holding)) < 0)
            goto out;
    }
    result = 0;
out:
    free(walk.excesses);
    return result;
}

static bool counts_private_job(const struct decision *decision, const struct limit *limit)
{
    EACH_HOLDING(decision, holding)
    if (trees_under(decision, limit, holding) >= 0 &&
        holder_is_private(holding_holder(holding), &decision->request.holder))
        return true;
    return false;
}

bool limits_explain(struct decision *decision, const struct queue_claim *claims)
{
    struct walk walk = {.decision = decision, .claims = claims, .callback = stop_if_exceeded};
    struct refusal *refusal = &decision->proposal.refusal;

    if (!visit_all(&walk))
        return false;
    write_key(decision, &walk.exceeded, decision->limit);
    int result = describe_limit(&walk, refusal);
    if (result == 0 && refusal->contended)
        result = blame_holders(decision, claims);
    if (result < 0)
        refusal_set(refusal, REASON_DRIVER_ERROR, "out of memory");
    else if (counts_private_job(decision, &walk.exceeded))
        refusal_hide_usage(refusal);
    return true;
}
