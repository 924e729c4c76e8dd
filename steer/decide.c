/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a job starts now, and on which nodes. */
#include "steer/decide.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "steer/deadline.h"
#include "steer/deferral.h"
#include "steer/ledger.h"
#include "steer/private.h"

enum {
    /* So many weights of nodes are tried in turn, before all nodes at once. */
    MAX_WEIGHTS = 3,
    /* After so many searches in a row that ran out of time, the daemon decides. */
    MAX_TIMEOUTS = 20,
    CANCELLING_SECONDS = 2,
    /* A step as short as this may still be taken after the deadline. */
    NEGLIGIBLE_US = 3000,
};

/* Makes Slurm's own choice the last one again, since a later question has replaced it. */
static bool take_own_choice(struct search *search)
{
    if (!search->last_is_own)
        search_ask_own(search, SELECT_NOW);
    return true;
}

/* As take_own_choice, for a job that can stay pending until the next call if time is short. */
static bool take_own_choice_in_time(struct search *search)
{
    if (search->last_is_own || search->own_cost_us <= NEGLIGIBLE_US)
        return take_own_choice(search);
    struct waiting *waiting = waiting_note(search->question.job->id);
    if (!waiting)
        return take_own_choice(search);
    waiting->takes_own_choice = true;
    steering.slurm.ask_for_pass();
    return false;
}

/* Slurm's candidates include nodes that are in use, so the idle ones are tried first. */
static bool find_free_nodes(struct search *search, struct terms terms)
{
    struct holding *(*find)(struct search *, struct terms *) = search_trees_in_range;

    if (terms.only_equal)
        find = search_trees;
    terms.only_idle = true;
    if (is_found(find(search, &terms)))
        return true;
    /* Slurm would suspend the jobs on busy nodes, although it has idle ones for this job. */
    if (search->selector->may_suspend && search->own.is_idle)
        return false;
    terms.only_idle = false;
    return is_found(find(search, &terms));
}

static struct terms terms_for_now(const struct search *search)
{
    return (struct terms){.mode = SELECT_NOW,
                          .candidates = search->selector->candidates,
                          .count = search->own.choice.nodes.count,
                          .heaviest = search->own.heaviest};
}

/* Looks for nodes that are as good as Slurm's own choice, and have trees on few switches. */
static bool find_equal_nodes(struct search *search)
{
    struct terms terms = terms_for_now(search);

    /* If Slurm preempts, it has no free nodes, and other victims would not be its choice. */
    if (search->own.choice.victims.count)
        return false;
    /* Under gang scheduling it names no victims, but takes nodes that are in use. */
    if (search->selector->may_suspend && !search->own.is_idle)
        return false;
    terms.only_equal = true;
    return find_free_nodes(search, terms);
}

/* The job never waits, so time is set aside to ask for Slurm's own choice again. */
static bool start_preferring_trees(struct search *search)
{
    struct shape *shape = &search->question.request.shape;

    deadline_extend(-search->own_cost_us);
    /* Hosts with a rail down would get trees too, but fewer. */
    shape->needs_usual_rails = !shape->rails && !shape->hcas[0];
    if (find_equal_nodes(search))
        return true;
    if (shape->needs_usual_rails && steering.model->has_rails_down) {
        shape->needs_usual_rails = false;
        if (find_equal_nodes(search))
            return true;
    }
    return take_own_choice(search);
}

/* The lowest weight of a candidate that is above this one, or 0. */
static uint64_t next_weight(struct node_list candidates, uint64_t weight)
{
    uint64_t next = 0;

    for (uint32_t i = 0; i < candidates.count; i++) {
        uint64_t other = steering.slurm.node_state(candidates.nodes[i]).weight;
        if (other > weight && (!next || other < next))
            next = other;
    }
    return next;
}

/* A job that insists takes worse nodes for its trees: fewer of its range, and then heavier ones. */
static bool find_any_free_nodes(struct search *search)
{
    struct terms terms = terms_for_now(search);

    for (unsigned tries = 1; !find_free_nodes(search, terms); tries++) {
        if (!terms.heaviest || deadline_has_passed())
            return false;
        terms.heaviest = next_weight(terms.candidates, terms.heaviest);
        if (!terms.heaviest)
            return false;
        if (tries == MAX_WEIGHTS)
            terms.heaviest = 0;
    }
    return true;
}

