#include "model/alloc/devices.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/number.h"
#include "model/fabric/fabric.h"

static const struct device published[] = {
    {DEVICE_SWITCH_IB2, 63, 0}, /* ids assumed */
    {DEVICE_QUANTUM, 63, 1},
    {DEVICE_QUANTUM2, 511, DEVICE_ONE_STREAM_PER_CABLE},
    {DEVICE_QUANTUM3, 511, DEVICE_ONE_STREAM_PER_CABLE}, /* assumed to be as Quantum-2 */
};

static size_t find_row(const struct device_table *table, uint16_t device_id)
{
    size_t row = 0;

    while (row < table->count && table->rows[row].device_id != device_id)
        row++;
    return row;
}

static bool parse_device(const char *text, struct device *device)
{
    char copy[64], *rest = copy;
    int64_t device_id, ids, streams = DEVICE_ONE_STREAM_PER_CABLE;

    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return false;
    const char *device_text = strsep(&rest, ":"), *ids_text = strsep(&rest, ":");
    if (!rest || !number_parse(device_text, 0, UINT16_MAX, &device_id) ||
        !number_parse(ids_text, 1, PLACEMENT_MAX_IDS, &ids) ||
        (strcasecmp(rest, "cable") && !number_parse(rest, 0, PLACEMENT_MAX_IDS, &streams)))
        return false;
    *device = (struct device){(uint16_t)device_id, (uint16_t)ids, (uint16_t)streams};
    return true;
}

static int override(struct device_table *table, const char *text, struct error *error)
{
    struct device device;

    if (!parse_device(text, &device))
        return fail(error,
                    "switch_capacities: \"%.60s\" is not DEVICE:IDS:STREAMS, as 0xd2f0:63:2 (IDS "
                    "from 1 to %d; STREAMS from 0 to %d, or \"cable\")",
                    text, PLACEMENT_MAX_IDS, PLACEMENT_MAX_IDS);
    size_t row = find_row(table, device.device_id);
    if (row == DEVICE_TABLE_SIZE)
        return fail(error, "switch_capacities: more than %d kinds of switch", DEVICE_TABLE_SIZE);
    table->rows[row] = device;
    table->count += row == table->count;
    return 0;
}

int device_table_init(struct device_table *table, const char *overrides, struct error *error)
{
    struct strlist items = {0};
    int result = 0;

    memcpy(table->rows, published, sizeof published);
    table->count = COUNT_OF(published);
    if (overrides && strlist_split(&items, overrides, ", \t") < 0)
        result = fail_memory(error);
    for (size_t i = 0; i < items.count && result == 0; i++)
        result = override(table, items.items[i], error);
    strlist_free(&items);
    return result;
}

struct device device_table_find(const struct device_table *table, uint16_t device_id)
{
    size_t row = find_row(table, device_id);

    return table->rows[row < table->count ? row : find_row(table, DEVICE_QUANTUM)];
}
