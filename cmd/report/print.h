/* A period's report on standard output. Both expect printable texts, as cli_print makes them. */
#ifndef CMD_REPORT_PRINT_H
#define CMD_REPORT_PRINT_H

#include "common/json.h"

void period_print_text(json_object *report);
/* The report's notes go to standard error. */
void period_print_csv(json_object *report);

#endif
