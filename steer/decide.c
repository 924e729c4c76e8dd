/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a job would get trees, now or later. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "spank/ask.h"
#include "spank/job.h"
#include "steer/private.h"

enum {
    /* Questions to Slurm's own plugin, for one choice and for one plan. */
    MAX_SELECTS_IF_IDLE = 8,
    MAX_SELECTS = 4,
    MAX_PLANNED_TIMES = 3,
    /* The promises that go to the daemon with a job must fit into one request. */
    MAX_KEPT_BYTES = 400000,
};

#define NEVER ((time_t)INT64_MAX)

/* One job's question. It must not be moved. */
struct question {
    const struct job_view *job;
    struct ask ask;
    bool shares_gpus; /* its rails depend on GPUs that Slurm has yet to choose */
    char id[16], uid[16];
    struct alloc_request request;
    struct selection selection;
    struct selector *selector;
    unsigned selects_left;
    struct node_list chosen; /* the selector's last choice, which it owns */
    time_t start;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static unsigned count_gpus(const char *gpu_hcas)
{
    unsigned count = 1;

    for (; (gpu_hcas = strchr(gpu_hcas, ',')); gpu_hcas++)
        count++;
    return count;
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

/* Whether the job asks for trees. */
static bool question_init(struct question *question, const struct job_view *job)
{
    const struct site *site = &steering.site;
    struct words *words = &question->ask.words;
    const struct environment control = {.get = get_from_job_control, .context = (void *)job};
    const char *stated = environment_get(&control, ASK_CONTROL_WORDS);

    *question = (struct question){.job = job};
    if (stated)
        ask_from_text(&question->ask, "", stated, NULL);
    ask_apply_defaults(&question->ask, site, &control, job->partition, job->wanted);
    if (!site->steer || !ask_wants_trees(&question->ask))
        return false;
    question->shares_gpus = site->gpu_hcas && !words->shape.hcas[0] &&
                            job->gpus_per_node < count_gpus(site->gpu_hcas) &&
                            !job->takes_whole_nodes;
    snprintf(question->id, sizeof question->id, "%" PRIu32, job->id);
    snprintf(question->uid, sizeof question->uid, "%" PRIu32, job->uid);
    question->request.holder = (struct holder){
        .cluster = steering.cluster,
        .job = question->id,
        .user = job->user ? job->user
                          : json_get_text(steering.user_names, question->uid, question->uid),
        .account = or_empty(job->account),
        .partition = or_empty(job->partition),
        .qos = or_empty(job->qos)};
    if (steering.model)
        question->request.shape =
            shape_of_words(words, steering.model->policy.settings, steering.model->fabric);
    return true;
}

static bool has_usable_model(void)
{
    return steering.model && steering.heard_ms && steering.knows_cluster &&
           clock_steady_ms() < steering.heard_ms + 1000 * steering.site.steer_stale_after;
}

void steering_forget_nodes(void)
{
    free(steering.map.nodes);
    free(steering.map.node_of_host);
    steering.map = (struct node_map){0};
}

static bool prepare_map(struct node_list nodes)
{
    struct node_map *map = &steering.map;
    size_t hosts = steering.model->fabric->host_count + 1;
    uint32_t count = nodes.count ? nodes.nodes[nodes.count - 1] + 1 : 0;

    if (!map->node_of_host && !(map->node_of_host = calloc(4 * hosts, sizeof(uint32_t))))
        return false;
    map->hosts = map->node_of_host + hosts;
    map->picked = map->hosts + hosts;
    map->offered = map->picked + hosts;
    if (count <= map->node_count)
        return true;
    struct mapped_node *grown = reallocarray(map->nodes, count, sizeof *grown);
    if (!grown)
        return false;
    memset(grown + map->node_count, 0, (count - map->node_count) * sizeof *grown);
    map->nodes = grown;
    map->node_count = count;
    return true;
}

/* FABRIC_NONE also for a second node on one host, so that no list of hosts has one twice. */
static uint32_t host_of(uint32_t node)
{
    struct node_map *map = &steering.map;
    const char *host_name = NULL,
               *name = node < map->node_count ? steering.slurm.node_name(node, &host_name) : NULL;

    if (!name)
        return FABRIC_NONE;
    struct mapped_node *mapped = &map->nodes[node];
    if (mapped->name != name) {
        *mapped = (struct mapped_node){name, fabric_find_host(steering.model->fabric, name)};
        if (mapped->host == FABRIC_NONE && host_name)
            mapped->host = fabric_find_host(steering.model->fabric, host_name);
        if (mapped->host != FABRIC_NONE)
            map->node_of_host[mapped->host] = node;
    }
    return mapped->host != FABRIC_NONE && map->node_of_host[mapped->host] == node ? mapped->host
                                                                                  : FABRIC_NONE;
}

/* Returns how many of the nodes the fabric has. */
static uint32_t find_hosts(struct node_list nodes, uint32_t *hosts)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < nodes.count && count < steering.model->fabric->host_count; i++)
        count += (hosts[count] = host_of(nodes.nodes[i])) != FABRIC_NONE;
    return count;
}

