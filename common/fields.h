/* The fields of a delimited line, and the numbers in them. */
#ifndef COMMON_FIELDS_H
#define COMMON_FIELDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FIELDS_MAX = 256 /* sacct has about 120 */
};

struct fields {
    char *items[FIELDS_MAX];
    size_t count; /* those beyond FIELDS_MAX are counted, and not kept */
};

/*
 * Cuts the next field off a line, in place, and returns it with its quotation marks; NULL after the
 * last. The delimiter " " stands for any run of spaces and tabs. With heeds_quotes, a delimiter
 * between quotation marks is part of the field.
 */
char *field_cut(char **cursor, const char *delimiter, bool heeds_quotes);
/* Cuts the line up in place and trims the fields. False if a quotation does not end properly. */
bool fields_split(struct fields *fields, char *line, const char *delimiter);
bool fields_are_empty(const struct fields *fields);

/* Each takes the whole text. A count may end in .0, as spreadsheets write it. */
bool field_count(const char *text, int64_t *count);
/* Seconds, or Slurm's [DAYS-][HH:]MM:SS. */
bool field_duration(const char *text, int64_t *seconds);

#endif
