/* The daemon on 16,384 nodes of 8 rails: what its largest requests cost, and what they hold up. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/bench.h"
#include "bench/daemon_process.h"
#include "common/clock.h"
#include "common/whole_file.h"
#include "model/fabric/fabric.h"
#include "model/policy/snapshot.h"

enum {
    HOSTS = 16384,
    WAITERS = 1000,
    TARGET_SHARE = 50,
    BURST = 200,
    REPORTERS = 512,
    REPORT_TARGET_MS = 1000,
    ROUNDS = 41,
    PATIENCE_MS = 120000,
};

static struct daemon_process am;
static struct link main_link;
static long next_job = 1;
static double start_ms;

/* A second client, which asks for the status all the time. */
static struct {
    pthread_t thread;
    atomic_bool stops;
    double longest_ms, began_ms;
} probe;

static void *keep_asking(void *unused)
{
    struct link link;

    daemon_connect(&am, &link);
    while (!probe.stops) {
        double started = wall_ms();
        json_object_put(exchange(&link, request_new("status")));
        probe.longest_ms =
            wall_ms() - started > probe.longest_ms ? wall_ms() - started : probe.longest_ms;
        clock_sleep_ms(2);
    }
    link_close(&link);
    return unused;
}

static void begin(void)
{
    link_close(&main_link);
    daemon_connect(&am, &main_link);
    probe.stops = false;
    probe.longest_ms = 0;
    if (pthread_create(&probe.thread, NULL, keep_asking, NULL))
        bench_fail("cannot start a thread");
    probe.began_ms = wall_ms();
}

/* Returns the milliseconds since begin. */
static double finish(const char *what, double reserve_ms)
{
    double ms = wall_ms() - probe.began_ms;

    probe.stops = true;
    pthread_join(probe.thread, NULL);
    printf("  %-44s %7.0f ms", what, ms);
    if (reserve_ms)
        printf(", %.2f times its reserve", ms / reserve_ms);
    printf("; status waited %.0f ms, 1/%.0f of a start\n", probe.longest_ms,
           start_ms / probe.longest_ms);
    fflush(stdout);
    return ms;
}

static json_object *about_job(const char *op, long job, unsigned first, unsigned last)
{
    json_object *request = request_new(op);
    char text[48];

    json_put_text(request, "cluster", "bench");
    snprintf(text, sizeof text, "%ld", job);
    json_put_text(request, "job", text);
    snprintf(text, sizeof text, "n[%u-%u]", first, last);
    json_put_text(request, "hosts", text);
    json_put_text(request, "user", "user");
    json_put_int(request, "uid", 1000);
    json_put_int(request, "stamp", clock_wall_us());
    json_put_int(request, "timeout_ms", PATIENCE_MS);
    return request;
}

static void call(json_object *request)
{
    json_object_put(exchange(&main_link, request));
}

static long reserve(unsigned first, unsigned last)
{
    json_object *reply = exchange(&main_link, about_job("reserve", next_job, first, last));

    if (!json_has_text(reply, "status", "granted"))
        bench_fail(json_text(reply));
    json_object_put(reply);
    return next_job++;
}

static void await_empty_ledger(void)
{
    for (bool is_empty = false; !is_empty; clock_sleep_ms(1)) {
        json_object *status = exchange(&main_link, request_new("status"));
        is_empty = json_get_bool(status, "ledger_empty");
        json_object_put(status);
    }
}

static void shrink_and_end(void)
{
    begin();
    long job = reserve(1, HOSTS);
    double reserve_ms = finish("reserving for all nodes", 0);

    begin();
    call(about_job("drop_hosts", job, HOSTS / 2 + 1, HOSTS));
    call(about_job("verdict", job, 1, 1));
    finish("halving that job", reserve_ms);
    release_job(&main_link, job);
    await_empty_ledger();
    job = reserve(1, HOSTS);
    begin();
    for (unsigned host = 1; host <= HOSTS; host++) {
        json_object *drop = about_job("drop_hosts", job, host, host);
        json_put_bool(drop, "may_be_done", true);
        call(drop);
    }
    release_job(&main_link, job);
    await_empty_ledger();
    finish("its end, through an epilog on each node", reserve_ms);
}

