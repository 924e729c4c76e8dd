/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whom a job that insists preempts: the fewest jobs whose end gives it both nodes and trees. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/number.h"
#include "steer/deadline.h"
#include "steer/decide.h"
#include "steer/ledger.h"
#include "steer/private.h"

enum {
    /* A refusal names enough holders, but some of those may not be preemptable. */
    MAX_ROUNDS = 8
};

struct preemption {
    struct terms terms;
    struct search *search;
    /* Each of these has room for all preemptable jobs. */
    struct job_list order;   /* in which Slurm is to take its victims */
    struct job_list victims; /* for nodes, and after them those for trees alone */
    struct kept_choice best; /* with all its victims */
    uint32_t best_for_nodes; /* how many of those are for nodes */
};

static bool has_job(struct job_list jobs, uint32_t id)
{
    for (uint32_t i = 0; i < jobs.count; i++)
        if (jobs.ids[i] == id)
            return true;
    return false;
}

/* The preemptable job that a refusal's CLUSTER/ID stands for, or 0. */
static uint32_t preemptable_holder(const struct preemption *preemption, const char *name)
{
    struct job_list preemptable = preemption->search->selector->preemptable;
    size_t length = strlen(steering.cluster);
    int64_t id;

    if (strncmp(name, steering.cluster, length) || name[length] != '/')
        return 0;
    if (!number_parse(job_name_id(name), 1, UINT32_MAX, &id))
        return 0;
    if (has_job(preemptable, (uint32_t)id))
        return (uint32_t)id;
    uint32_t leader = steering.slurm.job_state((uint32_t)id).leader;
    return has_job(preemptable, leader) ? leader : 0;
}

static bool can_preempt(const void *preemption, const struct holder *holder)
{
    char name[256];

    snprintf(name, sizeof name, "%s/%s", holder->cluster, holder->job);
    return preemptable_holder(preemption, name) != 0;
}

static void set_ledger_without(const struct preemption *preemption, struct job_list jobs)
{
    ledger_set_time(preemption->search->question.job, time(NULL));
    ledger_leave_out(jobs);
}

/* Whether the nodes have trees once the victims are gone. The refusal may be NULL. */
static bool fits_without_victims(const struct preemption *preemption, struct refusal *refusal)
{
    const struct search *search = preemption->search;

    set_ledger_without(preemption, preemption->victims);
    return is_found(question_try(&search->question, search->last.nodes, refusal));
}

/* Adds the holders that are in the way to the victims. Returns whether trees are then free. */
static bool add_holders(struct preemption *preemption)
{
    struct job_list *victims = &preemption->victims;
    struct refusal refusal = {0};
    bool fits = false;

    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        uint32_t before = victims->count;
        fits = fits_without_victims(preemption, &refusal);
        for (size_t i = 0; !fits && i < refusal.holders.count; i++) {
            uint32_t id = preemptable_holder(preemption, refusal.holders.items[i]);
            if (id && !has_job(*victims, id))
                victims->ids[victims->count++] = id;
        }
        if (victims->count == before)
            break;
    }
    refusal_free(&refusal);
    return fits;
}

/* Of several holders of a full switch, the end of one may be enough. */
static void spare_needless_holders(struct preemption *preemption, uint32_t for_nodes)
{
    struct job_list *victims = &preemption->victims;

    for (uint32_t i = victims->count; i-- > for_nodes;) {
        uint32_t spared = victims->ids[i];
        victims->ids[i] = victims->ids[--victims->count];
        if (!fits_without_victims(preemption, NULL))
            victims->ids[victims->count++] = spared;
    }
}

static void keep_if_best(struct preemption *preemption, uint32_t for_nodes)
{
    struct choice choice = preemption->search->last;
    const struct choice *best = &preemption->best.choice;

    choice.victims = preemption->victims;
    if (best->nodes.count && best->victims.count <= choice.victims.count)
        return;
    if (kept_choice_set(&preemption->best, &choice))
        preemption->best_for_nodes = for_nodes;
}

