/* sharp_cmd why. */

#include <stdarg.h>
#include <string.h>

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/daemon/job_id.h"
#include "cmd/daemon/slurm_job.h"
#include "cmd/table.h"
#include "common/buffer.h"
#include "common/measured.h"
#include "common/number.h"
#include "common/textfile.h"
#include "model/policy/facts.h"

enum {
    /* MUNGE tolerates this much between two hosts' clocks. */
    MOST_CLOCK_SKEW_SECONDS = 300,
    SLURM_TIMEOUT_MS = 20000,
    /* A slurmctld that is down must not hold up for long an answer that the daemon has given. */
    SECOND_OPINION_TIMEOUT_MS = 8000,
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
    else if (json_has_text(reply, "reason", "not_needed"))
        snprintf(line, sizeof line, "Would run, and need no trees: %s",
                 json_get_text(reply, "message", ""));
    else
        snprintf(line, sizeof line, "Would be denied now: %s: %s",
                 json_get_text(reply, "reason", ""), json_get_text(reply, "message", ""));
    puts(text_make_printable(line));
    print_groups(reply, 2);
    if (json_get_bool(reply, "has_planned_jobs"))
        puts("But Slurm has planned trees for pending jobs, and may keep these from a job whose "
             "time limit reaches past their start.");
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

/* Whether the daemon's entry or event has the id that Slurm's job has. */
static bool has_same_id(json_object *entry, json_object *job)
{
    const char *name = json_get_text(job, "job", ""), *alias = json_get_text(entry, "alias", NULL);

    if (!json_has_text(entry, "cluster", json_get_text(job, "cluster", "")))
        return false;
    if (!alias)
        return json_has_text(entry, "job", json_get_text(job, "id", ""));
    /* An array's pending tasks share one raw id, so only their names tell them apart. */
    if (strpbrk(name, "_+"))
        return !strcmp(alias, name);
    /* A plain job may have the id that a whole array once had. */
    return job_goes_by(json_get_text(entry, "job", ""), alias, name);
}

static bool lists_job(json_object *reply, const char *key, json_object *job)
{
    json_object *entries = json_get(reply, key, json_type_array);

    for (size_t i = 0; i < json_length(entries); i++)
        if (has_same_id(json_object_array_get_idx(entries, i), job))
            return true;
    return false;
}

/* Slurm uses ids again, and a requeue counts as a new submission. */
static bool predates(json_object *event, json_object *job)
{
    return has_same_id(event, job) && json_get_int(event, "time", 0) + MOST_CLOCK_SKEW_SECONDS <
                                          json_get_int(job, "submitted", 0);
}

/* How many events have a job's id, from before its submission and since. */
struct event_counts {
    size_t earlier, own;
};

static struct event_counts count_events(json_object *reply, json_object *job)
{
    json_object *events = json_get(reply, "events", json_type_array);
    struct event_counts counts = {0};

