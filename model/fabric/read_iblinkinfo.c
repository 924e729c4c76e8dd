/*
 * iblinkinfo: a heading for each node, then a line for each of its ports. It has no device ids, an
 * adapter is known only by its port's GUID, and the far end of a cable only by its LID and port.
 *
 *     CA: n1 mlx5_0:
 *           0x0200000100001001  2  1[  ] ==( 4X 106.25 Gbps Active/ LinkUp)==>  1  1[  ] "leaf1" (
 * ) Switch: 0x0200000200000010 leaf1: 1  1[  ] ==( 4X 106.25 Gbps Active/ LinkUp)==>  2  1[  ] "n1
 * mlx5_0" ( )
 *
 * With -l there are no headings. Each line then starts with its port's GUID and its node's
 * description, and gives the far end's GUID before its LID.
 */
#include <string.h>

#include "model/fabric/array.h"
#include "model/fabric/rate.h"
#include "model/fabric/readers.h"
#include "model/fabric/scan.h"

enum {
    MAX_ADAPTER_PORT = 4
};

struct address {
    uint64_t id; /* the LID; with -l, the GUID */
    uint8_t port;
};

struct port {
    struct address near, far; /* far.port is 0 if there is no cable */
    struct node node;         /* its description is the file's own text */
    bool is_active, has_heading;
    uint8_t rate;
};

struct reading {
    struct textfile *file;
    struct node heading; /* its description is NULL before the first */
    struct port *ports;
    size_t count, capacity;
};

static bool scan_heading(char **at, struct node *node)
{
    size_t length = strlen(*at);

    if (!length || (*at)[length - 1] != ':')
        return false;
    if (scan_literal(at, "CA:")) {
        node->kind = NODE_ADAPTER;
        return **at;
    }
    if (scan_literal(at, "Router:")) {
        node->kind = NODE_ROUTER;
        return **at;
    }
    node->kind = NODE_SWITCH; /* early versions have no colon after the word */
    return (scan_literal(at, "Switch: 0x") || scan_literal(at, "Switch 0x")) &&
           scan_hex(at, &node->guid);
}

/* Takes `13 7[  ]`. The brackets may hold a chassis's own number for the port. */
static bool scan_address(char **at, struct address *address)
{
    uint64_t external;

    if (!scan_decimal(at, &address->id) || !scan_port(at, 10, &address->port) ||
        !scan_literal(at, "["))
        return false;
    scan_decimal(at, &external);
    return scan_literal(at, "]");
}

static bool scan_marked_guid(char **at, uint64_t *guid)
{
    return scan_literal(at, "0x") && scan_hex(at, guid);
}

static bool parse_near_end(const struct reading *reading, char *at, struct port *port)
{
    uint64_t guid = 0;
    bool has_guid = scan_marked_guid(&at, &guid);

    port->has_heading = !(has_guid && scan_literal(&at, "\""));
    if (port->has_heading) {
        port->node = reading->heading;
        if (!port->node.description || has_guid == (port->node.kind == NODE_SWITCH))
            return false;
    } else {
        char *end = strrchr(at, '"');
        if (!end)
            return false;
        *end = '\0';
        port->node.description = text_trim(at);
        at = end + 1;
    }
    if (has_guid)
        port->node.guid = guid;
    port->node.line = reading->file->line;
    if (!scan_address(&at, &port->near))
        return false;
    if (!port->has_heading)
        port->near.id = guid;
    return !*text_trim(at);
}

static bool parse_far_end(char *at, struct port *port)
{
    uint64_t guid = 0;

    if (scan_literal(&at, "\"Port not available\""))
        return true;
    if (at[0] == '\0' || at[strlen(at) - 1] != ')')
        return false;
    if (scan_literal(&at, "["))
        return true;
    if ((!port->has_heading && !scan_marked_guid(&at, &guid)) || !scan_address(&at, &port->far))
        return false;
    if (!port->has_heading)
        port->far.id = guid;
    return port->far.port != 0;
}

static bool parse_port(const struct reading *reading, char *line, struct port *port)
{
    char *state = strstr(line, "==("), *far = state ? strstr(state, "==>") : NULL;

    if (!far)
        return false;
    *state++ = *far = '\0';
    port->rate = rate_find(state);
    port->is_active = strstr(state, "Active/") != NULL;
    if (!port->is_active && !strstr(state, "Down/") && !strstr(state, "Initialize/") &&
        !strstr(state, "Armed/"))
        return false;
    return parse_near_end(reading, line, port) && parse_far_end(far + strlen("==>"), port);
}

/* A line that was cut before its arrow still starts as a port's does. */
static bool is_port_line(char *line)
{
    struct address address;

    return strstr(line, "==(") || scan_literal(&line, "0x") || scan_address(&line, &address);
}

