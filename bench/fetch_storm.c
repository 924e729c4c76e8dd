/*
 * fetch_storm ADDRESS SOCKET NODES: reserves for a job on n1 to nNODES, whose nodes then fetch
 * their grant at once, through MUNGE. Prints fetches a second, how many were lost, and the longest
 * that another request, on the Unix socket, took meanwhile. bench/launch.sh runs it in a lab.
 *
 * A real node has a munged of its own, so the nodes seal and unseal while the clock
 * stands. That leaves the daemon's munged a decode and an encode for each, as remunge does.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "bench/bench.h"
#include "common/clock.h"
#include "common/number.h"
#include "common/wire/client.h"
#include "common/wire/handshake.h"

enum {
    /* The plugin's defaults. */
    SILENCE_MS = 800,
    TIMEOUT_MS = 10000,
    MAX_NODES = 4096,
};

struct node {
    struct link link;
    struct handshake handshake;
    json_object *request, *reply; /* the hello and its answer, then both sealed */
};

static struct client on_socket = {.silence_ms = TIMEOUT_MS};
static const char *address;
static struct node nodes[MAX_NODES];
static int64_t node_count;
static int64_t fetching_us;
static _Atomic bool is_finished;

static json_object *about_job(const char *op)
{
    json_object *request = request_new(op);

    json_put_text(request, "cluster", "storm");
    json_put_text(request, "job", "1");
    return request;
}

/* One thread is all the nodes: a thread for each would take more of the machine than the daemon. */
static void exchange_all(bool connects)
{
    int64_t started = clock_wall_us();

    for (struct node *node = nodes; node < nodes + node_count; node++) {
        if (connects)
            link_open(&node->link, address, SILENCE_MS, NULL);
        if (node->link.fd >= 0 && link_send(&node->link, node->request, NULL) < 0)
            link_close(&node->link);
    }
    for (struct node *node = nodes; node < nodes + node_count; node++) {
        if (node->link.fd >= 0)
            node->reply = link_receive(&node->link, TIMEOUT_MS, NULL);
        if (!connects)
            link_close(&node->link);
    }
    fetching_us += clock_wall_us() - started;
}

static void seal_fetch(struct node *node, int number)
{
    json_object *request = about_job("verdict");
    char host[16];

    snprintf(host, sizeof host, "n%d", number);
    json_put_text(request, "host", host);
    json_put_bool(request, "with_key", true);
    json_object_put(node->request);
    node->request = handshake_seal(&node->handshake, &on_socket, node->reply, request, NULL);
    json_object_put(node->reply);
    node->reply = NULL;
    json_object_put(request);
}

static void *fetch_all(void *unused)
{
    exchange_all(true);
    for (int i = 0; i < node_count; i++)
        seal_fetch(&nodes[i], i + 1);
    exchange_all(false);
    is_finished = true;
    return unused;
}

static bool has_its_key(struct node *node)
{
    json_object *reply = handshake_open(&node->handshake, node->reply, NULL);
    bool found = json_get_text(reply, "key", NULL);

    json_object_put(reply);
    return found;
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
    struct rlimit files;
    pthread_t fetcher;
    int64_t longest = 0;
    int lost = 0;

    if (argc != 4 || !number_parse(argv[3], 2, MAX_NODES, &node_count))
        bench_fail("usage: fetch_storm ADDRESS SOCKET NODES");
    address = argv[1];
    on_socket.address = argv[2];
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    reserve();
    for (int i = 0; i < node_count; i++)
        nodes[i].request = handshake_hello(&nodes[i].handshake, &on_socket);
    if (pthread_create(&fetcher, NULL, fetch_all, NULL))
        bench_fail("cannot start a thread");
    for (; !is_finished; clock_sleep_ms(5)) {
        int64_t asked = clock_wall_us();
        call(request_new("tenants"));
        longest = clock_wall_us() - asked > longest ? clock_wall_us() - asked : longest;
    }
    pthread_join(fetcher, NULL);
    for (int i = 0; i < node_count; i++)
        lost += !has_its_key(&nodes[i]);
    printf("%.0f %d %.1f\n", (double)node_count * 1e6 / (double)fetching_us, lost,
           (double)longest / 1000);
    return 0;
}
