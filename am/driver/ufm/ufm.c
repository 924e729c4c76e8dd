#include "am/driver/driver.h"

struct driver *ufm_driver_create(const struct settings *settings, struct event_base *base,
                                 struct error *error)
{
    (void)settings;
    (void)base;
    error_format(error, "this build has no ufm driver");
    return NULL;
}
