/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/search.h"

#include <stdlib.h>
#include <string.h>

#include "steer/deadline.h"
#include "steer/private.h"

enum {
    MAX_WINDOWS = 64,
    /* So many sizes of a range are tried one by one. After those, each is a quarter smaller. */
    SIZES_IN_STEPS_OF_ONE = 8,
};

void kept_choice_free(struct kept_choice *kept)
{
    free(kept->choice.nodes.nodes);
    *kept = (struct kept_choice){0};
}

static void weigh(struct kept_choice *kept)
{
    kept->is_idle = true;
    for (uint32_t i = 0; i < kept->choice.nodes.count; i++) {
        struct node_state node = steering.slurm.node_state(kept->choice.nodes.nodes[i]);
        kept->weight += node.weight;
        if (node.weight > kept->heaviest)
            kept->heaviest = node.weight;
        kept->is_idle &= node.is_idle;
        kept->is_asleep |= node.is_asleep;
    }
}

/* The two lists share one allocation. */
bool kept_choice_set(struct kept_choice *kept, const struct choice *choice)
{
    uint32_t nodes = choice->nodes.count, victims = choice->victims.count;
    uint32_t *room = calloc((size_t)nodes + victims + 1, sizeof *room);

    if (!room)
        return false;
    kept_choice_free(kept);
    memcpy(room, choice->nodes.nodes, nodes * sizeof *room);
    if (victims)
        memcpy(room + nodes, choice->victims.ids, victims * sizeof *room);
    kept->choice = (struct choice){.nodes = {.nodes = room, .count = nodes},
                                   .victims = {.ids = room + nodes, .count = victims},
                                   .start = choice->start};
    weigh(kept);
    return true;
}

bool is_found(struct holding *trees)
{
    bool is_any = trees != NULL;

    holding_free(trees);
    return is_any;
}

bool search_ask_own(struct search *search, enum select_mode mode)
{
    bool is_first = !search->own.choice.nodes.nodes;
    int64_t started_us = thread_time_us();

    search->last_is_own = search->selector->select(search->selector, mode, NULL, &search->last);
    if (!search->last_is_own || !is_first)
        return search->last_is_own;
    search->own_cost_us = thread_time_us() - started_us;
    deadline_extend(search->own_cost_us);
    return kept_choice_set(&search->own, &search->last);
}

bool search_ask(struct search *search, enum select_mode mode, const struct offer *offer)
{
    /* Slurm's plugin cannot be interrupted. Its time goes with the offer, on top of a fixed part.
     */
    int64_t share =
        search->own_cost_us * offer->nodes.count / (search->selector->candidates.count + 1);

    if (!deadline_admits(share + search->least_cost_us))
        return false;
    int64_t started_us = thread_time_us();
    search->last_is_own = false;
    bool has_choice = search->selector->select(search->selector, mode, offer, &search->last);
    search->least_cost_us = thread_time_us() - started_us - share;
    if (search->least_cost_us < 0)
        search->least_cost_us = 0;
    return has_choice;
}

/* One search_trees, as the chooser's callback needs it. */
struct attempt {
    struct selection selection;
    struct search *search;
    struct terms *terms;
};

static int by_index(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

/* If so, Slurm would choose the same again, and its last answer can stand. */
static bool has_own_choice(const struct attempt *attempt, struct node_list offered)
{
    const struct search *search = attempt->search;
    struct node_list own = search->own.choice.nodes;
    uint32_t found = 0;

    if (!search->last_is_own || !attempt->terms->only_equal)
        return false;
    for (uint32_t i = 0; i < offered.count; i++)
        if (bsearch(&offered.nodes[i], own.nodes, own.count, sizeof *own.nodes, by_index))
            found++;
    return found == own.count;
}

static bool is_equal_to_own(const struct search *search)
{
    struct kept_choice last = {.choice = search->last};

    if (last.choice.nodes.count != search->own.choice.nodes.count)
        return false;
    weigh(&last);
    return last.weight <= search->own.weight;
}

/* Has Slurm choose among the nodes. Returns whether search->last is then a choice to try. */
static bool let_slurm_choose(struct attempt *attempt, struct node_list nodes)
{
    struct search *search = attempt->search;
    const struct job_view *job = search->question.job;
    struct terms *terms = attempt->terms;
    struct offer offer = {.nodes = nodes, .victims = terms->victims};

    if (deadline_has_passed())
        return false;
    if (has_own_choice(attempt, nodes))
        return true;
    /* Left to itself, Slurm would take as few of a range as the offer has, or too many for trees.
     */
    if (job->wanted > job->fewest)
        offer.count = terms->count;
    if (terms->judge) {
        terms->judge(terms, &offer);
        return false;
    }
    if (!search_ask(search, terms->mode, &offer))
        return false;
    return !terms->only_equal || is_equal_to_own(search);
}

/* The chooser calls this with each offer of hosts. */
static uint32_t pick(struct selection *selection, const uint32_t *hosts, uint32_t count,
                     uint32_t *picked)
{
    struct attempt *attempt = CONTAINER_OF(selection, struct attempt, selection);
    struct node_map *map = &attempt->search->question.model->map;
    struct node_list nodes = {.nodes = map->offered, .count = count};

    for (uint32_t i = 0; i < count; i++)
        nodes.nodes[i] = map->node_of_host[hosts[i]];
    if (!let_slurm_choose(attempt, nodes))
        return 0;
    struct node_list chosen = attempt->search->last.nodes;
    if (!question_has_time_for(chosen.count))
        return 0;
    /* A node that the job names is among them even if the fabric lacks it. */
    if (node_map_hosts(map, chosen, picked) != chosen.count)
        return 0;
    return chosen.count;
}

/* Writes the hosts that the terms allow into map.candidates, and returns how many they are. */
static uint32_t list_candidate_hosts(struct node_map *map, const struct terms *terms)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < terms->candidates.count && count < map->fabric->host_count; i++) {
        uint32_t node = terms->candidates.nodes[i];
        if (terms->only_idle || terms->heaviest) {
            struct node_state state = steering.slurm.node_state(node);
            if (terms->only_idle && !state.is_idle)
                continue;
            if (terms->heaviest && state.weight > terms->heaviest)
                continue;
        }
        uint32_t host = node_map_host(map, node);
        if (host != FABRIC_NONE)
            map->candidates[count++] = host;
    }
    return count;
}

