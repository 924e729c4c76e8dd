#include "am/report/period.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "am/core/former_accounts.h"
#include "common/tenant.h"
#include "model/policy/accounts.h"

#define LAST_SECOND (INT64_C(1) << 40)

enum {
    USUAL_POINTS = 400,
    MAX_POINTS = 2000,
    MAX_NAMED = 5000, /* tenants, users, and rows of refusals, each */
    DAY_S = 86400,
    TEXT_SIZE = PROTOCOL_MAX_NAME + 1,
};

struct sums {
    int64_t ms[CHARGE_TYPE_COUNT], counts[CHARGE_TYPE_COUNT];
    int64_t used, unused, jobs, trees;
};

struct refusal_count {
    int64_t count;
    UT_hash_handle hh;
    char key[]; /* the reason and the switch, each ended by a NUL */
};

/* One user's charges in one tenant and mode. */
struct payer {
    bool is_judged, is_counted, sees_switches, observed;
    bool is_left_out; /* of a tenant's sum: the reply has no room for its name */
    const char *cluster, *tenant, *user;
    int64_t first_ms;
    struct sums sums;
    struct refusal_count *refusals;
    struct payer *of_tenant; /* the sum of all its users, while the reply is made */
    UT_hash_handle hh;
    char key[];
};

struct point {
    struct sums by_mode[2]; /* the second is of observed jobs */
};

/* What memory had of a charge when the period was started. */
struct known {
    int64_t id;
    bool is_counted;
    enum evidence evidence;
    UT_hash_handle hh;
};

struct period {
    int64_t since_ms, until_ms, first_ms, whole_ms, step_ms, folded_cut_ms;
    struct gap gap;
    bool reaches_now;
    /* What was asked for. An empty text matches all. */
    char cluster[TEXT_SIZE], tenant[TEXT_SIZE], user[TEXT_SIZE];
    json_object *accounts_below; /* the tenant's, as keys CLUSTER/ACCOUNT */
    /* Who asks. */
    bool sees_all;
    int64_t uid;
    struct strlist own_tenants;
    const struct privacy *privacy;
    struct known *known;
    int64_t first_known_id;
    struct payer *payers;
    struct point *points;
    size_t point_count;
};

/* Frees a hash table's items, which each are one allocation. */
#define FREE_TABLE(table)                                                                          \
    do {                                                                                           \
        __typeof__(table) item = (table), next;                                                    \
        HASH_CLEAR(hh, table);                                                                     \
        for (; item; item = next) {                                                                \
            next = item->hh.next;                                                                  \
            free(item);                                                                            \
        }                                                                                          \
    } while (0)

static void free_payers(struct payer **payers)
{
    for (struct payer *payer = *payers; payer; payer = payer->hh.next)
        FREE_TABLE(payer->refusals);
    FREE_TABLE(*payers);
}

static bool is_asked_for(const struct period *period, const struct payer *payer)
{
    char name[2 * TEXT_SIZE];

    if (*period->cluster && strcmp(period->cluster, payer->cluster))
        return false;
    if (*period->user && strcmp(period->user, payer->user))
        return false;
    if (!*period->tenant || tenant_equal(period->tenant, payer->tenant))
        return true;
    snprintf(name, sizeof name, "%s/%s", payer->cluster, payer->tenant);
    return json_get_bool(period->accounts_below, tenant_normalise(name));
}

static bool may_see(const struct period *period, const struct charge *charge)
{
    char name[2 * TEXT_SIZE];

    if (period->sees_all || charge->uid == period->uid)
        return true;
    if (privacy_of(period->privacy, charge->cluster) & (PRIVATE_JOBS | PRIVATE_USAGE))
        return false;
    snprintf(name, sizeof name, "%s/%s", charge->cluster, charge->tenant);
    return strlist_contains(&period->own_tenants, tenant_normalise(name));
}

/* Appends the text, cut to TEXT_SIZE with its NUL, and returns where it is. */
static char *pack(char **at, const char *text)
{
    char *start = *at;
    size_t length = strnlen(text, TEXT_SIZE - 1);

    memcpy(start, text, length);
    start[length] = '\0';
    *at += length + 1;
    return start;
}

