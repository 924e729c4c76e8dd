/* sharp_cmd used beside `grep -c SHARP`, on the same made-up logs in the page cache. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/bench.h"

enum {
    LOG_BYTES = 512 << 20,
    HOSTS = 64,
    GPUS = 8,
    TURNS = 7,
};

static void header(FILE *log, unsigned rank)
{
    unsigned pid = 81000 + rank % GPUS;

    fprintf(log, "%3u: gpu%03u:%u:%u [%u] NCCL INFO ", rank, rank / GPUS, pid, pid + 90,
            rank % GPUS);
}

/* Each rank is in one communicator within its node, and in one across the nodes. */
static void write_setup(FILE *log)
{
    for (unsigned rank = 0; rank < HOSTS * GPUS; rank++) {
        header(log, rank);
        fprintf(log, "comm 0x55d0a0 rank %u nRanks %d nNodes 1 localRanks 8\n", rank % GPUS, GPUS);
        header(log, rank);
        fprintf(log, "comm 0x55d0b0 rank %u nRanks %d nNodes %d localRanks 1\n", rank / GPUS, HOSTS,
                HOSTS);
        header(log, rank);
        fprintf(log, "SHARP rank %u/%d initialized on mlx5_%u:1\n", rank / GPUS, HOSTS,
                rank % GPUS);
        header(log, rank);
        fprintf(log, "CollNet 01/0 : %u [send] via COLLNET/SHARP/0/GDRDMA\n", rank);
    }
}

static void write_choice(FILE *log, unsigned step, unsigned rank)
{
    if (step % 4 ? rank % GPUS : rank / GPUS)
        return;
    header(log, rank);
    fprintf(log, "AllReduce: 67108864 Bytes -> Algo %s proto SIMPLE channel{Lo..Hi}={0..15}\n",
            step % 4 ? "NVLS" : "COLLNET_DIRECT");
}

static void write_call(FILE *log, unsigned step, unsigned rank)
{
    header(log, rank);
    fprintf(log,
            "AllReduce: opCount %x sendbuff 0x7f3a40000000 recvbuff 0x7f3a40000000 count 16777216 "
            "datatype 7 op 0 root 0 comm %s [nranks=%d] stream 0x55d0c4a81230\n",
            step, step % 4 ? "0x55d0a0" : "0x55d0b0", step % 4 ? GPUS : HOSTS);
    write_choice(log, step, rank);
}

static void write_training(FILE *log, unsigned step, unsigned rank)
{
    fprintf(
        log,
        "%3u: [2026-03-01 10:00:00] iteration %8u/ 500000 | consumed samples: %u | elapsed time "
        "per iteration (ms): 812.4 | learning rate: 3.0E-04 | lm loss: 2.%06u | grad norm: 0.3\n",
        rank, step, step * 512, step * rank % 1000000);
    write_choice(log, step, rank);
}

/* The program's CPU time in seconds, with the kernel's for it. */
static double run(char *const argv[], long *peak_kb)
{
    struct rusage usage;
    int status;
    pid_t child = fork();

    if (!child) {
        /* Not /dev/null: grep would then stop at the first match. */
        if (dup2(memfd_create("output", 0), STDOUT_FILENO) >= 0)
            execvp(argv[0], argv);
        _exit(127);
    }
    if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status)
        bench_fail("grep or sharp_cmd used failed");
    *peak_kb = usage.ru_maxrss;
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void measure(const char *title, void (*write_step)(FILE *, unsigned, unsigned))
{
    FILE *log = tmpfile();
    double ours[TURNS], theirs[TURNS];
    char path[32], grep[] = "grep", count[] = "-c", word[] = "SHARP";
    char program[] = "bin/sharp_cmd", verb[] = "used";
    long peak_kb;

    if (!log)
        bench_fail("cannot make a temporary file");
    write_setup(log);
    for (unsigned step = 0; !ferror(log) && ftell(log) < LOG_BYTES; step++)
        for (unsigned rank = 0; rank < HOSTS * GPUS; rank++)
            write_step(log, step, rank);
    if (fflush(log) || ferror(log))
        bench_fail("cannot write the log");
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(log));
    for (int turn = 0; turn < TURNS; turn++) {
        theirs[turn] = run((char *[]){grep, count, word, path, NULL}, &peak_kb);
        ours[turn] = run((char *[]){program, verb, path, NULL}, &peak_kb);
    }
    double used = bench_quantile(ours, TURNS, 0.5), baseline = bench_quantile(theirs, TURNS, 0.5);
    printf("%-32s %9.0f %9.0f %6.2f %8.1f\n", title, LOG_BYTES / 1e6 / used,
           LOG_BYTES / 1e6 / baseline, baseline / used, (double)peak_kb / 1024);
    fclose(log);
}

int main(void)
{
    /* Inside a job, sharp_cmd would report these logs as the job's. */
    unsetenv("SLURM_JOB_ID");
    printf(
        "Reading a log of %d MiB from %d ranks, in MB for each CPU second; medians of %d turns\n",
        LOG_BYTES >> 20, HOSTS * GPUS, TURNS);
    printf("%-32s %9s %9s %6s %8s\n", "", "used", "grep -c", "ratio", "peak MiB");
    measure("training output, with TUNING", write_training);
    measure("a line for each call (COLL)", write_call);
    measure("nothing but TUNING lines", write_choice);
    return 0;
}