/* Sets the request's hosts to the first `count`, in an order that spreads each group widely. */
static void put_shuffled_hosts(json_object *request, unsigned count)
{
    struct buffer hosts = {0};

    /* The step is a prime, so it visits every host once. */
    for (unsigned i = 0; i < count; i++)
        buffer_printf(&hosts, "%sn%u", i ? "," : "", i * 6151 % count + 1);
    json_put_text(request, "hosts", buffer_text(&hosts));
    buffer_free(&hosts);
}

static void ask_why(void)
{
    json_object *request = request_new("why");

    put_shuffled_hosts(request, HOSTS);
    json_put_text(request, "words", "groups=8192");
    struct link asker;
    daemon_connect(&am, &asker);
    begin();
    if (link_send(&asker, request, NULL) < 0)
        bench_fail("cannot ask");
    json_object_put(link_receive(&asker, PATIENCE_MS, NULL));
    double alone_ms = finish("why, for shuffled hosts in 8,192 groups", 0);
    link_send(&asker, request, NULL);
    clock_sleep_ms((int64_t)(alone_ms / 2));
    begin();
    long job = reserve(1, 2);
    finish("a small job's reserve during that why", 0);
    link_close(&asker);
    release_job(&main_link, job);
    json_object_put(request);
}

static double median_release_ms(void)
{
    double samples[ROUNDS];

    for (size_t i = 0; i < ROUNDS; i++) {
        long job = reserve(HOSTS - 1, HOSTS);
        double started = wall_ms();
        release_job(&main_link, job);
        call(request_new("status"));
        samples[i] = wall_ms() - started;
    }
    return bench_quantile(samples, ROUNDS, 0.5);
}

/* Sends the request, which it takes over, on a new connection. */
static void post(struct link *link, json_object *request)
{
    daemon_connect(&am, link);
    if (link_send(link, request, NULL) < 0)
        bench_fail("cannot send a request");
    json_object_put(request);
}

/* Returns how long a small job on the last two hosts took to get its trees. */
static double time_small_reserve(void)
{
    double started = wall_ms();
    long job = reserve(HOSTS - 1, HOSTS);
    double ms = wall_ms() - started;

    release_job(&main_link, job);
    return ms;
}

struct large_job {
    struct link link;
    json_object *reply;
    double answered_ms;
    atomic_bool is_answered;
};

static void *await_verdict(void *argument)
{
    struct large_job *large = argument;

    large->reply = link_receive(&large->link, PATIENCE_MS, NULL);
    large->answered_ms = wall_ms();
    large->is_answered = true;
    return NULL;
}

/* Small jobs come and go on the last two hosts, from a large job's request until its verdict. */
static void reserve_beside(const char *words, unsigned hosts, bool has_target)
{
    double samples[ROUNDS], longest_ms = 0;
    struct large_job large = {0};
    pthread_t thread;
    unsigned count = 0;

    for (size_t i = 0; i < ROUNDS; i++)
        samples[i] = time_small_reserve();
    long job = next_job++;
    json_object *request = about_job("reserve", job, 1, hosts);
    put_shuffled_hosts(request, hosts);
    json_put_text(request, "words", words);
    json_put_text(request, "user", "other");
    json_put_int(request, "uid", 1001);
    double started = wall_ms();
    post(&large.link, request);
    if (pthread_create(&thread, NULL, await_verdict, &large))
        bench_fail("cannot start a thread");
    for (; !large.is_answered; count++) {
        clock_sleep_ms(5);
        double ms = time_small_reserve();
        if (ms > longest_ms)
            longest_ms = ms;
    }
    pthread_join(thread, NULL);
    double large_ms = large.answered_ms - started;
    double delay_ms = longest_ms - bench_quantile(samples, ROUNDS, 0.5);
    printf("  %s on %u shuffled hosts: %s in %.0f ms; it delayed %u small jobs by at most %.0f ms, "
           "1/%.0f of that",
           words, hosts, json_get_text(large.reply, "status", "no verdict"), large_ms, count,
           delay_ms, large_ms / delay_ms);
    if (has_target)
        printf(" (target 1/%d)", TARGET_SHARE);
    if (has_target && (!large.reply || delay_ms * TARGET_SHARE > large_ms))
        printf(", MISSED");
    printf("\n");
    fflush(stdout);
    json_object_put(large.reply);
    link_close(&large.link);
    release_job(&main_link, job);
    await_empty_ledger();
}

