/* Keeps the core in step with the fabric, and offers the service record there. */
#ifndef AM_LIVE_LIVE_H
#define AM_LIVE_LIVE_H

#include <event2/event.h>

#include "am/core/core.h"

struct live;

/* Reads the first fabric, and blocks to do so. Borrows the settings. NULL on failure. */
struct live *live_open(const struct am_settings *settings, struct error *error);
/* A sentence on where the fabric comes from, and why. It lives as long as `live`. */
const char *live_source_choice(struct live *live);
/* For core_create. It is freed when the core has moved to another, or by live_close. */
const struct fabric *live_fabric(const struct live *live);
/* Gives the core the first PKeys. Call it before the core starts. */
int live_attach(struct live *live, struct event_base *base, struct core *core, struct error *error);
int live_start(struct live *live, struct error *error);
/* Looks at the fabric now, and completes when what it shows has settled. */
void live_refresh(struct live *live, struct completion *completion);
void live_add_status(const struct live *live, json_object *status);
/* Stop it while the core is there, and close it once the core is gone. Both allow NULL. */
void live_stop(struct live *live);
void live_close(struct live *live);
/* Fails if a setting of the service record is wrong. */
int live_check(const struct am_settings *settings, struct error *error);

#endif
