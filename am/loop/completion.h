/* A caller that waits for work on the loop to end, such as a commit or a look at the fabric. */
#ifndef AM_LOOP_COMPLETION_H
#define AM_LOOP_COMPLETION_H

#include <stddef.h>
#include <utlist.h>

#include "common/error.h"

/* Embedded in the caller's own data, which must live until `done` or completion_cancel. */
struct completion {
    /* `failure` is NULL on success, and lives only for the call. */
    void (*done)(struct completion *completion, const struct error *failure);
    struct completion **list, *prev, *next;
};

static inline void completion_join(struct completion *completion, struct completion **list)
{
    completion->list = list;
    DL_APPEND(*list, completion);
}

/* Safe for a completion that waits for nothing. Its `done` will not be called. */
static inline void completion_cancel(struct completion *completion)
{
    if (completion->list)
        DL_DELETE(*completion->list, completion);
    completion->list = NULL;
}

static inline void completions_move(struct completion **from, struct completion **to)
{
    for (struct completion *first; (first = *from);) {
        DL_DELETE(*from, first);
        completion_join(first, to);
    }
}

static inline void completions_finish(struct completion **list, const struct error *failure)
{
    for (struct completion *first; (first = *list);) {
        DL_DELETE(*list, first);
        first->list = NULL;
        first->done(first, failure);
    }
}

#endif
