/* sharp_cmd trial: runs a real all-reduce with and without SHARP, or reads such runs. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cmd/trial/judge.h"
#include "cmd/trial/print.h"
#include "cmd/trial/slurm.h"
#include "cmd/trial/tell.h"
#include "cmd/verbs.h"
#include "common/buffer.h"
#include "common/hostlist.h"
#include "common/log.h"

enum {
    DEFAULT_LIMIT_SECONDS = 300,
    MAX_PROBED_HOSTS = 16,
};

/* Every run logs the same, so that the logging slows none more than another. */
#define LOGGING "NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=INIT,ENV,NET,TUNING", "SHARP_COLL_LOG_LEVEL=3"
#define SHARP_ON "NCCL_COLLNET_ENABLE=1", "SHARP_COLL_ENABLE_SAT=1"

static const char *const *const role_variables[RUN_ROLES] = {
    [RUN_OFF] = (const char *const[]){LOGGING, "SLURM_SHARP=off", "NCCL_COLLNET_ENABLE=0", NULL},
    [RUN_ON] = (const char *const[]){LOGGING, SHARP_ON, NULL},
    [RUN_FORCED] = (const char *const[]){LOGGING, SHARP_ON, ("NCCL_ALGO=" FORCED_ALGORITHMS), NULL},
};

struct session {
    struct cli *cli;
    struct strlist hosts;
    int64_t gpus, limit_seconds;
    char directory[PATH_MAX - 64];
    struct allocation allocation;
    struct trial trial;
};

/* A command line that is being built. */
struct arguments {
    struct strlist list;
    bool failed;
};

struct progress {
    const char *name;
    struct sweep sweep;
};

PRINTF_LIKE(2, 3) static void add(struct arguments *arguments, const char *format, ...)
{
    va_list values;
    char *text;

    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    if (length < 0 || strlist_add(&arguments->list, text) < 0)
        arguments->failed = true;
    if (length >= 0)
        free(text);
}

static void add_each(struct arguments *arguments, const struct cli *cli, const char *option,
                     const char *prefix)
{
    size_t position = 0;

    for (const char *value; (value = cli_next_value(cli, option, &position));)
        add(arguments, "%s%s", prefix, value);
}

static const char *option_or(const struct cli *cli, const char *name, const char *fallback)
{
    if (cli_option(cli, name))
        return cli_option(cli, name);
    return fallback;
}

/* The job asks by variables and not by --sharp, which a Slurm without our plugin would refuse. */
static void prepare_environment(void)
{
    static const char *const removed[] = {
        "NCCL_ALGO",         "NCCL_PROTO",       "NCCL_DEBUG_FILE",       "SLURM_SHARP_UNSET",
        "NCCL_TESTS_DEVICE", "NCCL_TESTS_SPLIT", "NCCL_TESTS_SPLIT_MASK", "NCCL_COLLNET_ENABLE"};

    for (size_t i = 0; i < COUNT_OF(removed); i++) {
        if (getenv(removed[i]))
            log_info("the trial runs without your %s", removed[i]);
        unsetenv(removed[i]);
    }
    setenv("SLURM_SHARP", "preferred,sat", 1);
}

static int allocate(struct session *session, struct error *error)
{
    const struct cli *cli = session->cli;
    struct arguments options = {0};
    struct error unknown;
    bool differ = false;
    int64_t gpus = 0;

    int counted =
        slurm_count_gpus(cli->operands[0], session->hosts.count, &gpus, &differ, &unknown);
    if (counted < 0 && !session->gpus)
        return fail(error, "%s", unknown.text);
    if (differ && !session->gpus)
        log_info("the nodes' numbers of GPUs differ, so each runs %" PRId64, gpus);
    if (!session->gpus)
        session->gpus = gpus;

    add(&options, "--job-name=sharp-trial");
    add(&options, "--nodelist=%s", cli->operands[0]);
    add(&options, "--nodes=%zu", session->hosts.count);
    add(&options, "--ntasks-per-node=%" PRId64, session->gpus);
    add(&options, "--exclusive");
    add(&options, "--mem=0");
    add(&options, "--time=%" PRId64, RUN_ROLES * session->limit_seconds / 60 + 3);
    if (counted == 0)
        add(&options, "--gres=gpu:%" PRId64, session->gpus);
    add_each(&options, cli, "partition", "--partition=");
    add_each(&options, cli, "account", "--account=");
    add_each(&options, cli, "salloc", "");
    log_info("asking Slurm for %zu whole nodes, to run on %" PRId64 " GPUs of each",
             session->hosts.count, session->gpus);
    prepare_environment();
    int result = fail_memory(error);
    if (!options.failed)
        result = allocation_begin(&session->allocation, &options.list, error);
    strlist_free(&options.list);
    return result;
}

