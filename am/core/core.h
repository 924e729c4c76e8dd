/*
 * The life cycle of jobs and their grants, as a state machine that never blocks.
 *
 * A job is known by cluster and id. It has at most one run, which gets one verdict; a granted run
 * has a grant. A grant that loses its run lives on until the driver has removed it.
 */
#ifndef AM_CORE_CORE_H
#define AM_CORE_CORE_H

#include <sys/types.h>
#include <uthash.h>

#include "am/core/agreement.h"
#include "am/core/books.h"
#include "am/core/counters.h"
#include "am/core/history.h"
#include "am/core/journal.h"
#include "am/core/usage.h"
#include "am/settings.h"
#include "model/policy/policy.h"
#include "model/policy/snapshot.h"

struct core;

enum grant_state {
    GRANT_PREPARING,  /* in the ledger only */
    GRANT_PENDING,    /* its intent is being saved */
    GRANT_INSTALLING, /* with the driver */
    GRANT_CONFIRMING, /* being saved as granted */
    GRANT_LIVE,
    GRANT_RELEASING, /* being saved as releasing */
    GRANT_REMOVING,  /* with the driver */
    GRANT_STUCK,     /* the driver failed to remove it, and will be asked again */
    GRANT_GONE,      /* out of the ledger; being deleted */
};

struct grant {
    struct driver_grant shared;
    struct record record;
    struct core *core;
    struct job *job; /* NULL once it is to end */
    char cluster[JOB_MAX_NAME + 1], job_id[JOB_MAX_NAME + 1];
    struct holding *holding;
    enum grant_state state;
    bool observed;         /* only in the ledger: no driver has seen it */
    bool damaged;          /* the fabric has lost a part of its trees */
    struct shrink *shrink; /* from the first host that leaves */
    int64_t since_us;
    struct meter meter;
    uint64_t attempt; /* the sequence number of the latest attempt to remove it */
    int64_t retry_at, retry_ms;
    char *removal_error;
    struct grant *prev, *next; /* in core.ending */
    UT_hash_handle hh;
};

enum run_state {
    RUN_QUEUED, /* it waits for a search, or has been refused for now and waits for trees */
    RUN_GRANTING,
    RUN_GRANTED,
    RUN_DENIED,
    RUN_SKIPPED, /* the mode was off */
};

struct run {
    struct job_facts facts;
    char *texts; /* owns the strings that `facts` points to */
    char tenant[PROTOCOL_MAX_NAME + 1];
    enum run_state state;
    bool observed;    /* the verdict is recorded, but not enforced */
    bool provisional; /* a refusal that other jobs cause is reported, but not recorded */
    bool knows_host_names, holder_is_suspended;
    bool unsettled;   /* its refusal is not on disk yet */
    bool is_recorded; /* its verdict has been handed to the watcher, for the job's record */
    /* The hosts whose epilogs have not reported yet, as keys. NULL until the first one does. */
    json_object *busy_hosts;
    struct grant *grant;
    struct refusal refusal; /* beside a grant: why it is not streaming, if it fell back */
    int64_t arrived_ms, wait_until;
    int64_t first_charge; /* the id of the one that counts its grant; 0 until it has had one */
    int64_t ended_ms;     /* when it ended, if that was in an outage; else 0 */
    int64_t resized_ms;   /* likewise for a shrink, until its trees are given back */
    struct line *wait;    /* its charge while it waits for other jobs */
    char *former_grant;   /* the id of the grant that a relearned job runs on, or NULL */
    /* Until the job's first process has the verdict, that may change; see presence.c. */
    bool is_untold, was_asleep;
    int64_t up_since_ms, judged_revision;
    char unready_nodes[256];
    /* The remaining members matter only while the job is in the queue. */
    enum search_need {
        SEARCH_NOT_NEEDED,
        SEARCH_FOR_TREES, /* if there are none, its refusal stands as it is */
        SEARCH_AND_EXPLAIN,
    } search_need;
    unsigned searches;
    struct search_task *search; /* the one under way */
    unsigned times_robbed;      /* how often jobs that passed it took what its search had found */
    bool needs_long_turn; /* its search was stopped, since it could not have a long turn yet */
    uint64_t held_by;     /* the number of a search that it may not pass */
    bool was_refused;
    bool has_waited; /* in the scheduler's queue, so it does not queue again behind jobs here */
    bool holders_suffice; /* only a change in one of its refusal's holders can help it */
    struct queue_claim claim;
    struct holding *claimed_trees;
    struct holding_copies kept; /* what the scheduler has planned for jobs ahead of this one */
    struct queue_claim *kept_claims;
    char *regroup_hosts;      /* the hosts that remain after a loss, to get new trees */
    unsigned regroup_spare;   /* how many of those stay spare */
    uint64_t awaited_attempt; /* removals up to this one may yet make room */
};

