/* The limits on jobs and trees that a job is under, and how much of each is taken. */
#ifndef MODEL_POLICY_QUOTA_H
#define MODEL_POLICY_QUOTA_H

#include "model/policy/policy.h"

/* What all of the job's limits together leave it. */
struct allowance limits_allowance(const struct decision *decision,
                                  const struct queue_claim *claims);
/*
 * Puts the first limit that the job would pass, and its holders, at the start of the proposal's
 * refusal. Returns false if there is none any more.
 */
bool limits_explain(struct decision *decision, const struct queue_claim *claims);

#endif
