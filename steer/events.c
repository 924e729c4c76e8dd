/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A job's start and end: the plugin notes them in its own ledger, and tells the daemon. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "spank/job.h"
#include "steer/deadline.h"
#include "steer/deferral.h"
#include "steer/ledger.h"
#include "steer/private.h"

/*
 * Returns the nodes as a host list, which the caller frees; NULL when out of memory. For each node
 * that the fabric does not know by that name, it adds "NODE=HOSTNAME;" to host_names.
 */
static char *list_hosts(struct node_list nodes, struct buffer *host_names)
{
    const char **names = calloc(nodes.count + 1, sizeof *names);

    if (!names)
        return NULL;
    for (uint32_t i = 0; i < nodes.count; i++) {
        struct node_state node = steering.slurm.node_state(nodes.nodes[i]);
        names[i] = node.name ? node.name : "";
        if (!node.host_name || !strcmp(node.host_name, names[i]))
            continue;
        if (fabric_find_host(steering.model->fabric, names[i]) == FABRIC_NONE)
            buffer_printf(host_names, "%s=%s;", names[i], node.host_name);
    }
    char *list = hostlist_compress(names, nodes.count);
    free(names);
    return list;
}

/* The time that the job was pending for trees counts against its wait=SECONDS. */
static struct words words_at_start(const struct question *question)
{
    struct words words = question->ask.words;

    if (!words.wait_seconds)
        return words;
    int64_t seconds_left = question_seconds_left(question);
    /* Zero would mean that the user gave no time. */
    if (seconds_left < 1)
        seconds_left = 1;
    words.wait_seconds = (unsigned)seconds_left;
    return words;
}

/* The watcher reserves where the job's GPUs or the order of its ranks matter: we see neither. */
static bool needs_watcher(const struct question *question, struct node_list nodes)
{
    const struct shape *shape = &question->ask.words.shape;
    bool order_matters = shape->groups > 1 || shape->spare;

    if (question->shares_gpus || question_is_paired(question, nodes))
        return true;
    return order_matters && steering.ranks_follow_topology;
}

static void post_reserve(const struct question *question, struct node_list nodes, time_t ends)
{
    const struct job_view *view = question->job;
    struct buffer host_names = {0};
    char *hosts = list_hosts(nodes, &host_names);
    struct slurm_job job = {.id = view->id,
                            .uid = view->uid,
                            .restart = view->restart,
                            .priority = view->priority,
                            .submitted = view->submitted,
                            .ends = ends,
                            .cluster = steering.cluster,
                            .user = view->user,
                            .account = view->account,
                            .partition = view->partition,
                            .qos = view->qos,
                            .nodes = hosts};

    memcpy(job.alias, view->alias, sizeof job.alias);
    json_object *request =
        job_reserve_request(&steering.site, &job, &question->ask.words, clock_wall_us());
    json_put_bool(request, "detached", true);
    json_put_bool(request, "look_up", needs_watcher(question, nodes));
    json_put_bool(request, "has_waited", question->is_steered && question->waits);
    json_put_text(request, "host_names", host_names.data);
    /* The daemon must search with the same trees in the way, or it could grant promised ones. */
    if (question->is_steered && !steering_mail_is_piling_up())
        json_put(request, "kept", ledger_promises_json());
    steering_post(request);
    buffer_free(&host_names);
    free(hosts);
}

/* Jobs that start in one pass would otherwise be given the same trees: a snapshot comes too late.
 */
static void claim_trees(struct question *question, struct node_list nodes)
{
    struct holding *trees = question_try(question, nodes, NULL);

    /* A job within one NVLink domain must not count against a limit on jobs. */
    if (trees && holding_placement(trees)->tree_count == 0) {
        holding_free(trees);
        return;
    }
    struct held *held = model_hold(steering.model, trees);
    if (!held)
        return;
    held->job = question->job->id;
    held->claimed_ms = clock_steady_ms();
    held->uid = question->job->uid;
    held->has_uid = true;
}

static void stop_waiting(const struct job_view *job)
{
    struct waiting *waiting = waiting_find(job->id);

    /* An array's tasks wait under its id, and each gets one of its own as it starts. */
    if (!waiting && job->array_id)
        waiting = waiting_find(job->array_id);
    if (waiting)
        waiting_remove(waiting);
}

void steering_job_started(const struct job_view *job, struct node_list nodes, time_t ends)
{
    struct recent_end *earlier_end = &steering.recent_ends[job->id % MAX_RECENT_ENDS];
    struct question question;

    pthread_mutex_lock(&steering.lock);
    question_init(&question, job);
    if (question.is_steered) {
        deadline_start();
        ledger_refresh();
    }
    question.ask.words = words_at_start(&question);
    /* This comes first, or the daemon would keep the job's own promise from it. */
    stop_waiting(job);
    if (question.is_steered)
        ledger_set_time(job, time(NULL));
    /* A job that is only observed is reserved for as well. */
    if (question.asks && steering.model)
        post_reserve(&question, nodes, ends);
    /* A requeued job starts again under the id that it ended with. */
    if (earlier_end->job == job->id)
        earlier_end->job = 0;
    if (question.is_steered && !question.shares_gpus)
        claim_trees(&question, nodes);
    pthread_mutex_unlock(&steering.lock);
}

/* A job that did not ask may hold trees all the same, since one of its steps may have asked. */
static bool may_hold_trees(const struct question *question)
{
    if (!steering.site.steer || !steering.model)
        return false;
    if (question->asks)
        return true;
    for (size_t i = 0; i < steering.model->held_count; i++)
        if (steering.model->held[i].job == question->job->id)
            return true;
    return false;
}

static void post_release(const struct job_view *job, bool was_preempted)
{
    const char *cause = was_preempted ? PROTOCOL_CAUSE_PREEMPTED : PROTOCOL_CAUSE_ENDED;
    char id[16];

    snprintf(id, sizeof id, "%" PRIu32, job->id);
    json_object *request = release_request(steering.cluster, id, clock_wall_us(), cause);
    json_put_int(request, "restart", job->restart);
    json_put_bool(request, "detached", true);
    steering_post(request);
}

void steering_job_ended(const struct job_view *job, bool was_preempted)
{
    struct question question;

    pthread_mutex_lock(&steering.lock);
    question_init(&question, job);
    /* Slurm delays the components that it had started, if it cannot start the others. */
    time_t begins = steering.slurm.job_state(job->id).begins;
    if (job->leader && begins > time(NULL)) {
        if (steering.restart_pass >= steering.restart_ends)
            steering.restart_pass = begins;
        steering.restart_ends = begins + RESTART_SECONDS;
    }
    if (may_hold_trees(&question)) {
        post_release(job, was_preempted);
        steering.recent_ends[job->id % MAX_RECENT_ENDS] =
            (struct recent_end){.job = job->id, .at_ms = clock_steady_ms()};
        deferral_resume_all();
    }
    pthread_mutex_unlock(&steering.lock);
}
