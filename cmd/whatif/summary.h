/* Adding up a replay, and showing the sums. */
#ifndef CMD_WHATIF_SUMMARY_H
#define CMD_WHATIF_SUMMARY_H

#include "cmd/whatif/simulate.h"

/* Adds the sums, in all, by reason and by tenant, to the object, as json_put does. */
void summary_put(json_object *run, const struct trace *trace, const struct fate *fates,
                 const struct host_usage *usage);
/* Prints replay's whole report as tables. */
void summary_print(json_object *report);

#endif
