/*
 * The file is several tables, of which one counts. Its columns are found by name.
 *
 *     START_VPORTS
 *     PortGUID, Index, VPortGUID, VNodeGUID, VPortNum, State
 *     0xb88303ffff6b9208, 1, 0xb88303ffff6b920a, 0xb88303ffff6b920a, 1, ACTIVE
 *     END_VPORTS
 */
#include "model/fabric/virtual_ports.h"

#include <string.h>
#include <strings.h>

#include "common/number.h"
#include "model/fabric/array.h"

enum {
    MAX_COLUMNS = 32
};

struct row {
    const char *cells[MAX_COLUMNS];
    size_t count;
};

struct reading {
    struct fabric *fabric;
    struct textfile *file;
    size_t physical, virtual, state; /* columns; MAX_COLUMNS if there is none */
    size_t capacity;
};

static struct row split(char *line)
{
    struct row row = {0};

    while (line && row.count < MAX_COLUMNS)
        row.cells[row.count++] = text_trim(strsep(&line, ","));
    return row;
}

static size_t column_named(const struct row *heading, const char *name)
{
    for (size_t i = 0; i < heading->count; i++)
        if (!strcasecmp(heading->cells[i], name))
            return i;
    return MAX_COLUMNS;
}

static const char *cell(const struct row *row, size_t column)
{
    return column < row->count ? row->cells[column] : "";
}

static int add_row(struct reading *reading, const struct row *row, struct error *error)
{
    struct fabric *fabric = reading->fabric;
    uint64_t physical, virtual;

    if (!guid_parse(cell(row, reading->physical), &physical) ||
        !guid_parse(cell(row, reading->virtual), &virtual))
        return textfile_fail(reading->file, error, "expected a PortGUID and a VPortGUID");
    uint32_t adapter =
        array_find_guid(fabric->adapters, fabric->adapter_count, sizeof *fabric->adapters,
                        fabric_whole_guid(fabric, physical));
    /* A port that has moved with its virtual machine may still be listed, down, where it was. */
    if (adapter == FABRIC_NONE || !virtual || virtual == physical ||
        !strcasecmp(cell(row, reading->state), "DOWN"))
        return 0;
    if (fabric->virtual_port_count == VIRTUAL_PORTS_MAX)
        return textfile_fail(reading->file, error, "more than %d virtual ports", VIRTUAL_PORTS_MAX);
    struct fabric_virtual_port *ports = array_make_room(
        fabric->virtual_ports, fabric->virtual_port_count, &reading->capacity, sizeof *ports);
    if (!ports)
        return fail_memory(error);
    fabric->virtual_ports = ports;
    ports[fabric->virtual_port_count++] = (struct fabric_virtual_port){virtual, adapter};
    return 0;
}

static int compare_ports(const void *left, const void *right)
{
    return order_of(((const struct fabric_virtual_port *)left)->guid,
                    ((const struct fabric_virtual_port *)right)->guid);
}

/* A GUID that is on two physical ports is believed of neither. */
static void settle(struct fabric *fabric)
{
    struct fabric_virtual_port *ports = fabric->virtual_ports;
    uint32_t count = fabric->virtual_port_count, kept = 0;

    array_sort(ports, count, sizeof *ports, compare_ports);
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        bool agree = true;
        while (end < count && ports[end].guid == ports[start].guid)
            agree &= ports[end++].adapter == ports[start].adapter;
        if (agree)
            ports[kept++] = ports[start];
    }
    fabric->virtual_port_count = kept;
}

static char *next_content(struct textfile *file)
{
    char *line;

    while ((line = textfile_next(file)) && (!*line || *line == '#'))
        continue;
    return line;
}

int virtual_ports_read(struct fabric *fabric, struct textfile *file, struct error *error)
{
    char *line;

    while ((line = next_content(file)) && strcmp(line, "START_VPORTS"))
        continue;
    if (!line || !(line = next_content(file)))
        return textfile_fail(file, error,
                             "the file ends with no table of VPORTS: expected OpenSM's "
                             "opensm-virtualization.dump; is it cut short?");
    if (!strcmp(line, "END_VPORTS"))
        return 0;
    struct row row = split(line);
    struct reading reading = {fabric,
                              file,
                              column_named(&row, "PortGUID"),
                              column_named(&row, "VPortGUID"),
                              column_named(&row, "State"),
                              0};
    if (reading.physical == MAX_COLUMNS || reading.virtual == MAX_COLUMNS)
        return textfile_fail(file, error, "expected the columns PortGUID and VPortGUID");
    while ((line = next_content(file)) && strcmp(line, "END_VPORTS")) {
        row = split(line);
        if (add_row(&reading, &row, error) < 0)
            return -1;
    }
    if (!line)
        return textfile_fail(file, error, "the file ends before END_VPORTS: it is cut short");
    settle(fabric);
    return 0;
}

int virtual_ports_load(struct fabric *fabric, const char *path, struct error *error)
{
    struct textfile file;

    if (!path)
        return 0;
    if (textfile_open(&file, path, error) < 0)
        return -1;
    int result = virtual_ports_read(fabric, &file, error);
    textfile_close(&file);
    return result;
}
