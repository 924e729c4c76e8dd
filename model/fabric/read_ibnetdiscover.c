/*
 * ibnetdiscover's plain and grouped (-g) output: a record for each node.
 *
 *     devid=0xd2f0
 *     switchguid=0xb8599f0300fc6de4(b8599f0300fc6de4)
 *     Switch  41 "S-b8599f0300fc6de4"    # "leaf1" enhanced port 0 lid 13 lmc 0
 *     [23]    "H-ec0d9a03007d7d0a"[1](ec0d9a03007d7d0a)    # "n1 mlx5_0" lid 9 4xEDR
 */
#include <string.h>

#include "common/number.h"
#include "model/fabric/rate.h"
#include "model/fabric/readers.h"
#include "model/fabric/scan.h"

struct reading {
    struct textfile *file;
    struct builder *builder;
    struct node node; /* whose ports follow; its GUID is 0 between records */
    /* What the lines above a heading have said. */
    struct preamble {
        bool begun;
        uint64_t device_id, guid, system_guid;
    } preamble;
};

static const struct {
    const char *heading, *id_prefix, *guid_key;
} spellings[] = {
    [NODE_SWITCH] = {"Switch", "\"S-", "switchguid="},
    [NODE_ADAPTER] = {"Ca", "\"H-", "caguid="},
    [NODE_ROUTER] = {"Rt", "\"R-", "rtguid="},
};

static bool scan_node_id(char **at, enum node_kind *kind, uint64_t *guid)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (scan_literal(at, spellings[i].id_prefix)) {
            *kind = (enum node_kind)i;
            return scan_hex(at, guid) && scan_literal(at, "\"");
        }
    }
    return false;
}

/* Takes `Switch 41`, if a quote follows. */
static bool scan_heading(char **cursor, enum node_kind *kind, uint64_t *port_count)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        char *at = *cursor;
        if (!scan_literal(&at, spellings[i].heading) || !scan_decimal(&at, port_count) ||
            at[strspn(at, " \t")] != '"')
            continue;
        *kind = (enum node_kind)i;
        *cursor = at;
        return true;
    }
    return false;
}

/* Takes `[1]`, a chassis's `[ext 7]` and `(PORT_GUID)`; the last two are optional. */
static bool scan_link_end(char **at, struct link_end *end)
{
    uint64_t external;

    if (!scan_literal(at, "[") || !scan_port(at, 10, &end->port) || !scan_literal(at, "]"))
        return false;
    for (int part = 0; part < 2; part++) {
        if (scan_literal(at, "[ext") && !(scan_decimal(at, &external) && scan_literal(at, "]")))
            return false;
        if (scan_literal(at, "(") && !(scan_hex(at, &end->port_guid) && scan_literal(at, ")")))
            return false;
    }
    return true;
}

/* A description may itself hold quotes, so it ends at the line's last one. */
static char *cut_description(char *rest)
{
    char *first = strchr(rest, '"'), *last = strrchr(rest, '"');

    if (!first)
        return rest + strlen(rest);
    if (first == last)
        return NULL;
    *last = '\0';
    return text_trim(first + 1);
}

static int read_heading(struct reading *reading, char *at, enum node_kind kind, uint64_t port_count,
                        struct error *error)
{
    struct preamble preamble = reading->preamble;
    struct node node = {.device_id = (uint16_t)preamble.device_id,
                        .port_count = (uint8_t)port_count,
                        .line = reading->file->line,
                        .system_guid = preamble.system_guid};

    if (!scan_node_id(&at, &node.kind, &node.guid) || node.kind != kind)
        return textfile_fail(reading->file, error, "expected %sGUID\" after the number of ports",
                             spellings[kind].id_prefix);
    if (port_count < 1 || port_count > UINT8_MAX)
        return textfile_fail(reading->file, error, "a node has 1 to %d ports", UINT8_MAX);
    if (preamble.guid && preamble.guid != node.guid)
        return textfile_fail(reading->file, error,
                             "this node is " GUID_FORMAT
                             ", but the lines above it say " GUID_FORMAT,
                             node.guid, preamble.guid);
    if (!(node.description = cut_description(at)))
        return textfile_fail(reading->file, error, "the description has no closing quote");
    reading->preamble = (struct preamble){0};
    reading->node = node;
    return builder_add_node(reading->builder, &node, error);
}

