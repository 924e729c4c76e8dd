#include "am/rest/target.h"

#include <event2/http.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/textfile.h"

static int decode(char **text, bool plus_is_space, struct error *error)
{
    size_t length;
    char *plain = evhttp_uridecode(*text, plus_is_space, &length);

    if (!plain)
        return fail_memory(error);
    free(*text);
    *text = plain;
    if (strlen(plain) != length || !text_is_utf8(plain, length))
        return fail(error, "the URL must be UTF-8 with no NUL");
    return 0;
}

static int add_parameter(json_object *query, const char *pair, struct error *error)
{
    size_t length = strcspn(pair, "=");
    char *key = strndup(pair, length), *value = strdup(pair + length + (pair[length] == '='));
    int result = key && value ? decode(&key, true, error) : fail_memory(error);

    if (result == 0 && (result = decode(&value, true, error)) == 0)
        json_put_text(query, key, value);
    free(key);
    free(value);
    return result;
}

static int parse_query(const char *text, json_object *query, struct error *error)
{
    struct strlist pairs = {0};
    int result = strlist_split(&pairs, text, "&") < 0 ? fail_memory(error) : 0;

    if (pairs.count > TARGET_MAX_PARAMETERS)
        result = fail(error, "a query has at most %d parameters", TARGET_MAX_PARAMETERS);
    for (size_t i = 0; i < pairs.count && result == 0; i++)
        result = add_parameter(query, pairs.items[i], error);
    strlist_free(&pairs);
    return result == 0 && !json_is_whole(query) ? fail_memory(error) : result;
}

int target_parse(const char *path, const char *query, struct target *target, struct error *error)
{
    *target = (struct target){.query = json_object_new_object()};
    if (strlist_split(&target->segments, path, "/") < 0)
        return fail_memory(error);
    if (target->segments.count > TARGET_MAX_SEGMENTS)
        return fail(error, "a path has at most %d segments", TARGET_MAX_SEGMENTS);
    for (size_t i = 0; i < target->segments.count; i++)
        if (decode(&target->segments.items[i], false, error) < 0)
            return -1;
    return parse_query(query ? query : "", target->query, error);
}

void target_free(struct target *target)
{
    strlist_free(&target->segments);
    json_object_put(target->query);
    target->query = NULL;
}

bool target_matches(const struct target *target, const char *prefix, const char *pattern,
                    const char *captures[TARGET_MAX_CAPTURES])
{
    const char *parts[] = {prefix, pattern};
    size_t used = 0, captured = 0;

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        for (const char *at = parts[i]; *(at += strspn(at, "/")); at += strcspn(at, "/")) {
            size_t length = strcspn(at, "/");
            if (used == target->segments.count)
                return false;
            const char *segment = target->segments.items[used++];
            if (*at == '{' && captured < TARGET_MAX_CAPTURES)
                captures[captured++] = segment;
            else if (strlen(segment) != length || strncasecmp(segment, at, length))
                return false;
        }
    }
    return used == target->segments.count;
}
