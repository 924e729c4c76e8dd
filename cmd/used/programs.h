/*
 * A job's output often has several programs, such as a benchmark and then the training. One that
 * used SHARP must not speak for the others, so each is also judged by itself.
 *
 * Processes are one program if their first communicator across nodes is the same. NCCL before 2.20
 * does not log enough to tell.
 */
#ifndef CMD_USED_PROGRAMS_H
#define CMD_USED_PROGRAMS_H

#include "cmd/used/evidence.h"

/* The process, which may be NULL, has just started. An earlier one may have had its host and id. */
void programs_begin_process(struct log_process *process);
/* The process has finished a communicator across nodes, whose commId is `id`, with this line. */
void programs_join(struct evidence *evidence, struct log_process *process, uint64_t id,
                   const char *line);
/* Call it after the last log. Notes the programs that left SHARP unused. */
void programs_close(struct evidence *evidence);

#endif
