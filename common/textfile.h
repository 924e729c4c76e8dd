/*
 * Text files as people save them: UTF-8, Latin-1 or UTF-16, with or without a byte-order mark,
 * with any line ends and with a terminal's colour codes. Every reader of ours goes through here.
 */
#ifndef COMMON_TEXTFILE_H
#define COMMON_TEXTFILE_H

#include <stdbool.h>
#include <stddef.h>

#include "common/buffer.h"
#include "common/error.h"

enum {
    TEXTFILE_MAX_BYTES = 256 << 20,
    TEXTFILE_MAX_LINE = 1 << 20,
};

struct textfile {
    const char *name; /* borrowed; for messages */
    char *text;       /* UTF-8 with '\n' line ends; textfile_next cuts it up in place */
    size_t length;
    size_t offset;
    unsigned line; /* the number of the line last returned */
    bool ends_in_newline;
};

/* Both fail, naming the file, when it is unreadable, binary, or past a limit above. */
int textfile_open(struct textfile *file, const char *path, struct error *error);
int textfile_from_bytes(struct textfile *file, const char *name, const char *bytes, size_t count,
                        struct error *error);
/* The next line without white space at either end, or NULL. Writable; lives until close. */
char *textfile_next(struct textfile *file);
void textfile_close(struct textfile *file);

/* Sets "NAME:LINE: message" for the line last returned, and has the value -1. */
#define textfile_fail(file, error, ...)                                                            \
    (error_format(error, __VA_ARGS__), textfile_locate(file, error), -1)
void textfile_locate(const struct textfile *file, struct error *error);

/* Cuts white space off both ends, in place. */
char *text_trim(char *text);
bool text_is_utf8(const char *bytes, size_t count);
/* Bytes that are not part of a UTF-8 character are taken as Latin-1. */
void text_append_as_utf8(struct buffer *out, const char *bytes, size_t count);

#endif
