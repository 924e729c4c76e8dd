/* Answers plan's requests, and remembers the jobs that hold trees. */
#ifndef CMD_WHATIF_PLANNER_H
#define CMD_WHATIF_PLANNER_H

#include "am/alloc/allocator.h"

/* Borrows the fabric, the settings and the allocator. */
struct planner {
    const struct fabric *fabric;
    const struct settings *settings;
    struct allocator *allocator;
    struct planned_job *jobs;
};

/* Adds the answer to the object, or fails if the request is not understood. */
int planner_answer(struct planner *planner, json_object *request, json_object *answer,
                   struct error *error);
/* Adds a refusal that has no holders. */
void planner_deny(json_object *answer, enum reason reason, const char *message);
void planner_free(struct planner *planner);

/* For alloc_request.not_entitled: NULL unless the settings switch the tenant off. */
const char *tenant_objection(const struct settings *settings, const char *tenant);

#endif
