/* sharp_cmd why. */

#include <regex.h>
#include <stdarg.h>
#include <string.h>

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/daemon/slurm_job.h"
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

static void say(const char *format, ...) PRINTF_LIKE(1, 2);

static void say(const char *format, ...)
{
    char line[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    puts(text_make_printable(line));
}

/* Says each job's words once, from its first entry in the lists. `said` has the jobs so far. */
static void print_words(json_object *entries, json_object *said)
{
    char key[256];

    for (size_t i = 0; i < json_length(entries); i++) {
        json_object *entry = json_object_array_get_idx(entries, i);
        const char *name = json_get_text(entry, "alias", json_get_text(entry, "job", ""));
        const char *words = json_get_text(entry, "words", NULL);
        if (!words)
            continue;
        /* An array's tasks share their words, so one line serves them all. */
        int length = (int)strcspn(name, "_");
        snprintf(key, sizeof key, "%s/%.*s", json_get_text(entry, "cluster", ""), length, name);
        if (json_get_bool(said, key))
            continue;
        json_put_bool(said, key, true);
        say("Job %.*s asks with --sharp%s%s.", length, name, *words ? "=" : "", words);
    }
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* For a job that sharp_am knows nothing of. */
static void print_slurm_job(json_object *job)
{
    const char *name = json_get_text(job, "job", ""), *state = json_get_text(job, "state", "");
    const char *reason = json_get_text(job, "reason", NULL);
    const char *record = json_get_text(job, "record", NULL);
    bool is_pending = !strcmp(state, "PENDING");
    bool is_active = comma_list_contains("RUNNING,SUSPENDED,CONFIGURING", state);

    if (reason)
        say("Slurm has job %s as %s (%s).", name, state, reason);
    else
        say("Slurm has job %s as %s.", name, state);
    if (is_pending && reason && starts_with(reason, "JobHeld"))
        say("  It is held, and is not judged until it is released and has nodes.");
    else if (is_pending)
        say("  It is judged when it has nodes.");

    /* Slurm lets nobody change the record of a job that has ended. */
    if (record && starts_with(record, "waiting: ") && !is_pending && !is_active)
        say("  It ended while it waited for trees: %s", record + strlen("waiting: "));
    else if (record)
        say("  Its record says: %s", record);
    else if (is_pending)
        return;
    else if (!json_get_bool(job, "has_run"))
        say("  It ended before it had nodes, so it got no trees.");
    else if (json_get_text(job, "words", NULL))
        say("  Neither sharp_am nor its record has a verdict for it.");
    else
        say("  Nothing shows that it asked for SHARP: it has no verdict, and no record.");
}

static void print_job(json_object *reply)
{
    json_object *events = json_get(reply, "events", json_type_array);
    json_object *waiting = json_get(reply, "waiting", json_type_array);
    json_object *holding = json_get(reply, "holding", json_type_array);
    json_object *slurm = json_get(reply, "slurm", json_type_array);
    json_object *said = json_object_new_object();

    if (json_length(events))
        print_history(reply);
    print_measured_sum(events);
    /* The history may no longer reach back to the grant of a long job. */
    for (size_t i = 0; i < json_length(holding) && !json_length(events); i++) {
        json_object *grant = json_object_array_get_idx(holding, i);
        say("Job %s has had %s trees on %s since %s%s.",
            json_get_text(grant, "alias", json_get_text(grant, "job", "")),
            json_get_text(grant, "type", ""), json_get_text(grant, "hosts", ""),
            format_time(json_get_int(grant, "since", 0)),
            json_get_bool(grant, "observed") ? " (observed only)" : "");
    }
    for (size_t i = 0; i < json_length(waiting); i++)
        print_waiting(json_object_array_get_idx(waiting, i));
    for (size_t i = 0; i < json_length(slurm); i++)
        print_slurm_job(json_object_array_get_idx(slurm, i));
    print_words(waiting, said);
    print_words(holding, said);
    print_words(events, said);
    print_words(slurm, said);
    json_object_put(said);
}

static bool is_slurm_id(const char *id)
{
    regex_t pattern;

    if (regcomp(&pattern, "^[0-9]{1,10}([_+][0-9]{1,10})?$", REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool matches = regexec(&pattern, id, 0, NULL, 0) == 0;
    regfree(&pattern);
    return matches;
}

void job_id_of_step(const char *given, char *id, size_t size)
{
    snprintf(id, size, "%.*s", (int)strcspn(given, "."), given);
    /* Other schedulers may have dots in their jobs' names. */
    if (!is_slurm_id(id))
        snprintf(id, size, "%s", given);
}

static enum exit_status fail_unknown(const char *id, json_object *failures)
{
    if (!json_length(failures))
        return cli_fail(EXIT_REFUSED,
                        "neither sharp_am nor Slurm knows a job %s: there is none, it is too old, "
                        "or it is hidden from you",
                        id);
    for (size_t i = 0; i < json_length(failures); i++)
        cli_fail(EXIT_REFUSED, "%s", json_as_text(json_object_array_get_idx(failures, i)));
    return cli_fail(EXIT_REFUSED,
                    "sharp_am knows nothing of job %s, and Slurm could not tell: it has no nodes "
                    "yet, did not ask, is another tenant's, or is older than the history",
                    id);
}

/* Takes over the daemon's reply, which has nothing. */
static enum exit_status ask_slurm(struct cli *cli, const char *id, json_object *reply)
{
    if (!is_slurm_id(id)) {
        json_object_put(reply);
        return cli_fail(EXIT_REFUSED,
                        "sharp_am knows no job \"%s\", and Slurm's ids are as 48, 29_1 or 12+1",
                        id);
    }
    json_object *answer = slurm_job_look_up(id, cli_option(cli, "cluster"));
    json_object *jobs = json_get(answer, "jobs", json_type_array);
    enum exit_status status;

    if (json_length(jobs)) {
        json_put(reply, "slurm", json_object_get(jobs));
        status = cli_print(cli, reply, print_job);
    } else {
        json_object_put(reply);
        status = fail_unknown(id, json_get(answer, "failures", json_type_array));
    }
    json_object_put(answer);
    return status;
}

static json_object *ask_daemon(struct cli *cli, const char *op, const char *id)
{
    json_object *request = request_new(op);

    json_put_text(request, "job", id);
    json_put_text(request, "cluster", cli_option(cli, "cluster"));
    return cli_call(cli, request);
}

static enum exit_status why_job(struct cli *cli, const char *given)
{
    char id[256];

    job_id_of_step(given, id, sizeof id);
    json_object *jobs = ask_daemon(cli, "jobs", id);
    if (!jobs)
        return cli->failure;
    json_object *reply = ask_daemon(cli, "history", id);
    if (!reply) {
        json_object_put(jobs);
        return cli->failure;
    }
    json_object *waiting = json_get(jobs, "waiting", json_type_array);
    json_object *holding = json_get(jobs, "jobs", json_type_array);
    bool is_known = json_length(waiting) || json_length(holding) ||
                    json_length(json_get(reply, "events", json_type_array));
    if (json_length(waiting))
        json_put(reply, "waiting", json_object_get(waiting));
    if (json_length(holding))
        json_put(reply, "holding", json_object_get(holding));
    json_object_put(jobs);
    if (!is_known)
        return ask_slurm(cli, id, reply);
    return cli_print(cli, reply, print_job);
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
    json_put_text(request, "cluster", cli_option(cli, "cluster"));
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
            {"job", "ID", "instead, say what happened to this job, as 48, 29_1, 12+1 or 48.0"},
            {"cluster", "NAME", "the cluster of the job, or of the tenant"},
            {0},
        },
    .calls_daemon = true,
    .run = run_why,
};
