/* What stops false grants when NVIDIA's manager does not answer, or refuses an adapter. */
#ifndef COMMON_REMEDY_H
#define COMMON_REMEDY_H

#include "common/json.h"

/* The whole fabric, as the place of a drain or of a fault. */
#define PLACE_ALL "all"

enum {
    REMEDY_SIZE = 640
};

/* Writes the command that drains the place, safe to paste into a shell, and returns it. */
const char *remedy_drain(const char *place, char command[REMEDY_SIZE]);
/* Adds a finding for each of the "reported_faults" of a daemon's status. */
void remedy_check_faults(json_object *findings, json_object *status);

#endif
