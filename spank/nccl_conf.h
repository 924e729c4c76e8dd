/* The files from which NCCL fills in the variables that a job has not set. */
#ifndef SPANK_NCCL_CONF_H
#define SPANK_NCCL_CONF_H

#include <limits.h>

#include "spank/ask.h"

struct nccl_setting {
    char value[1024]; /* NCCL cuts it there too */
    char file[PATH_MAX];
};

/*
 * Finds the value that NCCL would take from its files on this host. False if they have none, or
 * cannot be read. The job names one of the files, so call this only with its user's rights.
 */
bool nccl_conf_find(const struct environment *environment, const char *name,
                    struct nccl_setting *setting);

#endif
