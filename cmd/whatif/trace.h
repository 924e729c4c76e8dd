/* Job traces: CSV files, and the output of `sacct -P`. Both are told by their header. */
#ifndef CMD_WHATIF_TRACE_H
#define CMD_WHATIF_TRACE_H

#include <stdint.h>

#include "common/textfile.h"

/* The texts point into the trace's file. */
struct trace_job {
    const char *name, *tenant;
    const char *hosts; /* a host list, if the trace has them */
    int64_t start,
        duration; /* seconds; the submission stands in for a start that is not recorded */
    uint32_t nodes;
    unsigned line;
};

struct trace {
    struct textfile file;
    struct trace_job *jobs; /* by start */
    size_t count, capacity;
    bool has_hosts;
    /* Jobs that are left out, since they could have no tree. */
    size_t one_node, never_started;
};

/* Fails naming the file and line. Call trace_free either way. Borrows the path. */
int trace_load(struct trace *trace, const char *path, struct error *error);
void trace_free(struct trace *trace);

#endif
