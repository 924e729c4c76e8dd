/*
 * Decides whether a job gets trees, by applying entitlements and limits around the allocator. The
 * daemon, plan, replay, draw and the scheduler plugin all use this code, so that they give the same
 * answer. It does no I/O and reads no clock.
 */
#ifndef MODEL_POLICY_POLICY_H
#define MODEL_POLICY_POLICY_H

#include "common/wire/protocol.h"
#include "model/policy/entitlement.h"
#include "model/policy/facts.h"

enum {
    LIMIT_LABEL_SIZE = 256,
    LIMIT_KEY_SIZE = LIMIT_LABEL_SIZE + 72, /* a label, after its cluster if it has one */
};

/* The rules and the ledger that a decision reads. The policy owns none of them. */
struct policy {
    const struct settings *settings;
    const struct fabric *fabric;
    struct allocator *allocator;
    /* NULL if PKeys and reservations are not known. The tenant then comes from the request. */
    const struct tenancy *tenancy;
    json_object *accounts; /* by cluster, as in accounts.h; may be NULL */
    /* NULL where no user reads the refusals. */
    const struct privacy *privacy;
    json_object *drains; /* those that the allocator was given; may be NULL */
};

/* A job that waits ahead of the requester. Its needs count as in use, so that it cannot starve. */
struct queue_claim {
    struct holder holder;
    int64_t trees;
    /* The key of the limit that the job waits for. If "", the job waits for room in the fabric,
     * and counts under every limit that covers it. */
    char limit[LIMIT_KEY_SIZE];
    const struct queue_claim *next;
};

/* The state of one request while it is being decided. It points into itself, so do not move it. */
struct decision {
    const struct policy *policy;
    struct alloc_request request;
    struct allowance allowance;
    struct entitlement entitlement;
    char tenant[PROTOCOL_MAX_NAME + 1]; /* the user, if tenants are PKeys and the job has none */
    struct proposal proposal;
    char limit[LIMIT_KEY_SIZE]; /* the key of the limit that refuses the job, or "" */
};

/*
 * A decision has three steps, so that the slow search can run on a snapshot in another thread.
 *
 * Step 1 works out the job's tenant, entitlement and allowance. The request's strings must outlive
 * the decision. If the rules change before step 3, the caller must free it and begin again.
 */
void decision_begin(struct decision *decision, const struct policy *policy,
                    const struct alloc_request *request, const struct queue_claim *claims);
/*
 * Step 2 searches for trees. It reads only the decision and the allocator, which is the policy's
 * own or a snapshot of it.
 */
void decision_search(struct decision *decision, struct allocator *allocator);
/*
 * Step 3 completes decision->proposal. Unless `booked` is NULL, it also books the trees and sets
 * *booked to the holding, or to NULL. Returns false if the ledger has changed in such a way that
 * the caller must begin again.
 */
bool decision_finish(struct decision *decision, const struct queue_claim *claims,
                     struct holding **booked);
/* Frees what the proposal holds, but not the structure itself. */
void decision_free(struct decision *decision);

/*
 * Runs all three steps and books the result. Returns the new holding, which is in the ledger, or
 * NULL. In both cases it replaces *refusal, which the caller frees. After a success, the refusal is
 * empty or explains why the job got no streaming trees.
 */
struct holding *policy_reserve(const struct policy *policy, const struct alloc_request *request,
                               struct refusal *refusal);
/* Like policy_reserve(), but books nothing. The caller frees the holding with holding_free(). */
struct holding *policy_try(const struct policy *policy, const struct alloc_request *request,
                           struct refusal *refusal);

/*
 * How many more trees the limits allow the job, whatever its hosts. If other jobs have used up a
 * limit, this also sets the refusal, which may be NULL.
 */
int64_t policy_allowance(const struct policy *policy, const struct alloc_request *request,
                         struct refusal *refusal);

/* Writes the job's account or user. Where tenants are PKeys, a decision uses the PKey instead. */
void policy_name_tenant(const struct policy *policy, const struct holder *holder,
                        char tenant[PROTOCOL_MAX_NAME + 1]);
/* Returns true if mode, enforce_accounts or enforce_partitions enforce the verdict on this job. */
bool policy_enforces(const struct policy *policy, const struct holder *holder);
/*
 * Returns true if tenant_entitled lets the tenant use SHARP. An account that the setting does not
 * name inherits from the nearest ancestor that it does.
 */
bool policy_entitles(const struct policy *policy, const struct holder *holder);
/* Returns how many of the placement's trees count against the reservation's limit. */
int64_t reserved_trees(const struct tenancy *tenancy, const struct reservation *reservation,
                       const struct placement *placement);

#endif