struct job {
    struct record record;
    struct core *core;
    char cluster[JOB_MAX_NAME + 1], id[JOB_MAX_NAME + 1], name[2 * JOB_MAX_NAME + 2];
    int64_t released_stamp;   /* a reserve stamped no later than this is late */
    int64_t released_restart; /* unless its restart count is higher than this; -1 if not known */
    uint64_t arrival;         /* its number in the queue, kept for a caller that has to ask again */
    char released_grant[sizeof((struct driver_grant *)0)->id]; /* the last one's id, or "" */
    struct run *run;
    struct waiter *waiters;
    int64_t forget_at;
    struct job **list, *prev, *next; /* in core.queue or core.ended, or in neither */
    UT_hash_handle hh;
};

enum outcome {
    OUTCOME_VERDICT,     /* the job's run has it */
    OUTCOME_PROVISIONAL, /* the run holds a refusal, and is dropped after the call */
    OUTCOME_LATE,        /* the run has ended */
    OUTCOME_CONFLICT,    /* the same run was reserved with other hosts or words */
    OUTCOME_WAITING,     /* the run waits for other jobs to make room */
    OUTCOME_NOT_UP,      /* the verdict waits for the run's nodes */
    OUTCOME_UNKNOWN,     /* there is no verdict, and nobody is getting one */
    OUTCOME_RELEARN,     /* not before core_may_grant */
    OUTCOME_SAVED,
    OUTCOME_UNSAVED, /* done, but not yet on disk */
    OUTCOME_NO_MEMORY,
};

/*
 * A request that waits for its outcome. The caller owns it, and must keep it until `done` is called
 * or it calls core_cancel. `done` is called once, perhaps at once, and must not call into the core.
 */
struct waiter {
    void (*done)(struct waiter *waiter, enum outcome outcome, const struct job *job);
    int64_t timeout_ms;
    bool returns_if_waiting; /* is answered with OUTCOME_WAITING instead of waiting with the run */
    bool is_early;           /* a lookup from before the job's start, which tells the job nothing */
    /*
     * For core_lookup, and may be NULL. Asks someone to reserve for the job, and returns false if
     * nobody can. It is called again from time to time until the reserve comes.
     */
    bool (*delegate)(struct waiter *waiter);
    /* The rest is the core's. */
    enum {
        WAITS_FOR_RESERVE,
        WAITS_FOR_LOOKUP,
        WAITS_FOR_RELEASE
    } purpose;
    struct job *job;
    int64_t deadline, delegate_at;
    unsigned restart; /* of the run that a lookup is for, at the least */
    struct waiter *prev, *next, *prev_in_core, *next_in_core;
};

/*
 * Borrows all its arguments, and returns NULL on failure. Next, call core_restore for each stored
 * row, and then core_start.
 */
struct core *core_create(struct am_settings *settings, const struct fabric *fabric,
                         struct timekeeper *time, struct store *store, struct driver *driver,
                         struct error *error);
/* Borrows the searcher; stop it before core_free. Without one, searches run in the core's calls. */
void core_set_searcher(struct core *core, struct searcher *searcher);
/*
 * Reads one stored row. Rows must come sorted by kind, then by name. Returns -1 for a row that is
 * malformed or of an unknown kind, or when out of memory.
 */
int core_restore(struct core *core, const char *kind, const char *name, const char *value,
                 struct error *error);
/* Fails only when out of memory, before it has touched the driver. */
int core_start(struct core *core, struct error *error);
/* Does what is due. Call it when the timekeeper was asked to. */
void core_poll(struct core *core);
/* Stop the store first. Waiters are not called. */
void core_free(struct core *core);

struct reserve_options {
    bool provisional;
    bool knows_host_names;       /* the caller does, so unknown_host is provisional too */
    bool holder_is_suspended;    /* as reported by slurmctld after a provisional refusal */
    bool has_waited;             /* in the scheduler's queue, and now has its turn */
    bool needs_no_trees;         /* its record says so; its nodes may not have reported again */
    int64_t wait_ms;             /* how long to wait for other jobs to make room */
    bool can_relearn;            /* the caller takes OUTCOME_RELEARN for an answer */
    const char *former_grant;    /* of a relearned job; may be NULL */
    struct holding_copies *kept; /* may be NULL; emptied if a run starts */
};

