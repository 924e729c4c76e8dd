/* Finds the limits on jobs and trees that apply to a job, and counts how much of each is in use. */
#ifndef MODEL_POLICY_QUOTA_H
#define MODEL_POLICY_QUOTA_H

#include "model/policy/policy.h"

/* Returns how many trees the tightest limit leaves the job, now and if no other job held any. */
struct allowance limits_allowance(const struct decision *decision,
                                  const struct queue_claim *claims);
/*
 * Rewrites the proposal's refusal to name the first limit that the job would exceed, and adds the
 * jobs whose end would make room under the limits. Returns false, changing nothing, if the job no
 * longer exceeds a limit. When out of memory, it sets the refusal to REASON_DRIVER_ERROR.
 */
bool limits_explain(struct decision *decision, const struct queue_claim *claims);

#endif
