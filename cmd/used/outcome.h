/* Judges the evidence of a job's logs: whether SHARP was used, and if not, why. */
#ifndef CMD_USED_OUTCOME_H
#define CMD_USED_OUTCOME_H

#include "cmd/used/evidence.h"
#include "common/json.h"

/*
 * The report that `sharp_cmd used --json` prints; the caller frees it. Call it once, after the last
 * log: it settles the set-ups that the evidence had left open.
 */
json_object *outcome_report(struct evidence *evidence);

#endif
