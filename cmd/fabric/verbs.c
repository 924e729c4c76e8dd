#include "cmd/verbs.h"

const struct verb *const fabric_verbs[] = {NULL};
