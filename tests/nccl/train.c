/*
 * train STEP...: one rank of NCCL for each Slurm task, with the tasks in blocks.
 *
 * These steps make a communicator, which the later steps use:
 *   world         of all ranks
 *   config=0|1    the same, with collnetEnable in its configuration (NCCL 2.27)
 *   rail          of one rank of each node
 *   split         the same, split from the first communicator (NCCL 2.18)
 *   node          of this node's ranks
 *   block=N       of one of N blocks of nodes
 *   cyclic=N      of every Nth node
 *   across=N      of the ranks that have the same place in each of N blocks
 * The others:
 *   eager         split every later communicator from the first, as PyTorch's device_id does
 *   sum=BYTES, gather=BYTES, scatter=BYTES    start a collective, which never ends
 *   use=I         go back to the Ith communicator, counted from 0
 *   destroy       destroy the communicator, which must be idle
 *   setenv=NAME=VALUE
 *   exit          end by exit(), which runs the libraries' destructors
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/nccl/cuda.h"
#include "tests/nccl/nccl.h"

enum {
    MAX_COMMS = 16,
    PATIENCE_MS = 120000,
    POLL_MS = 10
};
#define BUFFER_SIZE ((size_t)1 << 32)
#define CHECK(call) check(call, #call)

static int rank, ranks, nodes, node, local_rank, ranks_per_node;
static struct nccl_comm *comms[MAX_COMMS], *comm;
static int comm_count;
static bool is_eager;
static void *input, *output;

static _Noreturn void fail(const char *what, const char *detail)
{
    printf("train: rank %d: %s: %s\n", rank, what, detail);
    _exit(1);
}

static void check(int status, const char *call)
{
    char text[32];

    snprintf(text, sizeof text, "error %d", status);
    if (status)
        fail(call, text);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    if (!value)
        fail(name, "it is not set; run this under srun, through with-standins");
    return value;
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 0);
}

/* The ranks meet in files. srun's port tells apart the runs of a job that was requeued. */
static void name_file(char path[PATH_MAX], const char *kind, int serial, int index)
{
    snprintf(path, PATH_MAX, "%s/%s.%s.%s.%s.%d.%d", variable("MOCK_RUN"), variable("SLURM_JOB_ID"),
             variable("SLURM_STEP_ID"), variable("SLURM_SRUN_COMM_PORT"), kind, serial, index);
}

static void publish(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "we");

    if (!file || fwrite(data, size, 1, file) != 1 || fclose(file))
        fail(path, "cannot write it");
}

static void await(const char *path, void *data, size_t size)
{
    for (int waited = 0; waited < PATIENCE_MS; waited += POLL_MS) {
        FILE *file = fopen(path, "re");

        if (file) {
            bool is_whole = fread(data, size, 1, file) == 1;
            fclose(file);
            if (is_whole)
                return;
        }
        usleep(POLL_MS * 1000);
    }
    fail(path, "no rank has written it");
}

static void barrier(void)
{
    static int serial;
    char path[PATH_MAX], mark = 0;

    name_file(path, "barrier", ++serial, rank);
    publish(path, &mark, 1);
    for (int other = 0; other < ranks; other++) {
        name_file(path, "barrier", serial, other);
        await(path, &mark, 1);
    }
}

static void keep_comm(void)
{
    if (comm_count == MAX_COMMS)
        fail("a step", "too many communicators");
    comms[comm_count++] = comm;
}

/* The ranks that give the same colour make one communicator. */
static void make_comm(int colour, int own_rank, int size, struct nccl_config *config)
{
    struct nccl_id id;
    char path[PATH_MAX];

    if (is_eager) {
        CHECK(ncclCommSplit(comms[0], colour, own_rank, &comm, config));
        keep_comm();
        return;
    }
    name_file(path, "id", comm_count, colour);
    if (own_rank == 0) {
        CHECK(ncclGetUniqueId(&id));
        publish(path, &id, sizeof id);
    }
    await(path, &id, sizeof id);
    if (config)
        CHECK(ncclCommInitRankConfig(&comm, size, id, own_rank, config));
    else
        CHECK(ncclCommInitRank(&comm, size, id, own_rank));
    keep_comm();
}

static void need_version(const char *step, int wanted)
{
    int version = 0;

    CHECK(ncclGetVersion(&version));
    if (version < wanted)
        fail(step, "this NCCL is too old for it");
}