/* Fills map.offered with the candidates that have room, in Slurm's order. */
static struct node_list list_nodes_with_room(const struct attempt *attempt)
{
    const struct question *question = &attempt->search->question;
    struct model *model = question->model;
    struct node_list nodes = {.nodes = model->map.offered};
    struct shape shape = question->request.shape;

    if (shape.type == TREE_ANY)
        shape.type = TREE_LLT;
    for (uint32_t i = 0; i < attempt->selection.candidate_count; i++) {
        uint32_t host = attempt->selection.candidates[i];
        if (allocator_host_reach(model->policy.allocator, host, &shape) != REACH_NOWHERE)
            nodes.nodes[nodes.count++] = model->map.node_of_host[host];
    }
    return nodes;
}

/* The first window that has the first of the job's named nodes, if it names any. */
static uint32_t first_window(const struct job_view *job, struct node_list nodes, uint32_t size)
{
    uint32_t first = 0;

    while (job->names_nodes && first + size < nodes.count &&
           nodes.nodes[first + size - 1] < job->first_named_node)
        first++;
    return first;
}

/*
 * The chooser's offers follow the switches. They may miss what a job needs whose nodes must be
 * neighbours, include given ones, or fall into groups. So slide a window along the nodes.
 */
static struct holding *search_windows(struct attempt *attempt)
{
    const struct question *question = &attempt->search->question;
    const struct job_view *job = question->job;
    uint32_t size = attempt->terms->count;

    if (!job->is_contiguous && !job->names_nodes && question->request.shape.groups <= 1)
        return NULL;
    struct node_list nodes = list_nodes_with_room(attempt);
    uint32_t first = first_window(job, nodes, size);
    for (uint32_t at = first; at < first + MAX_WINDOWS && at + size <= nodes.count; at++) {
        struct node_list window = {.nodes = nodes.nodes + at, .count = size};
        struct holding *trees = question_try(question, window, NULL);
        if (trees && attempt->terms->without_slurm)
            return trees;
        if (!is_found(trees) || !let_slurm_choose(attempt, window))
            continue;
        trees = question_try(question, attempt->search->last.nodes, NULL);
        if (trees)
            return trees;
    }
    return NULL;
}

struct holding *search_trees(struct search *search, struct terms *terms)
{
    struct model *model = search->question.model;
    struct attempt attempt = {.search = search, .terms = terms};

    if (!question_has_time_for(terms->count))
        return NULL;
    if (shape_check_nodes(&search->question.request.shape, terms->count, "node", NULL))
        return NULL;
    attempt.selection = (struct selection){
        .candidates = model->map.candidates,
        .candidate_count = list_candidate_hosts(&model->map, terms),
        .wanted = terms->count,
        .fewest = terms->count,
    };
    if (attempt.selection.candidate_count < terms->count)
        return NULL;
    if (!terms->without_slurm) {
        attempt.selection.pick = pick;
        /* Slurm refuses most narrow offers of busy nodes, so let it choose among all first. */
        attempt.selection.widest_first = !terms->only_idle && terms->mode != SELECT_IF_IDLE;
    }
    struct holding *trees = chooser_steer(model->chooser, &model->policy, &search->question.request,
                                          &attempt.selection);
    if (trees)
        return trees;
    return search_windows(&attempt);
}

/* The next size of a range to try, which its groups divide. 0 if there is none. */
static uint32_t next_smaller(const struct question *question, uint32_t count, unsigned tries)
{
    uint32_t fewest = question->job->fewest;

    if (tries >= SIZES_IN_STEPS_OF_ONE && count - count / 4 > fewest)
        count -= count / 4;
    while (count-- > fewest)
        if (!shape_check_nodes(&question->request.shape, count, "node", NULL))
            return count;
    return 0;
}

struct holding *search_trees_in_range(struct search *search, struct terms *terms)
{
    const struct job_view *job = search->question.job;
    uint32_t most = terms->count;
    struct holding *trees = search_trees(search, terms);

    for (unsigned tries = 1; !trees && job->wanted > job->fewest; tries++) {
        terms->count = next_smaller(&search->question, terms->count, tries);
        if (!terms->count || deadline_has_passed())
            break;
        trees = search_trees(search, terms);
    }
    terms->count = most;
    return trees;
}
