#include "am/tenancy/keeper.h"

#include <stdlib.h>
#include <utlist.h>

#include "common/number.h"

/*
 * Asks the journal to write one PKey or reservation as it is by then, or to delete it if it is
 * gone. So a note is made before the change, and does no harm if the change fails.
 */
struct note {
    struct record record;
    struct keeper *keeper;
    struct save_waiter *waiters;
    struct note *prev, *next;
    char name[RESERVATION_MAX_ID + 1];
};

static void saved(struct record *record, const struct error *failure)
{
    struct note *note = CONTAINER_OF(record, struct note, record);
    struct save_waiter *waiter = note->waiters;

    if (waiter) {
        save_waiter_cancel(waiter);
        waiter->done(waiter, failure);
    }
    if (!failure) {
        DL_DELETE(note->keeper->notes, note);
        free(note);
    }
}

static const struct tenancy *tenancy_of(struct record *record)
{
    return CONTAINER_OF(record, struct note, record)->keeper->core->tenancy;
}

static bool describe_pkey(struct record *record, json_object *value)
{
    const struct partition *partition = NULL;
    uint16_t pkey;

    if (pkey_parse(record->name, &pkey))
        partition = pkey_table_find(&tenancy_of(record)->tables[PKEYS_FROM_REST], pkey);
    if (!partition)
        return false;
    json_object *members = json_object_new_array();
    for (size_t i = 0; i < partition->member_count; i++) {
        json_object *member = json_object_new_object();
        json_put_guid(member, "guid", partition->members[i].guid);
        json_put_bool(member, "full", partition->members[i].full);
        json_put_bool(member, "index0", partition->members[i].index0);
        json_push(members, member);
    }
    json_put(value, "members", members);
    json_put_text(value, "name", partition->name);
    json_put_bool(value, "ip_over_ib", partition->ip_over_ib);
    return true;
}

static int restore_pkey(struct record_reader *reader, const char *name, json_object *value,
                        struct error *error)
{
    struct tenancy *tenancy = CONTAINER_OF(reader, struct keeper, pkey_reader)->core->tenancy;
    json_object *members = json_get(value, "members", json_type_array);
    struct partition *partition;
    uint16_t pkey;

    if (!pkey_parse(name, &pkey) || !members)
        return fail(error, "it is no PKey with members");
    if (!(partition = pkey_table_add(&tenancy->tables[PKEYS_FROM_REST], pkey)))
        return fail_memory(error);
    snprintf(partition->name, sizeof partition->name, "%s", json_get_text(value, "name", ""));
    partition->ip_over_ib = json_get_bool(value, "ip_over_ib");
    for (size_t i = 0; i < json_length(members); i++) {
        json_object *stored = json_object_array_get_idx(members, i);
        struct pkey_member member = {0, json_get_bool(stored, "full"),
                                     json_get_bool(stored, "index0")};
        if (!guid_parse(json_get_text(stored, "guid", ""), &member.guid))
            return fail(error, "a member has no GUID");
        if (partition_join(partition, member) < 0)
            return fail_memory(error);
    }
    return 0;
}

static bool describe_reservation(struct record *record, json_object *value)
{
    const struct reservation *reservation = reservation_find(tenancy_of(record), record->name);

    if (!reservation)
        return false;
    json_put(value, "guids", reservation_guids_json(reservation));
    json_put_int(value, "pkey", reservation->pkey);
    json_put_int(value, "max_trees", reservation->max_trees);
    return true;
}

static int restore_reservation(struct record_reader *reader, const char *name, json_object *value,
                               struct error *error)
{
    struct keeper *keeper = CONTAINER_OF(reader, struct keeper, reservation_reader);
    json_object *stored = json_get(value, "guids", json_type_array);
    uint64_t *guids = calloc(json_length(stored) + 1, sizeof *guids);
    struct reservation_terms terms = {name, (uint16_t)json_get_int(value, "pkey", PKEY_DEFAULT),
                                      json_get_int(value, "max_trees", 0), guids,
                                      json_length(stored)};
    int result = guids ? 0 : fail_memory(error);

