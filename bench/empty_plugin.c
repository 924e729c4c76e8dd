/* The baseline of a launch: a SPANK plugin with the same entry points as ours, which do nothing. */
#include <slurm/spank.h>

#pragma GCC visibility push(default)

SPANK_PLUGIN(empty, 1)

#define DO_NOTHING(entry_point)                                                                    \
    int entry_point(spank_t spank, int count, char **arguments)                                    \
    {                                                                                              \
        (void)spank;                                                                               \
        (void)count;                                                                               \
        (void)arguments;                                                                           \
        return ESPANK_SUCCESS;                                                                     \
    }

DO_NOTHING(slurm_spank_init)
DO_NOTHING(slurm_spank_init_post_opt)
DO_NOTHING(slurm_spank_local_user_init)
DO_NOTHING(slurm_spank_user_init)
DO_NOTHING(slurm_spank_task_init)
DO_NOTHING(slurm_spank_job_epilog)

#pragma GCC visibility pop
