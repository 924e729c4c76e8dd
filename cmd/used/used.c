/* sharp_cmd used. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/trial/tell.h"
#include "cmd/used/findings.h"
#include "cmd/verbs.h"
#include "common/buffer.h"

static void print_refused(json_object *refused)
{
    json_object *by_host = json_object_new_object();

    for (size_t i = 0; i < json_length(refused); i++) {
        json_object *entry = json_object_array_get_idx(refused, i);
        const char *host = json_get_text(entry, "host", "");
        const char *adapter = json_get_text(entry, "adapter", NULL);
        if (!adapter)
            continue;
        if (!json_get(by_host, host, json_type_array))
            json_put(by_host, host, json_object_new_array());
        json_push(json_get(by_host, host, json_type_array), json_new_text(adapter));
    }
    findings_print_adapters("Refused", by_host);
    json_object_put(by_host);
}

static void print_cause(json_object *cause)
{
    const char *hosts = json_get_text(cause, "hosts", NULL);
    char file[PATH_MAX];

    printf("\n%s: %s\n", json_get_text(cause, "cause", ""), json_get_text(cause, "message", ""));
    if (hosts)
        printf("  On:   %s\n", hosts);
    if (json_get_text(cause, "line", NULL)) {
        snprintf(file, sizeof file, "%s", json_get_text(cause, "file", ""));
        printf("  Seen: \"%s\" in %s\n", json_get_text(cause, "line", ""),
               text_make_printable(file));
    }
    printf("  Do:   %s\n", json_get_text(cause, "advice", ""));
}

static void print_report(json_object *report)
{
    json_object *collectives = json_get(report, "collectives", json_type_object);
    json_object *causes = json_get(report, "causes", json_type_array);
    json_object *set = json_get(report, "set", json_type_object);
    int64_t sharp = json_get_int(collectives, "sharp", 0);
    int64_t other = json_get_int(collectives, "other", 0);

    printf("%s: %s\n", json_get_text(report, "outcome", ""), json_get_text(report, "message", ""));
    findings_print_adapters("Set up", json_get(report, "adapters", json_type_object));
    print_refused(json_get(report, "refused", json_type_array));
    if (json_get_text(report, "fell_back_hosts", NULL))
        printf("Fell back on %s\n", json_get_text(report, "fell_back_hosts", ""));
    if (!json_get_bool(report, "hosts_complete"))
        puts("The logs name too many hosts, processes or adapters to list them all.");
    if (sharp || other)
        printf("Collectives in the logs: %" PRId64 " on SHARP, %" PRId64 " not\n", sharp, other);
    for (size_t i = 0; i < json_length(causes); i++)
        print_cause(json_object_array_get_idx(causes, i));
    if (json_object_object_length(set))
        puts("\nTo learn more, run the job with:");
    if (json_get_text(set, "nccl", NULL))
        printf("  for NCCL: %s\n", json_get_text(set, "nccl", ""));
    if (json_get_text(set, "ucc", NULL))
        printf("  for UCC:  %s\n", json_get_text(set, "ucc", ""));
    print_told(report);
}

/* Inside a job the report is a courtesy, and its failure is only a note. */
static bool tell_daemon(struct cli *cli, const struct findings *findings)
{
    json_object *report = findings->report;
    const char *named = cli_option(cli, "job"), *job = named ? named : getenv("SLURM_JOB_ID");
    const char *cluster = cli_option(cli, "cluster");
    char message[512];
    struct error error;

    if (!job || json_has_text(report, "outcome", "unknown") ||
        (!named && !getenv("SHARP_GRANT_ID")))
        return true;
    json_object *causes = json_get(report, "causes", json_type_array),
                *request = request_new("used");
    bool has_cause =
        json_length(causes) && (findings->outcome == USE_FELL_BACK || findings->not_chosen);
    snprintf(
        message, sizeof message, "%s",
        json_get_text(has_cause ? json_object_array_get_idx(causes, 0) : report, "message", ""));
    json_put_text(request, "job", job);
    if (!cluster && !named)
        cluster = getenv("SLURM_CLUSTER_NAME");
    json_put_text(request, "cluster", cluster);
    json_put_text(request, "outcome", json_get_text(report, "outcome", ""));
    json_put_bool(request, "not_chosen", findings->not_chosen);
    json_put_text(request, "message", text_make_printable(message));
    json_object *reply = client_call(&cli->daemon, request, cli->daemon.silence_ms, &error);
    json_put_bool(report, "recorded", reply != NULL);
    if (!reply)
        cli_fail(EXIT_REFUSED, "not recorded: %s", error.text);
    else
        tell_faults(cli, (struct told_job){.id = job, .cluster = cluster}, report);
    json_object_put(reply);
    return reply || !named;
}

static enum exit_status run_used(struct cli *cli)
{
    const char *const *paths = (const char *const *)cli->operands;
    size_t count = (size_t)cli->operand_count;
    struct findings findings;
    struct error error;

    if (!count && isatty(STDIN_FILENO))
        return cli_fail(EXIT_USAGE, "used needs a LOG; see sharp_cmd used --help");
    if (!count) {
        static const char *const standard_input[] = {"-"};
        paths = standard_input;
        count = 1;
    }
    if (findings_read(&findings, paths, count, &error) < 0)
        return cli_fail(EXIT_USAGE, "%s", error.text);
    bool told = tell_daemon(cli, &findings);
    enum exit_status status = cli_print(cli, json_object_get(findings.report), print_report);
    if (!findings.sound || !told)
        status = EXIT_REFUSED;
    findings_free(&findings);
    return status;
}

static const struct verb used_verb = {
    .name = "used",
    .operands = "[LOG]...",
    .max_operands = INT_MAX,
    .summary = "Read NCCL's and UCC's logs, and say whether SHARP carried collectives",
    .details = "Give all the logs of one job. With no LOG, or with -, it reads standard input.\n"
               "The exit status is 0 only if SHARP was set up and nothing shows that it went\n"
               "unused. Inside a granted job, or with --job, it also tells sharp_am, for the\n"
               "history and the metrics; that is for the job's owner and for root.",
    .options =
        (const struct cli_option[]){
            {"job", "ID", "record the outcome for this job, and fail if that cannot be done"},
            {"cluster", "NAME", "the job's cluster"},
            {0},
        },
    .calls_daemon = true,
    .run = run_used,
};

const struct verb *const log_verbs[] = {&used_verb, NULL};