/* Returns NULL when out of memory. */
static struct payer *find_or_add_payer(struct payer **payers, const struct charge *charge)
{
    char key[sizeof charge->uid + 1 + 3 * (size_t)TEXT_SIZE];
    char *at = key + sizeof charge->uid;
    struct payer *payer;

    memcpy(key, &charge->uid, sizeof charge->uid);
    *at++ = (char)charge->observed;
    const char *cluster = pack(&at, charge->cluster);
    const char *user = pack(&at, charge->user);
    const char *tenant = tenant_normalise(pack(&at, charge->tenant));
    size_t length = (size_t)(tenant - key) + strlen(tenant) + 1;
    HASH_FIND(hh, *payers, key, length, payer);
    if (payer)
        return payer;
    payer = calloc(1, sizeof *payer + length);
    if (!payer)
        return NULL;
    memcpy(payer->key, key, length);
    payer->cluster = payer->key + (cluster - key);
    payer->user = payer->key + (user - key);
    payer->tenant = payer->key + (tenant - key);
    payer->observed = charge->observed;
    payer->first_ms = INT64_MAX;
    HASH_ADD_KEYPTR(hh, *payers, payer->key, length, payer);
    if (payer->hh.tbl)
        return payer;
    free(payer);
    return NULL;
}

/* Returns NULL when out of memory. */
static struct payer *find_payer(struct period *period, const struct charge *charge)
{
    struct payer *payer = find_or_add_payer(&period->payers, charge);

    if (!payer || payer->is_judged)
        return payer;
    payer->is_judged = true;
    payer->is_counted = may_see(period, charge) && is_asked_for(period, payer);
    payer->sees_switches =
        period->sees_all || !(privacy_of(period->privacy, charge->cluster) & PRIVATE_NODES);
    return payer;
}

static int count_refusal(struct payer *payer, const char *reason, const char *at_switch,
                         int64_t count, struct error *error)
{
    char key[2 * TEXT_SIZE], *at = key;
    struct refusal_count *refusal;

    pack(&at, reason);
    pack(&at, at_switch);
    size_t length = (size_t)(at - key);
    HASH_FIND(hh, payer->refusals, key, length, refusal);
    if (!refusal) {
        refusal = calloc(1, sizeof *refusal + length);
        if (!refusal)
            return fail_memory(error);
        memcpy(refusal->key, key, length);
        HASH_ADD_KEYPTR(hh, payer->refusals, refusal->key, length, refusal);
    }
    if (!refusal->hh.tbl) {
        free(refusal);
        return fail_memory(error);
    }
    refusal->count += count;
    return 0;
}

static size_t point_at(const struct period *period, int64_t ms)
{
    return (size_t)((ms - period->since_ms) / period->step_ms);
}

static void add_time(struct period *period, struct payer *payer, const struct charge *charge)
{
    int64_t at = MAX(charge->since_ms, period->since_ms);
    int64_t end = MIN(charge->until_ms, period->until_ms);

    for (size_t i = point_at(period, at); at < end; i++) {
        int64_t next = MIN(end, period->since_ms + (int64_t)(i + 1) * period->step_ms);
        int64_t share = charge_share(charge, at, next);
        period->points[i].by_mode[charge->observed].ms[charge->type] += share;
        payer->sums.ms[charge->type] += share;
        at = next;
    }
}

static int add_charge(struct period *period, const struct charge *charge, bool is_running,
                      struct error *error)
{
    bool begins_within = charge->since_ms >= period->since_ms;

