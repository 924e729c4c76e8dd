/* The verbs that run the allocator offline. */
#ifndef CMD_WHATIF_WHATIF_H
#define CMD_WHATIF_WHATIF_H

#include "cmd/fabric/inputs.h"
#include "model/alloc/allocator.h"

extern const struct verb plan_verb;
extern const struct verb replay_verb;
extern const struct verb draw_verb;

/* The fabric that the settings name, less the places of --without, if the allocator accepts them.
 * NULL on failure. */
struct fabric *whatif_load_fabric(const struct cli *cli, const struct settings *settings,
                                  struct error *error);

#endif
