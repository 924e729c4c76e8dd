/* sharp_cmd setup: the command line, and what it prints. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/setup/files.h"
#include "cmd/setup/host.h"
#include "cmd/setup/stage.h"
#include "cmd/setup/steps.h"
#include "cmd/setup/text.h"
#include "cmd/verbs.h"
#include "common/clock.h"

enum {
    /* For the watcher to call, and the scheduler plugin to get its first snapshot. */
    SETTLE_MS = 20000,
    PAUSE_US = 250000,
};

struct run {
    const struct cli *cli;
    struct record record;
    int lock; /* -1 if it is not held */
    struct plan plan;
    struct progress progress;
    FILE *commentary;
    json_object *report; /* printed with --json */
};

static const char *describe_task(json_object *task)
{
    const char *hosts = json_get_text(task, "hosts", "");

    if (json_get_text(task, "copy", NULL))
        return text_format("copy %s to %s", json_get_text(task, "copy", ""), hosts);
    if (json_get_text(task, "remove", NULL))
        return text_format("remove %s from %s", json_get_text(task, "remove", ""), hosts);
    return text_format("on %s: %s", hosts, json_get_text(task, "run", ""));
}

/* Each line gets the prefix, so that patch passes over it. */
static void say(const struct run *run, const char *prefix, const char *text)
{
    for (struct line line = {0}; !run->cli->json && text_next_line(text, &line);)
        fprintf(run->commentary, "%s%s\n", prefix, text_part(line.start, line.end));
}

static void report_stage(struct run *run, const char *prefix)
{
    json_put_text(run->report, "stage", run->plan.stage);
    json_put_text(run->report, "fabric", run->plan.fabric);
    say(run, prefix, text_format("Stage: %s", run->plan.stage));
    if (run->plan.fabric)
        say(run, prefix,
            text_format("%c%s.", toupper((unsigned char)*run->plan.fabric), run->plan.fabric + 1));
}

static void report_the_rest(struct run *run, const char *prefix)
{
    json_object *tasks = plan_elsewhere(&run->plan);

    if (json_length(tasks))
        say(run, prefix, "Left for you to do, in this order:");
    for (size_t i = 0; i < json_length(tasks); i++)
        say(run, text_format("%s  ", prefix), describe_task(json_object_array_get_idx(tasks, i)));
    for (size_t i = 0; i < run->plan.notes.count; i++)
        say(run, prefix, run->plan.notes.items[i]);
    json_put(run->report, "elsewhere", tasks);
    json_put(run->report, "notes", json_new_texts(&run->plan.notes));
}

static int report_files(struct run *run, bool prints, struct error *error)
{
    json_object *files = json_object_new_array();
    const char *diff;
    int result = 0;

    for (const struct change *change = run->plan.changes; change; change = change->next) {
        if ((result = host_diff(change->path, change->from, change->to, &diff, error)) < 0)
            break;
        json_object *file = json_object_new_object();
        json_put_text(file, "path", change->path);
        json_put_text(file, "diff", diff);
        json_push(files, file);
        if (prints)
            fputs(diff, stdout);
    }
    json_put(run->report, "files", files);
    return result;
}

static void report_steps(struct run *run, const struct strlist *steps)
{
    json_put_bool(run->report, "changed", steps->count > 0);
    json_put(run->report, "steps", json_new_texts(steps));
}

static enum exit_status show(struct run *run, struct error *error)
{
    struct strlist steps = {0};

