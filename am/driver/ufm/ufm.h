/*
 * Shared by the driver's own files.
 *
 * Every change in UFM is an operation. It reads what UFM holds, lets the flow plan one step, takes
 * it, and reads again, until UFM shows what is wanted. A claim has one operation at a time.
 *
 * Calls go one way: ufm.c, schedule.c, audit.c, operation.c, the flows and reading.c, health.c,
 * shared.c. A file that needs an earlier one to act sets a time and calls ufm_wake.
 */
#ifndef AM_DRIVER_UFM_UFM_H
#define AM_DRIVER_UFM_UFM_H

#include <utlist.h>

#include "am/core/core.h"
#include "am/driver/ufm/claim.h"
#include "am/driver/ufm/http.h"
#include "am/loop/worker.h"

enum {
    /* How long a create whose reply was lost is watched for, and its PKey kept from other jobs. */
    UFM_WATCH_MS = 120000,
    /* Between audits while UFM fails, or a create may yet land. */
    UFM_ALERT_INTERVAL_MS = 2000,
    /* Under ufm_flow auto, how long a UFM that took no reservation is not asked for another. */
    UFM_FLOW_RETRY_MS = 600000,
};

/* Values of ufm_flow, in the table's order. */
enum ufm_flow {
    FLOW_RESERVATION,
    FLOW_PKEY,
    FLOW_AUTO,
};

enum reading_part {
    PART_MEMBERS,
    PART_STATES,
    PART_RESERVATIONS,
    PART_COUNT
};

/* The fetching of one kind of list. */
struct reading {
    struct ufm *ufm;
    struct reader *served, *waiting;
    bool is_under_way;
    enum reading_part part;
    struct task task; /* parses the body */
    struct buffer body;
    int result;
    struct listing listing;
    struct error problem;
    char excerpt[UFM_EXCERPT_SIZE];
};

struct ufm {
    struct driver driver;
    const struct am_settings *settings;
    struct ufm_http *http;
    struct event *timer, *wakeup;    /* both call ufm_run_due */
    char prefix[UFM_MAX_PREFIX + 1]; /* "" while it cannot be read or written */
    struct pkey_pool pool;
    uint16_t last_taken;
    struct ufm_claim *claims; /* oldest first */
    uint64_t serial;
    struct worker *parser;
    struct reading readings[LISTING_KINDS];
    struct error takes_no_reservations; /* how UFM has shown that; empty once it takes one */
    int64_t pkeys_until;
    struct {
        int64_t due_at;
        int64_t whole_at; /* when one last ended without failure */
        bool running, failed;
        bool has_new_agreement; /* since the last one began */
        bool is_thorough;       /* it also reads PKeys that the flow in use does not need */
        enum listing_kind kind;
        struct reader reader;
    } audit;
    struct {
        bool known, answers;
        struct error last_error;
        int64_t last_error_us;
        char logged[sizeof(struct error)];
        int64_t restored, orphans_removed;
    } health;
};

enum action {
    ACTION_DONE,
    ACTION_FAIL,
    ACTION_WAIT,         /* UFM may be slow to show it: look again, and in the end fail */
    ACTION_AWAIT_MIRROR, /* the same, for up to ufm_mirror_timeout */
    ACTION_CREATE,
    ACTION_DELETE,
    ACTION_TRIM,
    ACTION_ENABLE,
    ACTION_CLEAR, /* delete an orphan of ours that is in the way */
};

/* Zero is ACTION_DONE. */
struct step {
    enum action action;
    const char *method, *what;
    struct buffer path;
    json_object *body;
    size_t surplus;               /* for ACTION_TRIM */
    const struct listed *subject; /* what is in the way, if anything */
    bool shows_no_reservations;   /* if it fails in the end, UFM takes none */
    struct error why;             /* for ACTION_FAIL and ACTION_WAIT; users see it */
};

