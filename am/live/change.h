/* The difference between two fabrics, in words. */
#ifndef AM_LIVE_CHANGE_H
#define AM_LIVE_CHANGE_H

#include "common/buffer.h"
#include "model/fabric/fabric.h"

/*
 * Appends one line's worth, as "lost 1 switch (spine2), 4 cables (leaf1:33-spine2:1, ...)", or
 * nothing if they have the same parts and planes. Each item is also passed to `tell`, unless that
 * is NULL.
 */
void fabric_describe_change(const struct fabric *before, const struct fabric *after,
                            struct buffer *summary,
                            void (*tell)(const char *verb, const char *item));

#endif
