/*
 * The watcher, which connects slurmctld to sharp_am. It has five loops, so that a slow one delays
 * no other: one reserves for the jobs that ask, one records their verdicts, two send Slurm's
 * accounts and nodes, and one makes passes over all jobs, to release what lost epilogs left behind.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/notify.h"
#include "common/wire/protocol.h"
#include "spank/sharp_slurm/accounts.h"
#include "spank/sharp_slurm/expect.h"
#include "spank/sharp_slurm/recorder.h"
#include "spank/sharp_slurm/reserve.h"
#include "spank/sharp_slurm/roll.h"
#include "spank/sharp_slurm/verbs.h"
#include "spank/text.h"

enum {
    /* sharp_am hands a lookup over again if it is dropped for want of a thread. */
    MAX_LOOKUP_THREADS = 512,
    RETRY_MS = 250,
    LONG_CALL_MS = 4000,
    ACCOUNTS_INTERVAL_MS = 2000,
    /* For more jobs than this, one list of the whole queue is taken to be cheaper. */
    MAX_SINGLE_QUERIES = 16,
};

static struct {
    /* These three never change once the threads run. */
    const struct site *site;
    char cluster[72], controller[PROTOCOL_MAX_NAME + 1];
    atomic_int lookup_threads;
    atomic_bool daemon_was_away; /* it may have come back with an older state */
    atomic_bool is_well;         /* the last pass was sound */
    pthread_mutex_t relearning;
    struct error accounts_trouble; /* as `trouble`, and the accounts' loop's own */
    /* The rest is the passes' own. */
    struct error trouble; /* the last that was logged; empty while all is well */
    bool has_seen_queue;
} watcher = {.relearning = PTHREAD_MUTEX_INITIALIZER};

/* Takes over the request. */
static int tell_daemon(json_object *request, struct error *error)
{
    struct client client = site_client(watcher.site, NULL);

    json_put_text(request, "cluster", watcher.cluster);
    json_object *reply = client_call(&client, request, 1000 * watcher.site->reserve_timeout, error);
    if (!reply)
        return -1;
    json_object_put(reply);
    return 0;
}

/* Asks whether sharp_am agrees with us, or with its `start` declares it. NULL on failure. */
static json_object *call_agree(int64_t start, struct error *error)
{
    struct client client = site_client(watcher.site, NULL);
    json_object *request = request_new("agree");

    json_put_text(request, "cluster", watcher.cluster);
    json_put_text(request, "controller", watcher.controller);
    if (start)
        json_put_int(request, "start", start);
    return client_call(&client, request, 1000 * watcher.site->reserve_timeout, error);
}

/* A daemon that has just started may have old accounts, or none. It can make do with old ones. */
static int restore_accounts(bool daemon_has_some, struct error *error)
{
    accounts_mark_unsent();
    if (daemon_has_some) {
        accounts_send(watcher.site, watcher.cluster, NULL);
        return 0;
    }
    if (accounts_read_once(error) < 0)
        return -1;
    return accounts_send(watcher.site, watcher.cluster, error);
}

static int relearn_if_needed(struct error *error)
{
    json_object *reply = call_agree(0, error);

    if (!reply)
        return -1;
    int64_t start = json_get_int(reply, "start", 0);
    bool is_agreed = json_get_bool(reply, "agreed");
    bool has_accounts = json_get_bool(reply, "has_accounts");
    json_object_put(reply);
    if (is_agreed)
        return 0;
    /* The accounts go first, since their tree decides which running jobs are only observed. */
    if (restore_accounts(has_accounts, error) < 0)
        return -1;
    if (reserve_running_jobs(watcher.site, watcher.cluster, error) != 0)
        return -1;
    reply = call_agree(start, error);
    if (!reply)
        return -1;
    is_agreed = json_get_bool(reply, "agreed");
    json_object_put(reply);
    if (!is_agreed)
        return fail(error, "sharp_am has started again");
    return 0;
}

/* Many lookups may find a new sharp_am at once. The first relearns, and the others wait for it. */
static int relearn(struct error *error)
{
    pthread_mutex_lock(&watcher.relearning);
    int result = relearn_if_needed(error);
    pthread_mutex_unlock(&watcher.relearning);
    return result;
}

