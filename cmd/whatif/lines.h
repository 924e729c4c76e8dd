/* Lines from a stream, each as soon as it is complete, so that a program can hold a dialogue. */
#ifndef CMD_WHATIF_LINES_H
#define CMD_WHATIF_LINES_H

#include <stdio.h>

#include "common/textfile.h"

enum {
    LINES_MAX_LENGTH = 2 << 20
};

/* Zero, with a stream, is ready to read. */
struct lines {
    FILE *stream;
    struct buffer line; /* without its end or a byte-order mark */
    unsigned number;
    bool too_long; /* the line is cut short */
    bool after_return;
};

/* 1 for a line, 0 at the end, -1 if the stream cannot be read or is not text. */
int lines_next(struct lines *lines, struct error *error);
/* Leaves the stream open. */
void lines_free(struct lines *lines);

#endif
