/* sharp_cmd why. */

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/table.h"
#include "common/buffer.h"
#include "common/measured.h"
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
    else if (json_has_text(reply, "reason", "not_needed"))
        snprintf(line, sizeof line, "Would run, and need no trees: %s",
                 json_get_text(reply, "message", ""));
    else
        snprintf(line, sizeof line, "Would be denied now: %s: %s",
                 json_get_text(reply, "reason", ""), json_get_text(reply, "message", ""));
    puts(text_make_printable(line));
    print_groups(reply, 2);
    if (!json_get_text(reply, "tenant", NULL) && !json_has_text(reply, "reason", "not_entitled"))
        puts("No tenant's use was counted; give --tenant for that.");
    if (json_has_text(reply, "mode", "off"))
        puts("But sharp_am's mode is off, so no job gets a grant.");
    else if (json_has_text(reply, "mode", "observe"))
        puts("But sharp_am's mode is observe, so only the jobs that sharp_cmd mode names get a "
             "verdict.");
}

/* A job that was requeued or regrouped has a line for each grant, so add them up. */
static void print_measured_sum(json_object *events)
{
    struct measured_use sum = {0}, use;
    char text[MEASURED_TEXT_SIZE];
    json_object *first = NULL;
    unsigned grants = 0, silent = 0;

    for (size_t i = 0; i < json_length(events); i++) {
        json_object *event = json_object_array_get_idx(events, i);
        json_object *evidence = json_get(event, "evidence", json_type_object);
        if (!evidence || measured_from_json(evidence, &use, NULL) < 0)
            continue;
        if (!first)
            first = event;
        /* The id may name several jobs: an array's, or those of several clusters. */
        if (!json_has_text(event, "cluster", json_get_text(first, "cluster", "")) ||
            !json_has_text(event, "job", json_get_text(first, "job", "")))
            return;
        measured_add(&sum, &use);
        grants++;
        silent += !use.has_report;
    }
    if (grants - silent > 1)
        printf("Over the %u grants that reported, %s\n", grants - silent,
               measured_describe(&sum, text));
}

static void print_job(json_object *reply)
{
    json_object *waiting = json_get(reply, "waiting", json_type_array);

    if (json_length(json_get(reply, "events", json_type_array)))
        print_history(reply);
    print_measured_sum(json_get(reply, "events", json_type_array));
    for (size_t i = 0; i < json_length(waiting); i++)
        print_waiting(json_object_array_get_idx(waiting, i));
}

static enum exit_status why_job(struct cli *cli, const char *id)
{
    json_object *request = request_new("history"), *asked = request_new("jobs");

    json_put_text(request, "job", id);
    json_put_text(asked, "job", id);
    json_object *jobs = cli_call(cli, asked),
                *reply = jobs ? cli_call(cli, json_object_get(request)) : NULL;
    json_object *waiting = json_get(jobs, "waiting", json_type_array);
    bool is_known = json_length(waiting) || json_length(json_get(reply, "events", json_type_array));
    if (json_length(waiting))
        json_put(reply, "waiting", json_object_get(waiting));
    json_object_put(jobs);
    json_object_put(request);
    if (!reply)
        return cli->failure;
    if (is_known)
        return cli_print(cli, reply, print_job);
    json_object_put(reply);
    return cli_fail(EXIT_REFUSED,
                    "nothing is known of job %s: it has no nodes yet, did not ask, is another "
                    "tenant's, or is older than the history",
                    id);
}

static enum exit_status run_why(struct cli *cli)
{
    const char *job = cli_option(cli, "job");

    if (!job == !cli->operand_count)
        return cli_fail(EXIT_USAGE, "why needs a HOSTLIST or --job; see sharp_cmd why --help");
    if (job)
        return why_job(cli, job);
    struct words words;
    struct error error;
    char text[WORDS_MAX_TEXT];
    if (words_parse(cli_option(cli, "sharp"), &words, &error) < 0)
        return cli_fail(EXIT_USAGE, "--sharp: %s", error.text);
    json_object *request = request_new("why");
    json_put_text(request, "hosts", cli->operands[0]);
    json_put_text(request, "tenant", cli_option(cli, "tenant"));
    json_put_text(request, "words", words_format(&words, text));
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
            {"job", "ID", "instead, say what happened to this job, as 48, 29_1 or 12+1"},
            {0},
        },
    .calls_daemon = true,
    .run = run_why,
};
