#include "am/server/service.h"

const struct service rest_service = {0};
