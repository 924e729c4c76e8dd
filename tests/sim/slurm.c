/* Slurm, its hooks and the watcher, over a network that loses, repeats and reorders. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/buffer.h"
#include "tests/sim/sim.h"

enum {
    TIMEOUT_MS = 2500,
    WATCH_INTERVAL_MS = 4000,
    RETRY_MS = 250,
    NEAR_MS = 20000, /* longer than any message and its answer take */
    REMEMBERED_MS = 5 * 60 * 1000,
};

struct message {
    enum {
        RESERVE,
        LOOKUP,
        RELEASE,
        DROP_HOSTS
    } op;
    struct slurm_run run; /* as it was when the message was sent */
    int64_t stamp;
    bool provisional, relearned;
    int64_t sent_at;
};

struct request {
    struct waiter waiter;
    struct sim *sim;
    struct message message;
    long number;
    int64_t deadline;
    struct request *prev, *next;
};

/* A release that the daemon has confirmed as saved. */
struct ending {
    unsigned id;
    int64_t stamp, at;
    struct ending *prev, *next;
};

static void deliver(struct sim *sim, void *data);

/* The controller's clock, which never gives one reading twice. */
static int64_t next_stamp(struct sim *sim)
{
    return sim->now * 1000 + sim->clock_offset_us + ++sim->stamps;
}

static void send_message(struct sim *sim, struct message message)
{
    int copies = sim_fault(sim, 100) ? 0 : 1 + sim_fault(sim, 100);

    message.sent_at = sim->now;
    while (copies-- > 0)
        sim_later(sim, sim_delay(sim), false, deliver, &message, sizeof message);
}

static struct slurm_run *find_run(struct sim *sim, unsigned id, unsigned restart, int64_t submitted)
{
    for (struct slurm_run *run = sim->runs; run < sim->runs + SIM_JOBS; run++)
        if (run->running && run->id == id && run->restart == restart && run->submitted == submitted)
            return run;
    return NULL;
}

/* Stamps from both sides of a step of the clock say nothing about which came first. */
static bool is_near_step(const struct sim *sim)
{
    return sim->last_step_at && sim->now < sim->last_step_at + NEAR_MS;
}

static void note_ending(struct sim *sim, const struct message *message)
{
    struct ending *ending, *oldest;

    if (message->stamp > sim->time.wall_us(&sim->time) + 1000000)
        return;
    ending = sim_alloc(sizeof *ending);
    *ending = (struct ending){.id = message->run.id, .stamp = message->stamp, .at = sim->now};
    while ((oldest = sim->endings) && oldest->at < sim->now - REMEMBERED_MS) {
        DL_DELETE(sim->endings, oldest);
        free(oldest);
    }
    DL_APPEND(sim->endings, ending);
}

static void check_refusal(struct sim *sim, const struct run *run)
{
    for (size_t i = 0; i < run->refusal.holders.count; i++) {
        const char *id = job_name_id(run->refusal.holders.items[i]);
        const struct job *job = core_find_job(sim->core, (struct job_name){"sim", id});
        bool holds = job && job->run && job->run->claimed_trees;
        CORE_EACH_GRANT(sim->core, grant)
            holds |= grant->holding && !strcmp(grant->job_id, id);
        if (!holds)
            sim_fail(sim, "refused because of job %s, which holds nothing", id);
    }
    for (const struct grant *grant = sim->core->ending; grant; grant = grant->next) {
        bool runs_again = false;
        CORE_EACH_GRANT(sim->core, other)
            runs_again |= other->job && !strcmp(other->job_id, grant->job_id);
        if (!runs_again && grant->state != GRANT_STUCK &&
            refusal_blames(&run->refusal, "sim", grant->job_id))
            sim_fail(sim, "refused because of job %s, which has ended", grant->job_id);
    }
}

