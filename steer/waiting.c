/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/waiting.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "steer/ledger.h"
#include "steer/private.h"

enum {
    /* Longer than Slurm takes between two looks at a pending job, by default. */
    FORGET_AFTER_MS = 120000,
    CHECK_ALL_EVERY_MS = 1000,
};

struct waiting *waiting_find(uint32_t id)
{
    struct waiting *waiting;

    HASH_FIND(hh, steering.waiting, &id, sizeof id, waiting);
    return waiting;
}

static struct waiting *add_entry(uint32_t id)
{
    struct waiting *waiting = malloc(sizeof *waiting);

    if (!waiting)
        return NULL;
    *waiting = (struct waiting){.id = id, .since = time(NULL)};
    HASH_ADD(hh, steering.waiting, id, sizeof id, waiting);
    if (waiting->hh.tbl)
        return waiting;
    free(waiting);
    return NULL;
}

struct waiting *waiting_note(uint32_t id)
{
    struct waiting *waiting = waiting_find(id);

    if (!waiting)
        waiting = add_entry(id);
    if (waiting)
        waiting->seen_ms = clock_steady_ms();
    return waiting;
}

static void end_promise(struct waiting *waiting)
{
    size_t at = 0;

    if (!waiting->promise.trees)
        return;
    promise_free(&waiting->promise);
    while (steering.promised[at] != waiting)
        at++;
    steering.promised[at] = steering.promised[--steering.promised_count];
}

void waiting_set_promise(struct waiting *waiting, struct holding *trees, time_t starts, time_t ends)
{
    end_promise(waiting);
    if (!trees || steering.promised_count == MAX_PROMISES) {
        holding_free(trees);
        return;
    }
    waiting->promise = (struct promise){.trees = trees, .starts = starts, .ends = ends};
    steering.promised[steering.promised_count++] = waiting;
}

static void unlist(struct waiting *waiting)
{
    if (!waiting->listing)
        return;
    json_object_put(waiting->listing);
    waiting->listing = NULL;
    steering.listed_count--;
}

void waiting_remove(struct waiting *waiting)
{
    end_promise(waiting);
    unlist(waiting);
    HASH_DEL(steering.waiting, waiting);
    free(waiting);
}

static bool is_forgotten(const struct waiting *waiting)
{
    return clock_steady_ms() > waiting->seen_ms + FORGET_AFTER_MS;
}

static void remove_if_stale(struct waiting *waiting)
{
    if (is_forgotten(waiting) || !steering.slurm.job_state(waiting->id).is_pending)
        waiting_remove(waiting);
}

/* A stale promise is in other jobs' way at once. The other entries may be many, and can wait. */
void waiting_remove_stale(void)
{
    static int64_t checked_ms;
    struct waiting *waiting, *next;

    for (size_t i = steering.promised_count; i-- > 0;)
        remove_if_stale(steering.promised[i]);
    if (clock_steady_ms() < checked_ms + CHECK_ALL_EVERY_MS)
        return;
    checked_ms = clock_steady_ms();
    HASH_ITER(hh, steering.waiting, waiting, next)
        remove_if_stale(waiting);
}

static json_object *listing_json(const struct question *question, const struct waiting *waiting,
                                 const struct refusal *refusal)
{
    json_object *entry = json_object_new_object();
    char tenant[PROTOCOL_MAX_NAME + 1];

    policy_name_tenant(&steering.model->policy, &question->request.holder, tenant);
    json_put_text(entry, "job", question->id);
    if (*question->job->alias)
        json_put_text(entry, "alias", question->job->alias);
    json_put_int(entry, "uid", question->job->uid);
    json_put_int(entry, "nodes", question->job->fewest);
    json_put_text(entry, "user", question->user);
    json_put_text(entry, "tenant", tenant);
    json_put_text(entry, "reason", reason_word(refusal->reason));
    json_put_text(entry, "message", refusal->message);
    json_put_text(entry, "tenant_message", refusal->tenant_message);
    json_put_int(entry, "since", waiting->since);
    char words[WORDS_MAX_TEXT];
    json_put_text(entry, "words", words_format(&question->ask.words, words));
    return entry;
}

void waiting_show(const struct question *question, const struct refusal *refusal)
{
    struct waiting *waiting = waiting_note(question->job->id);
    char why[sizeof refusal->tenant_message + 32] = "";

    if (refusal->reason)
        snprintf(why, sizeof why, "%s: %s", reason_word(refusal->reason), refusal->tenant_message);
    steering.slurm.show_waiting(question->job->id, why);
    if (!waiting)
        return;
    unlist(waiting);
    if (!refusal->reason)
        return;
    if (!waiting->refused_since)
        waiting->refused_since = time(NULL);
    if (steering.listed_count < MAX_LISTED)
        waiting->listing = listing_json(question, waiting, refusal);
    if (waiting->listing)
        steering.listed_count++;
}

time_t waiting_next_deferral(void)
{
    time_t now = time(NULL), next = 0;

    for (const struct waiting *waiting = steering.waiting; waiting; waiting = waiting->hh.next) {
        time_t until = waiting->deferral.until;
        if (until > now && (!next || until < next))
            next = until;
    }
    return next;
}

json_object *waiting_json(void)
{
    json_object *list = NULL;

    for (const struct waiting *waiting = steering.waiting; waiting; waiting = waiting->hh.next) {
        json_object *entry = NULL;
        if (!waiting->listing || is_forgotten(waiting))
            continue;
        /* The caller uses the list without the lock, so it must share nothing with the entries. */
        if (json_object_deep_copy(waiting->listing, &entry, NULL) < 0)
            continue;
        json_put_int(entry, "starts", waiting->promise.starts);
        if (!list)
            list = json_object_new_array();
        json_push(list, entry);
    }
    return list;
}
