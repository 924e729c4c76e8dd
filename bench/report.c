/*
 * A year's report against plain SQL on the same million charges, and what those cost the daemon in
 * start-up time, memory and the speed of its grants.
 */
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>

#include "bench/bench.h"
#include "bench/daemon_process.h"
#include "common/wire/protocol.h"

enum {
    HOSTS = 64,
    ROUNDS = 5,
    GRANTS = 200,
};

/* A million jobs of up to four hours, by 500 users in 50 accounts. Every tenth is refused. */
static const char year_of_jobs[] =
    "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999999),"
    " jobs AS (SELECT i, i * 7919 % 500 AS uid, i % 10 = 0 AS refused,"
    "  (strftime('%s', 'now') - 366 * 86400) * 1000 + i * 31536 AS since FROM n)"
    "INSERT INTO charges SELECT (since << 20) + 1, 3 * refused, 0, 0, uid, since,"
    " since + (NOT refused) * (i * 104729 % 14400000), 8 * (NOT refused), 1, i % 10 > 5, i % 10 = "
    "5,"
    " 'cluster', 'account' || (uid % 50), 'user' || uid,"
    " CASE WHEN refused THEN 'switch_full' ELSE '' END,"
    " CASE WHEN refused THEN 'leaf' || (i / 500 % 8) || ' (0x0200000200000010)' ELSE '' END, 0, i,"
    " CASE WHEN refused THEN '' ELSE 'sat' || replace('xxxxxxxx', 'x', ' 0@200000200000090') END"
    " FROM jobs";

static sqlite3 *open_state(const struct daemon_process *daemon)
{
    char path[128];
    sqlite3 *db;

    snprintf(path, sizeof path, "%s/state/state.db", daemon->directory);
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        bench_fail("cannot open the state");
    return db;
}

/* Fetches every row of the result, and none of its values. */
static double time_sql(sqlite3 *db, const char *sql)
{
    double started = wall_ms();

    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
        bench_fail(sqlite3_errmsg(db));
    return wall_ms() - started;
}

static double time_report(const struct daemon_process *daemon)
{
    struct link link;

    daemon_connect(daemon, &link);
    json_object *request = request_new("report");
    json_put_int(request, "since", (int64_t)(wall_ms() / 1000) - 367 * INT64_C(86400));
    double started = wall_ms();
    json_object *reply = exchange(&link, request);
    double taken = wall_ms() - started;
    if (json_get_int(json_get(reply, "totals", json_type_object), "grants", 0) < 900000)
        bench_fail("the report lacks grants");
    json_object_put(reply);
    link_close(&link);
    return taken;
}

static double time_grants(const struct daemon_process *daemon, long first_job)
{
    double samples[GRANTS];
    struct link link;

    daemon_connect(daemon, &link);
    for (long i = 0; i < GRANTS; i++) {
        double started = wall_ms();
        reserve_pair(&link, first_job + i, 0);
        samples[i] = wall_ms() - started;
        release_job(&link, first_job + i);
    }
    link_close(&link);
    return bench_quantile(samples, GRANTS, 0.5);
}

static atomic_bool stops;

static void *keep_reporting(void *daemon)
{
    while (!stops)
        time_report(daemon);
    return NULL;
}

static void compare_grants(struct daemon_process *daemon)
{
    pthread_t thread;
    double alone = time_grants(daemon, 1);

    if (pthread_create(&thread, NULL, keep_reporting, daemon) != 0)
        bench_fail("cannot start a thread");
    double beside = time_grants(daemon, 1 + GRANTS);
    stops = true;
    pthread_join(thread, NULL);
    printf("a grant: %.1f ms during reports, %.1f ms otherwise; peak memory %.1f MiB\n", beside,
           alone, daemon_memory(daemon, "VmHWM:"));
}

struct start {
    double ms, mib;
};

static struct start time_start(struct daemon_process *daemon)
{
    double samples[ROUNDS], mib = 0;

    for (int i = 0; i < ROUNDS; i++) {
        samples[i] = daemon_start(daemon);
        mib = daemon_memory(daemon, "VmRSS:");
        daemon_kill(daemon);
    }
    return (struct start){bench_quantile(samples, ROUNDS, 0.5), mib};
}

static const char *verdict(bool is_met)
{
    if (is_met)
        return "met";
    return "MISSED";
}

int main(void)
{
    double reports[ROUNDS], scans[ROUNDS], sums[ROUNDS];
    struct daemon_process daemon;

    daemon_prepare(&daemon, HOSTS);
    struct start empty = time_start(&daemon);
    sqlite3 *db = open_state(&daemon);
    time_sql(db, year_of_jobs);
    sqlite3_close(db);
    struct start full = time_start(&daemon);
    printf("start with a million charges: %.0f ms, %.1f MiB; with none: %.0f ms, %.1f MiB: %s\n",
           full.ms, full.mib, empty.ms, empty.mib,
           verdict(full.ms < 2 * empty.ms && full.mib < empty.mib + 1));
    for (int i = 0; i < ROUNDS; i++) {
        db = open_state(&daemon);
        scans[i] = time_sql(db, "SELECT * FROM charges");
        sums[i] = time_sql(db, "SELECT tenant, user, sum(amount * (until_ms - since_ms))"
                               " FROM charges GROUP BY tenant, user");
        sqlite3_close(db);
        daemon_start(&daemon);
        reports[i] = time_report(&daemon);
        daemon_kill(&daemon);
    }
    double report = bench_quantile(reports, ROUNDS, 0.5);
    double scan = bench_quantile(scans, ROUNDS, 0.5);
    printf("a year's report: %.0f ms, %.2f times SELECT * (%.0f ms); at most 3: %s\n", report,
           report / scan, scan, verdict(report <= 3 * scan));
    printf("the hours by user alone, with GROUP BY: %.0f ms\n", bench_quantile(sums, ROUNDS, 0.5));
    daemon_start(&daemon);
    compare_grants(&daemon);
    daemon_remove(&daemon);
    return 0;
}
