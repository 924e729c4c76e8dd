#include "common/json.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "common/number.h"
#include "common/textfile.h"

enum {
    MAX_DEPTH = 16,
    /* What json-c allocates for each, in bytes. */
    CONTAINER_WEIGHT = 800,
    VALUE_WEIGHT = 100,
};

static char spoilt_mark;

static void spoil(json_object *container, json_object *unused_value)
{
    if (container)
        json_object_set_userdata(container, &spoilt_mark, NULL);
    json_object_put(unused_value);
}

bool json_is_whole(json_object *value)
{
    return value && json_object_get_userdata(value) != &spoilt_mark;
}

/* A key may be a name from a file too, and one bad byte would have the whole message refused. */
void json_put(json_object *object, const char *key, json_object *value)
{
    struct buffer copy = {0};
    const char *valid_key = text_as_utf8(key, &copy);

    if (!object || !valid_key || !json_is_whole(value) ||
        json_object_object_add(object, valid_key, value) < 0)
        spoil(object, value);
    buffer_free(&copy);
}

void json_push(json_object *array, json_object *value)
{
    if (!array || !json_is_whole(value) || json_object_array_add(array, value) < 0)
        spoil(array, value);
}

json_object *json_new_text(const char *text)
{
    struct buffer copy = {0};
    const char *valid = text_as_utf8(text, &copy);
    json_object *value = NULL;

    if (valid)
        value = json_object_new_string(valid);
    buffer_free(&copy);
    return value;
}

json_object *json_new_texts(const struct strlist *texts)
{
    json_object *array = json_object_new_array();

    for (size_t i = 0; i < texts->count; i++)
        json_push(array, json_new_text(texts->items[i]));
    return array;
}

json_object *json_new_guid(uint64_t guid)
{
    char text[GUID_SIZE];

    return json_object_new_string(guid_format(guid, text));
}

void json_put_text(json_object *object, const char *key, const char *text)
{
    if (text)
        json_put(object, key, json_new_text(text));
}

void json_put_int(json_object *object, const char *key, int64_t number)
{
    json_put(object, key, json_object_new_int64(number));
}

void json_put_bool(json_object *object, const char *key, bool truth)
{
    json_put(object, key, json_object_new_boolean(truth));
}

void json_put_guid(json_object *object, const char *key, uint64_t guid)
{
    json_put(object, key, json_new_guid(guid));
}

/* When memory runs out, json-c leaves pieces out and reports success. Only errno shows it. */
const char *json_text(json_object *value)
{
    if (!json_is_whole(value))
        return NULL;
    errno = 0;
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN |
                                                                 JSON_C_TO_STRING_NOSLASHESCAPE);
    return errno == ENOMEM ? NULL : text;
}

json_object *json_parse_object(const char *text, size_t length, struct error *error)
{
    json_tokener *tokener = NULL;

    if (!text_is_utf8(text, length)) {
        error_format(error, "not a JSON object: it is not UTF-8");
        return NULL;
    }
    if (length < INT_MAX)
        tokener = json_tokener_new_ex(MAX_DEPTH);
    if (!tokener) {
        error_format(error, "out of memory");
        return NULL;
    }
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    errno = 0;
    json_object *value = json_tokener_parse_ex(tokener, text, (int)length);
    bool lacks_memory = errno == ENOMEM;
    enum json_tokener_error status = json_tokener_get_error(tokener);
    json_tokener_free(tokener);
    if (!lacks_memory && json_object_is_type(value, json_type_object) &&
        !memchr(text, '\0', length))
        return value;
    if (lacks_memory)
        error_format(error, "out of memory");
    else if (status == json_tokener_continue)
        error_format(error, "not a JSON object: it is cut short");
    else if (status != json_tokener_success)
        error_format(error, "not a JSON object: %s", json_tokener_error_desc(status));
    else
        error_format(error, "not a JSON object");
    json_object_put(value);
    return NULL;
}

size_t json_weight(const char *text, size_t length)
{
    size_t weight = length;
    char quote = '\0'; /* json-c takes single ones too */

    for (size_t i = 0; i < length; i++) {
        if (quote && text[i] == '\\')
            i++;
        else if (quote && text[i] == quote)
            quote = '\0';
        else if (quote)
            continue;
        else if (text[i] == '"' || text[i] == '\'')
            quote = text[i];
        else if (text[i] == '{' || text[i] == '[')
            weight += CONTAINER_WEIGHT;
        else if (text[i] == ',' || text[i] == ':')
            weight += VALUE_WEIGHT;
    }
    return weight;
}

json_object *json_parse_request(const char *text, size_t length, struct error *error)
{
    if (json_weight(text, length) <= JSON_MAX_REQUEST_WEIGHT)
        return json_parse_object(text, length, error);
    error_format(error, "too many values: they would take more than %d MiB of memory",
                 JSON_MAX_REQUEST_WEIGHT >> 20);
    return NULL;
}

json_object *json_get(json_object *object, const char *key, json_type type)
{
    json_object *member = NULL;

    json_object_object_get_ex(object, key, &member);
    return json_object_is_type(member, type) ? member : NULL;
}

const char *json_as_text(json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return NULL;
    const char *text = json_object_get_string(value);
    return strlen(text) == (size_t)json_object_get_string_len(value) ? text : NULL;
}

const char *json_get_text(json_object *object, const char *key, const char *fallback)
{
    const char *text = json_as_text(json_get(object, key, json_type_string));

    return text ? text : fallback;
}

int64_t json_get_int(json_object *object, const char *key, int64_t fallback)
{
    json_object *member = json_get(object, key, json_type_int);

    return member ? json_object_get_int64(member) : fallback;
}

bool json_get_bool(json_object *object, const char *key)
{
    return json_object_get_boolean(json_get(object, key, json_type_boolean));
}

bool json_has_text(json_object *object, const char *key, const char *expected)
{
    const char *text = json_get_text(object, key, NULL);

    return text && !strcmp(text, expected);
}

size_t json_length(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

int json_read_text(json_object *object, const char *key, size_t max_length, const char **value,
                   struct error *error)
{
    if (!json_object_object_get_ex(object, key, NULL))
        return 0;
    const char *text = json_get_text(object, key, NULL);
    if (!text || strlen(text) > max_length)
        return fail(error, "\"%s\" must be a string of at most %zu bytes", key, max_length);
    *value = text;
    return 0;
}

int json_read_texts(json_object *object, const char *key, struct strlist *texts,
                    struct error *error)
{
    json_object *array = json_object_object_get(object, key);

    if (array && !json_object_is_type(array, json_type_array))
        return fail(error, "\"%s\" must be an array", key);
    for (size_t i = 0; i < json_length(array); i++) {
        const char *text = json_as_text(json_object_array_get_idx(array, i));
        if (!text)
            return fail(error, "\"%s\" must hold names", key);
        if (strlist_add(texts, text) < 0)
            return fail_memory(error);
    }
    return 0;
}

int json_read_int(json_object *object, const char *key, int64_t min, int64_t max, int64_t *value,
                  struct error *error)
{
    if (!json_object_object_get_ex(object, key, NULL))
        return 0;
    int64_t number = json_get_int(object, key, 0);
    if (!json_get(object, key, json_type_int) || number < min || number > max)
        return fail(error, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, key, min,
                    max);
    *value = number;
    return 0;
}
