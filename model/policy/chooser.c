#include "model/policy/chooser.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "model/alloc/nvlink.h"

enum {
    /* Each offer costs a search for trees, so only this many leaves and pods are offered singly. */
    MAX_LEAVES = 3,
    MAX_PODS = 2,
    MAX_DOMAINS = 3,
    MIN_TREE_MEMBERS = 2,
};

#define ANY_POD FABRIC_NONE

/* The kinds of offer, in the order in which the chooser makes them. */
enum stage {
    STAGE_WIDEST_FIRST, /* all wide hosts; made in place of STAGE_ALL if the selection says so */
    STAGE_LEAF,         /* the open hosts of one leaf */
    STAGE_POD,          /* the wide hosts of a few leaves in one pod */
    STAGE_ANY_PODS,     /* the wide hosts of a few leaves anywhere */
    STAGE_GROUPS,       /* hosts arranged so that no two of the job's groups share a leaf */
    STAGE_ALL,          /* all wide hosts */
    STAGE_DONE,
};

/*
 * A leaf is the set of hosts whose first rail is cabled to one switch. A candidate host is "open"
 * if it has room for a new tree, and also "wide" if that tree could extend beyond the leaf.
 */
struct leaf {
    uint32_t pod;
    uint32_t host_count;
    uint32_t first; /* where the leaf's hosts start in chooser.open_hosts */
    uint32_t open_count;
    uint32_t wide_count;
    bool is_tried; /* STAGE_LEAF has offered it */
    bool is_taken; /* it is part of the offer that offer_few_leaves() is building */
};

/* A pod is a set of leaves that are connected through the switches directly above them. */
struct pod {
    uint32_t wide_count;
    bool is_tried; /* STAGE_POD has offered it */
};

struct chooser {
    /* The layout of the fabric, which chooser_create() works out once. */
    const struct fabric *fabric;
    uint32_t *leaf_of;   /* each host's index in `leaves` */
    struct leaf *leaves; /* in the order of their first hosts */
    uint32_t leaf_count;
    struct pod *pods;
    uint32_t pod_count;
    uint32_t largest_domain; /* the most hosts that NVLink joins */

    /* The current job, which chooser_begin() sets. */
    struct selection selection;
    struct shape shape;
    enum stage stage;
    unsigned offers_in_stage;
    uint32_t *open_hosts; /* grouped by leaf; within a leaf the wide hosts come first */
    uint32_t *offer;
    uint32_t offer_count;
    uint32_t *picked;       /* receives the result of selection.pick */
    uint32_t *domain_sizes; /* scratch space, by NVLink domain */
    char **names;           /* scratch space for chooser_try() */
};

/* The "find" of union-find. It shortens the path as it goes, to keep later calls fast. */
static uint32_t find_root(uint32_t *parents, uint32_t at)
{
    while (parents[at] != at) {
        parents[at] = parents[parents[at]];
        at = parents[at];
    }
    return at;
}

/* Merges each leaf switch with its neighbours, so that the switches of a pod share one root. */
static void join_pods(const struct fabric *fabric, uint32_t *parents)
{
    for (uint32_t i = 0; i <= fabric->switch_count; i++)
        parents[i] = i;

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        const struct fabric_switch *sw = &fabric->switches[i];

        if (sw->level != 0)
            continue;
        for (uint32_t e = 0; e < sw->end_count; e++) {
            uint32_t peer_root = find_root(parents, sw->ends[e].peer);

            parents[peer_root] = find_root(parents, i);
        }
    }
}

/* Returns the switch of the host's first rail. Hosts without one share the index switch_count. */
static uint32_t switch_of_host(const struct fabric *fabric, const struct fabric_host *host)
{
    if (host->rail_count == 0)
        return fabric->switch_count;

    uint32_t index = fabric->adapters[host->rails[0]].switch_index;
    if (index == FABRIC_NONE)
        return fabric->switch_count;
    return index;
}

