/* What this node has, from sysfs. Reading it opens no device. */
#ifndef SPANK_FACTS_FACTS_H
#define SPANK_FACTS_FACTS_H

#include "common/buffer.h"
#include "common/json.h"

/* The "facts" of report_node, which the caller owns. An empty domain is left out. */
json_object *facts_read(const char *plugin_release, int64_t started, const char *nvlink_domain);
/* Writes a text that changes when a port comes, goes or changes its state. It is cheap. */
void facts_read_port_states(struct buffer *states);

#endif