static void show_progress(void *context, char *line)
{
    struct progress *progress = context;
    size_t before = progress->sweep.row_count;
    char size[SIZE_TEXT];

    sweep_read_line(&progress->sweep, line);
    if (progress->sweep.row_count == before || progress->sweep.hosts.count < 2 ||
        progress->sweep.is_split)
        return;
    const struct sweep_row *row = &progress->sweep.rows[before];
    log_info("  %s: %s at %.2f GB/s", progress->name, format_size(row->bytes, size),
             row->bus_bandwidth);
}

/* Runs the sweep on all the hosts. On a pair of them, it runs only the smallest size. */
static int run_step(struct session *session, enum role role, const char *name, const char *pair,
                    struct trial_run *run, struct error *error)
{
    const struct cli *cli = session->cli;
    const char *smallest = option_or(cli, "min-size", "64K");
    const char *largest = option_or(cli, "max-size", "4G");
    struct progress progress = {.name = name};
    struct arguments arguments = {0};
    size_t nodes = session->hosts.count;
    char log[PATH_MAX];

    if (pair) {
        add(&arguments, "--nodelist=%s", pair);
        nodes = 2;
        largest = smallest;
    }
    add(&arguments, "--nodes=%zu", nodes);
    add(&arguments, "--ntasks=%" PRId64, (int64_t)nodes * session->gpus);
    add(&arguments, "--kill-on-bad-exit=1");
    /* On one core, a rank's own threads would slow each other. */
    add(&arguments, "--cpu-bind=none");
    add_each(&arguments, cli, "mpi", "--mpi=");
    add_each(&arguments, cli, "srun", "");
    const char *const command[] = {option_or(cli, "program", "all_reduce_perf"),
                                   "-b",
                                   smallest,
                                   "-e",
                                   largest,
                                   "-f",
                                   "4",
                                   "-g",
                                   "1",
                                   "-c",
                                   "1"};
    for (size_t i = 0; i < COUNT_OF(command); i++)
        add(&arguments, "%s", command[i]);
    snprintf(log, sizeof log, "%s/%.40s.log", session->directory, name);
    struct step step = {.arguments = &arguments.list,
                        .variables = role_variables[role],
                        .log = log,
                        .limit_seconds = session->limit_seconds,
                        .read_line = show_progress,
                        .context = &progress};
    int result = fail_memory(error);
    if (!arguments.failed)
        result = allocation_run(&session->allocation, &step, error);
    strlist_free(&arguments.list);
    sweep_free(&progress.sweep);
    if (result < 0)
        return -1;
    snprintf(run->failure, sizeof run->failure, "%s", step.failure);
    return trial_run_read(run, log, error);
}

static bool was_refused(const struct findings *findings, const struct refused_adapter *adapter)
{
    for (size_t i = 0; i < findings->refused_count; i++) {
        const struct refused_adapter *other = &findings->refused[i];
        if (!*other->adapter || !strcmp(other->adapter, adapter->adapter))
            return true;
    }
    return false;
}

/* Notes the suspects that worked in this probe. One in which SHARP was not set up shows nothing. */
static void acquit(struct trial *trial, const struct trial_run *probe)
{
    const struct findings *suspects = &trial->runs[RUN_ON].findings;
    char place[PLACE_TEXT_SIZE];

    if (!probe->findings.set_up)
        return;
    for (size_t i = 0; i < suspects->refused_count; i++) {
        const struct refused_adapter *suspect = &suspects->refused[i];
        if (!strlist_contains(&probe->sweep.hosts, suspect->host) ||
            was_refused(&probe->findings, suspect))
            continue;
        snprintf(place, sizeof place, "%s/%s", suspect->host, suspect->adapter);
        (void)strlist_add(&trial->sound, place);
    }
}

/* One bad port fails its rail on every host. Each host is tried with both neighbours to find it. */
static int find_bad_ports(struct session *session, struct error *error)
{
    const struct findings *on = &session->trial.runs[RUN_ON].findings;
    const struct strlist *hosts = &session->hosts;
    char pair[2 * HOSTLIST_MAX_NAME + 2], name[32];
    int result = 0;

    if (on->refused_count < 2 || !cause_is_of_port(on->refused[0].cause) || hosts->count < 3 ||
        hosts->count > MAX_PROBED_HOSTS)
        return 0;
    for (size_t i = 0; i < hosts->count && !result; i++) {
        struct trial_run probe = {0};
        snprintf(pair, sizeof pair, "%s,%s", hosts->items[i], hosts->items[(i + 1) % hosts->count]);
        snprintf(name, sizeof name, "pair-%zu", i + 1);
        log_info("looking for the refused port: %s", pair);
        result = run_step(session, RUN_ON, name, pair, &probe, error);
        if (!result)
            acquit(&session->trial, &probe);
        trial_run_free(&probe);
    }
    /* If every suspect has worked since, the refusal stands as it was seen. */
    bool has_culprit = false;
    for (size_t i = 0; i < on->refused_count; i++) {
        snprintf(pair, sizeof pair, "%s/%s", on->refused[i].host, on->refused[i].adapter);
        if (!strlist_contains(&session->trial.sound, pair))
            has_culprit = true;
    }
    if (!has_culprit)
        strlist_free(&session->trial.sound);
    return result;
}

