/* Shared by the core's own files. */
#ifndef AM_CORE_PRIVATE_H
#define AM_CORE_PRIVATE_H

#include <utlist.h>

#include "am/core/core.h"
#include "model/fabric/informed.h"
#include "model/fabric/without.h"

/* The nodes' reports; see nodes.c. */
struct nodes {
    struct known_node *all;   /* by name */
    struct known_node *queue; /* waiting for their turn to be saved */
    unsigned marked_count;    /* with the journal */
    bool is_stale;            /* the fabric lacks some of them */
    int64_t first_change_ms, last_change_ms, rests_until_ms;
    int64_t latest_us;
};

/* Slurm's nodes, as the watchers list them; see presence.c. */
struct roll {
    struct listed_node *all;
    bool has_held_lookups;
    int64_t swept_ms, looked_ms, bare_count, bare_revision;
};

/* What real runs have shown; see trials.c. */
struct trials {
    struct record record;
    json_object *last, *faults; /* either may be NULL */
    json_object *mended;        /* by place, when it last worked or was drained, in microseconds */
    struct past_grant *grants;  /* by name, oldest first */
    size_t port_count;          /* of all those */
};

struct core {
    struct trials trials;
    const struct am_settings *am_settings;
    struct settings *settings; /* the model's part of them */
    struct roll roll;
    struct nodes nodes;
    const struct fabric *source_fabric;
    struct informed *informed;         /* source_fabric as the nodes correct it; may be NULL */
    const struct fabric *found_fabric; /* the informed one, or else source_fabric */
    const struct fabric *fabric;       /* found_fabric without the nodes that are set aside */
    uint64_t *set_aside;
    size_t set_aside_count;
    struct tenancy tenancy;
    struct tenancy_change *tenancy_changes; /* that are not on disk yet */
    struct warned_port *warned_ports;
    struct timekeeper *time;
    struct driver *driver;
    struct policy policy; /* its allocator is the core's own */
    struct privacy privacy;
    struct searcher *searcher;
    struct lane {
        struct search_task *search; /* the one under way, or NULL */
        struct allocator *snapshot;
    } lanes[MAX_SEARCHES_AT_ONCE];
    uint64_t last_search;
    struct dry_run *dry_runs;
    struct accounts_record *accounts_records;
    struct former_account *former_accounts;
    struct cluster *clusters;
    int64_t started_ms, meets_until;
    struct shrink *shrinks; /* that have something left to do */
    struct journal journal;
    struct history history;
    struct measurement *measurements; /* by grant */
    int64_t measurements_due_ms;
    struct usage usage;
    struct books books;
    struct counters counters;
    struct override *overrides;
    struct drain_change *drain_changes; /* that are not on disk yet */
    struct job *jobs;                   /* by name */
    struct grant *grants;               /* by id, oldest first */
    struct job *queue, *ended;
    size_t ended_count;
    struct grant *ending;
    struct waiter *waiters;
    uint64_t attempts, arrivals;
    int64_t fabric_revision, rules_revision;
    json_object *pending;
    bool is_polling, was_woken;
};

static inline int64_t core_now(const struct core *core)
{
    return core->time->steady_ms(core->time);
}

static inline int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Whether a stamp lies ahead of the clock, which means that the clock has been put back since. */
bool core_is_from_the_future(const struct core *core, int64_t stamp);

/* Has core_poll called as soon as possible. */
void core_wake(struct core *core);
/* Has the jobs that wait try again, since a limit or an entitlement has changed. */
void core_reconsider(struct core *core);

/* Every kind of record. docs/state.md gives their formats, which may only be added to. */
extern const struct record_type grant_record_type, job_record_type, history_record_type,
    usage_record_type, override_record_type, pkey_record_type, reservation_record_type,
    accounts_record_type;

/* agreement.c */
extern const struct record_type cluster_record_type;
void clusters_start(struct core *core);
int64_t clusters_poll(struct core *core);
void clusters_free(struct core *core);

/* drains.c */
extern const struct record_type drain_record_type;
int drains_start(struct core *core, struct error *error);
void drains_free(struct core *core);

/* trials.c */
extern const struct record_type trials_record_type;
/* Remembers the ports of the job's grant, unless memory is short. */
void trials_note_grant(const struct job *job, bool has_ended);
void trials_free(struct core *core);

/* overrides.c */
int overrides_start(struct core *core, struct error *error);
void overrides_free(struct core *core);

/* tenants.c */
int tenants_start(struct core *core, struct error *error);
void tenants_free(struct core *core);

/* nodes.c */
extern const struct record_type node_record_type;
/* The caller owns *informed, which is NULL if no node has reported. */
int nodes_inform(struct core *core, const struct fabric *source, struct informed **informed,
                 struct error *error);
/* The core has moved to what nodes_inform last gave. */
void nodes_took_effect(struct core *core);
/* The InfiniBand ports that HOST/ADAPTER names in the nodes' reports. Returns how many. */
int nodes_find_ports(const struct core *core, const char *text,
                     struct place places[PLACE_MAX_MATCHES]);
int64_t nodes_poll(struct core *core);
void nodes_free(struct core *core);

/* measure.c */
extern const struct record_type measurement_record_type;
/* The grant ends. Its counts may still come for a while. */
void measure_end(const struct grant *grant);
int64_t measurements_poll(struct core *core);
void measurements_free(struct core *core);

/* accounts.c */
void accounts_free(struct core *core);

