/* A failure's explanation, owned by the caller. */
#ifndef COMMON_ERROR_H
#define COMMON_ERROR_H

#include <stddef.h>

#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct error {
    char text[1024];
};

/* Replaces the text; the arguments may refer to the old text. A NULL error is ignored. */
void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* As error_format, with the value -1. A macro, so that analysers see the value. */
#define fail(error, ...) (error_format(error, __VA_ARGS__), -1)
#define fail_memory(error) fail(error, "out of memory")

#endif