static int run_sweeps(struct session *session, struct error *error)
{
    struct trial_run *runs = session->trial.runs;

    for (enum role role = RUN_OFF; role < RUN_ROLES; role++) {
        log_info("run %d of %d: SHARP %s", role + 1, RUN_ROLES, role_names[role]);
        if (run_step(session, role, role_names[role], NULL, &runs[role], error) < 0)
            return -1;
        if (role == RUN_OFF && trial_run_flaw(&runs[role]))
            return 0;
        /* Forcing SHARP where it could not be set up only crashes, or hangs. */
        if (role == RUN_ON && (!runs[role].findings.set_up || runs[role].findings.refused_count))
            return find_bad_ports(session, error);
    }
    return 0;
}

static int make_directory(struct session *session, struct error *error)
{
    const char *named = cli_option(session->cli, "logs");
    time_t now = time(NULL);
    struct tm local;

    if (named && strlen(named) >= sizeof session->directory)
        return fail(error, "--logs is too long a path");
    if (named)
        snprintf(session->directory, sizeof session->directory, "%s", named);
    else
        strftime(session->directory, sizeof session->directory, "sharp-trial-%Y%m%d-%H%M%S",
                 localtime_r(&now, &local));
    /* A new one, so that no log of an earlier trial is lost or is taken for this one's. */
    if (mkdir(session->directory, 0777) < 0)
        return fail(error, "cannot make %s for the logs: %s; name a new directory with --logs",
                    session->directory, strerror(errno));
    return 0;
}

static json_object *report_refusal(const struct session *session, const char *grant)
{
    json_object *report = json_object_new_object();

    json_put_text(report, "verdict", "not_granted");
    json_put_text(report, "grant", grant);
    json_put_text(report, "grant_reason",
                  allocation_get(&session->allocation, "SHARP_GRANT_REASON"));
    return report;
}

static void tell_daemon(const struct session *session, json_object *report)
{
    struct told_job job = {.id = allocation_get(&session->allocation, "SLURM_JOB_ID"),
                           .cluster = allocation_get(&session->allocation, "SLURM_CLUSTER_NAME"),
                           .is_trial = true};

    /* A trial that could not run says nothing of the fabric, and must not replace one that did. */
    if (json_has_text(report, "verdict", "failed"))
        return;
    tell_trial(session->cli, report, &session->trial.sound);
    tell_faults(session->cli, job, report);
}

/* Returns the report, or NULL. */
static json_object *conduct(struct session *session, struct error *error)
{
    if (allocate(session, error) < 0)
        return NULL;
    const char *grant = allocation_get(&session->allocation, "SHARP_GRANT");
    if (grant && strcmp(grant, "granted"))
        return report_refusal(session, grant);
    if (!grant)
        grant = "none";
    if (run_sweeps(session, error) < 0)
        return NULL;
    json_object *report = trial_judge(&session->trial);
    json_put_text(report, "job", allocation_get(&session->allocation, "SLURM_JOB_ID"));
    json_put_text(report, "grant", grant);
    json_put_text(report, "logs", session->directory);
    tell_daemon(session, report);
    return report;
}

static enum exit_status finish(const struct cli *cli, json_object *report)
{
    bool works = json_has_text(report, "verdict", "pays") ||
                 json_has_text(report, "verdict", "does_not_pay");
    bool is_proven = json_get_bool(report, "proven");
    enum exit_status status = cli_print(cli, report, print_trial);

    if (!works || !is_proven)
        return EXIT_REFUSED;
    return status;
}

static bool is_size(const char *text)
{
    const char *unit = text + strspn(text, "0123456789");

    return unit != text && *text != '0' && (!*unit || (strchr("KMGkmg", *unit) && !unit[1]));
}

static enum exit_status check_usage(struct session *session)
{
    const struct cli *cli = session->cli;
    struct strlist listed = {0};
    struct error error;

