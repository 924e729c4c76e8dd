#include "am/fabric/fabric.h"

json_object *fabric_report(const struct fabric *fabric)
{
    json_object *report = json_object_new_object();
    uint32_t aggregation_nodes = 0, unnamed = 0;

    for (uint32_t i = 0; i < fabric->switch_count; i++)
        aggregation_nodes += fabric->switches[i].has_aggregation_node;
    for (uint32_t i = 0; i < fabric->adapter_count; i++)
        unnamed += fabric->adapters[i].host == FABRIC_NONE;
    json_put_int(report, "switches", fabric->switch_count);
    json_put_int(report, "aggregation_nodes", aggregation_nodes);
    json_put_int(report, "adapters", fabric->adapter_count);
    json_put_int(report, "links", fabric->cable_count + fabric->looped_cable_count);
    json_put_int(report, "hosts", fabric->host_count);
    json_put_int(report, "unnamed", unnamed);
    return report;
}
