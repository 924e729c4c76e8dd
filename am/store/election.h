/*
 * Which daemon is the active one: the one whose lease the key "leader" has. A thread keeps this
 * daemon's lease alive, and takes the key when it is free.
 */
#ifndef AM_STORE_ELECTION_H
#define AM_STORE_ELECTION_H

#include "am/store/etcd.h"

#define LEADER_KEY "leader"

struct election;

/* Borrows the settings. NULL on failure. */
struct election *election_start(const struct am_settings *settings, struct error *error);
/* Gives the lease up, so that a standby need not wait for it to run out. NULL is allowed. */
void election_stop(struct election *election);

/*
 * The revision at which this daemon made the key, for commits to compare with. It is 0 until it has
 * won, and -1 for good once its lease may have run out.
 */
int64_t election_term(struct election *election);
/* Why this daemon is not active. Returns false until etcd has been asked once. */
bool election_explain(struct election *election, struct error *why);
/* Adds "active" and "standbys", the daemons' names. */
void election_put_json(struct election *election, json_object *object);

#endif
