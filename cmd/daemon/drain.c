/* sharp_cmd drain and resume. */
#include <pwd.h>

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/table.h"
#include "common/buffer.h"
#include "common/number.h"

enum {
    JOBS_SHOWN = 20
};

static void add_place(struct table *table, json_object *drain)
{
    const char *peer = json_get_text(drain, "peer", NULL);
    struct buffer text = {0};

    buffer_printf(&text, "%s", json_get_text(drain, "place", ""));
    if (peer)
        buffer_printf(&text, " to %s", peer);
    if (!json_get_bool(drain, "present"))
        buffer_printf(&text, " (absent)");
    table_cell(table, "%s", buffer_text(&text));
    buffer_free(&text);
}

static void add_user(struct table *table, json_object *drain)
{
    int64_t uid = json_get_int(drain, "uid", 0);
    const struct passwd *user = getpwuid((uid_t)uid);

    if (user)
        table_cell(table, "%s", user->pw_name);
    else
        table_cell(table, "%" PRId64, uid);
}

static void add_jobs(struct table *table, json_object *jobs)
{
    struct buffer text = {0};

    for (size_t i = 0; i < json_length(jobs) && i < JOBS_SHOWN; i++) {
        json_object *job = json_object_array_get_idx(jobs, i);
        if (i > 0)
            buffer_printf(&text, ",");
        buffer_printf(&text, "%s", json_get_text(job, "alias", json_get_text(job, "job", "")));
    }
    if (json_length(jobs) > JOBS_SHOWN)
        buffer_printf(&text, " and %zu more", json_length(jobs) - JOBS_SHOWN);
    if (!json_length(jobs))
        buffer_printf(&text, "none");
    table_cell(table, "%s", buffer_text(&text));
    buffer_free(&text);
}

void print_drain_summary(json_object *report)
{
    json_object *drains = json_get(report, "drains", json_type_array);

    for (size_t i = 0; i < json_length(drains); i++) {
        json_object *drain = json_object_array_get_idx(drains, i);
        char line[512];
        snprintf(line, sizeof line, "Drained: %s %s, since %s: %s",
                 json_get_text(drain, "kind", ""), json_get_text(drain, "place", ""),
                 format_time(json_get_int(drain, "since", 0)), json_get_text(drain, "reason", ""));
        puts(text_make_printable(line));
    }
}

static void print_drains(json_object *reply)
{
    json_object *drains = json_get(reply, "drains", json_type_array);
    bool has_switch_or_cable = false;
    struct table table;

    if (!json_length(drains)) {
        puts("Nothing is drained.");
        return;
    }
    table_start(&table, "PLACE|KIND|BY|SINCE|JOBS|REASON");
    for (size_t i = 0; i < json_length(drains); i++) {
        json_object *drain = json_object_array_get_idx(drains, i);
        add_place(&table, drain);
        table_cell(&table, "%s", json_get_text(drain, "kind", ""));
        add_user(&table, drain);
        table_cell(&table, "%s", format_time(json_get_int(drain, "since", 0)));
        add_jobs(&table, json_get(drain, "jobs", json_type_array));
        table_cell(&table, "%s", json_get_text(drain, "reason", ""));
        if (json_has_text(drain, "kind", "switch") || json_has_text(drain, "kind", "cable"))
            has_switch_or_cable = true;
    }
    table_finish(&table);
    if (has_switch_or_cable && !json_has_text(reply, "driver", "soft"))
        printf("Under driver %s, NVIDIA's manager lays out the real trees. It may still route\n"
               "through a drained switch or cable, also for jobs that are not listed here.\n",
               json_get_text(reply, "driver", ""));
}

/* Returns the drains that the place names, or with NULL all. Reports a failure, and returns NULL.
 */
static json_object *list_drains(struct cli *cli, const char *place)
{
    json_object *request = request_new("drains");

    json_put_text(request, "place", place);
    return cli_call(cli, request);
}

static bool change_place(struct cli *cli, const char *operation, const char *reason)
{
    json_object *request = request_new(operation);

    json_put_text(request, "place", cli->operands[0]);
    json_put_text(request, "reason", reason);
    json_object *reply = cli_call(cli, request);
    bool changed = reply != NULL;
    json_object_put(reply);
    return changed;
}

static enum exit_status run_drain(struct cli *cli)
{
    const char *reason = cli_option(cli, "reason");
    const char *place = NULL;

    if (cli->operand_count)
        place = cli->operands[0];
    if (place && !reason)
        return cli_fail(EXIT_USAGE, "drain needs --reason, which refused jobs are told");
    if (reason && !place)
        return cli_fail(EXIT_USAGE, "--reason needs a PLACE; see sharp_cmd drain --help");
    if (place && !change_place(cli, "drain", reason))
        return cli->failure;
    json_object *reply = list_drains(cli, place);
    if (!reply)
        return cli->failure;
    return cli_print(cli, reply, print_drains);
}

const struct verb drain_verb = {
    .name = "drain",
    .operands = "[PLACE]",
    .max_operands = 1,
    .summary = "Keep new trees off a switch, cable or adapter, or list what is drained",
    .details =
        "For root and SlurmUser. PLACE is a switch's name or GUID, SWITCH:PORT for a cable, or\n"
        "HOST/ADAPTER. Running jobs keep their trees, and are listed. A drain lasts until resume,\n"
        "even across restarts. Under the drivers advisory and ufm, NVIDIA's manager may still\n"
        "route through a drained switch or cable. The PLACE all stops every new grant.",
    .options =
        (const struct cli_option[]){
            {"reason", "TEXT", "why; the jobs that it keeps out are told"},
            {0},
        },
    .calls_daemon = true,
    .run = run_drain,
};

static void print_resumed(json_object *reply)
{
    json_object *drains = json_get(reply, "drains", json_type_array);

    for (size_t i = 0; i < json_length(drains); i++) {
        json_object *drain = json_object_array_get_idx(drains, i);
        char line[256];
        snprintf(line, sizeof line, "Resumed %s %s.", json_get_text(drain, "kind", ""),
                 json_get_text(drain, "place", ""));
        puts(text_make_printable(line));
    }
}

static enum exit_status run_resume(struct cli *cli)
{
    json_object *drains = list_drains(cli, cli->operands[0]);

    if (drains && change_place(cli, "resume", NULL))
        return cli_print(cli, drains, print_resumed);
    json_object_put(drains);
    return cli->failure;
}

const struct verb resume_verb = {
    .name = "resume",
    .operands = "PLACE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Let new trees use a drained place again",
    .details = "For root and SlurmUser. The part need not be in the fabric: name it as drain does.",
    .calls_daemon = true,
    .run = run_resume,
};
