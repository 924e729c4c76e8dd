/* Job traces: CSV files, the output of `sacct -P`, and the Standard Workload Format. */
#ifndef CMD_WHATIF_TRACE_H
#define CMD_WHATIF_TRACE_H

#include <stdint.h>

#include "common/textfile.h"

enum {
    TRACE_MAX_NODES = 1 << 24
};

/* The texts point into the trace's file. */
struct trace_job {
    const char *name, *tenant;
    const char *hosts; /* a host list, if the trace has them */
    int64_t start,
        duration;  /* seconds; the submission stands in for a start that is not recorded */
    int64_t limit; /* its time limit in seconds, or 0 if the trace has none */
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
    int64_t one_node_seconds;
};

/* Fails naming the file and line. Call trace_free either way. Borrows the path. */
int trace_load(struct trace *trace, const char *path, struct error *error);
void trace_free(struct trace *trace);

/* For the readers. A job on one node is only counted. */
int trace_add_job(struct trace *trace, const struct trace_job *job, struct error *error);
bool swf_begins(const char *text);
int swf_read(struct trace *trace, struct error *error);

#endif
