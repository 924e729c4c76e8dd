#include "am/server/service.h"

const struct service telemetry_service = {0};
