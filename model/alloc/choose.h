/* Choosing rails whose trees all fit together. The capacity is left as it was found. */
#ifndef MODEL_ALLOC_CHOOSE_H
#define MODEL_ALLOC_CHOOSE_H

#include "model/alloc/joint.h"

struct rail {
    struct demand *demands; /* one for each group */
    bool chosen;            /* if so, its demands' routes are the answer */
};

/* The rails that may be chosen, best first. All their demands are measured and have a height. */
struct choice {
    struct rail **rails;
    unsigned count, groups;
};

/* Takes each rail in turn if it fits, up to `most`, and returns how many. Never goes back. */
unsigned choose_greedily(struct search *search, const struct choice *choice, unsigned most);
/* Finds any `wanted` rails that fit, within `budget` steps. May reorder the rails. */
enum search_result choose_rails(struct search *search, const struct choice *choice, unsigned wanted,
                                unsigned budget);
/* The first of the rail's demands that has no tree even by itself, or NULL. */
struct demand *choose_find_blocked(struct search *search, const struct rail *rail, unsigned groups);

#endif
