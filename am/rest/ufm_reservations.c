/* UFM's routes under /app: its version, and SHARP reservations. */
#include <ctype.h>

#include "am/rest/route.h"
#include "am/rest/ufm_input.h"
#include "am/tenancy/keeper.h"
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

static void put_reservation(json_object *reply, const struct reservation *reservation)
{
    json_object *entry = json_object_new_object();
    char pkey[PKEY_TEXT_SIZE];

    json_put_text(entry, "pkey", pkey_format(reservation->pkey, pkey));
    json_put(entry, "guids", reservation_guids_json(reservation));
    json_put(reply, reservation->id, entry);
}

static enum status list_reservations(struct exchange *exchange)
{
    exchange->reply = json_object_new_object();
    for (struct reservation *at = exchange->core->tenancy->reservations; at; at = at->hh.next)
        put_reservation(exchange->reply, at);
    return STATUS_OK;
}

static struct reservation *named_reservation(struct exchange *exchange)
{
    error_format(&exchange->error, "there is no reservation of that app_id");
    return reservation_find(exchange->core->tenancy, exchange->captures[0]);
}

static enum status get_reservation(struct exchange *exchange)
{
    const struct reservation *reservation = named_reservation(exchange);

    if (!reservation)
        return STATUS_NOT_FOUND;
    put_reservation(exchange->reply = json_object_new_object(), reservation);
    return STATUS_OK;
}

static int end_reservation(struct exchange *exchange, struct reservation *reservation)
{
    char id[sizeof reservation->id];

    memcpy(id, reservation->id, sizeof id);
    if (keeper_remove_reservation(keeper_of(exchange->daemon), reservation, &exchange->error) < 0)
        return -1;
    log_info("reservation %s is deleted", id);
    return 0;
}

static enum status delete_reservation(struct exchange *exchange)
{
    struct reservation *reservation = named_reservation(exchange);

    if (!reservation)
        return STATUS_NOT_FOUND;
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
        (hosts && ports_add_hosts(ports, exchange->core->fabric, hosts, error) < 0) ||
        (guids && ports_add_guids(ports, guids, error) < 0))
        return -1;
    if (ports->count == 0)
        return fail(error, "\"hosts_names\" is missing");
    if (ports->unknown_hosts.count && !partial_will_do)
        return ports_fail_for_unknown(ports, error);
    terms->guids = ports->guids;
    terms->guid_count = ports->count;
    return 0;
}

static enum status reject_overlap(struct exchange *exchange, const struct reservation_terms *terms)
{
    const struct fabric *fabric = exchange->core->fabric;
    const struct reservation *other;
    struct buffer list = {0};
    uint32_t named = FABRIC_NONE;

    for (size_t i = 0; i < terms->guid_count && list.length < sizeof exchange->error.text; i++) {
        uint32_t port = fabric_find_adapter(fabric, terms->guids[i]);
        uint32_t host = port == FABRIC_NONE ? FABRIC_NONE : fabric->adapters[port].host;
        other = reservation_of_port(exchange->core->tenancy, terms->guids[i]);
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
    const struct tenancy *tenancy = exchange->core->tenancy;

    for (size_t i = 0; i < terms->guid_count; i++) {
        struct reservation *other = reservation_of_port(tenancy, terms->guids[i]);
        if (!other || !strcmp(other->id, terms->id))
            continue;
        if (!tenancy->settings->reservation_force_guid_assignment)
            return reject_overlap(exchange, terms);
        if (end_reservation(exchange, other) < 0)
            return STATUS_UNAVAILABLE;
    }
    if (keeper_put_reservation(keeper_of(exchange->daemon), terms, &exchange->error) < 0)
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
    ports_free(&ports);
    return status;
}

const struct route ufm_reservation_routes[] = {
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/app/ufm_version", get_version, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/app/sharp/resources", list_reservations, NULL},
    {EVHTTP_REQ_POST, ROLE_ADMIN, "/app/sharp/resources", post_reservation, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/app/sharp/resources/{id}", get_reservation, NULL},
    {EVHTTP_REQ_DELETE, ROLE_ADMIN, "/app/sharp/resources/{id}", delete_reservation, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/app/sharp/allocate_resources", list_reservations, NULL},
    {EVHTTP_REQ_POST, ROLE_ADMIN, "/app/sharp/allocate_resources", post_reservation, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/app/sharp/allocate_resources/{id}", get_reservation, NULL},
    {EVHTTP_REQ_DELETE, ROLE_ADMIN, "/app/sharp/allocate_resources/{id}", delete_reservation, NULL},
    {0},
};
