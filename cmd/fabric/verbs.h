/* The verbs that describe fabrics. */
#ifndef CMD_FABRIC_VERBS_H
#define CMD_FABRIC_VERBS_H

#include "cmd/cli.h"

extern const struct verb generate_verb;

#endif
