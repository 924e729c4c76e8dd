/* What `sharp_cmd doctor` finds: an array of {"check","status","detail","mend"}. */
#ifndef COMMON_FINDING_H
#define COMMON_FINDING_H

#include "common/json.h"

void finding_ok(json_object *findings, const char *check, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Jobs get their verdicts, but something is odd or unsafe. */
void finding_warning(json_object *findings, const char *check, const char *mend, const char *format,
                     ...) PRINTF_LIKE(4, 5);
void finding_fault(json_object *findings, const char *check, const char *mend, const char *format,
                   ...) PRINTF_LIKE(4, 5);

#endif