    if (charge->since_ms >= period->until_ms)
        return 0;
    if (!begins_within && charge->until_ms <= period->since_ms)
        return 0;
    struct payer *payer = find_payer(period, charge);
    if (!payer)
        return fail_memory(error);
    if (!payer->is_counted)
        return 0;
    if (charge->is_folded && (!begins_within || charge->until_ms > period->until_ms))
        period->folded_cut_ms = charge->since_ms;
    payer->first_ms = MIN(payer->first_ms, MAX(charge->since_ms, period->since_ms));
    add_time(period, payer, charge);
    if (is_running && period->reaches_now) {
        payer->sums.jobs++;
        payer->sums.trees += charge->amount;
    }
    if (!begins_within || !charge->count)
        return 0;
    struct point *point = &period->points[point_at(period, charge->since_ms)];
    point->by_mode[charge->observed].counts[charge->type] += charge->count;
    payer->sums.counts[charge->type] += charge->count;
    payer->sums.used += charge->used;
    payer->sums.unused += charge->unused;
    if (charge->type != CHARGE_REFUSED)
        return 0;
    const char *at_switch = "";
    if (payer->sees_switches)
        at_switch = charge->at_switch;
    return count_refusal(payer, charge->reason, at_switch, charge->count, error);
}

/* Returns NULL when out of memory. */
static struct known *know(struct period *period, int64_t id)
{
    struct known *known;

    HASH_FIND(hh, period->known, &id, sizeof id, known);
    if (known)
        return known;
    known = calloc(1, sizeof *known);
    if (!known)
        return NULL;
    known->id = id;
    period->first_known_id = MIN(period->first_known_id, id);
    HASH_ADD(hh, period->known, id, sizeof id, known);
    if (known->hh.tbl)
        return known;
    free(known);
    return NULL;
}

static int add_from_memory(struct period *period, const struct charge *charge, bool is_running,
                           struct error *error)
{
    struct known *known = know(period, charge->id);

    if (!known)
        return fail_memory(error);
    known->is_counted = true;
    return add_charge(period, charge, is_running, error);
}

static int add_running(void *period, const struct charge *charge, struct error *error)
{
    return add_from_memory(period, charge, true, error);
}

static int add_unsaved(void *period, const struct charge *charge, struct error *error)
{
    return add_from_memory(period, charge, false, error);
}

static int note_evidence(void *period, int64_t id, enum evidence evidence, struct error *error)
{
    struct known *known = know(period, id);

    if (!known)
        return fail_memory(error);
    known->evidence = MAX(known->evidence, evidence);
    return 0;
}

/* The store goes on changing while it is read, so it may have what memory had before. */
static int add_stored(void *context, const struct charge *stored, struct error *error)
{
    struct period *period = context;
    struct known *known = NULL;

    if (stored->id >= period->first_known_id)
        HASH_FIND(hh, period->known, &stored->id, sizeof stored->id, known);
    if (known && known->is_counted)
        return 0;
    struct charge charge = *stored;
    if (known)
        charge_add_evidence(&charge, known->evidence);
    /* Nothing of the first day lies before the first charge, so a period from then has it all. */
    if (charge.is_folded && charge.since_ms < period->first_ms &&
        period->first_ms < charge.until_ms)
        charge.since_ms = period->first_ms;
    return add_charge(period, &charge, false, error);
}

struct charge_scan period_scan(struct period *period)
{
    return (struct charge_scan){.since_ms = period->since_ms,
                                .until_ms = period->until_ms,
                                .each = add_stored,
                                .context = period};
}

static int64_t usual_step(int64_t seconds)
{
    static const int64_t steps[] = {60, 300, 900, 3600, 21600};

    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (seconds <= USUAL_POINTS * steps[i])
            return steps[i];
    /* The 400 days that are kept begin in the middle of one. */
    return DAY_S * howmany(seconds, (USUAL_POINTS + 1) * (int64_t)DAY_S);
}

static int read_times(struct period *period, const struct core *core, json_object *request,
                      struct error *error)
{
    int64_t now_ms = core_time(core)->wall_us(core_time(core)) / 1000;
    int64_t since = -1, until = LAST_SECOND, step = 0;

