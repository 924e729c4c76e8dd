/* UFM's routes under /resources/pkeys. They change our table, and never the fabric. */
#include <inttypes.h>
#include <strings.h>

#include "am/core/core.h"
#include "am/rest/route.h"
#include "am/rest/ufm_input.h"
#include "common/log.h"
#include "model/fabric/partitions_conf.h"

/* A change to one PKey. It is made on a copy of the table, so that a bad request changes nothing.
 */
struct edit {
    struct exchange *exchange;
    struct error *error;
    struct partition *partition; /* NULL once it is deleted */
    struct pkey_table table;
    struct port_list ports;
};

typedef int edit_fn(struct edit *edit);

static json_object *member_json(struct pkey_member member)
{
    json_object *entry = json_object_new_object();
    char guid[sizeof "0123456789abcdef"];

    snprintf(guid, sizeof guid, "%016" PRIx64, member.guid);
    json_put_text(entry, "guid", guid);
    json_put_text(entry, "membership", member.full ? "full" : "limited");
    json_put_bool(entry, "index0", member.index0);
    return entry;
}

static json_object *members_json(const struct fabric *fabric, const struct partition *partition)
{
    json_object *members = json_object_new_array();

    for (size_t i = 0; i < partition->member_count; i++)
        json_push(members, member_json(partition->members[i]));
    for (uint32_t i = 0; partition->everyone && i < fabric->adapter_count; i++) {
        struct pkey_member member = {fabric->adapters[i].guid, partition->everyone == MEMBER_FULL,
                                     false};
        if (!partition_find(partition, member.guid))
            json_push(members, member_json(member));
    }
    return members;
}

/* We keep no quality of service, so every PKey shows UFM's defaults. */
static json_object *qos_json(void)
{
    json_object *qos = json_object_new_object();

    json_put_int(qos, "mtu_limit", 2);
    json_put_int(qos, "service_level", 0);
    json_put(qos, "rate_limit", json_object_new_double(2.5));
    return qos;
}

/* UFM always has the default PKey, and its clients look for it. */
static const struct partition *find_listed(const struct core *core, uint16_t pkey)
{
    static const struct partition management = {
        .pkey = PKEY_DEFAULT, .name = "management", .ip_over_ib = true};
    const struct partition *partition = pkey_table_find(tenancy_table(core_tenancy(core)), pkey);

    return partition || pkey != PKEY_DEFAULT ? partition : &management;
}

static json_object *partition_json(const struct core *core, const struct partition *partition,
                                   bool with_members, bool with_qos)
{
    json_object *entry = json_object_new_object();

    json_put_text(entry, "partition", partition->name);
    json_put_bool(entry, "ip_over_ib", partition->ip_over_ib);
    json_put_bool(entry, "sharp_enabled", tenancy_is_entitled(core_tenancy(core), partition->pkey));
    if (with_qos)
        json_put(entry, "qos_conf", qos_json());
    if (with_members)
        json_put(entry, "guids", members_json(core_fabric(core), partition));
    return entry;
}

static enum status list_pkeys(struct exchange *exchange)
{
    static const char *const details[] = {"qos_conf", "port_info", "sharp_state", "guids_data"};
    const struct pkey_table *table = tenancy_table(core_tenancy(exchange->core));
    bool asked[COUNT_OF(details)] = {false}, detailed = false;
    char name[PKEY_TEXT_SIZE];

    for (size_t i = 0; i < COUNT_OF(details); i++) {
        if (ufm_read_bool(exchange->target.query, details[i], &asked[i], &exchange->error) < 0)
            return STATUS_BAD_REQUEST;
        detailed |= asked[i];
    }
    exchange->reply = detailed ? json_object_new_object() : json_object_new_array();
    size_t count = table->count + !pkey_table_find(table, PKEY_DEFAULT);
    for (size_t i = 0; i < count; i++) {
        const struct partition *partition =
            i < table->count ? &table->partitions[i] : find_listed(exchange->core, PKEY_DEFAULT);
        pkey_format(partition->pkey, name);
        if (detailed)
            json_put(
                exchange->reply, name,
                partition_json(exchange->core, partition, asked[COUNT_OF(details) - 1], asked[0]));
        else
            json_push(exchange->reply, json_new_text(name));
    }
    return STATUS_OK;
}

