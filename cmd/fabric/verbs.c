#include "cmd/verbs.h"

#include "cmd/fabric/verbs.h"

const struct verb *const fabric_verbs[] = {&fabric_verb, &generate_verb, &topology_verb, NULL};
