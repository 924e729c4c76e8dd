/* What NCCL reports of each measured grant's use. No verdict depends on any of it. */
#ifndef AM_CORE_MEASURE_H
#define AM_CORE_MEASURE_H

#include "am/core/core.h"
#include "common/measured.h"

/* One step's counts on one node, from its start. They are its last unless `use.is_partial`. */
struct measure_report {
    const char *grant, *key;
    int64_t source;
    struct measured_use use;
};

enum measure_result {
    MEASURE_SAVED,
    MEASURE_UNSAVED,   /* not on disk yet, or not taken for now; repeating it does no harm */
    MEASURE_WRONG_KEY, /* or the grant ended long ago */
};

/* Has the history say what became of the job's grant, even if no report comes. */
void core_expect_measure(const struct job *job);
enum measure_result core_record_measure(struct core *core, const struct measure_report *report);

#endif
