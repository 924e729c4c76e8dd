/* Members that many requests have, on the wire and over HTTP. Values are borrowed from the request.
 */
#ifndef AM_REPORT_REQUEST_H
#define AM_REPORT_REQUEST_H

#include "common/json.h"
#include "common/words.h"

/* Fails if the text is absent or empty. */
int request_require_text(json_object *request, const char *key, size_t max_length,
                         const char **value, struct error *error);
/* The same for the name of a cluster or a job. */
int request_read_name(json_object *request, const char *key, const char **name,
                      struct error *error);
/* Absent "words" are a bare --sharp. */
int request_read_words(json_object *request, struct words *words, struct error *error);

#endif
