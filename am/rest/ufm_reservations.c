/* UFM's routes under /app: its version, and SHARP reservations. */
#include <ctype.h>

#include "am/core/core.h"
#include "am/rest/route.h"
#include "am/rest/ufm_input.h"
#include "common/log.h"
#include "common/number.h"

enum {
    MAX_TREES = 100000000
};

static enum status get_version(struct exchange *exchange)
{
    exchange->reply = json_object_new_object();
    json_put_text(exchange->reply, "ufm_release_version", PACKAGE_NAME " " PACKAGE_VERSION);
    json_put_text(exchange->reply, "sharp_version", PACKAGE_NAME " " PACKAGE_VERSION);
    return STATUS_OK;
}

static void put_reservation(json_object *reply, const char *id, uint16_t pkey, json_object *guids)
{
    json_object *entry = json_object_new_object();
    char name[PKEY_TEXT_SIZE];

    json_put_text(entry, "pkey", pkey_format(pkey ? pkey : PKEY_DEFAULT, name));
    json_put(entry, "guids", guids);
    json_put(reply, id, entry);
}

static json_object *ports_of_hosts(const struct fabric *fabric, const struct strlist *hosts)
{
    json_object *guids = json_object_new_array();

    for (size_t i = 0; i < hosts->count; i++) {
        uint32_t host = fabric_find_host(fabric, hosts->items[i]);
        for (uint32_t j = 0; host != FABRIC_NONE && j < fabric->hosts[host].adapter_count; j++)
            json_push(guids, json_new_guid(fabric->adapters[fabric->hosts[host].rails[j]].guid));
    }
    return guids;
}

/* Those that driver ufm has made in UFM. */
static void put_those_in_ufm(json_object *reply, const struct core *core, const char *wanted)
{
    CORE_EACH_GRANT(core, grant) {
        uint16_t pkey;
        const char *id = core_driver(core)->reservation(&grant->shared, &pkey);
        if (id && grant->state == GRANT_LIVE && (!wanted || !strcmp(wanted, id)))
            put_reservation(reply, id, pkey,
                            ports_of_hosts(core_fabric(core), &grant->shared.placement->hosts));
    }
}

static void put_our_own(json_object *reply, const struct tenancy *tenancy, const char *wanted)
{
    for (const struct reservation *at = tenancy->reservations; at; at = at->hh.next)
        if (!wanted || !strcmp(wanted, at->id))
            put_reservation(reply, at->id, at->pkey, reservation_guids_json(at));
}

static enum status get_reservations(struct exchange *exchange)
{
    const char *wanted = exchange->captures[0];

    exchange->reply = json_object_new_object();
    if (core_settings(exchange->core)->driver == DRIVER_UFM)
        put_those_in_ufm(exchange->reply, exchange->core, wanted);
    else
        put_our_own(exchange->reply, core_tenancy(exchange->core), wanted);
    if (wanted && json_is_whole(exchange->reply) && !ufm_member(exchange->reply, wanted))
        return reject(exchange, STATUS_NOT_FOUND, "there is no reservation of that app_id");
    return STATUS_OK;
}

static int end_reservation(struct exchange *exchange, struct reservation *reservation)
{
    char id[sizeof reservation->id];

    memcpy(id, reservation->id, sizeof id);
    if (core_remove_reservation(exchange->core, reservation, &exchange->error) < 0)
        return -1;
    log_info("reservation %s is deleted", id);
    return 0;
}

static enum status delete_reservation(struct exchange *exchange)
{
    struct reservation *reservation =
        reservation_find(core_tenancy(exchange->core), exchange->captures[0]);

    if (!reservation)
        return reject(exchange, STATUS_NOT_FOUND, "there is no reservation of that app_id");
    return end_reservation(exchange, reservation) < 0 ? STATUS_UNAVAILABLE : STATUS_NO_CONTENT;
}

static int read_id(json_object *body, const char **id, struct error *error)
{
    json_object *member = ufm_member(body, "app_id");

    *id = json_object_is_type(member, json_type_int) ? json_object_get_string(member)
                                                     : json_as_text(member);
    if (!*id || !**id || strlen(*id) > RESERVATION_MAX_ID || !text_is_utf8(*id, strlen(*id)))
        return fail(error, "\"app_id\" must be a text of 1 to %d bytes", RESERVATION_MAX_ID);
    for (const char *at = *id; *at; at++)
        if (iscntrl((unsigned char)*at))
            return fail(error, "\"app_id\" must have no control characters");
    return 0;
}

/* A virtual port stands for its physical one. Ports that are absent may be down, and are kept. */
static int resolve_ports(struct port_list *ports, const struct fabric *fabric, struct error *error)
{
    bool any_is_known = false;

    for (size_t i = 0; i < ports->count; i++) {
        uint32_t port = fabric_find_adapter(fabric, ports->guids[i]);
        if (port != FABRIC_NONE)
            ports->guids[i] = fabric->adapters[port].guid;
        any_is_known |= port != FABRIC_NONE;
    }
    if (any_is_known)
        return 0;
    for (size_t i = 0; i < ports->count; i++) {
        char text[sizeof "0x0123456789abcdef"];
        snprintf(text, sizeof text, GUID_FORMAT, ports->guids[i]);
        if (strlist_add(&ports->unknown_hosts, text) < 0)
            return fail_memory(error);
    }
    return ports_fail_for_unknown(ports, error);
}

