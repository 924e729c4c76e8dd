/* Tells sharp_am which of Slurm's nodes are up, and since when. */
#ifndef SPANK_SHARP_SLURM_ROLL_H
#define SPANK_SHARP_SLURM_ROLL_H

#include "spank/controller.h"

/* Never returns. */
void roll_follow(const struct site *site, const char *cluster);
/*
 * Cancels a batch job that insists and was refused, if its script is on a node that lacks the
 * plugin. Nothing there would stop it. `held` is its run in sharp_am.
 */
void roll_stop_unguarded(uint32_t id, json_object *held);

#endif
