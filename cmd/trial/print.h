/* A trial's results, for people. */
#ifndef CMD_TRIAL_PRINT_H
#define CMD_TRIAL_PRINT_H

#include <stdint.h>

#include "common/buffer.h"
#include "common/json.h"

enum {
    SIZE_TEXT = 32
};

/* Writes a number of bytes as "4 MiB", and returns the text. */
const char *format_size(int64_t bytes, char text[SIZE_TEXT]);
void print_trial(json_object *report);
/* Appends when and where a daemon's "last_trial" ran, and what it found. */
void describe_trial(struct buffer *line, json_object *trial);
/* Prints a line for the "last_trial" of a daemon's status, if it has one. */
void print_last_trial(json_object *status);

#endif
