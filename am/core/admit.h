/* From a job's facts to a question for the allocator: whose job it is, and what it may have. */
#ifndef AM_CORE_ADMIT_H
#define AM_CORE_ADMIT_H

#include "am/core/core.h"
#include "am/policy/reservations.h"

/*
 * Writes the tenant; where tenants are PKeys and the job has none, that is its user. Returns the
 * holding, or NULL and replaces the refusal.
 */
struct holding *admit_reserve(struct core *core, const char *job, const struct job_facts *facts,
                              char tenant[PROTOCOL_MAX_NAME + 1], struct refusal *refusal);
/* The same, but books nothing. If true, the caller frees the placement. */
bool admit_dry_run(const struct core *core, const struct job_facts *facts,
                   char tenant[PROTOCOL_MAX_NAME + 1], struct placement *placement,
                   struct refusal *refusal);

/* How many of the grant's trees count against the reservation's limit. */
int64_t admit_reserved_trees(const struct grant *grant, const struct reservation *reservation);

/* Frees what the refusal held, and gives it one sentence for all readers. */
void refusal_replace(struct refusal *refusal, enum reason reason, const char *message);

#endif