/* The slowest request known has the most trees, spreads them most, and tries both types. */
static void reserve_beside_large_jobs(void)
{
    reserve_beside("any,groups=8190", HOSTS - 4, true);
    reserve_beside("sat,groups=8190", HOSTS - 4, false);
    reserve_beside("sat", HOSTS - 4, false);
}

static void release_beside_waiters(void)
{
    static struct link links[WAITERS];
    long holder = reserve(1, 2 * WAITERS);
    double alone_ms = median_release_ms();

    for (unsigned i = 0; i < WAITERS; i++) {
        json_object *request = about_job("reserve", next_job++, 2 * i + 1, 2 * i + 2);
        json_put_text(request, "words", "wait");
        json_put_int(request, "wait_ms", PATIENCE_MS);
        post(&links[i], request);
    }
    double crowded_ms = median_release_ms();
    printf("  a release with 1,000 jobs waiting: %.2f ms; with none: %.2f ms; %.2f times\n",
           crowded_ms, alone_ms, crowded_ms / alone_ms);
    for (unsigned i = 0; i < WAITERS; i++)
        link_close(&links[i]);
    release_job(&main_link, holder);
}

/* Returns how many were granted. */
static unsigned burst(void)
{
    static struct link links[BURST];
    unsigned granted = 0, size = HOSTS / BURST;

    for (unsigned i = 0; i < BURST; i++)
        post(&links[i], about_job("reserve", next_job++, size * i + 1, size * (i + 1)));
    for (unsigned i = 0; i < BURST; i++) {
        json_object *reply = link_receive(&links[i], PATIENCE_MS, NULL);
        granted += json_has_text(reply, "status", "granted");
        json_object_put(reply);
        link_close(&links[i]);
    }
    return granted;
}

static const char *path_of(const char *name)
{
    static char path[160];

    snprintf(path, sizeof path, "%s/%s", am.directory, name);
    return path;
}

static void write_file(const char *name, const char *text)
{
    if (!text || whole_file_write(path_of(name), text, strlen(text), 0600, NULL) < 0)
        bench_fail("cannot write a file");
}

static void fill_and_change(void)
{
    begin();
    unsigned granted = burst();
    finish("200 jobs at once, which fill the fabric", 0);
    printf("  %u granted; the daemon has %.0f MiB\n", granted, daemon_memory(&am, "VmRSS:"));
    FILE *file = fopen(path_of("fabric"), "ae");
    if (!file || fputs("\n", file) < 0 || fclose(file))
        bench_fail("cannot change the fabric");
    begin();
    call(request_new("refresh_fabric"));
    finish("reading the fabric again", 0);
    json_object *request = request_new("snapshot");
    json_put_text(request, "cluster", "bench");
    json_put_int(request, "format", SNAPSHOT_FORMAT);
    json_put_int(request, "wait_ms", 1000);
    begin();
    call(request);
    finish("the scheduler plugin's first snapshot", 0);
    begin();
    call(request_new("jobs"));
    finish("listing every tree", 0);
    printf("  at its peak the daemon had %.0f MiB\n", daemon_memory(&am, "VmHWM:"));
}

