/* Answers plan's requests, and remembers the jobs that hold trees. */
#ifndef CMD_WHATIF_PLANNER_H
#define CMD_WHATIF_PLANNER_H

#include "cmd/whatif/offline.h"

struct planner {
    struct offline offline; /* opened by the caller, and closed by planner_free */
    struct planned_job *jobs;
};

/* Adds the answer to the object, or fails if the request is not understood. */
int planner_answer(struct planner *planner, json_object *request, json_object *answer,
                   struct error *error);
/* Adds a refusal that has no holders. */
void planner_deny(json_object *answer, enum reason reason, const char *message);
void planner_free(struct planner *planner);

#endif
