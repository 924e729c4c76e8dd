/* Shared by the core's own files. */
#ifndef AM_CORE_PRIVATE_H
#define AM_CORE_PRIVATE_H

#include <utlist.h>

#include "am/core/core.h"

struct core {
    struct settings *settings;
    const struct fabric *found_fabric;
    const struct fabric *fabric; /* that, without the aggregation nodes that are set aside */
    uint64_t *set_aside;
    size_t set_aside_count;
    struct tenancy tenancy;
    struct tenancy_change *tenancy_changes; /* that are not on disk yet */
    struct warned_port *warned_ports;
    struct timekeeper *time;
    struct driver *driver;
    struct allocator *allocator;
    struct journal journal;
    struct history history;
    struct usage usage;
    struct counters counters;
    struct override *overrides;
    struct job *jobs;     /* by name */
    struct grant *grants; /* by id, oldest first */
    struct job *queue, *ended;
    size_t ended_count;
    struct grant *ending;
    struct waiter *waiters;
    uint64_t attempts;
    bool room_made;
};

static inline int64_t core_now(const struct core *core)
{
    return core->time->steady_ms(core->time);
}

static inline int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

void core_wake(struct core *core);
/* Has the jobs that wait try again, since a limit or an entitlement has changed. */
void core_reconsider(struct core *core);

/* Every kind of record. docs/state.md gives their formats, which may only be added to. */
extern const struct record_type grant_record_type, job_record_type, history_record_type,
    usage_record_type, override_record_type, pkey_record_type, reservation_record_type;

/* overrides.c */
int overrides_start(struct core *core, struct error *error);
void overrides_free(struct core *core);

/* tenants.c */
int tenants_start(struct core *core, struct error *error);
void tenants_free(struct core *core);

/* job.c. A function that returns a pointer returns NULL when out of memory. */
struct job *job_find_or_add(struct core *core, struct job_name name);
struct run *job_start_run(struct job *job, const struct job_facts *facts, const char *tenant);
/* Frees the run, and ends its grant. */
void job_drop_run(struct job *job, const char *cause);
void job_join_list(struct job *job, struct job **list);
/* Call last, after any change: a job with nothing left to remember is freed. */
void job_tidy(struct job *job);
int64_t jobs_forget_ended(struct core *core);
void jobs_free(struct core *core);

/* waiter.c */
void waiter_park(struct waiter *waiter, struct job *job);
void waiter_answer(struct waiter *waiter, enum outcome outcome);
void job_answer_all(struct job *job, unsigned purpose, enum outcome outcome);
void job_announce_verdict(struct job *job);
bool job_has_verdict(const struct job *job);
/* Gives whoever is asking Slurm about the job time to come back. */
void job_await_lookup(struct job *job);
int64_t waiters_poll(struct core *core);

/* reserve.c */
void run_granted(struct job *job);
void run_deny(struct job *job, enum reason reason, const char *format, ...) PRINTF_LIKE(3, 4);
/* Ends the grant that the driver could not install, and looks for other trees. */
void run_try_again(struct job *job, const char *failure);
void run_time_out(struct job *job);
int64_t queue_poll(struct core *core);

/* grant.c */
struct grant *grant_new(struct core *core, const char *id, struct job_name name,
                        const char *tenant);
/* Takes over the holding, also on failure, and reports through run_granted or run_deny. */
void grant_begin(struct job *job, struct holding *holding);
void grant_end(struct grant *grant, const char *cause);
/* If no tree is left, the job is denied with this reason and sentence. */
void grant_changed(struct grant *grant, enum reason reason, const char *if_empty);
void grants_retry_stuck(struct core *core);
int64_t grants_poll(struct core *core);
void grants_free(struct core *core);

/* fabric_change.c */
void grant_repair(struct grant *grant);
void grants_repair(struct core *core);
void fabric_view_free(struct core *core);

/* events.c: the log's line, the history's entry, the counts and the accounting of each event. */
void event_granted(const struct job *job);
void event_denied(const struct job *job);
void event_repaired(const struct job *job, const struct repair *repair);
void event_shrunk(const struct job *job, size_t hosts_dropped, uint32_t trees_before);
void event_released(const struct job *job, const char *cause);

#endif
