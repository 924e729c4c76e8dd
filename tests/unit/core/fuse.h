/* Shared, as a mapped file, between a test and the fuse.so that it has preloaded into sharp_am. */
#ifndef TESTS_UNIT_CORE_FUSE_H
#define TESTS_UNIT_CORE_FUSE_H

#include <stdatomic.h>
#include <stdbool.h>

#define FUSE_FILE "fuse"

enum fault {
    FAULT_NONE,
    FAULT_MEMORY,      /* any allocation but json-c's */
    FAULT_JSON_MEMORY, /* json-c's */
    FAULT_WRITE,       /* a write or sync of the state file, or a write to a client */
};

struct fuse {
    atomic_int fault;
    atomic_bool persists;  /* every later call fails too */
    atomic_long countdown; /* the call that takes it to 0 fails */
    atomic_long blocks;    /* allocated, and not freed */
};

#endif
