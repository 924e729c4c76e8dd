#include "am/report/request.h"

#include <ctype.h>

#include "am/core/core.h"

int request_require_text(json_object *request, const char *key, size_t max_length,
                         const char **value, struct error *error)
{
    *value = "";
    if (json_read_text(request, key, max_length, value, error) < 0)
        return -1;
    return **value ? 0 : fail(error, "\"%s\" is missing", key);
}

int request_read_name(json_object *request, const char *key, const char **name, struct error *error)
{
    if (request_require_text(request, key, JOB_MAX_NAME, name, error) < 0)
        return -1;
    for (const char *at = *name; *at; at++)
        if (!isgraph((unsigned char)*at) || *at == '/')
            return fail(error, "\"%s\" must be printable, with no space and no '/'", key);
    return 0;
}

int request_read_words(json_object *request, struct words *words, struct error *error)
{
    const char *text = "";

    if (json_read_text(request, "words", WORDS_MAX_TEXT, &text, error) < 0)
        return -1;
    return words_parse(text, words, error);
}
