/* sharp_cmd used. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/used/outcome.h"
#include "cmd/used/reader.h"
#include "cmd/verbs.h"
#include "common/buffer.h"
#include "common/hostlist.h"

static int read_log(struct evidence *evidence, const char *path, struct error *error)
{
    if (!strcmp(path, "-"))
        return log_read(evidence, STDIN_FILENO, "standard input", error);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, "cannot open %s: %s", path, strerror(errno));
    int result = log_read(evidence, fd, path, error);
    close(fd);
    return result;
}

static void print_hosts(const struct strlist *hosts, json_object *adapters)
{
    char *list = hostlist_compress((const char *const *)hosts->items, hosts->count);

    printf("Set up on %s", list ? list : "?");
    for (size_t i = 0; i < json_length(adapters); i++)
        printf("%s%s", i ? ", " : ": ", json_as_text(json_object_array_get_idx(adapters, i)));
    putchar('\n');
    free(list);
}

/* Prints one line for each run of hosts that have the same adapters. */
static void print_adapters(json_object *by_host)
{
    struct strlist hosts = {0};
    json_object *shared = NULL;

    json_object_object_foreach(by_host, host, adapters) {
        if (hosts.count && !json_object_equal(adapters, shared)) {
            print_hosts(&hosts, shared);
            strlist_free(&hosts);
        }
        shared = adapters;
        (void)strlist_add(&hosts, host);
    }
    if (hosts.count)
        print_hosts(&hosts, shared);
    strlist_free(&hosts);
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
    print_adapters(json_get(report, "adapters", json_type_object));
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
}

/* Inside a job the report is a courtesy, and its failure is only a note. */
static bool tell_daemon(struct cli *cli, json_object *report)
{
    const char *named = cli_option(cli, "job"), *job = named ? named : getenv("SLURM_JOB_ID");
    const char *cluster = cli_option(cli, "cluster");
    char message[512];
    struct error error;

    if (!job || json_has_text(report, "outcome", "unknown") ||
        (!named && !getenv("SHARP_GRANT_ID")))
        return true;
    json_object *causes = json_get(report, "causes", json_type_array),
                *request = request_new("used");
    bool has_cause = json_length(causes) && json_has_text(report, "outcome", "fell_back");
    snprintf(
        message, sizeof message, "%s",
        json_get_text(has_cause ? json_object_array_get_idx(causes, 0) : report, "message", ""));
    json_put_text(request, "job", job);
    json_put_text(request, "cluster", cluster || named ? cluster : getenv("SLURM_CLUSTER_NAME"));
    json_put_text(request, "outcome", json_get_text(report, "outcome", ""));
    json_put_text(request, "message", text_make_printable(message));
    json_object *reply = client_call(&cli->daemon, request, cli->daemon.silence_ms, &error);
    json_put_bool(report, "recorded", reply != NULL);
    if (!reply)
        cli_fail(EXIT_REFUSED, "not recorded: %s", error.text);
    json_object_put(reply);
    return reply || !named;
}

static enum exit_status run_used(struct cli *cli)
{
    struct evidence evidence = {0};
    struct error error;
    int result = 0;

    if (!cli->operand_count && isatty(STDIN_FILENO))
        return cli_fail(EXIT_USAGE, "used needs a LOG; see sharp_cmd used --help");
    if (!cli->operand_count)
        result = read_log(&evidence, "-", &error);
    for (int i = 0; i < cli->operand_count && !result; i++)
        result = read_log(&evidence, cli->operands[i], &error);
    json_object *report = result ? NULL : outcome_report(&evidence);
    evidence_free(&evidence);
    if (result)
        return cli_fail(EXIT_USAGE, "%s", error.text);
    bool good =
        json_has_text(report, "outcome", "used") || json_has_text(report, "outcome", "connected");
    bool told = tell_daemon(cli, report);
    enum exit_status status = cli_print(cli, report, print_report);
    return good && told ? status : EXIT_REFUSED;
}

static const struct verb used_verb = {
    .name = "used",
    .operands = "[LOG]...",
    .max_operands = INT_MAX,
    .summary = "Read NCCL's and UCC's logs, and say whether SHARP carried collectives",
    .details = "Give all the logs of one job. With no LOG, or with -, it reads standard input.\n"
               "The exit status is 0 for the outcomes used and connected, and 1 for fell_back,\n"
               "off and unknown. Inside a granted job, or with --job, it also tells sharp_am, for\n"
               "the history and the metrics; that is for the job's owner and for root.",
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
