/* A replay's report as one HTML file that needs nothing else. */
#ifndef CMD_WHATIF_REPORT_H
#define CMD_WHATIF_REPORT_H

#include "common/json.h"

/* Each run must have a "timeline". On failure an old file is left as it was. */
int report_write(const char *path, json_object *report, struct error *error);

#endif