static void take_verdict(struct sim *sim, const struct message *message, const struct run *verdict)
{
    struct slurm_run *run =
        find_run(sim, message->run.id, verdict->facts.restart, verdict->facts.submitted);
    bool granted = verdict->state == RUN_GRANTED;

    sim->probes[granted ? PROBE_GRANTED : PROBE_DENIED]++;
    for (const struct ending *ending = sim->endings; granted && ending; ending = ending->next)
        if (ending->at > sim->last_step_at && sim->now > sim->last_reuse_at + NEAR_MS &&
            ending->id == message->run.id && ending->stamp >= verdict->facts.stamp)
            sim_fail(sim, "job %u is granted after its release", ending->id);
    if (!run || !granted || run->grant[0])
        return;
    charges_expect(sim, verdict->grant);
    snprintf(run->grant, sizeof run->grant, "%s", verdict->grant->shared.id);
    snprintf(run->key, sizeof run->key, "%s", verdict->grant->shared.key);
}

static void forget_request(struct request *request)
{
    DL_DELETE(request->sim->requests, request);
    free(request);
}

static void reserve_again(struct sim *sim, void *data)
{
    struct message *message = data;

    if (!find_run(sim, message->run.id, message->run.restart, message->run.submitted))
        return;
    message->stamp = next_stamp(sim);
    send_message(sim, *message);
}

static void answered(struct waiter *waiter, enum outcome outcome, const struct job *job)
{
    struct request *request = CONTAINER_OF(waiter, struct request, waiter);
    struct sim *sim = request->sim;
    struct message message = request->message;

    if (outcome == OUTCOME_VERDICT)
        take_verdict(sim, &message, job->run);
    if (outcome == OUTCOME_PROVISIONAL)
        check_refusal(sim, job->run);
    if (outcome == OUTCOME_VERDICT && job->run->state == RUN_GRANTED && job->run->wait_until &&
        sim->now - job->run->arrived_ms > 200)
        sim->probes[PROBE_WAITED]++;
    if (outcome == OUTCOME_LATE &&
        find_run(sim, message.run.id, message.run.restart, message.run.submitted))
        sim_fail(sim, "job %u is told that it has ended, but runs", message.run.id);
    sim->probes[PROBE_LATE_RESERVE] += outcome == OUTCOME_LATE;
    if (outcome == OUTCOME_SAVED)
        note_ending(sim, &message);
    forget_request(request);
    if (outcome == OUTCOME_RELEARN) {
        sim->probes[PROBE_HELD_BACK]++;
        sim_later(sim, RETRY_MS, false, reserve_again, &message, sizeof message);
    }
    if (outcome == OUTCOME_PROVISIONAL) {
        message.op = RESERVE;
        message.provisional = false;
        send_message(sim, message);
    }
}

static void hang_up(struct sim *sim, void *number)
{
    for (struct request *request = sim->requests; request; request = request->next) {
        if (request->number == *(long *)number) {
            sim->probes[PROBE_ABANDONED]++;
            core_cancel(&request->waiter);
            forget_request(request);
            return;
        }
    }
}

/* The watcher's part: it reserves for a job that Slurm runs. */
static bool look_up(struct waiter *waiter)
{
    struct request *request = CONTAINER_OF(waiter, struct request, waiter);
    struct message message = request->message;

    if (sim_random(request->sim, 2))
        return false;
    message.op = RESERVE;
    send_message(request->sim, message);
    return true;
}

static struct waiter *new_waiter(struct sim *sim, const struct message *message)
{
    struct request *request = sim_alloc(sizeof *request);

    *request = (struct request){
        .waiter = {.done = answered, .timeout_ms = TIMEOUT_MS, .delegate = look_up},
        .sim = sim,
        .message = *message,
        .number = sim->operations,
        .deadline = sim->now + TIMEOUT_MS,
    };
    DL_APPEND(sim->requests, request);
    if (sim_fault(sim, 100))
        sim_later(sim, sim_delay(sim), true, hang_up, &request->number, sizeof request->number);
    return &request->waiter;
}

static void list_hosts(uint32_t hosts, struct buffer *list)
{
    for (unsigned i = 0; i < SIM_HOSTS; i++)
        if (hosts >> i & 1)
            buffer_printf(list, "%sn%u", list->length ? "," : "", i + 1);
}

