#include "model/policy/policy.h"

#include <stdio.h>
#include <string.h>

#include "common/tenant.h"
#include "model/policy/accounts.h"
#include "model/policy/quota.h"

bool policy_enforces(const struct policy *policy, const struct holder *holder)
{
    const struct settings *settings = policy->settings;
    json_object *accounts = accounts_of_cluster(policy->accounts, holder->cluster);

    if (settings->mode != MODE_OBSERVE)
        return settings->mode == MODE_ENFORCE;
    for (const char *name = holder->account; name; name = account_parent(accounts, name))
        if (comma_list_contains(settings->enforce_accounts, name))
            return true;
    return comma_list_contains(settings->enforce_partitions, holder->partition);
}

/*
 * Returns the name under which to look the holder up in tenant_entitled: the nearest of its tenant
 * and that account's ancestors that the setting names, or the tenant if it names none of them.
 */
static const char *entitling_name(const struct policy *policy, const struct holder *holder)
{
    json_object *accounts = NULL;

    if (policy->settings->tenant_source == TENANT_BY_ACCOUNT)
        accounts = accounts_of_cluster(policy->accounts, holder->cluster);
    for (const char *name = holder->tenant; name; name = account_parent(accounts, name))
        if (tenant_limit_named(&policy->settings->tenant_entitled, name))
            return name;
    return holder->tenant;
}

bool policy_entitles(const struct policy *policy, const struct holder *holder)
{
    const char *name = entitling_name(policy, holder);

    return tenant_limit_for(&policy->settings->tenant_entitled, name) != 0;
}

int64_t reserved_trees(const struct tenancy *tenancy, const struct reservation *reservation,
                       const struct placement *placement)
{
    int64_t trees = 0;

    for (uint32_t i = 0; i < placement->tree_count; i++) {
        if (reservation_carries(tenancy, reservation, &placement->trees[i]))
            trees++;
    }
    return trees;
}

void policy_name_tenant(const struct policy *policy, const struct holder *holder,
                        char tenant[PROTOCOL_MAX_NAME + 1])
{
    bool by_account = policy->settings->tenant_source == TENANT_BY_ACCOUNT && *holder->account;

    snprintf(tenant, PROTOCOL_MAX_NAME + 1, "%s", by_account ? holder->account : holder->user);
}

/* Replaces the holder's NULL names with "", so that the rest of the policy need not check them. */
static void fill_missing_names(struct holder *holder)
{
    const char **names[] = {&holder->cluster, &holder->job,       &holder->user,
                            &holder->account, &holder->partition, &holder->qos};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!*names[i])
            *names[i] = "";
    }
}

/* Sets the tenant: the adapters' PKey, else the tenant in the request, else the account or user. */
static void name_tenant(struct decision *decision)
{
    struct holder *holder = &decision->request.holder;
    uint16_t pkey = decision->entitlement.owner.pkey;

    if (pkey != PKEY_NONE)
        pkey_format(pkey, decision->tenant);
    else if (holder->tenant)
        snprintf(decision->tenant, sizeof decision->tenant, "%s", holder->tenant);
    else
        policy_name_tenant(decision->policy, holder, decision->tenant);
    holder->tenant = decision->tenant;
}

static bool is_switched_on(const struct decision *decision)
{
    uint16_t pkey = decision->entitlement.owner.pkey;

    if (pkey != PKEY_NONE)
        return tenancy_is_entitled(decision->policy->tenancy, pkey);
    return policy_entitles(decision->policy, &decision->request.holder);
}

/* Records an objection if SHARP is switched off for the tenant. An earlier objection stands. */
static void object_if_switched_off(struct decision *decision)
{
    struct entitlement *entitlement = &decision->entitlement;

    if (*entitlement->objection || is_switched_on(decision))
        return;

    const char *name = entitling_name(decision->policy, &decision->request.holder);
    const char *kind = entitlement->owner.pkey ? "PKey " : "";
    const char *scope = "";

    if (name != decision->tenant) /* The setting names an ancestor of the job's account. */
        scope = " and the accounts below it";
    if (!*name)
        name = "tenants that are not named";
    snprintf(entitlement->objection, sizeof entitlement->objection,
             "SHARP is switched off for %s%.100s%s", kind, name, scope);
    memcpy(entitlement->objection_for_tenant, entitlement->objection,
           sizeof entitlement->objection);
}

void decision_begin(struct decision *decision, const struct policy *policy,
                    const struct alloc_request *request, const struct queue_claim *claims)
{
    *decision = (struct decision){.policy = policy, .request = *request};
    if (policy->tenancy)
        entitlement_find(policy->tenancy, policy->fabric, request, &decision->entitlement);
    fill_missing_names(&decision->request.holder);
    decision->request.holder.privacy = decision->policy->privacy;
    name_tenant(decision);
    object_if_switched_off(decision);

    /*
     * A job that is not entitled keeps an allowance of zero. It still goes to the allocator,
     * because the allocator's own reasons to refuse a job take precedence.
     */
    decision->request.allowance = &decision->allowance;
    if (*decision->entitlement.objection)
        return;
    if (request->is_exempt)
        decision->allowance = (struct allowance){.now = INT64_MAX, .when_idle = INT64_MAX};
    else
        decision->allowance = limits_allowance(decision, claims);
}