/* The one that the path names. */
static enum status find_partition(struct exchange *exchange, const struct partition **partition)
{
    char name[PKEY_TEXT_SIZE];
    uint16_t pkey;

    if (ufm_parse_pkey(exchange->captures[0], &pkey, &exchange->error) < 0)
        return STATUS_BAD_REQUEST;
    bool only_reads = evhttp_request_get_command(exchange->request) == EVHTTP_REQ_GET;
    *partition = only_reads ? find_listed(exchange->core, pkey)
                            : pkey_table_find(tenancy_table(core_tenancy(exchange->core)), pkey);
    if (!*partition)
        return reject(exchange, STATUS_NOT_FOUND, "there is no PKey %s", pkey_format(pkey, name));
    return STATUS_OK;
}

static enum status get_pkey(struct exchange *exchange)
{
    const struct partition *partition;
    enum status status = find_partition(exchange, &partition);
    bool with_members = false, with_qos = false;

    if (status != STATUS_OK)
        return status;
    if (ufm_read_bool(exchange->target.query, "guids_data", &with_members, &exchange->error) < 0 ||
        ufm_read_bool(exchange->target.query, "qos_conf", &with_qos, &exchange->error) < 0)
        return STATUS_BAD_REQUEST;
    exchange->reply = partition_json(exchange->core, partition, with_members, with_qos);
    return STATUS_OK;
}

static int switch_sharp(struct exchange *exchange, uint16_t pkey, bool on)
{
    json_object *changes = json_object_new_object();
    char name[PKEY_TEXT_SIZE];

    json_put_bool(changes, "entitled", on);
    int result =
        core_set_tenant(exchange->core, pkey_format(pkey, name), changes, &exchange->error);
    json_object_put(changes);
    return result;
}

/* A change to a PKey does nothing but say who the tenants are, so otherwise it would do nothing. */
static enum status require_pkey_tenants(struct exchange *exchange)
{
    if (core_settings(exchange->core)->tenant_source == TENANT_BY_PKEY)
        return STATUS_OK;
    return reject(exchange, STATUS_CONFLICT,
                  "this would have no effect: sharp_am does not configure the fabric's PKeys, and "
                  "its tenant_source is not pkey");
}

static enum status put_sharp_switch(struct exchange *exchange)
{
    const char *action = json_get_text(exchange->body, "action", "");
    bool on = !strcasecmp(action, "enable");
    const struct partition *partition;

    if (require_pkey_tenants(exchange) != STATUS_OK)
        return STATUS_CONFLICT;
    enum status status = find_partition(exchange, &partition);
    if (status != STATUS_OK)
        return status;
    if (!on && strcasecmp(action, "disable"))
        return reject(exchange, STATUS_BAD_REQUEST, "\"action\" must be enable or disable");
    if (switch_sharp(exchange, partition->pkey, on) < 0)
        return STATUS_BAD_REQUEST;
    exchange->reply = partition_json(exchange->core, partition, false, false);
    return STATUS_OK;
}

static int read_membership(const struct edit *edit, size_t position, bool *full)
{
    json_object *each = ufm_member(edit->exchange->body, "memberships");
    json_object *value = ufm_member(edit->exchange->body, "membership");

    if (each && json_length(each) != edit->ports.count)
        return fail(edit->error, "\"memberships\" must be a list with an entry for each GUID");
    const char *word = each    ? json_as_text(json_object_array_get_idx(each, position))
                       : value ? json_as_text(value)
                               : "full";
    if (!word || (!(*full = !strcasecmp(word, "full")) && strcasecmp(word, "limited")))
        return fail(edit->error, "a membership must be full or limited");
    return 0;
}

