/* The daemon as a process: its durable rate, its restart, its memory, and how those grow. */
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/bench.h"
#include "bench/daemon_process.h"
#include "common/number.h"
#include "model/fabric/fabric.h"

enum {
    CLIENTS = 64,
    HOSTS = 2048,
    ROUNDS = 9,
    TARGET_MIB = 64,
};

struct client {
    pthread_t thread;
    const struct daemon_process *daemon;
    unsigned pair;
    long first_job, jobs;
};

static long next_job = 1000000;

static void *churn(void *argument)
{
    const struct client *client = argument;
    struct link link;

    daemon_connect(client->daemon, &link);
    for (long job = client->first_job; job < client->first_job + client->jobs; job++) {
        reserve_pair(&link, job, client->pair);
        release_job(&link, job);
    }
    link_close(&link);
    return NULL;
}

/* On the first pairs of hosts. Returns operations a second. */
static double run_clients(const struct daemon_process *daemon, long operations)
{
    struct client clients[CLIENTS];
    long jobs = operations / 2 / CLIENTS;
    double started = wall_ms();

    for (unsigned i = 0; i < CLIENTS; i++, next_job += jobs) {
        clients[i] =
            (struct client){.daemon = daemon, .pair = i, .first_job = next_job, .jobs = jobs};
        if (pthread_create(&clients[i].thread, NULL, churn, &clients[i]))
            bench_fail("cannot start a thread");
    }
    for (unsigned i = 0; i < CLIENTS; i++)
        pthread_join(clients[i].thread, NULL);
    return (double)(2 * jobs * CLIENTS) * 1000 / (wall_ms() - started);
}

static void execute(sqlite3 *db, const char *sql)
{
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
        bench_fail(sqlite3_errmsg(db));
}

/* One synced commit for each operation, with a row the size of an 8-rail grant. */
static double run_bare_sqlite(const struct daemon_process *daemon, int operations)
{
    char path[128];
    sqlite3 *db;

    snprintf(path, sizeof path, "%s/bare.db", daemon->directory);
    sqlite3_open(path, &db);
    execute(db,
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "CREATE TABLE IF NOT EXISTS grants (id INTEGER PRIMARY KEY, value)");
    double started = wall_ms();
    for (int i = 0; i < operations; i++)
        execute(db, i % 2 ? "DELETE FROM grants WHERE id = 1"
                          : "INSERT INTO grants VALUES (1, zeroblob(2000))");
    double rate = operations * 1000 / (wall_ms() - started);
    sqlite3_close(db);
    return rate;
}

static void measure_rate(void)
{
    struct daemon_process daemon;
    double ours[ROUNDS], bare[ROUNDS];

    daemon_prepare(&daemon, HOSTS);
    daemon_start(&daemon);
    for (int round = 0; round < ROUNDS; round++) {
        bare[round] = run_bare_sqlite(&daemon, 1000);
        ours[round] = run_clients(&daemon, 6400);
    }
    double rate = bench_quantile(ours, ROUNDS, 0.5), baseline = bench_quantile(bare, ROUNDS, 0.5);
    printf("Durable reserve and release, %d clients: %.0f a second; bare SQLite %.0f; %.2f times\n",
           CLIENTS, rate, baseline, rate / baseline);
    daemon_remove(&daemon);
}

static void fill(const struct daemon_process *daemon, unsigned first_pair, unsigned end_pair)
{
    struct link link;

    daemon_connect(daemon, &link);
    for (unsigned pair = first_pair; pair < end_pair; pair++)
        reserve_pair(&link, pair + 1, pair);
    link_close(&link);
}

static double restart_ms(struct daemon_process *daemon)
{
    double times[ROUNDS];

    for (int round = 0; round < ROUNDS; round++) {
        daemon_kill(daemon);
        times[round] = daemon_start(daemon);
    }
    return bench_quantile(times, ROUNDS, 0.5);
}

static double read_fabric_ms(const struct daemon_process *daemon)
{
    struct settings settings;
    double times[ROUNDS];
    char path[128];

    snprintf(path, sizeof path, "topology_file=%s/fabric", daemon->directory);
    if (settings_init(&settings, NULL) < 0 || settings_assign(&settings, path, NULL) < 0)
        bench_fail("out of memory");
    for (int round = 0; round < ROUNDS; round++) {
        double started = wall_ms();
        struct fabric *fabric = fabric_load(&settings, NULL);
        times[round] = wall_ms() - started;
        fabric_free(fabric);
    }
    settings_free(&settings);
    return bench_quantile(times, ROUNDS, 0.5);
}

static void measure_full(unsigned hosts)
{
    struct daemon_process daemon;
    struct link link;

    daemon_prepare(&daemon, hosts);
    daemon_start(&daemon);
    double empty = restart_ms(&daemon);
    fill(&daemon, 0, hosts / 2);
    double peak = daemon_memory(&daemon, "VmHWM:");
    double restart = restart_ms(&daemon), reading = read_fabric_ms(&daemon);
    printf("%5u adapters, %4u trees: restart %.0f ms; reading the fabric %.0f ms; %.2f times; "
           "with no state %.0f ms\n",
           8 * hosts, 4 * hosts, restart, reading, restart / reading, empty);
    printf("      memory with %u trees: %.1f MiB at most (target %d", 4 * hosts, peak, TARGET_MIB);
    if (peak > TARGET_MIB)
        printf(", MISSED");
    printf(")\n");

    daemon_connect(&daemon, &link);
    for (long job = 1; job <= CLIENTS; job++)
        release_job(&link, job);
    link_close(&link);
    double rate = run_clients(&daemon, 12800);
    fill(&daemon, 0, CLIENTS);
    restart = restart_ms(&daemon);
    printf("      then %.0f operations a second; with the history full, restart %.0f ms; %.2f "
           "times\n",
           rate, restart, restart / reading);
    daemon_remove(&daemon);
}

static void measure_history(const char *size, long operations)
{
    struct daemon_process daemon;

    daemon_prepare(&daemon, 2 * CLIENTS);
    daemon.history_size = size;
    daemon_start(&daemon);
    double rate = run_clients(&daemon, operations), memory = daemon_memory(&daemon, "VmRSS:");
    printf("History of %6s: %.0f operations a second; restart %.0f ms; %.1f MiB\n", size, rate,
           restart_ms(&daemon), memory);
    daemon_remove(&daemon);
}

static void measure_flatness(long operations)
{
    struct daemon_process daemon;

    daemon_prepare(&daemon, HOSTS);
    daemon_start(&daemon);
    fill(&daemon, CLIENTS, HOSTS / 2);
    printf("MiB after each tenth of %ld operations on the full fabric:", operations);
    for (int tenth = 0; tenth < 10; tenth++) {
        run_clients(&daemon, operations / 10);
        printf(" %.1f", daemon_memory(&daemon, "VmRSS:"));
        fflush(stdout);
    }
    putchar('\n');
    daemon_remove(&daemon);
}

int main(int argc, char **argv)
{
    int64_t operations = 1000000;

    if (argc > 2 || (argc == 2 && !number_parse(argv[1], 20L * CLIENTS, INT32_MAX, &operations)))
        bench_fail("usage: bench_daemon [OPERATIONS]");
    setvbuf(stdout, NULL, _IOLBF, 0);
    measure_rate();
    measure_full(HOSTS / 10);
    measure_full(HOSTS);
    measure_history("10000", 12800);
    measure_history("100000", 128000);
    measure_flatness(operations);
    return 0;
}
