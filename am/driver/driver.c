#include "am/driver/driver.h"

/* An advisory grant reaches the job through its environment, so there is nothing to carry out. */
static struct driver advisory = {.name = "advisory"};

struct driver *driver_create(const struct am_settings *settings, struct event_base *base,
                             struct error *error)
{
    if (settings->clean_and_exit && settings->model.driver != DRIVER_SOFT) {
        error_format(error, "clean_and_exit needs driver soft, which alone configures nodes");
        return NULL;
    }
    if (settings->model.driver == DRIVER_UFM)
        return ufm_driver_create(settings, base, error);
    if (settings->model.driver == DRIVER_SOFT)
        return soft_driver_create(settings, base, error);
    return &advisory;
}

int driver_check(const struct am_settings *settings, struct error *error)
{
    struct event_base *base = event_base_new();
    struct driver *driver = base ? driver_create(settings, base, error) : NULL;

    if (!base)
        return fail(error, "cannot make an event loop");
    if (driver && driver->destroy)
        driver->destroy(driver);
    event_base_free(base);
    return driver ? 0 : -1;
}
