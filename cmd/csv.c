#include "cmd/csv.h"

#include <stdio.h>
#include <string.h>

/* Spreadsheets for East Asia take the full-width signs too. */
static bool starts_like_formula(const char *text)
{
    static const char *const signs[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};

    text += strspn(text, " ");
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (!strncmp(text, signs[i], strlen(signs[i])))
            return true;
    return false;
}

static void print_text(const char *text)
{
    putchar('"');
    if (starts_like_formula(text))
        putchar('\'');
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar(*text);
    }
    putchar('"');
}

void print_csv_row(json_object *row, const char *const *keys)
{
    for (; *keys; keys++) {
        json_object *value = json_object_object_get(row, *keys);
        if (json_object_is_type(value, json_type_string))
            print_text(json_object_get_string(value));
        else if (value)
            fputs(json_object_get_string(value), stdout);
        putchar(keys[1] ? ',' : '\n');
    }
}

void print_csv_header(const char *const *keys)
{
    for (; *keys; keys++)
        printf("%s%c", *keys, keys[1] ? ',' : '\n');
}
