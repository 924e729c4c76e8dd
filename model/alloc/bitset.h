/* Sets of small numbers, as arrays of words that the caller owns. */
#ifndef MODEL_ALLOC_BITSET_H
#define MODEL_ALLOC_BITSET_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define BITSET_END UINT32_MAX

/* Compilers do not vectorise these short loops by themselves at -O2. */
typedef uint64_t word_pair __attribute__((vector_size(16), aligned(8), may_alias));

/* Always even, so that sets can be taken a pair of words at a time. */
static inline size_t bitset_words(size_t bits)
{
    return bits ? (bits + 127) / 128 * 2 : 2;
}

static inline bool bitset_has(const uint64_t *set, uint32_t bit)
{
    return set[bit / 64] >> (bit % 64) & 1;
}

static inline void bitset_add(uint64_t *set, uint32_t bit)
{
    set[bit / 64] |= UINT64_C(1) << (bit % 64);
}

static inline void bitset_remove(uint64_t *set, uint32_t bit)
{
    set[bit / 64] &= ~(UINT64_C(1) << (bit % 64));
}

static inline void bitset_put(uint64_t *set, uint32_t bit, bool present)
{
    if (present)
        bitset_add(set, bit);
    else
        bitset_remove(set, bit);
}

static inline void bitset_clear(uint64_t *set, size_t words)
{
    memset(set, 0, words * sizeof *set);
}

static inline void bitset_copy(uint64_t *set, const uint64_t *other, size_t words)
{
    memcpy(set, other, words * sizeof *set);
}

static inline void bitset_unite(uint64_t *set, const uint64_t *other, size_t words)
{
    for (size_t i = 0; i < words; i += 2)
        *(word_pair *)(set + i) |= *(const word_pair *)(other + i);
}

/* Returns whether anything is left. */
static inline bool bitset_intersect(uint64_t *set, const uint64_t *other, size_t words)
{
    word_pair left = {0, 0};

    for (size_t i = 0; i < words; i += 2)
        left |= *(word_pair *)(set + i) &= *(const word_pair *)(other + i);
    return (left[0] | left[1]) != 0;
}

static inline void bitset_set_common(uint64_t *set, const uint64_t *a, const uint64_t *b,
                                     size_t words)
{
    for (size_t i = 0; i < words; i += 2)
        *(word_pair *)(set + i) = *(const word_pair *)(a + i) & *(const word_pair *)(b + i);
}

/* The lowest number in both sets, or BITSET_END. */
static inline uint32_t bitset_first_common(const uint64_t *a, const uint64_t *b, size_t words)
{
    for (size_t i = 0; i < words; i++)
        if (a[i] & b[i])
            return (uint32_t)(i * 64) + (uint32_t)__builtin_ctzll(a[i] & b[i]);
    return BITSET_END;
}

static inline unsigned bitset_count_common(const uint64_t *a, const uint64_t *b, size_t words)
{
    unsigned count = 0;

    for (size_t i = 0; i < words; i++)
        for (uint64_t both = a[i] & b[i]; both; both &= both - 1)
            count++;
    return count;
}

/* The lowest number in the set that is at least `from`, or BITSET_END. */
static inline uint32_t bitset_next(const uint64_t *set, size_t words, uint32_t from)
{
    uint64_t mask = ~UINT64_C(0) << (from % 64);

    for (size_t i = from / 64; i < words; i++, mask = ~UINT64_C(0))
        if (set[i] & mask)
            return (uint32_t)(i * 64) + (uint32_t)__builtin_ctzll(set[i] & mask);
    return BITSET_END;
}

#endif