/* Whether some of the nodes that the job may use have trees in the ledger, busy or not. */
static bool has_trees_anywhere(struct search *search)
{
    struct terms terms = {.mode = SELECT_IF_IDLE,
                          .candidates = search->selector->list_usable(search->selector)};
    const struct offer all = {.nodes = terms.candidates};

    if (deadline_has_passed() || !search_ask(search, SELECT_IF_IDLE, &all))
        return false;
    if (question_fits(&search->question, search->last.nodes))
        return true;
    terms.count = search->last.nodes.count;
    return is_found(search_trees_in_range(search, &terms));
}

static bool has_trees_once_repaired(struct search *search)
{
    struct question *question = &search->question;
    struct model *earlier = steering.before_damage;
    bool has_trees = false;

    if (question->request.shape.needs_usual_rails && steering.model->has_rails_down) {
        question->request.shape.needs_usual_rails = false;
        has_trees = has_trees_anywhere(search);
        question->request.shape.needs_usual_rails = true;
    }
    /* The earlier model has earlier rules too, so ask the present ones first. */
    if (has_trees || !earlier || question_allowance(question, NULL) <= 0)
        return has_trees;
    for (size_t i = 0; i < earlier->held_count && !deadline_has_passed(); i++)
        model_count(earlier, &earlier->held[i], false);
    question->model = earlier;
    has_trees = has_trees_anywhere(search);
    question->model = steering.model;
    return has_trees;
}

static void heed_drains(bool heeds)
{
    allocator_heed_drains(steering.model->policy.allocator, heeds);
    if (steering.before_damage)
        allocator_heed_drains(steering.before_damage->policy.allocator, heeds);
}

/* A drain is waited for as a repair is. The job may need both to end. */
static bool has_trees_once_resumed_or_repaired(struct search *search)
{
    bool has_trees = false;

    heed_drains(false);
    if (allocator_has_drains(steering.model->policy.allocator))
        has_trees = has_trees_anywhere(search);
    if (!has_trees)
        has_trees = has_trees_once_repaired(search);
    heed_drains(true);
    return has_trees;
}

enum prospect find_prospect(struct search *search)
{
    ledger_set_time(search->question.job, NEVER);
    if (has_trees_anywhere(search))
        return PROSPECT_AFTER_OTHER_JOBS;
    if (search->question.waits && has_trees_once_resumed_or_repaired(search))
        return PROSPECT_AFTER_REPAIR;
    if (deadline_has_passed())
        return PROSPECT_UNKNOWN;
    return PROSPECT_NONE;
}

/* Shows the refusal of Slurm's own choice, with an ending that says what the job waits for. */
static void show_with_ending(const struct question *question, const struct refusal *refusal,
                             const char *ending)
{
    struct refusal shown = {.reason = refusal->reason};
    char *const messages[] = {shown.message, shown.tenant_message};

    memcpy(shown.message, refusal->message, sizeof shown.message);
    memcpy(shown.tenant_message, refusal->tenant_message, sizeof shown.tenant_message);
    /* That waiting will not help is true only of those nodes. */
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        char *final = strstr(messages[i], REFUSAL_FINAL);
        if (final)
            *final = '\0';
    }
    refusal_append(&shown, ending);
    waiting_show(question, &shown);
}

void wait_for_repair(const struct question *question, const struct refusal *refusal)
{
    if (refusal->is_drained)
        show_with_ending(question, refusal, "; it can have trees after sharp_cmd resume");
    else
        show_with_ending(question, refusal, "; it can have trees once the fabric is repaired");
    deferral_begin(question->job->id, DEFERRAL_SECONDS);
}

/* Whether a start on Slurm's own choice would end or suspend other jobs, or boot nodes. */
static bool own_choice_does_harm(const struct search *search)
{
    const struct kept_choice *own = &search->own;

    if (own->choice.victims.count || own->is_asleep)
        return true;
    return search->selector->may_suspend && !own->is_idle;
}