/* Assigns each host to a leaf and each leaf to a pod. Returns -1 when out of memory. */
static int find_leaves(struct chooser *chooser)
{
    const struct fabric *fabric = chooser->fabric;
    size_t slots = fabric->switch_count + 1;
    uint32_t *work = calloc(3 * slots, sizeof *work);

    if (!work)
        return -1;

    /* Three arrays indexed by switch. Numbers start at 1, so that 0 means "not seen yet". */
    uint32_t *parents = work;
    uint32_t *leaf_numbers = work + slots;
    uint32_t *pod_numbers = work + 2 * slots;

    join_pods(fabric, parents);
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        uint32_t sw = switch_of_host(fabric, &fabric->hosts[host]);
        uint32_t root = find_root(parents, sw);

        if (pod_numbers[root] == 0)
            pod_numbers[root] = ++chooser->pod_count;
        if (leaf_numbers[sw] == 0)
            leaf_numbers[sw] = ++chooser->leaf_count;
        chooser->leaf_of[host] = leaf_numbers[sw] - 1;

        struct leaf *leaf = &chooser->leaves[chooser->leaf_of[host]];
        leaf->pod = pod_numbers[root] - 1;
        leaf->host_count++;
    }
    for (uint32_t i = 1; i < chooser->leaf_count; i++) {
        const struct leaf *previous = &chooser->leaves[i - 1];

        chooser->leaves[i].first = previous->first + previous->host_count;
    }
    free(work);
    return 0;
}

struct chooser *chooser_create(const struct fabric *fabric)
{
    size_t hosts = fabric->host_count + 1; /* never 0, for which calloc may return NULL */
    struct chooser *chooser = malloc(sizeof *chooser);

    if (!chooser)
        return NULL;
    *chooser = (struct chooser){
        .fabric = fabric,
        .leaf_of = calloc(hosts, sizeof(uint32_t)),
        .leaves = calloc(hosts, sizeof(struct leaf)),
        .pods = calloc(hosts, sizeof(struct pod)),
        .open_hosts = calloc(hosts, sizeof(uint32_t)),
        .offer = calloc(hosts, sizeof(uint32_t)),
        .picked = calloc(hosts, sizeof(uint32_t)),
        .domain_sizes = calloc(hosts, sizeof(uint32_t)),
        .names = calloc(hosts, sizeof(char *)),
    };
    if (!chooser->leaf_of || !chooser->leaves || !chooser->pods || !chooser->open_hosts ||
        !chooser->offer || !chooser->picked || !chooser->names || !chooser->domain_sizes)
        goto failed;
    if (find_leaves(chooser) < 0)
        goto failed;
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        uint32_t domain = fabric->hosts[host].nvlink_domain;
        if (domain && ++chooser->domain_sizes[domain] > chooser->largest_domain)
            chooser->largest_domain = chooser->domain_sizes[domain];
    }
    return chooser;

failed:
    chooser_free(chooser);
    return NULL;
}

void chooser_free(struct chooser *chooser)
{
    if (!chooser)
        return;
    free(chooser->leaf_of);
    free(chooser->leaves);
    free(chooser->pods);
    free(chooser->open_hosts);
    free(chooser->offer);
    free(chooser->picked);
    free(chooser->names);
    free(chooser->domain_sizes);
    free(chooser);
}

static void forget_previous_job(struct chooser *chooser)
{
    memset(chooser->pods, 0, chooser->pod_count * sizeof *chooser->pods);
    for (uint32_t i = 0; i < chooser->leaf_count; i++) {
        struct leaf *leaf = &chooser->leaves[i];

        leaf->open_count = 0;
        leaf->wide_count = 0;
        leaf->is_tried = false;
    }
}

static void add_open_host(struct chooser *chooser, uint32_t host, bool is_wide)
{
    struct leaf *leaf = &chooser->leaves[chooser->leaf_of[host]];
    uint32_t *hosts = chooser->open_hosts + leaf->first;

    if (is_wide) {
        /* Wide hosts stay in front, so the first host that is not wide moves to the end. */
        hosts[leaf->open_count] = hosts[leaf->wide_count];
        hosts[leaf->wide_count] = host;
        leaf->wide_count++;
        chooser->pods[leaf->pod].wide_count++;
    } else {
        hosts[leaf->open_count] = host;
    }
    leaf->open_count++;
}

