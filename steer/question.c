/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/question.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "steer/private.h"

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

/* Without accounting, Slurm has only the uid. The sending thread remembers the names it met. */
static const char *user_of(const struct question *question)
{
    if (question->job->user)
        return question->job->user;
    return json_get_text(steering.user_names, question->uid, question->uid);
}

static bool has_usable_model(void)
{
    if (!steering.model || !steering.heard_ms || !steering.knows_cluster)
        return false;
    return clock_steady_ms() < steering.heard_ms + 1000 * steering.site.steer_stale_after;
}

void question_init(struct question *question, const struct job_view *job)
{
    const struct model *model = steering.model;
    const struct words *words = &question->ask.words;

    *question = (struct question){.job = job};
    read_ask(job, &question->ask);
    question->asks = steering.site.steer && ask_wants_trees(&question->ask);
    if (!question->asks)
        return;
    question->shares_gpus = shares_gpus(job, words);
    snprintf(question->id, sizeof question->id, "%" PRIu32, job->id);
    snprintf(question->uid, sizeof question->uid, "%" PRIu32, job->uid);
    question->request.holder = (struct holder){.cluster = steering.cluster,
                                               .job = question->id,
                                               .user = user_of(question),
                                               .account = or_empty(job->account),
                                               .partition = or_empty(job->partition),
                                               .qos = or_empty(job->qos)};
    if (!has_usable_model())
        return;
    question->request.shape = shape_of_words(words, model->policy.settings, model->fabric);
    question->is_steered = policy_enforces(&model->policy, &question->request.holder);
}

struct holding *question_try(const struct question *question, struct node_list nodes,
                             struct refusal *refusal)
{
    if (!nodes_prepare(nodes))
        return NULL;
    if (nodes_find_hosts(nodes, steering.map.picked) != nodes.count)
        return NULL;
    return chooser_try(steering.model->chooser, &steering.model->policy, &question->request,
                       steering.map.picked, nodes.count, refusal);
}

int64_t question_seconds_left(const struct question *question)
{
    const struct waiting *waiting = waiting_find(question->job->id);
    int64_t seconds = question->ask.words.wait_seconds;

    if (waiting && waiting->refused_since)
        return seconds - (time(NULL) - waiting->refused_since);
    return seconds;
}