/* job.c. A function that returns a pointer returns NULL when out of memory. */
struct job *job_find_or_add(struct core *core, struct job_name name);
struct run *job_start_run(struct job *job, const struct job_facts *facts, const char *tenant);
/* Frees the run, and ends its grant. */
void job_drop_run(struct job *job, const char *cause);
/* Whether the job's run began no later than the stamp, allowing for a clock that was put back. */
bool job_ran_before(const struct job *job, int64_t stamp);
/* The result borrows its texts from the job and its run. */
struct holder job_holder(const struct job *job);
/* Moves the job to the end of core.queue or core.ended, or with NULL out of both. */
void job_join_list(struct job *job, struct job **list);
/* Frees the job if nothing about it needs remembering. Call it last, after any change to a job. */
void job_tidy(struct job *job);
/* Like each *_poll below, returns the steady time at which to call it again, or INT64_MAX. */
int64_t jobs_forget_ended(struct core *core);
void jobs_free(struct core *core);

/* waiter.c */
/* Attaches the waiter to the job until it is answered, is cancelled or times out. */
void waiter_park(struct waiter *waiter, struct job *job);
/* Detaches the waiter and calls its `done`, which may free it. */
void waiter_answer(struct waiter *waiter, enum outcome outcome);
void job_answer_all(struct job *job, unsigned purpose, enum outcome outcome);
void job_announce_verdict(struct job *job);
void job_answer_lookups(struct job *job);
bool job_has_verdict(const struct job *job);
/* Answers the callers that do not want to wait with the run, if it waits for trees. */
void job_announce_wait(struct job *job);
int64_t waiters_poll(struct core *core);

/* presence.c */
/* For a new run. False if it is refused, since one of its nodes lacks the plugin. */
bool presence_admits(struct job *job);
/* Whether the run's verdict is final. If not, job_answer_lookups is called again later. */
bool presence_lets_tell(struct job *job);
int64_t presence_poll(struct core *core);
void presence_free(struct core *core);

/* reserve.c */
void run_granted(struct job *job);
void run_deny(struct job *job, enum reason reason, const char *format, ...) PRINTF_LIKE(3, 4);
/* Ends the grant that the driver could not install, and looks for other trees. */
void run_try_again(struct job *job, const char *failure);
void run_time_out(struct job *job);
/* Takes a search's result: a booked holding, or else the refusal that the run now has. */
void run_decided(struct job *job, struct holding *holding);
bool run_awaits_removals(const struct job *job);

/* queue.c, search.c and turns.c */
/* Inserts the job into the queue by its rank. The caller sets search_need if it wants a search. */
void queue_join(struct job *job);
/* Drops the search and the claim of a job that job_join_list has taken out of the queue. */
void queue_left(struct job *job);
/* Starts the next search, if one is due. Any job may have been freed afterwards. */
void queue_advance(struct core *core);
/*
 * Reports that the named job has freed trees, so that the jobs it may help are searched for again.
 */
void queue_make_room(struct core *core, struct job_name name);
/* Ends the searches under way, and frees all that points into the allocator or the fabric. */
void queue_forget_allocator(struct core *core);
int64_t queue_poll(struct core *core);
void queue_free(struct core *core);

/* shrink.c */
/*
 * Treats the hosts that have left the job as lost, because the job is known to go on. This may end
 * its grant, and put it back into the queue.
 */
void shrink_confirm(struct job *job);
/* Applies at once the delayed shrinks that may free what the refusal lacks. False if none. */
bool shrinks_hasten(struct core *core, const struct refusal *refusal, bool only_its_holders);
/* Frees the grant's shrink. Returns the use of trees that no event has reported yet. */
int64_t shrink_end(struct grant *grant);
int64_t shrinks_poll(struct core *core);

/* grant.c */
struct grant *grant_new(struct core *core, const char *id, struct job_name name,
                        const char *tenant);
/* Takes over the holding, also on failure, and reports through run_granted or run_deny. */
void grant_begin(struct job *job, struct holding *holding);
/* Detaches the grant from its job, and starts to remove it. The core frees it when that is done. */
void grant_end(struct grant *grant, const char *cause);
/* Saves a changed placement and tells the driver. If no tree is left, denies the job instead. */
void grant_changed(struct grant *grant, enum reason reason, const char *if_empty);
void grants_retry_stuck(struct core *core);
int64_t grants_poll(struct core *core);
void grants_free(struct core *core);

/* fabric_change.c */
/* Has the fabric follow the restored reports, before the driver has started. */
int fabric_view_start(struct core *core, struct error *error);
void grant_repair(struct grant *grant);
void grants_repair(struct core *core);
void fabric_view_free(struct core *core);

/* events.c: the log's line, the history's entry, the counts and the accounting of each event. */
void event_granted(const struct job *job);
enum evidence evidence_of_outcome(enum use_outcome outcome);
/* The details that each version of a grant's measured use repeats. The caller owns them. */
json_object *event_new_measured(const struct job *job);
/* Counts the grant of such an event as used, unless another source has said so. */
void event_count_measured_use(struct core *core, json_object *event);
/* Adds the event of a restored grant, if the daemon died before it had saved that. */
void event_granted_if_lost(const struct job *job);
void event_denied(const struct job *job);
void event_repaired(const struct job *job, const struct repair *repair);
/* Charges trees that the job gives back, and returns their use in milliseconds. */
int64_t event_charge(const struct job *job, uint32_t trees, bool ends);
void event_shrunk(const struct job *job, const struct strlist *lost, uint32_t trees_before,
                  int64_t tree_ms);
void event_released(const struct job *job, const char *cause, int64_t unreported_ms);

#endif
