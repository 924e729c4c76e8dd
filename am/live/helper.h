/* Runs sharp_discover, so that rdma-core's leaks, crashes and hangs stay out of the caller. */
#ifndef AM_LIVE_HELPER_H
#define AM_LIVE_HELPER_H

#include "common/buffer.h"
#include "common/settings/settings.h"

enum {
    HELPER_MAX_WORDS = 4
};

struct helper_call {
    const char *words[HELPER_MAX_WORDS]; /* its arguments; unused ones are NULL */
    int64_t timeout_ms;
    int cancel_fd; /* it is ended when this becomes readable; may be -1 */
};

/* Blocks, and appends what it printed to `output`. On failure the error is its last complaint. */
int helper_run(const struct settings *settings, const struct helper_call *call,
               struct buffer *output, struct error *error);

/* Reads ib_port_guid; 0 leaves the choice to the helper. */
int helper_port_guid(const struct settings *settings, uint64_t *guid, struct error *error);

#endif
