#include "am/report/telemetry_file.h"

#include <stdlib.h>
#include <string.h>

#include "am/loop/timer.h"
#include "am/loop/worker.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/whole_file.h"

enum {
    TICK_MS = 1000,   /* the settings may change at any time, so they are looked at this often */
    FILE_MODE = 0640, /* it names every tenant */
};

struct telemetry {
    const struct reporter *reporter;
    struct event_base *base;
    struct event *timer;
    struct worker *writer;
    int64_t attempted_ms, written_time;
    struct error failure; /* of the last write; empty if that worked */
    /* While there is a text, these are the writer's. */
    struct task task;
    char *path, *text;
    struct error write_error;
};

static void note_outcome(struct telemetry *telemetry, const struct error *outcome)
{
    if (*outcome->text && strcmp(outcome->text, telemetry->failure.text))
        log_warning("telemetry: %s", outcome->text);
    else if (!*outcome->text && *telemetry->failure.text)
        log_info("the telemetry file is written again");
    if (!*outcome->text)
        telemetry->written_time = clock_wall_us() / 1000000;
    telemetry->failure = *outcome;
}

static void write_file(struct task *task)
{
    struct telemetry *telemetry = CONTAINER_OF(task, struct telemetry, task);

    *telemetry->write_error.text = '\0';
    whole_file_write(telemetry->path, telemetry->text, strlen(telemetry->text), FILE_MODE,
                     &telemetry->write_error);
}

static void file_written(struct task *task)
{
    struct telemetry *telemetry = CONTAINER_OF(task, struct telemetry, task);

    note_outcome(telemetry, &telemetry->write_error);
    free(telemetry->text);
    telemetry->text = NULL;
}

static char *snapshot_line(const struct reporter *reporter)
{
    json_object *snapshot = report_telemetry(reporter);
    const char *text = json_text(snapshot);
    char *line;

    if (!text || asprintf(&line, "%s\n", text) < 0)
        line = NULL;
    json_object_put(snapshot);
    return line;
}

static int start_write(struct telemetry *telemetry, const char *path, struct error *error)
{
    free(telemetry->path);
    if (!(telemetry->path = strdup(path)))
        return fail_memory(error);
    if (!telemetry->writer && !(telemetry->writer = worker_start(telemetry->base, 1, error)))
        return -1;
    if (!(telemetry->text = snapshot_line(telemetry->reporter)))
        return fail_memory(error);
    telemetry->task = (struct task){.work = write_file, .done = file_written};
    worker_submit(telemetry->writer, &telemetry->task);
    return 0;
}

static bool is_on(const struct am_settings *settings)
{
    return settings->telemetry_interval && settings->telemetry_file_path;
}

static void tick(evutil_socket_t fd, short events, void *argument)
{
    struct telemetry *telemetry = argument;
    const struct am_settings *settings = core_am_settings(telemetry->reporter->core);
    int64_t now = clock_steady_ms();
    struct error error;

    (void)fd;
    (void)events;
    if (!is_on(settings))
        return;
    bool same_file = telemetry->path && !strcmp(telemetry->path, settings->telemetry_file_path);
    if (same_file &&
        now + TICK_MS / 2 < telemetry->attempted_ms + settings->telemetry_interval * 1000)
        return;
    if (telemetry->text) {
        if (same_file)
            note_outcome(telemetry, &(struct error){"the disk has not finished the last write"});
        return;
    }
    telemetry->attempted_ms = now;
    if (start_write(telemetry, settings->telemetry_file_path, &error) < 0)
        note_outcome(telemetry, &error);
}

void telemetry_add_status(const struct telemetry *telemetry, json_object *status)
{
    const struct am_settings *settings = core_am_settings(telemetry->reporter->core);

    if (!is_on(settings))
        return;
    json_object *report = json_object_new_object();
    json_put_text(report, "file", settings->telemetry_file_path);
    if (telemetry->written_time)
        json_put_int(report, "written", telemetry->written_time);
    json_put_text(report, "error", *telemetry->failure.text ? telemetry->failure.text : NULL);
    json_put(status, "telemetry", report);
}

struct telemetry *telemetry_start(struct event_base *base, const struct reporter *reporter,
                                  struct error *error)
{
    struct telemetry *telemetry = calloc(1, sizeof *telemetry);
    struct timeval period = timeval_of_ms(TICK_MS);

    if (!telemetry || !(telemetry->timer = event_new(base, -1, EV_PERSIST, tick, telemetry)) ||
        event_add(telemetry->timer, &period) < 0) {
        telemetry_stop(telemetry);
        error_format(error, "out of memory");
        return NULL;
    }
    telemetry->base = base;
    telemetry->reporter = reporter;
    event_active(telemetry->timer, EV_TIMEOUT, 0);
    return telemetry;
}

void telemetry_stop(struct telemetry *telemetry)
{
    if (!telemetry)
        return;
    worker_stop(telemetry->writer);
    if (telemetry->timer)
        event_free(telemetry->timer);
    free(telemetry->path);
    free(telemetry->text);
    free(telemetry);
}
