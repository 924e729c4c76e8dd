/* What became of a job's grant: whether its application used the trees. */
#ifndef COMMON_USE_H
#define COMMON_USE_H

#include <stdbool.h>

enum use_outcome {
    USE_UNKNOWN,
    USE_OFF,       /* it did not try */
    USE_CONNECTED, /* it set SHARP up, but no collective was seen on it */
    USE_FELL_BACK, /* it tried, and went without */
    USE_USED,
    USE_OUTCOME_COUNT,
};

const char *use_outcome_name(enum use_outcome outcome);
/* For a job that had a grant, as "granted and fell back". */
const char *use_outcome_phrase(enum use_outcome outcome);
/* False, leaving *outcome alone, for NULL or any other text than a name. */
bool use_outcome_parse(const char *name, enum use_outcome *outcome);

#endif