static void deliver(struct sim *sim, void *data)
{
    const struct message *message = data;
    const struct slurm_run *run = &message->run;
    struct buffer hosts = {0};
    struct strlist dropped = {0};
    char id[16];
    struct job_name name = {"sim", id};

    /* A node's epilog has only its stamp to tell which run it means. */
    if (!sim->core || (message->op == DROP_HOSTS && message->sent_at <= sim->last_step_at))
        return;
    sim->operations++;
    snprintf(id, sizeof id, "%u", run->id);
    list_hosts(message->op == RESERVE ? run->hosts : run->hosts & ~run->hosts_now, &hosts);
    struct job_facts facts = {"user",
                              run->id % 2 ? "a" : "b",
                              "",
                              buffer_text(&hosts),
                              1000,
                              run->restart,
                              message->stamp,
                              run->words,
                              .priority = run->id % 3,
                              .is_relearned = message->relearned,
                              .submitted = run->submitted};
    struct reserve_options options = {.provisional = message->provisional,
                                      .can_relearn = !message->relearned,
                                      .wait_ms = run->words.need == NEED_WAIT ? 1500 : 0};
    if (message->op == RESERVE)
        core_reserve(sim->core, name, &facts, options, new_waiter(sim, message));
    else if (message->op == LOOKUP)
        core_lookup(sim->core, name, run->restart, new_waiter(sim, message));
    else if (message->op == RELEASE)
        core_release_run(sim->core, name, message->stamp, run->restart, "ended",
                         new_waiter(sim, message));
    else if (strlist_split(&dropped, buffer_text(&hosts), ",") == 0)
        sim->probes[PROBE_SHRUNK] +=
            core_drop_hosts(sim->core, name, message->stamp, &dropped,
                            sim_random(sim, 2) ? HOSTS_LOST : HOSTS_MAY_BE_DONE) > 0;
    strlist_free(&dropped);
    buffer_free(&hosts);
}

static void start_run(struct sim *sim, struct slurm_run *run, unsigned id, unsigned restart)
{
    *run =
        (struct slurm_run){.running = true, .id = id, .restart = restart, .stamp = next_stamp(sim)};
    run->submitted = run->stamp;
    for (unsigned count = 2 + sim_random(sim, 3); count > 0; count--)
        run->hosts |= 1U << sim_random(sim, SIM_HOSTS);
    run->hosts_now = run->hosts;
    run->words.need = sim_random(sim, 3) ? NEED_PREFERRED : NEED_WAIT;
    run->words.shape.type = (enum tree_type)sim_random(sim, 3);
    run->words.type_named = true;
    run->words.shape.rails = sim_random(sim, 3);
    send_message(sim,
                 (struct message){RESERVE, *run, run->stamp, .provisional = sim_random(sim, 2)});
}

static void end_run(struct sim *sim, struct slurm_run *run)
{
    run->running = false;
    send_message(sim, (struct message){RELEASE, *run, .stamp = next_stamp(sim)});
}

void slurm_act(struct sim *sim)
{
    struct slurm_run *run = &sim->runs[sim_random(sim, SIM_JOBS)];
    unsigned choice = sim_random(sim, 10);

    if (sim_fault(sim, 2) && !is_near_step(sim) && sim->now > sim->last_reuse_at + NEAR_MS) {
        sim->probes[PROBE_CLOCK_STEP]++;
        sim->last_step_at = sim->now;
        sim->clock_offset_us -= INT64_C(1000000) * (sim_random(sim, 2) ? 600 : 25 * 3600);
    } else if (run->running && sim_fault(sim, 2) && !is_near_step(sim)) {
        /* slurmctld has lost its state: no epilog runs, and the id goes to another job. */
        sim->probes[PROBE_ID_REUSED]++;
        sim->last_reuse_at = sim->now;
        start_run(sim, run, run->id, 0);
    } else if (!run->running) {
        start_run(sim, run, ++sim->next_job_id, 0);
    } else if (choice < 5) {
        end_run(sim, run);
    } else if (choice < 7) {
        sim->probes[PROBE_REQUEUED]++;
        end_run(sim, run);
        start_run(sim, run, run->id, run->restart + 1);
    } else if (choice < 8 && __builtin_popcount(run->hosts_now) > 1) {
        /* A job that loses its last node has ended, so a running one keeps at least one. */
        run->hosts_now &= run->hosts_now - 1;
        send_message(sim, (struct message){DROP_HOSTS, *run, .stamp = next_stamp(sim)});
    } else { /* a step; or slurmctld was restarted, and runs the prolog again */
        send_message(
            sim, (struct message){choice < 9 ? LOOKUP : RESERVE, *run, .stamp = next_stamp(sim)});
    }
}

