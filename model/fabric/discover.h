/* Runs sharp_discover, so that rdma-core's leaks, crashes and hangs stay out of the caller. */
#ifndef MODEL_FABRIC_DISCOVER_H
#define MODEL_FABRIC_DISCOVER_H

#include "common/buffer.h"
#include "model/fabric/fabric.h"

struct survey;

/* Stands in messages where a file's name would. */
#define DISCOVERED "the discovered fabric"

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

/* Blocks while it fills an empty survey, which the caller frees even after failure. */
int survey_discover(const struct settings *settings, bool with_pkeys, int cancel_fd,
                    struct survey *survey, struct error *error);
/* Discovers the fabric once, whatever topology_file says. The caller frees it; NULL on failure. */
struct fabric *fabric_discover(const struct settings *settings, struct error *error);

#endif