static void add_rail(struct shape *shape, const char *name)
{
    size_t used = strlen(shape->hcas);

    snprintf(shape->hcas + used, sizeof shape->hcas - used, "%s%s", used ? "+" : "", name);
}

/* Returns true if the allocator could serve the rails chosen so far together with this one. */
static bool fits_with_rail(const struct decision *decision, struct allocator *allocator,
                           const char *name)
{
    struct alloc_request trial = decision->request;
    struct proposal proposal;

    trial.unexplained = true;
    add_rail(&trial.shape, name);
    allocator_propose(allocator, &trial, &proposal);

    bool fits = proposal.holding != NULL;
    proposal_free(&proposal);
    return fits;
}

/*
 * Rewrites the request to name the tenant's own rails, so that the allocator uses no others. If the
 * tenant has more rails than the job wants, it skips busy ones and returns true.
 */
static bool confine_to_own_rails(struct decision *decision, struct allocator *allocator)
{
    struct shape *shape = &decision->request.shape;
    char *rest = decision->entitlement.hcas;
    unsigned wanted = shape->rails;

    if (wanted == 0)
        wanted = decision->entitlement.rails;

    unsigned extra = decision->entitlement.rails - wanted;
    bool had_a_choice = extra > 0;

    decision->request.chose_no_rails = !shape->rails && !shape->hcas[0];
    shape->rails = 0;
    while (rest && wanted > 0) {
        const char *name = strsep(&rest, "+");

        if (extra > 0 && !fits_with_rail(decision, allocator, name)) {
            extra--;
        } else {
            add_rail(shape, name);
            wanted--;
        }
    }
    return had_a_choice;
}

void decision_search(struct decision *decision, struct allocator *allocator)
{
    bool had_a_choice = false;

    if (*decision->entitlement.hcas && !*decision->entitlement.objection)
        had_a_choice = confine_to_own_rails(decision, allocator);
    allocator_propose(allocator, &decision->request, &decision->proposal);

    /* The refusal does not name the holders of the skipped rails, so its list is incomplete. */
    if (had_a_choice && decision->proposal.refusal.reason != REASON_TENANT_LIMIT)
        decision->proposal.holders_suffice = false;
}

bool decision_finish(struct decision *decision, const struct queue_claim *claims,
                     struct holding **booked)
{
    const struct entitlement *entitlement = &decision->entitlement;
    struct proposal *proposal = &decision->proposal;
    struct refusal *refusal = &proposal->refusal;

    if (booked) {
        *booked = allocator_book(decision->policy->allocator, proposal);
        if (proposal->holding)
            return false; /* The trees that the search found could not be booked any more. */
    }
    if (refusal->reason != REASON_TENANT_LIMIT)
        return true;

    /* The allocator knows only that the allowance was too small. Tell the user why it was. */
    if (!*entitlement->objection)
        return limits_explain(decision, claims);
    refusal_set(refusal, REASON_NOT_ENTITLED, entitlement->objection);
    snprintf(refusal->tenant_message, sizeof refusal->tenant_message, "%s",
             entitlement->objection_for_tenant);
    refusal_append(refusal, REFUSAL_FINAL);
    return true;
}

void decision_free(struct decision *decision)
{
    proposal_free(&decision->proposal);
}

/*
 * Runs all three steps and hands the refusal to the caller. `booked` is as for decision_finish().
 * Returns the holding that was found but not booked, or NULL.
 */
static struct holding *decide_at_once(const struct policy *policy,
                                      const struct alloc_request *request, struct holding **booked,
                                      struct refusal *refusal)
{
    struct decision decision;

    decision_begin(&decision, policy, request, NULL);
    decision_search(&decision, policy->allocator);
    decision_finish(&decision, NULL, booked);
    holding_free(decision.proposal.claim);
    refusal_free(refusal);
    *refusal = decision.proposal.refusal;
    return decision.proposal.holding;
}

struct holding *policy_reserve(const struct policy *policy, const struct alloc_request *request,
                               struct refusal *refusal)
{
    struct holding *booked = NULL;

    decide_at_once(policy, request, &booked, refusal);
    return booked;
}

struct holding *policy_try(const struct policy *policy, const struct alloc_request *request,
                           struct refusal *refusal)
{
    return decide_at_once(policy, request, NULL, refusal);
}

int64_t policy_allowance(const struct policy *policy, const struct alloc_request *request,
                         struct refusal *refusal)
{
    static const struct strlist no_hosts;
    struct alloc_request unplaced = *request;
    struct policy without_tenancy = *policy;
    struct decision decision;

    /* Where tenants are PKeys, the limits depend on the hosts. So do those of reserved hosts. */
    if (policy->settings->tenant_source == TENANT_BY_PKEY)
        return INT64_MAX;
    unplaced.hosts = &no_hosts;
    without_tenancy.tenancy = NULL;
    decision_begin(&decision, &without_tenancy, &unplaced, NULL);
    if (refusal && decision.allowance.now <= 0 && decision.allowance.when_idle > 0) {
        decision.proposal.trees_needed = request->shape.groups ? request->shape.groups : 1;
        decision.proposal.refusal.contended = true;
        limits_explain(&decision, NULL);
        refusal_free(refusal);
        *refusal = decision.proposal.refusal;
    }
    return decision.allowance.now;
}
