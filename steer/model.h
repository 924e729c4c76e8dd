/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The plugin's copy of the daemon's fabric, rules and ledger. No locks, no I/O. */
#ifndef STEER_MODEL_H
#define STEER_MODEL_H

#include "model/policy/chooser.h"
#include "model/policy/snapshot.h"
#include "steer/nodes.h"

/* A job's trees. They are in the allocator's ledger only while `is_entered`. */
struct held {
    struct holding *holding;
    uint64_t serial; /* the daemon's; 0 for a claim of our own, that no snapshot shows yet */
    uint32_t job;    /* 0 if it is another cluster's */
    bool is_entered;
    int64_t claimed_ms;
    /* These are as Slurm had them at the last ledger_refresh. */
    time_t ends;
    uint32_t uid, leader;
    bool has_uid;
};

/* It points into itself, so it must not be moved. */
struct model {
    struct fabric *fabric;
    struct rules_copy rules;
    struct policy policy;
    struct chooser *chooser;
    struct node_map map;
    bool has_rails_down; /* on any host, or perhaps drained */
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

/* Reads a reply, which is slow and needs no lock. Call update_free even after failure. */
int update_read(struct update *update, json_object *reply, struct error *error);
void update_free(struct update *update);
/*
 * Enters the update into the model, which is quick. The update is left with the rules that it
 * replaced. Fails if it builds on grants that the model lacks, or memory is short; the model is
 * then safe to use, but incomplete.
 */
int model_apply(struct model *model, struct update *update, const char *cluster,
                struct error *error);
void model_free(struct model *model);

/* Takes over the holding, which is in no ledger, also on failure. NULL when out of memory. */
struct held *model_hold(struct model *model, struct holding *holding);
/* Frees the entry, and moves the last one into its place. */
void model_drop(struct model *model, struct held *held);
/* Enters the trees into the ledger, or lifts them out of it. */
void model_count(struct model *model, struct held *held, bool counts);

#endif
