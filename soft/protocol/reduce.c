#include "soft/protocol/reduce.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

static inline float float_of_bits(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* A choice without a branch, which would keep a loop from being vectorised. */
static inline uint32_t pick(int condition, uint32_t yes, uint32_t no)
{
    uint32_t mask = 0U - (uint32_t)condition;

    return (yes & mask) | (no & ~mask);
}

/* No step makes a subnormal float, which an application may have set the processor to flush. */
static inline float widen_half(uint16_t half)
{
    uint32_t size = half & 0x7fffU, sign = (half & 0x8000U) << 16;
    uint32_t tiny = bits_of_float((float)(int32_t)size * 0x1p-24F);
    uint32_t normal = (size << 13) + pick(size >= 0x7c00, 224U << 23, 112U << 23);

    return float_of_bits(sign | pick(size < 0x400, tiny, normal));
}

/* To nearest, and ties to even. Adding 0.5 shifts a tiny value's bits to where a half has them. */
static inline uint16_t narrow_half(float value)
{
    uint32_t bits = bits_of_float(value), size = bits & 0x7fffffffU;
    uint32_t tiny = bits_of_float(float_of_bits(size) + 0.5F) - bits_of_float(0.5F);
    uint32_t normal = (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    uint32_t huge = pick(size > 0x7f800000, 0x7e00, 0x7c00);

    return (uint16_t)((bits >> 16 & 0x8000) |
                      pick(size >= 143U << 23, huge, pick(size < 113U << 23, tiny, normal)));
}

static inline float widen_bfloat(uint16_t bfloat)
{
    return float_of_bits((uint32_t)bfloat << 16);
}

static inline uint16_t narrow_bfloat(float value)
{
    uint32_t bits = bits_of_float(value), rounded = bits + 0x7fff + (bits >> 16 & 1);

    return (uint16_t)(pick((bits & 0x7fffffffU) > 0x7f800000, bits | 0x400000, rounded) >> 16);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */
#define LOOP(name, type, expression)                                                               \
    VECTORISED static void name(void *total, const void *more, size_t bytes)                       \
    {                                                                                              \
        typedef type element __attribute__((aligned(1), may_alias));                               \
        element *left = total;                                                                     \
        const element *right = more;                                                               \
        size_t count = bytes / sizeof(type);                                                       \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                     \
        {                                                                                          \
            type a = left[i], b = right[i];                                                        \
            left[i] = (type)(expression);                                                          \
        }                                                                                          \
    }

/* Signed sums wrap, so only the comparisons need signed loops. */
#define INTEGER_LOOPS(bits)                                                                        \
    LOOP(sum_##bits, uint##bits##_t, a + b)                                                        \
    LOOP(min_int##bits, int##bits##_t, b < a ? b : a)                                              \
    LOOP(max_int##bits, int##bits##_t, b > a ? b : a)                                              \
    LOOP(min_uint##bits, uint##bits##_t, b < a ? b : a)                                            \
    LOOP(max_uint##bits, uint##bits##_t, b > a ? b : a)                                            \
    LOOP(land_##bits, uint##bits##_t, (a != 0) & (b != 0))                                         \
    LOOP(lor_##bits, uint##bits##_t, (a | b) != 0)                                                 \
    LOOP(lxor_##bits, uint##bits##_t, (a != 0) ^ (b != 0))

/* A NaN wins, wherever it comes from. */
#define FLOATING_LOOPS(name, type, widen, narrow)                                                  \
    LOOP(sum_##name, type, narrow(widen(a) + widen(b)))                                            \
    LOOP(min_##name, type, ((widen(b) < widen(a)) | (isnan(widen(b)) != 0)) ? b : a)               \
    LOOP(max_##name, type, ((widen(b) > widen(a)) | (isnan(widen(b)) != 0)) ? b : a)
#define AS_IT_IS(value) (value)

LOOP(band, uint8_t, (a & b))
LOOP(bor, uint8_t, a | b)
LOOP(bxor, uint8_t, a ^ b)
INTEGER_LOOPS(8)
INTEGER_LOOPS(16)
INTEGER_LOOPS(32)
INTEGER_LOOPS(64)
FLOATING_LOOPS(half, uint16_t, widen_half, narrow_half)
FLOATING_LOOPS(bfloat, uint16_t, widen_bfloat, narrow_bfloat)
FLOATING_LOOPS(float, float, AS_IT_IS, AS_IT_IS)
FLOATING_LOOPS(double, double, AS_IT_IS, AS_IT_IS)

#define INTEGER_ROW(kind, bits)                                                                    \
    sum_##bits, min_##kind##bits, max_##kind##bits, band, bor, bxor, land_##bits, lor_##bits,      \
        lxor_##bits
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct {
    size_t size;
    reduce_fn *loops[REDUCE_OPERATIONS];
} types[REDUCE_TYPES] = {
    [REDUCE_INT8] = {1, {INTEGER_ROW(int, 8)}},
    [REDUCE_UINT8] = {1, {INTEGER_ROW(uint, 8)}},
    [REDUCE_INT16] = {2, {INTEGER_ROW(int, 16)}},
    [REDUCE_UINT16] = {2, {INTEGER_ROW(uint, 16)}},
    [REDUCE_INT32] = {4, {INTEGER_ROW(int, 32)}},
    [REDUCE_UINT32] = {4, {INTEGER_ROW(uint, 32)}},
    [REDUCE_INT64] = {8, {INTEGER_ROW(int, 64)}},
    [REDUCE_UINT64] = {8, {INTEGER_ROW(uint, 64)}},
    [REDUCE_HALF] = {2, {sum_half, min_half, max_half}},
    [REDUCE_BFLOAT16] = {2, {sum_bfloat, min_bfloat, max_bfloat}},
    [REDUCE_FLOAT] = {4, {sum_float, min_float, max_float}},
    [REDUCE_DOUBLE] = {8, {sum_double, min_double, max_double}},
};

reduce_fn *reduce_find(unsigned type, unsigned operation)
{
    return type < REDUCE_TYPES && operation < REDUCE_OPERATIONS ? types[type].loops[operation]
                                                                : NULL;
}

size_t reduce_type_size(unsigned type)
{
    return type < REDUCE_TYPES ? types[type].size : 0;
}
