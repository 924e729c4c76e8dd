/* Finding the first reason that applies to an order that does not fit, and its bottleneck. */
#ifndef MODEL_ALLOC_EXPLAIN_H
#define MODEL_ALLOC_EXPLAIN_H

#include "model/alloc/order.h"

/* A refusal that is being written. */
struct draft {
    struct refusal *refusal;
    const struct holder *asker;
    uint64_t number; /* tells it from earlier drafts, so that each holder is named once */
    bool out_of_memory;
    bool blames_claim;
    bool is_conclusive; /* no other route avoids this bottleneck, and all its holders are named */
};

/* Appends to both of the refusal's messages: the text must name no job and no other tenant. */
void draft_say(struct draft *draft, const char *format, ...) PRINTF_LIKE(2, 3);
/* Writes the bottleneck and its holders, and returns the reason. */
enum reason explain(struct order *order, enum tree_type type, struct draft *draft);

#endif