struct lookup {
    uint32_t job;
    int64_t owner;
    struct words words;
};

static void *look_up(void *argument)
{
    struct lookup *lookup = argument;
    struct error error = {"sharp_am has just started, and has yet to learn of the running jobs"};
    /* It gives up a second before the job does, so that the job is told why. */
    int64_t deadline = clock_steady_ms() + 1000 * (watcher.site->reserve_timeout - 1) + RETRY_MS;
    int result = reserve_job(watcher.site, lookup->job, lookup->owner, &lookup->words, &error);

    /* sharp_am may also be waiting for another cluster's watcher, or for its driver. */
    for (int pause_ms = 0; result == RESERVE_MUST_RELEARN && clock_steady_ms() < deadline;
         pause_ms = RETRY_MS) {
        clock_sleep_ms(pause_ms);
        if (relearn(&error) == 0)
            result = reserve_job(watcher.site, lookup->job, lookup->owner, &lookup->words, &error);
    }
    if (result != 0) {
        json_object *request = request_new("lookup_failed");
        char id[16];
        snprintf(id, sizeof id, "%u", lookup->job);
        json_put_text(request, "job", id);
        json_put_int(request, "uid", lookup->owner);
        json_put_text(request, "message", error.text);
        log_info("not reserving for job %s: %s", id, error.text);
        tell_daemon(request, NULL);
    }
    free(lookup);
    watcher.lookup_threads--;
    return NULL;
}

static bool start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, run, argument) == 0 && pthread_detach(thread) == 0;
}

/* In a thread of its own, since a driver may take seconds over one job. */
static void start_lookup(json_object *item)
{
    struct lookup *lookup = malloc(sizeof *lookup);

    if (!lookup)
        return;
    *lookup = (struct lookup){.job = held_id(item), .owner = json_get_int(item, "uid", -1)};
    if (++watcher.lookup_threads <= MAX_LOOKUP_THREADS && lookup->job &&
        words_parse(json_get_text(item, "words", NULL), &lookup->words, NULL) == 0 &&
        start_thread(look_up, lookup))
        return;
    watcher.lookup_threads--;
    free(lookup);
}

/* A long call that brings work: each item of the reply's member `key` goes to `serve`. */
struct feed {
    const char *op, *key;
    void (*serve)(json_object *item);
};

static struct feed lookups = {.op = "await_lookups", .key = "lookups", .serve = start_lookup};
static struct feed verdicts = {.op = "await_records", .key = "records", .serve = recorder_write};

static void serve(const struct feed *feed, json_object *item)
{
    feed->serve(item);
    if (feed == &verdicts)
        roll_stop_unguarded(held_id(item), item);
}

static void *follow(void *argument)
{
    const struct feed *feed = argument;
    struct client client = site_client(watcher.site, NULL);

    for (;;) {
        json_object *request = request_new(feed->op);
        json_put_text(request, "cluster", watcher.cluster);
        json_put_int(request, "wait_ms", LONG_CALL_MS);
        json_object *reply = client_call(&client, request, 2 * (int64_t)LONG_CALL_MS, NULL);
        json_object *items = json_get(reply, feed->key, json_type_array);
        for (size_t i = 0; i < json_length(items); i++)
            serve(feed, json_object_array_get_idx(items, i));
        if (!reply) {
            watcher.daemon_was_away = true;
            clock_sleep_ms(RETRY_MS);
        }
        json_object_put(reply);
    }
    return NULL;
}

static void note_trouble(const struct error *trouble)
{
    if (*trouble->text && strcmp(trouble->text, watcher.trouble.text))
        log_warning("releasing nothing for now: %s", trouble->text);
    else if (!*trouble->text && *watcher.trouble.text)
        log_info("watching again");
    watcher.trouble = *trouble;
}

static void send_accounts_if_changed(void)
{
    struct error error;
    /* It reads while sharp_am is away too, so as to have the latest when that comes back. */
    int result = accounts_read(&error);

    if (!watcher.is_well)
        return;
    if (result == 0)
        result = accounts_send(watcher.site, watcher.cluster, &error);
    if (result == 0)
        error.text[0] = '\0';
    else if (strcmp(error.text, watcher.accounts_trouble.text))
        log_warning("sharp_am keeps the accounts and limits that it has: %s", error.text);
    watcher.accounts_trouble = error;
}

