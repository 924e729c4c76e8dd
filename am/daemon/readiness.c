#include "am/daemon/readiness.h"

#include <string.h>
#include <sys/stat.h>

#include "am/daemon/unit.h"
#include "am/driver/driver.h"
#include "am/loop/timer.h"
#include "am/rest/rest.h"
#include "common/clock.h"
#include "common/directory.h"
#include "model/fabric/partitions_conf.h"

enum {
    LOOK_MS = 500,
    AFTER_FAILURE_MS = 5000,
    /* Rare, since a discovery loads the fabric. Changed files are read at once. */
    AFTER_SUCCESS_MS = 60000,
};

/* As path_writable, once the unit has made its directories. */
static int writable_at_start(const char *path, bool is_directory)
{
    if (unit_will_create(path))
        return 0;
    return path_writable(path, is_directory);
}

static int check_paths(const struct am_settings *settings, struct error *error)
{
    int problem;

    if (settings->log_file && (problem = writable_at_start(settings->log_file, false)))
        return fail(error, "cannot write the log %s: %s", settings->log_file, strerror(problem));
    if (!settings->persistent_dir)
        return fail(error, "persistent_dir is not set");
    if ((problem = writable_at_start(settings->persistent_dir, true)))
        return fail(error, "cannot use persistent_dir %s: %s", settings->persistent_dir,
                    strerror(problem));
    return 0;
}

struct live *readiness_check(const struct am_settings *settings, struct error *error)
{
    struct live *live = live_open(settings, error);
    struct pkey_table pkeys = {0};
    bool valid = live && allocator_check_settings(&settings->model, error) == 0 &&
                 driver_check(settings, error) == 0 &&
                 tenancy_check_settings(&settings->model, error) == 0 &&
                 (pkey_source_of(&settings->model) != PKEYS_FROM_FILE ||
                  partitions_load(settings->model.partitions_file, &pkeys, error) == 0) &&
                 live_check(settings, error) == 0 && rest_check(settings, error) == 0 &&
                 check_paths(settings, error) == 0;

    pkey_table_free(&pkeys);
    if (valid)
        return live;
    live_close(live);
    return NULL;
}

struct outline *readiness_outline(const struct am_settings *settings, const struct live *live)
{
    return outline_of(live_fabric(live), !settings->model.topology_file);
}

static bool names_an_input(const struct setting *setting)
{
    const char *ending = strrchr(setting->name, '_');

    return ending && !strcmp(ending, "_file") && strcmp(setting->name, "log_file");
}

/* Changes when one of the files that the daemon reads does. */
static uint64_t stamp_inputs(const struct am_settings *settings)
{
    uint64_t stamp = 0;

    for (size_t i = 0; i < am_settings_table.count; i++) {
        const struct setting *setting = &am_settings_table.rows[i];
        struct stat file = {0};
        if (!names_an_input(setting))
            continue;
        const char *path = *(char *const *)((const char *)settings + setting->offset);
        if (!path || stat(path, &file) < 0)
            continue;
        const uint64_t facts[] = {file.st_ino, (uint64_t)file.st_size,
                                  (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec};
        for (size_t j = 0; j < COUNT_OF(facts); j++)
            stamp = (stamp ^ facts[j]) * 0x100000001b3 + 1;
    }
    return stamp;
}

static void prove(struct task *task)
{
    struct prover *prover = CONTAINER_OF(task, struct prover, task);
    uint64_t stamp = stamp_inputs(prover->settings);
    struct outline *outline = NULL;
    struct error problem;

    if (stamp == prover->stamp && clock_steady_ms() < prover->due_ms)
        return;
    prover->stamp = stamp;
    struct live *live = readiness_check(prover->settings, &problem);
    if (live) {
        outline = readiness_outline(prover->settings, live);
        error_format(&problem, "out of memory");
    }
    live_close(live);
    prover->due_ms = clock_steady_ms() + AFTER_FAILURE_MS;
    if (outline)
        prover->due_ms = clock_steady_ms() + AFTER_SUCCESS_MS;
    election_set_proof(prover->election, outline, &problem);
}

static void proved(struct task *task)
{
    struct timeval delay = timeval_of_ms(LOOK_MS);

    evtimer_add(CONTAINER_OF(task, struct prover, task)->timer, &delay);
}

static void begin_proof(evutil_socket_t fd, short events, void *argument)
{
    struct prover *prover = argument;

    (void)fd;
    (void)events;
    prover->task = (struct task){.work = prove, .done = proved};
    worker_submit(prover->worker, &prover->task);
}

int prover_start(struct prover *prover, struct event_base *base, const struct am_settings *settings,
                 struct election *election, struct error *error)
{
    *prover = (struct prover){.settings = settings, .election = election};
    if (!(prover->timer = evtimer_new(base, begin_proof, prover)))
        return fail_memory(error);
    if (!(prover->worker = worker_start(base, 1, error)))
        return -1;
    begin_proof(-1, 0, prover);
    return 0;
}

void prover_stop(struct prover *prover)
{
    worker_stop(prover->worker);
    if (prover->timer)
        event_free(prover->timer);
}
