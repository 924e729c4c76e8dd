/* replay --repaired: which repairs were modelled, and what each repaired run gained. */
#ifndef CMD_WHATIF_WORTH_H
#define CMD_WHATIF_WORTH_H

#include "model/fabric/fabric.h"

/*
 * Repairs the fabric, and adds to the array `repairs` those that it lacks. Returns 1 if the fabric
 * changed, 0 if it did not, and -1 on failure.
 */
int worth_repair(struct fabric *fabric, const struct settings *settings, json_object *repairs,
                 struct error *error);
/* Marks the last `count` runs as the repaired ones of the `count` before them. */
void worth_mark_runs(json_object *runs, size_t count);
/* Adds "repairs", which it takes over, and "worth" to a report that has its "runs". */
void worth_put(json_object *report, json_object *repairs);
/* Prints nothing for a report without them. */
void worth_print(json_object *report);

#endif
