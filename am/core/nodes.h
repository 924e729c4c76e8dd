/* What the nodes have reported of themselves. The core's fabric follows these reports. */
#ifndef AM_CORE_NODES_H
#define AM_CORE_NODES_H

#include "am/loop/completion.h"
#include "model/fabric/node_facts.h"

struct core;

struct node_report {
    const struct node_facts *facts; /* with `started` and `plugin` */
    int64_t came_us;                /* by the wall clock: when the node first said this */
    int64_t heard_us;               /* when it last did; after a restart, came_us */
    int64_t alive_us;               /* the same by its own clock; 0 after a restart */
    bool is_in_effect;              /* core_fabric has it */
};

/*
 * Replaces the node's report, and borrows the JSON. It takes effect in the fabric a moment later,
 * together with others. Fails, changing nothing, for bad facts or when out of memory.
 */
int core_report_node(struct core *core, const char *cluster, const char *node, json_object *facts,
                     struct error *error);
/* The node sent its last report at this time by its own clock. */
void core_note_alive(struct core *core, const char *cluster, const char *node, int64_t alive_us);
/* False if there is none. The facts are borrowed until the core next changes. */
bool core_find_report(const struct core *core, const char *cluster, const char *node,
                      struct node_report *report);

/* No completion is finished within the call that it is given to. */

/* Tells the caller when the node's report is on disk. False, and it will not, if that is so now. */
bool core_await_report_saved(struct core *core, const char *cluster, const char *node,
                             struct completion *completion);

/* The member "nodes" of the status, which the caller owns. */
json_object *core_nodes_json(const struct core *core, bool with_names);

#endif
