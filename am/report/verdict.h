/* A job's verdict as the job may read it: other tenants' jobs are not named. */
#ifndef AM_REPORT_VERDICT_H
#define AM_REPORT_VERDICT_H

#include "am/core/core.h"

struct verdict_query {
    const char *host;   /* whose adapters to give; NULL gives them if all hosts have the same */
    struct words words; /* of the step that asks */
    bool with_key;
};

/* The caller owns the results. */
json_object *verdict_json(const struct job *job, const struct verdict_query *query);
json_object *verdict_refusal(enum reason reason, const char *format, ...) PRINTF_LIKE(2, 3);

/* The host's index in the placement, whatever its case, or PLACEMENT_NO_HOST. */
uint32_t placement_find_host(const struct placement *placement, const char *host);
/* The host's member of the tree, or NULL. */

bool placement_has_spare(const struct placement *placement, const char *host);

#endif
