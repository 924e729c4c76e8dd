#include "model/policy/chooser.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* So many leaves, and so many pods, are offered one by one. */
    MAX_LEAVES = 3,
    MAX_PODS = 2,
};

enum stage {
    STAGE_WIDEST_FIRST,
    STAGE_LEAF,
    STAGE_POD,
    STAGE_ANY_PODS,
    STAGE_GROUPS,
    STAGE_ALL,
    STAGE_DONE,
};

/* The hosts whose first rail is on one switch. */
struct leaf {
    uint32_t pod;
    uint32_t first;      /* its place in chooser.open */
    uint32_t open, wide; /* candidates with room; and those of them that reach past the leaf */
    bool is_tried, is_taken;
};

struct pod {
    uint32_t wide;
    bool is_tried;
};

struct chooser {
    const struct fabric *fabric;
    uint32_t *leaf_of;   /* by host */
    struct leaf *leaves; /* in the order of their first hosts */
    struct pod *pods;
    uint32_t leaf_count, pod_count;
    /* Of the job at hand. */
    struct selection selection;
    struct shape shape;
    enum stage stage;
    unsigned offers_in_stage;
    uint32_t *open; /* each leaf's open hosts, the wide ones first */
    uint32_t *offer, offer_count, *picked;
    char **names;
};

static uint32_t find_root(uint32_t *parents, uint32_t at)
{
    while (parents[at] != at)
        at = parents[at] = parents[parents[at]];
    return at;
}

/* A pod is the leaves that the switches just above them join. */
static void join_pods(const struct fabric *fabric, uint32_t *parents)
{
    for (uint32_t i = 0; i <= fabric->switch_count; i++)
        parents[i] = i;
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        for (uint32_t e = 0; fabric->switches[i].level == 0 && e < fabric->switches[i].end_count;
             e++)
            parents[find_root(parents, fabric->switches[i].ends[e].peer)] = find_root(parents, i);
}

/* Each of the three is by switch, with one more place for hosts that have no switch. */
static void find_leaves(struct chooser *chooser, uint32_t *parents, uint32_t *leaf_numbers,
                        uint32_t *pod_numbers)
{
    const struct fabric *fabric = chooser->fabric;

    join_pods(fabric, parents);
    for (uint32_t i = 0; i < fabric->host_count; i++) {
        const struct fabric_host *host = &fabric->hosts[i];
        uint32_t at =
            host->rail_count ? fabric->adapters[host->rails[0]].switch_index : FABRIC_NONE;
        at = at == FABRIC_NONE ? fabric->switch_count : at;
        uint32_t *pod = &pod_numbers[find_root(parents, at)];
        *pod = *pod ? *pod : ++chooser->pod_count;
        leaf_numbers[at] = leaf_numbers[at] ? leaf_numbers[at] : ++chooser->leaf_count;
        chooser->leaf_of[i] = leaf_numbers[at] - 1;
        chooser->leaves[chooser->leaf_of[i]].pod = *pod - 1;
        chooser->leaves[chooser->leaf_of[i]].open++;
    }
    for (uint32_t i = 1; i < chooser->leaf_count; i++)
        chooser->leaves[i].first = chooser->leaves[i - 1].first + chooser->leaves[i - 1].open;
}

struct chooser *chooser_create(const struct fabric *fabric)
{
    size_t hosts = fabric->host_count + 1, switches = fabric->switch_count + 1;
    struct chooser *chooser = malloc(sizeof *chooser);
    uint32_t *work = calloc(3 * switches, sizeof *work);

    if (chooser)
        *chooser = (struct chooser){.fabric = fabric,
                                    .leaf_of = calloc(hosts, sizeof(uint32_t)),
                                    .leaves = calloc(hosts, sizeof(struct leaf)),
                                    .pods = calloc(hosts, sizeof(struct pod)),
                                    .open = calloc(hosts, sizeof(uint32_t)),
                                    .offer = calloc(hosts, sizeof(uint32_t)),
                                    .picked = calloc(hosts, sizeof(uint32_t)),
                                    .names = calloc(hosts, sizeof(char *))};
    bool is_whole = work && chooser && chooser->leaf_of && chooser->leaves && chooser->pods &&
                    chooser->open && chooser->offer && chooser->picked && chooser->names;
    if (is_whole)
        find_leaves(chooser, work, work + switches, work + 2 * switches);
    else
        chooser_free(chooser);
    free(work);
    return is_whole ? chooser : NULL;
}

void chooser_free(struct chooser *chooser)
{
    if (!chooser)
        return;
    free(chooser->leaf_of);
    free(chooser->leaves);
    free(chooser->pods);
    free(chooser->open);
    free(chooser->offer);
    free(chooser->picked);
    free(chooser->names);
    free(chooser);
}

