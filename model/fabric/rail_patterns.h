/* The setting rail_adapters: names, ranges as in host lists, and shell patterns. */
#ifndef MODEL_FABRIC_RAIL_PATTERNS_H
#define MODEL_FABRIC_RAIL_PATTERNS_H

#include "common/error.h"
#include "common/strlist.h"

enum {
    RAIL_PATTERNS_MAX = 256
};

/* Fills the empty list, which the caller frees even after failure. NULL is no pattern. */
int rail_patterns_parse(struct strlist *patterns, const char *text, struct error *error);
/* Whether NAME or NAME:PORT fits a pattern, in any case. With no pattern, every adapter does. */
bool rail_patterns_match(const struct strlist *patterns, const char *name, unsigned port);

#endif