static void make_configured_world(int collnet_enable)
{
    struct nccl_config config = {.size = sizeof config,
                                 .magic = 0xcafebeef,
                                 .version = 22700,
                                 .blocking = NCCL_UNSET,
                                 .cluster_size = NCCL_UNSET,
                                 .min_ctas = NCCL_UNSET,
                                 .max_ctas = NCCL_UNSET,
                                 .split_share = NCCL_UNSET,
                                 .traffic_class = NCCL_UNSET,
                                 .collnet_enable = collnet_enable,
                                 .cta_policy = NCCL_UNSET};

    need_version("config", 22700);
    make_comm(0, rank, ranks, &config);
}

static void split_comm(void)
{
    need_version("split", 21800);
    CHECK(ncclCommSplit(comms[0], local_rank, rank, &comm, NULL));
    keep_comm();
}

static int ranks_per_part(const char *parts)
{
    int count = number(parts);

    if (count < 1 || nodes % count)
        fail(parts, "the nodes do not divide into so many parts");
    return ranks / count;
}

static void make_block(const char *parts)
{
    int size = ranks_per_part(parts);

    make_comm(rank / size, rank % size, size, NULL);
}

static void make_cyclic(const char *parts)
{
    int size = ranks_per_part(parts), count = number(parts);

    make_comm(node % count, node / count * ranks_per_node + local_rank, size, NULL);
}

static void make_across(const char *parts)
{
    int stride = ranks_per_part(parts);

    make_comm(rank % stride, rank / stride, number(parts), NULL);
}

static void start_splitting(void)
{
    need_version("eager", 21800);
    is_eager = true;
}

static void use_comm(const char *text)
{
    int index = number(text);

    if (index < 0 || index >= comm_count)
        fail(text, "no communicator has this number");
    comm = comms[index];
}

static void destroy_comm(void)
{
    barrier();
    CHECK(ncclCommDestroy(comm));
    comm = NULL;
    barrier();
}

static size_t floats_in(const char *bytes)
{
    return strtoull(bytes, NULL, 0) / sizeof(float);
}

static size_t floats_per_rank(const char *bytes)
{
    int size = 1;

    CHECK(ncclCommCount(comm, &size));
    return floats_in(bytes) / (size_t)size;
}

static void take_step(const char *name, char *value)
{
    if (!strcmp(name, "world"))
        make_comm(0, rank, ranks, NULL);
    else if (!strcmp(name, "config"))
        make_configured_world(number(value));
    else if (!strcmp(name, "rail"))
        make_comm(local_rank, node, nodes, NULL);
    else if (!strcmp(name, "split"))
        split_comm();
    else if (!strcmp(name, "node"))
        make_comm(node, local_rank, ranks_per_node, NULL);
    else if (!strcmp(name, "block"))
        make_block(value);
    else if (!strcmp(name, "cyclic"))
        make_cyclic(value);
    else if (!strcmp(name, "across"))
        make_across(value);
    else if (!strcmp(name, "eager"))
        start_splitting();
    else if (!strcmp(name, "sum"))
        CHECK(ncclAllReduce(input, output, floats_in(value), NCCL_FLOAT, NCCL_SUM, comm, NULL));
    else if (!strcmp(name, "gather"))
        CHECK(ncclAllGather(input, output, floats_per_rank(value), NCCL_FLOAT, comm, NULL));
    else if (!strcmp(name, "scatter"))
        CHECK(ncclReduceScatter(input, output, floats_per_rank(value), NCCL_FLOAT, NCCL_SUM, comm,
                                NULL));
    else if (!strcmp(name, "use"))
        use_comm(value);
    else if (!strcmp(name, "destroy"))
        destroy_comm();
    else if (!strcmp(name, "setenv"))
        CHECK(putenv(value));
    else if (!strcmp(name, "exit")) {
        barrier();
        exit(0);
    } else
        fail(name, "there is no such step");
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    rank = number(variable("SLURM_PROCID"));
    ranks = number(variable("SLURM_STEP_NUM_TASKS"));
    nodes = number(variable("SLURM_STEP_NUM_NODES"));
    node = number(variable("SLURM_NODEID"));
    local_rank = number(variable("SLURM_LOCALID"));
    ranks_per_node = ranks / nodes;
    CHECK(cudaSetDevice(local_rank));
    CHECK(cudaMalloc(&input, BUFFER_SIZE));
    CHECK(cudaMalloc(&output, BUFFER_SIZE));
    for (int i = 1; i < argc; i++) {
        char *value = strchrnul(argv[i], '=');

        if (*value)
            *value++ = '\0';
        printf("train: step %s\n", argv[i]);
        take_step(argv[i], value);
    }
    barrier();
    printf("train: rank %d done\n", rank);
    /* Kernels that do nothing leave NCCL's threads waiting, so an orderly end would hang. */
    _exit(0);
}
