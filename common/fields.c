#include "common/fields.h"

#include <string.h>

#include "common/textfile.h"

enum {
    MAX_DIGITS = 12
};

/* The length of the delimiter if the text begins with it, and otherwise 0. */
static size_t match_delimiter(const char *text, const char *delimiter)
{
    if (*text == '\t' && !strcmp(delimiter, " "))
        return 1;
    if (*text != *delimiter || strncmp(text, delimiter, strlen(delimiter)))
        return 0;
    return strlen(delimiter);
}

char *field_cut(char **cursor, const char *delimiter, bool heeds_quotes)
{
    char *field = *cursor;
    bool is_quoted = false;

    if (!field)
        return NULL;
    field += strspn(field, " ");
    if (!strcmp(delimiter, " "))
        field += strspn(field, " \t");
    *cursor = NULL;
    for (char *at = field; *at; at++) {
        if (heeds_quotes && *at == '"')
            is_quoted = !is_quoted;
        size_t length = match_delimiter(at, delimiter);
        if (length && !is_quoted) {
            *at = '\0';
            *cursor = at + length;
            break;
        }
    }
    return field;
}

/* Removes the quotation marks in place. False unless a closing one ends the field. */
static bool unquote(char *field)
{
    char *out = field;

    for (char *in = field + 1; *in; in++) {
        if (*in == '"') {
            in++;
            if (*in != '"') {
                *out = '\0';
                return in[strspn(in, " ")] == '\0';
            }
        }
        *out++ = *in;
    }
    return false;
}

bool fields_split(struct fields *fields, char *line, const char *delimiter)
{
    /* sacct quotes nothing, and a job's name may begin with any character. */
    bool is_csv = !delimiter[1] && strchr(",;\t", *delimiter);

    fields->count = 0;
    while (line) {
        bool is_quoted = is_csv && line[strspn(line, " ")] == '"';
        char *field = field_cut(&line, delimiter, is_quoted);
        if (is_quoted && !unquote(field))
            return false;
        if (fields->count < FIELDS_MAX)
            fields->items[fields->count] = text_trim(field);
        fields->count++;
    }
    return true;
}

bool fields_are_empty(const struct fields *fields)
{
    for (size_t i = 0; i < fields->count && i < FIELDS_MAX; i++)
        if (*fields->items[i])
            return false;
    return true;
}

static bool read_digits(const char **text, int64_t *number)
{
    size_t count = strspn(*text, "0123456789");

    if (count == 0 || count > MAX_DIGITS)
        return false;
    for (*number = 0; count > 0; count--)
        *number = *number * 10 + (*(*text)++ - '0');
    return true;
}

bool field_count(const char *text, int64_t *count)
{
    /* Not .000, which in much of the world is a thousand. */
    return read_digits(&text, count) && (!*text || !strcmp(text, ".0") || !strcmp(text, ".00"));
}

bool field_duration(const char *text, int64_t *seconds)
{
    int64_t days = 0, part;
    int parts = 1;

    if (field_count(text, seconds))
        return true;
    if (strchr(text, '-') && (!read_digits(&text, &days) || *text++ != '-'))
        return false;
    if (!read_digits(&text, seconds))
        return false;
    for (; *text == ':' && parts < 3; parts++) {
        text++;
        if (!read_digits(&text, &part) || part > 59)
            return false;
        *seconds = *seconds * 60 + part;
    }
    *seconds += days * 24 * 3600;
    return !*text && (parts == 3 || (parts == 2 && days == 0)) && days < 100000 &&
           *seconds < INT64_C(1) << 40;
}
