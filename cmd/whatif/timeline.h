/* A replayed run over time. */
#ifndef CMD_WHATIF_TIMELINE_H
#define CMD_WHATIF_TIMELINE_H

#include "cmd/whatif/simulate.h"

/*
 * {"step_s", and an array with a number for each step from the first job's start: the means
 * "streaming_nodes", "low_latency_nodes", "denied_nodes" and "trees", and the count "denied_jobs"}.
 * The caller owns it; without memory it is NULL or spoilt.
 */
json_object *timeline_json(const struct trace *trace, const struct fate *fates);

#endif