static void cancel(const struct question *question, const struct refusal *refusal)
{
    const struct job_view *job = question->job;
    char why[sizeof refusal->tenant_message + 32], name[sizeof job->alias];

    snprintf(why, sizeof why, "%s: %s", reason_word(refusal->reason), refusal->tenant_message);
    steering.slurm.show_refusal(job->id, why);
    /* A heterogeneous job ends whole, and of an array only this task. */
    if (job->leader)
        snprintf(name, sizeof name, "%" PRIu32, job->leader);
    else
        snprintf(name, sizeof name, "%s", *job->alias ? job->alias : question->id);
    steering_post_cancel(name);
    /* It must not start while the cancellation is on its way. An array's other tasks wait too. */
    deferral_begin(job->id, CANCELLING_SECONDS);
}

/*
 * On free nodes the job starts, and the daemon refuses it at once, with the reason in its output.
 * Where that would harm others, it is cancelled while it is pending.
 */
static bool refuse(struct search *search, const struct refusal *refusal)
{
    if (!own_choice_does_harm(search))
        return take_own_choice_in_time(search);
    cancel(&search->question, refusal);
    return false;
}

/* The search was cut short, so nothing is known. Try again, but not for ever. */
static bool decide_out_of_time(struct search *search, const struct refusal *refusal)
{
    struct waiting *waiting = waiting_note(search->question.job->id);

    if (!waiting || ++waiting->timeouts > MAX_TIMEOUTS)
        return take_own_choice_in_time(search);
    show_with_ending(&search->question, refusal, "; the search for other nodes goes on");
    steering.slurm.ask_for_pass();
    return false;
}

/* Other jobs hold the trees of Slurm's own choice, and the job may not wait for them. */
static bool refuse_or_wait_for_nodes(struct search *search, const struct refusal *refusal)
{
    /* A job that has preempted must not fail on other nodes while its victims' nodes come free. */
    if (!own_choice_does_harm(search) && !search->question.job->has_preempted)
        return take_own_choice_in_time(search);
    /* Its victims may be on their way out, and their trees already free. */
    ledger_set_time(search->question.job, time(NULL));
    if (has_trees_anywhere(search)) {
        show_with_ending(&search->question, refusal, "; other nodes have trees, and are busy");
        return false;
    }
    if (deadline_has_passed())
        return decide_out_of_time(search, refusal);
    return refuse(search, refusal);
}

/* Whether Slurm's own choice lacks hosts or rails, and only on nodes that are powered down. */
static bool lacks_only_sleepers(const struct search *search, const struct refusal *refusal)
{
    struct node_map *map = &steering.model->map;
    struct node_list nodes = search->own.choice.nodes;
    bool lacks_any = false;

    if (refusal->reason != REASON_UNKNOWN_HOST && refusal->reason != REASON_TOO_FEW_HCAS)
        return false;
    if (!search->own.is_asleep || search->own.choice.victims.count)
        return false;
    for (uint32_t i = 0; i < nodes.count; i++) {
        uint32_t index = node_map_host(map, nodes.nodes[i]);
        if (index == FABRIC_NONE && !steering.fabric_is_discovered)
            return false;
        if (index != FABRIC_NONE &&
            map->fabric->hosts[index].rail_count == map->fabric->hosts[index].usual_rails)
            continue;
        if (!steering.slurm.node_state(nodes.nodes[i]).is_asleep)
            return false;
        lacks_any = true;
    }
    return lacks_any;
}

/* The job insists, and no nodes that it could have now have trees. */
static bool decide_without_trees(struct search *search, const struct refusal *refusal)
{
    const struct question *question = &search->question;
    enum prospect prospect = PROSPECT_AFTER_OTHER_JOBS;

    /* Only waking them can show what they have. The daemon judges the job once they are up. */
    if (lacks_only_sleepers(search, refusal))
        return take_own_choice_in_time(search);
    if (refusal->contended && !question->waits)
        return refuse_or_wait_for_nodes(search, refusal);
    /* What is in a component's way may be its own job's trees, which no wait would free. */
    if (!refusal->contended || question->job->leader)
        prospect = find_prospect(search);
    if (prospect == PROSPECT_NONE)
        return refuse(search, refusal);
    if (prospect == PROSPECT_UNKNOWN)
        return decide_out_of_time(search, refusal);
    if (prospect == PROSPECT_AFTER_REPAIR)
        wait_for_repair(question, refusal);
    else if (!refusal->contended)
        show_with_ending(question, refusal, "; other nodes can have trees");
    else
        waiting_show(question, refusal);
    return false;
}

