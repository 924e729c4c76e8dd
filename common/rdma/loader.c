#include "common/rdma/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct library {
    const char *files[2];
    const char *const *symbols; /* in the order of the members of `calls`; ends with NULL */
    void *calls;
    bool loaded;
};

#define SYMBOL(prefix, name) #prefix #name,

static void *open_file(const char *file, struct error *error)
{
    const char *directory = secure_getenv("SHARP_RDMA_LIBDIR");
    char path[PATH_MAX];

    if (directory && *directory) {
        snprintf(path, sizeof path, "%s/%s", directory, file);
        file = path;
    }
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        error_format(error, "rdma-core is needed for this: %s", dlerror());
    return handle;
}

static int load_now(struct library *library, struct error *error)
{
    void *handle = open_file(library->files[0], error);

    if (!handle && !(handle = open_file(library->files[1], NULL)))
        return -1;
    for (size_t i = 0; library->symbols[i]; i++) {
        void *function = dlsym(handle, library->symbols[i]);
        if (!function) {
            dlclose(handle);
            return fail(error, "%s is too old: it lacks %s", library->files[0],
                        library->symbols[i]);
        }
        memcpy((char *)library->calls + i * sizeof function, &function, sizeof function);
    }
    library->loaded = true;
    return 0;
}

static const void *load(struct library *library, struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    bool loaded = library->loaded || load_now(library, error) == 0;
    pthread_mutex_unlock(&lock);
    return loaded ? library->calls : NULL;
}

const struct verbs_calls *load_verbs(struct error *error)
{
    static const char *const symbols[] = {VERBS_CALLS(SYMBOL) NULL};
    static struct verbs_calls calls;
    static struct library library = {{"libibverbs.so.1", "libibverbs.so"}, symbols, &calls, false};

    return load(&library, error);
}

const struct cm_calls *load_cm(struct error *error)
{
    static const char *const symbols[] = {CM_CALLS(SYMBOL) NULL};
    static struct cm_calls calls;
    static struct library library = {{"librdmacm.so.1", "librdmacm.so"}, symbols, &calls, false};

    /* What it depends on comes first, and so from the same place. */
    return load_verbs(error) ? load(&library, error) : NULL;
}

const struct umad_calls *load_umad(struct error *error)
{
    static const char *const symbols[] = {UMAD_CALLS(SYMBOL) NULL};
    static struct umad_calls calls;
    static struct library library = {{"libibumad.so.3", "libibumad.so"}, symbols, &calls, false};

    return load(&library, error);
}

const struct netdisc_calls *load_netdisc(struct error *error)
{
    static const char *const symbols[] = {NETDISC_CALLS(SYMBOL) NULL};
    static struct netdisc_calls calls;
    static struct library library = {
        {"libibnetdisc.so.5", "libibnetdisc.so"}, symbols, &calls, false};

    return load_umad(error) ? load(&library, error) : NULL;
}
