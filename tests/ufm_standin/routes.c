#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "tests/ufm_standin/standin.h"

static json_object *part(json_object *state, const char *name)
{
    if (!json_get(state, name, json_type_object))
        json_put(state, name, json_object_new_object());
    return json_get(state, name, json_type_object);
}

static bool quirk(json_object *state, const char *word)
{
    return json_get_bool(part(state, "quirks"), word);
}

static struct answer refuse(int status, const char *why)
{
    json_object *body = json_object_new_object();

    json_put_text(body, "error", why);
    return (struct answer){status, body};
}

static unsigned long long guid_at(json_object *list, size_t index)
{
    json_object *item = json_object_array_get_idx(list, index);

    return strtoull(json_get_text(item, "guid", json_object_get_string(item)), NULL, 16);
}

/* The length of the list, if it is not there. */
static size_t find_guid(json_object *list, unsigned long long guid)
{
    size_t index = 0;

    while (index < json_length(list) && guid_at(list, index) != guid)
        index++;
    return index;
}

static const char *overlapping(json_object *reservations, json_object *guids)
{
    for (struct lh_entry *at = lh_table_head(json_object_get_object(reservations)); at;
         at = lh_entry_next(at)) {
        json_object *held = json_get(lh_entry_v(at), "guids", json_type_array);
        for (size_t i = 0; i < json_length(guids); i++)
            if (find_guid(held, guid_at(guids, i)) < json_length(held))
                return lh_entry_k(at);
    }
    return NULL;
}

/* Returns how many of the hosts are unknown. */
static size_t add_guids_of(json_object *state, const char *names, json_object *guids)
{
    struct strlist hosts = {0};
    size_t unknown = 0;

    hostlist_expand(names, &hosts, NULL);
    for (size_t i = 0; i < hosts.count; i++) {
        json_object *ports = json_get(part(state, "hosts"), hosts.items[i], json_type_array);
        unknown += !ports;
        for (size_t j = 0; j < json_length(ports); j++)
            json_push(guids, json_object_get(json_object_array_get_idx(ports, j)));
    }
    strlist_free(&hosts);
    return unknown;
}

static struct answer reserve(json_object *state, const char *query, json_object *body)
{
    json_object *all = part(state, "reservations"), *entry = json_object_new_object();
    json_object *guids = json_object_new_array();
    const char *id = json_get_text(body, "app_id", NULL), *other;
    size_t unknown = add_guids_of(state, json_get_text(body, "hosts_names", ""), guids);
    bool partly = !strstr(query, "partially_alloc=false") || quirk(state, "always_partial");
    struct answer answer = {unknown ? 206 : 202, NULL};

    json_put_text(entry, "pkey", json_get_text(body, "pkey", "0x7fff"));
    json_put(entry, "guids", guids);
    while (quirk(state, "force_assignment") && (other = overlapping(all, guids)))
        json_object_object_del(all, other);
    if (!id || !json_length(guids) || (unknown && !partly))
        answer = refuse(400, "no app_id, or unknown hosts");
    else if (json_object_object_get(all, id) ||
             (!quirk(state, "trusting") && overlapping(all, guids)))
        answer = refuse(400, "already allocated");
    else if (!quirk(state, "auto_by_pkeys"))
        json_put(all, id, json_object_get(entry));
    json_object_put(entry);
    return answer;
}

static struct answer delete_entry(json_object *all, const char *key, bool ignored, int status)
{
    if (!json_object_object_get(all, key))
        return refuse(404, "not found");
    if (!ignored)
        json_object_object_del(all, key);
    return (struct answer){status, NULL};
}

static struct answer join_pkey(json_object *state, json_object *body)
{
    unsigned long pkey = strtoul(json_get_text(body, "pkey", "0"), NULL, 16);
    const char *name = json_get_text(body, "partition_name", NULL);
    json_object *guids = json_get(body, "guids", json_type_array);
    char key[32];

    if (!pkey || pkey >= 0x7fff || !json_length(guids) || (name && quirk(state, "no_names")))
        return refuse(400, "bad pkey, no guids, or an unknown attribute");
    snprintf(key, sizeof key, "0x%lx", pkey);
    json_object *entry = part(part(state, "pkeys"), key);
    if (!json_object_object_length(entry)) {
        json_put_text(entry, "partition", name && !quirk(state, "ignores_names") ? name : "api");
        json_put_bool(entry, "sharp_enabled", !quirk(state, "sharp_off"));
        json_put(entry, "guids", json_object_new_array());
        json_put_int(entry, "made_ms", clock_wall_us() / 1000);
    }
    json_object *members = json_get(entry, "guids", json_type_array);
    for (size_t i = 0; i < json_length(guids); i++) {
        if (find_guid(members, guid_at(guids, i)) < json_length(members))
            continue;
        json_object *member = json_object_new_object();
        snprintf(key, sizeof key, "%016llx", guid_at(guids, i));
        json_put_text(member, "guid", key);
        json_put_text(member, "membership", json_get_text(body, "membership", "full"));
        json_put_bool(member, "index0", json_get_bool(body, "index0"));
        json_push(members, member);
    }
    return (struct answer){200, NULL};
}

