/* The places that an administrator has drained. See model/alloc/drain.h. */
#ifndef AM_CORE_DRAINS_H
#define AM_CORE_DRAINS_H

#include "am/core/core.h"
#include "model/alloc/drain.h"

/*
 * These take a place as in model/fabric/without.h, or as a drain lists it. They take effect at
 * once, and reach the disk with the next commit. A failure changes nothing. Draining a place again
 * replaces its reason.
 */
int core_drain(struct core *core, const char *place, const char *reason, uid_t uid,
               struct error *error);
int core_resume(struct core *core, const char *place, uid_t uid, struct error *error);

/* The drains, oldest first, as a borrowed array or NULL. Each also has its "uid" and "since". */
json_object *core_drains(const struct core *core);
/* Whether the text names that drain's place. */
bool core_names_drain(const struct core *core, const char *place, json_object *drain);

#endif
