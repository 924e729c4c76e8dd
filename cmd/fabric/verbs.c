#include "cmd/verbs.h"

#include "cmd/fabric/verbs.h"

const struct verb *const fabric_verbs[] = {&generate_verb, NULL};
