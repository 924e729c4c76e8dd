/* Runs a trace through the allocator, and records what became of each job. Prints nothing. */
#ifndef CMD_WHATIF_SIMULATE_H
#define CMD_WHATIF_SIMULATE_H

#include "cmd/whatif/trace.h"
#include "model/alloc/allocator.h"

enum node_choice {
    NODES_RECORDED, /* the trace's own node lists, at its own times */
    NODES_PACKED,
    NODES_SCATTERED,
    NODES_STEERED, /* packed, but jobs that ask go where the scheduler plugin would send them */
    NODE_CHOICES
};

struct scenario {
    const struct fabric *fabric;
    const struct settings *settings;
    struct words words;
    unsigned asking_percent; /* of the jobs; the others only take nodes */
    unsigned load_percent;   /* unless 0, arrivals are spaced so that the jobs need this much of the
                                hosts */
    enum node_choice nodes;
    const struct strlist *hosts; /* to choose from; empty for the fabric's compute hosts */
    uint64_t seed;
    /* Optional: called after each job. */
    void (*progress)(void *context);
    void *context;
};

struct fate {
    bool too_large; /* for the hosts there are: it did not run */
    bool asked;
    bool is_on_all_rails; /* of its hosts */
    enum reason fallback; /* why it has low-latency trees in place of streaming ones */
    int64_t arrival;
    int64_t start;       /* later than in the trace if it had to wait */
    int64_t tree_wait;   /* the seconds of that wait which were for trees, and not for nodes */
    enum reason reason;  /* REASON_NONE if it was granted */
    enum tree_type type; /* if granted */
    uint32_t trees;
};

struct host_usage {
    uint32_t hosts; /* that jobs could run on */
    double load;    /* the share of their time in which jobs ran */
};

/* Returns a fate for each of the trace's jobs, which the caller frees, and sets *usage. Returns
 * NULL on failure. */
struct fate *simulate(const struct trace *trace, const struct scenario *scenario,
                      struct host_usage *usage, struct error *error);

#endif
