/* Drains and resumes places. The list is policy.drains, and each entry is stored as one record. */
#include "am/core/drains.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/buffer.h"
#include "common/number.h"

enum {
    KEY_SIZE = 48,
    MAX_DRAINS = 4096,
};

/* A drain that has begun, changed or ended, until that is on disk. */
struct drain_change {
    struct record record;
    struct core *core;
    char key[KEY_SIZE];
    struct drain_change *next;
};

static const char *key_of(json_object *drain, char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "%s-%s-%" PRId64, json_get_text(drain, "kind", ""),
             json_get_text(drain, "guid", ""), json_get_int(drain, "port", 0));
    return key;
}

json_object *core_drains(const struct core *core)
{
    return core->policy.drains;
}

static bool describe(struct record *record, json_object *value)
{
    const struct drain_change *change = CONTAINER_OF(record, struct drain_change, record);
    json_object *drains = core_drains(change->core);
    char key[KEY_SIZE];

    for (size_t i = 0; i < json_length(drains); i++) {
        json_object *drain = json_object_array_get_idx(drains, i);
        if (strcmp(key_of(drain, key), change->key))
            continue;
        json_put(value, "drain", json_object_get(drain));
        return true;
    }
    return false;
}

static void saved(struct record *record, const struct error *failure)
{
    struct drain_change *change = CONTAINER_OF(record, struct drain_change, record);

    if (failure)
        return;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list */
    LL_DELETE(change->core->drain_changes, change);
    free(change);
}

static int by_age(const void *left, const void *right)
{
    int64_t a = json_get_int(*(json_object *const *)left, "since", 0);
    int64_t b = json_get_int(*(json_object *const *)right, "since", 0);

    return (a > b) - (a < b);
}

static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    json_object *stored = json_get(value, "drain", json_type_object);
    struct drain drain;

    (void)name;
    if (drain_from_json(stored, &drain, error) < 0)
        return -1;
    if (!core->policy.drains)
        core->policy.drains = json_object_new_array();
    json_push(core->policy.drains, json_object_get(stored));
    if (!json_is_whole(core->policy.drains))
        return fail_memory(error);
    return 0;
}

const struct record_type drain_record_type = {
    .kind = "drain",
    .describe = describe,
    .saved = saved,
    .restore = restore,
};

int drains_start(struct core *core, struct error *error)
{
    if (core->policy.drains)
        json_object_array_sort(core->policy.drains, by_age);
    return allocator_set_drains(core->policy.allocator, core->policy.drains, error);
}

void drains_free(struct core *core)
{
    while (core->drain_changes) {
        struct drain_change *change = core->drain_changes;
        core->drain_changes = change->next;
        free(change);
    }
    json_object_put(core->policy.drains);
}

/* Has the next commit write the drain as it then is, or delete it. */
static int save_later(struct core *core, json_object *drain)
{
    struct drain_change *change = core->drain_changes;
    char key[KEY_SIZE];

    key_of(drain, key);
    while (change && strcmp(change->key, key))
        change = change->next;
    if (!change) {
        change = calloc(1, sizeof *change);
        if (!change)
            return -1;
        memcpy(change->key, key, sizeof key);
        change->core = core;
        change->record = (struct record){.type = &drain_record_type, .name = change->key};
        LL_PREPEND(core->drain_changes, change);
    }
    journal_mark(&core->journal, &change->record);
    return 0;
}

/* A text that names a place, and the parts that it now stands for. */
struct wanted {
    const char *text;
    struct place places[PLACE_MAX_MATCHES];
    int count; /* -1 if neither the fabric nor a report has one */
    struct error why_not;
};

static void look_up(const struct core *core, const char *text, struct wanted *wanted)
{
    wanted->text = text;
    if (!strcmp(text, PLACE_ALL)) {
        wanted->places[0] = (struct place){.kind = PLACE_FABRIC, .name = PLACE_ALL};
        wanted->count = 1;
        return;
    }
    wanted->count = fabric_find_places(core->found_fabric, text, wanted->places, &wanted->why_not);
    if (wanted->count > 0)
        return;
    /* An adapter whose cable is out has left the fabric, but its node still knows its GUID. */
    int reported = nodes_find_ports(core, text, wanted->places);
    if (reported)
        wanted->count = reported;
}

static bool is_found(const struct core *core, const struct wanted *wanted,
                     const struct place *place)
{
    for (int i = 0; i < wanted->count; i++) {
        const struct place *found = &wanted->places[i];
        if (found->kind == place->kind && found->guid == place->guid && found->port == place->port)
            return true;
        if (places_are_one(core->found_fabric, found, place))
            return true;
    }
    return false;
}

/* The name counts too, since the part may be absent, or replaced by one with another GUID. */
static bool is_wanted(const struct core *core, const struct wanted *wanted, json_object *entry)
{
    struct place_index at;
    struct drain drain;

    if (drain_from_json(entry, &drain, NULL) < 0)
        return false;
    if (is_found(core, wanted, &drain.place))
        return true;
    /* The part is here under another name, and its former name has passed to another part. */
    if (wanted->count > 0 && place_locate(core->found_fabric, &drain.place, &at))
        return false;
    return place_goes_by(&drain.place, wanted->text);
}

