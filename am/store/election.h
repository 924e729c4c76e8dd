/*
 * Which daemon is the active one: the one whose lease the key "leader" has. A thread keeps this
 * daemon's lease alive, and takes the key when it is free and this daemon is fit to serve.
 */
#ifndef AM_STORE_ELECTION_H
#define AM_STORE_ELECTION_H

#include "am/store/etcd.h"
#include "am/store/outline.h"

#define LEADER_KEY "leader"
#define SEQUENCE_KEY "sequence"

struct election;

enum standing {
    STANDING_UNKNOWN,
    STANDING_CUT_OFF, /* from etcd */
    STANDING_NOT_READY,
    STANDING_READY,
};

/* Borrows the settings. The daemon does not stand until it has a proof. NULL on failure. */
struct election *election_start(const struct am_settings *settings, struct error *error);
/* Gives the lease up, so that a standby need not wait for it to run out. NULL is allowed. */
void election_stop(struct election *election);

/*
 * The revision at which this daemon made the key, for commits to compare with. It is 0 until it has
 * won, and -1 for good once its lease may have run out.
 */
int64_t election_term(struct election *election);
/* Why this daemon is not active, and whether it could be. */
enum standing election_explain(struct election *election, struct error *why);
/* Adds "active", "standbys", "unready", "uncompacted" and "save_error". */
void election_put_json(struct election *election, json_object *object);

/* The daemon could serve this fabric, whose outline is taken over. With NULL it has that problem.
 */
void election_set_proof(struct election *election, struct outline *outline,
                        const struct error *problem);
/* The digest of the outline with which it last stood. */
uint64_t election_proven_digest(struct election *election);
/* The active daemon serves this fabric, which standbys are to compare with. -1 without memory. */
int election_set_fabric(struct election *election, const struct outline *outline);
/* Keeps the cause of a failed commit for the status. NULL clears it. */
void election_note_unsaved(struct election *election, const struct error *cause);

#endif
