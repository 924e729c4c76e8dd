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
#include "steer/deadline.h"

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

struct cluster cluster;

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

/* NULL if the node is idle. */
static const struct job *job_on(uint32_t node)
{
    for (uint32_t id = 1; id <= job_count; id++)
        if (!jobs[id].is_over && jobs[id].nodes & 1u << node)
            return &jobs[id];
    return NULL;
}

static struct node_state node_state(uint32_t node)
{
    if (node >= NODE_COUNT)
        return (struct node_state){0};
    return (struct node_state){
        .name = names[node], .weight = 1 + cluster.weights[node], .is_idle = !job_on(node)};
}

static struct job_state job_state(uint32_t id)
{
    const struct job *job = &jobs[id % MAX_JOBS];

    if (job->view.id != id || job->is_over)
        return (struct job_state){0};
    return (struct job_state){.is_pending = !job->nodes,
                              .has_reservation = job->view.reservation,
                              .uid = job->view.uid,
                              .priority = job->view.priority,
                              .tier = job->view.tier,
                              .leader = job->view.leader,
                              .begins = job->begins,
                              .ends = job->ends};
}

static void visit_pending_jobs(bool (*visit)(const struct job_view *job, void *context),
                               void *context)
{
    for (uint32_t id = 1; id <= job_count; id++)
        if (job_state(id).is_pending && !visit(&jobs[id].view, context))
            return;
}

static void visit_reservations(void (*visit)(const struct reservation_view *reservation))
{
    uint32_t room[NODE_COUNT];

    visit(&(struct reservation_view){.id = RESERVATION_ID,
                                     .starts = cluster.reserved_from,
                                     .ends = cluster.reserved_until,
                                     .has_license = cluster.reservation_has_license,
                                     .nodes = list_of(cluster.reserved_nodes, room)});
}

static uint64_t reservations_stamp(void)
{
    static uint64_t stamp;

    return cluster.reserved_nodes ? ++stamp : 0;
}

static void set_begin_time(uint32_t id, time_t begins)
{
    jobs[id].begins = begins;
}

static void show(uint32_t id, const char *why)
{
    snprintf(jobs[id].why, sizeof jobs[id].why, "%s", why);
}