/* The report of a node that has a GPU beside each of its rails. */
static json_object *report_of(const struct fabric *fabric, const struct fabric_host *host)
{
    json_object *request = request_new("report_node"), *facts = json_object_new_object();
    json_object *ports = json_object_new_array(), *gpus = json_object_new_array();

    for (uint32_t i = 0; i < host->rail_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[host->rails[i]];
        json_object *port = json_object_new_object(), *gpu = json_object_new_object();
        json_object *labels = json_object_new_array();
        char label[80];
        json_put_text(port, "name", adapter->name);
        json_put_int(port, "port", 1);
        json_put_guid(port, "guid", adapter->guid);
        json_put_text(port, "link_layer", "InfiniBand");
        json_put_bool(port, "active", true);
        json_push(ports, port);
        snprintf(label, sizeof label, "%s:1", adapter->name);
        json_push(labels, json_new_text(label));
        json_put(gpu, "ports", labels);
        json_push(gpus, gpu);
    }
    json_put(facts, "ports", ports);
    json_put(facts, "gpus", gpus);
    json_put_text(request, "cluster", "bench");
    json_put_text(request, "node", host->name);
    json_put(request, "facts", facts);
    return request;
}

struct boot {
    struct fabric *fabric;
    atomic_bool is_over;
};

/* Each node has a connection of its own, and REPORTERS of them are open at any time. */
static void *report_all_nodes(void *argument)
{
    static struct link links[REPORTERS];
    struct boot *boot = argument;

    for (unsigned i = 0; i < HOSTS + REPORTERS; i++) {
        struct link *link = &links[i % REPORTERS];
        if (i >= REPORTERS) {
            json_object *reply = link_receive(link, PATIENCE_MS, NULL);
            if (!json_get_bool(reply, "ok"))
                bench_fail("a node's report was not accepted");
            json_object_put(reply);
            link_close(link);
        }
        if (i < HOSTS)
            post(link, report_of(boot->fabric, &boot->fabric->hosts[i]));
    }
    boot->is_over = true;
    return NULL;
}

static bool are_reports_in_effect(void)
{
    json_object *status = exchange(&main_link, request_new("status"));
    bool in_effect = json_get_bool(json_get(status, "nodes", json_type_object), "in_effect");

    json_object_put(status);
    return in_effect;
}

static void reserve_beside_reports(const char *what)
{
    char *path = strdup(path_of("fabric"));
    struct boot boot = {.fabric = fabric_load(&(struct settings){.topology_file = path}, NULL)};
    double samples[ROUNDS], longest_ms = 0;
    pthread_t thread;

    link_close(&main_link);
    daemon_connect(&am, &main_link);
    for (size_t i = 0; i < ROUNDS; i++)
        samples[i] = time_small_reserve();
    double started = wall_ms();
    if (!boot.fabric || pthread_create(&thread, NULL, report_all_nodes, &boot))
        bench_fail("cannot start the nodes");
    while (!boot.is_over || !are_reports_in_effect()) {
        /* This includes the release, so that no stall can fall between two samples. */
        double asked = wall_ms();
        time_small_reserve();
        if (wall_ms() - asked > longest_ms)
            longest_ms = wall_ms() - asked;
    }
    pthread_join(thread, NULL);
    double delay_ms = longest_ms - bench_quantile(samples, ROUNDS, 0.5);
    printf("  %s: %.0f ms; small jobs were delayed by at most %.0f ms, %.2f of a start (target %d "
           "ms)%s; the daemon has %.0f MiB\n",
           what, wall_ms() - started, delay_ms, delay_ms / start_ms, REPORT_TARGET_MS,
           delay_ms > REPORT_TARGET_MS ? ", MISSED" : "", daemon_memory(&am, "VmRSS:"));
    fflush(stdout);
    fabric_free(boot.fabric);
    free(path);
}

static void start(const char *settings)
{
    daemon_prepare(&am, HOSTS);
    am.settings = settings;
}

static void launch(const char *title)
{
    start_ms = daemon_start(&am);
    daemon_connect(&am, &main_link);
    printf("%s: it starts in %.0f ms, with %.0f MiB\n", title, start_ms,
           daemon_memory(&am, "VmRSS:"));
}

