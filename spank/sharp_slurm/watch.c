/*
 * The watcher: releases what lost epilogs left behind, tells sharp_am of Slurm's accounts, lets
 * jobs go on that were held in an outage, and looks jobs up for their srun.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/notify.h"
#include "common/number.h"
#include "spank/reconcile.h"
#include "spank/reserve.h"
#include "spank/sharp_slurm/verbs.h"

enum {
    MAX_CHILDREN = 64,
    RETRY_MS = 500,
    /* However long watch_interval is, the accounts are read, and the watchdog told, this often. */
    MAX_WAIT_MS = 4000,
    /* A prolog that is giving up as sharp_am comes back holds its job a little later. */
    AFTER_OUTAGE_MS = 20000,
    HELD_INTERVAL_MS = 60000,
};

struct watch {
    const struct site *site;
    char cluster[72];
    struct error trouble; /* the last that was logged; empty while all is well */
    unsigned children;
    json_object *accounts; /* as last sent */
    struct error accounts_trouble;
    int64_t accounts_at, outage_at, held_at; /* when each was last seen to */
};

static void note_trouble(struct watch *watch, const struct error *trouble)
{
    if (trouble && strcmp(trouble->text, watch->trouble.text))
        log_warning("releasing nothing for now: %s", trouble->text);
    else if (!trouble && watch->trouble.text[0])
        log_info("watching again");
    watch->trouble = trouble ? *trouble : (struct error){""};
}

static void send_accounts_if_changed(struct watch *watch)
{
    struct error error = {""};

    if (clock_steady_ms() < watch->accounts_at + MAX_WAIT_MS / 2)
        return;
    watch->accounts_at = clock_steady_ms();
    json_object *accounts = controller_accounts(&error);
    if (accounts &&
        (json_object_equal(accounts, watch->accounts) ||
         accounts_send(watch->site, watch->cluster, json_object_get(accounts), &error) == 0)) {
        json_object_put(watch->accounts);
        watch->accounts = json_object_get(accounts);
        error.text[0] = '\0';
    } else if (strcmp(error.text, watch->accounts_trouble.text)) {
        log_warning("sharp_am keeps the accounts and limits that it has: %s", error.text);
    }
    watch->accounts_trouble = error;
    json_object_put(accounts);
}

/* It takes the whole queue, so it is done seldom unless sharp_am has just been away. */
static void release_held_if_due(struct watch *watch)
{
    int64_t now = clock_steady_ms();

    if (!watch->site->hold_in_outage ||
        (watch->held_at && now < watch->held_at + HELD_INTERVAL_MS &&
         (!watch->outage_at || now > watch->outage_at + AFTER_OUTAGE_MS)))
        return;
    int released = jobs_release_held(NULL);
    watch->held_at = released < 0 ? 0 : now;
    if (released > 0)
        log_info("released %d job%s held while sharp_am was away", released,
                 released == 1 ? "" : "s");
}

static int pass(struct watch *watch)
{
    struct reconciled result;
    struct error error;
    int status = reconcile(watch->site, watch->cluster, NULL, &result, &error);

    if (status == 0 && result.must_relearn)
        status = jobs_relearn(watch->site, watch->cluster, &error);
    note_trouble(watch, status < 0 ? &error : NULL);
    if (*result.faults.text)
        log_warning("cannot release or shrink %s", result.faults.text);
    if (result.changed > 0)
        log_info("released or shrank %d job%s that Slurm had ended or shrunk", result.changed,
                 result.changed == 1 ? "" : "s");
    if (status < 0) {
        watch->outage_at = clock_steady_ms();
        json_object_put(watch->accounts); /* it may come back with an older state */
        watch->accounts = NULL;
        return -1;
    }
    send_accounts_if_changed(watch);
    release_held_if_due(watch);
    return 0;
}

/* In a process of its own, since it may wait for trees. */
static void look_up(struct watch *watch, json_object *lookup)
{
    struct words words;
    struct error error;
    int64_t id;

    if (watch->children == MAX_CHILDREN ||
        !number_parse(json_get_text(lookup, "job", ""), 1, UINT32_MAX, &id) ||
        words_parse(json_get_text(lookup, "words", NULL), &words, NULL) < 0)
        return;
    pid_t child = fork();
    watch->children += child > 0;
    if (child != 0)
        return;
    if (job_look_up_and_reserve(watch->site, (uint32_t)id, json_get_int(lookup, "uid", -1), &words,
                                watch->cluster, sizeof watch->cluster, &error) < 0)
        log_info("not reserving for job %" PRId64 ": %s", id, error.text);
    _exit(0);
}

/* Returns false if sharp_am cannot be listened to. */
static bool serve_lookups(struct watch *watch, int64_t wait_ms)
{
    struct client client = site_client(watch->site, NULL);
    json_object *request = request_new("await_lookups");

    json_put_text(request, "cluster", watch->cluster);
    json_put_int(request, "wait_ms", wait_ms);
    json_object *reply = client_call(&client, request, wait_ms + 2000, NULL);
    json_object *lookups = json_get(reply, "lookups", json_type_array);
    while (watch->children && waitpid(-1, NULL, WNOHANG) > 0)
        watch->children--;
    for (size_t i = 0; i < json_length(lookups); i++)
        look_up(watch, json_object_array_get_idx(lookups, i));
    bool answered = reply != NULL;
    json_object_put(reply);
    return answered;
}

static int identify(struct watch *watch, bool once)
{
    struct error error;
    uid_t slurm_uid;

    while (controller_identity(watch->cluster, sizeof watch->cluster, &slurm_uid, &error) < 0) {
        note_trouble(watch, &error);
        if (once)
            return -1;
        notify_service_manager("WATCHDOG=1");
        clock_sleep_ms(RETRY_MS);
    }
    if (geteuid() == 0 || geteuid() == slurm_uid)
        return 0;
    log_error("run the watcher as root or SlurmUser: a job hidden from it would look ended");
    return -1;
}

int run_watch(const struct site *site, bool once)
{
    struct watch watch = {.site = site};

    controller_connect(site->slurm_conf);
    notify_service_manager("READY=1");
    if (identify(&watch, once) < 0)
        return EXIT_FAILURE;
    if (once) {
        int status = pass(&watch);
        json_object_put(watch.accounts);
        return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    log_info("watching cluster %s every %" PRId64 " s", watch.cluster, site->watch_interval);
    for (;;) {
        int64_t next_pass = clock_steady_ms() + site->watch_interval * 1000;
        pass(&watch);
        int64_t left = next_pass - clock_steady_ms();
        /* A daemon that comes back may hold jobs that ended meanwhile: look again soon. */
        do {
            notify_service_manager("WATCHDOG=1");
            left = left < MAX_WAIT_MS ? left : MAX_WAIT_MS;
            if (!serve_lookups(&watch, left > RETRY_MS ? left : RETRY_MS)) {
                clock_sleep_ms(RETRY_MS);
                break;
            }
            if (watch.accounts)
                send_accounts_if_changed(&watch);
        } while ((left = next_pass - clock_steady_ms()) > 0);
    }
}
