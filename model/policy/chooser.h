/*
 * Finds nodes on which a job would get trees. The scheduler plugin, replay and suggest all use it.
 *
 * The scheduler makes the final choice of nodes. The chooser offers it ever wider sets of hosts
 * that have room for a tree: one leaf, a few leaves of one pod, a few leaves anywhere, and then
 * all. It stops at the first choice for which the policy would grant trees.
 */
#ifndef MODEL_POLICY_CHOOSER_H
#define MODEL_POLICY_CHOOSER_H

#include "model/policy/policy.h"

struct chooser;

/* The nodes that one job needs and may use. Hosts are given as indices into fabric->hosts. */
struct selection {
    const uint32_t *candidates; /* must not contain duplicates */
    uint32_t candidate_count;
    uint32_t wanted; /* the number of hosts that the job asks for */
    uint32_t fewest; /* the smallest number that it accepts */
    /* Offer all candidates first and narrower sets afterwards. Set it if they may be busy. */
    bool widest_first;
    /*
     * Lets the scheduler choose among the offered hosts. The callback writes its choice to `picked`
     * in the job's node order and returns the number of hosts, or 0 if the job does not fit. If the
     * callback is NULL, the chooser takes the first `wanted` hosts.
     */
    uint32_t (*pick)(struct selection *self, const uint32_t *offer, uint32_t count,
                     uint32_t *picked);
};

/* The fabric must outlive the chooser. Returns NULL when out of memory. */
struct chooser *chooser_create(const struct fabric *fabric);
/* Accepts NULL. */
void chooser_free(struct chooser *chooser);

/*
 * Makes offers until the policy would grant trees on the hosts picked; request->hosts is ignored.
 * For a job that accepts any type, it tries streaming trees before low-latency ones.
 *
 * Returns the trees for the last pick, or NULL if no offer led to any. The holding is not booked,
 * and the caller frees it with holding_free().
 */
struct holding *chooser_steer(struct chooser *chooser, const struct policy *policy,
                              const struct alloc_request *request, struct selection *selection);

/* Whether a job of so many hosts, or each of its groups, could be within one NVLink domain. */
bool chooser_may_need_no_trees(const struct chooser *chooser, const struct shape *shape,
                               uint32_t hosts);

/*
 * Calls policy_try() for the request on these hosts. The caller frees the holding and refusal. If
 * the job needs no trees there, it gets a holding that has none.
 */
struct holding *chooser_try(struct chooser *chooser, const struct policy *policy,
                            const struct alloc_request *request, const uint32_t *hosts,
                            uint32_t count, struct refusal *refusal);

/*
 * Starts a series of offers, for a caller that tries them itself. The shape's type must not be
 * TREE_ANY.
 */
void chooser_begin(struct chooser *chooser, const struct allocator *allocator,
                   const struct shape *shape, const struct selection *selection);

/*
 * Points *offer at the next set of hosts and returns its size, or returns 0 after the last offer.
 * The chooser owns the array and overwrites it on the next call.
 */
uint32_t chooser_next(struct chooser *chooser, const uint32_t **offer);

#endif
