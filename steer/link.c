/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The plugin's two threads, which do all its I/O and never take Slurm's locks. One follows the
 * daemon's snapshots and the site's settings; the other tells the daemon of starts and ends.
 */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/number.h"
#include "spank/job.h"
#include "steer/deadline.h"
#include "steer/ledger.h"
#include "steer/private.h"

enum {
    POLL_MS = 1000,
    RETRY_MS = 250,
    /* A snapshot of the largest fabric takes a few seconds to cross a slow network. */
    CALL_TIMEOUT_MS = 30000,
    MAX_MAIL = 16384,
    MAX_LARGE_MAIL = 64,
};

struct steering steering = {.lock = PTHREAD_MUTEX_INITIALIZER,
                            .has_mail = PTHREAD_COND_INITIALIZER};

static void say(const char *format, ...) PRINTF_LIKE(1, 2);

static void say(const char *format, ...)
{
    char line[1200];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    steering.slurm.log(text_make_printable(line));
}

/* A copy of the site's way to the daemon, which a reload cannot free during a call. */
struct route_to_daemon {
    char address[2048], munge_socket[PATH_MAX], slurm_conf[PATH_MAX], am_user[256];
    struct client client;
};

/* Call it with the lock held. The Unix socket comes first, as for the hooks. */
static void find_route(struct route_to_daemon *route)
{
    const struct site *site = &steering.site;
    const char *local = site->controller_am_address;

    route->client = site_client(site, NULL);
    if (local)
        snprintf(route->address, sizeof route->address, "%s,%s", local, route->client.address);
    else
        snprintf(route->address, sizeof route->address, "%s", route->client.address);
    route->client.address = route->address;
    if (site->munge_socket) {
        snprintf(route->munge_socket, sizeof route->munge_socket, "%s", site->munge_socket);
        route->client.munge_socket = route->munge_socket;
    }
    if (site->slurm_conf) {
        snprintf(route->slurm_conf, sizeof route->slurm_conf, "%s", site->slurm_conf);
        route->client.slurm_conf = route->slurm_conf;
    }
    if (site->am_user) {
        snprintf(route->am_user, sizeof route->am_user, "%s", site->am_user);
        route->client.am_user = route->am_user;
    }
}

/* Logging is I/O, so the sending thread reports the loss. */
static void drop_mail(json_object *request)
{
    json_object_put(request);
    steering.dropped_mail++;
}

void steering_post(json_object *request)
{
    if (!steering.outbox)
        steering.outbox = json_object_new_array();
    bool has_room = steering.outbox && json_length(steering.outbox) < MAX_MAIL;
    if (!has_room || !json_is_whole(request) || json_object_array_add(steering.outbox, request) < 0)
        drop_mail(request);
    pthread_cond_signal(&steering.has_mail);
}

void steering_post_cancel(const char *job)
{
    json_object *note = json_object_new_object();

    json_put_text(note, "cancel", job);
    steering_post(note);
}

bool steering_mail_is_piling_up(void)
{
    return json_length(steering.outbox) >= MAX_LARGE_MAIL;
}

/* Remembers the name, for decisions under Slurm's locks, where it cannot be looked up. */
static void name_user(json_object *request)
{
    char uid[24];

    if (json_get_text(request, "user", NULL) || !json_has_text(request, "op", "reserve"))
        return;
    job_name_user(request);
    snprintf(uid, sizeof uid, "%" PRId64, json_get_int(request, "uid", 0));
    pthread_mutex_lock(&steering.lock);
    if (!steering.user_names)
        steering.user_names = json_object_new_object();
    json_put_text(steering.user_names, uid, json_get_text(request, "user", uid));
    pthread_mutex_unlock(&steering.lock);
}

