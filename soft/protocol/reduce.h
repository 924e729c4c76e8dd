/* The arithmetic of reductions, for hosts and nodes alike. */
#ifndef SOFT_PROTOCOL_REDUCE_H
#define SOFT_PROTOCOL_REDUCE_H

#include <stddef.h>

/* These numbers travel in frames, and are those of the public enum sharp_type. */
enum reduce_type {
    REDUCE_INT8,
    REDUCE_UINT8,
    REDUCE_INT16,
    REDUCE_UINT16,
    REDUCE_INT32,
    REDUCE_UINT32,
    REDUCE_INT64,
    REDUCE_UINT64,
    REDUCE_HALF,
    REDUCE_BFLOAT16,
    REDUCE_FLOAT,
    REDUCE_DOUBLE,
    REDUCE_TYPES
};

/* As enum sharp_operation. */
enum reduce_operation {
    REDUCE_SUM,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_BAND,
    REDUCE_BOR,
    REDUCE_BXOR,
    REDUCE_LAND,
    REDUCE_LOR,
    REDUCE_LXOR,
    REDUCE_OPERATIONS
};

/* Combines each whole element of `more` into `total`. They need no alignment, and do not overlap.
 */
typedef void reduce_fn(void *total, const void *more, size_t bytes);

/* NULL if either number is unknown, or the type has no such operation. */
reduce_fn *reduce_find(unsigned type, unsigned operation);
/* 0 for an unknown type. */
size_t reduce_type_size(unsigned type);

#endif
