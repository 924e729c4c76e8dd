/*
 * The cables come from /resources/ports, where each port has a "name" and a "peer" of the form
 * GUID_NUMBER. The aggregation nodes come from /resources/links, the only list that NVIDIA's own
 * clients show to have them. Neither list has device ids.
 */
#include "am/driver/ufm_fabric.h"

#include <stdlib.h>
#include <string.h>

#include "am/driver/ufm/http.h"
#include "common/number.h"
#include "model/fabric/rate.h"

enum {
    MAX_LIST_BYTES = 256 << 20, /* a port takes about 1 KiB */
    NAME_SIZE = 64,
};

struct ufm_fabric {
    struct event_base *base;
    struct ufm_http *http;
    /* Of the call in flight. */
    json_object *list;
    struct error problem;
};

static void take_list(void *context, const struct ufm_reply *reply)
{
    struct ufm_fabric *ufm = context;
    struct buffer text = {0};

    event_base_loopbreak(ufm->base);
    ufm->problem = reply->problem;
    if (reply->status != 200)
        return;
    /* The reply is a bare array, and the parser takes only objects. */
    buffer_printf(&text, "{\"list\":");
    buffer_append(&text, reply->body, reply->length);
    buffer_printf(&text, "}");
    json_object *whole = json_parse_object(buffer_text(&text), text.length, NULL);
    ufm->list = json_object_get(json_get(whole, "list", json_type_array));
    json_object_put(whole);
    buffer_free(&text);
    error_format(&ufm->problem, "UFM's list of ports or links is not a JSON array");
}

static void cancel(evutil_socket_t fd, short events, void *base)
{
    (void)fd, (void)events;
    event_base_loopbreak(base);
}

/* The caller puts the array. NULL on failure. */
static json_object *get_list(struct ufm_fabric *ufm, const char *path, const char *what,
                             int cancel_fd, struct error *error)
{
    const struct ufm_request request = {.method = "GET", .path = path, .what = what};
    struct event *watch = event_new(ufm->base, cancel_fd, EV_READ, cancel, ufm->base);

    if (!watch) {
        error_format(error, "out of memory");
        return NULL;
    }
    if (cancel_fd >= 0)
        event_add(watch, NULL);
    ufm->list = NULL;
    error_format(&ufm->problem, "cancelled");
    if (ufm_http_call(ufm->http, &request, take_list, ufm, &ufm->problem) == 0)
        event_base_dispatch(ufm->base);
    event_free(watch);
    if (!ufm->list)
        error_format(error, "%s", ufm->problem.text);
    return ufm->list;
}

static bool parse_name(const char *name, struct link_end *end)
{
    char copy[NAME_SIZE], *number = copy;
    int64_t port;

    snprintf(copy, sizeof copy, "%s", name);
    const char *guid = strsep(&number, "_");
    if (!number || !guid_parse(guid, &end->node_guid) ||
        !number_parse(number, 1, BUILDER_MAX_PORT, &port))
        return false;
    end->port = (uint8_t)port;
    return true;
}

static bool parse_end(json_object *port, struct link_end *end)
{
    if (!parse_name(json_get_text(port, "name", ""), end))
        return false;
    const char *description = json_get_text(port, "description", "");
    if (strstr(description, "Switch")) {
        end->kind = NODE_SWITCH;
        return true;
    }
    end->kind = NODE_ROUTER; /* or a gateway: neither is in any tree */
    if (strstr(description, "Computer"))
        end->kind = NODE_ADAPTER;
    if (!guid_parse(json_get_text(port, "guid", ""), &end->port_guid))
        return false;
    end->node_guid = end->port_guid;
    return true;
}

static bool names_aggregation_node(json_object *object, const char *key)
{
    return strstr(json_get_text(object, key, ""), AGGREGATION_NODE_DESCRIPTION) != NULL;
}

/* The active ports by name, without those of aggregation nodes. */
static json_object *index_ports(json_object *ports)
{
    json_object *index = json_object_new_object();

    for (size_t i = 0; i < json_length(ports); i++) {
        json_object *port = json_object_array_get_idx(ports, i);
        if (json_has_text(port, "logical_state", "Active") &&
            !names_aggregation_node(port, "node_description"))
            json_put(index, json_get_text(port, "name", ""), json_object_get(port));
    }
    return index;
}

/* While UFM takes in a change, a cable may show at one end only. It then counts as missing. */
static int add_port(json_object *index, const char *name, json_object *port,
                    struct builder *builder, struct error *error)
{
    json_object *peer = json_get(index, json_get_text(port, "peer", ""), json_type_object);
    struct link link = {.rate = rate_parse(json_get_text(port, "active_width", ""),
                                           json_get_text(port, "active_speed", ""))};
    char description[BUILDER_MAX_DESCRIPTION + 1];

