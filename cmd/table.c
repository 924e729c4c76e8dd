#include "cmd/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uniwidth.h>

#include "common/buffer.h"
#include "common/log.h"

void table_start(struct table *table, const char *headings)
{
    *table = (struct table){0};
    table->failed = strlist_split(&table->cells, headings, "|") < 0;
    table->columns = table->cells.count;
}

void table_cell(struct table *table, const char *format, ...)
{
    char *text;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0 || strlist_add(&table->cells, text_make_printable(text)) < 0)
        table->failed = true;
    if (length >= 0)
        free(text);
}

/* On a terminal, a Chinese character takes two columns and a combining accent none. */
static size_t width_of(const char *utf8)
{
    return (size_t)u8_strwidth((const uint8_t *)utf8, "UTF-8");
}

static void print_cells(const struct table *table, size_t *widths)
{
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t width = width_of(table->cells.items[i]);
        if (width > widths[i % table->columns])
            widths[i % table->columns] = width;
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        const char *cell = table->cells.items[i];
        size_t column = i % table->columns;
        if (column + 1 == table->columns)
            printf("%s\n", cell);
        else
            printf("%s%*s", cell, (int)(widths[column] - width_of(cell) + 2), "");
    }
}

void table_finish(struct table *table)
{
    size_t *widths = table->failed ? NULL : calloc(table->columns, sizeof *widths);

    if (widths)
        print_cells(table, widths);
    else
        log_error("out of memory");
    free(widths);
    strlist_free(&table->cells);
}

static void print_line(int indent, const char *label, const char *text)
{
    char *copy = strdup(text);

    printf("%*s%s: %s\n", indent, "", label, copy ? text_make_printable(copy) : "?");
    free(copy);
}

void print_groups(json_object *grant, int indent)
{
    json_object *groups = json_get(grant, "group_hosts", json_type_array);
    json_object *fallback = json_get(grant, "fallback", json_type_object);
    char label[32];

    for (size_t i = 0; i < json_length(groups); i++) {
        snprintf(label, sizeof label, "group %zu", i);
        print_line(indent, label, json_object_get_string(json_object_array_get_idx(groups, i)));
    }
    if (json_get_text(grant, "spares", NULL))
        print_line(indent, "spare", json_get_text(grant, "spares", ""));
    if (json_get_text(grant, "drained_rail", NULL))
        print_line(indent, "left out", json_get_text(grant, "drained_rail", ""));
    if (fallback)
        print_line(indent, "not streaming, so not for NCCL",
                   json_get_text(fallback, "message", ""));
}