/* The daemon still counts the job's trees, so a job that started for them would not get them. */
static void forget_end(const char *job)
{
    int64_t id;

    if (!number_parse(job, 1, UINT32_MAX, &id))
        return;
    pthread_mutex_lock(&steering.lock);
    struct recent_end *end = &steering.recent_ends[id % MAX_RECENT_ENDS];
    if (end->job == id)
        end->job = 0;
    pthread_mutex_unlock(&steering.lock);
}

/*
 * Nothing is sent twice. If a reserve is lost, the job's first process asks for it. If a release is
 * lost, the watcher sends it.
 */
static void send_request(const struct client *client, json_object *request)
{
    struct error error;

    name_user(request);
    json_object *reply = client_call(client, json_object_get(request), CALL_TIMEOUT_MS, &error);
    if (!reply && json_has_text(request, "op", "release"))
        forget_end(json_get_text(request, "job", ""));
    if (!reply)
        say("cannot send the %s of job %s: %s", json_get_text(request, "op", ""),
            json_get_text(request, "job", ""), error.text);
    json_object_put(reply);
}

static void cancel_job(const char *job)
{
    if (steering.slurm.cancel(job))
        say("cancelled job %s, which can have no trees; its SystemComment says why", job);
    else
        say("cannot cancel job %s, which can have no trees", job);
}

