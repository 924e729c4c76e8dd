/*
 * Changes to PKeys, reservations and PrivateData, and the stored records of the PKeys and
 * reservations that the REST API made.
 */
#include <stdlib.h>

#include "am/core/private.h"
#include "common/log.h"
#include "common/number.h"

/*
 * A request to store one PKey or reservation. The journal writes the state that it has at the time
 * of the commit, or deletes its row if it is gone. So the request can be made before the change,
 * and does no harm if the change then fails.
 */
struct tenancy_change {
    struct record record;
    struct core *core;
    struct tenancy_change *prev, *next;
    char name[RESERVATION_MAX_ID + 1];
};

struct warned_port {
    uint64_t guid;
    UT_hash_handle hh;
};

static void saved(struct record *record, const struct error *failure)
{
    struct tenancy_change *change = CONTAINER_OF(record, struct tenancy_change, record);

    if (!failure) {
        DL_DELETE(change->core->tenancy_changes, change);
        free(change);
    }
}

static const struct tenancy *tenancy_of(struct record *record)
{
    return &CONTAINER_OF(record, struct tenancy_change, record)->core->tenancy;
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

static int restore_pkey(struct core *core, const char *name, json_object *value,
                        struct error *error)
{
    struct tenancy *tenancy = &core->tenancy;
    json_object *members = json_get(value, "members", json_type_array);
    struct partition *partition;
    uint16_t pkey;

    if (!pkey_parse(name, &pkey) || !members)
        return fail(error, "it is no PKey with members");
    partition = pkey_table_add(&tenancy->tables[PKEYS_FROM_REST], pkey);
    if (!partition)
        return fail_memory(error);
    snprintf(partition->name, sizeof partition->name, "%s", json_get_text(value, "name", ""));
    partition->ip_over_ib = json_get_bool(value, "ip_over_ib");
    for (size_t i = 0; i < json_length(members); i++) {
        json_object *stored = json_object_array_get_idx(members, i);
        struct pkey_member member = {
            .full = json_get_bool(stored, "full"),
            .index0 = json_get_bool(stored, "index0"),
        };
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

static int read_guids(json_object *stored, uint64_t *guids, struct error *error)
{
    for (size_t i = 0; i < json_length(stored); i++) {
        const char *text = json_as_text(json_object_array_get_idx(stored, i));
        if (!text || !guid_parse(text, &guids[i]))
            return fail(error, "a port has no GUID");
    }
    return 0;
}

static int restore_reservation(struct core *core, const char *name, json_object *value,
                               struct error *error)
{
    json_object *stored = json_get(value, "guids", json_type_array);
    uint64_t *guids = calloc(json_length(stored) + 1, sizeof *guids);

    if (!guids)
        return fail_memory(error);
    struct reservation_terms terms = {
        .id = name,
        .pkey = (uint16_t)json_get_int(value, "pkey", PKEY_DEFAULT),
        .max_trees = json_get_int(value, "max_trees", 0),
        .guids = guids,
        .guid_count = json_length(stored),
    };
    int result = read_guids(stored, guids, error);
    if (result == 0)
        result = reservation_put(&core->tenancy, &terms, error);
    free(guids);
    return result;
}

const struct record_type pkey_record_type = {
    .kind = "pkey",
    .describe = describe_pkey,
    .saved = saved,
    .restore = restore_pkey,
};

const struct record_type reservation_record_type = {
    .kind = "reservation",
    .describe = describe_reservation,
    .saved = saved,
    .restore = restore_reservation,
};

static int save_later(struct core *core, const struct record_type *type, const char *name,
                      struct error *error)
{
    struct tenancy_change *change = calloc(1, sizeof *change);

    if (!change)
        return fail_memory(error);
    snprintf(change->name, sizeof change->name, "%s", name);
    change->record = (struct record){.type = type, .name = change->name};
    change->core = core;
    DL_APPEND(core->tenancy_changes, change);
    journal_mark(&core->journal, &change->record);
    core_reconsider(core);
    return 0;
}

/*
 * Remembers that the log has warned of a port, and returns whether this is the first time. When out
 * of memory the port is not remembered, and so may be warned of again.
 */
static bool note_warning(struct core *core, uint64_t guid)
{
    struct warned_port *port;

    HASH_FIND(hh, core->warned_ports, &guid, sizeof guid, port);
    if (port)
        return false;
    port = calloc(1, sizeof *port);
    if (!port)
        return true;
    port->guid = guid;
    HASH_ADD(hh, core->warned_ports, guid, sizeof guid, port);
    if (!port->hh.tbl)
        free(port);
    return true;
}

/* Logs one warning for all ports that have become full members of more than one PKey. */
static void warn_of_several_pkeys(struct core *core)
{
    const struct fabric *fabric = core->fabric;
    const struct fabric_adapter *first = NULL;
    char name[PKEY_TEXT_SIZE];
    char others[64] = "";
    size_t count = 0;

    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[i];
        bool several;
        tenancy_pkey_of(&core->tenancy, adapter->guid, &several);
        if (!several || adapter->ignored)
            continue;
        if (!note_warning(core, adapter->guid))
            continue;
        if (!first)
            first = adapter;
        count++;
    }
    if (!first)
        return;
    if (count > 1)
        snprintf(others, sizeof others, "; the same rule settles %zu more", count - 1);
    const char *host = "unnamed";
    if (first->host != FABRIC_NONE)
        host = fabric->hosts[first->host].name;
    uint16_t pkey = tenancy_pkey_of(&core->tenancy, first->guid, NULL);
    log_warning("port " GUID_FORMAT
                " (%s %s) is a full member of several PKeys, and counts in %s%s",
                first->guid, host, first->name ? first->name : "", pkey_format(pkey, name), others);
}

int core_set_pkeys(struct core *core, enum pkey_source source, struct pkey_table *table,
                   struct error *error)
{
    if (tenancy_replace(&core->tenancy, source, table) < 0)
        return fail_memory(error);
    if (source == pkey_source_of(core->settings) &&
        core->settings->tenant_source == TENANT_BY_PKEY) {
        warn_of_several_pkeys(core);
        core_reconsider(core);
    }
    return 0;
}

int core_store_pkey(struct core *core, uint16_t pkey, struct pkey_table *table, struct error *error)
{
    char name[PKEY_TEXT_SIZE];

    if (save_later(core, &pkey_record_type, pkey_format(pkey, name), error) < 0) {
        pkey_table_free(table);
        return -1;
    }
    return core_set_pkeys(core, PKEYS_FROM_REST, table, error);
}

int core_put_reservation(struct core *core, const struct reservation_terms *terms,
                         struct error *error)
{
    if (save_later(core, &reservation_record_type, terms->id, error) < 0)
        return -1;
    return reservation_put(&core->tenancy, terms, error);
}

int core_remove_reservation(struct core *core, struct reservation *reservation, struct error *error)
{
    if (save_later(core, &reservation_record_type, reservation->id, error) < 0)
        return -1;
    reservation_remove(&core->tenancy, reservation);
    return 0;
}

void core_count_denied_reservation(struct core *core)
{
    core->counters.denied_reservations++;
}

int core_set_privacy(struct core *core, const char *cluster, const char *private_data,
                     struct error *error)
{
    unsigned before = privacy_of(&core->privacy, cluster);

    if (privacy_set(&core->privacy, cluster, private_data, error) < 0)
        return -1;
    /* The jobs that wait have refusals that were worded under the old rule. */
    if ((before ^ privacy_of(&core->privacy, cluster)) & PRIVATE_JOBS)
        core_reconsider(core);
    return 0;
}

/* restore_pkey only collects the stored PKeys. This indexes them, now that all have been read. */
int tenants_start(struct core *core, struct error *error)
{
    struct pkey_table restored = core->tenancy.tables[PKEYS_FROM_REST];

    core->policy.privacy = &core->privacy;
    core->tenancy.tables[PKEYS_FROM_REST] = (struct pkey_table){0};
    return core_set_pkeys(core, PKEYS_FROM_REST, &restored, error);
}

void tenants_free(struct core *core)
{
    struct warned_port *port = core->warned_ports;

    HASH_CLEAR(hh, core->warned_ports);
    while (port) {
        struct warned_port *next = port->hh.next;
        free(port);
        port = next;
    }
    while (core->tenancy_changes) {
        struct tenancy_change *change = core->tenancy_changes;
        core->tenancy_changes = change->next;
        free(change);
    }
    tenancy_free(&core->tenancy);
}
