/* The baselines, for generated fabrics of Quantum-2 switches under the default settings. */
#ifndef BENCH_FIRST_FIT_H
#define BENCH_FIRST_FIT_H

#include "bench/workload.h"

/*
 * Rail by rail, a breadth-first search from each root in turn, from the top level down; the first
 * that reaches all members wins. It is told the height for nothing and searches no deeper, and it
 * keeps no ids, writes no placement and explains no refusal.
 */
struct contender contender_first_fit(const struct fabric *fabric);
/* Grants whenever each of the job's leaves has a free uplink, whether or not a tree exists. */
struct contender contender_uplink_bound(const struct fabric *fabric);

#endif
