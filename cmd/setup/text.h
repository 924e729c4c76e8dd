/*
 * The texts that setup works with. They never change, and live until texts_free. Running out of
 * memory ends the program, which is as safe as any other interruption of setup.
 */
#ifndef CMD_SETUP_TEXT_H
#define CMD_SETUP_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "common/buffer.h"

/* Returns the pointer, unless it is NULL. */
void *must_have(void *allocated);
/* Zeroed memory that lives as long as the texts do. */
void *text_allocate(size_t size);
void texts_free(void);

const char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);
const char *text_part(const char *start, const char *end);
/* Empties the buffer. */
const char *text_take(struct buffer *buffer);
/* The text with what lies from `start` to `end`, both inside it, replaced. */
const char *text_splice(const char *text, const char *start, const char *end, const char *with);
/* Adds the item to a list, which is NULL while it is empty. A NULL item adds nothing. */
const char *text_join(const char *list, const char *separator, const char *item);
/* NULL, which stands for a file or a value that is absent, equals only itself. */
bool text_equal(const char *a, const char *b);
const char *text_or(const char *text, const char *fallback);

struct line {
    const char *start, *end; /* without the line's ending, or a byte-order mark */
    const char *next;
};

/* Steps to the next line, whatever its ending. Start with a zeroed line. */
bool text_next_line(const char *text, struct line *line);

#endif