void chooser_begin(struct chooser *chooser, const struct allocator *allocator,
                   const struct shape *shape, const struct selection *selection)
{
    chooser->selection = *selection;
    chooser->shape = *shape;
    chooser->stage = selection->widest_first ? STAGE_WIDEST_FIRST : STAGE_LEAF;
    chooser->offers_in_stage = 0;
    /* A tree needs two members. */
    chooser->selection.wanted = selection->wanted < 2 ? 2 : selection->wanted;
    memset(chooser->pods, 0, chooser->pod_count * sizeof *chooser->pods);
    for (struct leaf *leaf = chooser->leaves; leaf < chooser->leaves + chooser->leaf_count; leaf++)
        *leaf = (struct leaf){.pod = leaf->pod, .first = leaf->first};
    for (uint32_t i = 0; i < selection->candidate_count; i++) {
        uint32_t host = selection->candidates[i];
        enum reach reach = allocator_host_reach(allocator, host, shape);
        struct leaf *leaf = &chooser->leaves[chooser->leaf_of[host]];
        uint32_t *open = chooser->open + leaf->first;
        if (reach == REACH_NOWHERE)
            continue;
        open[leaf->open++] = reach == REACH_FABRIC ? open[leaf->wide] : host;
        if (reach == REACH_FABRIC) {
            open[leaf->wide++] = host;
            chooser->pods[leaf->pod].wide++;
        }
    }
}

static void add_to_offer(struct chooser *chooser, const struct leaf *leaf, uint32_t from,
                         uint32_t count)
{
    memcpy(chooser->offer + chooser->offer_count, chooser->open + leaf->first + from,
           count * sizeof(uint32_t));
    chooser->offer_count += count;
}

/* The fullest that has room, which leaves the emptier ones to larger jobs. */
static bool offer_leaf(struct chooser *chooser)
{
    struct leaf *best = NULL;

    for (struct leaf *leaf = chooser->leaves; leaf < chooser->leaves + chooser->leaf_count; leaf++)
        if (!leaf->is_tried && leaf->open >= chooser->selection.wanted &&
            (!best || leaf->open < best->open))
            best = leaf;
    if (!best)
        return false;
    best->is_tried = true;
    add_to_offer(chooser, best, 0, best->open);
    return true;
}

/* As few leaves of the pod as will do, or with FABRIC_NONE of any: a tree spends each one's uplink.
 */
static bool offer_few_leaves(struct chooser *chooser, uint32_t pod)
{
    struct leaf *end = chooser->leaves + chooser->leaf_count;
    uint32_t left = chooser->selection.wanted;

    for (struct leaf *leaf = chooser->leaves; leaf < end; leaf++)
        leaf->is_taken = !leaf->wide || (pod != FABRIC_NONE && leaf->pod != pod);
    while (left) {
        struct leaf *best = NULL;
        for (struct leaf *leaf = chooser->leaves; leaf < end; leaf++)
            if (!leaf->is_taken &&
                (!best || (best->wide < left ? leaf->wide > best->wide
                                             : leaf->wide >= left && leaf->wide < best->wide)))
                best = leaf;
        if (!best)
            return false;
        best->is_taken = true;
        add_to_offer(chooser, best, 0, best->wide);
        left -= best->wide < left ? best->wide : left;
    }
    return true;
}

static bool offer_pod(struct chooser *chooser)
{
    struct pod *best = NULL;

    for (struct pod *pod = chooser->pods; pod < chooser->pods + chooser->pod_count; pod++)
        if (!pod->is_tried && pod->wide >= chooser->selection.wanted &&
            (!best || pod->wide < best->wide))
            best = pod;
    if (best)
        best->is_tried = true;
    return best && offer_few_leaves(chooser, (uint32_t)(best - chooser->pods));
}

/* Exactly the job's hosts, such that no two groups share a leaf, which a Quantum cannot serve. */
static bool offer_groups(struct chooser *chooser, bool one_leaf_each)
{
    uint32_t groups = chooser->shape.groups, spare = chooser->shape.spare,
             wanted = chooser->selection.wanted;
    uint32_t size = groups > 1 && wanted > spare ? (wanted - spare) / groups : 0, lacking = size;

    chooser->offer_count = 0;
    for (const struct leaf *leaf = chooser->leaves;
         size && leaf < chooser->leaves + chooser->leaf_count && (groups || spare); leaf++) {
        uint32_t room = one_leaf_each ? leaf->open : leaf->wide, taken = 0;
        if (groups && (!one_leaf_each || room >= size)) {
            taken = room < lacking ? room : lacking;
            lacking -= taken;
            groups -= !lacking;
            lacking = lacking ? lacking : size;
        }
        uint32_t spares = groups ? 0 : room - taken < spare ? room - taken : spare;
        add_to_offer(chooser, leaf, 0, taken + spares);
        spare -= spares;
    }
    return size && !chooser->shape.cyclic && chooser->offer_count == wanted;
}

