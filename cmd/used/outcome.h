/* Judges the evidence of a job's logs: whether SHARP was used, and if not, why. */
#ifndef CMD_USED_OUTCOME_H
#define CMD_USED_OUTCOME_H

#include "cmd/used/evidence.h"
#include "cmd/used/findings.h"

/*
 * Fills in the findings, which must be zero. Call it once, after the last log: it settles the
 * set-ups that the evidence had left open. Fails only for lack of memory, and leaves nothing to
 * free.
 */
int outcome_judge(struct evidence *evidence, struct findings *findings, struct error *error);

#endif
