/*
 * The ledger of what is held, and the search for trees. No I/O, no clock, no chance.
 *
 * Getting trees takes two steps. allocator_propose searches and changes nothing, so it can work on
 * a snapshot in another thread. allocator_book then enters the proposal in the ledger. Who may have
 * how many trees is not decided here: see model/policy/policy.h.
 */
#ifndef MODEL_ALLOC_ALLOCATOR_H
#define MODEL_ALLOC_ALLOCATOR_H

#include "model/alloc/placement.h"
#include "model/alloc/refusal.h"
#include "model/fabric/fabric.h"

struct allocator;
/* One job's entry in the ledger. The allocator owns it. */
struct holding;

/* How many more trees the asker may have. */
struct allowance {
    int64_t now, when_idle; /* the second, if no job held any */
    /* Of the limits under which one job holds trees, the tightest: that job's serial, or 0. */
    uint64_t sole_holder;
    int64_t beside_sole_holder; /* how many trees that limit leaves */
};

struct alloc_request {
    struct holder holder;
    struct shape shape;
    /* Either hosts in the job's order, or port GUIDs as a single rail. A repeat counts once. */
    const struct strlist *hosts;
    const uint64_t *guids;
    size_t guid_count;
    /* Optional, and overruled by shape.hcas: for each host its own adapters, or NULL for all. */
    const char *const *host_hcas;
    const struct strlist *spellings; /* optional: for each host, its name in the placement */
    bool is_exempt;                  /* from drains, and from the policy's limits */
    bool chose_no_rails; /* shape.hcas is not the job's wish, so drained rails may be left out */
    const struct allowance *allowance; /* NULL is no limit */
    /* Spares the search for a bottleneck. A refusal then has no message and no true reason. */
    bool unexplained;
    bool wants_claim;
    /* Optional. Where a refusal has a choice of holders, it names such jobs first. */
    bool (*can_preempt)(const void *preemptor, const struct holder *holder);
    const void *preemptor;
};

struct proposal {
    struct holding *holding; /* in no ledger; NULL if the request is refused */
    /*
     * Why there is no holding, or else why it has low-latency trees in place of streaming ones. If
     * the allowance is the cause, the reason is tenant_limit and the message has only its ending.
     */
    struct refusal refusal;
    /* Whether the refusal is sure to stand until one of its holders gives something up. */
    bool holders_suffice;
    /* If wanted, and other jobs' trees are in the way: the job's trees on an idle fabric. */
    struct holding *claim;
    int64_t trees_needed;
    uint64_t basis; /* the state of the ledger that it was made for */
};

/* What a request in JSON asks for. It owns its hosts and GUIDs. */
struct alloc_wish {
    struct shape shape;
    struct strlist hosts;
    uint64_t *guids;
    size_t guid_count;
};

/* Reads "type", "rails", "hcas", "groups", "cyclic" and "spare", each optional. On failure *shape
 * is left alone. */
int shape_from_json(json_object *object, struct shape *shape, struct error *error);
/* Reads those, and either "hosts" (a host list) or "guids". On failure the wish is left empty. */
int alloc_wish_from_json(json_object *object, struct alloc_wish *wish, struct error *error);
void alloc_wish_free(struct alloc_wish *wish);

/*
 * Borrows the fabric and the settings. The limit for each adapter is read at each request, so it
 * may change; a lowered limit ends nothing. NULL on failure.
 */
struct allocator *allocator_create(const struct fabric *fabric, const struct settings *settings,
                                   struct error *error);
/* What allocator_create would find wrong with the settings, without a fabric. */
int allocator_check_settings(const struct settings *settings, struct error *error);
/*
 * Keeps new and rebuilt trees off the places in an array of drains (see drain.h), which it copies
 * and which may be NULL. Call it once at most, before any snapshot. After a failure the allocator
 * has no drains.
 */
int allocator_set_drains(struct allocator *allocator, json_object *drains, struct error *error);
/* Whether the fabric has a part that is drained. */
bool allocator_has_drains(const struct allocator *allocator);
/* Adds "drained_rail", as json_put does, if the trees do without a rail that is drained. */
void allocator_put_drained_rail(const struct allocator *allocator,
                                const struct placement *placement, json_object *grant);
/* For asking what would fit after a resume. Heed them again before taking a snapshot. */
void allocator_heed_drains(struct allocator *allocator, bool heeds);
/* Works out now the distances that the first searches would otherwise. -1 when out of memory. */
int allocator_prepare(struct allocator *allocator);
/* Has searches ask this often. After a yes they find no more trees, and a refusal means nothing. */
void allocator_stop_when(struct allocator *allocator, bool (*must_stop)(void));
/* Frees all holdings too. */
void allocator_free(struct allocator *allocator);

