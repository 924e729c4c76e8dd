/* Granting or refusing an order: the tenant's limits, each type in turn, and what would fit. */
#ifndef AM_ALLOC_DECIDE_H
#define AM_ALLOC_DECIDE_H

#include "am/alloc/order.h"

/* Returns the type whose trees the order now holds, or TREE_ANY with the refusal filled in. */
enum tree_type decide(struct order *order, struct refusal *refusal);

#endif
