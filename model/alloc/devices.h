/* What each kind of switch can carry. */
#ifndef MODEL_ALLOC_DEVICES_H
#define MODEL_ALLOC_DEVICES_H

#include "model/alloc/placement.h"

enum {
    DEVICE_ONE_STREAM_PER_CABLE = UINT16_MAX,
    DEVICE_TABLE_SIZE = 32,
};

struct device {
    uint16_t device_id;
    uint16_t ids;     /* tree ids run from 0 to one less; at most PLACEMENT_MAX_IDS */
    uint16_t streams; /* streaming trees at once */
};

struct device_table {
    struct device rows[DEVICE_TABLE_SIZE];
    size_t count;
};

/* NVIDIA's figures, overridden by the text of the setting switch_capacities, which may be NULL. */
int device_table_init(struct device_table *table, const char *overrides, struct error *error);
/* A device that the table lacks is taken for a Quantum, the smallest that streams. */
struct device device_table_find(const struct device_table *table, uint16_t device_id);

#endif
