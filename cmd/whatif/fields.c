#include "cmd/whatif/fields.h"

#include <string.h>

#include "common/textfile.h"

enum {
    MAX_DIGITS = 12
};

/* Removes the quotation marks in place. Returns what follows the closing one, or NULL. */
static char *unquote(char *field)
{
    char *out = field;

    for (char *in = field + 1; *in; in++) {
        if (*in == '"' && *++in != '"') {
            *out = '\0';
            return in + strspn(in, " ");
        }
        *out++ = *in;
    }
    return NULL;
}

bool fields_split(struct fields *fields, char *line, const char *delimiter)
{
    fields->count = 0;
    while (line) {
        char *field = line + strspn(line, " "), *rest = field;
        /* sacct quotes nothing, and a job's name may begin with any character. */
        if (*field == '"' && !delimiter[1] && strchr(",;\t", *delimiter) &&
            (!(rest = unquote(field)) || (*rest && *rest != *delimiter)))
            return false;
        if ((line = strstr(rest, delimiter))) {
            *line = '\0';
            line += strlen(delimiter);
        }
        if (fields->count++ < FIELDS_MAX)
            fields->items[fields->count - 1] = text_trim(field);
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