static int read_port(struct reading *reading, char *at, struct error *error)
{
    struct link link = {.near = {.node_guid = reading->node.guid, .kind = reading->node.kind},
                        .line = reading->file->line};

    if (!scan_link_end(&at, &link.near) ||
        !scan_node_id(&at, &link.far.kind, &link.far.node_guid) || !scan_link_end(&at, &link.far))
        return textfile_fail(reading->file, error,
                             "expected a cable, as [1] \"S-GUID\"[2]: is the line cut short?");
    if (!reading->node.guid)
        return textfile_fail(reading->file, error, "a port with no Switch or Ca line above it");
    /* The rate follows the far node's description, which may hold anything. */
    char *quote = strrchr(at, '"');
    if (quote)
        at = quote;
    link.rate = rate_find(at);
    return builder_add_link(reading->builder, &link, error);
}

/* Not a prompt, as `[root@n1 ~]#`, nor a shell's word on a job, as `[1] 4711` or `[1]+ Done`. */
static bool is_port_line(char *at)
{
    uint64_t number;

    if (!scan_literal(&at, "[") || !scan_decimal(&at, &number))
        return false;
    if (!scan_literal(&at, "]"))
        return !*at;
    at += strspn(at, " \t");
    return !*at || strchr("\"([", *at) || strchr(at, '"');
}

static int read_preamble(struct reading *reading, char *at, struct error *error)
{
    uint64_t vendor_id, *value = NULL;

    if (scan_literal(&at, "vendid="))
        value = &vendor_id;
    else if (scan_literal(&at, "devid="))
        value = &reading->preamble.device_id;
    else if (scan_literal(&at, "sysimgguid="))
        value = &reading->preamble.system_guid;
    for (size_t i = 0; !value && i < COUNT_OF(spellings); i++)
        if (scan_literal(&at, spellings[i].guid_key))
            value = &reading->preamble.guid;
    if (!value)
        return 0;
    reading->preamble.begun = true;
    reading->node.guid = 0;
    if (!scan_hex(&at, value))
        return textfile_fail(reading->file, error, "expected a hexadecimal number after the =");
    if (reading->preamble.device_id > UINT16_MAX)
        return textfile_fail(reading->file, error, "a device id is at most 0xffff");
    return 0;
}

static int read_line(struct reading *reading, char *line, struct error *error)
{
    enum node_kind kind;
    uint64_t port_count;

    if (is_port_line(line))
        return read_port(reading, line, error);
    if (scan_heading(&line, &kind, &port_count))
        return read_heading(reading, line, kind, port_count, error);
    return read_preamble(reading, line, error);
}

static int read_records(struct textfile *file, char *line, struct builder *builder,
                        struct error *error)
{
    struct reading reading = {.file = file, .builder = builder};

    for (; line; line = textfile_next(file))
        if (read_line(&reading, line, error) < 0)
            return -1;
    if (reading.preamble.begun)
        return textfile_fail(file, error, "the file ends inside a node's record: it is cut short");
    /* With a link, the record of the switch behind the port would have come first. */
    if (builder->node_count == 1 && !builder->link_count && builder->nodes[0].kind == NODE_ADAPTER)
        return builder_fail(builder, builder->nodes[0].line, error,
                            "only \"%s\" is listed: " NO_LINK, builder->nodes[0].description);
    return 0;
}

static bool recognises(char *line)
{
    enum node_kind kind;
    uint64_t port_count;

    return scan_literal(&line, "vendid=") || scan_literal(&line, "devid=") ||
           scan_heading(&line, &kind, &port_count);
}

const struct reader ibnetdiscover_reader = {recognises, read_records};
