/*
 * What the core needs from outside: clocks and random numbers, a store, a searcher and a driver.
 * The daemon passes real ones, and the simulation fake ones. No `done` callback may be called from
 * within the call that it answers.
 */
#ifndef AM_CORE_SEAMS_H
#define AM_CORE_SEAMS_H

#include "common/wire/protocol.h"
#include "model/alloc/placement.h"

/* `failure` is NULL on success, and lives only for the call. */
typedef void (*done_fn)(void *context, const struct error *failure);

struct timekeeper {
    int64_t (*steady_ms)(struct timekeeper *self);
    int64_t (*wall_us)(struct timekeeper *self);
    /* Asks for core_poll at that steady time, in place of any earlier request. */
    void (*wake_at)(struct timekeeper *self, int64_t steady_ms);
    bool (*random)(struct timekeeper *self, void *bytes, size_t count);
};

struct store_row {
    const char *kind;
    char *name;
    char *value; /* JSON; NULL deletes the row */
};

struct store {
    /* Writes all the rows durably, or none. One commit at a time; the rows live until `done`. */
    void (*commit)(struct store *self, const struct store_row *rows, size_t count, done_fn done,
                   void *context);
};

enum {
    MAX_SEARCHES_AT_ONCE = 32
};

/* Runs searches for trees side by side, each on a thread of its own. */
struct searcher {
    /* Calls `work` on any thread, and afterwards `done` on the core's thread. */
    void (*start)(struct searcher *self, void (*work)(void *context), void (*done)(void *context),
                  void *context);
    /* Returns once every `work` has returned. Each `done` is still to come. */
    void (*wait)(struct searcher *self);
};

/* A grant as its driver sees it. It lives from `prepare` or `adopt` until `forget`. */
struct driver_grant {
    char id[160];
    char key[2 * PROTOCOL_KEY_BYTES + 1];
    char *tenant;
    /* Changes when the job shrinks or the fabric does, so copy what an operation needs. */
    const struct placement *placement;
    /* What `prepare` decided, such as a PKey; it is saved with the grant, which owns it. */
    json_object *intent;
    /* A failing `prepare` may change this from REASON_DRIVER_ERROR. */
    int refusal_reason;
    /* A failing `install` sets this after core_set_aside, to have other trees tried. */
    bool try_elsewhere;
    void *driver_data;
};

/*
 * Carries grants into the fabric. Any member but the name may be NULL. A grant has one operation
 * in flight at most, and each must end within the driver's own deadline.
 */
struct driver {
    const char *name;
    struct core *core; /* set by core_create */
    /* A driver that fails and stops the daemon's event loop leaves the reason here. */
    struct error stopped_by;
    /* Another manager lays out the real trees, so losing all of ours does not end a grant. */
    bool outlives_trees;
    /* Decides how to install the grant and notes that in its intent, but changes no device. */
    void (*prepare)(struct driver *self, struct driver_grant *grant, done_fn done, void *context);
    /* Called once the intent is on disk. After a failure, `remove` is called. */
    void (*install)(struct driver *self, struct driver_grant *grant, done_fn done, void *context);
    /* Must be safe to repeat, and for a grant never or half installed. Retried until it works. */
    void (*remove)(struct driver *self, struct driver_grant *grant, done_fn done, void *context);
    /*
     * Called at start for each stored grant. The core will remove those that are not `live`. The
     * driver must install a live one again if the fabric lacks it.
     */
    void (*adopt)(struct driver *self, struct driver_grant *grant, bool live);
    /* Called after the last `adopt`. Anything else that we once installed is now an orphan. */
    void (*start)(struct driver *self);
    /* One cluster fewer is awaited (see agreement.h), so more may be known to be orphans. */
    void (*agreed)(struct driver *self);
    /* Whether it could now find what it once installed for a grant that the state lacks. */
    bool (*can_reclaim)(struct driver *self);
    /* A live grant's placement changed. What it gave up may be in the very next `install`. */
    void (*update)(struct driver *self, struct driver_grant *grant);
    void (*forget)(struct driver *self, struct driver_grant *grant);
    /* Tells the driver that core_fabric has changed, before any `update` that this causes. */
    void (*fabric_changed)(struct driver *self);
    /* Where applications reach that switch's aggregation node, or NULL. The driver owns it. */
    const char *(*node_address)(struct driver *self, uint64_t switch_guid);
    /* The client on this socket has failed to prove that it has a job's key. */
    void (*wrong_key)(struct driver *self, int socket);
    /* The name and PKey of the reservation that it has made for a grant elsewhere, or NULL. */
    const char *(*reservation)(const struct driver_grant *grant, uint16_t *pkey);
    /* Adds its own members to the reply to a "status". */
    void (*report)(struct driver *self, json_object *status);
    /* Calls no `done`. The core is freed first. */
    void (*destroy)(struct driver *self);
};

#endif
