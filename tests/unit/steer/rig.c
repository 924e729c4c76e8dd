#include "tests/unit/steer/rig.h"

#include <ftw.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/site_file.h"
#include "common/whole_file.h"
#include "common/wire/client.h"
#include "model/fabric/generate.h"

enum {
    MAX_JOBS = 1024
};

static char directory[] = "/tmp/test-steer-XXXXXX";
static char socket_path[64], site_path[64], names[NODE_COUNT][8];
static pid_t daemon_pid;
static struct job jobs[MAX_JOBS];
static uint32_t job_count;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer log_text;

static const char *node_name(uint32_t node, const char **host_name)
{
    *host_name = NULL;
    return node < NODE_COUNT ? names[node] : NULL;
}

static struct job_state job_state(uint32_t id)
{
    const struct job *job = &jobs[id % MAX_JOBS];

    if (job->view.id != id || job->is_over)
        return (struct job_state){0};
    return (struct job_state){
        .is_pending = !job->nodes, .priority = job->view.priority, .ends = job->ends};
}

static void ask_for_pass(void)
{
}

static void log_line(const char *line)
{
    pthread_mutex_lock(&log_lock);
    buffer_printf(&log_text, "%s\n", line);
    pthread_mutex_unlock(&log_lock);
}

bool log_has(const char *text)
{
    pthread_mutex_lock(&log_lock);
    bool has = strstr(buffer_text(&log_text), text) != NULL;
    pthread_mutex_unlock(&log_lock);
    return has;
}

static json_object *call(json_object *request)
{
    const struct client client = {.address = socket_path, .silence_ms = 5000};

    return client_call(&client, request, 5000, NULL);
}

bool daemon_says(const char *operation, const char *text)
{
    json_object *reply = call(request_new(operation));
    bool says = reply && strstr(json_text(reply), text);

    json_object_put(reply);
    return says;
}

bool is_granted(const struct job *job)
{
    json_object *request = request_new("verdict");
    char id[16];

    snprintf(id, sizeof id, "%u", job->view.id);
    json_put_text(request, "cluster", "unit");
    json_put_text(request, "job", id);
    json_object *reply = call(request);
    bool granted = json_has_text(reply, "status", "granted");
    json_object_put(reply);
    return granted;
}

static void start_daemon(void)
{
    char program[PATH_MAX];

    assert_non_null(realpath("bin/sharp_am", program));
    daemon_pid = fork();
    if (daemon_pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (chdir(directory) == 0)
            execl(program, "sharp_am", "-O", "/dev/null", "--topology_file", "fabric",
                  "--persistent_dir", "state", "--unix_socket", socket_path, "--smx_sock_port", "0",
                  "--log_file", "log", NULL);
        _exit(1);
    }
    WAIT_FOR(daemon_says("status", "version"));
}

void signal_daemon(int signal)
{
    assert_int_equal(kill(daemon_pid, signal), 0);
}

void restart_daemon(void)
{
    signal_daemon(SIGKILL);
    waitpid(daemon_pid, NULL, 0);
    start_daemon();
}

static void write_file(const char *path, const char *text)
{
    assert_int_equal(whole_file_write(path, text, strlen(text), 0600, NULL), 0);
}

void write_site_file(const char *more_lines)
{
    char text[512];

    snprintf(text, sizeof text, "am_address %s\n%s", socket_path, more_lines);
    write_file(site_path, text);
}

/* The daemon counts a cluster as known once its watcher has sent the accounts. */
static void introduce_cluster(void)
{
    json_object *request = request_new("set_accounts");

    json_put_text(request, "cluster", "unit");
    json_put(request, "accounts", json_object_new_object());
    json_object *reply = call(request);
    assert_non_null(reply);
    json_object_put(reply);
}

