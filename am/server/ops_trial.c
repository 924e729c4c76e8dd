/* The operations that take a trial's result, and the faults that a job's log shows. */
#include <string.h>

#include "am/core/trials.h"
#include "am/server/operations.h"
#include "common/buffer.h"
#include "common/clock.h"

enum {
    MAX_HOSTS_TEXT = 4096,
    MAX_PLACE_TEXT = 256,
    MAX_WORD = 32,
    MAX_WORKING = 16384,
    MAX_SPEEDUP_PERCENT = 1000000,
};

static int read_places(json_object *request, const char *key, size_t limit, struct strlist *places,
                       struct error *error)
{
    if (json_read_texts(request, key, places, error) < 0)
        return -1;
    if (places->count > limit)
        return fail(error, "\"%s\" may name at most %zu places", key, limit);
    for (size_t i = 0; i < places->count; i++) {
        if (strlen(places->items[i]) > MAX_PLACE_TEXT)
            return fail(error, "a place has at most %d bytes", MAX_PLACE_TEXT);
        text_make_printable(places->items[i]);
    }
    return 0;
}

/* Replies with the places that now have an alert, and with why the first other one has none. */
static void report_each(struct call *call, struct fault_report *report,
                        const struct strlist *places)
{
    json_object *reply = json_object_new_object();
    json_object *accepted = json_object_new_array();
    struct error error;

    for (size_t i = 0; i < places->count; i++) {
        report->place = places->items[i];
        if (core_report_fault(call->server->core, report, &error) == 0)
            json_push(accepted, json_new_text(report->place));
        else if (!json_get_text(reply, "declined", NULL))
            json_put_text(reply, "declined", error.text);
    }
    json_put(reply, "accepted", accepted);
    call_reply(call, reply);
}

int op_report_faults(struct call *call, struct error *error)
{
    struct fault_report report = {.uid = call->uid, .is_trusted = call->access == ACCESS_TRUSTED};
    struct throttle *throttle = &call->server->throttle;
    int64_t now = clock_steady_ms() * 1000;
    int64_t started = clock_thread_us();
    struct strlist places = {0};
    int result = -1;

    if (!report.is_trusted && !throttle_allows(throttle, report.uid, now)) {
        call_fail(call, "busy", "you have sent sharp_am too many reports; try again shortly");
        return 0;
    }
    if (request_read_name(call->request, "job", &report.job.id, error) < 0 ||
        json_read_text(call->request, "cluster", JOB_MAX_NAME, &report.job.cluster, error) < 0 ||
        read_places(call->request, "places", MAX_FAULTS_OF_USER, &places, error) < 0)
        goto out;
    report.is_trial = report.is_trusted && json_get_bool(call->request, "trial");
    report_each(call, &report, &places);
    if (!report.is_trusted)
        throttle_charge(throttle, report.uid, now, clock_thread_us() - started);
    result = 0;
out:
    strlist_free(&places);
    return result;
}

/* Returns the members that are kept, or NULL. */
static json_object *read_trial(json_object *request, struct error *error)
{
    static const char *const numbers[] = {"ranks", "best_size", "pays_from"};
    const char *hosts, *verdict, *manager;
    int64_t percent = 0;

    if (request_require_text(request, "hosts", MAX_HOSTS_TEXT, &hosts, error) < 0 ||
        request_require_text(request, "verdict", MAX_WORD, &verdict, error) < 0 ||
        request_require_text(request, "manager", MAX_WORD, &manager, error) < 0 ||
        json_read_int(request, "best_speedup_percent", 1, MAX_SPEEDUP_PERCENT, &percent, error) < 0)
        return NULL;
    json_object *trial = json_object_new_object();
    json_put_text(trial, "hosts", hosts);
    json_put_text(trial, "verdict", verdict);
    json_put_text(trial, "manager", manager);
    if (percent)
        json_put_int(trial, "best_speedup_percent", percent);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        int64_t number = 0;
        if (json_read_int(request, numbers[i], 1, INT64_MAX, &number, error) < 0) {
            json_object_put(trial);
            return NULL;
        }
        if (number)
            json_put_int(trial, numbers[i], number);
    }
    error_format(error, "out of memory");
    return trial;
}

int op_set_trial(struct call *call, struct error *error)
{
    struct core *core = call->server->core;
    struct strlist working = {0};
    int result = -1;

    if (read_places(call->request, "working", MAX_WORKING, &working, error) < 0)
        goto out;
    json_object *trial = read_trial(call->request, error);
    if (!trial || core_set_trial(core, trial, error) < 0)
        goto out;
    for (size_t i = 0; i < working.count; i++)
        core_clear_fault(core, working.items[i]);
    call_reply_when_saved(call);
    result = 0;
out:
    strlist_free(&working);
    return result;
}
