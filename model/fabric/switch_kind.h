/* The kinds of switch that can aggregate. */
#ifndef MODEL_FABRIC_SWITCH_KIND_H
#define MODEL_FABRIC_SWITCH_KIND_H

#include <stdint.h>

#define SWITCH_KIND_WORDS "switch-ib2, quantum, quantum2 or quantum3"

struct switch_kind {
    const char *word;
    uint16_t device_id;
    uint8_t ports; /* for cables; the aggregation node is on the next one */
    uint8_t split_ports;
};

/* Each returns a constant, or NULL if there is no such kind. */
const struct switch_kind *switch_kind_by_word(const char *word);
const struct switch_kind *switch_kind_by_device(uint16_t device_id);
const struct switch_kind *switch_kind_by_aggregation_port(uint8_t port);

#endif