    if (report_files(run, !run->cli->json, error) < 0)
        return EXIT_REFUSED;
    /* patch takes an empty input, but fails on one that has words and no diff. */
    if (!run->plan.changes)
        run->commentary = stderr;
    if (!run->plan.obstacle && steps_check(&run->plan, &run->record, error) < 0)
        strlist_add(&run->plan.notes, text_format("--apply would fail: %s.", error->text));
    report_stage(run, "# ");
    for (const struct step *step = steps_for(&run->plan); step; step = step->next)
        strlist_add(&steps, step->text);
    if (steps.count)
        say(run, "# ", "Nothing was changed. With --apply, setup would:");
    else
        say(run, "# ", "There is nothing to change.");
    for (size_t i = 0; i < steps.count; i++)
        say(run, "#   ", steps.items[i]);
    report_steps(run, &steps);
    strlist_free(&steps);
    report_the_rest(run, "# ");
    if (!run->plan.obstacle)
        return EXIT_DONE;
    error_format(error, "--apply would fail: %s", run->plan.obstacle);
    return EXIT_REFUSED;
}

static bool run_doctor(struct run *run)
{
    const char *argv[] = {
        path_resolve("/proc/self/exe"), "doctor", "--stage", run->plan.stage, NULL, NULL};
    int64_t deadline = clock_steady_ms();
    const char *output;
    int status;

    if (run->cli->json)
        argv[4] = "--json";
    if (run->progress.done.count)
        deadline += SETTLE_MS;
    while ((status = host_run(argv, &output, NULL)) && clock_steady_ms() < deadline)
        usleep(PAUSE_US);
    say(run, "", output);
    json_object *findings = json_parse_object(output, strcspn(output, "\n"), NULL);
    if (findings)
        json_put(run->report, "doctor", findings);
    return status == 0;
}

static enum exit_status apply(struct run *run, struct error *error)
{
    if (run->cli->json && report_files(run, false, error) < 0)
        return EXIT_REFUSED;
    report_stage(run, "");
    int result = steps_apply(&run->plan, &run->record, &run->progress, error);
    report_steps(run, &run->progress.done);
    if (result < 0)
        return EXIT_REFUSED;
    if (!run->progress.done.count)
        say(run, "", "There is nothing to change.");
    bool is_well = run_doctor(run);
    report_the_rest(run, "");
    if (is_well)
        return EXIT_DONE;
    error_format(error, "the files are in place, but doctor has found a fault");
    return EXIT_REFUSED;
}

/* Without its daemon, nothing would take a grant out of the fabric again. */
static int check_no_grants(const struct plan *plan, struct error *error)
{
    if (!plan->am.is_set || plan->am.is_active || !text_equal(host_daemon_says("driver"), "ufm"))
        return 0;
    json_object *reply = host_call_daemon(request_new("jobs"), NULL);
    size_t count = json_length(json_get(reply, "jobs", json_type_array));
    json_object_put(reply);
    if (count)
        return fail(error, "jobs still have grants in UFM. Run sharp_cmd tenants --entitled no, "
                           "and undo once sharp_cmd jobs lists none");
    return 0;
}

static enum exit_status undo(struct run *run, struct error *error)
{
    if (!run->record.exists) {
        say(run, "", "There is nothing to undo: setup has changed nothing on this host.");
        report_steps(run, &run->progress.done);
        /* A run may have been interrupted while it made or removed the record. */
        if (record_remove(&run->record, error) < 0)
            return EXIT_REFUSED;
        return EXIT_DONE;
    }
    setenv("SLURM_CONF", run->record.cluster.slurm_conf, true);
    if (record_plan_undo(&run->record, &run->plan, error) < 0)
        return EXIT_REFUSED;
    steps_spare_controller(&run->plan, &run->record);
    if (steps_check(&run->plan, &run->record, error) < 0 ||
        check_no_grants(&run->plan, error) < 0) {
        error_format(error, "%.950s. Nothing was changed", error->text);
        return EXIT_REFUSED;
    }
    if (run->cli->json && report_files(run, false, error) < 0)
        return EXIT_REFUSED;
    int result = steps_undo(&run->plan, &run->record, &run->progress, error);
    report_steps(run, &run->progress.done);
    report_the_rest(run, "");
    if (result == 0)
        return EXIT_DONE;
    error_format(error, "%s. Mend that, and run --undo again", error->text);
    return EXIT_REFUSED;
}

