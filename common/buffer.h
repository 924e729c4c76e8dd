/* A growing string. Running out of memory is remembered, so check once, at the end. */
#ifndef COMMON_BUFFER_H
#define COMMON_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

/* Zero is an empty buffer. */
struct buffer {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
};

void buffer_append(struct buffer *buffer, const char *bytes, size_t count);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* The text so far, never NULL. Valid until the next change. */
const char *buffer_text(const struct buffer *buffer);
/* Hands the text to the caller and empties the buffer. NULL if memory ever ran out. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* Copies the text to *space, moves that past it, and returns the copy. */
const char *text_pack(char **space, const char *text);
/*
 * Replaces with '?', in place, control and direction characters and bytes that are no whole
 * character, so that foreign text stays one harmless line.
 */
char *text_make_printable(char *text);

/* The same for a name from a file, whose other bytes stay as they are, UTF-8 or not. */
char *text_replace_controls(char *text);

#endif