/*
 * Gets a verdict for the run, or repeats the one that it has. Copies the facts. The waiter is
 * answered by its timeout at the latest, and a grant that is unfinished by then is undone.
 */
void core_reserve(struct core *core, struct job_name name, const struct job_facts *facts,
                  struct reserve_options options, struct waiter *waiter);
/* Gives the verdict of a run with at least this restart count, once there is one. */
void core_lookup(struct core *core, struct job_name name, unsigned restart, struct waiter *waiter);
/*
 * Ends the job's run if its stamp is no later than `stamp`, and rejects such reserves from now on.
 * The waiter, which may be NULL, is told whether the release has reached the disk.
 */
void core_release(struct core *core, struct job_name name, int64_t stamp, const char *cause,
                  struct waiter *waiter);
/* As core_release, with the run's restart count, which stays valid if the clock is put back. */
void core_release_run(struct core *core, struct job_name name, int64_t stamp, int64_t restart,
                      const char *cause, struct waiter *waiter);

enum host_loss {
    HOSTS_LOST,        /* the job goes on without them */
    HOSTS_MAY_BE_DONE, /* the job has ended on them, and perhaps on all the others too */
};

/*
 * Takes hosts out of the grant of a run stamped no later than `stamp`, and returns how many. The
 * last host that is done releases the run.
 */
size_t core_drop_hosts(struct core *core, struct job_name name, int64_t stamp,
                       const struct strlist *hosts, enum host_loss loss);
/* Adds the hosts that the grant's job may still run on, as far as is known. -1 without memory. */
int grant_list_hosts(const struct grant *grant, struct strlist *hosts);
/* The caller has gone; `done` will not be called. A reserve that nobody waits for is undone. */
void core_cancel(struct waiter *waiter);

/*
 * Asks what a job would get now, and books nothing. No job waits for it. The caller
 * owns it, and must keep it until `done` is called or it calls core_cancel_dry_run.
 */
struct dry_run {
    /* Called once, perhaps at once. The decision lives only for the call. */
    void (*done)(struct dry_run *dry_run, const struct decision *decision);
    char cluster[JOB_MAX_NAME + 1]; /* whose limits apply; "" counts the jobs of all */
    int64_t search_ms;              /* how long its own search took; set before `done` */
    /* The rest is the core's. */
    struct search_task *search;
    bool needs_long_turn;
    struct core *core;
    struct job_facts facts;
    char *texts;
    struct dry_run *prev, *next;
};

/* Fails, and does not call `done`, if memory is short or the uid has too many of them waiting. */
int core_dry_run(struct core *core, const struct job_facts *facts, struct dry_run *dry_run,
                 struct error *error);
/* The caller has gone; `done` will not be called. */
void core_cancel_dry_run(struct dry_run *dry_run);

/*
 * Moves to a changed fabric, which it borrows; on success the old one may be freed. Trees that lost
 * a part are rebuilt, or given up rail by rail. Fails only when out of memory, changing nothing.
 */
int core_set_fabric(struct core *core, const struct fabric *fabric, struct error *error);
/* Keeps these switches' aggregation nodes, and no others, out of trees. As core_set_fabric. */
int core_set_aside(struct core *core, const uint64_t *switch_guids, size_t count,
                   struct error *error);
/* Whether a job used its trees, as reported by its logs or by the aggregation nodes. */
struct use_report {
    struct job_name job; /* the id may be an alias, and the cluster NULL for any */
    int64_t uid;         /* the job's owner, or -1 for any */
    enum use_outcome outcome;
    bool not_chosen; /* collectives were seen, and all went another way */
    const char *source, *message;
};

/* Adds it to the history of the job's latest grant, once. Fails if no such grant is known. */
int core_record_use(struct core *core, const struct use_report *report, struct error *error);
/* Ends every run that has a grant. */
void core_release_all(struct core *core, const char *cause);
/* Logs something that concerns no one job, and puts it into the history. */
void core_event(struct core *core, const char *kind, const char *format, ...) PRINTF_LIKE(3, 4);

/*
 * Changes to the rules. Each takes effect at once, has the jobs that wait try again, and reaches
 * the disk with the next commit. A failure changes nothing.
 */

/* Overrides a setting, until the settings file changes it too. */
int core_set(struct core *core, const char *key, const char *value, struct error *error);
/*
 * Sets a tenant's limits from the members "max_jobs", "max_trees" and "entitled" of `changes`,
 * which it borrows. With a NULL tenant it sets the defaults for all tenants.
 */