static uint32_t pick(struct selection *selection, const uint32_t *offer, uint32_t count,
                     uint32_t *picked)
{
    struct question *question = CONTAINER_OF(selection, struct question, selection);
    struct node_list nodes = {steering.map.offered, count};

    if (!question->selects_left)
        return 0;
    question->selects_left--;
    for (uint32_t i = 0; i < count; i++)
        nodes.nodes[i] = steering.map.node_of_host[offer[i]];
    return question->selector->select(question->selector, nodes, &question->chosen,
                                      &question->start)
               ? find_hosts(question->chosen, picked)
               : 0;
}

static bool set_candidates(struct question *question, struct node_list candidates,
                           struct selector *selector)
{
    if (!prepare_map(candidates))
        return false;
    uint32_t count = find_hosts(candidates, steering.map.hosts), wanted = question->job->wanted;
    question->selector = selector;
    question->selects_left = MAX_SELECTS;
    question->selection = (struct selection){.candidates = steering.map.hosts,
                                             .candidate_count = count,
                                             .wanted = wanted < count ? wanted : count,
                                             .fewest = question->job->fewest,
                                             .widest_first = true,
                                             .pick = pick};
    return true;
}

static struct holding *steer(struct question *question)
{
    return chooser_steer(steering.model->chooser, &steering.model->policy, &question->request,
                         &question->selection);
}

/* NULL with an empty refusal if the fabric lacks one of the nodes. */
static struct holding *try_nodes(const struct question *question, struct node_list nodes,
                                 struct refusal *refusal)
{
    if (!prepare_map(nodes) || find_hosts(nodes, steering.map.picked) != nodes.count)
        return NULL;
    return chooser_try(steering.model->chooser, &steering.model->policy, &question->request,
                       steering.map.picked, nodes.count, refusal);
}

static void count_promise(struct waiting *waiting, bool counts)
{
    if (counts && !waiting->is_entered)
        allocator_enter(steering.model->policy.allocator, waiting->promise, true);
    else if (!counts && waiting->is_entered)
        allocator_lift(steering.model->policy.allocator, waiting->promise);
    waiting->is_entered = counts;
}

static void set_promise(struct waiting *waiting, struct holding *promise)
{
    count_promise(waiting, false);
    holding_free(waiting->promise);
    waiting->promise = promise;
}

static void stop_waiting(struct waiting *waiting)
{
    set_promise(waiting, NULL);
    refusal_free(&waiting->refusal);
    memmove(waiting, waiting + 1,
            (size_t)(steering.waiting + --steering.waiting_count - waiting) * sizeof *waiting);
}

void steering_forget_model(void)
{
    for (size_t i = 0; i < steering.waiting_count; i++)
        set_promise(&steering.waiting[i], NULL);
    steering_forget_nodes();
}

static struct waiting *find_waiting(uint32_t id)
{
    for (size_t i = 0; i < steering.waiting_count; i++)
        if (steering.waiting[i].id == id)
            return &steering.waiting[i];
    return NULL;
}

/* NULL if too many jobs wait; those are planned for, but get no promise. */
static struct waiting *note_waiting(const struct question *question)
{
    const struct job_view *job = question->job;
    struct waiting *waiting = find_waiting(job->id);

