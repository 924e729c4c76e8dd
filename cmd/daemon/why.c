/* sharp_cmd why and history. */

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/table.h"
#include "common/buffer.h"
#include "common/number.h"

static void what_happened(struct table *table, json_object *event)
{
    if (json_has_text(event, "event", "granted"))
        table_cell(table, "%" PRId64 " %s trees on %s", json_get_int(event, "trees", 0),
                   json_get_text(event, "type", ""), json_get_text(event, "hosts", ""));
    else if (json_has_text(event, "event", "denied"))
        table_cell(table, "%s: %s", json_get_text(event, "reason", ""),
                   json_get_text(event, "message", ""));
    else
        table_cell(table, "%s", json_get_text(event, "message", ""));
}

static void print_history(json_object *reply)
{
    json_object *events = json_get(reply, "events", json_type_array);
    struct table table;

    table_start(&table, "TIME|JOB|CLUSTER|TENANT|PARTITION|EVENT|DETAIL");
    for (size_t i = json_length(events); i-- > 0;) {
        json_object *event = json_object_array_get_idx(events, i);
        table_cell(&table, "%s", format_time(json_get_int(event, "time", 0)));
        table_cell(&table, "%s", json_get_text(event, "job", ""));
        table_cell(&table, "%s", json_get_text(event, "cluster", ""));
        table_cell(&table, "%s", json_get_text(event, "tenant", ""));
        table_cell(&table, "%s", json_get_text(event, "partition", ""));
        table_cell(&table, "%s%s", json_get_text(event, "event", ""),
                   json_get_bool(event, "observed") ? " (observed)" : "");
        what_happened(&table, event);
    }
    table_finish(&table);
}

static enum exit_status run_history(struct cli *cli)
{
    json_object *request;
    int64_t last = 100;

    if (!cli_number(cli, "last", 1, 100000, &last))
        return EXIT_USAGE;
    request = request_new("history");
    json_put_int(request, "last", last);
    json_put_text(request, "job", cli_option(cli, "job"));
    json_put_text(request, "event", cli_option(cli, "refused") ? "denied" : NULL);
    return call_and_print(cli, request, print_history);
}

const struct verb history_verb = {
    .name = "history",
    .summary = "List the latest grants, refusals and releases",
    .details = "In mode observe, --refused lists what would have been refused.",
    .options =
        (const struct cli_option[]){
            {"refused", NULL, "only refusals"},
            {"job", "ID", "only this job"},
            {"last", "N", "how many (default 100)"},
            {0},
        },
    .calls_daemon = true,
    .run = run_history,
};

static void print_why(json_object *reply)
{
    size_t trees = json_length(json_get(reply, "trees", json_type_array));
    char line[1024];

    if (json_has_text(reply, "status", "granted"))
        snprintf(line, sizeof line,
                 "Would be granted now: %zu %s tree%s on %" PRId64 " of %" PRId64 " rails.", trees,
                 json_get_text(reply, "type", ""), trees == 1 ? "" : "s",
                 json_get_int(reply, "rails", 0), json_get_int(reply, "host_rails", 0));
    else
        snprintf(line, sizeof line, "Would be denied now: %s: %s",
                 json_get_text(reply, "reason", ""), json_get_text(reply, "message", ""));
    puts(text_make_printable(line));
    if (!json_get_text(reply, "tenant", NULL))
        puts("No tenant's use was counted; give --tenant for that.");
}

static enum exit_status why_job(struct cli *cli, const char *id)
{
    json_object *request = request_new("history");

    json_put_text(request, "job", id);
    json_object *reply = cli_call(cli, request);
    if (!reply)
        return cli->failure;
    if (json_length(json_get(reply, "events", json_type_array)))
        return cli_print(cli, reply, print_history);
    json_object_put(reply);
    return cli_fail(EXIT_REFUSED,
                    "nothing is known of job %s: it did not ask, is another tenant's, or is older "
                    "than the history",
                    id);
}

static enum exit_status run_why(struct cli *cli)
{
    const char *job = cli_option(cli, "job");

    if (!job == !cli->operand_count)
        return cli_fail(EXIT_USAGE, "why needs a HOSTLIST or --job; see sharp_cmd why --help");
    if (job)
        return why_job(cli, job);
    json_object *request = request_new("why");
    json_put_text(request, "hosts", cli->operands[0]);
    json_put_text(request, "tenant", cli_option(cli, "tenant"));
    json_put_text(request, "words", cli_option(cli, "sharp"));
    json_object *reply = cli_call(cli, request);
    if (!reply)
        return cli->failure;
    bool granted = json_has_text(reply, "status", "granted");
    enum exit_status status = cli_print(cli, reply, print_why);
    return granted ? status : EXIT_REFUSED;
}

const struct verb why_verb = {
    .name = "why",
    .operands = "[HOSTLIST]",
    .max_operands = 1,
    .summary = "Ask whether these nodes would get SHARP now, and if not, why",
    .details = "It reserves nothing. The exit status is 1 if they would be refused.",
    .options =
        (const struct cli_option[]){
            {"sharp", "WORDS", "as srun's --sharp, such as sat,rails=2 or groups=4"},
            {"tenant", "NAME", "count against this tenant's limits"},
            {"job", "ID", "instead, say what happened to this job"},
            {0},
        },
    .calls_daemon = true,
    .run = run_why,
};
