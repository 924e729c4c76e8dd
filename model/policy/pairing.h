/* Which of a host's rails go with the GPUs that a job holds there. */
#ifndef MODEL_POLICY_PAIRING_H
#define MODEL_POLICY_PAIRING_H

#include "common/words.h"
#include "model/fabric/fabric.h"

/* A list of rails has '+' between their names, as alloc_request.host_hcas does. */

/*
 * Lists the rails beside the GPUs, in the GPUs' order. `gpus` is "0+1/8": Slurm's indexes, and how
 * many GPUs Slurm has on the node. A rail that is down keeps its place, under a name that no
 * adapter has. Returns false if the node's report does not tell which rails those are.
 */
bool pairing_list_rails(const struct fabric *fabric, const struct fabric_host *host,
                        const char *gpus, char list[WORDS_MAX_HCAS_TEXT]);
unsigned pairing_count_rails(const char *list);
/* Adds the host's other rails to the list, until it has `wanted` or all of them. */
void pairing_widen(const struct fabric *fabric, const struct fabric_host *host, unsigned wanted,
                   char list[WORDS_MAX_HCAS_TEXT]);

#endif
