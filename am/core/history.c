#include "am/core/history.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "am/core/private.h"
#include "common/buffer.h"
#include "common/number.h"

static bool describe(struct record *record, json_object *value)
{
    const struct history_entry *entry = CONTAINER_OF(record, struct history_entry, record);

    if (entry->expired)
        return false;
    json_object *event = json_parse_object(entry->json, strlen(entry->json), NULL);
    json_put(value, "entry", event);
    return true;
}

static void saved(struct record *record, const struct error *failure)
{
    struct history_entry *entry = CONTAINER_OF(record, struct history_entry, record);

    if (entry->expired && !failure) {
        DL_DELETE(entry->history->expired, entry);
        free(entry);
    }
}

/* Makes an entry in one allocation: the event's JSON, followed by the texts to search by. */
static struct history_entry *entry_new(json_object *event)
{
    static const char *const keys[] = {"tenant", "user", "cluster", "job", "alias", "event"};
    const char *json = json_text(event);

    if (!json)
        return NULL;
    size_t size = strlen(json) + 1;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        size += strlen(json_get_text(event, keys[i], "")) + 1;
    struct history_entry *entry = calloc(1, sizeof *entry + size);
    if (!entry)
        return NULL;
    const char **members[] = {&entry->tenant, &entry->user,  &entry->cluster,
                              &entry->job,    &entry->alias, &entry->event};
    char *space = entry->json;
    text_pack(&space, json);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        *members[i] = text_pack(&space, json_get_text(event, keys[i], ""));
    entry->uid = json_get_int(event, "uid", -1);
    entry->time = json_get_int(event, "time", 0);
    return entry;
}

const struct history_entry *history_before(const struct history *history,
                                           const struct history_entry *later)
{
    if (!history->entries || later == history->entries)
        return NULL;
    if (!later)
        return history->entries->prev; /* utlist keeps the tail there */
    return later->prev;
}

/* The entry is freed once its row has been deleted. */
static void expire(struct history *history, struct history_entry *entry)
{
    DL_DELETE(history->entries, entry);
    DL_APPEND(history->expired, entry);
    entry->expired = true;
    journal_mark(history->journal, &entry->record);
    history->count--;
}

static void expire_excess(struct history *history)
{
    while (history->count > *history->limit && history->entries)
        expire(history, history->entries);
}

static struct history_entry *append(struct history *history, uint64_t number, json_object *event)
{
    struct history_entry *entry = entry_new(event);

    if (!entry)
        return NULL;
    entry->record = (struct record){.type = &history_record_type, .name = entry->name};
    entry->history = history;
    entry->number = number;
    snprintf(entry->name, sizeof entry->name, "%016" PRIx64, number);
    DL_APPEND(history->entries, entry);
    history->last_number = number;
    history->count++;
    expire_excess(history);
    return entry;
}

void history_add(struct history *history, json_object *event)
{
    struct history_entry *entry = NULL;

    if (*history->limit)
        entry = append(history, history->last_number + 1, event);
    if (entry)
        journal_mark(history->journal, &entry->record);
    json_object_put(event);
}

uint64_t history_replace(struct history *history, uint64_t number, json_object *event)
{
    const struct history_entry *old = NULL;
    uint64_t last_number = history->last_number;

    if (number)
        old = history_before(history, NULL);
    while (old && old->number > number)
        old = history_before(history, old);
    /*
     * It goes first, or a full history would lose its oldest entry too. The job is compared since
     * numbers start again after a restart with an empty history.
     */
    if (old && old->number == number && json_has_text(event, "job", old->job))
        expire(history, (struct history_entry *)old);
    history_add(history, event);
    if (history->last_number == last_number)
        return 0;
    return history->last_number;
}

static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    json_object *event = json_get(value, "entry", json_type_object);
    uint64_t number;

    if (!event || !guid_parse(name, &number))
        return fail(error, "it has no entry, or no number");
    if (!append(&core->history, number, event))
        return fail_memory(error);
    return 0;
}

const struct record_type history_record_type = {
    .kind = "history",
    .describe = describe,
    .saved = saved,
    .restore = restore,
};

void history_free(struct history *history)
{
    struct history_entry *entry, *next;

    DL_CONCAT(history->entries, history->expired);
    DL_FOREACH_SAFE(history->entries, entry, next)
        free(entry);
    history->entries = NULL;
    history->expired = NULL;
}
