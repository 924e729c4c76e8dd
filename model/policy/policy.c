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

/* The tenant, or the account above it, whose value in tenant_entitled counts. */
static const char *entitling_name(const struct policy *policy, const struct holder *holder)
{
    json_object *accounts = policy->settings->tenant_source == TENANT_BY_ACCOUNT
                                ? accounts_of_cluster(policy->accounts, holder->cluster)
                                : NULL;

    for (const char *name = holder->tenant; name; name = account_parent(accounts, name))
        if (tenant_limit_named(&policy->settings->tenant_entitled, name))
            return name;
    return holder->tenant;
}

bool policy_entitles(const struct policy *policy, const struct holder *holder)
{
    return tenant_limit_for(&policy->settings->tenant_entitled, entitling_name(policy, holder)) !=
           0;
}

int64_t reserved_trees(const struct tenancy *tenancy, const struct reservation *reservation,
                       const struct placement *placement)
{
    int64_t trees = 0;

    for (uint32_t i = 0; i < placement->tree_count; i++)
        trees += reservation_carries(tenancy, reservation, &placement->trees[i]);
    return trees;
}

void policy_name_tenant(const struct policy *policy, const struct holder *holder,
                        char tenant[PROTOCOL_MAX_NAME + 1])
{
    bool by_account = policy->settings->tenant_source == TENANT_BY_ACCOUNT && *holder->account;

    snprintf(tenant, PROTOCOL_MAX_NAME + 1, "%s", by_account ? holder->account : holder->user);
}

static void name_tenant(struct decision *decision)
{
    struct holder *holder = &decision->request.holder;
    const char **names[] = {&holder->cluster, &holder->job,       &holder->user,
                            &holder->account, &holder->partition, &holder->qos};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        *names[i] = *names[i] ? *names[i] : "";
    if (holder->tenant)
        snprintf(decision->tenant, sizeof decision->tenant, "%s", holder->tenant);
    else
        policy_name_tenant(decision->policy, holder, decision->tenant);
    if (decision->entitlement.owner.pkey)
        pkey_format(decision->entitlement.owner.pkey, decision->tenant);
    holder->tenant = decision->tenant;
}

static void object_if_switched_off(struct decision *decision)
{
    const struct policy *policy = decision->policy;
    struct entitlement *entitlement = &decision->entitlement;
    uint16_t pkey = entitlement->owner.pkey;

    if (*entitlement->objection || (pkey ? tenancy_is_entitled(policy->tenancy, pkey)
                                         : policy_entitles(policy, &decision->request.holder)))
        return;
    const char *name = entitling_name(policy, &decision->request.holder);
    snprintf(entitlement->objection, sizeof entitlement->objection,
             "SHARP is switched off for %s%.100s%s", pkey ? "PKey " : "",
             *name ? name : "tenants that are not named",
             name == decision->tenant ? "" : " and the accounts below it");
    memcpy(entitlement->objection_for_tenant, entitlement->objection,
           sizeof entitlement->objection);
}

void decision_begin(struct decision *decision, const struct policy *policy,
                    const struct alloc_request *request, const struct queue_claim *claims)
{
    *decision = (struct decision){.policy = policy, .request = *request};
    if (policy->tenancy)
        entitlement_find(policy->tenancy, policy->fabric, request, &decision->entitlement);
    name_tenant(decision);
    object_if_switched_off(decision);
    /* Even a job that is allowed nothing goes to the allocator, whose reasons come first. */
    decision->request.allowance = &decision->allowance;
    if (!*decision->entitlement.objection)
        decision->allowance = request->is_exempt ? (struct allowance){INT64_MAX, INT64_MAX}
                                                 : limits_allowance(decision, claims);
}

static void add_rail(struct shape *shape, const char *name)
{
    size_t used = strlen(shape->hcas);

    snprintf(shape->hcas + used, sizeof shape->hcas - used, "%s%s", used ? "+" : "", name);
}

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

/* Names the tenant's own rails in the shape. Of more than the job wants, busy ones are passed over.
 */
static bool confine_to_own_rails(struct decision *decision, struct allocator *allocator)
{
    struct shape *shape = &decision->request.shape;
    unsigned wanted = shape->rails ? shape->rails : decision->entitlement.rails;
    unsigned extra = decision->entitlement.rails - wanted;
    bool had_a_choice = extra > 0;

    shape->rails = 0;
    for (char *rest = decision->entitlement.hcas; rest && wanted;) {
        const char *name = strsep(&rest, "+");
        if (extra && !fits_with_rail(decision, allocator, name)) {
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
    bool had_a_choice = *decision->entitlement.hcas && !*decision->entitlement.objection &&
                        confine_to_own_rails(decision, allocator);

    allocator_propose(allocator, &decision->request, &decision->proposal);
    /* The holders of the rails that were passed over are not named. */
    if (had_a_choice && decision->proposal.refusal.reason != REASON_TENANT_LIMIT)
        decision->proposal.holders_suffice = false;
}

bool decision_finish(struct decision *decision, const struct queue_claim *claims,
                     struct holding **booked)
{
    const struct entitlement *entitlement = &decision->entitlement;
    struct proposal *proposal = &decision->proposal;
    struct refusal *refusal = &proposal->refusal;

    if (booked)
        *booked = allocator_book(decision->policy->allocator, proposal);
    if (booked && proposal->holding)
        return false;
    if (refusal->reason != REASON_TENANT_LIMIT)
        return true;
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

static struct holding *decide_at_once(const struct policy *policy,
                                      const struct alloc_request *request, bool books,
                                      struct refusal *refusal)
{
    struct decision decision;
    struct holding *holding = NULL;

    decision_begin(&decision, policy, request, NULL);
    decision_search(&decision, policy->allocator);
    decision_finish(&decision, NULL, books ? &holding : NULL);
    holding_free(decision.proposal.claim);
    refusal_free(refusal);
    *refusal = decision.proposal.refusal;
    return books ? holding : decision.proposal.holding;
}

struct holding *policy_reserve(const struct policy *policy, const struct alloc_request *request,
                               struct refusal *refusal)
{
    return decide_at_once(policy, request, true, refusal);
}

struct holding *policy_try(const struct policy *policy, const struct alloc_request *request,
                           struct refusal *refusal)
{
    return decide_at_once(policy, request, false, refusal);
}
