/* sharp_benchmark: a collective's latency and bandwidth by size. It uses the public interface. */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/options.h"
#include "libsharp/include/slurm-sharp/collectives.h"

static const char help[] =
    "Usage: srun --sharp sharp_benchmark [-c COLLECTIVE] [-m [MIN:]MAX] [-i COUNT] [-x COUNT]\n"
    "Times a collective on floats through software aggregation nodes, and checks its results.\n"
    "\n"
    "  -c COLLECTIVE  allreduce (default), reduce, broadcast, reduce_scatter, allgather, barrier\n"
    "  -m [MIN:]MAX   the sizes in bytes of each rank's block, which double; K and M may follow\n"
    "                 (default 4:1M; at least 4)\n"
    "  -i COUNT       timed calls at each size (default 1000, and fewer of long messages)\n"
    "  -x COUNT       calls before those (default a tenth as many)\n"
    "  --help, --version\n";

enum collective {
    ALLREDUCE,
    REDUCE,
    BROADCAST,
    REDUCE_SCATTER,
    ALLGATHER,
    BARRIER,
    COLLECTIVES
};

static const char *const names[] = {"allreduce",      "reduce",    "broadcast",
                                    "reduce_scatter", "allgather", "barrier"};

enum {
    MAX_NUMBER = 1 << 30,
    DEFAULT_CALLS = 1000,
    FEWEST_CALLS = 10,
    BYTES_PER_SIZE = 64 << 20,
};

struct benchmark {
    enum collective collective;
    long smallest, largest, calls, warm_up; /* the last two are -1 unless given */
    struct sharp_group *group;
    unsigned rank, ranks;
    float *send, *receive;
    struct sharp_error error;
};

static bool call(struct benchmark *run, size_t count)
{
    struct sharp_group *group = run->group;
    struct sharp_error *error = &run->error;
    float *send = run->send, *receive = run->receive;

    switch (run->collective) {
    case ALLREDUCE:
        return !sharp_allreduce(group, send, receive, count, SHARP_FLOAT, SHARP_SUM, NULL, error);
    case REDUCE:
        return !sharp_reduce(group, send, receive, count, SHARP_FLOAT, SHARP_SUM, 0, NULL, error);
    case BROADCAST:
        return !sharp_broadcast(group, run->rank ? receive : send, count * sizeof *send, 0, NULL,
                                error);
    case REDUCE_SCATTER:
        return !sharp_reduce_scatter(group, send, receive, count, SHARP_FLOAT, SHARP_SUM, NULL,
                                     error);
    case ALLGATHER:
        return !sharp_allgather(group, send, receive, count * sizeof *send, NULL, error);
    default:
        return !sharp_barrier(group, NULL, error);
    }
}

/* Small whole numbers, whose sums are exact in any order. */
static float value_at(size_t index)
{
    return (float)(index % 13 + 1);
}

static bool check(struct benchmark *run, size_t count)
{
    enum collective kind = run->collective;
    float factor = kind == BROADCAST || kind == ALLGATHER ? 1 : (float)run->ranks;
    size_t offset = kind == REDUCE_SCATTER ? run->rank * count : 0;

    if (kind == BARRIER || (kind == REDUCE && run->rank) || (kind == BROADCAST && !run->rank))
        return true;
    for (size_t i = 0; i < (kind == ALLGATHER ? run->ranks : 1) * count; i++) {
        if (run->receive[i] != factor * value_at(offset + i % count)) {
            snprintf(run->error.message, sizeof run->error.message, "element %zu is wrong", i);
            return false;
        }
        run->receive[i] = 0;
    }
    return true;
}

