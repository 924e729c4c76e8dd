/* Keeps foreign text from steering a terminal, or from reordering the text around it. */
#ifndef CMD_SHOWN_H
#define CMD_SHOWN_H

#include "common/json.h"

/*
 * Does text_make_printable to every text within the value, in place. A member called "text" is a
 * whole file of our own making, and keeps its lines. Returns -1 when out of memory.
 */
int shown_make_printable(json_object *value);
/* Prints a line of JSON with the same characters escaped, which leaves its value exact. */
void shown_print_json(const char *json);

#endif
