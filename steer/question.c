/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/question.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "model/policy/pairing.h"
#include "steer/deadline.h"
#include "steer/private.h"

enum {
    MICROSECONDS_PER_HOST = 2
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static const char *get_from_job_control(void *context, const char *name)
{
    const struct job_view *job = context;
    size_t length = strlen(name);

    for (uint32_t i = 0; i < job->control_count; i++)
        if (!strncmp(job->control[i], name, length) && job->control[i][length] == '=')
            return job->control[i] + length + 1;
    return NULL;
}

static void read_ask(const struct job_view *job, struct ask *ask)
{
    const struct environment control = {.get = get_from_job_control, .context = (void *)job};
    const char *stated = environment_get(&control, ASK_CONTROL_WORDS);

    if (stated)
        ask_from_text(ask, "", stated, NULL);
    ask_apply_defaults(ask, &steering.site, &control, job->partition, job->wanted);
}

/* gpu_hcas names an adapter for each GPU, with commas between them. */
static unsigned count_gpus(const char *gpu_hcas)
{
    unsigned count = 1;

    for (const char *at = gpu_hcas; *at; at++)
        if (*at == ',')
            count++;
    return count;
}

static bool shares_gpus(const struct job_view *job, const struct words *words)
{
    const char *gpu_hcas = steering.site.gpu_hcas;

    if (!gpu_hcas || words->shape.hcas[0] || job->takes_whole_nodes)
        return false;
    return job->gpus_per_node < count_gpus(gpu_hcas);
}

/*
 * Without accounting, Slurm has only the uid, and looking it up could block. A grant of the same
 * user has the name, and the sending thread remembers those that it has looked up.
 */
static const char *find_user(const struct question *question)
{
    const struct model *model = steering.model;

    if (question->job->user)
        return question->job->user;
    for (size_t i = 0; model && i < model->held_count; i++) {
        const struct held *held = &model->held[i];
        if (held->has_uid && held->uid == question->job->uid)
            return holding_holder(held->holding)->user;
    }
    return json_get_text(steering.user_names, question->uid, question->uid);
}

static bool has_usable_model(void)
{
    if (!steering.model || !steering.heard_ms)
        return false;
    return clock_steady_ms() < steering.heard_ms + 1000 * steering.site.steer_stale_after;
}

static bool may_wait(const struct question *question)
{
    const struct words *words = &question->ask.words;

    if (words->need != NEED_WAIT)
        return false;
    return !words->wait_seconds || question_seconds_left(question) > 0;
}

void question_init(struct question *question, const struct job_view *job)
{
    struct model *model = steering.model;
    const struct words *words = &question->ask.words;

    *question = (struct question){.job = job, .model = model};
    read_ask(job, &question->ask);
    question->asks = steering.site.steer && ask_wants_trees(&question->ask);
    if (!question->asks)
        return;
    question->shares_gpus = shares_gpus(job, words);
    question->insists = words_insist(words) && !question->shares_gpus;
    question->waits = question->insists && may_wait(question);
    snprintf(question->id, sizeof question->id, "%" PRIu32, job->id);
    snprintf(question->uid, sizeof question->uid, "%" PRIu32, job->uid);
    snprintf(question->user, sizeof question->user, "%s", find_user(question));
    question->request.holder = (struct holder){.cluster = steering.cluster,
                                               .job = question->id,
                                               .user = question->user,
                                               .account = or_empty(job->account),
                                               .partition = or_empty(job->partition),
                                               .qos = or_empty(job->qos),
                                               .alias = job->alias};
    if (!has_usable_model())
        return;
    question->request.shape = shape_of_words(words, model->policy.settings, model->fabric);
    question->may_need_no_trees =
        chooser_may_need_no_trees(model->chooser, &question->request.shape, job->fewest);
    question->is_steered = policy_enforces(&model->policy, &question->request.holder);
}

static void refuse_unknown_node(struct model *model, struct node_list nodes,
                                struct refusal *refusal)
{
    char sentence[256];
    uint32_t at = 0;

