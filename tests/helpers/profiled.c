/*
 * Calls the profiler plugin that NCCL_PROFILER_PLUGIN names, as NCCL does, by the steps in its
 * arguments. tests/long/nccl_measure.bats checks the same calls with real NCCL.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/tally.h"
#include "libsharp/profiler/interface.h"

static void *library, *context;
static const struct nccl_profiler *profiler;
static struct tally *tally;
static int mask;

static void require(int holds)
{
    if (!holds)
        abort();
}

/* Stands in for slurmstepd. */
static void make_tally(const char *key)
{
    int id = shmget(IPC_PRIVATE, sizeof *tally, IPC_CREAT | 0600);
    char text[16];

    require(id >= 0);
    tally = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    tally->magic = TALLY_MAGIC;
    snprintf(tally->key, sizeof tally->key, "%s", key);
    snprintf(text, sizeof text, "%d", id);
    setenv(TALLY_VARIABLE, text, 1);
}

static void make_communicator(int nodes, int rank)
{
    if (!library)
        library = dlopen(getenv("NCCL_PROFILER_PLUGIN"), RTLD_NOW | RTLD_LOCAL);
    require(library != NULL);
    profiler = dlsym(library, "ncclProfiler_v4");
    require(profiler->init(&context, &mask, NULL, 1, nodes, 8 * nodes, rank, NULL) == 0);
}

static void run(long times, const char *algorithm, size_t count, const char *datatype)
{
    struct nccl_event group = {.type = NCCL_EVENT_GROUP};
    struct nccl_event collective = {.type = NCCL_EVENT_COLLECTIVE,
                                    .count = count,
                                    .datatype = datatype,
                                    .algorithm = algorithm};
    void *outer, *inner;

    for (long i = 0; i < times && (mask & NCCL_EVENT_COLLECTIVE); i++) {
        require(profiler->start_event(context, &outer, &group) == 0);
        if (!outer)
            continue;
        require(profiler->start_event(context, &inner, &collective) == 0);
        if (inner)
            profiler->stop_event(inner);
        profiler->stop_event(outer);
    }
}

static void list_interfaces(void)
{
    char name[32];

    library = dlopen(getenv("NCCL_PROFILER_PLUGIN"), RTLD_NOW | RTLD_LOCAL);
    for (int version = 1; version < 20; version++) {
        snprintf(name, sizeof name, "ncclProfiler_v%d", version);
        if ((profiler = dlsym(library, name)))
            printf("%d:%s ", version, profiler->name);
    }
    printf("aside=%lu ", tally->stood_aside);
}

static void on_alarm(int number)
{
    (void)number;
}

/* NOLINTBEGIN(cert-err34-c): the tests write the steps */
/* After a fork, the child takes the remaining steps too, and only the parent prints. */
static void take(const char *step)
{
    char algorithm[32], datatype[32];
    int nodes, rank;
    size_t count;
    long times;

    if (!strncmp(step, "tally=", 6)) {
        make_tally(step + 6);
    } else if (sscanf(step, "nodes=%d,rank=%d", &nodes, &rank) == 2) {
        make_communicator(nodes, rank);
    } else if (sscanf(step, "%ld,%31[^,],%zu,%31s", &times, algorithm, &count, datatype) == 4) {
        run(times, algorithm, count, datatype);
    } else if (!strcmp(step, "interfaces")) {
        list_interfaces();
    } else if (!strcmp(step, "nameless")) {
        run(1, NULL, 1, NULL);
    } else if (!strcmp(step, "close")) {
        require(profiler->finalize(context) == 0 && dlclose(library) == 0);
        library = NULL;
    } else if (!strcmp(step, "fork")) {
        if (fork() == 0)
            tally = NULL;
    } else if (!strcmp(step, "alarms")) {
        signal(SIGALRM, on_alarm);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    } else if (!strcmp(step, "kill")) {
        raise(SIGKILL);
    } else {
        require(!strcmp(step, "pause"));
        puts("paused");
        fflush(stdout);
        pause();
    }
}

/* NOLINTEND(cert-err34-c) */

int main(int argc, char **argv)
{
    int status;

    for (int i = 1; i < argc; i++)
        take(argv[i]);
    while (wait(&status) > 0)
        require(status == 0);
    if (tally)
        printf("%lu %lu %lu %lu %lu\n", tally->is_loaded, tally->sharp.collectives,
               tally->sharp.bytes, tally->other.collectives, tally->other.bytes);
    return 0;
}