    if (json_read_int(request, "since", 0, LAST_SECOND, &since, error) < 0 ||
        json_read_int(request, "until", 0, LAST_SECOND, &until, error) < 0 ||
        json_read_int(request, "step", 1, LAST_SECOND, &step, error) < 0)
        return -1;
    if (since > until)
        return fail(error, "the period ends before it begins");
    period->gap = books_gap(core);
    period->first_ms = books_first_ms(core);
    if (since < 0)
        since = MIN(MAX(period->first_ms, now_ms - CHARGES_KEPT_MS) / 1000, until);
    period->since_ms = 1000 * since;
    period->until_ms = MAX(period->since_ms, MIN(1000 * until, now_ms + 1));
    period->reaches_now = 1000 * until > now_ms;
    period->whole_ms = books_whole_ms(core) / 1000 * 1000;
    int64_t length_ms = period->until_ms - period->since_ms;
    if (!step)
        step = usual_step(howmany(length_ms, 1000));
    period->step_ms = 1000 * step;
    if (howmany(length_ms, period->step_ms) > MAX_POINTS)
        return fail(error, "that \"step\" gives more than %d points", MAX_POINTS);
    period->point_count = (size_t)howmany(length_ms, period->step_ms);
    period->points = calloc(period->point_count + 1, sizeof *period->points);
    if (!period->points)
        return fail_memory(error);
    return 0;
}

static int read_name(json_object *request, const char *key, char name[TEXT_SIZE],
                     struct error *error)
{
    const char *text = "";

    if (json_read_text(request, key, PROTOCOL_MAX_NAME, &text, error) < 0)
        return -1;
    snprintf(name, TEXT_SIZE, "%s", text);
    return 0;
}

static bool is_below(json_object *parents, const char *account, const char *ancestor)
{
    char name[TEXT_SIZE];

    for (int depth = 0; account && depth <= ACCOUNTS_MAX_DEPTH; depth++) {
        if (tenant_equal(account, ancestor))
            return true;
        snprintf(name, sizeof name, "%s", account);
        account = json_get_text(parents, tenant_normalise(name), NULL);
    }
    return false;
}

static void list_accounts_below(struct period *period, const char *cluster, json_object *parents)
{
    char name[2 * TEXT_SIZE];

    json_object_object_foreach(parents, account, parent) {
        (void)parent;
        snprintf(name, sizeof name, "%s/%s", cluster, account);
        if (is_below(parents, account, period->tenant))
            json_put_bool(period->accounts_below, tenant_normalise(name), true);
    }
}

/* The core's account tree may be replaced while the store is read. */
static int copy_account_tree(struct period *period, const struct core *core, struct error *error)
{
    const struct policy *policy = core_policy(core);
    bool is_whole = true;

    if (!*period->tenant || !policy->accounts)
        return 0;
    if (policy->settings->tenant_source != TENANT_BY_ACCOUNT)
        return 0;
    period->accounts_below = json_object_new_object();
    json_object_object_foreach(policy->accounts, cluster, accounts) {
        json_object *parents = former_accounts_all_parents(core, cluster);
        (void)accounts;
        if (json_is_whole(parents))
            list_accounts_below(period, cluster, parents);
        else
            is_whole = false;
        json_object_put(parents);
    }
    if (!is_whole || !json_is_whole(period->accounts_below))
        return fail_memory(error);
    return 0;
}

static int add_own_tenant(struct period *period, const struct viewer *viewer, const char *cluster,
                          const char *tenant)
{
    char name[2 * TEXT_SIZE];

    snprintf(name, sizeof name, "%s/%s", cluster, tenant);
    if (strlist_contains(&period->own_tenants, tenant_normalise(name)))
        return 0;
    if (!viewer_sees_usage(viewer, cluster, tenant))
        return 0;
    return strlist_add(&period->own_tenants, name);
}