void chooser_begin(struct chooser *chooser, const struct allocator *allocator,
                   const struct shape *shape, const struct selection *selection)
{
    chooser->selection = *selection;
    if (selection->wanted < MIN_TREE_MEMBERS)
        chooser->selection.wanted = MIN_TREE_MEMBERS;
    chooser->shape = *shape;
    chooser->stage = selection->widest_first ? STAGE_WIDEST_FIRST : STAGE_LEAF;
    chooser->offers_in_stage = 0;

    forget_previous_job(chooser);
    for (uint32_t i = 0; i < selection->candidate_count; i++) {
        uint32_t host = selection->candidates[i];
        enum reach reach = allocator_host_reach(allocator, host, shape);

        if (reach != REACH_NOWHERE)
            add_open_host(chooser, host, reach == REACH_FABRIC);
    }
}

/* Appends the first `count` open hosts of the leaf to the offer. */
static void add_to_offer(struct chooser *chooser, const struct leaf *leaf, uint32_t count)
{
    memcpy(chooser->offer + chooser->offer_count, chooser->open_hosts + leaf->first,
           count * sizeof(uint32_t));
    chooser->offer_count += count;
}

/* Offers the untried leaf that fits most tightly, to keep emptier leaves for larger jobs. */
static bool offer_leaf(struct chooser *chooser)
{
    struct leaf *best = NULL;

    for (uint32_t i = 0; i < chooser->leaf_count; i++) {
        struct leaf *leaf = &chooser->leaves[i];

        if (leaf->is_tried || leaf->open_count < chooser->selection.wanted)
            continue;
        if (!best || leaf->open_count < best->open_count)
            best = leaf;
    }
    if (!best)
        return false;
    best->is_tried = true;
    add_to_offer(chooser, best, best->open_count);
    return true;
}

/* Prefers the smallest leaf that has all the missing hosts or, while none has, the largest leaf. */
static bool is_better_leaf(const struct leaf *leaf, const struct leaf *best, uint32_t missing)
{
    if (best->wide_count < missing)
        return leaf->wide_count > best->wide_count;
    return leaf->wide_count >= missing && leaf->wide_count < best->wide_count;
}

/* Returns the leaf of the pod that the offer should take next, or NULL if none is left. */
static struct leaf *find_next_leaf(struct chooser *chooser, uint32_t pod, uint32_t missing)
{
    struct leaf *best = NULL;

    for (uint32_t i = 0; i < chooser->leaf_count; i++) {
        struct leaf *leaf = &chooser->leaves[i];

        if (leaf->is_taken || leaf->wide_count == 0)
            continue;
        if (pod != ANY_POD && leaf->pod != pod)
            continue;
        if (!best || is_better_leaf(leaf, best, missing))
            best = leaf;
    }
    return best;
}

/* Offers as few leaves of the pod as hold the job, because a tree uses an uplink of every leaf. */
static bool offer_few_leaves(struct chooser *chooser, uint32_t pod)
{
    uint32_t missing = chooser->selection.wanted;

    for (uint32_t i = 0; i < chooser->leaf_count; i++)
        chooser->leaves[i].is_taken = false;

    while (missing > 0) {
        struct leaf *leaf = find_next_leaf(chooser, pod, missing);

        if (!leaf)
            return false;
        leaf->is_taken = true;
        add_to_offer(chooser, leaf, leaf->wide_count);
        missing -= MIN(leaf->wide_count, missing);
    }
    return true;
}

/* Offers a few leaves of the untried pod that fits the job most tightly. */
static bool offer_pod(struct chooser *chooser)
{
    struct pod *best = NULL;

    for (uint32_t i = 0; i < chooser->pod_count; i++) {
        struct pod *pod = &chooser->pods[i];

        if (pod->is_tried || pod->wide_count < chooser->selection.wanted)
            continue;
        if (!best || pod->wide_count < best->wide_count)
            best = pod;
    }
    if (!best)
        return false;
    best->is_tried = true;
    return offer_few_leaves(chooser, (uint32_t)(best - chooser->pods));
}

/*
 * Offers exactly as many hosts as the job wants: its groups in turn, and then its spares. Each
 * group starts on a new leaf, because a Quantum switch cannot serve two groups on one leaf. With
 * `one_leaf_each`, a group must also end on the leaf on which it starts.
 */