/* Adds the edit's ports, and takes over the settings that the body has. */
static int join(struct edit *edit)
{
    json_object *body = edit->exchange->body;
    struct partition *partition = edit->partition;
    struct pkey_member member = {0};
    const char *name = NULL;

    if (ufm_read_bool(body, "index0", &member.index0, edit->error) < 0 ||
        ufm_read_bool(body, "ip_over_ib", &partition->ip_over_ib, edit->error) < 0 ||
        json_read_text(body, "partition", PARTITION_NAME_SIZE - 1, &name, edit->error) < 0)
        return -1;
    if (name)
        snprintf(partition->name, sizeof partition->name, "%s", name);
    for (size_t i = 0; i < edit->ports.count; i++) {
        member.guid = edit->ports.guids[i];
        if (read_membership(edit, i, &member.full) < 0)
            return -1;
        if (partition_join(partition, member) < 0)
            return fail_memory(edit->error);
    }
    if (partition->member_count > PARTITION_MAX_MEMBERS)
        return fail(edit->error, "a PKey has at most %d ports", PARTITION_MAX_MEMBERS);
    return 0;
}

static int join_guids(struct edit *edit)
{
    json_object *guids = ufm_member(edit->exchange->body, "guids");

    if (!guids)
        return fail(edit->error, "\"guids\" is missing");
    return ports_add_guids(&edit->ports, guids, edit->error) < 0 ? -1 : join(edit);
}

static int replace_guids(struct edit *edit)
{
    edit->partition->member_count = 0;
    return join_guids(edit);
}

static int join_hosts(struct edit *edit)
{
    json_object *hosts = ufm_member(edit->exchange->body, "hosts_names");

    if (!hosts)
        return fail(edit->error, "\"hosts_names\" is missing");
    if (ports_add_hosts(&edit->ports, core_fabric(edit->exchange->core), hosts, edit->error) < 0)
        return -1;
    return join(edit);
}

/* Takes over the list. */
static int leave(struct edit *edit, json_object *list, bool by_host)
{
    int result = by_host ? ports_add_hosts(&edit->ports, core_fabric(edit->exchange->core), list,
                                           edit->error)
                         : ports_add_guids(&edit->ports, list, edit->error);

    for (size_t i = 0; i < edit->ports.count; i++)
        partition_leave(edit->partition, edit->ports.guids[i]);
    json_object_put(list);
    return result;
}

static int leave_hosts(struct edit *edit)
{
    return leave(edit, json_new_text(edit->exchange->captures[1]), true);
}

static int leave_guids(struct edit *edit)
{
    return leave(edit, json_new_text(edit->exchange->captures[1]), false);
}

static int leave_guids_of_body(struct edit *edit)
{
    json_object *guids = ufm_member(edit->exchange->body, "guids");
    char name[PKEY_TEXT_SIZE];

    if (!pkey_table_find(tenancy_table(core_tenancy(edit->exchange->core)), edit->partition->pkey))
        return fail(edit->error, "there is no PKey %s", pkey_format(edit->partition->pkey, name));
    return guids ? leave(edit, json_object_get(guids), false)
                 : fail(edit->error, "\"guids\" is missing");
}

static int dissolve(struct edit *edit)
{
    pkey_table_remove(&edit->table, edit->partition->pkey);
    edit->partition = NULL;
    return 0;
}

/* A PKey in the path must exist; one in the body is made if need be. */
static enum status read_subject(struct exchange *exchange, uint16_t *pkey)
{
    enum pkey_source source = pkey_source_of(core_settings(exchange->core));
    const struct partition *partition;

    if (require_pkey_tenants(exchange) != STATUS_OK)
        return STATUS_CONFLICT;
    if (source != PKEYS_FROM_REST)
        return reject(exchange, STATUS_CONFLICT,
                      "PKeys come from pkey_source %s, so they cannot be changed here",
                      pkey_source_word(source));
    if (exchange->captures[0]) {
        enum status status = find_partition(exchange, &partition);
        *pkey = status == STATUS_OK ? partition->pkey : PKEY_NONE;
        return status;
    }
    if (ufm_read_pkey(exchange->body, pkey, &exchange->error) < 0)
        return STATUS_BAD_REQUEST;
    if (*pkey == PKEY_NONE || *pkey == PKEY_DEFAULT)
        return reject(exchange, STATUS_BAD_REQUEST, "\"pkey\" must be given, from 0x1 to 0x7ffe");
    return STATUS_OK;
}

