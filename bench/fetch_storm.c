/*
 * fetch_storm ADDRESS SOCKET NODES: reserves for a job on n1 to nNODES, whose nodes then fetch
 * their grant at once, through MUNGE. Prints fetches a second, how many were lost, and the longest
 * that another request, on the Unix socket, took meanwhile. bench/launch.sh runs it in a lab.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/bench.h"
#include "common/clock.h"
#include "common/number.h"
#include "common/wire/client.h"

/* The plugin's defaults. */
enum {
    SILENCE_MS = 800,
    TIMEOUT_MS = 10000,
    /* The nodes share one munged here, whose queue would overflow where real nodes' do not. */
    AT_ONCE = 128,
};

static struct client over_tcp = {.silence_ms = SILENCE_MS}, on_socket = {.silence_ms = TIMEOUT_MS};
static int64_t node_count;
static atomic_int next_node, lost, finished;

static json_object *about_job(const char *op)
{
    json_object *request = request_new(op);

    json_put_text(request, "cluster", "storm");
    json_put_text(request, "job", "1");
    return request;
}

static void *fetch(void *unused)
{
    for (int node; (node = ++next_node) <= node_count; finished++) {
        json_object *request = about_job("verdict");
        char host[16];
        snprintf(host, sizeof host, "n%d", node);
        json_put_text(request, "host", host);
        json_put_bool(request, "with_key", true);
        json_object *reply = client_call(&over_tcp, request, TIMEOUT_MS, NULL);
        lost += !json_get_text(reply, "key", NULL);
        json_object_put(reply);
    }
    return unused;
}

static void call(json_object *request)
{
    struct error error;
    json_object *reply = client_call(&on_socket, request, TIMEOUT_MS, &error);

    if (!reply)
        bench_fail(error.text);
    json_object_put(reply);
}

static void reserve(void)
{
    json_object *request = about_job("reserve");
    char hosts[32];

    snprintf(hosts, sizeof hosts, "n[1-%" PRId64 "]", node_count);
    json_put_text(request, "hosts", hosts);
    json_put_text(request, "user", "user");
    json_put_int(request, "uid", 1000);
    json_put_int(request, "stamp", clock_wall_us());
    call(request);
}

int main(int argc, char **argv)
{
    pthread_t threads[AT_ONCE];
    int64_t longest = 0;

    if (argc != 4 || !number_parse(argv[3], 2, 65536, &node_count))
        bench_fail("usage: fetch_storm ADDRESS SOCKET NODES");
    over_tcp.address = argv[1];
    on_socket.address = argv[2];
    reserve();
    int64_t started = clock_wall_us();
    for (int i = 0; i < AT_ONCE; i++)
        if (pthread_create(&threads[i], NULL, fetch, NULL))
            bench_fail("cannot start a thread");
    for (; finished < node_count; clock_sleep_ms(5)) {
        int64_t asked = clock_wall_us();
        call(request_new("tenants"));
        longest = clock_wall_us() - asked > longest ? clock_wall_us() - asked : longest;
    }
    for (int i = 0; i < AT_ONCE; i++)
        pthread_join(threads[i], NULL);
    printf("%.0f %d %.1f\n", (double)node_count * 1e6 / (double)(clock_wall_us() - started), lost,
           (double)longest / 1000);
    return 0;
}
