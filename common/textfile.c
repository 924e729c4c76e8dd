#include "common/textfile.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unistr.h>

bool text_is_utf8(const char *bytes, size_t count)
{
    return !u8_check((const uint8_t *)bytes, count);
}

const char *text_as_utf8(const char *text, struct buffer *copy)
{
    const uint8_t *start = (const uint8_t *)text;
    const uint8_t *end = start + strlen(text);
    const uint8_t *rest = start;

    for (const uint8_t *bad; (bad = u8_check(rest, (size_t)(end - rest)));) {
        ucs4_t unused;
        buffer_append(copy, (const char *)rest, (size_t)(bad - rest));
        buffer_printf(copy, "\xef\xbf\xbd");
        rest = bad + u8_mbtouc(&unused, bad, (size_t)(end - bad));
    }
    if (rest == start)
        return text;
    buffer_append(copy, (const char *)rest, (size_t)(end - rest));
    if (copy->failed)
        return NULL;
    return buffer_text(copy);
}

/* The length of the terminal's control sequence (colour, window title) that starts at text. */
static size_t escape_length(const char *text)
{
    if (text[1] == ']') {
        size_t length = 2 + strcspn(text + 2, "\a\033\r\n");
        return length + (text[length] == '\a');
    }
    if (text[1] != '[')
        return text[1] == '\\' ? 2 : 1;
    size_t length = 2 + strspn(text + 2, "0123456789;?");
    return length + (isalpha((unsigned char)text[length]) != 0);
}

/* Rewrites the text in place, and returns its new length. */
static size_t normalise(char *text, bool keeps_no_break_spaces)
{
    char *out = text;

    for (const char *in = text; *in;) {
        size_t plain = strcspn(in, "\r\033\x1a\xc2\xef");
        memmove(out, in, plain);
        out += plain;
        in += plain;
        if (*in == '\r') {
            /* A terminal capture of a CRLF stream has two carriage returns. */
            size_t returns = strspn(in, "\r");
            bool newline_follows = in[returns] == '\n';
            in += returns;
            for (; !newline_follows && returns > 0; returns--)
                *out++ = '\n';
        } else if (*in == '\033') {
            in += escape_length(in);
        } else if (*in == '\x1a') { /* DOS's end-of-file mark */
            in++;
        } else if (!strncmp(in, "\xef\xbb\xbf", 3) && (out == text || out[-1] == '\n')) {
            /* A byte-order mark. Files that were joined have one each. */
            in += 3;
        } else if (!keeps_no_break_spaces && !strncmp(in, NO_BREAK_SPACE, 2)) {
            in += 2;
            *out++ = ' ';
        } else if (*in) {
            *out++ = *in++;
        }
    }
    *out = '\0';
    return (size_t)(out - text);
}

static int check_line_lengths(const struct textfile *file, struct error *error)
{
    unsigned line = 1;

    for (const char *at = file->text; *at; line++) {
        const char *end = strchrnul(at, '\n');
        if (end - at > TEXTFILE_MAX_LINE)
            return fail(error, "%s:%u: the line is longer than %d bytes", file->name, line,
                        TEXTFILE_MAX_LINE);
        at = end + (*end != '\0');
    }
    return 0;
}

static int from_bytes(struct textfile *file, const char *name, const char *bytes, size_t count,
                      bool keeps_no_break_spaces, struct error *error)
{
    struct buffer text = {0};

    buffer_append(&text, bytes, count);
    *file = (struct textfile){.name = name, .text = buffer_take(&text), .length = count};
    if (!file->text)
        return fail(error, "%s: out of memory", name);
    if (strlen(file->text) != file->length) {
        file->line = 1;
        for (const char *at = file->text; (at = strchr(at, '\n')); at++)
            file->line++;
        textfile_close(file);
        return textfile_fail(file, error, TEXTFILE_NOT_TEXT);
    }
    file->length = normalise(file->text, keeps_no_break_spaces);
    file->ends_in_newline = file->length > 0 && file->text[file->length - 1] == '\n';
    if (check_line_lengths(file, error) < 0) {
        textfile_close(file);
        return -1;
    }
    return 0;
}

int textfile_from_bytes(struct textfile *file, const char *name, const char *bytes, size_t count,
                        struct error *error)
{
    return from_bytes(file, name, bytes, count, false, error);
}

static int fail_for_size(struct error *cause)
{
    return fail(cause, "it is larger than %d MiB", TEXTFILE_MAX_BYTES >> 20);
}

/* Returns 1, and stops early, at a line that is far too long. */
static int read_all(int fd, struct buffer *bytes, struct error *cause)
{
    char chunk[65536];
    struct stat status;
    size_t unbroken = 0;

    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > TEXTFILE_MAX_BYTES)
        return fail_for_size(cause);
    for (ssize_t got; (got = read(fd, chunk, sizeof chunk)) != 0;) {
        if (got < 0 && errno != EINTR)
            return fail(cause, "%s", strerror(errno));
        size_t count = got < 0 ? 0 : (size_t)got;
        buffer_append(bytes, chunk, count);
        if (bytes->failed)
            return fail_memory(cause);
        if (bytes->length > TEXTFILE_MAX_BYTES)
            return fail_for_size(cause);
        unbroken = memchr(chunk, '\n', count) || memchr(chunk, '\r', count) ? 0 : unbroken + count;
        if (unbroken > (size_t)4 * TEXTFILE_MAX_LINE)
            return 1;
    }
    return 0;
}

static int open_file(struct textfile *file, const char *path, bool keeps_no_break_spaces,
                     struct error *error)
{
    struct buffer bytes = {0};
    struct error cause;
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    *file = (struct textfile){.name = path};
    if (fd < 0)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    int cut = read_all(fd, &bytes, &cause);
    int result = cut < 0 ? fail(error, "cannot read %s: %s", path, cause.text)
                         : from_bytes(file, path, buffer_text(&bytes), bytes.length,
                                      keeps_no_break_spaces, error);
    close(fd);
    buffer_free(&bytes);
    if (result == 0 && cut) { /* the line is mostly a terminal's codes */
        textfile_close(file);
        return fail(error, "%s: a line is longer than %d bytes", path, TEXTFILE_MAX_LINE);
    }
    return result;
}

int textfile_open(struct textfile *file, const char *path, struct error *error)
{
    return open_file(file, path, false, error);
}

int textfile_open_settings(struct textfile *file, const char *path, struct error *error)
{
    return open_file(file, path, true, error);
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

char *textfile_next(struct textfile *file)
{
    if (file->offset >= file->length)
        return NULL;
    char *line = file->text + file->offset;
    char *end = strchrnul(line, '\n');
    *end = '\0';
    file->offset += (size_t)(end - line) + 1;
    file->line++;
    return text_trim(line);
}

void textfile_locate(const struct textfile *file, struct error *error)
{
    if (error)
        error_format(error, "%s:%u: %s", file->name, file->line, error->text);
}

void textfile_close(struct textfile *file)
{
    free(file->text);
    file->text = NULL;
    file->length = 0;
}