/* Puts the holders in the way first, so that Slurm takes their nodes if it can. */
static void put_holders_first(struct preemption *preemption, uint32_t for_nodes)
{
    struct job_list preemptable = preemption->search->selector->preemptable;
    struct job_list holders = {.ids = preemption->victims.ids + for_nodes,
                               .count = preemption->victims.count - for_nodes};
    struct job_list *order = &preemption->order;

    memcpy(order->ids, holders.ids, holders.count * sizeof *order->ids);
    order->count = holders.count;
    for (uint32_t i = 0; i < preemptable.count; i++)
        if (!has_job(holders, preemptable.ids[i]))
            order->ids[order->count++] = preemptable.ids[i];
}

/* Returns whether the choice needs victims for trees alone, which are then first in the order. */
static bool judge_choice(struct preemption *preemption, const struct offer *offer)
{
    struct search *search = preemption->search;
    struct job_list *victims = &preemption->victims;

    if (deadline_has_passed() || !search_ask(search, preemption->terms.mode, offer))
        return false;
    if (preemption->terms.mode == SELECT_PLANNED && search->last.start > time(NULL))
        return false;
    victims->count = 0;
    for (uint32_t i = 0; i < search->last.victims.count; i++)
        if (has_job(offer->victims, search->last.victims.ids[i]) &&
            !has_job(*victims, search->last.victims.ids[i]))
            victims->ids[victims->count++] = search->last.victims.ids[i];
    uint32_t for_nodes = victims->count;
    if (!add_holders(preemption))
        return false;
    spare_needless_holders(preemption, for_nodes);
    if (victims->count == for_nodes || steering.site.preempt_for_trees)
        keep_if_best(preemption, for_nodes);
    if (victims->count == for_nodes)
        return false;
    put_holders_first(preemption, for_nodes);
    return true;
}

static void judge_offer(struct terms *terms, const struct offer *offer)
{
    struct preemption *preemption = CONTAINER_OF(terms, struct preemption, terms);
    const struct choice *best = &preemption->best.choice;

    /* Nothing is fewer than one victim, and a smaller part of a range is no better. */
    if (best->nodes.count && (best->victims.count <= 1 || terms->count < best->nodes.count))
        return;
    if (judge_choice(preemption, offer)) {
        struct offer reordered = *offer;
        reordered.victims = preemption->order;
        judge_choice(preemption, &reordered);
    }
    /* The search goes on among the nodes that would have room if all could be preempted. */
    set_ledger_without(preemption, terms->victims);
}

/* Has Slurm make the best choice again, and returns its trees. */
static struct holding *take_best(struct preemption *preemption)
{
    struct search *search = preemption->search;
    const struct job_view *job = search->question.job;
    const struct choice *best = &preemption->best.choice;
    struct offer offer = {
        .nodes = best->nodes,
        .victims = {.ids = best->victims.ids, .count = preemption->best_for_nodes}};

    if (job->wanted > job->fewest)
        offer.count = best->nodes.count;
    if (!search_ask(search, preemption->terms.mode, &offer))
        return NULL;
    set_ledger_without(preemption, best->victims);
    struct holding *trees = question_try(&search->question, search->last.nodes, NULL);
    for (uint32_t i = 0; trees && i < best->victims.count; i++)
        search->selector->preempt_too(search->selector, best->victims.ids[i]);
    return trees;
}

struct holding *preempt_for_nodes_and_trees(struct search *search, enum select_mode mode)
{
    struct job_list preemptable = search->selector->preemptable;
    struct preemption preemption = {.search = search,
                                    .terms = {.mode = mode,
                                              .candidates = search->selector->candidates,
                                              .count = search->own.choice.nodes.count,
                                              .victims = preemptable,
                                              .judge = judge_offer}};
    /* Time for the last question, which makes the best choice Slurm's last. */
    const int64_t set_aside_us = 2000;
    struct holding *trees = NULL;

    if (!preemptable.count)
        return NULL;
    uint32_t *room = calloc(2 * (size_t)preemptable.count, sizeof *room);
    if (!room)
        return NULL;
    preemption.order.ids = room;
    preemption.victims.ids = room + preemptable.count;
    deadline_extend(-set_aside_us);
    set_ledger_without(&preemption, preemptable);
    search->question.request.can_preempt = can_preempt;
    search->question.request.preemptor = &preemption;
    search_trees_in_range(search, &preemption.terms);
    search->question.request.can_preempt = NULL;
    search->question.request.preemptor = NULL;
    deadline_extend(set_aside_us);
    if (preemption.best.choice.nodes.count)
        trees = take_best(&preemption);
    kept_choice_free(&preemption.best);
    free(room);
    return trees;
}