static void *follow_accounts(void *unused)
{
    (void)unused;
    /* The first reading then comes after the first pass, and is sent at once. */
    while (!watcher.is_well)
        clock_sleep_ms(RETRY_MS);
    for (;;) {
        int64_t began = clock_steady_ms();
        send_accounts_if_changed();
        int64_t took_ms = clock_steady_ms() - began;
        clock_sleep_ms(
            MAX(RETRY_MS, accounts_interval_ms(ACCOUNTS_INTERVAL_MS, took_ms) - took_ms));
    }
    return NULL;
}

static void *follow_nodes(void *unused)
{
    (void)unused;
    roll_follow(watcher.site, watcher.cluster);
    return NULL;
}

/* The daemon's start if it agrees with this cluster, or else 0. */
static int64_t agreed_start(void)
{
    json_object *reply = call_agree(0, NULL);
    int64_t start = 0;

    if (json_get_bool(reply, "agreed"))
        start = json_get_int(reply, "start", 0);
    json_object_put(reply);
    return start;
}

/* Only a daemon that has agreed, and has not restarted since, can tell that a run is gone. */
static bool daemon_has_released(const char *id)
{
    int64_t start = agreed_start();

    if (!start)
        return false;
    json_object *ids = json_object_new_array();
    json_push(ids, json_new_text(id));
    json_object *runs = held_list(watcher.site, watcher.cluster, ids, NULL);
    bool is_gone = runs && json_length(runs) == 0;
    json_object_put(runs);
    return is_gone && agreed_start() == start;
}

/* The record of a job that was released by hand would grant its steps, and have it booked again. */
static void check_unheld_job(const char *key, uint32_t id, const struct job_list *list)
{
    struct slurm_job job;
    struct verdict grant;

    if (!job_list_find(list, id, &job) || !job.holds_nodes)
        return;
    if (recorder_read_grant(&job, &grant) && daemon_has_released(key))
        recorder_withdraw(id, grant.grant);
}

/* Returns whether it released or shrank the run. One job that cannot be put right stops nothing. */
static bool check_job(uint32_t id, const struct job_list *list, json_object *held,
                      int64_t listed_ms)
{
    struct slurm_job job = {0};
    struct error error;
    int changed = 0;

    job_list_find(list, id, &job);
    if (held)
        changed = held_reconcile(watcher.site, held, &job, &error);
    if (changed < 0)
        log_warning("cannot release or shrink job %u: %s", id, error.text);
    /* The verdict that was listed is out of date for a run that has just shrunk. */
    if (changed && job.holds_nodes)
        held = NULL;
    if (watcher.site->admin_comment)
        recorder_check(id, &job, held, listed_ms);
    else
        recorder_check_note(id, &job, held);
    roll_stop_unguarded(id, held);
    return changed > 0;
}

/* `jobs` has, by id, each job's run in sharp_am, or `true` if it has only a record. */
static int check_jobs(json_object *jobs, bool daemon_answered, int64_t listed_ms,
                      struct error *error)
{
    bool loads_all =
        !watcher.has_seen_queue || json_object_object_length(jobs) > MAX_SINGLE_QUERIES;
    struct job_list list = {0};
    struct slurm_job job;
    int changed = 0, result = 0;

    if (loads_all && controller_load_all(false, &list, error) < 0)
        return -1;
    json_object_object_foreach(jobs, key, run) {
        uint32_t id = (uint32_t)strtoul(key, NULL, 10);
        json_object *held = NULL;
        if (!loads_all)
            result = controller_load_job(id, &list, error);
        if (result < 0)
            break;
        if (json_object_is_type(run, json_type_object))
            held = run;
        changed += check_job(id, &list, held, listed_ms);
        if (!held && daemon_answered)
            check_unheld_job(key, id, &list);
    }
    /* Jobs may have been requeued while no watcher ran. */
    for (size_t i = 0; !watcher.has_seen_queue && job_list_get(&list, i, &job); i++)
        check_job(job.id, &list, NULL, listed_ms);
    watcher.has_seen_queue = true;
    job_list_free(&list);
    if (changed)
        log_info("released or shrank %d job%s that Slurm had ended or shrunk", changed,
                 plural(changed));
    return result;
}

