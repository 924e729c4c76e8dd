#include "common/textfile.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The length of the UTF-8 character at bytes, or 0 if there is none. */
static size_t utf8_length(const unsigned char *bytes, size_t count)
{
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || length > count)
        return 0;
    uint32_t point = bytes[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
    return overlong || point > 0x10ffff || (point >= 0xd800 && point < 0xe000) ? 0 : length;
}

static bool are_eight_ascii(const char *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return !(word & 0x8080808080808080U);
}

static size_t utf8_prefix(const char *bytes, size_t count)
{
    size_t at = 0;

    for (size_t step; at < count; at += step)
        if (count - at >= 8 && are_eight_ascii(bytes + at))
            step = 8;
        else if (!(step = utf8_length((const unsigned char *)bytes + at, count - at)))
            break;
    return at;
}

bool text_is_utf8(const char *bytes, size_t count)
{
    return utf8_prefix(bytes, count) == count;
}

static void append_point(struct buffer *out, uint32_t point)
{
    static const unsigned char lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    char bytes[4];

    for (size_t i = length - 1; i > 0; i--, point >>= 6)
        bytes[i] = (char)(0x80 | (point & 0x3f));
    bytes[0] = (char)(lead[length] | point);
    buffer_append(out, bytes, length);
}

void text_append_as_utf8(struct buffer *out, const char *bytes, size_t count)
{
    for (size_t at = 0; at < count;) {
        size_t valid = utf8_prefix(bytes + at, count - at);
        buffer_append(out, bytes + at, valid);
        at += valid;
        if (at < count)
            append_point(out, (unsigned char)bytes[at++]);
    }
}

/* Not iconv: that loads modules, which a plugin and a confined daemon should not need. */
static void append_utf16(struct buffer *out, const unsigned char *bytes, size_t count, int high)
{
    for (size_t at = 0; at + 1 < count; at += 2) {
        uint32_t point = (uint32_t)bytes[at + high] << 8 | bytes[at + !high];
        if (point >> 10 == 0x36 && at + 3 < count && bytes[at + 2 + high] >> 2 == 0x37) {
            at += 2;
            point = 0x10000 +
                    ((point & 0x3ff) << 10 | (bytes[at + high] & 3U) << 8 | bytes[at + !high]);
        }
        append_point(out, point >= 0xd800 && point < 0xe000 ? 0xfffd : point);
    }
}

static void decode(struct buffer *out, const char *bytes, size_t count)
{
    const unsigned char *b = (const unsigned char *)bytes;

    if (count >= 2 && ((b[0] == 0xff && b[1] == 0xfe) || (b[0] && !b[1])))
        append_utf16(out, b, count, 1);
    else if (count >= 2 && ((b[0] == 0xfe && b[1] == 0xff) || (!b[0] && b[1])))
        append_utf16(out, b, count, 0);
    else
        text_append_as_utf8(out, bytes, count);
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
static size_t normalise(char *text)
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
        } else if (!strncmp(in, "\xef\xbb\xbf", 3)) { /* also inside joined files */
            in += 3;
        } else if (!strncmp(in, "\xc2\xa0", 2)) { /* a no-break space, pasted from a page */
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

int textfile_from_bytes(struct textfile *file, const char *name, const char *bytes, size_t count,
                        struct error *error)
{
    struct buffer decoded = {0};

    decode(&decoded, bytes, count);
    size_t length = decoded.length;
    *file = (struct textfile){.name = name, .text = buffer_take(&decoded)};
    if (!file->text)
        return fail(error, "%s: out of memory", name);
    if (strlen(file->text) != length) {
        file->line = 1;
        for (const char *at = file->text; (at = strchr(at, '\n')); at++)
            file->line++;
        textfile_close(file);
        return textfile_fail(file, error, "not a text file: it holds a NUL byte");
    }
    file->length = normalise(file->text);
    file->ends_in_newline = file->length > 0 && file->text[file->length - 1] == '\n';
    if (check_line_lengths(file, error) < 0) {
        textfile_close(file);
        return -1;
    }
    return 0;
}

static int fail_for_size(struct error *cause)
{
    return fail(cause, "it is larger than %d MiB", TEXTFILE_MAX_BYTES >> 20);
}

/* Returns 1, and stops early, at a line that is too long in any encoding. */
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

int textfile_open(struct textfile *file, const char *path, struct error *error)
{
    struct buffer bytes = {0};
    struct error cause;
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    *file = (struct textfile){.name = path};
    if (fd < 0)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    int cut = read_all(fd, &bytes, &cause);
    int result = cut < 0
                     ? fail(error, "cannot read %s: %s", path, cause.text)
                     : textfile_from_bytes(file, path, buffer_text(&bytes), bytes.length, error);
    close(fd);
    buffer_free(&bytes);
    if (result == 0 && cut) { /* the line is mostly a terminal's codes */
        textfile_close(file);
        return fail(error, "%s: a line is longer than %d bytes", path, TEXTFILE_MAX_LINE);
    }
    return result;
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
