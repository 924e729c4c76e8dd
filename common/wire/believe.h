/* Which users a client accepts as sharp_am. MUNGE, auth/slurm and the kernel name only a uid. */
#ifndef COMMON_WIRE_BELIEVE_H
#define COMMON_WIRE_BELIEVE_H

#include <sys/types.h>

#include "common/error.h"

/*
 * Root, SlurmUser, the caller and am_user are believed. The package's user gets another uid on each
 * host, and nodes lack it, so a NULL am_user stands for the uids that are given to such service
 * accounts. slurm_conf may be NULL. Fails with what to do about it.
 */
int believe_uid(uid_t uid, const char *am_user, const char *slurm_conf, struct error *error);

#endif
