#include "model/fabric/switch_kind.h"

#include <strings.h>

#include "model/fabric/fabric.h"

static const struct switch_kind kinds[] = {
    {"switch-ib2", DEVICE_SWITCH_IB2, 36, 36},
    {"quantum", DEVICE_QUANTUM, 40, 80},
    {"quantum2", DEVICE_QUANTUM2, 64, 128},
    {"quantum3", DEVICE_QUANTUM3, 144, 144},
};

const struct switch_kind *switch_kind_by_word(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!strcasecmp(kinds[i].word, word))
            return &kinds[i];
    return NULL;
}

const struct switch_kind *switch_kind_by_device(uint16_t device_id)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].device_id == device_id)
            return &kinds[i];
    return NULL;
}

const struct switch_kind *switch_kind_by_aggregation_port(uint8_t port)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (port == kinds[i].ports + 1 || port == kinds[i].split_ports + 1)
            return &kinds[i];
    return NULL;
}
