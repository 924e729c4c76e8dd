/* For scripts that run sharp_hello with no grant, to learn whether a cluster has SHARP at all. */
#ifndef LIBSHARP_PROBE_H
#define LIBSHARP_PROBE_H

#include <stdbool.h>
#include <stddef.h>

bool is_in_unasked_job(void);
/* Asks sharp_am. Prints what a job could get; or returns false, and writes why it could not. */
bool probe_cluster(char *why_not, size_t size);

#endif
