#include "cmd/shown.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "common/buffer.h"

enum {
    MAX_CHARACTER_BYTES = 4
};

static int make_text_printable(json_object *value)
{
    const char *text = json_object_get_string(value);
    char *copy = strdup(text);
    int result = 0;

    if (!copy)
        return -1;
    if (strcmp(text_make_printable(copy), text) && !json_object_set_string(value, copy))
        result = -1;
    free(copy);
    return result;
}

int shown_make_printable(json_object *value)
{
    if (json_object_is_type(value, json_type_string))
        return make_text_printable(value);
    for (size_t i = 0; i < json_length(value); i++)
        if (shown_make_printable(json_object_array_get_idx(value, i)) < 0)
            return -1;
    if (!json_object_is_type(value, json_type_object))
        return 0;
    json_object_object_foreach(value, key, member) {
        if (strcmp(key, "text") && shown_make_printable(member) < 0)
            return -1;
    }
    return 0;
}

static bool is_printable(const char *character, size_t length)
{
    char copy[MAX_CHARACTER_BYTES + 1] = "";

    memcpy(copy, character, length);
    return *text_make_printable(copy) == *character;
}

/* JSON has such characters only within strings, and none of them needs more than four digits. */
void shown_print_json(const char *json)
{
    const char *end = json + strlen(json), *unprinted = json;

    for (const char *at = json; at < end;) {
        ucs4_t character;
        size_t length = (size_t)u8_mbtouc(&character, (const uint8_t *)at, (size_t)(end - at));

        if (character > '~' && !is_printable(at, length)) {
            fwrite(unprinted, 1, (size_t)(at - unprinted), stdout);
            printf("\\u%04x", (unsigned)character);
            unprinted = at + length;
        }
        at += length;
    }
    puts(unprinted);
}
