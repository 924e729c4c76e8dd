/* cmocka, with the headers that it needs first. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "common/error.h"

/* Both libraries have a fail(). Tests keep ours, and use fail_msg for cmocka's. */
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#undef fail
#undef fail_msg
#pragma pop_macro("fail")

#define fail_msg(...)                                                                              \
    (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), __builtin_trap())

#define TEST(name) static void name(void **state __attribute__((unused)))

static inline void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" does not contain \"%s\"", text ? text : "(null)", part);
}

#endif
