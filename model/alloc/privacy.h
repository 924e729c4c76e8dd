/* What each cluster's PrivateData hides from users. A cluster that has not said hides everything.
 */
#ifndef MODEL_ALLOC_PRIVACY_H
#define MODEL_ALLOC_PRIVACY_H

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

enum private_data {
    PRIVATE_JOBS = 1 << 0,
    PRIVATE_NODES = 1 << 1,
    PRIVATE_USAGE = 1 << 2,
    PRIVATE_ACCOUNTS = 1 << 3,
    PRIVATE_ALL = PRIVATE_JOBS | PRIVATE_NODES | PRIVATE_USAGE | PRIVATE_ACCOUNTS,
};

enum {
    PRIVACY_MAX_CLUSTERS = 128,
    PRIVACY_NAME_SIZE = 72,
};

/* Zero knows of no cluster. One thread may set it while others, the searches, read it. */
struct privacy {
    _Atomic size_t count; /* raised only once the new entry is whole */
    struct cluster_privacy {
        char cluster[PRIVACY_NAME_SIZE];
        _Atomic unsigned hidden;
    } clusters[PRIVACY_MAX_CLUSTERS];
};

/* Takes PrivateData as slurm.conf has it. Words that hide nothing of ours are passed over. */
int privacy_set(struct privacy *privacy, const char *cluster, const char *private_data,
                struct error *error);
/* These two return a set of enum private_data. */
unsigned privacy_of(const struct privacy *privacy, const char *cluster);
/* What any of the known clusters hides; everything while none is known. */
unsigned privacy_of_any(const struct privacy *privacy);

#endif