static double now_us(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static bool measure(struct benchmark *run, long bytes)
{
    long fitting = BYTES_PER_SIZE / (bytes + 1) + FEWEST_CALLS;
    long calls = run->calls > 0 ? run->calls : fitting < DEFAULT_CALLS ? fitting : DEFAULT_CALLS;
    size_t count = (size_t)bytes / sizeof(float);
    bool right = true;

    for (long i = run->warm_up < 0 ? calls / 10 : run->warm_up; right && i > 0; i--)
        right = call(run, count);
    right = right && !sharp_barrier(run->group, NULL, &run->error);
    double started = now_us();
    for (long i = 0; right && i < calls; i++)
        right = call(run, count);
    double mean = (now_us() - started) / (double)calls, ends[] = {mean, -mean};
    if (!right || !check(run, count) ||
        sharp_allreduce(run->group, &mean, &mean, 1, SHARP_DOUBLE, SHARP_SUM, NULL, &run->error) ||
        sharp_allreduce(run->group, ends, ends, 2, SHARP_DOUBLE, SHARP_MIN, NULL, &run->error))
        return false;
    mean /= run->ranks;
    if (run->rank == 0)
        printf("%-10zu %18.2f %18.2f %18.2f %18.2f %11ld\n", count * sizeof(float), mean, ends[0],
               -ends[1], (double)(count * sizeof(float)) / mean, calls);
    fflush(stdout);
    return true;
}

static bool measure_all(struct benchmark *run)
{
    const struct sharp_group_info *info = sharp_group_info(run->group);
    bool in_blocks = run->collective == REDUCE_SCATTER || run->collective == ALLGATHER;
    unsigned rails = info->rail_count - (unsigned)__builtin_popcount(info->lost_rails);
    size_t count = (size_t)run->largest / sizeof(float) * (in_blocks ? info->ranks : 1);

    run->rank = info->rank;
    run->ranks = info->ranks;
    if (!(run->send = calloc(count, sizeof(float))) ||
        !(run->receive = calloc(count, sizeof(float)))) {
        snprintf(run->error.message, sizeof run->error.message, "out of memory");
        return false;
    }
    for (size_t i = 0; i < count; i++)
        run->send[i] = value_at(i);
    if (run->rank == 0)
        printf("# slurm-sharp %s: %u rank%s, %u rail%s, software aggregation nodes\n"
               "%-10s %18s %18s %18s %18s %11s\n",
               names[run->collective], info->ranks, info->ranks == 1 ? "" : "s", rails,
               rails == 1 ? "" : "s", "# Size", "Avg Latency(us)", "Min Latency(us)",
               "Max Latency(us)", "Bandwidth(MB/s)", "Iterations");
    if (run->collective == BARRIER)
        return measure(run, 0);
    for (long bytes = run->smallest; bytes <= run->largest; bytes *= 2)
        if (!measure(run, bytes))
            return false;
    return true;
}

static bool parse_number(const char *text, long min, long *number)
{
    char *end;

    errno = 0;
    *number = strtol(text, &end, 10);
    int shift = end == text ? 0 : *end == 'K' ? 10 : *end == 'M' ? 20 : 0;
    if (errno || end == text || end[shift != 0] || *number < 0 || *number > MAX_NUMBER >> shift)
        return false;
    *number <<= shift;
    return *number >= min;
}

static bool parse_option(struct benchmark *run, int code, char *value)
{
    if (code == 'c') {
        for (run->collective = 0; run->collective < COLLECTIVES; run->collective++)
            if (!strcmp(value, names[run->collective]))
                return true;
        return false;
    }
    if (code != 'm')
        return parse_number(value, code == 'i', code == 'i' ? &run->calls : &run->warm_up);
    char *colon = strchr(value, ':');
    if (colon)
        *colon = '\0';
    return (!colon || parse_number(value, sizeof(float), &run->smallest)) &&
           parse_number(colon ? colon + 1 : value, run->smallest, &run->largest);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"help", 0, NULL, 'h'}, {"version", 0, NULL, 'V'}, {0}};
    struct benchmark run = {
        .smallest = sizeof(float), .largest = 1 << 20, .calls = -1, .warm_up = -1};
    struct sharp_grant *grant;

    for (int code; (code = options_next(argc, argv, "c:m:i:x:h", options)) != -1;) {
        if (code == 'V')
            return printf("sharp_benchmark (slurm-sharp) %s\n", sharp_version()) < 0;
        if (code == 'h' || code == '?')
            return fputs(help, code == 'h' ? stdout : stderr) < 0 || code != 'h' ? 2 : 0;
        if (!parse_option(&run, code, optarg)) {
            fprintf(stderr, "sharp_benchmark: bad value of -%c; see sharp_benchmark --help\n",
                    code);
            return 2;
        }
    }
    if (optind < argc) {
        fputs(help, stderr);
        return 2;
    }
    bool done = !sharp_grant_open(NULL, &grant, &run.error) &&
                !sharp_group_join(grant, NULL, &run.group, &run.error) && measure_all(&run);
    if (!done)
        fprintf(stderr, "sharp_benchmark: %s\n", run.error.message);
    sharp_group_leave(run.group);
    sharp_grant_close(grant);
    free(run.send);
    free(run.receive);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
