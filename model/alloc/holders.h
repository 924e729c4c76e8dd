/*
 * Finding the jobs whose end would help an order that does not fit. A job helps if there is a set
 * of other jobs whose end is not enough, but is enough together with its own.
 */
#ifndef MODEL_ALLOC_HOLDERS_H
#define MODEL_ALLOC_HOLDERS_H

#include "model/alloc/order.h"

struct suspect {
    struct holding *holding;
    int64_t ends;
    bool is_lifted; /* the search takes its trees for free, for the time being */
    bool helps;
    bool is_needed; /* the end of all other jobs would not be enough */
};

/* Zero is an empty result. The end of all suspects that help is enough for the order. */
struct holders {
    struct suspect *suspects;
    size_t count;
    int64_t clears_at; /* as in struct refusal */
    bool suffice;      /* the order cannot fit until one that helps gives something up */
    bool is_unchecked; /* the search was cut short, so some that are said to help may not */
    bool is_partial;   /* it was cut short later, so others may help too */
};

/*
 * The order must fit on an idle fabric as the type, which may be TREE_ANY. Unless it is refused for
 * a limit, it must not fit now. The ledger is left as it was, and the order's routes are not.
 * Returns -1 when out of memory. Call holders_free either way.
 */
int holders_find(struct holders *holders, struct order *order, enum tree_type type,
                 bool is_at_limit);
void holders_free(struct holders *holders);

#endif
