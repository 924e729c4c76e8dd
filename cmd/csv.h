/* CSV on standard output that is safe in a spreadsheet and on a terminal. */
#ifndef CMD_CSV_H
#define CMD_CSV_H

#include "common/json.h"

/* The keys end with NULL. */
void print_csv_header(const char *const *keys);
/*
 * Prints those members of the row; an absent one is an empty field. The texts must be printable
 * already, as cli_print makes them.
 */
void print_csv_row(json_object *row, const char *const *keys);

#endif