static bool offer_groups(struct chooser *chooser, bool one_leaf_each)
{
    uint32_t wanted = chooser->selection.wanted;
    uint32_t groups_left = chooser->shape.groups;
    uint32_t spares_left = chooser->shape.spare;

    if (chooser->shape.cyclic || groups_left <= 1 || wanted <= spares_left)
        return false;

    uint32_t group_size = (wanted - spares_left) / groups_left;
    if (group_size == 0)
        return false;

    uint32_t missing = group_size; /* hosts that the current group still needs */
    chooser->offer_count = 0;
    for (uint32_t i = 0; i < chooser->leaf_count; i++) {
        const struct leaf *leaf = &chooser->leaves[i];
        uint32_t room = one_leaf_each ? leaf->open_count : leaf->wide_count;
        uint32_t members = 0;
        uint32_t spares = 0;

        if (groups_left > 0) {
            if (one_leaf_each && room < group_size)
                continue;
            members = MIN(room, missing);
            missing -= members;
            if (missing == 0) {
                groups_left--;
                missing = group_size;
            }
        }
        if (groups_left == 0) {
            spares = MIN(room - members, spares_left);
            spares_left -= spares;
        }
        add_to_offer(chooser, leaf, members + spares);
        if (groups_left == 0 && spares_left == 0)
            break;
    }
    return chooser->offer_count == wanted;
}

static bool offer_all(struct chooser *chooser)
{
    for (uint32_t i = 0; i < chooser->leaf_count; i++)
        add_to_offer(chooser, &chooser->leaves[i], chooser->leaves[i].wide_count);
    return chooser->offer_count >= MIN_TREE_MEMBERS &&
           chooser->offer_count >= chooser->selection.fewest;
}

static unsigned max_offers(enum stage stage)
{
    if (stage == STAGE_LEAF)
        return MAX_LEAVES;
    if (stage == STAGE_POD)
        return MAX_PODS;
    return 1;
}

/* Builds the next offer of the current stage. Returns false if the stage has no more. */
static bool make_offer(struct chooser *chooser)
{
    chooser->offer_count = 0;
    if (chooser->offers_in_stage >= max_offers(chooser->stage))
        return false;
    chooser->offers_in_stage++;

    switch (chooser->stage) {
    case STAGE_WIDEST_FIRST:
        return offer_all(chooser);
    case STAGE_LEAF:
        return offer_leaf(chooser);
    case STAGE_POD:
        return offer_pod(chooser);
    case STAGE_ANY_PODS:
        if (chooser->pod_count <= 1)
            return false; /* STAGE_POD has made the same offer */
        return offer_few_leaves(chooser, ANY_POD);
    case STAGE_GROUPS:
        if (offer_groups(chooser, true))
            return true;
        return offer_groups(chooser, false);
    case STAGE_ALL:
        if (chooser->selection.widest_first)
            return false; /* STAGE_WIDEST_FIRST has made the same offer */
        return offer_all(chooser);
    case STAGE_DONE:
        break;
    }
    return false;
}

