/* Which users a client accepts as sharp_am. MUNGE, auth/slurm and the kernel name only a uid. */
#ifndef COMMON_WIRE_BELIEVE_H
#define COMMON_WIRE_BELIEVE_H

#include <sys/types.h>

#include "common/error.h"

/*
 * Root, SlurmUser, the caller and am_user are believed. am_user lists uids or names, with commas;
 * NULL stands for the package's user, on a host that has it. slurm_conf may be NULL. Fails with
 * the line to add.
 */
int believe_uid(uid_t uid, const char *am_user, const char *slurm_conf, struct error *error);

#endif
