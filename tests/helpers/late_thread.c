/*
 * For LD_PRELOAD: the first thread of each start routine starts late. srun launches the components
 * of a step in a thread each, and the first thread to run is the one that calls the plugin.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

typedef void *routine_fn(void *);

struct start {
    routine_fn *routine;
    void *argument;
};

static void *start_late(void *argument)
{
    struct start start = *(struct start *)argument;

    free(argument);
    nanosleep(&(struct timespec){0, 100000000}, NULL);
    return start.routine(start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, routine_fn *routine, void *arg)
{
    static _Thread_local routine_fn *last;
    __typeof__(pthread_create) *create = NULL;
    struct start *start = routine == last ? NULL : malloc(sizeof *start);

    *(void **)&create = dlsym(RTLD_NEXT, "pthread_create");
    last = routine;
    if (!start)
        return create(thread, attr, routine, arg);
    *start = (struct start){routine, arg};
    return create(thread, attr, start_late, start);
}