/* A quick look, for a job so large that no search for its trees ends in time. */
static bool every_host_has_room(const struct search *search)
{
    struct model *model = steering.model;
    struct node_list nodes = search->own.choice.nodes;
    struct shape shape = search->question.request.shape;

    if (shape.type == TREE_ANY)
        shape.type = TREE_LLT;
    for (uint32_t i = 0; i < nodes.count; i++) {
        uint32_t host = node_map_host(&model->map, nodes.nodes[i]);
        if (host == FABRIC_NONE)
            return false;
        if (allocator_host_reach(model->policy.allocator, host, &shape) == REACH_NOWHERE)
            return false;
    }
    return true;
}

/* If its hosts have room, the daemon finishes the search, where that holds nobody up. */
static bool decide_too_large(struct search *search)
{
    struct refusal refusal = {0};

    if (every_host_has_room(search) || (!search->question.waits && !own_choice_does_harm(search)))
        return true;
    refusal_set(&refusal, REASON_SWITCH_FULL, "some of the nodes that are free have no room");
    bool starts = decide_out_of_time(search, &refusal);
    refusal_free(&refusal);
    return starts;
}

bool may_preempt(const struct search *search, const struct refusal *refusal)
{
    /* As with Slurm's own limits, nobody is preempted to get under one. */
    if (refusal->reason == REASON_TENANT_LIMIT && !search->own.choice.victims.count)
        return false;
    if (search->own.choice.victims.count || steering.site.preempt_for_trees)
        return true;
    /* Slurm has free nodes for the job. They count only if they could ever have trees. */
    return !refusal->contended;
}

/* Whether the last call decided for Slurm's own choice, and had no time left to ask for it. */
static bool was_left_to_slurm(const struct search *search)
{
    struct waiting *waiting = waiting_find(search->question.job->id);

    if (!waiting || !waiting->takes_own_choice)
        return false;
    waiting->takes_own_choice = false;
    return waiting->timeouts > MAX_TIMEOUTS || !own_choice_does_harm(search);
}

static bool start_insisting(struct search *search)
{
    const struct question *question = &search->question;
    const struct choice *own = &search->own.choice;
    struct refusal refusal = {0};
    bool starts = true;

    if (was_left_to_slurm(search))
        return true;
    ledger_leave_out(own->victims);
    if (is_found(question_try(question, own->nodes, &refusal))) {
        refusal_free(&refusal);
        /* Under gang scheduling the job would start first, and its victims end only then. */
        for (uint32_t i = 0; i < own->victims.count; i++)
            search->selector->preempt_too(search->selector, own->victims.ids[i]);
        deadline_extend(-search->own_cost_us);
        return find_equal_nodes(search) || take_own_choice(search);
    }
    if (deadline_has_passed()) {
        refusal_free(&refusal);
        return decide_too_large(search);
    }
    ledger_set_time(question->job, time(NULL));
    bool has_trees = find_any_free_nodes(search);
    if (!has_trees && may_preempt(search, &refusal))
        has_trees = is_found(preempt_for_nodes_and_trees(search, SELECT_NOW));
    if (!has_trees)
        starts = decide_without_trees(search, &refusal);
    refusal_free(&refusal);
    return starts;
}

/* Before Slurm is asked: has the job no trees to hope for on any nodes, until a limit comes free?
 */
static bool is_deferred_at_spent_limit(const struct question *question)
{
    struct refusal refusal = {0};

    /* A component may be at a limit because of its own job, which takes a closer look. */
    if (!question->job->leader)
        question_allowance(question, &refusal);
    bool is_at_limit = refusal.reason && !deadline_has_passed();
    if (is_at_limit) {
        waiting_show(question, &refusal);
        deferral_begin_at_limit(question);
    }
    refusal_free(&refusal);
    return is_at_limit;
}

