/* The verbs that describe fabrics. */
#ifndef CMD_FABRIC_VERBS_H
#define CMD_FABRIC_VERBS_H

#include "cmd/cli.h"

extern const struct verb fabric_verb, generate_verb, topology_verb;

#endif
