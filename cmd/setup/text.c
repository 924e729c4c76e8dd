#include "cmd/setup/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/cli.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct block {
    struct block *next;
    max_align_t data[];
};

static struct block *blocks;

void *must_have(void *allocated)
{
    if (!allocated)
        exit((int)cli_fail(EXIT_REFUSED, "out of memory"));
    return allocated;
}

void *text_allocate(size_t size)
{
    struct block *block = must_have(calloc(1, sizeof *block + size));

    block->next = blocks;
    blocks = block;
    return block->data;
}

void texts_free(void)
{
    while (blocks) {
        struct block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

const char *text_part(const char *start, const char *end)
{
    size_t length = (size_t)(end - start);

    return memcpy(text_allocate(length + 1), start, length);
}

const char *text_format(const char *format, ...)
{
    char *made;
    va_list args;

    va_start(args, format);
    if (vasprintf(&made, format, args) < 0)
        made = NULL;
    va_end(args);
    const char *start = must_have(made);
    const char *text = text_part(start, start + strlen(start));
    free(made);
    return text;
}

const char *text_take(struct buffer *buffer)
{
    char *taken = must_have(buffer_take(buffer));
    const char *text = text_format("%s", taken);

    free(taken);
    return text;
}

const char *text_splice(const char *text, const char *start, const char *end, const char *with)
{
    return text_format("%.*s%s%s", (int)(start - text), text, with, end);
}

const char *text_join(const char *list, const char *separator, const char *item)
{
    if (!item)
        return list;
    if (!list)
        return text_format("%s", item);
    return text_format("%s%s%s", list, separator, item);
}

bool text_equal(const char *a, const char *b)
{
    if (!a || !b)
        return a == b;
    return !strcmp(a, b);
}

const char *text_or(const char *text, const char *fallback)
{
    if (text)
        return text;
    return fallback;
}

bool text_next_line(const char *text, struct line *line)
{
    const char *start = text_or(line->next, text_or(text, ""));

    if (!line->next && !strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        start += strlen(BYTE_ORDER_MARK);
    if (!*start)
        return false;
    line->start = start;
    line->end = start + strcspn(start, "\r\n");
    line->next = line->end;
    if (*line->next == '\r')
        line->next++;
    if (*line->next == '\n')
        line->next++;
    return true;
}
