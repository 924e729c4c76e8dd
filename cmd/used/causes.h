/* What `used` tells a user about each cause. Advice must be able to help on that machine. */
#ifndef CMD_USED_CAUSES_H
#define CMD_USED_CAUSES_H

#include "cmd/used/evidence.h"

struct cause {
    enum sign sign;
    const char *name, *message, *advice;
};

/* What went wrong, the most telling first, and reported under every outcome. Ends with no name. */
extern const struct cause cause_failures[];
/* Why SHARP was not tried. Most are normal for some communicators of a job that uses it. Likewise.
 */
extern const struct cause cause_reasons[];

extern const struct cause cause_not_enabled, cause_not_tried, cause_ucc_not_tried;
extern const struct cause cause_algorithm_forced, cause_not_chosen, cause_ucc_not_chosen;
extern const struct cause cause_nvls_undecided, cause_split_undecided;
extern const struct cause cause_cut_short, cause_unproven;
extern const struct cause cause_run_without, cause_run_not_chosen;

#endif
