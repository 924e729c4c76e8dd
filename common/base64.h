#ifndef COMMON_BASE64_H
#define COMMON_BASE64_H

#include "common/json.h"

/* A JSON string that the caller owns; NULL when out of memory. */
json_object *json_new_base64(const void *bytes, size_t count);
/* The bytes, with a NUL after them. The caller frees them; NULL if the text is no base64. */
char *base64_decode(const char *text, size_t *count);

#endif