int rig_up(void **state)
{
    const struct slurm_calls calls = {.node_name = node_name,
                                      .job_state = job_state,
                                      .ask_for_pass = ask_for_pass,
                                      .log = log_line};
    const struct blueprint blueprint = {
        .shape = SHAPE_FAT_TREE, .device_id = DEVICE_QUANTUM, .hosts = 16, .spines = 1};
    char *fabric = fabric_generate_text(&blueprint, NULL);
    char path[64];

    (void)state;
    assert_non_null(mkdtemp(directory));
    snprintf(socket_path, sizeof socket_path, "%s/am.sock", directory);
    snprintf(site_path, sizeof site_path, "%s/sharp_slurm.conf", directory);
    snprintf(path, sizeof path, "%s/fabric", directory);
    write_file(path, fabric);
    free(fabric);
    for (unsigned i = 0; i < 16; i++)
        snprintf(names[i], sizeof names[i], "n%u", i + 1);
    strcpy(names[16], "e1");
    write_site_file("");
    setenv(SITE_PATH_VARIABLE, site_path, 1);
    start_daemon();
    introduce_cluster();
    steering_start(&calls, "unit", "0.0.0", false);
    return end_all_jobs(state);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

int rig_down(void **state)
{
    (void)state;
    signal_daemon(SIGKILL);
    waitpid(daemon_pid, NULL, 0);
    return nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int end_all_jobs(void **state)
{
    (void)state;
    for (uint32_t id = 1; id <= job_count; id++)
        if (!jobs[id].is_over)
            end(&jobs[id]);
    WAIT_FOR(!daemon_says("jobs", "\"granted\""));
    struct job *whole_fabric = submit("preferred", 16, 1);
    WAIT_FOR(place(whole_fabric, ALL_NODES));
    whole_fabric->is_over = true;
    return 0;
}

struct job *submit(const char *words, uint32_t node_count, time_t minutes)
{
    assert_true(++job_count < MAX_JOBS);
    struct job *job = &jobs[job_count];

    job->view = (struct job_view){.id = job_count,
                                  .uid = getuid(),
                                  .priority = 1,
                                  .control = job->control,
                                  .account = "physics",
                                  .partition = "main",
                                  .submitted = time(NULL),
                                  .length = 60 * minutes,
                                  .fewest = node_count,
                                  .wanted = node_count};
    if (words) {
        snprintf(job->words, sizeof job->words, "SHARP=%s", words);
        job->control[job->view.control_count++] = job->words;
    }
    return job;
}

static struct node_list list_of(uint32_t mask, uint32_t room[NODE_COUNT])
{
    struct node_list list = {.nodes = room};

    for (uint32_t node = 0; node < NODE_COUNT; node++)
        if (mask & 1u << node)
            room[list.count++] = node;
    return list;
}

static uint32_t mask_of(struct node_list list)
{
    uint32_t mask = 0;

    for (uint32_t i = 0; i < list.count; i++)
        mask |= 1u << list.nodes[i];
    return mask;
}

/* 0 if the node is idle. */
static time_t busy_until(uint32_t node)
{
    for (uint32_t id = 1; id <= job_count; id++)
        if (!jobs[id].is_over && jobs[id].nodes & 1u << node)
            return jobs[id].ends;
    return 0;
}

/* Slurm's own plugin in miniature: whole nodes, and the lowest of those that are free first. */
struct stock {
    struct selector selector;
    const struct job *job;
    bool may_be_later;
    uint32_t chosen, room[NODE_COUNT];
};

static bool select_nodes(struct selector *self, struct node_list offer, struct node_list *chosen,
                         time_t *start)
{
    struct stock *stock = (struct stock *)self;
    uint32_t left = mask_of(offer);

    stock->chosen = 0;
    *start = time(NULL);
    for (uint32_t count = 0; count < stock->job->view.wanted; count++) {
        uint32_t best = NODE_COUNT;
        for (uint32_t node = 0; node < NODE_COUNT; node++)
            if (left & 1u << node && (best == NODE_COUNT || busy_until(node) < busy_until(best)))
                best = node;
        if (best == NODE_COUNT || (busy_until(best) && !stock->may_be_later))
            return false;
        if (busy_until(best))
            *start = busy_until(best);
        left &= ~(1u << best);
        stock->chosen |= 1u << best;
    }
    *chosen = list_of(stock->chosen, stock->room);
    return true;
}

uint32_t place(struct job *job, uint32_t candidates)
{
    struct stock stock = {.selector.select = select_nodes, .job = job};
    uint32_t room[NODE_COUNT];

    if (!steering_place(&job->view, list_of(candidates, room), true, &stock.selector))
        return 0;
    return stock.chosen;
}

bool is_held_back(struct job *job, uint32_t chosen, const struct job *victim)
{
    struct stock stock = {.selector.select = select_nodes, .job = job, .may_be_later = true};
    uint32_t room[NODE_COUNT], usable[NODE_COUNT], victim_id = victim ? victim->view.id : 0;
    struct node_list victims = {.nodes = &victim_id, .count = victim != NULL};

    return steering_holds_back(&job->view, list_of(chosen, room), victims,
                               list_of(ALL_NODES, usable), &stock.selector, job->why,
                               sizeof job->why);
}

enum plan_result plan(struct job *job, uint32_t candidates, uint32_t *planned, time_t *start)
{
    struct stock stock = {.selector.select = select_nodes, .job = job, .may_be_later = true};
    uint32_t room[NODE_COUNT], planned_room[NODE_COUNT];
    struct node_list nodes = {.nodes = planned_room};
    enum plan_result result =
        steering_plan(&job->view, list_of(candidates, room), true, &stock.selector, &nodes, start,
                      job->why, sizeof job->why);

    *planned = mask_of(nodes);
    return result;
}

void start(struct job *job, uint32_t nodes)
{
    uint32_t room[NODE_COUNT];

    job->nodes = nodes;
    job->ends = time(NULL) + job->view.length;
    steering_job_started(&job->view, list_of(nodes, room), job->ends);
}

void end(struct job *job)
{
    job->is_over = true;
    if (job->nodes)
        steering_job_ended(&job->view, false);
}

struct job *hold(uint32_t nodes, time_t minutes)
{
    struct job *job = submit("required", (uint32_t)__builtin_popcount(nodes), minutes);

    start(job, nodes);
    WAIT_FOR(is_granted(job));
    return job;
}