int core_set_tenant(struct core *core, const char *tenant, json_object *changes,
                    struct error *error);
/* Applies the overrides to settings that were read afresh, and are about to be put in force. */
int core_override_fresh(struct core *core, struct settings *fresh, struct error *error);
/* Replaces all PKeys that came from this source. Empties the table, even on failure. */
int core_set_pkeys(struct core *core, enum pkey_source source, struct pkey_table *table,
                   struct error *error);
/* As core_set_pkeys for the REST API's table. Also stores `pkey`, the only one that changed. */
int core_store_pkey(struct core *core, uint16_t pkey, struct pkey_table *table,
                    struct error *error);
int core_put_reservation(struct core *core, const struct reservation_terms *terms,
                         struct error *error);
int core_remove_reservation(struct core *core, struct reservation *reservation,
                            struct error *error);
/* Takes the cluster's PrivateData. It is not stored: after a start, all is private until told. */
int core_set_privacy(struct core *core, const char *cluster, const char *private_data,
                     struct error *error);
enum {
    ACCOUNTS_MAX_PARTS = 4096
};
/* Which part of which report a request carries. A whole report is part 0 of 1. */
struct accounts_part {
    int64_t report, index, count;
};
/*
 * Takes the parts of a report in order, and with the last replaces the cluster's accounts (see
 * model/policy/accounts.h). Takes its own reference.
 */
int core_set_accounts(struct core *core, const char *cluster, json_object *accounts,
                      struct accounts_part part, struct error *error);
/*
 * Whether the cluster has reported its accounts since the state file was created.
 */
bool core_knows_cluster(const struct core *core, const char *cluster);
/* Takes ownership of the array of jobs that the cluster's scheduler keeps pending for trees. */
void core_set_pending(struct core *core, const char *cluster, json_object *jobs);
/* Returns a borrowed object that has those arrays by cluster, or NULL. */
json_object *core_pending(const struct core *core);
/*
 * These rise with each change to the fabric and to the rules. A change to the fabric also restarts
 * the ledger's own revisions and serials.
 */
int64_t core_fabric_revision(const struct core *core);
int64_t core_rules_revision(const struct core *core);
void core_count_denied_reservation(struct core *core);
/* Tells the caller, later, when all changes so far are on disk, or why they are not. */
void core_await_saved(struct core *core, struct completion *completion);

/* Read access for other modules. Each result is borrowed until the core next changes. */
const struct settings *core_settings(const struct core *core);
const struct am_settings *core_am_settings(const struct core *core);
struct timekeeper *core_time(const struct core *core);
struct driver *core_driver(const struct core *core);
/* The fabric as it was found, and the same without the aggregation nodes that are set aside. */
const struct fabric *core_found_fabric(const struct core *core);
const struct fabric *core_fabric(const struct core *core);
const struct policy *core_policy(const struct core *core);
const struct tenancy *core_tenancy(const struct core *core);
const struct counters *core_counters(const struct core *core);
const struct history *core_history(const struct core *core);
const struct usage *core_usage(const struct core *core);
/* Each of these returns the one after `previous`, the first after NULL, and NULL at the end. */
const struct grant *core_next_grant(const struct core *core, const struct grant *previous);
const struct job *core_next_job(const struct core *core, const struct job *previous);
const struct job *core_next_waiting(const struct core *core, const struct job *previous);
/* Why a waiting job waits now. */
const struct refusal *job_why_waiting(const struct job *job);
/* NOLINTBEGIN(bugprone-macro-parentheses): `at` is declared */
#define CORE_EACH_GRANT(core, at)                                                                  \
    for (const struct grant *at = NULL; (at = core_next_grant(core, at));)
#define CORE_EACH_JOB(core, at) for (const struct job *at = NULL; (at = core_next_job(core, at));)
/* NOLINTEND(bugprone-macro-parentheses) */
/* Whether the last commit worked, and whether everything is on disk. */
bool core_is_saving(const struct core *core);
bool core_is_saved(const struct core *core);
bool core_ledger_is_empty(const struct core *core);

/* These return a borrowed pointer, or NULL if there is no such job or grant. */
struct job *core_find_job(const struct core *core, struct job_name name);
struct grant *core_find_grant(const struct core *core, const char *id);
/* "pending", "granted" or "releasing"; NULL for a grant that holds nothing any more. */
const char *grant_status(const struct grant *grant);

#endif