static int read_terms(struct exchange *exchange, struct reservation_terms *terms,
                      struct port_list *ports)
{
    json_object *body = exchange->body, *guids = ufm_member(body, "guids");
    json_object *hosts = ufm_member(body, ufm_member(body, "nodes") ? "nodes" : "hosts_names");
    struct error *error = &exchange->error;
    bool partial_will_do = true;

    *terms = (struct reservation_terms){.pkey = PKEY_DEFAULT};
    if (read_id(body, &terms->id, error) < 0 || ufm_read_pkey(body, &terms->pkey, error) < 0 ||
        ufm_read_int(body, "app_resources_limit", -1, MAX_TREES, &terms->max_trees, error) < 0 ||
        ufm_read_bool(exchange->target.query, "partially_alloc", &partial_will_do, error) < 0 ||
        (hosts && ports_add_hosts(ports, core_fabric(exchange->core), hosts, error) < 0) ||
        (guids && ports_add_guids(ports, guids, error) < 0))
        return -1;
    if (ports->count == 0)
        return fail(error, "a reservation needs \"hosts_names\", or one or more \"guids\"");
    if (resolve_ports(ports, core_fabric(exchange->core), error) < 0)
        return -1;
    if (ports->unknown_hosts.count && !partial_will_do)
        return ports_fail_for_unknown(ports, error);
    terms->guids = ports->guids;
    terms->guid_count = ports->count;
    return 0;
}

static enum status reject_overlap(struct exchange *exchange, const struct reservation_terms *terms)
{
    const struct fabric *fabric = core_fabric(exchange->core);
    const struct reservation *other;
    struct buffer list = {0};
    uint32_t named = FABRIC_NONE;

    for (size_t i = 0; i < terms->guid_count && list.length < sizeof exchange->error.text; i++) {
        uint32_t port = fabric_find_adapter(fabric, terms->guids[i]);
        uint32_t host = port == FABRIC_NONE ? FABRIC_NONE : fabric->adapters[port].host;
        other = reservation_of_port(core_tenancy(exchange->core), terms->guids[i]);
        if (!other || !strcmp(other->id, terms->id) || (host != FABRIC_NONE && host == named))
            continue;
        buffer_printf(&list, "%s", list.length ? ", " : "");
        if ((named = host) == FABRIC_NONE)
            buffer_printf(&list, "port " GUID_FORMAT " by %s", terms->guids[i], other->id);
        else
            buffer_printf(&list, "%s by %s", fabric->hosts[host].name, other->id);
    }
    error_format(&exchange->error, "reserved already: %s", buffer_text(&list));
    buffer_free(&list);
    return STATUS_BAD_REQUEST;
}

static enum status reserve(struct exchange *exchange, const struct reservation_terms *terms)
{
    const struct tenancy *tenancy = core_tenancy(exchange->core);

    for (size_t i = 0; i < terms->guid_count; i++) {
        struct reservation *other = reservation_of_port(tenancy, terms->guids[i]);
        if (!other || !strcmp(other->id, terms->id))
            continue;
        if (!core_am_settings(exchange->core)->reservation_force_guid_assignment)
            return reject_overlap(exchange, terms);
        if (end_reservation(exchange, other) < 0)
            return STATUS_UNAVAILABLE;
    }
    if (core_put_reservation(exchange->core, terms, &exchange->error) < 0)
        return STATUS_UNAVAILABLE;
    const struct reservation *made = reservation_find(tenancy, terms->id);
    log_info("reservation %s has %zu ports", made->id, made->port_count);
    return STATUS_ACCEPTED;
}

static enum status post_reservation(struct exchange *exchange)
{
    struct reservation_terms terms;
    struct port_list ports = {0};
    enum status status =
        read_terms(exchange, &terms, &ports) < 0 ? STATUS_BAD_REQUEST : reserve(exchange, &terms);

    if (status == STATUS_ACCEPTED) {
        exchange->reply = json_object_new_object();
        json_put_text(exchange->reply, "app_id", terms.id);
        if (ports_put_unknown(&ports, exchange->reply))
            status = STATUS_PARTIAL;
    }
    if (status >= STATUS_BAD_REQUEST)
        core_count_denied_reservation(exchange->core);
    ports_free(&ports);
    return status;
}

const struct route ufm_reservation_routes[] = {
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/app/ufm_version", get_version, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/app/sharp/resources", get_reservations, NULL},
    {EVHTTP_REQ_POST, ROLE_ADMIN, "/app/sharp/resources", post_reservation, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/app/sharp/resources/{id}", get_reservations, NULL},
    {EVHTTP_REQ_DELETE, ROLE_ADMIN, "/app/sharp/resources/{id}", delete_reservation, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/app/sharp/allocate_resources", get_reservations, NULL},
    {EVHTTP_REQ_POST, ROLE_ADMIN, "/app/sharp/allocate_resources", post_reservation, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/app/sharp/allocate_resources/{id}", get_reservations, NULL},
    {EVHTTP_REQ_DELETE, ROLE_ADMIN, "/app/sharp/allocate_resources/{id}", delete_reservation, NULL},
    {0},
};