    for (size_t i = 0; i < terms.guid_count && result == 0; i++) {
        const char *text = json_as_text(json_object_array_get_idx(stored, i));
        if (!text || !guid_parse(text, &guids[i]))
            result = fail(error, "a port has no GUID");
    }
    if (result == 0)
        result = reservation_put(keeper->core->tenancy, &terms, error);
    free(guids);
    return result;
}

static bool describe_nothing(struct record *record, json_object *value)
{
    (void)record;
    (void)value;
    return false;
}

static const struct record_type pkey_type = {"pkey", describe_pkey, saved};
static const struct record_type reservation_type = {"reservation", describe_reservation, saved};
/* Leaves no row. A commit takes every changed record, so once this one is through, all are. */
static const struct record_type barrier_type = {"barrier", describe_nothing, saved};

static struct note *add_note(struct keeper *keeper, const struct record_type *type,
                             const char *name, struct error *error)
{
    struct note *note = calloc(1, sizeof *note);

    if (!note) {
        error_format(error, "out of memory");
        return NULL;
    }
    snprintf(note->name, sizeof note->name, "%s", name);
    note->record = (struct record){.type = type, .name = note->name};
    note->keeper = keeper;
    DL_APPEND(keeper->notes, note);
    journal_mark(&keeper->core->journal, &note->record);
    return note;
}

void keeper_init(struct keeper *keeper, struct core *core)
{
    *keeper = (struct keeper){
        .core = core,
        .pkey_reader = {.kind = pkey_type.kind, .restore = restore_pkey},
        .reservation_reader = {.kind = reservation_type.kind, .restore = restore_reservation},
    };
    core_add_reader(core, &keeper->pkey_reader);
    core_add_reader(core, &keeper->reservation_reader);
}

int keeper_start(struct keeper *keeper, struct error *error)
{
    struct tenancy *tenancy = keeper->core->tenancy;
    struct pkey_table restored = tenancy->tables[PKEYS_FROM_REST];

    tenancy->tables[PKEYS_FROM_REST] = (struct pkey_table){0};
    return tenancy_replace(tenancy, PKEYS_FROM_REST, &restored) < 0 ? fail_memory(error) : 0;
}

void keeper_free(struct keeper *keeper)
{
    for (struct note *next; keeper->notes; keeper->notes = next) {
        next = keeper->notes->next;
        free(keeper->notes);
    }
}

int keeper_await(struct keeper *keeper, struct save_waiter *waiter, struct error *error)
{
    struct note *note = add_note(keeper, &barrier_type, "barrier", error);

    if (!note)
        return -1;
    waiter->list = &note->waiters;
    DL_APPEND(note->waiters, waiter);
    return 0;
}

int keeper_put_pkeys(struct keeper *keeper, uint16_t pkey, struct pkey_table *table,
                     struct error *error)
{
    char name[PKEY_TEXT_SIZE];

    if (add_note(keeper, &pkey_type, pkey_format(pkey, name), error) &&
        tenancy_replace(keeper->core->tenancy, PKEYS_FROM_REST, table) == 0)
        return 0;
    pkey_table_free(table);
    return fail_memory(error);
}

int keeper_put_reservation(struct keeper *keeper, const struct reservation_terms *terms,
                           struct error *error)
{
    if (!add_note(keeper, &reservation_type, terms->id, error) ||
        reservation_put(keeper->core->tenancy, terms, error) < 0)
        return -1;
    core_reconsider(keeper->core);
    return 0;
}

int keeper_remove_reservation(struct keeper *keeper, struct reservation *reservation,
                              struct error *error)
{
    if (!add_note(keeper, &reservation_type, reservation->id, error))
        return -1;
    reservation_remove(keeper->core->tenancy, reservation);
    core_reconsider(keeper->core);
    return 0;
}
