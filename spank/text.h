/* Small helpers for the texts that Slurm and the environment give, any of which may be NULL. */
#ifndef SPANK_TEXT_H
#define SPANK_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/buffer.h"
#include "common/textfile.h"

static inline const char *or_empty(const char *text)
{
    return text ? text : "";
}

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* Changes the text in place. It may be NULL. */
static inline void replace_all(char *text, char from, char to)
{
    for (char *at = text; at && *at; at++)
        if (*at == from)
            *at = to;
}

/* Call this before adding an item to a list. It adds nothing to an empty list. */
static inline void add_separator(struct buffer *list, const char *separator)
{
    if (list->length > 0)
        buffer_printf(list, "%s", separator);
}

#endif
