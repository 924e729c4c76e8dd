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

static struct history_entry *entry_new(json_object *event)
{
    static const char *const keys[] = {"tenant", "user", "cluster", "job", "alias", "event"};
    const char *json = json_text(event);
    size_t size = json ? strlen(json) + 1 : 0;

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        size += strlen(json_get_text(event, keys[i], "")) + 1;
    struct history_entry *entry = json ? calloc(1, sizeof *entry + size) : NULL;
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
    return (later ? later : history->entries)->prev;
}

static struct history_entry *append(struct history *history, uint64_t number, json_object *event)
{
    struct history_entry *entry = entry_new(event);

    if (!entry)
        return NULL;
    entry->record = (struct record){.type = &history_record_type, .name = entry->name};
    entry->history = history;
    snprintf(entry->name, sizeof entry->name, "%016" PRIx64, number);
    DL_APPEND(history->entries, entry);
    history->last_number = number;
    for (history->count++; history->count > *history->limit && history->entries; history->count--) {
        struct history_entry *oldest = history->entries;
        DL_DELETE(history->entries, oldest);
        DL_APPEND(history->expired, oldest);
        oldest->expired = true;
        journal_mark(history->journal, &oldest->record);
    }
    return entry;
}

void history_add(struct history *history, json_object *event)
{
    struct history_entry *entry =
        *history->limit ? append(history, history->last_number + 1, event) : NULL;

    if (entry)
        journal_mark(history->journal, &entry->record);
    json_object_put(event);
}

static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    json_object *event = json_get(value, "entry", json_type_object);
    uint64_t number;

    if (!event || !guid_parse(name, &number))
        return fail(error, "it has no entry, or no number");
    return append(&core->history, number, event) ? 0 : fail_memory(error);
}

const struct record_type history_record_type = {"history", describe, saved, restore};

void history_free(struct history *history)
{
    struct history_entry *entry, *next;

    DL_CONCAT(history->entries, history->expired);
    DL_FOREACH_SAFE(history->entries, entry, next)
        free(entry);
    history->entries = history->expired = NULL;
}
