/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The plugin's copy of the daemon's fabric, rules and ledger. No locks, no I/O. */
#ifndef STEER_MODEL_H
#define STEER_MODEL_H

#include "model/policy/chooser.h"
#include "model/policy/snapshot.h"

/* A job's trees. They are in the allocator's ledger only while `is_entered`. */
struct held {
    struct holding *holding;
    uint64_t serial; /* the daemon's; 0 for a claim of our own, that no snapshot shows yet */
    uint32_t job;    /* 0 if it is another cluster's */
    bool is_entered;
    int64_t claimed_ms;
    time_t ends; /* during a plan */
};

/* It must not be moved. */
struct model {
    struct fabric *fabric;
    struct rules_copy rules;
    struct policy policy;
    struct chooser *chooser;
    struct held *held;
    size_t held_count;
};

/* A reply to "snapshot", read and checked. Zero it first. */
struct update {
    struct model *model; /* with an empty ledger, if the fabric is another */
    struct rules_copy rules;
    bool has_rules; /* for the model that is in use */
    struct holding_copies holdings;
};

/* The slow part. Call update_free either way. */
int update_read(struct update *update, json_object *reply, struct error *error);
void update_free(struct update *update);
/*
 * The quick part. Afterwards the update holds what it has replaced. Fails if the update does not
 * follow from the model, or memory is short; the model is then sound, but incomplete.
 */
int model_apply(struct model *model, struct update *update, const char *cluster,
                struct error *error);
void model_free(struct model *model);

/* Takes over the holding, which is in no ledger, also on failure. NULL when out of memory. */
struct held *model_hold(struct model *model, struct holding *holding);
/* The last one takes its place. */
void model_drop(struct model *model, struct held *held);
void model_count(struct model *model, struct held *held, bool counts);

#endif
