#include "model/policy/reservations.h"

#include <stdlib.h>

#include "common/number.h"

bool reservations_apply(const struct settings *settings)
{
    return settings->reservation_mode && settings->driver != DRIVER_UFM;
}

struct reservation *reservation_find(const struct tenancy *tenancy, const char *id)
{
    struct reservation *reservation;

    HASH_FIND_STR(tenancy->reservations, id, reservation);
    return reservation;
}

struct reservation *reservation_of_port(const struct tenancy *tenancy, uint64_t port_guid)
{
    struct reserved_port *port;

    HASH_FIND(hh, tenancy->reserved_ports, &port_guid, sizeof port_guid, port);
    if (!port)
        return NULL;
    return port->reservation;
}

void reservation_remove(struct tenancy *tenancy, struct reservation *reservation)
{
    for (size_t i = 0; i < reservation->port_count && tenancy->reserved_ports; i++)
        HASH_DEL(tenancy->reserved_ports, &reservation->ports[i]);
    HASH_DEL(tenancy->reservations, reservation);
    free(reservation);
}

static int compare_ports(const void *left, const void *right)
{
    const struct reserved_port *a = left, *b = right;

    return (a->guid > b->guid) - (a->guid < b->guid);
}

/* Copies the GUIDs, without duplicates, and indexes them. Returns -1 when out of memory. */
static int add_ports(struct tenancy *tenancy, struct reservation *reservation,
                     const struct reservation_terms *terms)
{
    struct reserved_port *ports = reservation->ports;

    for (size_t i = 0; i < terms->guid_count; i++)
        ports[i].guid = terms->guids[i];
    qsort(ports, terms->guid_count, sizeof *ports, compare_ports);
    for (size_t i = 0; i < terms->guid_count; i++) {
        struct reserved_port *port = &ports[reservation->port_count];

        /* The array is compacted in place: port[-1] is the last port that was kept. */
        if (reservation->port_count > 0 && port[-1].guid == ports[i].guid)
            continue;
        *port = (struct reserved_port){.guid = ports[i].guid, .reservation = reservation};
        HASH_ADD(hh, tenancy->reserved_ports, guid, sizeof port->guid, port);
        if (!port->hh.tbl) /* This is how uthash reports that it is out of memory. */
            return -1;
        reservation->port_count++;
    }
    return 0;
}

int reservation_put(struct tenancy *tenancy, const struct reservation_terms *terms,
                    struct error *error)
{
    struct reservation *old = reservation_find(tenancy, terms->id);

    if (!*terms->id || strlen(terms->id) > RESERVATION_MAX_ID)
        return fail(error, "a reservation's id has 1 to %d bytes", RESERVATION_MAX_ID);
    for (size_t i = 0; i < terms->guid_count; i++) {
        const struct reservation *other = reservation_of_port(tenancy, terms->guids[i]);
        if (other && other != old)
            return fail(error, "port " GUID_FORMAT " is in reservation %s", terms->guids[i],
                        other->id);
    }

    struct reservation *fresh = calloc(1, sizeof *fresh + terms->guid_count * sizeof *fresh->ports);
    if (!fresh)
        return fail_memory(error);
    snprintf(fresh->id, sizeof fresh->id, "%s", terms->id);
    fresh->pkey = terms->pkey;
    if (terms->max_trees > 0)
        fresh->max_trees = terms->max_trees;

    /* Add the new reservation before removing the old one, so that a failure changes nothing. */
    HASH_ADD_STR(tenancy->reservations, id, fresh);
    if (!fresh->hh.tbl) {
        free(fresh);
        return fail_memory(error);
    }
    if (add_ports(tenancy, fresh, terms) < 0) {
        reservation_remove(tenancy, fresh);
        return fail_memory(error);
    }
    if (old)
        reservation_remove(tenancy, old);
    return 0;
}

bool reservation_carries(const struct tenancy *tenancy, const struct reservation *reservation,
                         const struct tree *tree)
{
    for (uint32_t i = 0; i < tree->member_count; i++)
        if (reservation_of_port(tenancy, tree->members[i].guid) == reservation)
            return true;
    return false;
}

json_object *reservation_guids_json(const struct reservation *reservation)
{
    json_object *guids = json_object_new_array();

    for (size_t i = 0; i < reservation->port_count; i++)
        json_push(guids, json_new_guid(reservation->ports[i].guid));
    return guids;
}
