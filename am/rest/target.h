/* The path and query of a request, decoded. */
#ifndef AM_REST_TARGET_H
#define AM_REST_TARGET_H

#include "common/json.h"
#include "common/strlist.h"

enum {
    TARGET_MAX_SEGMENTS = 16,
    TARGET_MAX_PARAMETERS = 32,
    TARGET_MAX_CAPTURES = 2,
};

/* Zero is empty. */
struct target {
    struct strlist segments; /* without empty ones, so that a trailing slash changes nothing */
    json_object *query;      /* its values are texts */
};

/* The query may be NULL. Call target_free either way. */
int target_parse(const char *path, const char *query, struct target *target, struct error *error);
void target_free(struct target *target);

/*
 * Whether the path is the prefix and then the pattern, whatever its case. Each {name} takes one
 * segment, which `captures` borrows.
 */
bool target_matches(const struct target *target, const char *prefix, const char *pattern,
                    const char *captures[TARGET_MAX_CAPTURES]);

#endif
