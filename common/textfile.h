/*
 * Text files as people save them: with or without a byte-order mark, with any line ends, and with a
 * terminal's colour codes. The bytes are not decoded, so the text need not be valid UTF-8. Every
 * reader of ours goes through here.
 */
#ifndef COMMON_TEXTFILE_H
#define COMMON_TEXTFILE_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "common/buffer.h"
#include "common/error.h"

/* What a web page puts in place of a space, in text that is copied from it. */
#define NO_BREAK_SPACE "\xc2\xa0"

/* What a reader says when it meets a NUL byte. */
#define TEXTFILE_NOT_TEXT "not a text file: it holds a NUL byte (if it is UTF-16, save it as UTF-8)"

enum {
    TEXTFILE_MAX_BYTES = 256 << 20,
    TEXTFILE_MAX_LINE = 1 << 20,
};

struct textfile {
    const char *name; /* borrowed; for messages */
    char *text;       /* with '\n' line ends; textfile_next cuts it up in place */
    size_t length;
    size_t offset;
    unsigned line; /* the number of the line last returned */
    bool ends_in_newline;
};

/* Both fail, naming the file, when it is unreadable, binary, or past a limit above. */
int textfile_open(struct textfile *file, const char *path, struct error *error);
int textfile_from_bytes(struct textfile *file, const char *name, const char *bytes, size_t count,
                        struct error *error);
/* As textfile_open, but a no-break space does not become a space: it may be part of a path. */
int textfile_open_settings(struct textfile *file, const char *path, struct error *error);
/* The next line without white space at either end, or NULL. Writable; lives until close. */
char *textfile_next(struct textfile *file);
void textfile_close(struct textfile *file);

/* Sets "NAME:LINE: message" for the line last returned, and has the value -1. */
#define textfile_fail(file, error, ...)                                                            \
    (error_format(error, __VA_ARGS__), textfile_locate(file, error), -1)
void textfile_locate(const struct textfile *file, struct error *error);

static inline bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Cuts white space off both ends, in place. */
char *text_trim(char *text);
bool text_is_utf8(const char *bytes, size_t count);
/*
 * The text with U+FFFD for whatever is not UTF-8. The result is `text` itself or lies in `copy`,
 * which starts empty and which the caller frees. NULL when out of memory.
 */
const char *text_as_utf8(const char *text, struct buffer *copy);

#endif
