#include "am/driver/ufm/listing.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/json.h"
#include "common/number.h"

static int compare_ports(const void *a, const void *b)
{
    const struct listed_port *one = a, *other = b;

    return (one->guid > other->guid) - (one->guid < other->guid);
}

static int compare_entries(const void *a, const void *b)
{
    const struct listed *one = a, *other = b;

    return one->pkey != other->pkey ? one->pkey - other->pkey : strcmp(one->name, other->name);
}

const struct listed_port *listed_find_port(const struct listed *entry, uint64_t guid)
{
    return bsearch(&(struct listed_port){.guid = guid}, entry->ports, entry->port_count,
                   sizeof *entry->ports, compare_ports);
}

static void sort_ports(struct listed *entry)
{
    size_t kept = 0;

    qsort(entry->ports, entry->port_count, sizeof *entry->ports, compare_ports);
    for (size_t i = 0; i < entry->port_count; i++) {
        if (kept && entry->ports[kept - 1].guid == entry->ports[i].guid)
            entry->ports[kept - 1].full |= entry->ports[i].full;
        else
            entry->ports[kept++] = entry->ports[i];
    }
    entry->port_count = kept;
}

/* A PKey's member that cannot be read may be one of the job's, so that fails. */
static int read_ports(json_object *value, struct listed *entry, struct error *error)
{
    json_object *list = json_get(value, "guids", json_type_array);
    size_t count = json_length(list);

    if (!list && json_object_object_get(value, "guids"))
        return fail(error, "\"guids\" is not a list");
    if (!(entry->ports = calloc(count + 1, sizeof *entry->ports)))
        return fail_memory(error);
    entry->empty = list && !count;
    for (size_t i = 0; i < count; i++) {
        json_object *item = json_object_array_get_idx(list, i);
        const char *guid = json_get_text(item, "guid", json_as_text(item));
        struct listed_port *port = &entry->ports[entry->port_count];
        port->full = strcasecmp(json_get_text(item, "membership", "full"), "limited") != 0;
        if (guid && guid_parse(guid, &port->guid))
            entry->port_count++;
        else if (entry->pkey)
            return fail(error, "a member of PKey 0x%04x has no GUID", entry->pkey);
    }
    sort_ports(entry);
    return 0;
}

static bool says_off(json_object *value)
{
    bool on = true;

    return value && boolean_parse(json_object_get_string(value), &on) && !on;
}

static int read_entry(enum listing_kind kind, const char *key, json_object *value,
                      struct listed *entry, struct error *error)
{
    if (!json_object_is_type(value, json_type_object))
        return fail(error, "an entry is not an object");
    if (kind == LISTING_PKEYS && !pkey_parse(key, &entry->pkey))
        return fail(error, "a key is not a PKey");
    entry->name = strdup(kind == LISTING_PKEYS ? json_get_text(value, "partition", "") : key);
    entry->sharp_off = says_off(json_object_object_get(value, "sharp_enabled"));
    return entry->name ? read_ports(value, entry, error) : fail_memory(error);
}

static int read_entries(json_object *all, struct listing *listing, struct error *error)
{
    struct json_object_iterator at = json_object_iter_begin(all), end = json_object_iter_end(all);

    listing->entries = calloc((size_t)json_object_object_length(all) + 1, sizeof *listing->entries);
    if (!listing->entries)
        return fail_memory(error);
    for (; !json_object_iter_equal(&at, &end); json_object_iter_next(&at))
        if (read_entry(listing->kind, json_object_iter_peek_name(&at),
                       json_object_iter_peek_value(&at), &listing->entries[listing->count++],
                       error) < 0)
            return -1;
    qsort(listing->entries, listing->count, sizeof *listing->entries, compare_entries);
    return 0;
}

static bool is_empty_list(const char *text, size_t length)
{
    const char *expected = "[]";

    for (size_t i = 0; i < length; i++) {
        if (*expected && text[i] == *expected)
            expected++;
        else if (!text[i] || !strchr(" \t\r\n", text[i]))
            return false;
    }
    return !*expected;
}

int listing_parse(enum listing_kind kind, const char *text, size_t length, struct listing *listing,
                  struct error *error)
{
    *listing = (struct listing){.kind = kind};
    if (is_empty_list(text, length))
        return 0;
    json_object *all = json_parse_object(text, length, error);
    int result = all ? read_entries(all, listing, error) : -1;
    json_object_put(all);
    if (result == 0)
        return 0;
    listing_free(listing);
    return fail(error, "UFM's list of %s is not understood: %s",
                kind == LISTING_PKEYS ? "PKeys" : "reservations", error->text);
}

void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->entries[i].name);
        free(listing->entries[i].ports);
    }
    free(listing->entries);
    *listing = (struct listing){.kind = listing->kind};
}
