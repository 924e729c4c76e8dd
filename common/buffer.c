#include "common/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>

static bool make_room(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->length + extra + 1;

    if (buffer->failed)
        return false;
    if (buffer->data && needed <= buffer->capacity)
        return true;
    size_t capacity = needed > 2 * buffer->capacity ? needed + 64 : 2 * buffer->capacity;
    char *data = realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_append(struct buffer *buffer, const char *bytes, size_t count)
{
    if (!make_room(buffer, count))
        return;
    memcpy(buffer->data + buffer->length, bytes, count);
    buffer->length += count;
    buffer->data[buffer->length] = '\0';
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int count = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (count < 0 || !make_room(buffer, (size_t)count))
        return;
    va_start(args, format);
    vsnprintf(buffer->data + buffer->length, (size_t)count + 1, format, args);
    va_end(args);
    buffer->length += (size_t)count;
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    buffer_append(buffer, "", 0);
    char *text = buffer->failed ? NULL : buffer->data;
    if (text)
        buffer->data = NULL;
    buffer_free(buffer);
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

const char *text_pack(char **space, const char *text)
{
    char *copy = *space;

    *space = stpcpy(copy, text) + 1;
    return copy;
}

static char *replace_unshown(char *text, bool keeps_stray_bytes)
{
    const uint8_t *from = (uint8_t *)text, *end = from + strlen(text);
    char *to = text;

    while (from < end) {
        ucs4_t character = *from;
        int length = character < 0x80 ? 1 : u8_mbtoucr(&character, from, (size_t)(end - from));
        bool is_shown =
            length > 0 &&
            (character < 0x7f ? character >= ' '
                              : !uc_is_cntrl(character) && !uc_is_property_bidi_control(character));
        if (length < 0 && keeps_stray_bytes)
            *to++ = (char)*from;
        else if (is_shown)
            to = (char *)memmove(to, from, (size_t)length) + length;
        else
            *to++ = '?';
        from += length > 0 ? length : 1;
    }
    *to = '\0';
    return text;
}

char *text_make_printable(char *text)
{
    return replace_unshown(text, false);
}

char *text_replace_controls(char *text)
{
    return replace_unshown(text, true);
}