static enum status apply_edit(struct edit *edit, uint16_t pkey, edit_fn *change)
{
    struct exchange *exchange = edit->exchange;
    const struct tenancy *tenancy = core_tenancy(exchange->core);
    bool was_on = tenancy_is_entitled(tenancy, pkey), on = was_on;
    char name[PKEY_TEXT_SIZE];

    if (pkey_table_copy(tenancy_table(tenancy), &edit->table) < 0 ||
        !(edit->partition = pkey_table_add(&edit->table, pkey)))
        return reject_for_memory(exchange);
    edit->partition->ip_over_ib |= !pkey_table_find(tenancy_table(tenancy), pkey);
    if (ufm_read_bool(exchange->body, "sharp_enabled", &on, edit->error) < 0 || change(edit) < 0)
        return STATUS_BAD_REQUEST;
    bool is_kept = edit->partition != NULL;
    size_t ports = is_kept ? edit->partition->member_count : 0;
    if ((on != was_on && switch_sharp(exchange, pkey, on) < 0) ||
        core_store_pkey(exchange->core, pkey, &edit->table, edit->error) < 0)
        return STATUS_UNAVAILABLE;
    if (is_kept)
        log_info("PKey %s has %zu ports", pkey_format(pkey, name), ports);
    else
        log_info("PKey %s is deleted", pkey_format(pkey, name));
    exchange->reply = json_object_new_object();
    json_put_text(exchange->reply, "pkey", name);
    json_put_bool(exchange->reply, "fabric_configured", false);
    return ports_put_unknown(&edit->ports, exchange->reply) ? STATUS_PARTIAL : STATUS_OK;
}

static enum status edit_pkey(struct exchange *exchange, edit_fn *change)
{
    struct edit edit = {.exchange = exchange, .error = &exchange->error};
    uint16_t pkey = PKEY_NONE;
    enum status status = read_subject(exchange, &pkey);

    if (status == STATUS_OK)
        status = apply_edit(&edit, pkey, change);
    pkey_table_free(&edit.table);
    ports_free(&edit.ports);
    return status;
}

#define EDIT_HANDLER(name, change)                                                                 \
    static enum status name(struct exchange *exchange)                                             \
    {                                                                                              \
        return edit_pkey(exchange, change);                                                        \
    }

EDIT_HANDLER(post_pkey, join)
EDIT_HANDLER(post_guids, join_guids)
EDIT_HANDLER(put_guids, replace_guids)
EDIT_HANDLER(post_hosts, join_hosts)
EDIT_HANDLER(delete_hosts, leave_hosts)
EDIT_HANDLER(delete_guids, leave_guids)
EDIT_HANDLER(post_removal, leave_guids_of_body)
EDIT_HANDLER(delete_pkey, dissolve)

#define PKEYS "/resources/pkeys"

const struct route ufm_pkey_routes[] = {
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, PKEYS, list_pkeys, NULL},
    {EVHTTP_REQ_POST, ROLE_ADMIN, PKEYS, post_guids, NULL},
    {EVHTTP_REQ_PUT, ROLE_ADMIN, PKEYS, put_guids, NULL},
    {EVHTTP_REQ_POST, ROLE_ADMIN, PKEYS "/add", post_pkey, NULL},
    {EVHTTP_REQ_POST, ROLE_ADMIN, PKEYS "/hosts", post_hosts, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, PKEYS "/{pkey}", get_pkey, NULL},
    {EVHTTP_REQ_DELETE, ROLE_ADMIN, PKEYS "/{pkey}", delete_pkey, NULL},
    {EVHTTP_REQ_DELETE, ROLE_ADMIN, PKEYS "/{pkey}/hosts/{hosts}", delete_hosts, NULL},
    {EVHTTP_REQ_DELETE, ROLE_ADMIN, PKEYS "/{pkey}/guids/{guids}", delete_guids, NULL},
    {EVHTTP_REQ_PUT, ROLE_ADMIN, PKEYS "/{pkey}/sharp-reservation", put_sharp_switch, NULL},
    {EVHTTP_REQ_POST, ROLE_ADMIN, "/actions/remove_guids_from_pkey", post_removal, NULL},
    {0},
};
