/* The drivers, by the name in the `driver` setting. am/core/seams.h says what one must do. */
#ifndef AM_DRIVER_DRIVER_H
#define AM_DRIVER_DRIVER_H

#include <event2/event.h>

#include "am/core/seams.h"
#include "am/settings.h"

/*
 * Borrows the settings and the loop, and contacts nobody before its `start`. End it with its
 * `destroy`, if it has one. NULL on failure.
 */
typedef struct driver *driver_create_fn(const struct am_settings *settings, struct event_base *base,
                                        struct error *error);
driver_create_fn driver_create, ufm_driver_create, soft_driver_create;

/* Whether the driver's settings would let it start. Contacts nobody. */
int driver_check(const struct am_settings *settings, struct error *error);

#endif