    if (!waiting && steering.waiting_count == MAX_WAITING)
        return NULL;
    if (!waiting) {
        waiting = &steering.waiting[steering.waiting_count++];
        *waiting = (struct waiting){.id = job->id, .uid = job->uid, .since = time(NULL)};
    }
    memcpy(waiting->alias, job->alias, sizeof waiting->alias);
    snprintf(waiting->user, sizeof waiting->user, "%s", question->request.holder.user);
    policy_name_tenant(&steering.model->policy, &question->request.holder, waiting->tenant);
    waiting->seen_ms = clock_steady_ms();
    return waiting;
}

/* Takes over the refusal. */
static void tell_why(struct waiting *waiting, struct refusal *refusal, char *why, size_t size)
{
    if (refusal->reason)
        snprintf(why, size, "%s: %s", reason_word(refusal->reason), refusal->tenant_message);
    if (waiting && refusal->reason && !waiting->refused_since)
        waiting->refused_since = time(NULL);
    refusal_free(waiting ? &waiting->refusal : refusal);
    if (waiting)
        waiting->refusal = *refusal;
}

/* Slurm knows sooner than the daemon that a job has ended. */
static bool has_just_ended(uint32_t job, int64_t now_ms)
{
    size_t slot = job % MAX_RECENT_ENDS;

    return job && steering.recent_ends[slot].job == job &&
           now_ms < steering.recent_ends[slot].at_ms + IN_FLIGHT_MS;
}

/* Drops what has run out, and notes when each holder is to end. */
static void bring_up_to_date(time_t now)
{
    struct model *model = steering.model;
    int64_t now_ms = clock_steady_ms();

    for (size_t i = steering.waiting_count; i-- > 0;)
        if (now_ms > steering.waiting[i].seen_ms + WAITING_MS ||
            !steering.slurm.job_state(steering.waiting[i].id).is_pending)
            stop_waiting(&steering.waiting[i]);
    for (size_t i = model->held_count; i-- > 0;) {
        struct held *held = &model->held[i];
        time_t ends = held->job ? steering.slurm.job_state(held->job).ends : 0;
        held->ends = has_just_ended(held->job, now_ms) ? 0
                     : !ends                           ? NEVER
                     : ends > now                      ? ends
                                                       : now + 1;
        /* While the daemon is away, a claim is all that is known of its job's trees. */
        if (!held->serial && (!held->ends || steering.heard_ms > held->claimed_ms + IN_FLIGHT_MS))
            model_drop(model, held);
    }
}

/* Priorities are often equal: from Slurm 23.11, every job has 1 by default. */
static bool is_ahead(const struct waiting *other, const struct job_view *job)
{
    uint32_t priority = steering.slurm.job_state(other->id).priority;

    return other->id != job->id &&
           (priority != job->priority ? priority > job->priority : other->id < job->id);
}

/* Makes the ledger hold what would be in the job's way if it started then. */
static void look_at(const struct job_view *job, time_t when)
{
    struct model *model = steering.model;

    for (size_t i = 0; i < model->held_count; i++)
        model_count(model, &model->held[i], model->held[i].ends > when);
    for (size_t i = 0; i < steering.waiting_count; i++) {
        struct waiting *other = &steering.waiting[i];
        count_promise(other, other->promise && other->ends > when &&
                                 other->starts - job->length < when && is_ahead(other, job));
    }
}

/* Takes the lock, which the caller gives back either way. */
static bool begin(struct question *question, const struct job_view *job, time_t now)
{
    pthread_mutex_lock(&steering.lock);
    if (!question_init(question, job) || !has_usable_model() ||
        !policy_enforces(&steering.model->policy, &question->request.holder))
        return false;
    if (now) {
        bring_up_to_date(now);
        look_at(job, now);
    }
    return true;
}

/* How much is left of a job's wait=SECONDS, which counts from when it was first kept pending. */
static int64_t seconds_left(const struct question *question)
{
    const struct waiting *waiting = find_waiting(question->job->id);
    int64_t seconds = question->ask.words.wait_seconds;

    if (waiting && waiting->refused_since)
        return seconds - (time(NULL) - waiting->refused_since);
    return seconds;
}

