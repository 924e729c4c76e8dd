/* Which adapter of each host makes up each rail. */
#ifndef AM_ALLOC_RAILS_H
#define AM_ALLOC_RAILS_H

#include "am/alloc/order.h"

/* From the order's hosts, sets its adapters, rail_count and host_rails. Fails as order_init. */
enum reason rails_match(struct order *order, struct error *error);

/* Sets the error, and has the reason as its value. */
#define refuse_as(reason, error, ...) (error_format(error, __VA_ARGS__), reason)
#define refuse_for_memory(error) refuse_as(REASON_DRIVER_ERROR, error, "out of memory")

#endif