/* After Slurm has chosen: does the job need more trees on those nodes than a limit has left? */
static bool is_deferred_at_short_limit(struct search *search)
{
    const struct question *question = &search->question;
    int64_t most_needed = (int64_t)WORDS_MAX_RAILS * (question->request.shape.groups + 1);
    struct refusal refusal = {0};

    /* Where hosts belong to tenants, only a try on the hosts shows the limits. */
    bool depends_on_hosts = steering.model->policy.settings->tenant_source == TENANT_BY_PKEY ||
                            steering.model->policy.settings->reservation_mode;
    if (!depends_on_hosts && question_allowance(question, NULL) >= most_needed)
        return false;
    bool is_at_limit = !is_found(question_try(question, search->own.choice.nodes, &refusal)) &&
                       refusal.reason == REASON_TENANT_LIMIT && refusal.contended;
    if (is_at_limit && question->job->leader) {
        is_at_limit = find_prospect(search) == PROSPECT_AFTER_OTHER_JOBS;
        ledger_set_time(question->job, time(NULL));
    }
    if (is_at_limit) {
        waiting_show(question, &refusal);
        deferral_begin_at_limit(question);
    }
    refusal_free(&refusal);
    return is_at_limit;
}

/* The daemon judges a job with a share of the GPUs, but no GPU has a tree outside the fabric. */
static bool is_sharing_outside_fabric(const struct search *search)
{
    const struct question *question = &search->question;
    struct node_map *map = &question->model->map;
    struct node_list nodes = search->own.choice.nodes;

    if (!question->shares_gpus || !words_insist(&question->ask.words))
        return false;
    return node_map_hosts(map, nodes, map->picked) != nodes.count;
}

static bool own_choice_needs_no_trees(const struct search *search)
{
    if (!search->question.may_need_no_trees)
        return false;
    struct holding *trees = question_try(&search->question, search->own.choice.nodes, NULL);
    bool needs_none = trees && holding_placement(trees)->tree_count == 0;
    holding_free(trees);
    return needs_none;
}

static bool decide(struct search *search, enum select_mode mode)
{
    const struct question *question = &search->question;
    /* A question such as --test-only changes nothing, and is told when the limit comes free. */
    bool may_defer = question->waits && (mode == SELECT_NOW || search->selector->is_backfill);

    if (question->may_need_no_trees)
        may_defer = false;
    ledger_set_time(question->job, time(NULL));
    if (may_defer && is_deferred_at_spent_limit(question))
        return false;
    if (!search_ask_own(search, mode))
        return true;
    if (may_defer && is_deferred_at_short_limit(search))
        return false;
    if (mode == SELECT_PLANNED)
        return plan_start(search);
    if (own_choice_needs_no_trees(search))
        return true;
    if (question->insists || is_sharing_outside_fabric(search))
        return start_insisting(search);
    return start_preferring_trees(search);
}

/* Just after slurmctld has started, jobs that were pending for trees must not all be let go. */
static bool awaits_first_snapshot(const struct question *question)
{
    if (!question->waits || steering.model)
        return false;
    return clock_steady_ms() < steering.started_ms + 1000 * steering.site.steer_stale_after;
}

bool steering_concerns(const struct job_view *job, enum select_mode mode)
{
    struct question question;

    pthread_mutex_lock(&steering.lock);
    question_init(&question, job);
    deferral_resume(job->id);
    bool concerns = question.is_steered || awaits_first_snapshot(&question);
    pthread_mutex_unlock(&steering.lock);
    /* A job that does not insist starts when it has nodes, so Slurm's own plan for it is right. */
    return concerns && (mode == SELECT_NOW || question.insists);
}

bool steering_decide(const struct job_view *job, enum select_mode mode, struct selector *selector)
{
    struct search search = {.selector = selector};
    bool stands = true;

    pthread_mutex_lock(&steering.lock);
    deadline_start();
    if (steering.model)
        ledger_refresh();
    question_init(&search.question, job);
    if (search.question.is_steered)
        stands = decide(&search, mode);
    else if (awaits_first_snapshot(&search.question))
        stands = false;
    else
        search_ask_own(&search, mode);
    kept_choice_free(&search.own);
    pthread_mutex_unlock(&steering.lock);
    return stands;
}
