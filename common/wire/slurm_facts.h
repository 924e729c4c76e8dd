/* What slurm.conf says about authentication. It is read without libslurm, which may ask DNS. */
#ifndef COMMON_WIRE_SLURM_FACTS_H
#define COMMON_WIRE_SLURM_FACTS_H

#include <stdbool.h>

enum {
    SLURM_FACT_SIZE = 128
};

struct slurm_facts {
    bool is_found;  /* else this host has no slurm.conf, and the rest is empty */
    bool uses_sack; /* AuthType=auth/slurm */
    char cluster[SLURM_FACT_SIZE];
    char slurm_user[SLURM_FACT_SIZE];
};

/* A NULL path is the file that Slurm's own programs would read. Any thread may call it. */
void slurm_facts_read(const char *path, struct slurm_facts *facts);

#endif
