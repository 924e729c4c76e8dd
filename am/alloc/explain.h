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
/* How many trees on order->wanted shortlisted rails must use the switch, or leave it, at least. */
unsigned explain_least_trees(const struct order *order, uint32_t terminal, bool leaving);

#endif
