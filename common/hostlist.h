/* Slurm's host lists, such as gpu[01-03,07],login1. */
#ifndef COMMON_HOSTLIST_H
#define COMMON_HOSTLIST_H

#include "common/error.h"
#include "common/strlist.h"

enum {
    HOSTLIST_MAX_HOSTS = 65536,
    HOSTLIST_MAX_NAME = 255,
};

/* Fills the empty list with the names in order, repeats included. On failure it stays empty. */
int hostlist_expand(const char *text, struct strlist *hosts, struct error *error);
/* The names as a host list, in the order given. The caller frees it; NULL when out of memory. */
char *hostlist_compress(const char *const *names, size_t count);

#endif
