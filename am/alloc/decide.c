#include "am/alloc/decide.h"

#include <inttypes.h>

#include "am/alloc/explain.h"

/* What the tenant holds, and may. A limit of 0 is none. */
struct quota {
    int64_t jobs, job_limit;
    int64_t trees, tree_limit;
};

static const char *tenant_name(const struct order *order)
{
    return order->request->tenant ? order->request->tenant : "";
}

static struct quota read_quota(const struct order *order, const struct tenant *tenant)
{
    const struct settings *settings = order->allocator->settings;

    return (struct quota){
        .jobs = tenant ? tenant->jobs : 0,
        .job_limit = tenant_limit_for(&settings->tenant_max_jobs, tenant_name(order)),
        .trees = tenant ? tenant->trees : 0,
        .tree_limit = tenant_limit_for(&settings->app_resources_default_limit, tenant_name(order)),
    };
}

static bool has_all_its_jobs(const struct quota *quota)
{
    return quota->job_limit > 0 && quota->jobs >= quota->job_limit;
}

/* How many of the wanted rails the tenant's limits allow. */
static unsigned rails_allowed(const struct order *order, const struct quota *quota)
{
    int64_t rails = (quota->tree_limit - quota->trees) / order->groups;

    if (has_all_its_jobs(quota))
        return 0;
    if (quota->tree_limit <= 0 || rails >= order->wanted)
        return order->wanted;
    return rails > 0 ? (unsigned)rails : 0;
}

static void explain_quota(const struct order *order, const struct quota *quota, struct draft *draft)
{
    draft_say(draft, "%.100s holds ", tenant_name(order));
    if (has_all_its_jobs(quota)) {
        draft_count(draft, quota->jobs, "job");
        draft_say(draft, " (limit %" PRId64 ")", quota->job_limit);
    } else {
        draft_count(draft, quota->trees, "tree");
        draft_say(draft, " (limit %" PRId64 "), and this job needs %u", quota->tree_limit,
                  order->wanted * order->groups);
    }
    for (struct holding *held = draft->tenant ? draft->tenant->holdings : NULL; held;
         held = held->next)
        draft_blame(draft, held);
}

static enum tree_type first_type(const struct order *order)
{
    return order->request->shape.type == TREE_LLT ? TREE_LLT : TREE_SAT;
}

/* Tries each type that the request accepts, and sets *type to the last one tried. */
static enum outcome solve_any_type(struct order *order, enum view view, enum tree_type *type)
{
    enum outcome first = order_solve(order, *type = first_type(order), view);

    if (first == OUTCOME_FOUND || first == OUTCOME_NO_MEMORY ||
        order->request->shape.type != TREE_ANY)
        return first;
    enum outcome second = order_solve(order, *type = TREE_LLT, view);
    return second == OUTCOME_NONE ? first : second;
}

static unsigned count_fitting(struct order *order, enum tree_type type, unsigned most,
                              struct draft *draft)
{
    if (most == 0)
        return 0;
    if (order_shortlist(order, type, VIEW_LIVE) == 0)
        return choose_greedily(&order->allocator->search, &order->choice, most);
    draft->out_of_memory = true;
    return 0;
}

/* One greedy pass for each hint: what it finds does fit, and it spends none of the budget. */
static void add_hints(struct order *order, unsigned allowed, struct draft *draft)
{
    enum tree_type asked = order->request->shape.type;
    unsigned most = allowed < order->wanted ? allowed : order->wanted - 1;
    unsigned rails = count_fitting(order, first_type(order), most, draft);

    if (asked == TREE_ANY && rails < most) {
        unsigned low_latency = count_fitting(order, TREE_LLT, most, draft);
        rails = low_latency > rails ? low_latency : rails;
    }
    bool llt = asked == TREE_SAT && count_fitting(order, TREE_LLT, allowed, draft) == order->wanted;
    if (rails > 0)
        draft_say(draft, "; rails=%u%s would fit", rails, llt ? " or llt" : "");
    else if (llt)
        draft_say(draft, "; llt would fit");
}

static bool fits_when_idle(struct order *order, const struct quota *quota, struct draft *draft)
{
    struct quota unused = {.job_limit = quota->job_limit, .tree_limit = quota->tree_limit};
    enum tree_type type;

    if (!order->allocator->ledger.tenants || rails_allowed(order, &unused) < order->wanted)
        return false;
    enum outcome outcome = solve_any_type(order, VIEW_IDLE, &type);
    draft->out_of_memory |= outcome == OUTCOME_NO_MEMORY;
    return outcome == OUTCOME_FOUND;
}

static void write_refusal(struct order *order, const struct quota *quota, enum outcome outcome,
                          struct draft *draft)
{
    unsigned allowed = rails_allowed(order, quota);

    if (allowed < order->wanted) {
        draft->refusal->reason = REASON_TENANT_LIMIT;
        explain_quota(order, quota, draft);
    } else {
        draft->refusal->reason = explain(order, first_type(order), draft);
    }
    if (outcome == OUTCOME_OVER_BUDGET)
        draft_say(draft, "; the search's budget ran out (tree_search_budget %" PRId64 ")",
                  order->allocator->settings->tree_search_budget);
    draft->refusal->contended = fits_when_idle(order, quota, draft);
    /* Streaming may be out of the question here, while jobs are in the way of the other type. */
    if (draft->refusal->contended && draft->refusal->holders.count == 0 &&
        order->request->shape.type == TREE_ANY) {
        draft_say(draft, "; as for llt, ");
        explain(order, TREE_LLT, draft);
    }
    add_hints(order, allowed, draft);
}

enum tree_type decide(struct order *order, struct refusal *refusal)
{
    struct allocator *allocator = order->allocator;
    enum outcome outcome = OUTCOME_NONE;
    struct tenant *tenant = NULL;
    enum tree_type type = TREE_ANY;

    if (order->request->not_entitled) {
        refusal_set(refusal, REASON_NOT_ENTITLED, order->request->not_entitled);
        return TREE_ANY;
    }
    if (ledger_find_tenant(&allocator->ledger, tenant_name(order), &tenant) < 0)
        outcome = OUTCOME_NO_MEMORY;
    struct quota quota = read_quota(order, tenant);
    if (outcome == OUTCOME_NONE && rails_allowed(order, &quota) == order->wanted)
        outcome = solve_any_type(order, VIEW_LIVE, &type);
    if (outcome == OUTCOME_FOUND)
        return type;
    struct draft draft = {refusal, tenant, ++allocator->refusals, outcome == OUTCOME_NO_MEMORY};
    if (!draft.out_of_memory)
        write_refusal(order, &quota, outcome, &draft);
    if (draft.out_of_memory)
        refusal_set(refusal, REASON_DRIVER_ERROR, "out of memory");
    return TREE_ANY;
}