static int by_index(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

/* Stands in for a scheduler: keeps the hosts that the job needs, in name order as Slurm would. */
static void pick_first_hosts(struct chooser *chooser)
{
    if (chooser->offer_count > chooser->selection.wanted)
        chooser->offer_count = chooser->selection.wanted;
    qsort(chooser->offer, chooser->offer_count, sizeof *chooser->offer, by_index);
}

uint32_t chooser_next(struct chooser *chooser, const uint32_t **offer)
{
    while (chooser->stage != STAGE_DONE) {
        if (make_offer(chooser)) {
            if (!chooser->selection.pick)
                pick_first_hosts(chooser);
            *offer = chooser->offer;
            return chooser->offer_count;
        }
        chooser->stage++;
        chooser->offers_in_stage = 0;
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
    struct holding *holding = policy_try(policy, &placed, refusal);
    if (refusal->reason != REASON_NOT_NEEDED)
        return holding;

    struct placement no_trees = {.type = TREE_SAT, .groups = 1};
    if (strlist_add_all(&no_trees.hosts, &names) == 0)
        holding = allocator_outline(policy->allocator, &request->holder, &no_trees);
    placement_free(&no_trees);
    return holding;
}

bool chooser_may_need_no_trees(const struct chooser *chooser, const struct shape *shape,
                               uint32_t hosts)
{
    if (!nvlink_applies(shape) || hosts <= shape->spare || chooser->largest_domain < 2)
        return false;
    return (hosts - shape->spare) / MAX(shape->groups, 1) <= chooser->largest_domain;
}

/* Offers the candidates of the untried domain that fits most tightly. False if none fits. */
static bool offer_domain(struct chooser *chooser)
{
    const struct selection *selection = &chooser->selection;
    uint32_t *sizes = chooser->domain_sizes;
    uint32_t best = 0;

    for (uint32_t domain = 1; domain <= chooser->fabric->host_count; domain++)
        if (sizes[domain] >= selection->wanted && (!best || sizes[domain] < sizes[best]))
            best = domain;
    if (!best)
        return false;
    sizes[best] = 0;
    chooser->offer_count = 0;
    for (uint32_t i = 0; i < selection->candidate_count; i++)
        if (chooser->fabric->hosts[selection->candidates[i]].nvlink_domain == best)
            chooser->offer[chooser->offer_count++] = selection->candidates[i];
    return true;
}

/* Within one NVLink domain a job needs no trees, so neither limits nor full switches matter. */
static struct holding *steer_to_domain(struct chooser *chooser, const struct policy *policy,
                                       const struct alloc_request *request,
                                       struct selection *selection)
{
    struct alloc_request trial = *request;
    struct holding *holding = NULL;
    struct refusal refusal = {0};

    if (!nvlink_applies(&request->shape) || selection->wanted < MIN_TREE_MEMBERS ||
        selection->wanted > chooser->largest_domain)
        return NULL;
    trial.unexplained = true;
    chooser->selection = *selection;
    memset(chooser->domain_sizes, 0, (chooser->fabric->host_count + 1) * sizeof(uint32_t));
    for (uint32_t i = 0; i < selection->candidate_count; i++)
        chooser->domain_sizes[chooser->fabric->hosts[selection->candidates[i]].nvlink_domain]++;
    for (unsigned tries = 0; !holding && tries < MAX_DOMAINS && offer_domain(chooser); tries++) {
        const uint32_t *hosts = chooser->offer;
        uint32_t count = selection->wanted;

        if (selection->pick) {
            count = selection->pick(selection, hosts, chooser->offer_count, chooser->picked);
            hosts = chooser->picked;
        } else {
            pick_first_hosts(chooser);
        }
        if (count > 0)
            holding = chooser_try(chooser, policy, &trial, hosts, count, &refusal);
    }
    refusal_free(&refusal);
    return holding;
}

/* Tries the offers in turn for one type of tree. Returns the first trees found, or NULL. */
static struct holding *steer_to_type(struct chooser *chooser, const struct policy *policy,
                                     const struct alloc_request *request, enum tree_type type,
                                     struct selection *selection)
{
    struct alloc_request trial = *request;
    struct holding *holding = NULL;
    struct refusal refusal = {0};

    trial.unexplained = true;
    trial.shape.type = type;
    chooser_begin(chooser, policy->allocator, &trial.shape, selection);
    while (!holding) {
        const uint32_t *hosts;
        uint32_t count = chooser_next(chooser, &hosts);

        if (count == 0)
            break;
        if (selection->pick) {
            count = selection->pick(selection, hosts, count, chooser->picked);
            hosts = chooser->picked;
        }
        if (count > 0)
            holding = chooser_try(chooser, policy, &trial, hosts, count, &refusal);
    }
    refusal_free(&refusal);
    return holding;
}

struct holding *chooser_steer(struct chooser *chooser, const struct policy *policy,
                              const struct alloc_request *request, struct selection *selection)
{
    struct holding *no_trees = steer_to_domain(chooser, policy, request, selection);

    if (no_trees)
        return no_trees;
    if (policy_allowance(policy, request, NULL) <= 0)
        return NULL;
    if (request->shape.type != TREE_ANY)
        return steer_to_type(chooser, policy, request, request->shape.type, selection);

    struct holding *holding = steer_to_type(chooser, policy, request, TREE_SAT, selection);
    if (holding)
        return holding;
    return steer_to_type(chooser, policy, request, TREE_LLT, selection);
}