static pid_t spawn(const char *program, const char *first, const char *second)
{
    pid_t pid = fork();

    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (chdir(am.directory) == 0)
            execl(program, program, first, second, NULL);
        _exit(1);
    }
    return pid;
}

static void stop(pid_t helper)
{
    link_close(&main_link);
    daemon_remove(&am);
    if (helper > 0 && kill(helper, SIGKILL) == 0)
        waitpid(helper, NULL, 0);
}

static void describe_hosts_to_ufm(void)
{
    char *path = strdup(path_of("fabric"));
    struct fabric *fabric =
        fabric_load(&(struct settings){.topology_file = path}, &(struct error){""});
    struct buffer state = {0};

    buffer_printf(&state, "{\"quirks\":{\"trusting\":true},\"hosts\":{");
    for (uint32_t i = 0; fabric && i < fabric->host_count; i++) {
        buffer_printf(&state, "%s\"%s\":[", i ? "]," : "", fabric->hosts[i].name);
        for (uint32_t rail = 0; rail < fabric->hosts[i].rail_count; rail++)
            buffer_printf(&state, "%s\"0x%016llx\"", rail ? "," : "",
                          (unsigned long long)fabric->adapters[fabric->hosts[i].rails[rail]].guid);
    }
    buffer_printf(&state, "]}}");
    write_file("state.json", buffer_text(&state));
    buffer_free(&state);
    fabric_free(fabric);
    free(path);
}

static unsigned count_lines(const char *name)
{
    FILE *file = fopen(path_of(name), "re");
    unsigned count = 0;

    for (int byte; file && (byte = getc(file)) != EOF;)
        count += byte == '\n';
    if (file)
        fclose(file);
    return count;
}

static void under_ufm(void)
{
    start("driver ufm\nufm_url http://127.0.0.1:36138\nufm_token_file token\nufm_timeout 60\n");
    describe_hosts_to_ufm();
    write_file("token", "token\n");
    write_file("login", "/ufmRestV3 Basic token\n");
    write_file("in_memory", "");
    pid_t standin = spawn("../bin/ufm_standin", ".", "36138");
    launch("Driver ufm, against the stand-in");
    shrink_and_end();
    daemon_kill(&am);
    daemon_start(&am);
    double before_mib = daemon_memory(&am, "VmRSS:");
    unsigned before = count_lines("requests");
    begin();
    unsigned granted = burst();
    finish("200 jobs at once", 0);
    printf("  %u granted, in %u calls to UFM, and with %.0f MiB more\n", granted,
           count_lines("requests") - before, daemon_memory(&am, "VmRSS:") - before_mib);
    stop(standin);
}

static void under_soft(void)
{
    start("driver soft\nsoft_an_addresses 127.0.0.1:36137\nsoft_an_timeout_ms 20000\n"
          "am_key 0x5ca1e\n");
    write_file("an.cfg",
               "address 127.0.0.1:36137\nlog_verbosity 1\nrdma_join no\nam_key 0x5ca1e\n");
    pid_t nodes = spawn("../bin/sharp_an", "-O", "an.cfg");
    launch("Driver soft");
    shrink_and_end();
    stop(nodes);
}

static void with_reports(void)
{
    start(NULL);
    launch("16,384 nodes that report their facts");
    reserve_beside_reports("all reporting at once");
    reserve_beside_reports("all repeating their reports");
    link_close(&main_link);
    daemon_kill(&am);
    launch("With those reports in its state");
    stop(0);
}

/* With the argument "reports", it runs only that part. */
int main(int argc, char **argv)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    with_reports();
    if (argc > 1 && !strcmp(argv[1], "reports"))
        return 0;
    start(NULL);
    launch("16,384 nodes on 8 rails, driver advisory");
    shrink_and_end();
    ask_why();
    reserve_beside_large_jobs();
    release_beside_waiters();
    await_empty_ledger();
    fill_and_change();
    stop(0);
    under_ufm();
    under_soft();
    return 0;
}