    if (!peer || !json_has_text(peer, "peer", name))
        return 0;
    if (!parse_end(port, &link.near) || !parse_end(peer, &link.far))
        return builder_fail(builder, 0, error,
                            "a port or its peer has no guid, or no name of the form GUID_NUMBER");
    struct node node = {
        .guid = link.near.node_guid, .kind = link.near.kind, .description = description};
    snprintf(description, sizeof description, "%s", json_get_text(port, "node_description", ""));
    if (node.kind == NODE_SWITCH) {
        /* There the description is of the port, as "leaf1:7". */
        snprintf(description, sizeof description, "%s", json_get_text(port, "system_name", ""));
        guid_parse(json_get_text(port, "systemID", ""), &node.system_guid);
    }
    if (builder_add_node(builder, &node, error) < 0)
        return -1;
    return builder_add_link(builder, &link, error);
}

/* Whether the link is between an aggregation node and a switch, whose end is then filled in. */
static bool find_aggregating_port(json_object *link, struct link_end *end)
{
    char name[NAME_SIZE];

    if (names_aggregation_node(link, "destination_port_node_description"))
        snprintf(name, sizeof name, "%s_%s", json_get_text(link, "source_guid", ""),
                 json_get_text(link, "source_port", ""));
    else if (names_aggregation_node(link, "source_port_node_description"))
        snprintf(name, sizeof name, "%s_%s", json_get_text(link, "destination_guid", ""),
                 json_get_text(link, "destination_port", ""));
    else
        return false;
    return parse_name(name, end);
}

/* Gives the checked builder's switches their aggregation nodes. */
static int add_aggregation_nodes(json_object *links, struct builder *builder, struct error *error)
{
    uint8_t *ports = calloc(builder->node_count, 1);
    const size_t count = builder->node_count;
    char description[] = AGGREGATION_NODE_DESCRIPTION;
    int result = 0;

    if (!ports)
        return fail_memory(error);
    for (size_t i = 0; i < json_length(links); i++) {
        struct link_end end;
        if (!find_aggregating_port(json_object_array_get_idx(links, i), &end))
            continue;
        const struct node *node = builder_find_node(builder, end.node_guid);
        if (node && node->kind == NODE_SWITCH)
            ports[node - builder->nodes] = end.port;
    }
    for (size_t i = 0; i < count && result == 0; i++) {
        if (!ports[i])
            continue;
        /* UFM may give it its switch's GUID. Nothing uses it, so any that is unique will do. */
        const uint64_t guid = ~builder->nodes[i].guid;
        const struct node node = {.guid = guid, .kind = NODE_ADAPTER, .description = description};
        const struct link link = {
            .near = {.node_guid = builder->nodes[i].guid, .kind = NODE_SWITCH, .port = ports[i]},
            .far = {.node_guid = guid, .port_guid = guid, .kind = NODE_ADAPTER, .port = 1},
        };
        result = builder_add_node(builder, &node, error);
        if (result == 0)
            result = builder_add_cable(builder, &link, error);
    }
    free(ports);
    return result;
}

static int add_cables(json_object *index, struct builder *builder, struct error *error)
{
    if (!json_is_whole(index))
        return fail_memory(error);
    json_object_object_foreach(index, name, port) {
        if (add_port(index, name, port, builder, error) < 0)
            return -1;
    }
    if (!builder->link_count)
        return fail(error, "UFM lists no active cable");
    return builder_check(builder, error);
}

int ufm_fabric_read(struct ufm_fabric *ufm, int cancel_fd, struct builder *builder,
                    struct error *error)
{
    json_object *ports = get_list(ufm, "/resources/ports", "list the ports", cancel_fd, error);

    if (!ports)
        return -1;
    json_object *index = index_ports(ports);
    int result = add_cables(index, builder, error);
    json_object_put(index);
    json_object_put(ports);
    if (result < 0)
        return -1;

    json_object *links = get_list(ufm, "/resources/links", "list the links", cancel_fd, error);
    if (!links)
        return -1;
    /* It has just listed cables, so this would take every aggregation node away for no reason. */
    if (!json_length(links))
        result = fail(error, "UFM lists ports, but no links");
    else
        result = add_aggregation_nodes(links, builder, error);
    json_object_put(links);
    if (result < 0)
        return -1;
    return builder_check(builder, error);
}

struct ufm_fabric *ufm_fabric_open(const struct am_settings *settings, struct error *error)
{
    struct ufm_fabric *ufm = calloc(1, sizeof *ufm);

    if (!ufm || !(ufm->base = event_base_new())) {
        error_format(error, "out of memory");
        free(ufm);
        return NULL;
    }
    if (!(ufm->http = ufm_http_create(settings, ufm->base, error))) {
        ufm_fabric_close(ufm);
        return NULL;
    }
    ufm_http_set_max_reply(ufm->http, MAX_LIST_BYTES);
    return ufm;
}

void ufm_fabric_close(struct ufm_fabric *ufm)
{
    if (!ufm)
        return;
    ufm_http_free(ufm->http);
    event_base_free(ufm->base);
    free(ufm);
}