    while (at + 1 < nodes.count && node_map_host(&model->map, nodes.nodes[at]) != FABRIC_NONE)
        at++;
    snprintf(sentence, sizeof sentence, "%.100s is not in the fabric",
             or_empty(steering.slurm.node_state(nodes.nodes[at]).name));
    refusal_set(refusal, REASON_UNKNOWN_HOST, sentence);
}

/* A search lists every adapter before it can be interrupted, and its trees after. */
bool question_has_time_for(uint32_t nodes)
{
    return deadline_admits((int64_t)nodes * MICROSECONDS_PER_HOST);
}

bool question_is_paired(const struct question *question, struct node_list nodes)
{
    const struct job_view *job = question->job;
    struct model *model = question->model;

    if (steering.site.gpu_hcas || question->ask.words.shape.hcas[0])
        return false;
    if (!model || job->takes_whole_nodes || job->gpus_per_node == 0)
        return false;
    for (uint32_t i = 0; i < nodes.count; i++) {
        uint32_t host = node_map_host(&model->map, nodes.nodes[i]);
        if (host != FABRIC_NONE && job->gpus_per_node < model->fabric->hosts[host].gpu_count)
            return true;
    }
    return false;
}

/*
 * Lists the rails of the GPUs that the job may be given: those whose rails no other job holds.
 * Returns how many GPUs those are, or 0 if the pairing is not known.
 */
static unsigned list_open_rails(const struct model *model, const struct fabric_host *host,
                                char rails[WORDS_MAX_HCAS_TEXT])
{
    struct buffer gpus = {0};
    unsigned count = 0;

    for (uint32_t i = 0; i < host->gpu_count; i++) {
        const struct fabric_gpu *gpu = &host->gpus[i];
        if (gpu->rail_count && allocator_adapter_is_held(model->policy.allocator, gpu->rails[0]))
            continue;
        if (count++ > 0)
            buffer_printf(&gpus, "+");
        buffer_printf(&gpus, "%" PRIu32, i);
    }
    buffer_printf(&gpus, "/%" PRIu32, host->gpu_count);
    if (!pairing_list_rails(model->fabric, host, buffer_text(&gpus), rails))
        count = 0;
    buffer_free(&gpus);
    return count;
}

/*
 * Slurm has yet to choose the job's GPUs, so it needs trees on every rail that it may get. The
 * rails that jobs on the same hosts hold are not among those, since their GPUs are taken too.
 */
static struct holding *try_beside_neighbours(const struct question *question, uint32_t count)
{
    struct model *model = question->model;
    struct alloc_request request = question->request;
    char(*lists)[WORDS_MAX_HCAS_TEXT] = calloc(count, sizeof *lists);
    const char **host_hcas = calloc(count, sizeof *host_hcas);
    struct refusal unwanted = {0};
    struct holding *trees = NULL;
    bool has_neighbour = false;

    if (!lists || !host_hcas)
        goto done;
    for (uint32_t i = 0; i < count; i++) {
        const struct fabric_host *host = &model->fabric->hosts[model->map.picked[i]];
        unsigned open = list_open_rails(model, host, lists[i]);
        if (open < question->job->gpus_per_node)
            goto done;
        if (open < host->gpu_count)
            has_neighbour = true;
        host_hcas[i] = lists[i];
    }
    request.host_hcas = host_hcas;
    request.unexplained = true;
    request.shape.rails = question->ask.words.shape.rails;
    if (has_neighbour)
        trees = chooser_try(model->chooser, &model->policy, &request, model->map.picked, count,
                            &unwanted);

done:
    refusal_free(&unwanted);
    free(host_hcas);
    free(lists);
    return trees;
}

struct holding *question_try(const struct question *question, struct node_list nodes,
                             struct refusal *refusal)
{
    struct model *model = question->model;
    struct alloc_request request = question->request;
    struct refusal unwanted = {0};

    if (!question_has_time_for(nodes.count))
        return NULL;
    if (node_map_hosts(&model->map, nodes, model->map.picked) != nodes.count) {
        if (refusal)
            refuse_unknown_node(model, nodes, refusal);
        return NULL;
    }
    if (question_is_paired(question, nodes)) {
        struct holding *shared = try_beside_neighbours(question, nodes.count);
        if (shared)
            return shared;
    }
    if (!refusal) {
        request.unexplained = true;
        refusal = &unwanted;
    }
    struct holding *trees = chooser_try(model->chooser, &model->policy, &request, model->map.picked,
                                        nodes.count, refusal);
    refusal_free(&unwanted);
    return trees;
}

bool question_fits(const struct question *question, struct node_list nodes)
{
    struct holding *trees = question_try(question, nodes, NULL);
    bool fits = trees != NULL;

    holding_free(trees);
    return fits;
}

int64_t question_allowance(const struct question *question, struct refusal *refusal)
{
    return policy_allowance(&question->model->policy, &question->request, refusal);
}

int64_t question_seconds_left(const struct question *question)
{
    const struct waiting *waiting = waiting_find(question->job->id);
    int64_t seconds = question->ask.words.wait_seconds;

    if (!waiting && question->job->array_id)
        waiting = waiting_find(question->job->array_id);
    if (waiting && waiting->refused_since)
        return seconds - (time(NULL) - waiting->refused_since);
    return seconds;
}
