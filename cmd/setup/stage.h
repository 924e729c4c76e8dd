/* Reads the site, and works out the plan for a stage. It changes nothing, and needs no root. */
#ifndef CMD_SETUP_STAGE_H
#define CMD_SETUP_STAGE_H

#include "cmd/setup/plan.h"

/*
 * Fills a zeroed plan. `stage` is observe, enforce or steer; NULL is observe on a new site, and
 * keeps the stage of one that is set up. `topology` is a file for topology_file, or NULL.
 */
int stage_plan(const char *stage, const char *topology, struct plan *plan, struct error *error);

#endif