/*
 * An allocator that only proposes, on a copy of the original's ledger. It is empty until
 * snapshot_refresh, and must be freed before the original. NULL when out of memory.
 */
struct allocator *allocator_snapshot(const struct allocator *original);
/* Copies what has changed. Neither may be in use meanwhile. -1 when out of memory. */
int snapshot_refresh(struct allocator *snapshot);
/* Has the snapshot treat a proposal's claim as held, until it is refreshed. -1 when out of memory.
 */
int snapshot_add_claim(struct allocator *snapshot, const struct holding *claim);
/* From any thread: ends the snapshot's search soon, with a proposal that must be thrown away. */
void snapshot_interrupt(struct allocator *snapshot);

/*
 * Fills in the proposal, which the caller frees, and leaves the ledger as it was. Running out of
 * memory is a refusal with REASON_DRIVER_ERROR.
 */
void allocator_propose(struct allocator *allocator, const struct alloc_request *request,
                       struct proposal *proposal);
void proposal_free(struct proposal *proposal);
/* For one that is in no ledger. */
void holding_free(struct holding *holding);
/*
 * Enters the proposal's holding in the ledger, which then owns it. Returns NULL if the proposal is
 * stale: something was taken since it was made. The proposal must be of this allocator or of one of
 * its snapshots.
 */
struct holding *allocator_book(struct allocator *allocator, struct proposal *proposal);
/* Whether the proposal has a holding that allocator_book would turn down. */
bool proposal_is_stale(const struct proposal *proposal, const struct allocator *allocator);
/*
 * Fits a stale proposal to the allocator's ledger, which it leaves as it was. Only the trees that
 * have lost a part to another job get new routes. If one cannot, or memory runs out, it returns
 * false, and the proposal must be thrown away.
 */
bool allocator_refit(struct allocator *allocator, struct proposal *proposal);
/* Cannot fail. */
void allocator_release(struct allocator *allocator, struct holding *holding);

/*
 * Books a stored placement, and takes it over on success. Limits and quotas, which may have been
 * lowered since, do not stop it; nor do parts that the fabric no longer has, which are counted in
 * *missing and stay in the placement. NULL only when out of memory.
 */
struct holding *allocator_restore(struct allocator *allocator, const struct holder *holder,
                                  struct placement *placement, unsigned *missing);

/* As allocator_restore, but the holding is in no ledger. */
struct holding *allocator_outline(const struct allocator *allocator, const struct holder *holder,
                                  struct placement *placement);
/*
 * For planning ahead. Entering takes over a holding that is in no ledger, whatever it overlaps; a
 * refusal calls a claim what is kept for a waiting job. Lifting hands it back.
 */
void allocator_enter(struct allocator *allocator, struct holding *holding, bool is_claim);
void allocator_lift(struct allocator *allocator, struct holding *holding);

/* Whether a holding in the ledger has a tree on this adapter. Not for snapshots. */
bool allocator_adapter_is_held(const struct allocator *allocator, uint32_t adapter);

/* How far a new tree could reach from a host, judged by its adapters and leaves alone. */
enum reach {
    REACH_NOWHERE,
    REACH_LEAF,
    REACH_FABRIC,
};

/* The shape's type must not be TREE_ANY. Not for snapshots. */
enum reach allocator_host_reach(const struct allocator *allocator, uint32_t host,
                                const struct shape *shape);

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
 * Takes hosts out of the holding: their members, and the branches that only they needed. Ids stay.
 * A tree left with one member is given back. Returns how many of the hosts were in it, spares
 * included, or -1 when out of memory, with nothing changed.
 */
ptrdiff_t allocator_drop_hosts(struct allocator *allocator, struct holding *holding,
                               const struct strlist *hosts);

/* Valid until the holding changes. */
const struct placement *holding_placement(const struct holding *holding);
const struct holder *holding_holder(const struct holding *holding);
/* Rises along the ledger's list. A holding that changes gets a new one. */
uint64_t holding_serial(const struct holding *holding);
/* Rises with every change to the ledger. */
uint64_t allocator_revision(const struct allocator *allocator);
/* The holding after `previous`, the first after NULL, and NULL at the end. */
const struct holding *allocator_next_holding(const struct allocator *allocator,
                                             const struct holding *previous);

/* Whether the ledger's own counters all stand at zero. */
bool allocator_is_empty(const struct allocator *allocator);

#endif
