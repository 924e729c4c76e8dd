/* Finding the first reason that applies to an order that does not fit, and its bottleneck. */
#ifndef AM_ALLOC_EXPLAIN_H
#define AM_ALLOC_EXPLAIN_H

#include "am/alloc/order.h"
#include "am/alloc/refusal.h"

/* Writes the bottleneck and its holders, and returns the reason. */
enum reason explain(struct order *order, enum tree_type type, struct draft *draft);

/* The parts of explain. Each that returns a bool says whether it found, and wrote, a cause. */
bool explain_full_adapter(const struct order *order, struct draft *draft);
bool explain_missing_node(const struct order *order, enum tree_type type, struct draft *draft);
bool explain_full_switch(struct order *order, enum tree_type type, struct draft *draft);
void explain_links(struct order *order, enum tree_type type, struct draft *draft);

void explain_say_switch(const struct order *order, uint32_t index, struct draft *draft);
void explain_say_adapter(const struct order *order, uint32_t index, struct draft *draft);
/* Says "n1 mlx5_0 and 3 more adapters". */
void explain_say_members(const struct order *order, const struct demand *demand,
                         struct draft *draft);
/*
 * A terminal with room, or free cables, for fewer trees than any order->wanted of the shortlisted
 * rails need there; or FABRIC_NONE.
 */
uint32_t explain_find_crowded(const struct order *order, bool for_cables, unsigned *needed);

/* Where trees compete, the holders are whoever is on the routes they would take on an idle fabric.
 */
typedef void (*explain_blame_fn)(const struct order *, const struct route *, struct draft *);
bool explain_solve_idle(struct order *order, enum tree_type type, struct draft *draft);
void explain_each_chosen(const struct order *order, explain_blame_fn blame, struct draft *draft);
/* Blames and names whoever is on the chosen routes' switches. */
void explain_blame_neighbours(const struct order *order, struct draft *draft);

#endif