static int check_options(const struct cli *cli, struct error *error)
{
    const char *stage = cli_option(cli, "stage"), *topology = cli_option(cli, "topology");

    if (stage && strcmp(stage, "observe") && strcmp(stage, "enforce") && strcmp(stage, "steer"))
        return fail(error, "--stage is observe, enforce or steer, not \"%s\"", stage);
    if (cli_option(cli, "undo") && (stage || topology || cli_option(cli, "apply")))
        return fail(error, "--undo takes back all that setup has done, and goes with no other "
                           "option. To go down a stage, give --stage with --apply");
    if (topology && access(topology, F_OK) < 0)
        return fail(error, "--topology %s: %s", topology, strerror(errno));
    return 0;
}

static enum exit_status carry_out(struct run *run, struct error *error)
{
    const char *stage = cli_option(run->cli, "stage"), *topology = cli_option(run->cli, "topology");
    bool applies = cli_option(run->cli, "apply"), undoes = cli_option(run->cli, "undo");

    if (check_options(run->cli, error) < 0)
        return EXIT_USAGE;
    if ((applies || undoes) && geteuid() != 0) {
        error_format(error, "--apply and --undo need root");
        return EXIT_REFUSED;
    }
    if (((applies || undoes) && (run->lock = record_lock(error)) < 0) ||
        record_load(&run->record, !applies && !undoes, error) < 0)
        return EXIT_REFUSED;
    if (undoes)
        return undo(run, error);
    /* The file itself may be a link that something moves on. */
    if (topology && *topology != '/')
        topology = text_format("%s/%s", path_resolve(path_directory(topology)), basename(topology));
    if (stage_plan(text_or(stage, run->record.pending_stage), topology, &run->plan, error) < 0)
        return EXIT_USAGE;
    record_resume(&run->record, &run->plan);
    steps_spare_controller(&run->plan, &run->record);
    if (applies)
        return apply(run, error);
    return show(run, error);
}

static enum exit_status run_setup(struct cli *cli)
{
    struct run run = {.cli = cli,
                      .lock = -1,
                      .commentary = stdout,
                      .progress.is_verbose = !cli->json,
                      .report = json_object_new_object()};
    struct error error;

    /* Every user's srun must get into the directories that are made. */
    umask(022);
    enum exit_status status = carry_out(&run, &error);
    fflush(stdout);
    if (status != EXIT_DONE) {
        cli_fail(status, "%s", error.text);
        json_put_text(run.report, "error", error.text);
    }
    if (cli->json && status != EXIT_USAGE)
        puts(text_or(json_text(run.report), "{}"));
    if (run.lock >= 0)
        record_unlock(run.lock);
    json_object_put(run.report);
    strlist_free(&run.progress.done);
    plan_free(&run.plan);
    record_free(&run.record);
    texts_free();
    return status;
}

static const struct verb setup_verb = {
    .name = "setup",
    .summary = "Set slurm-sharp up on Slurm's controller, or take that back",
    .details =
        "It reads Slurm's configuration, finds the fabric's source, and shows the files for a\n"
        "stage as a diff. That needs no root, and changes nothing.\n"
        "STAGE is observe, enforce or steer. In the first, no job notices; in the second, jobs\n"
        "get their verdicts; the third also loads the scheduler plugin into slurmctld.\n"
        "A run that fails is rolled back. After an interruption, run it again.\n"
        "Before --undo, wait until no queued job has --sharp: Slurm would ignore even\n"
        "--sharp=required, and an srun --sharp in its script would fail.",
    .options =
        (const struct cli_option[]){
            {"stage", "STAGE", "default: observe on a new site, else the present stage"},
            {"topology", "FILE", "the fabric, if this host can find it in no other way"},
            {"apply", NULL, "write the files, restart what must be restarted, and run doctor"},
            {"undo", NULL, "restore the files and units as they were before the first --apply"},
            {0},
        },
    .run = run_setup,
};

const struct verb *const setup_verbs[] = {&setup_verb, NULL};
