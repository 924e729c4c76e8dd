/* The reduction loops, against plain arithmetic in a wider type. */
#include <math.h>
#include <stdlib.h>

#include "soft/protocol/frame.h"
#include "soft/protocol/reduce.h"
#include "tests/unit/unit.h"

enum {
    PATTERNS = 1 << 16
};

/* The value of 16 bits with that many of fraction. Infinity's pattern counts as the next step. */
static double magnitude(unsigned bits, int fraction_bits)
{
    int exponent = (int)(bits & 0x7fff) >> fraction_bits, bias = (1 << (14 - fraction_bits)) - 1;
    unsigned fraction = bits & ((1U << fraction_bits) - 1);

    return ldexp(exponent ? fraction + (1U << fraction_bits) : fraction,
                 (exponent ? exponent : 1) - bias - fraction_bits);
}

static unsigned infinity_bits(int fraction_bits)
{
    return 0x7fffU >> fraction_bits << fraction_bits;
}

static double decode(unsigned bits, int fraction_bits)
{
    unsigned size = bits & 0x7fff, infinity = infinity_bits(fraction_bits);
    double value = size > infinity    ? NAN
                   : size == infinity ? INFINITY
                                      : magnitude(size, fraction_bits);

    return bits & 0x8000 ? -value : value;
}

/* By bisection among all the values that there are. */
static double round_to_even(double value, int fraction_bits)
{
    unsigned low = 0, high = infinity_bits(fraction_bits);

    while (high - low > 1)
        *(magnitude((low + high) / 2, fraction_bits) <= fabs(value) ? &low : &high) =
            (low + high) / 2;
    double middle = (magnitude(low, fraction_bits) + magnitude(high, fraction_bits)) / 2;
    bool down = fabs(value) < middle || (fabs(value) == middle && low % 2 == 0);
    return isnan(value) ? value : copysign(decode(down ? low : high, fraction_bits), value);
}

static void check_short_floats(unsigned type, int fraction_bits)
{
    static uint16_t total[PATTERNS], more[PATTERNS];

    for (unsigned round = 0; round < 6; round++) {
        unsigned operation = round < 4 ? REDUCE_SUM : round == 4 ? REDUCE_MIN : REDUCE_MAX;
        for (unsigned i = 0; i < PATTERNS; i++) {
            uint64_t random = mix_bits(round << 16 | i);
            total[i] = (uint16_t)i;
            more[i] = (uint16_t)(round % 2 ? random : i ^ (random & 0x8fff));
        }
        reduce_find(type, operation)(total, more, sizeof total);
        for (unsigned i = 0; i < PATTERNS; i++) {
            double a = decode(i, fraction_bits), b = decode(more[i], fraction_bits);
            double got = decode(total[i], fraction_bits);
            double right = operation == REDUCE_SUM   ? round_to_even(a + b, fraction_bits)
                           : isnan(a) || isnan(b)    ? NAN
                           : operation == REDUCE_MIN ? fmin(a, b)
                                                     : fmax(a, b);
            if (got != right && !(isnan(got) && isnan(right)))
                fail_msg("operation %u on %#x and %#x: %a, not %a", operation, i, more[i], got,
                         right);
        }
    }
}

TEST(every_half_is_rounded_to_nearest_even)
{
    check_short_floats(REDUCE_HALF, 10);
}

TEST(every_bfloat16_is_rounded_to_nearest_even)
{
    check_short_floats(REDUCE_BFLOAT16, 7);
}

TEST(a_nan_wins_from_either_side)
{
    for (unsigned operation = REDUCE_MIN; operation <= REDUCE_MAX; operation++) {
        float floats[] = {NAN, 1};
        double doubles[] = {NAN, 1};
        reduce_find(REDUCE_FLOAT, operation)(floats, (float[]){1, NAN}, sizeof floats);
        reduce_find(REDUCE_DOUBLE, operation)(doubles, (double[]){1, NAN}, sizeof doubles);
        assert_true(isnan(floats[0]) && isnan(floats[1]) && isnan(doubles[0]) && isnan(doubles[1]));
    }
}

TEST(loops_need_no_alignment_and_stay_within_their_bytes)
{
    for (size_t count = 0; count < 40; count++) {
        unsigned char total[400], more[400];
        memset(total, 1, sizeof total);
        memset(more, 2, sizeof more);
        reduce_find(REDUCE_INT64, REDUCE_SUM)(total + 3, more + 5, count * 8);
        for (size_t i = 0; i < sizeof total; i++)
            assert_int_equal(total[i], i >= 3 && i < 3 + count * 8 ? 3 : 1);
    }
}

TEST(floats_have_no_bitwise_operation_and_unknown_numbers_none)
{
    assert_null(reduce_find(REDUCE_FLOAT, REDUCE_BOR));
    assert_null(reduce_find(REDUCE_HALF, REDUCE_LAND));
    assert_null(reduce_find(REDUCE_TYPES, REDUCE_SUM));
    assert_null(reduce_find(REDUCE_INT8, REDUCE_OPERATIONS));
    assert_int_equal(reduce_type_size(REDUCE_TYPES), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_is_rounded_to_nearest_even),
        cmocka_unit_test(every_bfloat16_is_rounded_to_nearest_even),
        cmocka_unit_test(a_nan_wins_from_either_side),
        cmocka_unit_test(loops_need_no_alignment_and_stay_within_their_bytes),
        cmocka_unit_test(floats_have_no_bitwise_operation_and_unknown_numbers_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
