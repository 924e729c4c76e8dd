/* Limits, the ledger of what is held, and the search for trees. No I/O, no clock, no chance. */
#ifndef AM_ALLOC_ALLOCATOR_H
#define AM_ALLOC_ALLOCATOR_H

#include "am/alloc/placement.h"
#include "am/fabric/fabric.h"
#include "common/reason.h"

struct allocator;
/* One job's entry in the ledger. The allocator owns it. */
struct holding;

struct alloc_request {
    const char *job; /* how refusals name this job once it holds trees */
    const char *tenant;
    struct shape shape;
    /* Either hosts, or port GUIDs as a single rail. */
    const struct strlist *hosts;
    const uint64_t *guids;
    size_t guid_count;
    /* If set: refuse as not_entitled with this sentence, unless an earlier reason applies. */
    const char *not_entitled;
};

struct refusal {
    enum reason reason;
    /* Whether other jobs are the cause: with none holding anything, this would be granted. */
    bool contended;
    /* The bottleneck, its limit, who holds it, and what would fit. One line. */
    char message[512];
    /* The same for the tenant's eyes: other tenants' jobs are only "another tenant". */
    char tenant_message[512];
    struct strlist holders;        /* the jobs in the way */
    struct strlist tenant_holders; /* those of the same tenant */
};

void refusal_free(struct refusal *refusal);

/*
 * Borrows the fabric and the settings. The three limits are read at each request, so they may
 * change; a lowered limit ends nothing. NULL on failure.
 */
struct allocator *allocator_create(const struct fabric *fabric, const struct settings *settings,
                                   struct error *error);
/* Frees all holdings too. */
void allocator_free(struct allocator *allocator);

/*
 * Returns the new holding, or NULL with the refusal filled in, which the caller then frees. A
 * refusal changes nothing. Running out of memory is a refusal with REASON_DRIVER_ERROR.
 */
struct holding *allocator_reserve(struct allocator *allocator, const struct alloc_request *request,
                                  struct refusal *refusal);
/* Cannot fail. */
void allocator_release(struct allocator *allocator, struct holding *holding);

/*
 * Books a stored placement, and takes it over on success. Limits and quotas, which may have been
 * lowered since, do not stop it; nor do parts that the fabric no longer has, which are counted in
 * *missing and stay in the placement. NULL only when out of memory.
 */
struct holding *allocator_restore(struct allocator *allocator, const char *job, const char *tenant,
                                  struct placement *placement, unsigned *missing);

/*
 * Takes a host out of the holding: its members, and the branches that only they needed. Ids stay.
 * A tree left with one member is given back. Returns whether the host was in it; cannot fail.
 */
bool allocator_drop_host(struct allocator *allocator, struct holding *holding, const char *host);

/* Valid until the holding changes. */
const struct placement *holding_placement(const struct holding *holding);

/* Whether the ledger's own counters all stand at zero. */
bool allocator_is_empty(const struct allocator *allocator);

#endif