static int read_line(struct reading *reading, char *line, struct error *error)
{
    struct node heading = {0};
    struct port port = {0};
    char *at = line;

    if (scan_heading(&at, &heading)) {
        at[strlen(at) - 1] = '\0';
        heading.description = text_trim(at);
        reading->heading = heading;
        return 0;
    }
    if (!is_port_line(line))
        return 0;
    if (!parse_port(reading, line, &port))
        return textfile_fail(reading->file, error,
                             "expected a port as iblinkinfo lists it: is the line cut short?");
    if (reading->count == BUILDER_MAX_LINKS)
        return textfile_fail(reading->file, error, "more than %d ports", BUILDER_MAX_LINKS);
    struct port *ports =
        array_make_room(reading->ports, reading->count, &reading->capacity, sizeof port);
    if (!ports)
        return fail_memory(error);
    reading->ports = ports;
    ports[reading->count++] = port;
    return 0;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct address *a = left, *b = right;

    return a->id != b->id ? order_of(a->id, b->id) : a->port - b->port;
}

static int compare_ports(const void *left, const void *right)
{
    const struct port *a = left, *b = right;
    int order = compare_addresses(&a->near, &b->near);

    return order ? order : order_of(a->node.line, b->node.line);
}

/* -l does not say what a node is. Only a switch has many ports under one GUID. */
static void tell_kinds(struct port *ports, size_t count)
{
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && ports[end].near.id == ports[start].near.id)
            end++;
        bool is_switch = end - start > 1 && ports[end - 1].near.port > MAX_ADAPTER_PORT;
        for (struct port *port = ports + start; port < ports + end; port++) {
            const char *suffix = strrchr(port->node.description, '/');
            if (!port->has_heading)
                port->node.kind = is_switch                          ? NODE_SWITCH
                                  : suffix && !strcmp(suffix, "/RT") ? NODE_ROUTER
                                                                     : NODE_ADAPTER;
        }
    }
}

/* Ports that the subnet manager has not reached share LID 0, so the way back decides. */
static const struct port *find_far_end(const struct reading *reading, const struct port *port)
{
    enum {
        MOST_TRIED = 4096
    };
    const struct port *end = reading->ports + reading->count, *first = reading->ports;

    for (size_t count = reading->count; count > 0; count /= 2)
        if (compare_addresses(&first[count / 2].near, &port->far) < 0) {
            first += count / 2 + 1;
            count--;
        }
    if (first == end || compare_addresses(&first->near, &port->far))
        return NULL;
    for (const struct port *at = first;
         at < end && at - first < MOST_TRIED && !compare_addresses(&at->near, &port->far); at++)
        if (!compare_addresses(&at->far, &port->near))
            return at;
    return first;
}

static struct link_end end_of(const struct port *port)
{
    return (struct link_end){port->node.guid, port->node.guid, port->node.kind, port->near.port,
                             false};
}

static int add_ports(const struct reading *reading, struct builder *builder, struct error *error)
{
    bool has_cables = false;

    for (size_t i = 0; i < reading->count; i++) {
        const struct port *port = &reading->ports[i];
        has_cables |= port->far.port != 0;
        if (!port->far.port || !port->is_active)
            continue;
        const struct port *far = find_far_end(reading, port);
        if (!far)
            return builder_fail(builder, port->node.line, error,
                                "port %u of \"%s\" leads to a port that is not listed: is the file "
                                "cut short, or made with --switches-only or --cas-only?",
                                port->near.port, port->node.description);
        struct link link = {
            .near = end_of(port), .far = end_of(far), .line = port->node.line, .rate = port->rate};
        if (far->is_active && (builder_add_node(builder, &port->node, error) < 0 ||
                               builder_add_link(builder, &link, error) < 0))
            return -1;
    }
    if (builder->link_count)
        return 0;
    return builder_fail(builder, reading->file->line, error, "%s",
                        has_cables       ? NO_ACTIVE_LINK
                        : reading->count ? NO_LINK "; or the file was made with --down"
                                         : "the file lists no ports: is it cut short?");
}

static int read_ports(struct textfile *file, char *line, struct builder *builder,
                      struct error *error)
{
    struct reading reading = {.file = file};
    int result = 0;

    for (; line && result == 0; line = textfile_next(file))
        result = read_line(&reading, line, error);
    if (result == 0) {
        array_sort(reading.ports, reading.count, sizeof *reading.ports, compare_ports);
        tell_kinds(reading.ports, reading.count);
        result = add_ports(&reading, builder, error);
    }
    free(reading.ports);
    return result;
}

static bool recognises(char *line)
{
    return (strstr(line, "==(") && strstr(line, "==>")) || scan_heading(&line, &(struct node){0});
}

const struct reader iblinkinfo_reader = {recognises, read_ports};