static bool cancel(const char *job)
{
    jobs[strtoul(job, NULL, 10)].is_cancelled = true;
    return true;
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

void set_limit(const char *name, int64_t value)
{
    json_object *request = request_new("set_tenant");
    json_object *changes = json_object_new_object();

    json_put_int(changes, name, value);
    json_put(request, "changes", changes);
    json_object *reply = call(request);
    assert_non_null(reply);
    json_object_put(reply);
}

void set_drain(const char *place, const char *reason)
{
    json_object *request = request_new(reason ? "drain" : "resume");

    json_put_text(request, "place", place);
    json_put_text(request, "reason", reason);
    json_object *reply = call(request);
    assert_true(json_get_bool(reply, "ok"));
    json_object_put(reply);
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

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

void restart_daemon(bool keeps_state)
{
    char state[64];

    signal_daemon(SIGKILL);
    waitpid(daemon_pid, NULL, 0);
    snprintf(state, sizeof state, "%s/state", directory);
    if (!keeps_state)
        assert_int_equal(nftw(state, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    start_daemon();
    if (keeps_state)
        introduce_cluster();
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

static json_object *agree(int64_t start)
{
    json_object *request = request_new("agree");

    json_put_text(request, "cluster", "unit");
    json_put_int(request, "start", start);
    json_object *reply = call(request);
    assert_non_null(reply);
    return reply;
}

void introduce_cluster(void)
{
    json_object *reply = agree(0);

    json_object_put(agree(json_get_int(reply, "start", 0)));
    json_object_put(reply);
}

int rig_up(void **state)
{
    const struct slurm_calls calls = {.node_state = node_state,
                                      .job_state = job_state,
                                      .visit_pending_jobs = visit_pending_jobs,
                                      .visit_reservations = visit_reservations,
                                      .reservations_stamp = reservations_stamp,
                                      .set_begin_time = set_begin_time,
                                      .show_waiting = show,
                                      .show_refusal = show,
                                      .ask_for_pass = ask_for_pass,
                                      .log = log_line,
                                      .cancel = cancel};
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
    cluster = (struct cluster){0};
    set_limit("max_jobs", 0);
    /* The plugin is up to date when it sees all switches free, and no limit of one job. */
    struct job *first = submit("wait", 16, 1), *second = submit("wait", 2, 1);
    WAIT_FOR(is_steered(first) && try_now(first, ALL_NODES));
    start(first, 0x0003);
    WAIT_FOR(try_now(second, ALL_NODES));
    end(first);
    end(second);
    WAIT_FOR(!daemon_says("jobs", "\"granted\""));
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
    job->begins = job->view.submitted;
    if (words) {
        snprintf(job->words, sizeof job->words, "SHARP=%s", words);
        job->control[job->view.control_count++] = job->words;
    }
    return job;
}

/*
 * Slurm's own plugin in miniature. It gives whole nodes: idle ones by weight, then those of victims
 * in their order, and for a plan those that come free first.
 */
struct stock {
    struct selector selector;
    struct job *job;
    bool has_choice;
    uint32_t chosen;
    uint32_t candidates[NODE_COUNT], usable[NODE_COUNT], room[NODE_COUNT], preemptable[NODE_COUNT];
};

#define NOT_TO_BE_HAD INT64_MAX
#define FIRST_VICTIM 1000

static int64_t cost_of(uint32_t node, enum select_mode mode, struct job_list victims)
{
    const struct job *user = job_on(node);

    if (!user || mode == SELECT_IF_IDLE)
        return (int64_t)cluster.weights[node];
    for (uint32_t i = 0; i < victims.count; i++)
        if (victims.ids[i] == user->view.id)
            return FIRST_VICTIM + i;
    return mode == SELECT_PLANNED ? user->ends : NOT_TO_BE_HAD;
}

static void preempt_too(struct selector *self, uint32_t id)
{
    struct job *job = ((struct stock *)self)->job;

    for (uint32_t i = 0; i < job->victim_count; i++)
        if (job->victims[i] == id)
            return;
    job->victims[job->victim_count++] = id;
}

static bool take_cheapest(struct stock *stock, enum select_mode mode, const struct offer *offer)
{
    int64_t least = NOT_TO_BE_HAD;
    uint32_t best = 0;

    for (uint32_t node = 0; node < NODE_COUNT; node++) {
        int64_t cost = cost_of(node, mode, offer->victims);
        if (mask_of(offer->nodes) & ~stock->chosen & 1u << node && cost < least) {
            least = cost;
            best = node;
        }
    }
    if (least == NOT_TO_BE_HAD)
        return false;
    stock->chosen |= 1u << best;
    if (least > FIRST_VICTIM + NODE_COUNT)
        stock->job->planned_start = least;
    else if (least >= FIRST_VICTIM)
        preempt_too(&stock->selector, job_on(best)->view.id);
    return true;
}

static bool select_nodes(struct selector *self, enum select_mode mode, const struct offer *offer,
                         struct choice *choice)
{
    struct stock *stock = (struct stock *)self;
    struct job *job = stock->job;
    const struct offer own = {.nodes = self->candidates, .victims = self->preemptable};
    /* As with Slurm, a narrow offer takes less time. */
    int64_t busy_until = thread_time_us() + cluster.select_cost_us / (offer ? 4 : 1);
    uint32_t count = 0;

    while (thread_time_us() < busy_until)
        continue;
    offer = offer ? offer : &own;
    stock->chosen = job->victim_count = 0;
    job->planned_start = time(NULL);
    while (count < (offer->count ? offer->count : job->view.wanted) &&
           take_cheapest(stock, mode, offer))
        count++;
    stock->has_choice = count >= (offer->count ? offer->count : job->view.fewest);
    *choice = (struct choice){.nodes = list_of(stock->chosen, stock->room),
                              .victims = {.ids = job->victims, .count = job->victim_count},
                              .start = job->planned_start};
    return stock->has_choice;
}

static struct node_list list_usable(struct selector *self)
{
    return list_of(ALL_NODES, ((struct stock *)self)->usable);
}

static void set_plan(struct selector *self, struct node_list nodes, time_t start)
{
    struct stock *stock = (struct stock *)self;

    stock->has_choice = true;
    stock->chosen = mask_of(nodes);
    stock->job->planned_start = start;
}

static uint32_t decide(struct job *job, enum select_mode mode, uint32_t candidates)
{
    struct stock stock = {.selector = {.is_backfill = true,
                                       .keeps_plan = true,
                                       .select = select_nodes,
                                       .list_usable = list_usable,
                                       .preempt_too = preempt_too,
                                       .set_plan = set_plan},
                          .job = job};
    struct job_list *preemptable = &stock.selector.preemptable;
    int64_t started_us = thread_time_us();
    bool stands = true;

    stock.selector.candidates = list_of(candidates, stock.candidates);
    preemptable->ids = stock.preemptable;
    for (uint32_t id = 1; id <= job_count; id++)
        if (jobs[id].is_preemptable && !jobs[id].is_over)
            preemptable->ids[preemptable->count++] = id;
    if (steering_concerns(&job->view, mode))
        stands = steering_decide(&job->view, mode, &stock.selector);
    else
        select_nodes(&stock.selector, mode, NULL, &(struct choice){0});
    cluster.last_call_us = thread_time_us() - started_us - cluster.select_cost_us;
    return stands && stock.has_choice ? stock.chosen : 0;
}

bool is_steered(const struct job *job)
{
    return steering_concerns(&job->view, SELECT_NOW);
}

uint32_t try_now(struct job *job, uint32_t candidates)
{
    return decide(job, SELECT_NOW, candidates);
}

uint32_t plan(struct job *job, uint32_t candidates)
{
    return decide(job, SELECT_PLANNED, candidates);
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