/* shared.c */
void ufm_wake(struct ufm *ufm);
void audit_within(struct ufm *ufm, int64_t ms);
/* NULL when out of memory. */
struct ufm_claim *ufm_add_claim(struct ufm *ufm, struct driver_grant *grant);
/* The core's grant. The claim must have one. */
const struct grant *claim_grant(const struct ufm_claim *claim);
/* Whether a job has, or still waits for, the claim's grant. */
bool claim_has_job(const struct ufm_claim *claim);
bool claim_is_live(const struct ufm_claim *claim);
/* False for the default PKey, and for those that are made for jobs. */
bool is_tenant_pkey(const struct ufm *ufm, const struct listed *entry);
void step_call(struct step *step, enum action action, const char *method, const char *what);
void step_stop(struct step *step, enum action action, const char *format, ...) PRINTF_LIKE(3, 4);
void step_free(struct step *step);
/* Whether the claim's job already runs, on a grant that the state had lost. */
bool claim_is_relearned(const struct ufm_claim *claim);
/* The prefix for what is made for the claim's grant: its cluster's, or else the daemon's own. */
void claim_prefix(const struct ufm_claim *claim, char prefix[UFM_MAX_PREFIX + 1]);
/* Whether the entry's name has the daemon's prefix, or that of one of its clusters. */
bool ufm_made(const struct ufm *ufm, const struct listed *entry);
/* Whether an entry that has one of the claim's hosts may be deleted to make way. */
bool claim_may_clear(const struct ufm_claim *claim, const struct listed *entry);
/* Whether we made the entry, no grant has it, and no watcher can yet report a job that does. */
bool ufm_is_orphan(const struct ufm *ufm, const struct listed *entry);
struct ufm_claim *ufm_claim_of(const struct ufm *ufm, const struct listed *entry);

/* reservation.c and pkey.c: the flows. `decide` sets the claim's kind, name and PKey. */
void reservation_decide(struct ufm_claim *claim);
/* Takes over the reservation that a relearned job runs in. False if there is none. */
bool reservation_reclaim(struct ufm_claim *claim, const struct listing *listing);
/* Whether another's reservation, made from a PKey, has the claim's hosts. */
bool reservation_mirrors_hosts(const struct ufm_claim *claim, const struct listing *listing);
void reservation_plan_presence(const struct ufm_claim *claim, enum operation operation,
                               const struct listing *listing, struct step *step);
/* With no listing, it deletes without looking. */
void reservation_plan_absence(const struct ufm_claim *claim, const struct listing *listing,
                              struct step *step);
int pkey_decide(struct ufm_claim *claim, const struct listing *listing, struct error *error);
void pkey_plan_presence(const struct ufm_claim *claim, enum operation operation,
                        const struct listing *listing, struct step *step);
void pkey_plan_absence(const struct ufm_claim *claim, const struct listing *listing,
                       struct step *step);

/* operation.c */
/* The next step of the operation. This changes nothing. */
void step_plan(const struct ufm_claim *claim, enum operation operation,
               const struct listing *listing, struct step *step);
/* Call these three from the loop only, never from within a call of the core's. */
void operation_start(struct ufm_claim *claim, enum operation operation);
void operation_look(struct ufm_claim *claim);
void operation_finish(struct ufm_claim *claim, const struct error *failure);

/* schedule.c */
void ufm_run_due(evutil_socket_t fd, short events, void *argument);

/* audit.c */
void audit_start(struct ufm *ufm);

/* reading.c. The reader must live until it is called. */
void ufm_read(struct ufm *ufm, enum listing_kind kind, struct reader *reader);

/* health.c */
void health_note_up(struct ufm *ufm);
void health_note_down(struct ufm *ufm, const char *text, const char *detail);
/* The flow that UFM is known to take: never FLOW_AUTO. */
enum ufm_flow ufm_flow_in_use(const struct ufm *ufm);
void health_note_no_reservations(struct ufm *ufm, const char *sign);
/* The detail is for the log only, and may be "". */
void health_note_error(struct ufm *ufm, const char *text, const char *detail);
void health_note_failure(struct ufm *ufm, const struct ufm_reply *reply);
void health_report(struct driver *self, json_object *status);

#endif
