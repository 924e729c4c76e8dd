#include "am/fabric/levels.h"

#include "am/fabric/array.h"

int levels_assign(struct fabric *fabric)
{
    uint32_t *queue = array_new(fabric->switch_count, sizeof *queue), count = 0;

    if (!queue)
        return -1;
    for (uint32_t i = 0; i < fabric->adapter_count; i++)
        if (fabric->adapters[i].switch_index != FABRIC_NONE)
            fabric->switches[fabric->adapters[i].switch_index].adapter_count++;
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        if (fabric->switches[i].adapter_count)
            queue[count++] = i;
    for (uint32_t next = 0; next < count; next++) {
        const struct fabric_switch *sw = &fabric->switches[queue[next]];
        for (uint32_t i = 0; i < sw->end_count; i++) {
            struct fabric_switch *peer = &fabric->switches[sw->ends[i].peer];
            if (!peer->level && !peer->adapter_count) {
                peer->level = sw->level + 1;
                queue[count++] = sw->ends[i].peer;
            }
        }
    }
    free(queue);
    return 0;
}