static bool offer_all(struct chooser *chooser)
{
    for (uint32_t i = 0; i < chooser->leaf_count; i++)
        add_to_offer(chooser, &chooser->leaves[i], 0, chooser->leaves[i].wide);
    return chooser->offer_count >= 2 && chooser->offer_count >= chooser->selection.fewest;
}

static bool make_offer(struct chooser *chooser, unsigned earlier_offers)
{
    chooser->offer_count = 0;
    switch (chooser->stage) {
    case STAGE_LEAF:
        return earlier_offers < MAX_LEAVES && offer_leaf(chooser);
    case STAGE_POD:
        return earlier_offers < MAX_PODS && offer_pod(chooser);
    case STAGE_ANY_PODS:
        return !earlier_offers && chooser->pod_count > 1 && offer_few_leaves(chooser, FABRIC_NONE);
    case STAGE_GROUPS:
        return !earlier_offers && (offer_groups(chooser, true) || offer_groups(chooser, false));
    case STAGE_ALL:
        return !earlier_offers && !chooser->selection.widest_first && offer_all(chooser);
    default:
        return !earlier_offers && offer_all(chooser);
    }
}

static int by_index(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

uint32_t chooser_next(struct chooser *chooser, const uint32_t **offer)
{
    for (; chooser->stage != STAGE_DONE; chooser->stage++, chooser->offers_in_stage = 0) {
        if (!make_offer(chooser, chooser->offers_in_stage++))
            continue;
        /* Only a choice that is left to us needs an order: that of the hosts' names, as in Slurm.
         */
        if (!chooser->selection.pick) {
            if (chooser->offer_count > chooser->selection.wanted)
                chooser->offer_count = chooser->selection.wanted;
            qsort(chooser->offer, chooser->offer_count, sizeof *chooser->offer, by_index);
        }
        *offer = chooser->offer;
        return chooser->offer_count;
    }
    return 0;
}

struct holding *chooser_try(struct chooser *chooser, const struct policy *policy,
                            const struct alloc_request *request, const uint32_t *hosts,
                            uint32_t count, struct refusal *refusal)
{
    struct strlist names = {.items = chooser->names, .count = count};
    struct alloc_request placed = *request;

    for (uint32_t i = 0; i < count; i++)
        chooser->names[i] = chooser->fabric->hosts[hosts[i]].name;
    placed.hosts = &names;
    return policy_try(policy, &placed, refusal);
}

static struct holding *steer_to_type(struct chooser *chooser, const struct policy *policy,
                                     const struct alloc_request *request,
                                     struct selection *selection)
{
    struct holding *holding = NULL;
    struct refusal refusal = {0};
    const uint32_t *offer;

    chooser_begin(chooser, policy->allocator, &request->shape, selection);
    for (uint32_t count; !holding && (count = chooser_next(chooser, &offer));) {
        if (selection->pick) {
            count = selection->pick(selection, offer, count, chooser->picked);
            offer = chooser->picked;
        }
        holding = count ? chooser_try(chooser, policy, request, offer, count, &refusal) : NULL;
    }
    refusal_free(&refusal);
    return holding;
}

/* Where tenants are PKeys or hosts are reserved, the limits depend on the hosts. */
static bool is_at_a_limit(const struct policy *policy, const struct alloc_request *request)
{
    static const struct strlist no_hosts;
    struct alloc_request unplaced = *request;
    struct policy without_tenancy = *policy;
    struct decision decision;

    if (policy->settings->tenant_source == TENANT_BY_PKEY)
        return false;
    unplaced.hosts = &no_hosts;
    without_tenancy.tenancy = NULL;
    decision_begin(&decision, &without_tenancy, &unplaced, NULL);
    return decision.allowance.now <= 0;
}

struct holding *chooser_steer(struct chooser *chooser, const struct policy *policy,
                              const struct alloc_request *request, struct selection *selection)
{
    struct alloc_request trial = *request;

    if (is_at_a_limit(policy, request))
        return NULL;
    trial.unexplained = true;
    trial.shape.type = request->shape.type == TREE_LLT ? TREE_LLT : TREE_SAT;
    struct holding *holding = steer_to_type(chooser, policy, &trial, selection);
    trial.shape.type = TREE_LLT;
    return holding || request->shape.type != TREE_ANY
               ? holding
               : steer_to_type(chooser, policy, &trial, selection);
}
