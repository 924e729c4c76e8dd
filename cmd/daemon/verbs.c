#include <time.h>

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/verbs.h"

const struct verb *const daemon_verbs[] = {
    &jobs_verb,    &tenants_verb, &why_verb,    &suggest_verb, &history_verb,
    &release_verb, &drain_verb,   &resume_verb, &mode_verb,    &status_verb,
    &doctor_verb,  &env_verb,     &backup_verb, NULL,
};

enum exit_status call_and_print(struct cli *cli, json_object *request,
                                void (*print_for_people)(json_object *reply))
{
    json_object *reply = cli_call(cli, request);

    return reply ? cli_print(cli, reply, print_for_people) : cli->failure;
}

bool change_setting(struct cli *cli, const char *key, const char *value)
{
    json_object *request = request_new("set");

    json_put_text(request, "setting", key);
    json_put_text(request, "value", *value ? value : "(null)");
    json_object *reply = cli_call(cli, request);
    bool changed = reply != NULL;
    json_object_put(reply);
    return changed;
}

const char *format_time(int64_t seconds)
{
    static char text[32];
    time_t time = (time_t)seconds;
    struct tm local;

    if (!localtime_r(&time, &local) || !strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &local))
        return "-";
    return text;
}

void warn_of_unknown_names(struct cli *cli)
{
    json_object *status =
        client_call(&cli->daemon, request_new("status"), cli->daemon.silence_ms, NULL);
    json_object *unknown = json_get(status, "unknown_names", json_type_array);

    for (size_t i = 0; i < json_length(unknown); i++) {
        json_object *name = json_object_array_get_idx(unknown, i);
        cli_fail(EXIT_DONE, "warning: %s names the %s %s, which Slurm does not know",
                 json_get_text(name, "setting", ""), json_get_text(name, "kind", ""),
                 json_get_text(name, "name", ""));
    }
    json_object_put(status);
}
