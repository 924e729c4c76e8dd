/* Holds one allocation and runs steps in it, through Slurm's own commands on the PATH. */
#ifndef CMD_TRIAL_SLURM_H
#define CMD_TRIAL_SLURM_H

#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "common/strlist.h"

/* Zero it first. */
struct allocation {
    pid_t salloc;
    int lifeline; /* the allocation ends when this pipe closes, even if we are killed */
    struct strlist environment; /* as salloc gives it to its command */
};

struct step {
    const struct strlist *arguments; /* srun's, with the program */
    const char *const *variables;    /* NAME=VALUE, ending in NULL; they replace the allocation's */
    const char *log;
    int64_t limit_seconds;
    /* Called with each line of output, which it may change. */
    void (*read_line)(void *context, char *line);
    void *context;
    char failure[256]; /* on return: how it ended badly, or empty */
};

/* From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE make the functions below stop and fail. */
void slurm_catch_signals(void);
/* The signal that has come, or 0. */
int slurm_caught_signal(void);

/* Gives the fewest GPUs that any of the hosts has, and whether others have more. */
int slurm_count_gpus(const char *hostlist, size_t host_count, int64_t *gpus, bool *differ,
                     struct error *error);
/* Waits for as long as the job pends. Call allocation_end either way. */
int allocation_begin(struct allocation *allocation, const struct strlist *options,
                     struct error *error);
/* Borrowed; NULL if the job has no such variable. */
const char *allocation_get(const struct allocation *allocation, const char *name);
/* A step that fails or runs out of time is no failure of this function. */
int allocation_run(const struct allocation *allocation, struct step *step, struct error *error);
void allocation_end(struct allocation *allocation);

#endif
