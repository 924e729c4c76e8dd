#include "cmd/verbs.h"

const struct verb *const whatif_verbs[] = {NULL};
