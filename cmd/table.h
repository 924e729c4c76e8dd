/* A table for people: columns as wide as their widest cell. */
#ifndef CMD_TABLE_H
#define CMD_TABLE_H

#include "common/error.h"
#include "common/json.h"
#include "common/strlist.h"

struct table {
    size_t columns;
    struct strlist cells;
    bool failed;
};

/* The headings are separated by '|'. */
void table_start(struct table *table, const char *headings);
/* Adds the next cell, row by row. Control characters are replaced. */
void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
/* Prints to standard output, and frees the table. */
void table_finish(struct table *table);

/* For a grant: a line for each of its groups, for its spares, and for why it is not streaming. */
void print_groups(json_object *grant, int indent);

#endif
