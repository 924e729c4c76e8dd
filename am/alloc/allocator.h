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
    /* Either hosts, or port GUIDs as a single rail. One that is named twice counts once. */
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

enum refusal_view {
    REFUSAL_FULL,
    REFUSAL_FOR_TENANT,
};

/* Adds "status":"denied", "reason", "message" and "holders" to the object, as json_put does. */
void refusal_put_json(json_object *object, const struct refusal *refusal, enum refusal_view view);

/* What a request in JSON asks for. It owns its hosts and GUIDs. */
struct alloc_wish {
    struct shape shape;
    struct strlist hosts;
    uint64_t *guids;
    size_t guid_count;
};

/* Reads "type", "rails", "hcas" and "groups", each optional. On failure *shape is left alone. */
int shape_from_json(json_object *object, struct shape *shape, struct error *error);
/* Reads those, and either "hosts" (a host list) or "guids". On failure the wish is left empty. */
int alloc_wish_from_json(json_object *object, struct alloc_wish *wish, struct error *error);
/* A request that borrows the wish and the names. */
struct alloc_request alloc_wish_request(const struct alloc_wish *wish, const char *job,
                                        const char *tenant);
void alloc_wish_free(struct alloc_wish *wish);

/*
 * Borrows the fabric and the settings. The three limits are read at each request, so they may
 * change; a lowered limit ends nothing. NULL on failure.
 */
struct allocator *allocator_create(const struct fabric *fabric, const struct settings *settings,
                                   struct error *error);
/* What allocator_create would find wrong with the settings, without a fabric. */
int allocator_check_settings(const struct settings *settings, struct error *error);
/* Frees all holdings too. */
void allocator_free(struct allocator *allocator);

/*
 * Returns the new holding, or NULL with the refusal filled in, which the caller then frees. A
 * refusal changes nothing. Running out of memory is a refusal with REASON_DRIVER_ERROR.
 */
struct holding *allocator_reserve(struct allocator *allocator, const struct alloc_request *request,
                                  struct refusal *refusal);
/*
 * Answers as allocator_reserve would, and books nothing. If true, the caller frees the placement,
 * which may be NULL if it is not wanted; if false, the refusal.
 */
bool allocator_dry_run(struct allocator *allocator, const struct alloc_request *request,
                       struct placement *placement, struct refusal *refusal);
/* Cannot fail. */
void allocator_release(struct allocator *allocator, struct holding *holding);

/*
 * Books a stored placement, and takes it over on success. Limits and quotas, which may have been
 * lowered since, do not stop it; nor do parts that the fabric no longer has, which are counted in
 * *missing and stay in the placement. NULL only when out of memory.
 */
struct holding *allocator_restore(struct allocator *allocator, const char *job, const char *tenant,
                                  struct placement *placement, unsigned *missing);

struct repair {
    unsigned rebuilt, lost; /* trees */
};

/*
 * Rebuilds each tree of a restored holding that lacks a part, with its old id if that is free. One
 * that cannot be rebuilt, or has lost a member's port, is given back: its group loses that rail,
 * and the others keep their numbers. Intact trees are not touched. Restore all holdings first.
 * Returns -1 when out of memory; the holding is then sound, but may need repair again.
 */
int allocator_repair(struct allocator *allocator, struct holding *holding, struct repair *repair);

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