void slurm_end_all(struct sim *sim)
{
    for (struct slurm_run *run = sim->runs; run < sim->runs + SIM_JOBS; run++)
        if (run->running)
            end_run(sim, run);
}

static void ask_slurm(struct sim *sim, void *data)
{
    const struct message *release = data;

    if (find_run(sim, release->run.id, release->run.restart, release->run.submitted))
        return;
    sim->probes[PROBE_RECLAIMED]++;
    send_message(sim, *release);
}

void watcher_pass(struct sim *sim, void *unused)
{
    (void)unused;
    for (const struct job *job = sim->core ? sim->core->jobs : NULL; job; job = job->hh.next) {
        if (!job->run)
            continue;
        struct message release = {.op = RELEASE, .stamp = job->run->facts.stamp};
        release.run.id = (unsigned)strtoul(job->id, NULL, 10);
        release.run.submitted = job->run->facts.submitted;
        release.run.restart = job->run->facts.restart;
        sim_later(sim, sim_delay(sim), false, ask_slurm, &release, sizeof release);
    }
    sim_later(sim, WATCH_INTERVAL_MS, false, watcher_pass, NULL, 0);
}

void slurm_note_restore(struct sim *sim)
{
    struct ending *ending, *next;

    for (struct slurm_run *run = sim->runs; run < sim->runs + SIM_JOBS; run++) {
        run->is_forgotten |= run->grant[0] != '\0';
        run->grant[0] = '\0';
    }
    /* The releases since the backup are lost with it. */
    DL_FOREACH_SAFE(sim->endings, ending, next)
        free(ending);
    sim->endings = NULL;
}

static void release_ended_runs(struct sim *sim)
{
    struct job *job, *next;

    HASH_ITER(hh, sim->core->jobs, job, next) {
        if (!job->run)
            continue;
        const struct job_facts *facts = &job->run->facts;
        if (!find_run(sim, (unsigned)strtoul(job->id, NULL, 10), facts->restart, facts->submitted))
            core_release_run(sim->core, (struct job_name){"sim", job->id}, facts->stamp,
                             facts->restart, "ended", NULL);
    }
}

/* Reserves for a run that the daemon may have forgotten. Returns whether it has a verdict. */
static bool relearn(struct sim *sim, struct slurm_run *run)
{
    char id[16];

    snprintf(id, sizeof id, "%u", run->id);
    const struct job *job = core_find_job(sim->core, (struct job_name){"sim", id});
    if (job && job_has_verdict(job)) {
        sim->probes[PROBE_RELEARNED] += job->run->facts.is_relearned && job->run->grant;
        return true;
    }
    if (!job || !job->run)
        deliver(sim, &(struct message){RESERVE, *run, next_stamp(sim), .relearned = true});
    return false;
}

void watcher_agree(struct sim *sim, void *unused)
{
    struct cluster *cluster = core_meet_cluster(sim->core, "sim", "controller");
    bool agrees = true;

    (void)unused;
    release_ended_runs(sim);
    for (struct slurm_run *run = sim->runs; run < sim->runs + SIM_JOBS; run++) {
        if (!run->running || !run->is_forgotten)
            continue;
        run->is_forgotten = !relearn(sim, run);
        agrees &= !run->is_forgotten;
    }
    if (agrees)
        core_agree(cluster);
    else
        sim_later(sim, RETRY_MS, true, watcher_agree, NULL, 0);
}

void requests_check_deadlines(const struct sim *sim)
{
    if (sim->requests && sim->requests->deadline < sim->now)
        sim_fail(sim, "job %u has no answer by its deadline", sim->requests->message.run.id);
}

void requests_drop(struct sim *sim)
{
    struct request *request, *next;

    DL_FOREACH_SAFE(sim->requests, request, next)
        free(request);
    sim->requests = NULL;
}

void slurm_free(struct sim *sim)
{
    struct ending *ending, *next;

    DL_FOREACH_SAFE(sim->endings, ending, next)
        free(ending);
}
