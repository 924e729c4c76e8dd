/* A request's trees if there are any; else why not, whether waiting helps, and what would fit. */
#include <inttypes.h>

#include "model/alloc/explain.h"

enum {
    MOST_REGROUPINGS = 4 /* that a hint tries */
};

/* How many of the wanted rails the allowance covers. */
static unsigned rails_allowed(const struct order *order, enum view view)
{
    const struct allowance *allowance = order->request->allowance;

    if (!allowance)
        return order->wanted;
    int64_t rails = (view == VIEW_IDLE ? allowance->when_idle : allowance->now) / order->groups;
    return rails >= order->wanted ? order->wanted : rails > 0 ? (unsigned)rails : 0;
}

static enum tree_type first_type(const struct order *order)
{
    return order->request->shape.type == TREE_LLT ? TREE_LLT : TREE_SAT;
}

/* Tries each type that the request accepts, and sets *type to the last one tried. */
static enum search_result solve_any_type(struct order *order, enum view view, enum tree_type *type)
{
    enum search_result first = order_solve(order, *type = first_type(order), view);

    if (first == SEARCH_FOUND || first == SEARCH_NO_MEMORY ||
        order->request->shape.type != TREE_ANY)
        return first;
    enum search_result second = order_solve(order, *type = TREE_LLT, view);
    return second == SEARCH_NONE ? first : second;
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

/* The most groups, fewer than were asked for, in which all the rails fit; or 0. */
static unsigned fewer_groups_that_fit(const struct order *order, struct draft *draft)
{
    struct alloc_request request = *order->request;
    unsigned tries = 0;

    for (unsigned groups = order->groups / 2; groups > 0 && tries < MOST_REGROUPINGS; groups--) {
        struct order trial;
        if (order->groups % groups)
            continue;
        tries++;
        request.shape.groups = groups;
        bool fits = order_init(&trial, order->allocator, &request, NULL) == REASON_NONE &&
                    count_fitting(&trial, first_type(order), trial.wanted, draft) == trial.wanted;
        order_free(&trial);
        if (fits)
            return groups;
    }
    return 0;
}

/* One greedy pass for each hint: what it finds does fit. */
static void add_hints(struct order *order, struct draft *draft)
{
    enum tree_type asked = order->request->shape.type;
    unsigned allowed = rails_allowed(order, VIEW_LIVE);
    unsigned most = allowed < order->wanted ? allowed : order->wanted - 1;
    unsigned rails = count_fitting(order, first_type(order), most, draft), groups;

    if (asked == TREE_ANY && rails < most) {
        unsigned low_latency = count_fitting(order, TREE_LLT, most, draft);
        rails = low_latency > rails ? low_latency : rails;
    }
    bool llt = asked == TREE_SAT && count_fitting(order, TREE_LLT, allowed, draft) == order->wanted;
    if (order_fewer_rails_pay(rails, order->rail_count))
        draft_say(draft, "; rails=%u%s would fit (fewer rails confine the job's traffic to them)",
                  rails, llt ? " or llt" : "");
    else if (llt)
        draft_say(draft, "; llt would fit");
    if (draft->refusal->reason == REASON_SWITCH_FULL && !draft->refusal->contended &&
        (groups = fewer_groups_that_fit(order, draft)))
        draft_say(draft, "; groups=%u would fit", groups);
}

/* SEARCH_NONE is a proof that no other job is the cause. */
static enum search_result solve_when_idle(struct order *order, enum search_result live,
                                          enum tree_type *type)
{
    if (rails_allowed(order, VIEW_IDLE) < order->wanted)
        return SEARCH_NONE;
    return order->allocator->ledger.holdings ? solve_any_type(order, VIEW_IDLE, type) : live;
}

static struct holding *write_holding(const struct order *order, enum tree_type type)
{
    struct placement placement;

    if (order_placement(order, type, &placement) < 0)
        return NULL;
    struct holding *holding = holding_create(&order->request->holder, &placement);
    placement_free(&placement);
    struct booking **booking = holding ? holding->bookings : NULL;
    for (unsigned group = 0; holding && group < order->groups; group++)
        for (unsigned rail = 0; rail < order->rail_count; rail++)
            if (order->rails[rail].chosen)
                booking_follow_route(*booking++, &order->rails[rail].demands[group]);
    return holding;
}

/* `idle_type` is the type that the job would get on an idle fabric. */
static void write_bottleneck(struct order *order, enum search_result outcome,
                             enum tree_type idle_type, struct draft *draft)
{
    struct refusal *refusal = draft->refusal;

