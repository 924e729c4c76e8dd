/* What controller.c and cluster.c share. */
#ifndef SPANK_LIBSLURM_H
#define SPANK_LIBSLURM_H

/* From 26.05, calls take a plain job id only with this. */
#define SLURM_BACKWARD_COMPAT

#include <errno.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurm_version.h>
#include <slurm/slurmdb.h>

#include "common/error.h"
#include "spank/text.h"

#define SLURM_IS_AT_LEAST(year, month) (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(year, month, 0))

#if SLURM_IS_AT_LEAST(26, 5)
#define slurm_free_ctl_conf slurm_free_conf
#endif

static inline int slurm_failure(struct error *error)
{
    return fail(error, "slurmctld: %s", slurm_strerror(errno));
}

#endif
