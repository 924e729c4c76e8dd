#include "model/fabric/rail_patterns.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "model/fabric/builder.h"

#define SEPARATORS ",+ \t"

/* To a shell [10-11] is a 0 or a 1, which nobody means; so such brackets are a host list's. */
static bool has_range(const char *pattern)
{
    const char *bracket = strchr(pattern, '[');
    size_t digits = bracket ? strspn(bracket + 1, "0123456789") : 0;

    return digits && (bracket[1 + digits] == ',' || bracket[1 + digits] == '-') &&
           !strpbrk(pattern, "*?");
}

static int add_pattern(struct strlist *patterns, const char *pattern, struct error *error)
{
    struct strlist names = {0};
    struct error cause;
    int result = 0;

    if (!has_range(pattern))
        return strlist_add(patterns, pattern) < 0 ? fail_memory(error) : 0;
    if (hostlist_expand(pattern, &names, &cause) < 0)
        return fail(error, "rail_adapters: %s", cause.text);
    for (size_t i = 0; result == 0 && i < names.count; i++)
        result = strlist_add(patterns, names.items[i]) < 0 ? fail_memory(error) : 0;
    strlist_free(&names);
    return result;
}

int rail_patterns_parse(struct strlist *patterns, const char *text, struct error *error)
{
    for (const char *at = text ? text : ""; *(at += strspn(at, SEPARATORS));) {
        const char *end = at;
        while (*(end += strcspn(end, SEPARATORS "[")) == '[')
            if (!(end = strchr(end, ']')))
                return fail(error, "rail_adapters: a [ is never closed in \"%s\"", at);
        char *pattern = strndup(at, (size_t)(end - at));
        int result = pattern ? add_pattern(patterns, pattern, error) : fail_memory(error);
        free(pattern);
        if (result < 0)
            return -1;
        if (patterns->count > RAIL_PATTERNS_MAX)
            return fail(error, "rail_adapters: more than %d names", RAIL_PATTERNS_MAX);
        at = end;
    }
    return 0;
}

bool rail_patterns_match(const struct strlist *patterns, const char *name, unsigned port)
{
    char with_port[BUILDER_MAX_DESCRIPTION + sizeof ":255"];

    if (!patterns->count)
        return true;
    snprintf(with_port, sizeof with_port, "%s:%u", name, port);
    for (size_t i = 0; i < patterns->count; i++)
        if (!fnmatch(patterns->items[i], name, FNM_CASEFOLD) ||
            !fnmatch(patterns->items[i], with_port, FNM_CASEFOLD))
            return true;
    return false;
}
