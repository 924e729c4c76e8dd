/* Follows each of NCCL's ranks through the making of a communicator. No single line settles it. */
#ifndef CMD_USED_SETUP_H
#define CMD_USED_SETUP_H

#include "cmd/used/evidence.h"

/*
 * The rank that has this GPU in this process. NULL if the process is, or at a limit; the other
 * functions then do nothing.
 */
struct log_rank *setup_rank(struct evidence *evidence, struct log_process *process, unsigned gpu);
/* NCCL has counted the nodes of the communicator at this address. */
void setup_begin(struct evidence *evidence, struct log_rank *rank, uint64_t address, uint64_t nodes,
                 uint64_t local_rank);
/* The rank is about to ask for SHARP on the adapter that NCCL gives this number. */
void setup_ask(struct log_rank *rank, uint64_t device);
void setup_open_adapter(struct evidence *evidence, struct log_rank *rank, const char *name);
/* Takes any sign of the rank's, and heeds those that bear on its set-up. */
void setup_follow(struct log_rank *rank, enum sign sign);
/* NCCL has finished the communicator, with SHARP or without. `parent` is 0 unless it was split. */
void setup_finish(struct evidence *evidence, struct log_rank *rank, uint64_t parent,
                  const char *line);
/* Call it after the last log. Notes the set-ups that never ended. */
void setup_close(struct evidence *evidence);

#endif
