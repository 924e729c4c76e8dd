/* Adding up a replay, and showing the sums. */
#ifndef CMD_WHATIF_SUMMARY_H
#define CMD_WHATIF_SUMMARY_H

#include "cmd/table.h"
#include "cmd/whatif/simulate.h"

/* Adds the sums, in all, by reason and by tenant, to the object, as json_put does. */
void summary_put(json_object *run, const struct trace *trace, const struct fate *fates,
                 const struct host_usage *usage);
/* Adds a wait, in the unit that suits it. */
void summary_wait_cell(struct table *table, const char *sign, double seconds);
/* Prints replay's whole report as tables. */
void summary_print(json_object *report);

#endif