static void *send_mail(void *unused)
{
    struct route_to_daemon route;

    for (;;) {
        pthread_mutex_lock(&steering.lock);
        while (!json_length(steering.outbox))
            pthread_cond_wait(&steering.has_mail, &steering.lock);
        json_object *mail = json_object_get(json_object_array_get_idx(steering.outbox, 0));
        json_object_array_del_idx(steering.outbox, 0, 1);
        size_t dropped = steering.dropped_mail;
        steering.dropped_mail = 0;
        find_route(&route);
        pthread_mutex_unlock(&steering.lock);
        if (dropped)
            say("had no room for %zu requests to sharp_am, and dropped them", dropped);
        const char *job_to_cancel = json_get_text(mail, "cancel", NULL);
        if (job_to_cancel)
            cancel_job(job_to_cancel);
        else
            send_request(&route.client, mail);
        json_object_put(mail);
    }
    return unused;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Puts these settings in force, and leaves the old ones in their place. */
static void swap_settings(struct site *site)
{
    pthread_mutex_lock(&steering.lock);
    struct site old = steering.site;
    steering.site = *site;
    pthread_mutex_unlock(&steering.lock);
    bool is_first = !old.am_address;
    if (is_first || old.steer != site->steer)
        say("steering is switched %s", site->steer ? "on" : "off");
    *site = old;
    if (!is_first)
        steering.slurm.ask_for_pass();
}

/* Reads sharp_slurm.conf if it differs from the file that was read last. */
static void follow_settings(void)
{
    static struct stat last_read;
    char buffer[PATH_MAX];
    const char *path = site_locate(NULL, buffer);
    struct stat status = {.st_ino = 1}; /* stands for a file that is absent */
    struct site site;

    stat(path ? path : SITE_FILE_INSTALLED, &status);
    if (is_same_file(&status, &last_read))
        return;
    if (site_load(&site, path, 0, NULL) == 0) {
        for (size_t i = 0; i < site.faults.count; i++)
            say("%s", site.faults.items[i]);
        last_read = status;
        swap_settings(&site);
    }
    site_free(&site);
}

/* What `sharp_cmd doctor` and the benchmarks learn of the plugin. Under the lock. */
static json_object *report_json(const struct error *trouble)
{
    static const char *const kinds[CALL_KINDS] = {"plain", "steered", "planned", "begun"};
    json_object *report = json_object_new_object();

    json_put_text(report, "version", PACKAGE_VERSION);
    json_put_text(report, "slurm", steering.slurm_version);
    json_put_bool(report, "on", steering.site.steer);
    json_put_bool(report, "current", steering.heard_ms && !*trouble->text);
    if (*trouble->text)
        json_put_text(report, "trouble", trouble->text);
    json_put_int(report, "most_added_us", steering.most_added_ns / 1000);
    for (size_t i = 0; i < CALL_KINDS; i++) {
        json_object *calls = json_object_new_object();
        json_put_int(calls, "calls", steering.calls[i]);
        json_put_int(calls, "us", steering.call_ns[i] / 1000);
        json_put(report, kinds[i], calls);
    }
    return report;
}

static json_object *ask_for_snapshot(json_object *version, const struct error *trouble,
                                     struct error *error)
{
    json_object *request = request_new("snapshot");
    char controller[JOB_MAX_NAME + 1] = "";
    struct route_to_daemon route;

    gethostname(controller, sizeof controller - 1);
    json_put_text(request, "cluster", steering.cluster);
    json_put_text(request, "controller", controller);
    json_put_int(request, "format", SNAPSHOT_FORMAT);
    json_put_int(request, "wait_ms", POLL_MS);
    if (version)
        json_put(request, "version", json_object_get(version));
    pthread_mutex_lock(&steering.lock);
    json_object *pending = NULL;
    if (steering.site.steer)
        pending = waiting_json();
    json_put(request, "report", report_json(trouble));
    find_route(&route);
    pthread_mutex_unlock(&steering.lock);
    if (pending)
        json_put(request, "pending", pending);
    return client_call(&route.client, request, CALL_TIMEOUT_MS, error);
}

static bool has_lost_parts(const struct fabric *now, const struct fabric *before)
{
    uint32_t nodes_now = 0, nodes_before = 0;

    for (uint32_t i = 0; i < now->switch_count; i++)
        nodes_now += now->switches[i].has_aggregation_node;
    for (uint32_t i = 0; i < before->switch_count; i++)
        nodes_before += before->switches[i].has_aggregation_node;
    return nodes_now < nodes_before || now->cable_count < before->cable_count ||
           now->adapter_count < before->adapter_count;
}

/* Puts a new model in force. The one or two that are no longer needed are left in `unused`. */
static void replace_model(struct model *model, struct model *unused[2])
{
    struct model *fullest = steering.model;

    model->map.node_state = steering.slurm.node_state;
    allocator_stop_when(model->policy.allocator, deadline_has_passed);
    ledger_forget_promises();
    if (steering.before_damage) {
        fullest = steering.before_damage;
        unused[0] = steering.model;
    }
    steering.model = model;
    steering.before_damage = NULL;
    if (fullest && has_lost_parts(model->fabric, fullest->fabric))
        steering.before_damage = fullest;
    else
        unused[1] = fullest;
}

/* Call it with the lock held. */
static int enter_update(struct update *update, struct model *unused[2], struct error *error)
{
    if (!update->model && !steering.model)
        return fail(error, "the first snapshot has no fabric");
    if (!update->model)
        return model_apply(steering.model, update, steering.cluster, error);
    replace_model(update->model, unused);
    update->model = NULL;
    return 0;
}

static int take_snapshot(json_object *reply, struct error *error)
{
    struct update update = {0};
    struct model *unused[2] = {0};

    /* A daemon that has lost its state shows trees as free that are not. Our last copy is better.
     */
    if (!json_get_bool(reply, "knows_cluster"))
        return fail(error, "sharp_am has yet to hear from this cluster's watcher");
    steering.fabric_is_discovered = json_get_bool(reply, "is_discovered");
    int result = update_read(&update, reply, error);
    /* Nobody can see a new model yet, so it is filled without the lock. */
    if (result == 0 && update.model)
        result = model_apply(update.model, &update, steering.cluster, error);
    pthread_mutex_lock(&steering.lock);
    bool was_blind = !steering.heard_ms;
    if (result == 0)
        result = enter_update(&update, unused, error);
    steering.heard_ms = 0;
    if (result == 0)
        steering.heard_ms = clock_steady_ms();
    bool has_waiting = steering.waiting != NULL;
    pthread_mutex_unlock(&steering.lock);
    update_free(&update);
    model_free(unused[0]);
    model_free(unused[1]);
    if (has_waiting || was_blind)
        steering.slurm.ask_for_pass();
    return result;
}

/* Slurm does not schedule by itself at the moment when a job's begin time comes. */
static void end_deferrals(void)
{
    pthread_mutex_lock(&steering.lock);
    bool is_due = steering.next_pass && time(NULL) >= steering.next_pass;
    if (is_due)
        steering.next_pass = waiting_next_deferral();
    if (steering.restart_pass < steering.restart_ends && time(NULL) >= steering.restart_pass) {
        steering.restart_pass = time(NULL) + RESTART_PASS_SECONDS;
        is_due = true;
    }
    pthread_mutex_unlock(&steering.lock);
    if (is_due)
        steering.slurm.ask_for_pass();
}

/* Takes in a reply, and sets *version to that of the model. It is NULL after a bad snapshot. */
static void take_reply(json_object *reply, json_object **version, struct error *error)
{
    json_object *fresh = json_get(reply, "version", json_type_object);

    if (fresh) {
        json_object_put(*version);
        *version = NULL;
        if (take_snapshot(reply, error) == 0)
            *version = json_object_get(fresh);
    } else if (*version) {
        /* A reply with no version means that nothing has changed. */
        pthread_mutex_lock(&steering.lock);
        steering.heard_ms = clock_steady_ms();
        pthread_mutex_unlock(&steering.lock);
    }
    if (*version)
        error->text[0] = '\0';
}

/* Logs each trouble once, and its end. */
static void note_trouble(struct error *trouble, const struct error *latest)
{
    if (!strcmp(latest->text, trouble->text))
        return;
    *trouble = *latest;
    if (*trouble->text)
        say("has no current snapshot: %s", trouble->text);
    else
        say("follows sharp_am");
}

static void *follow_daemon(void *unused)
{
    struct error trouble = {"no snapshot has come yet"};
    json_object *version = NULL;

    for (;;) {
        struct error error = {""};
        follow_settings();
        end_deferrals();
        json_object *reply = ask_for_snapshot(version, &trouble, &error);
        if (reply)
            take_reply(reply, &version, &error);
        note_trouble(&trouble, &error);
        /* A whole snapshot is costly for the daemon, so one that was no use is not asked for at
         * once. */
        if (!reply)
            clock_sleep_ms(RETRY_MS);
        else if (!version)
            clock_sleep_ms(POLL_MS);
        json_object_put(reply);
    }
    return unused;
}

/* Signals are for Slurm's own threads. */
static bool start_thread(void *(*run)(void *))
{
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started && pthread_detach(thread) == 0;
}

void steering_start(const struct slurm_calls *calls, const char *cluster, const char *slurm_version,
                    bool ranks_follow_topology)
{
    pthread_mutex_lock(&steering.lock);
    bool is_first = !steering.slurm.log;
    if (steering.model)
        node_map_forget(&steering.model->map);
    if (steering.before_damage)
        node_map_forget(&steering.before_damage->map);
    if (is_first) {
        steering.started_ms = clock_steady_ms();
        steering.slurm = *calls;
        steering.ranks_follow_topology = ranks_follow_topology;
        if (cluster)
            snprintf(steering.cluster, sizeof steering.cluster, "%s", cluster);
        snprintf(steering.slurm_version, sizeof steering.slurm_version, "%s", slurm_version);
    }
    pthread_mutex_unlock(&steering.lock);
    if (!is_first)
        return;
    /* Slurm's first pass must already know which jobs insist. */
    follow_settings();
    if (!start_thread(send_mail) || !start_thread(follow_daemon))
        say("cannot start its threads, and leaves all choices to Slurm");
}

void steering_count_call(enum call_kind kind, int64_t nanoseconds, int64_t added_nanoseconds)
{
    if (added_nanoseconds > steering.most_added_ns)
        steering.most_added_ns = added_nanoseconds;
    steering.calls[kind]++;
    steering.call_ns[kind] += nanoseconds;
}
