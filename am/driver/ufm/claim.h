/*
 * A claim is what one grant has in UFM: a reservation, or a PKey. One with no grant is an orphan
 * that is being removed, or watches for a create whose reply was lost and that may yet land.
 */
#ifndef AM_DRIVER_UFM_CLAIM_H
#define AM_DRIVER_UFM_CLAIM_H

#include "am/core/seams.h"
#include "am/driver/ufm/names.h"
#include "model/fabric/fabric.h"

enum claim_kind {
    CLAIM_NOTHING, /* not decided yet, or granted by another driver */
    CLAIM_RESERVATION,
    CLAIM_POOL_PKEY,
    CLAIM_TENANT_PKEY, /* not ours, and never changed */
};

enum operation {
    OPERATION_NONE,
    OPERATION_PREPARE,
    OPERATION_INSTALL,
    OPERATION_MEND, /* a live grant has shrunk, or UFM has lost it */
    OPERATION_REMOVE,
};

struct claim_host {
    char *name;        /* as Slurm spells it */
    char *fabric_name; /* the same however it was asked for */
    uint64_t *guids;   /* of its rails when it was granted, whatever the fabric does since */
    size_t guid_count;
    bool wanted; /* still in the grant */
    bool held;   /* UFM may have it in this claim */
};

/* Someone who waits for one of UFM's lists. */
struct reader {
    /* The listing lives only for the call; if it is NULL, the problem says why. */
    void (*done)(struct reader *reader, const struct listing *listing, const struct error *problem);
    struct reader *next;
};

/* What the operation under way has done. */
struct progress {
    bool created, deleted, enabled, unnamed;
    size_t surplus; /* ports that were left to take out, at the last try */
    unsigned calls, waits;
    bool by_pkey;         /* of OPERATION_PREPARE: the flow is chosen */
    int64_t mirror_until; /* once it has begun to wait for the mirror */
};

struct ufm_claim {
    struct ufm *ufm;
    struct driver_grant *grant;
    enum claim_kind kind;
    char name[UFM_NAME_SIZE];
    uint16_t pkey; /* without the membership bit; a reservation may have none */
    int64_t tree_limit;
    struct claim_host *hosts; /* in the placement's order */
    struct claim_host **by_name;
    size_t host_count;

    bool may_exist;      /* a create may have reached UFM */
    bool confirmed;      /* UFM has shown it as we made it */
    bool adopted;        /* restored after a restart, so `held` is a guess */
    bool in_doubt;       /* a create may yet land */
    int64_t watch_until; /* with no grant: how long to expect that */

    enum operation asked; /* by the core, which waits for `done` */
    done_fn done;
    void *context;
    enum operation running;
    struct progress progress;
    struct reader reader;
    int action;      /* of the call in flight: an enum action */
    int64_t due_at;  /* of the next look if running, else of an operation of our own; 0: none */
    uint64_t serial; /* orders the start of its operation, or of its wait, among all others */
    uint64_t failed_serial; /* of its last operation, if that failed */
    struct error failure;
    struct ufm_claim *prev, *next;
};

void claim_free(struct ufm_claim *claim);
/* Takes the hosts of its grant, and their rails in this fabric. */
int claim_take_hosts(struct ufm_claim *claim, const struct fabric *fabric, struct error *error);
/* Stops wanting the hosts that its grant has given up. Returns whether there were any. */
bool claim_follow_placement(struct ufm_claim *claim);
const struct claim_host *claim_find_host(const struct ufm_claim *claim, const char *fabric_name);

/* The form that is stored with the grant, which may only be added to. The caller owns it. */
json_object *claim_to_intent(const struct ufm_claim *claim);
int claim_from_intent(struct ufm_claim *claim, json_object *intent, struct error *error);
/* As "reservation NAME" or "PKey 0x7001". */
const char *claim_describe(const struct ufm_claim *claim, char text[UFM_NAME_SIZE + 16]);

enum listing_kind claim_listing_kind(const struct ufm_claim *claim);
bool claim_matches(const struct ufm_claim *claim, const struct listed *entry);
const struct listed *claim_find_entry(const struct ufm_claim *claim, const struct listing *listing);

/* The first entry from that index on that has one of the claim's ports, or the listing's count. */
size_t claim_next_overlap(const struct ufm_claim *claim, const struct listing *listing,
                          size_t from);

/* How an entry's ports compare with a claim's. */
struct tally {
    size_t present, missing; /* wanted ports that are full members, and that are not */
    size_t surplus;          /* of hosts that were given up */
    size_t strangers;
    const char *first_present; /* a host's name */
};

/* The entry may be NULL. */
struct tally claim_tally(const struct ufm_claim *claim, const struct listed *entry);

#endif