/* A grant shows that a user belongs to a tenant, but only in that cluster. */
static int list_own_tenants(struct period *period, const struct viewer *viewer, struct error *error)
{
    const struct history_entry *entry = core_history(viewer->core)->entries;
    int result = 0;

    if (viewer->sees_all)
        return 0;
    for (; entry; entry = entry->next)
        if (entry->uid == viewer->uid && !strcmp(entry->event, "granted"))
            result |= add_own_tenant(period, viewer, entry->cluster, entry->tenant);
    CORE_EACH_JOB(viewer->core, job)
        if (job->run && job->run->state == RUN_GRANTED && job->run->facts.uid == viewer->uid)
            result |= add_own_tenant(period, viewer, job->cluster, job->run->tenant);
    if (result < 0)
        return fail_memory(error);
    return 0;
}

struct period *period_start(const struct viewer *viewer, json_object *request, struct error *error)
{
    struct period *period = malloc(sizeof *period);
    struct books_reader reader = {add_running, add_unsaved, note_evidence, period};
    const struct policy *policy = core_policy(viewer->core);

    if (!period) {
        error_format(error, "out of memory");
        return NULL;
    }
    *period = (struct period){.sees_all = viewer->sees_all,
                              .uid = viewer->uid,
                              .privacy = policy->privacy,
                              .first_known_id = INT64_MAX};
    if (read_times(period, viewer->core, request, error) < 0 ||
        read_name(request, "cluster", period->cluster, error) < 0 ||
        read_name(request, "tenant", period->tenant, error) < 0 ||
        read_name(request, "user", period->user, error) < 0 ||
        copy_account_tree(period, viewer->core, error) < 0 ||
        list_own_tenants(period, viewer, error) < 0 ||
        books_list(viewer->core, &reader, error) < 0) {
        period_free(period);
        return NULL;
    }
    return period;
}

static void add_sums(struct sums *total, const struct sums *more)
{
    for (size_t i = 0; i < CHARGE_TYPE_COUNT; i++) {
        total->ms[i] += more->ms[i];
        total->counts[i] += more->counts[i];
    }
    total->used += more->used;
    total->unused += more->unused;
    total->jobs += more->jobs;
    total->trees += more->trees;
}

static void put_amounts(json_object *object, const struct sums *sums)
{
    json_put_int(object, "tree_ms", sums->ms[CHARGE_HELD]);
    json_put_int(object, "grants", sums->counts[CHARGE_HELD]);
    json_put_int(object, "refusals", sums->counts[CHARGE_REFUSED]);
    json_put_int(object, "wait_node_ms", sums->ms[CHARGE_WAITED]);
    json_put_int(object, "pending_node_ms", sums->ms[CHARGE_PENDING]);
}

/* Returns the object. */
static json_object *with_sums(json_object *object, const struct sums *sums)
{
    put_amounts(object, sums);
    json_put_int(object, "used", sums->used);
    json_put_int(object, "unused", sums->unused);
    json_put_int(object, "no_evidence", sums->counts[CHARGE_HELD] - sums->used - sums->unused);
    json_put_int(object, "jobs", sums->jobs);
    json_put_int(object, "trees", sums->trees);
    return object;
}

static json_object *payer_json(const struct payer *payer)
{
    json_object *object = json_object_new_object();

    json_put_text(object, "cluster", payer->cluster);
    json_put_text(object, "tenant", payer->tenant);
    json_put_text(object, "user", payer->user);
    json_put_bool(object, "observed", payer->observed);
    return object;
}

static void list_refusals(const struct payer *payer, json_object *list)
{
    for (const struct refusal_count *at = payer->refusals; at; at = at->hh.next) {
        json_object *row = payer_json(payer);
        const char *at_switch = at->key + strlen(at->key) + 1;
        json_put_text(row, "reason", at->key);
        if (*at_switch)
            json_put_text(row, "switch", at_switch);
        json_put_int(row, "count", at->count);
        json_push(list, row);
    }
}

static int larger_first(int64_t a, int64_t b)
{
    return (a < b) - (a > b);
}

static int by_refusals(const struct payer *a, const struct payer *b)
{
    return larger_first(a->sums.counts[CHARGE_REFUSED], b->sums.counts[CHARGE_REFUSED]);
}