    refusal->reason = explain(order, first_type(order), draft);
    if (outcome == SEARCH_OVER_BUDGET)
        draft_say(draft, "; the search's budget ran out (tree_search_budget %u)",
                  order->allocator->rules.budget);
    /* Streaming may be out of the question here, while jobs are in the way of the other type. */
    if (refusal->contended && idle_type != first_type(order) && !draft->has_named_holder) {
        draft_say(draft, "; as for llt, ");
        explain(order, TREE_LLT, draft);
    }
    draft_name_other_holders(draft);
    if (refusal_blames(refusal, order->request->holder.cluster, HOLDER_RESERVATION))
        draft_say(draft, "; that includes what is kept for a reservation in Slurm");
    else if (draft->blames_claim)
        draft_say(draft, "; that includes what is kept for a job that waits ahead of this one");
}

/* Says why a job that has low-latency trees has no streaming ones. */
static void write_fallback(struct order *order, struct draft *draft)
{
    enum search_result when_idle = SEARCH_NONE;

    if (order->allocator->ledger.holdings)
        when_idle = order_solve(order, TREE_SAT, VIEW_IDLE);
    draft->out_of_memory |= when_idle == SEARCH_NO_MEMORY;
    if (when_idle == SEARCH_FOUND)
        draft_find_holders(draft, order, TREE_SAT, false);
    draft->refusal->reason = explain(order, TREE_SAT, draft);
    draft_name_other_holders(draft);
}

static void write_refusal(struct order *order, enum search_result outcome, struct draft *draft,
                          struct proposal *proposal)
{
    struct refusal *refusal = draft->refusal;
    bool limited = rails_allowed(order, VIEW_LIVE) < order->wanted;

    enum tree_type type = TREE_ANY;
    enum search_result when_idle = solve_when_idle(order, outcome, &type);
    draft->out_of_memory |= when_idle == SEARCH_NO_MEMORY;
    refusal->contended = when_idle == SEARCH_FOUND;
    if (refusal->contended && !limited && order->request->wants_claim)
        draft->out_of_memory |= !(proposal->claim = write_holding(order, type));
    if (refusal->contended)
        draft_find_holders(draft, order, order->request->shape.type, limited);
    proposal->holders_suffice = limited || draft->holders.suffice;
    if (limited)
        refusal->reason = REASON_TENANT_LIMIT;
    else
        write_bottleneck(order, outcome, type, draft);
    if (when_idle == SEARCH_NONE)
        draft_say(draft, "%s%s", REFUSAL_FINAL,
                  draft->blames_bystander ? ", since it would not fit on an idle fabric either"
                                          : "");
    /* Across NVLink domains, other words would mean other groups than those searched here. */
    if (!order->division)
        add_hints(order, draft);
}

static void solve(struct order *order, struct proposal *proposal)
{
    const struct alloc_request *request = order->request;
    struct draft draft = {.refusal = &proposal->refusal,
                          .asker = &request->holder,
                          .number = ++order->allocator->refusals};
    enum search_result outcome = SEARCH_NONE;
    enum tree_type type = TREE_ANY;

    proposal->trees_needed = (int64_t)order->wanted * order->groups;
    if (rails_allowed(order, VIEW_LIVE) == order->wanted)
        outcome = solve_any_type(order, VIEW_LIVE, &type);
    if (outcome == SEARCH_FOUND && !(proposal->holding = write_holding(order, type)))
        outcome = SEARCH_NO_MEMORY;
    if (outcome == SEARCH_NO_MEMORY)
        draft.out_of_memory = true;
    else if (request->unexplained)
        proposal->refusal.reason = proposal->holding ? REASON_NONE : REASON_NO_LINKS;
    else if (!proposal->holding)
        write_refusal(order, outcome, &draft, proposal);
    else if (type != first_type(order))
        write_fallback(order, &draft);
    holders_free(&draft.holders);
    if (draft.out_of_memory) {
        proposal_free(proposal);
        refusal_set(&proposal->refusal, REASON_DRIVER_ERROR, "out of memory");
    }
}

void propose_on_graph(struct allocator *allocator, const struct alloc_request *request,
                      struct proposal *proposal)
{
    struct order order;
    struct error error;

    allocator_read_rules(allocator);
    *proposal = (struct proposal){.basis = allocator->ledger.takings};
    enum reason reason = order_init(&order, allocator, request, &error);
    if (reason == REASON_NONE)
        solve(&order, proposal);
    else
        refusal_set(&proposal->refusal, reason, error.text);
    if (reason == REASON_UNKNOWN_HOST || reason == REASON_TOO_FEW_HCAS)
        refusal_append(&proposal->refusal, REFUSAL_FINAL);
    order_free(&order);
}

void proposal_free(struct proposal *proposal)
{
    holding_free(proposal->holding);
    holding_free(proposal->claim);
    proposal->holding = proposal->claim = NULL;
    refusal_free(&proposal->refusal);
}
