/* sharp_cmd why. */

#include "cmd/daemon/daemon_verbs.h"
#include "common/buffer.h"
#include "common/number.h"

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
    if (!json_get_text(reply, "tenant", NULL) && !json_has_text(reply, "reason", "not_entitled"))
        puts("No tenant's use was counted; give --tenant for that.");
    if (json_has_text(reply, "mode", "off"))
        puts("But sharp_am's mode is off, so no job gets a grant.");
    else if (json_has_text(reply, "mode", "observe"))
        puts("But sharp_am's mode is observe, so only the jobs that sharp_cmd mode names get a "
             "verdict.");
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
    json_object *daemon = cli_call(cli, request_new("status"));
    json_put_text(reply, "mode", json_get_text(daemon, "mode", NULL));
    json_object_put(daemon);
    bool granted =
        json_has_text(reply, "status", "granted") && !json_has_text(reply, "mode", "off");
    enum exit_status status = cli_print(cli, reply, print_why);
    return granted ? status : EXIT_REFUSED;
}

const struct verb why_verb = {
    .name = "why",
    .operands = "[HOSTLIST]",
    .max_operands = 1,
    .summary = "Ask whether these nodes would get SHARP now, and if not, why",
    .details =
        "It reserves nothing. The exit status is 1 if they would be refused, or the mode is off.",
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