static bool may_pend(const struct question *question)
{
    const struct words *words = &question->ask.words;

    if (words->need != NEED_WAIT || question->shares_gpus)
        return false;
    return !words->wait_seconds || seconds_left(question) > 0;
}

enum treatment steering_treatment(const struct job_view *job)
{
    struct question question;
    enum treatment treatment = TREAT_AS_STOCK;

    if (begin(&question, job, 0))
        treatment = may_pend(&question) ? TREAT_WAITING : TREAT_STEERED;
    pthread_mutex_unlock(&steering.lock);
    return treatment;
}

bool steering_place(const struct job_view *job, struct node_list candidates, bool are_idle,
                    struct selector *selector)
{
    struct holding *trees = NULL;
    struct question question;

    if (begin(&question, job, time(NULL)) && set_candidates(&question, candidates, selector)) {
        question.selection.widest_first = !are_idle;
        question.selects_left = are_idle ? MAX_SELECTS_IF_IDLE : MAX_SELECTS;
        trees = steer(&question);
    }
    bool has_trees = trees != NULL;
    holding_free(trees);
    pthread_mutex_unlock(&steering.lock);
    return has_trees;
}

static bool could_be_served(struct question *question)
{
    struct holding *trees = steer(question);
    bool could = trees != NULL;

    holding_free(trees);
    return could;
}

bool steering_holds_back(const struct job_view *job, struct node_list chosen,
                         struct node_list preempted_jobs, struct node_list usable,
                         struct selector *selector, char *why, size_t size)
{
    struct refusal refusal = {0};
    struct question question;
    bool holds_back = begin(&question, job, time(NULL));

    for (size_t i = 0; holds_back && i < steering.model->held_count; i++)
        for (uint32_t j = 0; j < preempted_jobs.count; j++)
            if (steering.model->held[i].job == preempted_jobs.nodes[j])
                model_count(steering.model, &steering.model->held[i], false);
    struct holding *trees = holds_back ? try_nodes(&question, chosen, &refusal) : NULL;
    holds_back &= !trees;
    holding_free(trees);
    if (holds_back && !refusal.contended) {
        look_at(job, NEVER);
        holds_back = set_candidates(&question, usable, selector) && could_be_served(&question);
        refusal_set(&refusal, refusal.reason ? refusal.reason : REASON_UNKNOWN_HOST,
                    "the nodes that are free can have no trees; others can");
    }
    if (holds_back)
        tell_why(note_waiting(&question), &refusal, why, size);
    else
        refusal_free(&refusal);
    pthread_mutex_unlock(&steering.lock);
    return holds_back;
}

static int by_time(const void *left, const void *right)
{
    time_t a = *(const time_t *)left, b = *(const time_t *)right;

    return (a > b) - (a < b);
}

/* Now, and each later time at which something comes free. The caller frees the array. */
static time_t *list_times(time_t now, size_t *count)
{
    time_t *times = calloc(steering.model->held_count + steering.waiting_count + 1, sizeof *times);
    size_t listed = 0;

    if (!times)
        return NULL;
    times[listed++] = now;
    for (size_t i = 0; i < steering.model->held_count; i++)
        times[listed++] = steering.model->held[i].ends;
    for (size_t i = 0; i < steering.waiting_count; i++)
        times[listed++] = steering.waiting[i].promise ? steering.waiting[i].ends : now;
    qsort(times, listed, sizeof *times, by_time);
    for (size_t i = 0; i < listed; i++)
        if (times[i] >= now && times[i] != NEVER && (!*count || times[i] != times[*count - 1]))
            times[(*count)++] = times[i];
    return times;
}

/* Whether any of the candidates would have trees then, be they free or not. Slurm is not asked. */
static bool has_room_at(struct question *question, time_t when)
{
    struct selection asking_slurm = question->selection;

    look_at(question->job, when);
    question->selection.pick = NULL;
    question->selection.widest_first = false;
    bool has_room = could_be_served(question);
    question->selection = asking_slurm;
    return has_room;
}

