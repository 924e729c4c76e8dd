#include "am/server/service.h"

const struct service tenancy_service = {0};
