#include "cmd/whatif/lines.h"

#include <errno.h>
#include <string.h>

static int check_read(const struct lines *lines, struct error *error)
{
    if (ferror(lines->stream))
        return fail(error, "cannot read the requests: %s", strerror(errno));
    return lines->line.failed ? fail_memory(error) : 0;
}

static bool read_line(struct lines *lines)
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

int lines_next(struct lines *lines, struct error *error)
{
    lines->number++;
    buffer_free(&lines->line);
    lines->too_long = false;
    bool has_line = read_line(lines);
    if (check_read(lines, error) < 0)
        return -1;
    if (memchr(buffer_text(&lines->line), '\0', lines->line.length))
        return fail(error, "the requests, line %u: " TEXTFILE_NOT_TEXT, lines->number);
    return has_line;
}

void lines_free(struct lines *lines)
{
    buffer_free(&lines->line);
}
