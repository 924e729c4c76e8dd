#include "am/live/source.h"

struct fabric *live_first_fabric(const struct settings *settings, struct error *error)
{
    return fabric_load(settings, error);
}
