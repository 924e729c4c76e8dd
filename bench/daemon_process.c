#include "bench/daemon_process.h"

#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/bench.h"
#include "common/clock.h"
#include "common/whole_file.h"
#include "model/fabric/generate.h"

enum {
    TIMEOUT_MS = 30000,
    LARGEST_SUPERPOD = 2048,
};

double wall_ms(void)
{
    return (double)clock_wall_us() / 1000;
}

void daemon_prepare(struct daemon_process *daemon, unsigned hosts)
{
    struct error error;
    char path[128];
    enum fabric_shape shape = hosts > LARGEST_SUPERPOD ? SHAPE_FAT_TREE : SHAPE_SUPERPOD;
    char *text = fabric_generate_text(
        &(struct blueprint){.shape = shape, .hosts = hosts, .rails = 8}, &error);

    *daemon = (struct daemon_process){
        .directory = "bench-XXXXXX", .hosts = hosts, .history_size = "10000"};
    if (!text || !mkdtemp(daemon->directory))
        bench_fail(text ? "cannot make a directory here" : error.text);
    snprintf(daemon->socket, sizeof daemon->socket, "%s/am.sock", daemon->directory);
    snprintf(path, sizeof path, "%s/fabric", daemon->directory);
    FILE *file = fopen(path, "we");
    if (!file || fputs(text, file) < 0 || fclose(file))
        bench_fail("cannot write the fabric");
    free(text);
}

json_object *exchange(struct link *link, json_object *request)
{
    struct error error;
    json_object *reply =
        link_send(link, request, &error) < 0 ? NULL : link_receive(link, TIMEOUT_MS, &error);

    if (!reply || reply_check(reply, &error) < 0)
        bench_fail(error.text);
    json_object_put(request);
    return reply;
}

double daemon_start(struct daemon_process *daemon)
{
    double started = wall_ms();
    struct link link;

    if ((daemon->pid = fork()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        const char *settings = daemon->settings ? daemon->settings : "";
        if (chdir(daemon->directory) == 0 &&
            whole_file_write("settings", settings, strlen(settings), 0600, NULL) == 0)
            execl("../bin/sharp_am", "sharp_am", "-O", "settings", "--topology_file", "fabric",
                  "--persistent_dir", "state", "--unix_socket", "./am.sock", "--smx_sock_port", "0",
                  "--log_file", "log", "--history_size", daemon->history_size, NULL);
        _exit(1);
    }
    while (link_open(&link, daemon->socket, TIMEOUT_MS, NULL) < 0) {
        if (daemon->pid < 0 || waitpid(daemon->pid, NULL, WNOHANG))
            bench_fail("sharp_am did not start; run this in the build directory");
        clock_sleep_ms(1);
    }
    json_object_put(exchange(&link, request_new("status")));
    link_close(&link);
    return wall_ms() - started;
}

void daemon_kill(struct daemon_process *daemon)
{
    kill(daemon->pid, SIGKILL);
    waitpid(daemon->pid, NULL, 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

void daemon_remove(struct daemon_process *daemon)
{
    daemon_kill(daemon);
    nftw(daemon->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

double daemon_memory(const struct daemon_process *daemon, const char *field)
{
    char line[256];
    double kib = 0;

    snprintf(line, sizeof line, "/proc/%d/status", daemon->pid);
    FILE *file = fopen(line, "re");
    if (!file)
        bench_fail("sharp_am has died");
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, field, strlen(field)))
            kib = strtod(line + strlen(field), NULL);
    fclose(file);
    return kib / 1024;
}

void daemon_connect(const struct daemon_process *daemon, struct link *link)
{
    struct error error;

    if (link_open(link, daemon->socket, TIMEOUT_MS, &error) < 0)
        bench_fail(error.text);
}

void reserve_pair(struct link *link, long job, unsigned pair)
{
    json_object *request = request_new("reserve");
    char text[48];

    json_put_text(request, "cluster", "bench");
    snprintf(text, sizeof text, "%ld", job);
    json_put_text(request, "job", text);
    snprintf(text, sizeof text, "n[%u-%u]", 2 * pair + 1, 2 * pair + 2);
    json_put_text(request, "hosts", text);
    json_put_text(request, "user", "user");
    json_put_int(request, "uid", 1000);
    json_put_int(request, "stamp", clock_wall_us());
    json_object *reply = exchange(link, request);
    if (!json_has_text(reply, "status", "granted"))
        bench_fail(json_text(reply));
    json_object_put(reply);
}

void release_job(struct link *link, long job)
{
    char id[24];

    snprintf(id, sizeof id, "%ld", job);
    json_object_put(exchange(link, release_request("bench", id, clock_wall_us(), "the job ended")));
}
