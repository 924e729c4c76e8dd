#include "am/driver/driver.h"

struct driver *soft_driver_create(const struct settings *settings, struct event_base *base,
                                  struct error *error)
{
    (void)settings;
    (void)base;
    error_format(error, "this build has no soft driver");
    return NULL;
}
