/* Whether a daemon with a given fabric may take the state in etcd over. */
#ifndef AM_STORE_FITNESS_H
#define AM_STORE_FITNESS_H

#include "am/store/etcd.h"
#include "am/store/outline.h"

#define FABRIC_KEY "fabric"

struct candidate {
    const struct am_settings *settings;
    struct outline *outline;
    const char *author; /* as FABRIC_KEY names this daemon */
    const char *stored; /* the value of FABRIC_KEY; NULL if there is none */
    bool has_leader, has_seen_leader;
};

struct fitness {
    bool may_lead;
    struct error problem; /* "" if it is ready. With some problems it may still lead. */
};

/* Reads the grants if it must, and fails only if etcd does. */
int fitness_judge(const struct candidate *candidate, struct etcd *etcd, struct fitness *fitness,
                  struct error *error);

#endif