    if (cli->operand_count > 1)
        return cli_fail(EXIT_USAGE, "trial takes one HOSTLIST; to judge logs, add --read");
    if (!cli_number(cli, "gpus", 1, 1024, &session->gpus) ||
        !cli_number(cli, "time-limit", 1, 86400, &session->limit_seconds))
        return EXIT_USAGE;
    if (!is_size(option_or(cli, "min-size", "1")) || !is_size(option_or(cli, "max-size", "1")))
        return cli_fail(EXIT_USAGE, "a size is a number of bytes, with K, M or G if you like");
    if (hostlist_expand(cli->operands[0], &listed, &error) < 0)
        return cli_fail(EXIT_USAGE, "%s", error.text);
    for (size_t i = 0; i < listed.count; i++)
        if (!strlist_contains(&session->hosts, listed.items[i]))
            (void)strlist_add(&session->hosts, listed.items[i]);
    strlist_free(&listed);
    if (session->hosts.count < 2)
        return cli_fail(EXIT_USAGE, "SHARP works between nodes, so a trial needs two or more");
    if (getenv("SLURM_JOB_ID"))
        return cli_fail(EXIT_USAGE, "a trial makes its own allocation, so run it outside job %s",
                        getenv("SLURM_JOB_ID"));
    if (make_directory(session, &error) < 0)
        return cli_fail(EXIT_USAGE, "%s", error.text);
    return EXIT_DONE;
}

static enum exit_status try_hosts(struct session *session)
{
    enum exit_status status = check_usage(session);
    struct error error;

    if (status != EXIT_DONE)
        return status;
    slurm_catch_signals();
    json_object *report = conduct(session, &error);
    allocation_end(&session->allocation);
    bool has_logs = rmdir(session->directory) < 0;
    if (report)
        return finish(session->cli, report);
    if (slurm_caught_signal())
        log_info("interrupted; the nodes are given back");
    else
        log_info("%s", error.text);
    if (has_logs)
        log_info("the logs are in %s", session->directory);
    return EXIT_REFUSED;
}

static enum exit_status read_logs(struct session *session)
{
    const struct cli *cli = session->cli;
    struct error error;

    session->trial.was_read = true;
    if (trial_runs_read(session->trial.runs, cli->operands, (size_t)cli->operand_count, &error) < 0)
        return cli_fail(EXIT_USAGE, "%s", error.text);
    return finish(cli, trial_judge(&session->trial));
}

static enum exit_status run_trial(struct cli *cli)
{
    struct session session = {.cli = cli, .limit_seconds = DEFAULT_LIMIT_SECONDS};
    enum exit_status status;

    if (cli_option(cli, "read"))
        status = read_logs(&session);
    else
        status = try_hosts(&session);
    for (enum role role = RUN_OFF; role < RUN_ROLES; role++)
        trial_run_free(&session.trial.runs[role]);
    strlist_free(&session.trial.sound);
    strlist_free(&session.hosts);
    return status;
}

static const struct verb trial_verb = {
    .name = "trial",
    .operands = "HOSTLIST | --read LOG...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .summary = "Time a real all-reduce with SHARP off, on and forced",
    .details =
        "It runs nccl-tests' all_reduce_perf, built with MPI, on whole nodes through Slurm. It\n"
        "says whether NVIDIA's manager answers, which adapters it refuses, from which size SHARP\n"
        "pays, and whether NCCL chooses it. The exit status is 0 if SHARP is shown to work,\n"
        "whether or not it pays. sharp_am keeps the result of root's or SlurmUser's trial.",
    .options =
        (const struct cli_option[]){
            {"read", NULL, "run nothing, and judge logs with SHARP off, on and perhaps forced"},
            {"program", "PATH", "all_reduce_perf, if it is not on the nodes' PATH"},
            {"partition", "NAME", "the job's partition"},
            {"account", "NAME", "the job's account"},
            {"mpi", "TYPE", "as srun's --mpi, such as pmix"},
            {"salloc", "OPTION", "another option for the job, as --salloc=--qos=high; repeatable"},
            {"srun", "OPTION", "another option for each run, as for a container; repeatable"},
            {"gpus", "N", "GPUs of each node (default: all that Slurm knows)"},
            {"min-size", "BYTES", "the smallest all-reduce (default: 64K)"},
            {"max-size", "BYTES", "the largest (default: 4G)"},
            {"time-limit", "SECONDS", "for each run (default: 300)"},
            {"logs", "DIR", "a new directory for the logs (default: sharp-trial-DATE-TIME)"},
            {0},
        },
    .calls_daemon = true,
    .run = run_trial,
};

const struct verb *const trial_verbs[] = {&trial_verb, NULL};
