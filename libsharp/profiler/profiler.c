/*
 * NCCL's profiler plugin. It only adds to counters in the step's tally, which the node sends on. It
 * has no thread, lock, descriptor, allocation or signal handler, so that it cannot stall or crash
 * the job. No call fails, since NCCL unloads a plugin whose init does.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

#include "common/tally.h"
#include "libsharp/profiler/interface.h"

#define EXPORTED __attribute__((visibility("default")))

/* NULL outside a measured step. It is never detached: NCCL's threads may run on during exit. */
static struct tally *tally;
/* The library that NCCL would have loaded if ours had not been named, or NULL. */
static void *users_profiler;
/* The two contexts that a communicator can have. Only their addresses matter. */
static char counted, ignored;

/* A process that has inherited the variable from another job must not count for this one. */
static struct tally *attach(const char *id_text, const char *key)
{
    struct shmid_ds status;
    char *end;
    long id = strtol(id_text, &end, 10);

    if (end == id_text || *end || id < 0 || id > INT_MAX || !*key)
        return NULL;
    if (shmctl((int)id, IPC_STAT, &status) < 0 || status.shm_segsz != sizeof(struct tally))
        return NULL;
    struct tally *found = shmat((int)id, NULL, 0);
    if ((intptr_t)found == -1)
        return NULL;
    if (found->magic == TALLY_MAGIC && !strncmp(found->key, key, sizeof found->key))
        return found;
    shmdt(found);
    return NULL;
}

/* By this a copy of ours that is installed under the default name is told from a user's. */
EXPORTED const char slurm_sharp_profiler[] = PACKAGE_VERSION;

/* slurmstepd cannot see a profiler in a container's image, or in a directory that the task adds. */
static void *open_users_profiler(void)
{
    void *library = dlopen("libnccl-profiler.so", RTLD_NOW | RTLD_LOCAL);

    if (library && dlsym(library, "slurm_sharp_profiler"))
        library = NULL;
    dlerror();
    return library;
}

/* It runs once in a process, since the library is linked to stay after dlclose. */
__attribute__((constructor)) static void set_up(void)
{
    const char *id = getenv(TALLY_VARIABLE);
    const char *key = getenv("SHARP_GRANT_KEY");
    int saved_errno = errno;

    if (id && key)
        tally = attach(id, key);
    users_profiler = open_users_profiler();
    if (users_profiler && tally)
        atomic_store_explicit(&tally->stood_aside, 1, memory_order_relaxed);
    errno = saved_errno;
}

static int init(void **context, int *event_mask, const char *communicator, uint64_t hash, int nodes,
                int ranks, int rank, void (*log)(void))
{
    (void)communicator;
    (void)hash;
    (void)ranks;
    (void)log;
    *context = &ignored;
    if (!tally)
        return NCCL_SUCCESS;
    atomic_store_explicit(&tally->is_loaded, 1, memory_order_relaxed);
    /* Every rank sees each collective, so one counts. Within one node SHARP has no part. */
    if (rank != 0 || nodes < 2)
        return NCCL_SUCCESS;
    *context = &counted;
    /* All communicators of a process share the mask, so one that is ignored leaves it alone. */
    __atomic_fetch_or(event_mask, NCCL_EVENT_COLLECTIVE, __ATOMIC_RELAXED);
    return NCCL_SUCCESS;
}

/* Across nodes NCCL chooses NVLS only with CollNet, which then joins the nodes. NVLS_TREE never. */
static bool runs_on_sharp(const char *algorithm)
{
    if (!algorithm)
        return false;
    return !strncmp(algorithm, "COLLNET", strlen("COLLNET")) || !strcmp(algorithm, "NVLS");
}

/* A name has its width in bits, as in ncclBfloat16 and ncclFloat8e4m3. ncclUint8 is "Unknown". */
static uint64_t bytes_of(const char *datatype)
{
    if (!datatype)
        return 1;
    while (*datatype && (*datatype < '0' || *datatype > '9'))
        datatype++;
    switch (*datatype) {
    case '1':
        return 2;
    case '3':
        return 4;
    case '6':
        return 8;
    default:
        return 1;
    }
}

static int start_event(void *context, void **handle, struct nccl_event *event)
{
    *handle = NULL;
    if (context != &counted)
        return NCCL_SUCCESS;
    /* NCCL 2.27 reports no collective unless its group has a handle. */
    if (event->type == NCCL_EVENT_GROUP)
        *handle = context;
    if (event->type != NCCL_EVENT_COLLECTIVE)
        return NCCL_SUCCESS;
    struct tally_counts *counts = &tally->other;
    if (runs_on_sharp(event->algorithm))
        counts = &tally->sharp;
    atomic_fetch_add_explicit(&counts->collectives, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&counts->bytes, event->count * bytes_of(event->datatype),
                              memory_order_relaxed);
    return NCCL_SUCCESS;
}

static int do_nothing(void *handle)
{
    (void)handle;
    return NCCL_SUCCESS;
}

static int record_event_state(void *handle, int state, void *arguments)
{
    (void)handle;
    (void)state;
    (void)arguments;
    return NCCL_SUCCESS;
}

static const struct nccl_profiler profiler = {
    .name = "slurm-sharp",
    .init = init,
    .start_event = start_event,
    .stop_event = do_nothing,
    .record_event_state = record_event_state,
    .finalize = do_nothing,
};

typedef void (*symbol_fn)(void);

static symbol_fn find_interface(const char *name)
{
    const void *interface = NULL;
    symbol_fn symbol;

    if (users_profiler)
        interface = dlsym(users_profiler, name);
    else if (!strcmp(name, "ncclProfiler_v4"))
        interface = &profiler;
    memcpy(&symbol, &interface, sizeof symbol);
    return symbol;
}

/*
 * NCCL asks dlsym for each interface that it knows, newest first. These are indirect symbols, whose
 * value dlsym gets from us, and which may be NULL. So NCCL finds exactly the interfaces of the
 * user's profiler if there is one, and otherwise only interface 4. That needs no knowledge of the
 * others, so the list goes beyond those that exist.
 */
#define INTERFACE(name)                                                                            \
    __attribute__((used)) static symbol_fn find_##name(void)                                       \
    {                                                                                              \
        return find_interface(#name);                                                              \
    }                                                                                              \
    EXPORTED void name(void) __attribute__((ifunc("find_" #name)))

INTERFACE(ncclProfiler_v1);
INTERFACE(ncclProfiler_v2);
INTERFACE(ncclProfiler_v3);
INTERFACE(ncclProfiler_v4);
INTERFACE(ncclProfiler_v5);
INTERFACE(ncclProfiler_v6);
INTERFACE(ncclProfiler_v7);
INTERFACE(ncclProfiler_v8);
INTERFACE(ncclProfiler_v9);
