#include "cmd/verbs.h"

const struct verb *const daemon_verbs[] = {NULL};