    for (size_t i = 0; i < json_length(events); i++) {
        json_object *event = json_object_array_get_idx(events, i);
        if (predates(event, job))
            counts.earlier++;
        else if (has_same_id(event, job))
            counts.own++;
    }
    return counts;
}

static void print_state(json_object *job)
{
    const char *name = json_get_text(job, "job", ""), *state = json_get_text(job, "state", "");
    const char *reason = json_get_text(job, "reason", NULL);
    const char *source = "Slurm";

    if (json_get_bool(job, "from_accounting"))
        source = "Slurm's accounting";
    /* Slurm keeps the reason why a job once pended after that job has been cancelled. */
    if (reason && json_has_text(job, "state", "PENDING"))
        say("%s has job %s as %s (%s).", source, name, state, reason);
    else
        say("%s has job %s as %s.", source, name, state);
}

static bool is_held(json_object *job)
{
    const char *reason = json_get_text(job, "reason", "");

    return has_prefix(reason, "JobHeld") || strstr(reason, " held");
}

static void print_pending(json_object *job, bool has_events)
{
    const char *record = json_get_text(job, "record", "");
    const char *kept_pending = json_get_text(job, "kept_pending", NULL);

    if (has_events)
        say("  It was requeued, so its events are of an earlier run.");
    if (is_held(job))
        say("  It is held, and is not judged until it is released and has nodes.");
    else if (kept_pending)
        say("  It waits for trees: %s", kept_pending);
    else if (has_prefix(record, "waiting: ") && !has_events)
        say("  Its record says: %s", record);
    else if (json_get_text(job, "words", NULL) || has_events)
        say("  It is judged when it has nodes.");
    else
        say("  If it asks for SHARP, it is judged when it has nodes.");
}

/* For a job that has run or ended, and that has no events. */
static void print_record(json_object *job)
{
    const char *record = json_get_text(job, "record", NULL);
    const char *kept_pending = json_get_text(job, "kept_pending", NULL);
    bool is_active =
        comma_list_contains("RUNNING,SUSPENDED,CONFIGURING", json_get_text(job, "state", ""));

    /* Slurm lets nobody change the record of a job that has ended. */
    if (record && has_prefix(record, "waiting: ") && !is_active)
        say("  It ended while it waited for trees: %s", record + strlen("waiting: "));
    else if (record)
        say("  Its record says: %s", record);
    else if (kept_pending && !json_get_bool(job, "has_run"))
        say("  It ended while it waited for trees: %s", kept_pending);
    else if (!json_get_bool(job, "has_run"))
        say("  It ended before it had nodes, so it got no trees.");
    else if (json_get_text(job, "words", NULL))
        say("  Its record has no verdict.");
    else
        say("  Nothing shows that it asked for SHARP: its record has no verdict.");
}

/* Says what Slurm adds to the daemon's answer. */
static void print_slurm_job(json_object *reply, json_object *job)
{
    struct event_counts events = count_events(reply, job);
    bool is_pending = json_has_text(job, "state", "PENDING");
    bool is_current = lists_job(reply, "waiting", job) || lists_job(reply, "holding", job);
    /* The daemon's events need not show these. */
    bool was_cut_short = comma_list_contains("PREEMPTED,NODE_FAIL,TIMEOUT,SUSPENDED,REQUEUED",
                                             json_get_text(job, "state", ""));
    bool lacks_verdict = !is_pending && !is_current && events.own &&
                         has_prefix(json_get_text(job, "record", ""), "requeued") &&
                         json_get_bool(job, "has_run");

    if (!events.earlier && !was_cut_short && !lacks_verdict &&
        (is_current || (events.own && !is_pending)))
        return;
    print_state(job);
    if (events.earlier)
        say("  It was submitted or requeued at %s. The events before that are of an earlier job "
            "or run with this id.",
            format_time(json_get_int(job, "submitted", 0)));
    if (is_current)
        return;
    if (is_pending)
        print_pending(job, events.own > 0);
    else if (lacks_verdict)
        say("  It was requeued, and this run has no verdict. Its events are of an earlier run.");
    else if (!events.own)
        print_record(job);
}

/* Leaves out the events of earlier jobs with the same id. The caller owns the result. */
static json_object *own_events(json_object *events, json_object *slurm)
{
    json_object *own = json_object_new_array();

    for (size_t i = 0; i < json_length(events); i++) {
        json_object *event = json_object_array_get_idx(events, i);
        bool is_earlier = false;
        for (size_t j = 0; j < json_length(slurm) && !is_earlier; j++)
            is_earlier = predates(event, json_object_array_get_idx(slurm, j));
        if (!is_earlier)
            json_push(own, json_object_get(event));
    }
    return own;
}

/* Other refusals name their holders in their message. Only administrators are given these. */
static void print_limit_holders(json_object *events)
{
    json_object *last = NULL;
    struct buffer names = {0};

    for (size_t i = 0; i < json_length(events) && !last; i++)
        if (json_has_text(json_object_array_get_idx(events, i), "reason", "tenant_limit"))
            last = json_object_array_get_idx(events, i);
    json_object *holders = json_get(last, "holders", json_type_array);
    for (size_t i = 0; i < json_length(holders); i++) {
        json_object *holder = json_object_array_get_idx(holders, i);
        buffer_printf(&names, "%s%s", i ? ", " : "",
                      json_get_text(holder, "alias", json_get_text(holder, "job", "")));
    }
    if (json_get_int(last, "more_holders", 0))
        buffer_printf(&names, " and %" PRId64 " more", json_get_int(last, "more_holders", 0));
    if (names.length)
        say("Jobs whose end would have helped job %s under the limit: %s.",
            json_get_text(last, "alias", json_get_text(last, "job", "")), buffer_text(&names));
    buffer_free(&names);
}

static void print_job(json_object *reply)
{
    json_object *events = json_get(reply, "events", json_type_array);
    json_object *waiting = json_get(reply, "waiting", json_type_array);
    json_object *holding = json_get(reply, "holding", json_type_array);
    json_object *slurm = json_get(reply, "slurm", json_type_array);
    json_object *failures = json_get(reply, "slurm_failures", json_type_array);
    json_object *said = json_object_new_object(), *own = own_events(events, slurm);

    if (json_length(events))
        print_history(reply);
    print_limit_holders(own);
    print_measured_sum(own);
    /* The history may no longer reach back to the grant of a long job. */
    for (size_t i = 0; i < json_length(holding) && !json_length(own); i++) {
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
        print_slurm_job(reply, json_object_array_get_idx(slurm, i));
    print_words(waiting, said);
    print_words(holding, said);
    print_words(own, said);
    print_words(slurm, said);
    if (json_has_text(reply, "mode", "off") && !json_length(holding) && !json_length(own))
        say("sharp_am's mode is off now, so no job gets a grant.");
    for (size_t i = 0; i < json_length(failures); i++)
        say("This may not be all, or not the latest: %s",
            json_as_text(json_object_array_get_idx(failures, i)));
    json_object_put(own);
    json_object_put(said);
}

static enum exit_status fail_unknown(const char *id, json_object *failures)
{
    if (!json_length(failures) && strchr(id, '_'))
        return cli_fail(EXIT_REFUSED,
                        "neither sharp_am nor Slurm knows a task %s: there is none, it was "
                        "cancelled while it pended, it is too old, or it is hidden from you",
                        id);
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

/* Adds Slurm's answer to the reply. Returns whether Slurm knows the job. */
static bool add_slurms_answer(const struct cli *cli, const char *id, int timeout_ms,
                              json_object *reply)
{
    json_object *answer = slurm_job_look_up(id, cli_option(cli, "cluster"), timeout_ms);
    json_object *jobs = json_get(answer, "jobs", json_type_array);
    json_object *failures = json_get(answer, "failures", json_type_array);
    bool is_known = json_length(jobs) > 0;

    if (is_known)
        json_put(reply, "slurm", json_object_get(jobs));
    if (json_length(failures))
        json_put(reply, "slurm_failures", json_object_get(failures));
    json_object_put(answer);
    return is_known;
}

/* Takes over the daemon's reply, which has nothing. */
static enum exit_status ask_only_slurm(struct cli *cli, const char *id, json_object *reply)
{
    enum exit_status status;

    if (!job_id_is_slurms(id))
        status =
            cli_fail(EXIT_REFUSED,
                     "sharp_am knows no job \"%s\", and Slurm's ids are as 48, 29_1 or 12+1", id);
    else if (add_slurms_answer(cli, id, SLURM_TIMEOUT_MS, reply))
        return cli_print(cli, reply, print_job);
    else
        status = fail_unknown(id, json_get(reply, "slurm_failures", json_type_array));
    json_object_put(reply);
    return status;
}

/* Slurm's record of the job still answers most questions. The daemon's failure has been told. */
static enum exit_status answer_without_daemon(struct cli *cli, const char *id)
{
    json_object *reply = json_object_new_object();

    if (cli->failure != EXIT_USAGE && job_id_is_slurms(id) &&
        add_slurms_answer(cli, id, SLURM_TIMEOUT_MS, reply))
        cli_print(cli, reply, print_job);
    else
        json_object_put(reply);
    return cli->failure;
}

static bool has_left_queue(json_object *waiting, json_object *slurm)
{
    /* A job that waits on its nodes is the daemon's own, which hears of its end. */
    if (json_get_text(waiting, "hosts", NULL))
        return false;
    for (size_t i = 0; i < json_length(slurm); i++) {
        json_object *job = json_object_array_get_idx(slurm, i);
        if (json_has_text(waiting, "cluster", json_get_text(job, "cluster", "")) &&
            json_has_text(waiting, "job", json_get_text(job, "id", "")))
            return !json_has_text(job, "state", "PENDING") || is_held(job);
    }
    return false;
}

/* The scheduler plugin notices a cancel or a hold only when Slurm next asks it to place a job. */
static void drop_stale_waiting(json_object *reply)
{
    json_object *waiting = json_get(reply, "waiting", json_type_array);
    json_object *slurm = json_get(reply, "slurm", json_type_array);

    for (size_t i = json_length(waiting); i-- > 0;)
        if (has_left_queue(json_object_array_get_idx(waiting, i), slurm))
            json_object_array_del_idx(waiting, i, 1);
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

    if (!job_id_read(given, id, sizeof id))
        return EXIT_USAGE;
    json_object *jobs = ask_daemon(cli, "jobs", id);
    if (!jobs)
        return answer_without_daemon(cli, id);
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
    json_object *status = cli_call(cli, request_new("status"));
    /* The daemon may serve only other schedulers, and then there is no Slurm to ask. */
    bool serves_slurm = json_length(json_get(status, "watchers", json_type_array)) > 0;
    json_put_text(reply, "mode", json_get_text(status, "mode", NULL));
    json_object_put(status);
    if (!is_known)
        return ask_only_slurm(cli, id, reply);
    /* The job may pend again, have tasks that still pend, or have an id that an earlier one had. */
    if (job_id_is_slurms(id) && serves_slurm)
        add_slurms_answer(cli, id, SECOND_OPINION_TIMEOUT_MS, reply);
    drop_stale_waiting(reply);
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
