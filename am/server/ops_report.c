/*
 * The operation "report". One report at a time reads the store, on a thread of its own. Trusted
 * callers go first, and a user has one report at most, and a share of that thread's time.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

#include "am/report/period.h"
#include "am/report/trials.h"
#include "am/server/operations.h"
#include "common/clock.h"

struct report {
    struct task task;
    struct server *server;
    struct call *call; /* NULL once the caller has gone */
    uid_t uid;
    bool is_trusted;
    atomic_bool is_unwanted;
    struct period *period; /* from its turn on */
    struct charge_scan scan;
    json_object *reply;
    struct error error;
    int64_t spent_us;
    struct report *prev, *next;
};

struct reports {
    struct worker *reader;
    struct report *running, *waiting;
    struct throttle throttle;
};

static void report_free(struct report *report)
{
    period_free(report->period);
    json_object_put(report->reply);
    free(report);
}

static int add_if_wanted(void *context, const struct charge *charge, struct error *error)
{
    struct report *report = context;

    if (atomic_load_explicit(&report->is_unwanted, memory_order_relaxed))
        return fail(error, "the caller has gone");
    return report->scan.each(report->scan.context, charge, error);
}

static void read_store(struct task *task)
{
    struct report *report = CONTAINER_OF(task, struct report, task);
    const struct archive *archive = report->server->archive;
    int64_t started_ms = clock_steady_ms();
    struct charge_scan scan = report->scan;

    scan.each = add_if_wanted;
    scan.context = report;
    if (archive->scan(archive, &scan, &report->error) == 0) {
        error_format(&report->error, "out of memory");
        report->reply = period_json(report->period);
    }
    report->spent_us += 1000 * (clock_steady_ms() - started_ms);
}

static void answer(struct report *report)
{
    if (!report->reply) {
        call_fail(report->call, "failed", "cannot read the accounts: %s", report->error.text);
        return;
    }
    json_object *status = json_object_new_object();
    trials_put_status(status, report->server->core, report->is_trusted);
    json_object *trial = json_get(status, "last_trial", json_type_object);
    if (trial)
        json_put(report->reply, "last_trial", json_object_get(trial));
    json_object_put(status);
    call_reply(report->call, report->reply);
    report->reply = NULL;
}

static void start_next(struct reports *reports);

static void store_read(struct task *task)
{
    struct report *report = CONTAINER_OF(task, struct report, task);
    struct reports *reports = report->server->reports;

    if (!report->is_trusted)
        throttle_charge(&reports->throttle, report->uid,
                        clock_steady_ms() * 1000 - report->spent_us, report->spent_us);
    reports->running = NULL;
    if (report->call)
        answer(report);
    report_free(report);
    start_next(reports);
}

static int start(struct report *report, struct error *error)
{
    int64_t started_us = clock_thread_us();
    struct viewer viewer;

    if (viewer_init(&viewer, report->server->core, report->uid, report->is_trusted) < 0)
        error_format(error, "out of memory");
    else
        report->period = period_start(&viewer, report->call->request, error);
    viewer_free(&viewer);
    if (!report->is_trusted)
        throttle_charge(&report->server->reports->throttle, report->uid, clock_steady_ms() * 1000,
                        clock_thread_us() - started_us);
    if (!report->period)
        return -1;
    report->scan = period_scan(report->period);
    report->task = (struct task){.work = read_store, .done = store_read};
    report->server->reports->running = report;
    worker_submit(report->server->reports->reader, &report->task);
    return 0;
}

static void start_next(struct reports *reports)
{
    struct error error;

    while (!reports->running && reports->waiting) {
        struct report *report;
        DL_SEARCH_SCALAR(reports->waiting, report, is_trusted, true);
        if (!report)
            report = reports->waiting;
        DL_DELETE(reports->waiting, report);
        if (start(report, &error) == 0)
            return;
        call_fail(report->call, "bad_request", "report: %s", error.text);
        report_free(report);
    }
}

static void caller_gone(struct call *call)
{
    struct reports *reports = call->server->reports;
    struct report *report;

    if (reports->running && reports->running->call == call) {
        reports->running->call = NULL;
        reports->running->is_unwanted = true;
        return;
    }
    DL_SEARCH_SCALAR(reports->waiting, report, call, call);
    if (!report)
        return;
    DL_DELETE(reports->waiting, report);
    report_free(report);
}

static bool has_had_enough(const struct reports *reports, uid_t uid)
{
    const struct report *report;

    if (reports->running && reports->running->uid == uid)
        return true;
    DL_SEARCH_SCALAR(reports->waiting, report, uid, uid);
    return report || !throttle_allows(&reports->throttle, uid, clock_steady_ms() * 1000);
}

int op_report(struct call *call, struct error *error)
{
    struct server *server = call->server;
    bool is_trusted = call->access == ACCESS_TRUSTED;

    if (!server->reports)
        server->reports = calloc(1, sizeof *server->reports);
    struct reports *reports = server->reports;
    if (!reports)
        return fail_memory(error);
    if (!reports->reader)
        reports->reader = worker_start(server->base, 1, error);
    if (!reports->reader)
        return -1;
    if (!is_trusted && has_had_enough(reports, call->uid)) {
        call_fail(call, "busy", "you have asked sharp_am for too many reports; try again shortly");
        return 0;
    }
    struct report *report = malloc(sizeof *report);
    if (!report)
        return fail_memory(error);
    *report =
        (struct report){.server = server, .call = call, .uid = call->uid, .is_trusted = is_trusted};
    call->cancel = caller_gone;
    DL_APPEND(reports->waiting, report);
    start_next(reports);
    return 0;
}

void reports_free(struct server *server)
{
    struct reports *reports = server->reports;

    if (!reports)
        return;
    worker_stop(reports->reader);
    if (reports->running)
        report_free(reports->running);
    free(reports);
    server->reports = NULL;
}
