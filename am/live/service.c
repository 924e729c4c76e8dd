#include "am/server/service.h"

const struct service live_service = {0};
