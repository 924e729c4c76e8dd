/*
 * Shorthand over json-c.
 *
 * Writers accept a NULL or spoilt container, and spoil their container when memory runs out or
 * the value is spoilt. So build the whole value, then check once with json_is_whole or json_text.
 * Readers accept NULL, and return borrowed values.
 */
#ifndef COMMON_JSON_H
#define COMMON_JSON_H

#include <json.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "common/strlist.h"

enum {
    JSON_MAX_REQUEST_WEIGHT = 8 << 20
};

/* json_put and json_push take over the value, also when they fail. */
void json_put(json_object *object, const char *key, json_object *value);
void json_push(json_object *array, json_object *value);
/* Bytes that are not UTF-8 become U+FFFD, so that the result is valid JSON. */
json_object *json_new_text(const char *text);
json_object *json_new_texts(const struct strlist *texts);
json_object *json_new_guid(uint64_t guid);
/* A NULL text adds nothing. */
void json_put_text(json_object *object, const char *key, const char *text);
void json_put_int(json_object *object, const char *key, int64_t number);
void json_put_bool(json_object *object, const char *key, bool truth);
void json_put_guid(json_object *object, const char *key, uint64_t guid);

bool json_is_whole(json_object *value);
/* One line, owned by the value. NULL if the value is not whole. */
const char *json_text(json_object *value);

/* Parses exactly one object of bounded depth. The caller owns the result; NULL on failure. */
json_object *json_parse_object(const char *text, size_t length, struct error *error);

/*
 * About how many bytes the text would take once parsed: each "{}" takes most of a kilobyte.
 * json_parse_request is for what anyone can send, and refuses more than JSON_MAX_REQUEST_WEIGHT.
 */
size_t json_weight(const char *text, size_t length);
json_object *json_parse_request(const char *text, size_t length, struct error *error);

/* The member if it has that type; else NULL, or the fallback. A text with a NUL in it is no text.
 */
json_object *json_get(json_object *object, const char *key, json_type type);
const char *json_get_text(json_object *object, const char *key, const char *fallback);
int64_t json_get_int(json_object *object, const char *key, int64_t fallback);
bool json_get_bool(json_object *object, const char *key);
bool json_has_text(json_object *object, const char *key, const char *expected);
const char *json_as_text(json_object *value);
/* 0 for anything but an array. */
size_t json_length(json_object *array);

/* For input: an absent member leaves *value alone, and one of the wrong type or range fails. */
int json_read_text(json_object *object, const char *key, size_t max_length, const char **value,
                   struct error *error);
/* Adds the texts of an array to the list. */
int json_read_texts(json_object *object, const char *key, struct strlist *texts,
                    struct error *error);
int json_read_int(json_object *object, const char *key, int64_t min, int64_t max, int64_t *value,
                  struct error *error);

#endif