/* It lists sharp_am's runs before it asks slurmctld, so that a new job cannot look ended. */
static int pass(void)
{
    int64_t listed_ms = clock_steady_ms();
    struct error trouble = {""};
    int relearned = relearn(&trouble);
    json_object *runs = held_list(watcher.site, watcher.cluster, NULL, &trouble);
    json_object *jobs = recorder_list_jobs();

    for (size_t i = 0; i < json_length(runs); i++) {
        json_object *held = json_object_array_get_idx(runs, i);
        if (held_id(held))
            json_put(jobs, json_get_text(held, "job", ""), json_object_get(held));
    }
    /* Records are kept true while sharp_am is away, too. */
    int result;
    if (jobs)
        result = check_jobs(jobs, runs != NULL, listed_ms, &trouble);
    else
        result = fail_memory(&trouble);
    if (!runs || relearned < 0)
        result = -1;
    if (result == 0)
        trouble.text[0] = '\0';
    note_trouble(&trouble);
    json_object_put(jobs);
    json_object_put(runs);
    return result;
}

static int identify(bool once)
{
    struct controller_facts facts;
    struct error error;

    while (controller_read_facts(&facts, &error) < 0) {
        note_trouble(&error);
        if (once)
            return -1;
        notify_service_manager("WATCHDOG=1");
        clock_sleep_ms(RETRY_MS);
    }
    snprintf(watcher.cluster, sizeof watcher.cluster, "%s", facts.cluster);
    snprintf(watcher.controller, sizeof watcher.controller, "%s", facts.first_host);
    if (geteuid() == 0 || geteuid() == facts.slurm_uid)
        return 0;
    log_error("run the watcher as root or SlurmUser: a job hidden from it would look ended");
    return -1;
}

/* It is sent again and again, because sharp_am does not store it. */
static void send_privacy(void)
{
    struct controller_facts facts;
    struct error error;

    if (controller_read_facts(&facts, &error) < 0)
        return;
    json_object *request = request_new("set_privacy");
    json_put_text(request, "private_data", facts.private_data);
    tell_daemon(request, NULL);
}

static void make_passes(void)
{
    int64_t pass_due = 0, privacy_due = 0;

    for (;; clock_sleep_ms(RETRY_MS)) {
        notify_service_manager("WATCHDOG=1");
        /* A daemon that comes back may hold jobs that ended meanwhile, so look at once. */
        if (atomic_exchange(&watcher.daemon_was_away, false))
            watcher.is_well = false;
        if (clock_steady_ms() >= pass_due ||
            (!watcher.is_well && tell_daemon(request_new("enforces"), NULL) == 0)) {
            pass_due = clock_steady_ms() + 1000 * watcher.site->watch_interval;
            watcher.is_well = pass() == 0;
        }
        if (clock_steady_ms() >= privacy_due) {
            privacy_due = clock_steady_ms() + ACCOUNTS_INTERVAL_MS;
            send_privacy();
        }
    }
}

int run_watch(const struct site *site, bool once)
{
    watcher.site = site;
    controller_connect(site->slurm_conf);
    notify_service_manager("READY=1");
    if (identify(once) < 0)
        return EXIT_FAILURE;
    if (once) {
        if (pass() < 0)
            return EXIT_FAILURE;
        watcher.is_well = true;
        send_accounts_if_changed();
        return EXIT_SUCCESS;
    }
    if (!site->admin_comment)
        verdicts.serve = recorder_note;
    if (!start_thread(follow, &lookups) || !start_thread(expect_plugin_loop, (void *)site) ||
        !start_thread(follow, &verdicts) || !start_thread(follow_accounts, NULL) ||
        !start_thread(follow_nodes, NULL)) {
        log_error("cannot start its threads");
        _exit(EXIT_FAILURE);
    }
    log_info("watching cluster %s every %" PRId64 " s", watcher.cluster, site->watch_interval);
    make_passes();
    return EXIT_SUCCESS;
}
