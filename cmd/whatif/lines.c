#include "cmd/whatif/lines.h"

#include <errno.h>
#include <string.h>

static int check_read(const struct lines *lines, struct error *error)
{
    if (ferror(lines->stream))
        return fail(error, "cannot read the requests: %s", strerror(errno));
    return lines->line.failed ? fail_memory(error) : 0;
}

static int read_whole_if_wide(struct lines *lines, struct error *error)
{
    char block[4096];
    size_t peeked = fread(block, 1, 2, lines->stream);

    /* C promises to take back one byte; Linux's C libraries take several. */
    for (size_t i = peeked; i > 0; i--)
        ungetc((unsigned char)block[i - 1], lines->stream);
    if (!textfile_utf16_name(block, peeked))
        return 0;
    while (lines->line.length <= TEXTFILE_MAX_BYTES && !lines->line.failed &&
           !feof(lines->stream) && !ferror(lines->stream)) {
        size_t count = fread(block, 1, sizeof block, lines->stream);
        buffer_append(&lines->line, block, count);
    }
    if (check_read(lines, error) < 0)
        return -1;
    return textfile_from_bytes(&lines->wide, "the requests", buffer_text(&lines->line),
                               lines->line.length, error);
}

static bool read_narrow(struct lines *lines)
{
    static const char mark[] = "\xef\xbb\xbf";
    int code = getc(lines->stream);

    if (code == '\n' && lines->after_return)
        code = getc(lines->stream);
    if (code == EOF)
        return false;
    for (; code != EOF && code != '\n' && code != '\r'; code = getc(lines->stream)) {
        char byte = (char)code;
        lines->too_long = lines->line.length == LINES_MAX_LENGTH;
        if (!lines->too_long)
            buffer_append(&lines->line, &byte, 1);
        if (lines->line.length == strlen(mark) && !strcmp(buffer_text(&lines->line), mark))
            buffer_free(&lines->line);
    }
    lines->after_return = code == '\r';
    return true;
}

static bool read_wide(struct lines *lines)
{
    const char *text = textfile_next(&lines->wide);

    if (text)
        buffer_append(&lines->line, text, strlen(text));
    return text != NULL;
}

int lines_next(struct lines *lines, struct error *error)
{
    if (lines->number++ == 0 && read_whole_if_wide(lines, error) < 0)
        return -1;
    buffer_free(&lines->line);
    lines->too_long = false;
    bool has_line = lines->wide.text ? read_wide(lines) : read_narrow(lines);
    return check_read(lines, error) < 0 ? -1 : has_line;
}

void lines_free(struct lines *lines)
{
    buffer_free(&lines->line);
    textfile_close(&lines->wide);
}
