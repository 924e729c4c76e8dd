/* What one run of nccl-tests' all_reduce_perf (from release 2.0) prints: its ranks and its table.
 */
#ifndef CMD_TRIAL_SWEEP_H
#define CMD_TRIAL_SWEEP_H

#include <stdint.h>

#include "common/strlist.h"

enum {
    SWEEP_MAX_ROWS = 256,
    SWEEP_MAX_CELLS = 32,
};

struct sweep_row {
    int64_t bytes;
    double microseconds; /* out of place */
    double bus_bandwidth;
};

/* Zero it first. */
struct sweep {
    bool has_begun, has_ended;
    bool is_other_test; /* it is of another collective */
    bool is_unchecked;  /* it ran with -c 0 */
    bool has_wrong_sums;
    bool is_split; /* it has several ranks 0, so there was no one communicator */
    int64_t ranks;
    struct strlist hosts;
    char data[32]; /* the type and the operation of the rows; those of others are left out */
    struct sweep_row rows[SWEEP_MAX_ROWS]; /* the smallest first */
    size_t row_count;
    /* The rest is the parser's. */
    bool has_rank_zero;
    size_t columns, time_column, wrong_columns[2];
    char cells[SWEEP_MAX_CELLS][24]; /* of the row that is being read */
    size_t cell_count;
};

/* Whether the line is the first of a run's that every release prints. */
bool sweep_begins_at(const char *line);
/* Whether the line announces a test of another collective, as later releases do. */
bool sweep_names_other_test(const char *line);
/* Takes the next line, which it may change. Lines of other programs do no harm. */
void sweep_read_line(struct sweep *sweep, char *line);
/* NULL if the table has no such size. */
const struct sweep_row *sweep_find_row(const struct sweep *sweep, int64_t bytes);
void sweep_free(struct sweep *sweep);

#endif