static int by_use(const struct payer *a, const struct payer *b)
{
    int order = larger_first(a->sums.ms[CHARGE_HELD], b->sums.ms[CHARGE_HELD]);

    if (order)
        return order;
    return by_refusals(a, b);
}

/* Adds the payer's sums to the other users' of that tenant. Returns those, or NULL without memory.
 */
static struct payer *add_to_others(struct payer **others, const struct payer *payer,
                                   const char *tenant)
{
    struct charge name = {.observed = payer->observed,
                          .cluster = payer->cluster,
                          .tenant = tenant,
                          .user = USAGE_OTHERS};
    struct payer *sum = find_or_add_payer(others, &name);

    if (!sum)
        return NULL;
    add_sums(&sum->sums, &payer->sums);
    sum->first_ms = MIN(sum->first_ms, payer->first_ms);
    return sum;
}

static int rank_tenants(struct payer *payers, struct payer **tenants)
{
    size_t rank = 0;

    for (struct payer *payer = payers; payer; payer = payer->hh.next) {
        if (!payer->is_counted)
            continue;
        payer->of_tenant = add_to_others(tenants, payer, payer->tenant);
        if (!payer->of_tenant)
            return -1;
    }
    HASH_SORT(*tenants, by_use);
    for (struct payer *tenant = *tenants; tenant; tenant = tenant->hh.next)
        tenant->is_left_out = ++rank > MAX_NAMED;
    return 0;
}

static void list_user(const struct payer *payer, json_object *list)
{
    json_object *row = with_sums(payer_json(payer), &payer->sums);

    json_put_int(row, "since", payer->first_ms / 1000);
    json_push(list, row);
}

/* The rows of a tenant that is named add up to all its use. Returns whether any user is unnamed. */
static bool put_users(json_object *reply, struct period *period)
{
    json_object *list = json_object_new_array();
    struct payer *tenants = NULL, *others = NULL;
    size_t named = 0;

    if (HASH_COUNT(period->payers) > MAX_NAMED)
        HASH_SORT(period->payers, by_use);
    int result = rank_tenants(period->payers, &tenants);
    for (const struct payer *payer = period->payers; payer && result == 0; payer = payer->hh.next) {
        if (!payer->is_counted)
            continue;
        const char *tenant = payer->tenant;
        if (payer->of_tenant->is_left_out) {
            tenant = USAGE_OTHERS;
        } else if (named++ < MAX_NAMED) {
            list_user(payer, list);
            continue;
        }
        if (!add_to_others(&others, payer, tenant))
            result = -1;
    }
    for (const struct payer *sum = others; sum; sum = sum->hh.next)
        list_user(sum, list);
    if (result < 0)
        json_push(list, NULL); /* spoils it */
    json_put(reply, "users", list);
    bool has_others = others != NULL;
    free_payers(&tenants);
    free_payers(&others);
    return has_others;
}

static int add_refusals_to_others(struct payer **others, const struct payer *payer)
{
    struct payer *sum = add_to_others(others, payer, USAGE_OTHERS);
    struct error error;

    if (!sum)
        return -1;
    for (const struct refusal_count *at = payer->refusals; at; at = at->hh.next)
        if (count_refusal(sum, at->key, at->key + strlen(at->key) + 1, at->count, &error) < 0)
            return -1;
    return 0;
}

/*
 * A user is named with all their refusals or with none, and the others keep their reasons and
 * switches. Returns whether any user is unnamed.
 */
static bool put_refusals(json_object *reply, struct period *period)
{
    json_object *list = json_object_new_array();
    struct payer *others = NULL;
    size_t rows = 0;

    HASH_SORT(period->payers, by_refusals);
    for (const struct payer *payer = period->payers; payer; payer = payer->hh.next) {
        if (!payer->refusals)
            continue;
        if (rows < MAX_NAMED)
            list_refusals(payer, list);
        else if (add_refusals_to_others(&others, payer) < 0)
            json_push(list, NULL); /* spoils it */
        rows += HASH_COUNT(payer->refusals);
    }
    for (const struct payer *sum = others; sum; sum = sum->hh.next)
        list_refusals(sum, list);
    json_put(reply, "refusals", list);
    bool has_others = others != NULL;
    free_payers(&others);
    return has_others;
}

