/* The sums of a period, as the operation "report" gives them. */
#ifndef AM_REPORT_PERIOD_H
#define AM_REPORT_PERIOD_H

#include "am/report/views.h"

struct period;

/*
 * Reads the request, and takes from the core all that the store cannot tell. NULL if the request is
 * wrong or memory is short. From then on, any one thread may use it, while the core lives.
 */
struct period *period_start(const struct viewer *viewer, json_object *request, struct error *error);
/* The scan that adds the stored charges. */
struct charge_scan period_scan(struct period *period);
/*
 * The reply, which the caller owns. Its lists are bounded, since the daemon's loop sends it. Call
 * it once: it frees the sums, which can take long, so that period_free is quick.
 */
json_object *period_json(struct period *period);
void period_free(struct period *period);

#endif
