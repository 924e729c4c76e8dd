/* Arrays that grow, and the orderings that their sorts share. */
#ifndef MODEL_FABRIC_ARRAY_H
#define MODEL_FABRIC_ARRAY_H

#include <stdint.h>
#include <stdlib.h>

/* The array, perhaps moved, with room for one more item. NULL, and no change, without memory. */
static inline void *array_make_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    size_t larger = count ? 2 * count : 64;
    void *moved = reallocarray(items, larger, item_size);
    if (moved)
        *capacity = larger;
    return moved;
}

/* Zeroed. NULL means no memory, even for a count of 0. */
static inline void *array_new(size_t count, size_t item_size)
{
    return calloc(count ? count : 1, item_size);
}

/* As qsort, but an empty array may be NULL. */
static inline void array_sort(void *items, size_t count, size_t item_size,
                              int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}

static inline int order_of(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* In items that start with a GUID and are sorted by it: the index of the GUID, or UINT32_MAX. */
static inline uint32_t array_find_guid(const void *items, size_t count, size_t item_size,
                                       uint64_t guid)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t found =
            *(const uint64_t *)(const void *)((const char *)items + middle * item_size);
        if (found == guid)
            return (uint32_t)middle;
        if (found < guid)
            low = middle + 1;
        else
            high = middle;
    }
    return UINT32_MAX;
}

#endif