/* The count, if there is none. Room mostly grows with time, so this halves the range. */
static size_t first_time_with_room(struct question *question, const time_t *times, size_t count)
{
    size_t low = 1, high = count;

    if (has_room_at(question, times[0]))
        return 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (has_room_at(question, times[middle]))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/*
 * The nodes that have trees first may come free late, and others sooner. So while the start is
 * later than the time that was tried, a time in between is tried too.
 */
static struct holding *plan_from(struct question *question, const time_t *times, size_t at,
                                 size_t end, struct node_list *planned, time_t *start)
{
    struct holding *best = NULL;

    for (unsigned tries = 1; tries <= MAX_PLANNED_TIMES && at < end; tries++) {
        look_at(question->job, times[at]);
        question->selects_left = tries == 1 ? MAX_SELECTS : 2;
        struct holding *trees = steer(question);
        time_t starts = question->start > times[at] ? question->start : times[at];
        if (trees && (!best || starts < *start)) {
            holding_free(best);
            best = trees;
            *start = starts;
            planned->count = question->chosen.count;
            memcpy(planned->nodes, question->chosen.nodes, planned->count * sizeof *planned->nodes);
        } else {
            holding_free(trees);
        }
        /* A time at which no more is free than at the start that was found cannot better it. */
        while (best && end > at + 1 && times[end - 1] >= *start)
            end--;
        at = !best && tries + 1 == MAX_PLANNED_TIMES && at + 1 < end ? end - 1 : (at + end + 1) / 2;
    }
    return best;
}

static void explain_wait(struct question *question, struct waiting *waiting,
                         struct node_list planned, time_t now, char *why, size_t size)
{
    struct refusal refusal = {0};

    look_at(question->job, now);
    struct holding *trees = try_nodes(question, planned, &refusal);
    if (trees)
        refusal_free(&refusal);
    tell_why(waiting, trees ? &(struct refusal){0} : &refusal, why, size);
    holding_free(trees);
}

enum plan_result steering_plan(const struct job_view *job, struct node_list candidates,
                               bool promises, struct selector *selector, struct node_list *planned,
                               time_t *start, char *why, size_t size)
{
    struct question question;
    time_t now = time(NULL);
    size_t count = 0;
    time_t *times = begin(&question, job, now) && set_candidates(&question, candidates, selector)
                        ? list_times(now, &count)
                        : NULL;
    size_t first = times ? first_time_with_room(&question, times, count) : 0;
    struct holding *trees = plan_from(&question, times, first, count, planned, start);
    enum plan_result result = trees                                    ? PLAN_FOUND
                              : times && has_room_at(&question, NEVER) ? PLAN_NOT_NOW
                                                                       : PLAN_NEVER;
    struct waiting *waiting = trees && promises && *start > now ? note_waiting(&question) : NULL;

    if (waiting) {
        set_promise(waiting, trees);
        trees = NULL;
        if (waiting->starts != *start || !waiting->refusal.reason != !first)
            explain_wait(&question, waiting, *planned, now, why, size);
        waiting->starts = *start;
        waiting->ends = *start + job->length;
    }
    holding_free(trees);
    free(times);
    pthread_mutex_unlock(&steering.lock);
    return result;
}

json_object *steering_pending_json(void)
{
    json_object *list = NULL;
    char id[16];

    for (const struct waiting *at = steering.waiting;
         at < steering.waiting + steering.waiting_count; at++) {
        if (!at->refusal.reason || clock_steady_ms() > at->seen_ms + WAITING_MS)
            continue;
        json_object *entry = json_object_new_object();
        snprintf(id, sizeof id, "%" PRIu32, at->id);
        json_put_text(entry, "job", id);
        json_put_text(entry, "alias", *at->alias ? at->alias : NULL);
        json_put_int(entry, "uid", at->uid);
        json_put_text(entry, "user", at->user);
        json_put_text(entry, "tenant", at->tenant);
        json_put_text(entry, "reason", reason_word(at->refusal.reason));
        json_put_text(entry, "message", at->refusal.message);
        json_put_text(entry, "tenant_message", at->refusal.tenant_message);
        json_put_int(entry, "since", at->since);
        json_put_int(entry, "starts", at->starts);
        list = list ? list : json_object_new_array();
        json_push(list, entry);
    }
    return list;
}

/* The caller frees the host list; NULL without memory. Adds the names that the fabric lacks. */
static char *list_hosts(struct node_list nodes, struct buffer *host_names)
{
    const char **names = calloc(nodes.count + 1, sizeof *names);

    if (!names)
        return NULL;
    for (uint32_t i = 0; i < nodes.count; i++) {
        const char *host_name = NULL;
        names[i] = or_empty(steering.slurm.node_name(nodes.nodes[i], &host_name));
        if (host_name && fabric_find_host(steering.model->fabric, names[i]) == FABRIC_NONE)
            buffer_printf(host_names, "%s=%s;", names[i], host_name);
    }
    char *list = hostlist_compress(names, nodes.count);
    free(names);
    return list;
}

/* The daemon must search with the same trees in the way as we did, or it could take promised ones.
 */
static void put_promises(json_object *request)
{
    struct buffer kept = {0};

    for (size_t i = 0; i < steering.waiting_count; i++) {
        size_t length = kept.length;
        if (steering.waiting[i].is_entered)
            snapshot_add_holding(&kept, steering.waiting[i].promise, true);
        kept.length = kept.length > MAX_KEPT_BYTES ? length : kept.length;
    }
    json_put(request, "kept", snapshot_write_holdings(&kept));
}

static json_object *detached_reserve(const struct question *question, struct node_list nodes,
                                     time_t ends)
{
    const struct job_view *view = question->job;
    struct words words = question->ask.words;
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
    if (words.wait_seconds)
        words.wait_seconds = seconds_left(question) > 0 ? (unsigned)seconds_left(question) : 1;
    json_object *request = job_reserve_request(&steering.site, &job, &words, clock_wall_us());
    bool has_order = words.shape.groups > 1 || words.shape.spare;
    json_put_bool(request, "detached", true);
    json_put_bool(request, "look_up",
                  question->shares_gpus || (has_order && steering.ranks_follow_topology));
    json_put_text(request, "host_names", host_names.data);
    buffer_free(&host_names);
    free(hosts);
    return request;
}

static void claim(struct question *question, struct node_list nodes)
{
    struct refusal refusal = {0};

    question->request.unexplained = true;
    struct held *held = model_hold(steering.model, try_nodes(question, nodes, &refusal));
    if (held) {
        held->job = question->job->id;
        held->claimed_ms = clock_steady_ms();
    }
    refusal_free(&refusal);
}

void steering_job_started(const struct job_view *job, struct node_list nodes, time_t ends)
{
    struct question question;
    bool is_steered = begin(&question, job, time(NULL));
    /* An array's tasks wait under its id, and each gets one of its own as it starts. */
    struct waiting *waiting = find_waiting(job->id);
    if (!waiting && job->array_id)
        waiting = find_waiting(job->array_id);

    /* A job that is only observed is reserved for as well. */
    json_object *request = NULL;
    if (*question.id && steering.model)
        request = detached_reserve(&question, nodes, ends);
    if (waiting)
        stop_waiting(waiting);
    if (steering.recent_ends[job->id % MAX_RECENT_ENDS].job == job->id)
        steering.recent_ends[job->id % MAX_RECENT_ENDS].job = 0;
    if (request && is_steered)
        put_promises(request);
    if (request)
        steering_post(request);
    if (is_steered && !question.shares_gpus)
        claim(&question, nodes);
    pthread_mutex_unlock(&steering.lock);
}

void steering_job_ended(const struct job_view *job, bool was_preempted)
{
    struct question question;

    begin(&question, job, 0);
    bool is_known = *question.id;
    for (size_t i = 0; steering.site.steer && steering.model && i < steering.model->held_count; i++)
        is_known |= steering.model->held[i].job == job->id;
    if (is_known && steering.model) {
        char id[16];
        snprintf(id, sizeof id, "%" PRIu32, job->id);
        json_object *request =
            release_request(steering.cluster, id, clock_wall_us(),
                            was_preempted ? PROTOCOL_CAUSE_PREEMPTED : PROTOCOL_CAUSE_ENDED);
        json_put_int(request, "restart", job->restart);
        json_put_bool(request, "detached", true);
        steering_post(request);
        steering.recent_ends[job->id % MAX_RECENT_ENDS].job = job->id;
        steering.recent_ends[job->id % MAX_RECENT_ENDS].at_ms = clock_steady_ms();
    }
    pthread_mutex_unlock(&steering.lock);
}
