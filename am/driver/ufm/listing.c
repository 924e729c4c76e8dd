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
    if (!list && entry->pkey)
        return fail(error, "PKey 0x%04x comes without \"guids\", its members", entry->pkey);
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
    if (kind == LISTING_RESERVATIONS &&
        pkey_parse(json_get_text(value, "pkey", ""), &entry->within_pkey) &&
        entry->within_pkey == PKEY_DEFAULT)
        entry->within_pkey = 0;
    entry->name = strdup(kind == LISTING_PKEYS ? json_get_text(value, "partition", "") : key);
    entry->sharp_off = says_off(json_object_object_get(value, "sharp_enabled"));
    return entry->name ? read_ports(value, entry, error) : fail_memory(error);
}

static const char *skip_space(const char *at, const char *end)
{
    while (at < end && *at && strchr(" \t\r\n", *at))
        at++;
    return at;
}

/* Takes that character if it comes next. */
static bool take(const char **at, const char *end, char character)
{
    *at = skip_space(*at, end);
    if (*at == end || **at != character)
        return false;
    (*at)++;
    return true;
}

static json_object *take_value(json_tokener *tokener, const char **at, const char *end)
{
    json_tokener_reset(tokener);
    json_object *value = json_tokener_parse_ex(tokener, *at, (int)(end - *at));

    *at += json_tokener_get_parse_end(tokener);
    return value;
}

typedef int member_fn(struct listing *listing, const char *key, json_object *value,
                      struct error *error);

/*
 * Parses the object one member at a time. As a whole, the list of a large fabric would take over
 * 100 MB in json-c. An empty array counts as an empty object.
 */
static int each_member(const char *at, const char *end, member_fn *read, struct listing *listing,
                       struct error *error)
{
    bool is_array = take(&at, end, '[');
    json_tokener *tokener = json_tokener_new();
    int result = tokener ? 0 : fail_memory(error);
    bool is_sound = is_array ? take(&at, end, ']') : take(&at, end, '{');

    for (bool more = is_sound && !is_array && !take(&at, end, '}'); more && result == 0;) {
        json_object *key = take_value(tokener, &at, end);
        json_object *value =
            json_as_text(key) && take(&at, end, ':') ? take_value(tokener, &at, end) : NULL;
        if (value)
            result = read(listing, json_as_text(key), value, error);
        more = value && take(&at, end, ',');
        is_sound = more || (value && take(&at, end, '}'));
        json_object_put(key);
        json_object_put(value);
    }
    if (tokener)
        json_tokener_free(tokener);
    if (result == 0 && (!is_sound || skip_space(at, end) != end))
        return fail(error, "it is not a JSON object of objects");
    return result;
}

static int add_entry(struct listing *listing, const char *key, json_object *value,
                     struct error *error)
{
    struct listed *entries = reallocarray(listing->entries, listing->count + 1, sizeof *entries);

    if (!entries)
        return fail_memory(error);
    listing->entries = entries;
    entries[listing->count] = (struct listed){0};
    return read_entry(listing->kind, key, value, &entries[listing->count++], error);
}

static int compare_owners(const void *a, const void *b)
{
    const struct port_owner *one = a, *other = b;

    if (one->guid != other->guid)
        return one->guid > other->guid ? 1 : -1;
    return (one->entry > other->entry) - (one->entry < other->entry);
}

static int index_ports(struct listing *listing, struct error *error)
{
    size_t total = 0;

    if (listing->count)
        qsort(listing->entries, listing->count, sizeof *listing->entries, compare_entries);
    for (size_t i = 0; i < listing->count; i++)
        total += listing->entries[i].port_count;
    if (!(listing->owners = calloc(total + 1, sizeof *listing->owners)))
        return fail_memory(error);
    for (size_t i = 0; i < listing->count; i++)
        for (size_t j = 0; j < listing->entries[i].port_count; j++)
            listing->owners[listing->owner_count++] =
                (struct port_owner){listing->entries[i].ports[j].guid, i};
    qsort(listing->owners, total, sizeof *listing->owners, compare_owners);
    return 0;
}

size_t listing_find_owner(const struct listing *listing, uint64_t guid, size_t from)
{
    size_t low = 0, high = listing->owner_count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_owners(&listing->owners[middle], &(struct port_owner){guid, from}) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < listing->owner_count && listing->owners[low].guid == guid
               ? listing->owners[low].entry
               : listing->count;
}

int listing_parse(enum listing_kind kind, const char *text, size_t length, struct listing *listing,
                  struct error *error)
{
    *listing = (struct listing){.kind = kind};
    if (each_member(text, text + length, add_entry, listing, error) == 0 &&
        index_ports(listing, error) == 0)
        return 0;
    listing_free(listing);
    return fail(error, "UFM's list of %s is not understood: %s",
                kind == LISTING_PKEYS ? "PKeys" : "reservations", error->text);
}

static int add_state(struct listing *listing, const char *key, json_object *value,
                     struct error *error)
{
    uint16_t pkey;

    if (!pkey_parse(key, &pkey))
        return fail(error, "a key is not a PKey");
    for (size_t i = 0; i < listing->count; i++)
        if (listing->entries[i].pkey == pkey)
            listing->entries[i].sharp_off |=
                says_off(json_object_object_get(value, "sharp_enabled"));
    return 0;
}

int listing_add_states(struct listing *listing, const char *text, size_t length,
                       struct error *error)
{
    const char *at = text;

    /* A UFM that does not know the question lists the bare PKeys. */
    if (take(&at, text + length, '[') ||
        each_member(text, text + length, add_state, listing, error) == 0)
        return 0;
    return fail(error, "UFM's list of PKeys is not understood: %s", error->text);
}

/* NOLINTNEXTLINE(misc-no-recursion): a mirror has none of its own */
void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->entries[i].name);
        free(listing->entries[i].ports);
    }
    free(listing->entries);
    free(listing->owners);
    if (listing->mirror)
        listing_free(listing->mirror);
    free(listing->mirror);
    *listing = (struct listing){.kind = listing->kind};
}
