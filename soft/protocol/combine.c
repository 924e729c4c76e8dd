#include "soft/protocol/combine.h"

#include <string.h>

#include "soft/protocol/reduce.h"

static bool frames_agree(const struct frame *a, const struct frame *b)
{
    return a->signature == b->signature && a->type == b->type && a->operation == b->operation &&
           (a->length == b->length || (a->flags | b->flags) & DATA_ABSENT);
}

bool frame_combine(struct frame *total, void *payload, const struct frame *more,
                   const void *more_payload)
{
    reduce_fn *reduce = reduce_find(total->type, total->operation);

    if (!reduce || !frames_agree(total, more))
        return false;
    if (more->flags & DATA_ABSENT || total->flags & DATA_FINAL)
        return true;
    if (total->flags & DATA_ABSENT || more->flags & DATA_FINAL) {
        *total = *more;
        memcpy(payload, more_payload, more->length);
    } else {
        reduce(payload, more_payload, more->length);
    }
    return true;
}
