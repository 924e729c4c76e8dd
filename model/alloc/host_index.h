/* Finds a host as fabric_find_host does, but faster if its name is spelt as the fabric spells it.
 */
#ifndef MODEL_ALLOC_HOST_INDEX_H
#define MODEL_ALLOC_HOST_INDEX_H

#include <uthash.h>

#include "model/fabric/fabric.h"

struct host_index {
    const struct fabric *fabric;
    struct host_entry {
        UT_hash_handle hh;
    } * entries, *table; /* one entry for each host, in the fabric's order */
};

/* -1 when out of memory; call host_index_free even then. */
int host_index_init(struct host_index *index, const struct fabric *fabric);
void host_index_free(struct host_index *index);
uint32_t host_index_find(const struct host_index *index, const char *name);

#endif
