/*
 * Who may have what. The daemon, plan, replay, draw and the scheduler plugin all decide here, so
 * they give the same answer. No I/O, no clock.
 */
#ifndef MODEL_POLICY_POLICY_H
#define MODEL_POLICY_POLICY_H

#include "common/wire/protocol.h"
#include "model/policy/entitlement.h"
#include "model/policy/facts.h"

enum {
    LIMIT_LABEL_SIZE = 256
};

/* The rules and the ledger, all borrowed. */
struct policy {
    const struct settings *settings;
    const struct fabric *fabric;
    struct allocator *allocator;
    /* NULL where PKeys and reservations are not known: a request then names its own tenant. */
    const struct tenancy *tenancy;
    json_object *accounts; /* by cluster, as in accounts.h; may be NULL */
};

/* A job that waits ahead of the asker. What it needs counts as taken, so that it is not starved. */
struct queue_claim {
    struct holder holder;
    int64_t trees;
    /* The limit that it waits for. If "", it waits for the fabric, and counts under every limit. */
    char limit[LIMIT_LABEL_SIZE];
    const struct queue_claim *next;
};

/* One request on its way to an answer. It must not be moved. */
struct decision {
    const struct policy *policy;
    struct alloc_request request;
    struct allowance allowance;
    struct entitlement entitlement;
    char tenant[PROTOCOL_MAX_NAME + 1]; /* where tenants are PKeys and the job has none, its user */
    struct proposal proposal;
    char limit[LIMIT_LABEL_SIZE]; /* the one that refuses it, or "" */
};

/*
 * A decision takes three steps, so that the slow one can run on a snapshot in another thread. The
 * request's texts must outlive it. If the rules change before its end, throw it away.
 */
void decision_begin(struct decision *decision, const struct policy *policy,
                    const struct alloc_request *request, const struct queue_claim *claims);
/* Reads only the decision and the allocator, which is the policy's or a snapshot of it. */
void decision_search(struct decision *decision, struct allocator *allocator);
/*
 * Completes decision->proposal. With `booked` it also books a holding, and sets *booked to it or to
 * NULL. Returns false if the ledger has changed so that the decision must be begun again.
 */
bool decision_finish(struct decision *decision, const struct queue_claim *claims,
                     struct holding **booked);
void decision_free(struct decision *decision);

/*
 * All three steps. Returns the new holding, or NULL. Either way it replaces the refusal, which the
 * caller frees: beside a holding, that is empty or says why streaming trees were missed.
 */
struct holding *policy_reserve(const struct policy *policy, const struct alloc_request *request,
                               struct refusal *refusal);
/* The same, but books nothing. The caller frees the holding with holding_free. */
struct holding *policy_try(const struct policy *policy, const struct alloc_request *request,
                           struct refusal *refusal);

/* The job's tenant, unless its adapters' PKey turns out to be. */
void policy_name_tenant(const struct policy *policy, const struct holder *holder,
                        char tenant[PROTOCOL_MAX_NAME + 1]);
/* Whether the job is to notice its verdict, under the mode and the lists of what is enforced. */
bool policy_enforces(const struct policy *policy, const struct holder *holder);
/* Whether the settings let the tenant use SHARP. For an account, the nearest one named decides. */
bool policy_entitles(const struct policy *policy, const struct holder *holder);
/* How many of the placement's trees count against the reservation's limit. */
int64_t reserved_trees(const struct tenancy *tenancy, const struct reservation *reservation,
                       const struct placement *placement);

#endif