bool core_names_drain(const struct core *core, const char *place, json_object *drain)
{
    struct wanted wanted;

    look_up(core, place, &wanted);
    return is_wanted(core, &wanted, drain);
}

/* Puts the list in force, and takes it over. `changed` has the drains that came or went. */
static int replace_drains(struct core *core, json_object *drains, json_object *changed,
                          struct error *error)
{
    json_object *before = core->policy.drains;

    if (!json_is_whole(drains) || !json_is_whole(changed))
        goto no_memory;
    for (size_t i = 0; i < json_length(changed); i++)
        if (save_later(core, json_object_array_get_idx(changed, i)) < 0)
            goto no_memory;
    /* As after any change of the fabric, waiting jobs try again and the scheduler plugin follows.
     */
    core->policy.drains = drains;
    if (core_set_fabric(core, core->source_fabric, error) < 0) {
        core->policy.drains = before;
        json_object_put(drains);
        return -1;
    }
    json_object_put(before);
    return 0;

no_memory:
    json_object_put(drains);
    return fail_memory(error);
}

static int check_reason(const char *reason, struct error *error)
{
    char printable[DRAIN_MAX_REASON + 1];

    if (!reason[strspn(reason, " ")] || strlen(reason) > DRAIN_MAX_REASON)
        return fail(error, "a drain needs a reason of 1 to %d bytes", DRAIN_MAX_REASON);
    snprintf(printable, sizeof printable, "%s", reason);
    if (strcmp(text_make_printable(printable), reason))
        return fail(error, "a reason is one line of text, with no control characters");
    return 0;
}

static json_object *entry_new(const struct core *core, const struct place *place,
                              const char *reason, uid_t uid)
{
    json_object *entry = json_object_new_object();
    struct drain drain = {.place = *place};

    snprintf(drain.reason, sizeof drain.reason, "%s", reason);
    drain_put_json(entry, &drain);
    json_put_int(entry, "uid", uid);
    json_put_int(entry, "since", core->time->wall_us(core->time) / 1000000);
    return entry;
}

int core_drain(struct core *core, const char *place, const char *reason, uid_t uid,
               struct error *error)
{
    json_object *before = core_drains(core);
    struct wanted wanted;
    int result = -1;

    if (check_reason(reason, error) < 0)
        return -1;
    look_up(core, place, &wanted);

    json_object *drains = json_object_new_array();
    json_object *changed = json_object_new_array();
    json_object *added = json_object_new_array();
    for (size_t i = 0; i < json_length(before); i++) {
        json_object *entry = json_object_array_get_idx(before, i);
        struct drain drain;
        if (!is_wanted(core, &wanted, entry)) {
            json_push(drains, json_object_get(entry));
            continue;
        }
        json_push(changed, json_object_get(entry));
        /* A part that is absent, or that the text no longer finds, stays drained. */
        drain_from_json(entry, &drain, NULL);
        if (!is_found(core, &wanted, &drain.place))
            json_push(added, entry_new(core, &drain.place, reason, uid));
    }
    for (int i = 0; i < wanted.count; i++)
        json_push(added, entry_new(core, &wanted.places[i], reason, uid));
    for (size_t i = 0; i < json_length(added); i++) {
        json_push(drains, json_object_get(json_object_array_get_idx(added, i)));
        json_push(changed, json_object_get(json_object_array_get_idx(added, i)));
    }

    if (!json_is_whole(added))
        error_format(error, "out of memory");
    else if (!json_length(added))
        error_format(error, "\"%.200s\": %s", place, wanted.why_not.text);
    else if (json_length(drains) > MAX_DRAINS)
        error_format(error, "at most %d places can be drained", MAX_DRAINS);
    else
        result = replace_drains(core, json_object_get(drains), changed, error);
    for (size_t i = 0; result == 0 && i < json_length(added); i++) {
        json_object *entry = json_object_array_get_idx(added, i);
        core_event(core, "drained", "uid %u drained %s %s: %s", uid,
                   json_get_text(entry, "kind", ""), json_get_text(entry, "place", ""), reason);
    }
    json_object_put(added);
    json_object_put(changed);
    json_object_put(drains);
    return result;
}

int core_resume(struct core *core, const char *place, uid_t uid, struct error *error)
{
    json_object *before = core_drains(core);
    json_object *drains = json_object_new_array();
    json_object *ended = json_object_new_array();
    struct wanted wanted;
    int result = -1;

    look_up(core, place, &wanted);
    for (size_t i = 0; i < json_length(before); i++) {
        json_object *entry = json_object_array_get_idx(before, i);
        if (is_wanted(core, &wanted, entry))
            json_push(ended, json_object_get(entry));
        else
            json_push(drains, json_object_get(entry));
    }
    if (json_is_whole(ended) && !json_length(ended))
        error_format(error, "\"%.200s\" is not drained; sharp_cmd drain lists what is", place);
    else
        result = replace_drains(core, json_object_get(drains), ended, error);
    for (size_t i = 0; result == 0 && i < json_length(ended); i++) {
        json_object *entry = json_object_array_get_idx(ended, i);
        core_event(core, "resumed", "uid %u resumed %s %s", uid, json_get_text(entry, "kind", ""),
                   json_get_text(entry, "place", ""));
    }
    json_object_put(ended);
    json_object_put(drains);
    return result;
}
