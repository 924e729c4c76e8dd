/*
 * Finds nodes that would get trees, for the scheduler plugin, replay and suggest alike.
 *
 * The scheduler keeps the last word on nodes. The chooser offers it ever wider sets of hosts that
 * have room: one leaf, a few leaves of one pod, a few leaves anywhere, and then all. The first
 * choice that the policy would grant is the answer.
 */
#ifndef MODEL_POLICY_CHOOSER_H
#define MODEL_POLICY_CHOOSER_H

#include "model/policy/policy.h"

struct chooser;

/* One job's need of nodes. Hosts are indices in the fabric. */
struct selection {
    const uint32_t *candidates; /* each once */
    uint32_t candidate_count;
    uint32_t wanted, fewest;
    /* For candidates that may be busy: offer all at once first, and narrower sets afterwards. */
    bool widest_first;
    /*
     * The scheduler's choice among the offer: writes it in the job's order, and returns how many
     * hosts that is, or 0 if it has none. NULL takes the first `wanted`.
     */
    uint32_t (*pick)(struct selection *self, const uint32_t *offer, uint32_t count,
                     uint32_t *picked);
};

/* Borrows the fabric. NULL when out of memory. */
struct chooser *chooser_create(const struct fabric *fabric);
void chooser_free(struct chooser *chooser);

/*
 * Returns the trees of the scheduler's last choice, in no ledger, or NULL if none of a few offers
 * led to any. The request names no hosts. A job that takes any type is steered to streaming first.
 */
struct holding *chooser_steer(struct chooser *chooser, const struct policy *policy,
                              const struct alloc_request *request, struct selection *selection);
/* What the policy says to the request on these hosts, as policy_try does. */
struct holding *chooser_try(struct chooser *chooser, const struct policy *policy,
                            const struct alloc_request *request, const uint32_t *hosts,
                            uint32_t count, struct refusal *refusal);

/* The offers alone, for a caller that has them tried elsewhere. The type must not be TREE_ANY. */
void chooser_begin(struct chooser *chooser, const struct allocator *allocator,
                   const struct shape *shape, const struct selection *selection);
/* Returns the size of the next offer, or 0 at the end. It is valid until the next call. */
uint32_t chooser_next(struct chooser *chooser, const uint32_t **offer);

#endif