static char *after(char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static struct answer change_pkey(json_object *state, const char *method, char *path,
                                 json_object *body)
{
    char key[32], *guids;

    snprintf(key, sizeof key, "0x%lx", strtoul(path, &path, 16));
    json_object *entry = json_get(part(state, "pkeys"), key, json_type_object);
    json_object *members = json_get(entry, "guids", json_type_array);
    if (!strcmp(method, "DELETE") && !*path)
        return delete_entry(part(state, "pkeys"), key, false, 200);
    if (entry && !strcmp(method, "PUT") && !strcmp(path, "/sharp-reservation")) {
        json_put_bool(entry, "sharp_enabled", json_has_text(body, "action", "enable"));
        return (struct answer){200, NULL};
    }
    if (!entry || strcmp(method, "DELETE") || !(guids = after(path, "/guids/")))
        return refuse(404, "not found");
    for (char *guid; (guid = strsep(&guids, ","));) {
        size_t index = find_guid(members, strtoull(guid, NULL, 16));
        if (index < json_length(members))
            json_object_array_del_idx(members, index, 1);
    }
    return (struct answer){200, NULL};
}

/* With reservation_auto_by_pkeys, each PKey that has SHARP on becomes a reservation, a little late.
 */
static json_object *list_reservations(json_object *state)
{
    int64_t latest = clock_wall_us() / 1000 - json_get_int(part(state, "quirks"), "mirror_ms", 0);
    json_object *list = json_object_new_object();

    json_object_object_foreach(part(state, "reservations"), id, reservation)
        json_put(list, id, json_object_get(reservation));
    json_object_object_foreach(part(state, "pkeys"), key, pkey) {
        json_object *members = json_get(pkey, "guids", json_type_array);
        if (!quirk(state, "auto_by_pkeys") || !json_get_bool(pkey, "sharp_enabled") ||
            !strcmp(key, "0x7fff") || json_get_int(pkey, "made_ms", 0) > latest)
            continue;
        json_object *entry = json_object_new_object(), *guids = json_object_new_array();
        for (size_t i = 0; i < json_length(members); i++)
            if (!json_has_text(json_object_array_get_idx(members, i), "membership", "limited"))
                json_push(guids, json_new_guid(guid_at(members, i)));
        json_put_text(entry, "pkey", key);
        json_put(entry, "guids", guids);
        json_put(list, key, entry);
    }
    return list;
}

/* As UFM is known to do, it gives the members only if nothing else is asked for. */
static json_object *list_pkeys(json_object *state, const char *query)
{
    bool with_members = !strcmp(query, "guids_data=true") && !quirk(state, "no_members");
    json_object *list = json_object_new_object();

    json_object_object_foreach(part(state, "pkeys"), key, pkey) {
        json_object *entry = json_object_new_object();
        json_object_object_foreach(pkey, name, value)
            if (!strcmp(name, "partition") ||
                !strcmp(name, with_members ? "guids" : "sharp_enabled"))
                json_put(entry, name, json_object_get(value));
        json_put(list, key, entry);
    }
    return list;
}

struct answer route(json_object *state, const char *method, char *path, json_object *body)
{
    char *query = path, *rest;
    bool is_get = !strcmp(method, "GET"), is_post = !strcmp(method, "POST");

    strsep(&query, "?");
    if (is_get && !strcmp(path, "/app/sharp/allocate_resources"))
        return (struct answer){200, list_reservations(state)};
    if (quirk(state, "withdrawn") && after(path, "/app/sharp/resources"))
        return refuse(is_post ? 404 : 405, "no such route");
    if (is_post && !strcmp(path, "/app/sharp/resources"))
        return reserve(state, query ? query : "", body);
    if (!strcmp(method, "DELETE") && (rest = after(path, "/app/sharp/resources/")))
        return delete_entry(part(state, "reservations"), rest, quirk(state, "auto_by_pkeys"), 204);
    if (is_get && (!strcmp(path, "/resources/ports") || !strcmp(path, "/resources/links")))
        return (struct answer){
            200, json_object_get(json_get(state, after(path, "/resources/"), json_type_array))};
    if (is_get && !strcmp(path, "/resources/pkeys") && query)
        return (struct answer){200, list_pkeys(state, query)};
    if (is_post && !strcmp(path, "/resources/pkeys/"))
        return join_pkey(state, body);
    if ((rest = after(path, "/resources/pkeys/")))
        return change_pkey(state, method, rest, body);
    return refuse(404, "no such route");
}