static void put_payers(json_object *reply, struct period *period)
{
    json_object *notes = json_get(reply, "notes", json_type_array);
    struct sums totals[2] = {0};

    for (const struct payer *payer = period->payers; payer; payer = payer->hh.next)
        add_sums(&totals[payer->observed], &payer->sums);
    json_put(reply, "totals", with_sums(json_object_new_object(), &totals[false]));
    json_put(reply, "observed_totals", with_sums(json_object_new_object(), &totals[true]));
    if (put_users(reply, period))
        json_push(notes, json_new_text("There are too many users to name, so the smallest are "
                                       "added up as " USAGE_OTHERS ". Ask for one tenant or user "
                                       "to see theirs."));
    if (put_refusals(reply, period))
        json_push(notes, json_new_text("There are too many refusals to list, so the users with the "
                                       "fewest are added up as " USAGE_OTHERS ". Ask for one "
                                       "tenant or user to see theirs."));
    free_payers(&period->payers);
}

static json_object *series_json(const struct period *period)
{
    json_object *series = json_object_new_array();

    for (size_t i = 0; i < period->point_count; i++) {
        const struct sums *observed = &period->points[i].by_mode[true];
        json_object *point = json_object_new_object();
        json_put_int(point, "time", (period->since_ms + (int64_t)i * period->step_ms) / 1000);
        put_amounts(point, &period->points[i].by_mode[false]);
        json_put_int(point, "observed_tree_ms", observed->ms[CHARGE_HELD]);
        json_put_int(point, "observed_grants", observed->counts[CHARGE_HELD]);
        json_put_int(point, "observed_refusals", observed->counts[CHARGE_REFUSED]);
        json_push(series, point);
    }
    return series;
}

static void add_note(json_object *notes, const char *before, int64_t ms, const char *after)
{
    time_t seconds = ms / 1000;
    struct tm parts = {0};
    char time[64], note[320];

    localtime_r(&seconds, &parts);
    strftime(time, sizeof time, "%FT%T%z", &parts);
    snprintf(note, sizeof note, "%s %s%s", before, time, after);
    json_push(notes, json_new_text(note));
}

static void put_notes(json_object *reply, const struct period *period)
{
    json_object *notes = json_object_new_array();

    if (period->since_ms < period->whole_ms)
        add_note(notes, "The records are whole only from", period->whole_ms,
                 "; earlier use may be missing from these sums.");
    if (MAX(period->since_ms, period->gap.since_ms) < MIN(period->until_ms, period->gap.until_ms))
        add_note(notes, "The state was restored from a backup of", period->gap.since_ms,
                 "; use from then until the restore may be missing from these sums.");
    if (period->folded_cut_ms)
        add_note(notes, "The period cuts the day that began at", period->folded_cut_ms,
                 ", of which only sums are kept. Its hours are shared out evenly, and its jobs "
                 "count at its start.");
    json_put_bool(reply, "is_whole", json_length(notes) == 0);
    if (!period->sees_all)
        json_push(notes, json_new_text("These are your own jobs, and your tenants' where Slurm's "
                                       "PrivateData allows."));
    json_put(reply, "notes", notes);
}

json_object *period_json(struct period *period)
{
    json_object *reply = json_object_new_object();

    json_put_int(reply, "since", period->since_ms / 1000);
    json_put_int(reply, "until", howmany(period->until_ms, 1000));
    json_put_int(reply, "whole_since", period->whole_ms / 1000);
    put_notes(reply, period);
    put_payers(reply, period);
    json_put_int(reply, "step", period->step_ms / 1000);
    json_put(reply, "series", series_json(period));
    return reply;
}

void period_free(struct period *period)
{
    if (!period)
        return;
    free_payers(&period->payers);
    FREE_TABLE(period->known);
    json_object_put(period->accounts_below);
    strlist_free(&period->own_tenants);
    free(period->points);
    free(period);
}
