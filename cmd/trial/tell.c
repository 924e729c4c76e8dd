#include "cmd/trial/tell.h"

#include <stdio.h>
#include <string.h>

#include "cmd/trial/judge.h"
#include "common/buffer.h"
#include "common/remedy.h"

enum {
    /* The daemon takes no more in one request. */
    MAX_FAULTS_TOLD = 32,
    MAX_WORKING_TOLD = 16384,
    MAX_HOSTS_TOLD = 4096,
    SAVE_TIMEOUT_MS = 30000,
};

static json_object *list_faults(json_object *report)
{
    json_object *refused = json_get(report, "refused", json_type_array);
    json_object *places = json_object_new_array();
    char place[PLACE_TEXT_SIZE];

    if (json_has_text(report, "manager", "absent"))
        json_push(places, json_new_text(PLACE_ALL));
    for (size_t i = 0; i < json_length(refused) && json_length(places) < MAX_FAULTS_TOLD; i++) {
        json_object *entry = json_object_array_get_idx(refused, i);
        const char *adapter = json_get_text(entry, "adapter", NULL);
        if (!adapter || !cause_is_of_port(json_get_text(entry, "cause", "")))
            continue;
        snprintf(place, sizeof place, "%s/%s", json_get_text(entry, "host", ""), adapter);
        json_push(places, json_new_text(place));
    }
    return places;
}

void tell_faults(const struct cli *cli, struct told_job job, json_object *report)
{
    json_object *places = list_faults(report);
    struct error error;

    if (!json_length(places)) {
        json_object_put(places);
        return;
    }
    json_object *request = request_new("report_faults");
    json_put_text(request, "job", job.id);
    json_put_text(request, "cluster", job.cluster);
    json_put_bool(request, "trial", job.is_trial);
    json_put(request, "places", places);
    json_object *reply = client_call(&cli->daemon, request, cli->daemon.silence_ms, &error);
    if (!reply) {
        json_put_text(report, "alert_declined", error.text);
        return;
    }
    json_put(report, "alerts", json_object_get(json_get(reply, "accepted", json_type_array)));
    json_put_text(report, "alert_declined", json_get_text(reply, "declined", NULL));
    json_object_put(reply);
}

void print_told(json_object *report)
{
    json_object *alerts = json_get(report, "alerts", json_type_array);
    char line[1200];

    for (size_t i = 0; i < json_length(alerts); i++) {
        const char *place = json_object_get_string(json_object_array_get_idx(alerts, i));
        if (!strcmp(place, PLACE_ALL))
            place = "NVIDIA's manager";
        snprintf(line, sizeof line, "Told sharp_am, which alerts the administrators to %s.", place);
        puts(text_make_printable(line));
    }
    if (!json_get_text(report, "alert_declined", NULL))
        return;
    snprintf(line, sizeof line, "Not raised as an alert: %s",
             json_get_text(report, "alert_declined", ""));
    puts(text_make_printable(line));
}

static json_object *list_working(json_object *report, const struct strlist *sound)
{
    json_object *by_host = json_get(report, "adapters", json_type_object);
    json_object *places = json_object_new_array();
    char place[PLACE_TEXT_SIZE];

    if (json_has_text(report, "manager", "answered"))
        json_push(places, json_new_text(PLACE_ALL));
    for (size_t i = 0; i < sound->count; i++)
        json_push(places, json_new_text(sound->items[i]));
    if (!by_host)
        return places;
    json_object_object_foreach(by_host, host, adapters) {
        for (size_t i = 0; i < json_length(adapters); i++) {
            snprintf(place, sizeof place, "%s/%s", host,
                     json_object_get_string(json_object_array_get_idx(adapters, i)));
            if (json_length(places) < MAX_WORKING_TOLD)
                json_push(places, json_new_text(place));
        }
    }
    return places;
}

void tell_trial(const struct cli *cli, json_object *report, const struct strlist *sound)
{
    static const char *const numbers[] = {"ranks", "best_size", "pays_from"};
    double best = json_object_get_double(json_get(report, "best_speedup", json_type_double));
    json_object *request = request_new("set_trial");
    char hosts[MAX_HOSTS_TOLD];
    struct error error;

    snprintf(hosts, sizeof hosts, "%s", json_get_text(report, "hosts", ""));
    json_put_text(request, "hosts", hosts);
    json_put_text(request, "verdict", json_get_text(report, "verdict", ""));
    json_put_text(request, "manager", json_get_text(report, "manager", ""));
    if (best >= 0.01)
        json_put_int(request, "best_speedup_percent", (int64_t)(100 * best + 0.5));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (json_get_int(report, numbers[i], 0))
            json_put_int(request, numbers[i], json_get_int(report, numbers[i], 0));
    json_put(request, "working", list_working(report, sound));

    /* The daemon knows who its administrators are, so anyone else's trial is simply forbidden. */
    json_object *reply = client_exchange(&cli->daemon, request, SAVE_TIMEOUT_MS, &error);
    bool is_recorded = reply && reply_check(reply, &error) == 0;
    json_put_bool(report, "recorded", is_recorded);
    if (!is_recorded && !json_has_text(reply, "error", "forbidden"))
        cli_fail(EXIT_REFUSED, "the result is not recorded: %s", error.text);
    json_object_put(reply);
}
