/*
 * sharp_hook: what slurm.conf names as PrologSlurmctld and EpilogSlurmctld. It links no libslurm,
 * so a Slurm upgrade cannot stop it. It runs the site's own script and hands on its status, and
 * whatever goes wrong with sharp_slurm stays here.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/child.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/number.h"
#include "spank/ask.h"
#include "spank/sharp_slurm/verbs.h"

enum {
    /* For sharp_slurm's questions to slurmctld, beyond the time that sharp_am may take. */
    SPARE_MS = 4000,
    CANNOT_RUN = 127,
};

static const char help[] =
    "Usage, in slurm.conf: PrologSlurmctld=.../sharp_hook and EpilogSlurmctld=.../sharp_hook\n"
    "Runs sharp_slurm and the site's own scripts (site_prolog and site_epilog in\n"
    "sharp_slurm.conf). Only those scripts can fail a job.\n";

static struct error complaint;

static void keep_complaint(const char *message)
{
    if (!complaint.text[0])
        error_format(&complaint, "%s", message);
}

/* Returns a wait status, or -1 if the program did not start or was killed at the deadline. */
static int run(const char *program, const char *argument, int64_t timeout_ms)
{
    const char *argv[] = {program, argument, NULL};
    const struct child child = {
        .argv = argv, .timeout_ms = timeout_ms, .cancel_fd = -1, .skips_reaping = true};
    int status, problem = child_run(&child, &status);

    if (problem == ETIMEDOUT)
        log_error("%s did not end in time, and was killed", program);
    else if (problem)
        log_error("cannot run %s: %s", program, strerror(problem));
    return problem ? -1 : status;
}

static void run_sharp_slurm(const struct site *site, const char *conf, const char *verb,
                            int64_t started, int64_t limit_ms)
{
    char stamp[24];

    if (!site->helper)
        return;
    snprintf(stamp, sizeof stamp, "%" PRId64, started);
    setenv(HOOK_STAMP_VARIABLE, stamp, 1);
    if (conf)
        setenv(SITE_PATH_VARIABLE, conf, 1);
    int status = run(site->helper, verb, limit_ms + SPARE_MS);
    unsetenv(HOOK_STAMP_VARIABLE);
    if (status > 0)
        log_error("job %s goes on: %s %s ended with %s %d; is it built for this Slurm release?",
                  getenv("SLURM_JOB_ID"), site->helper, verb,
                  WIFEXITED(status) ? "status" : "signal",
                  WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

/* Ends as the script did: Slurm treats a death by signal differently from a failure. */
static int hand_on(int status)
{
    if (status < 0)
        return CANNOT_RUN;
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    return WEXITSTATUS(status);
}

/*
 * Runs the site's scripts in order, and returns the first status that is not 0. As in Slurm, a
 * prolog that fails keeps the later ones from running; every epilog runs.
 */
static int run_scripts(const char *list, bool stops_at_failure)
{
    struct strlist scripts = {0};
    int result = list && strlist_split(&scripts, list, "\n") < 0 ? -1 : 0;

    for (size_t i = 0; i < scripts.count && (result == 0 || !stops_at_failure); i++) {
        int status = run(scripts.items[i], NULL, CHILD_NO_TIMEOUT);
        result = result ? result : status;
        if (status && stops_at_failure && i + 1 < scripts.count)
            log_error("job %s: %s failed, so the site_prolog after it is not run",
                      getenv("SLURM_JOB_ID"), scripts.items[i]);
    }
    strlist_free(&scripts);
    return result;
}

static int prolog(const struct site *site, const char *conf, int64_t started)
{
    int status = run_scripts(site->site_prolog, true);
    bool job_goes_on = status == 0 || (status > 0 && WIFSIGNALED(status));
    struct ask ask = ask_of_hook(site);

    if (job_goes_on && ask_wants_trees(&ask))
        run_sharp_slurm(site, conf, "prolog", started, 1000 * site->reserve_timeout);
    return hand_on(status);
}

static int epilog(const struct site *site, const char *conf, int64_t started)
{
    run_sharp_slurm(site, conf, "epilog", started, 0);
    return hand_on(run_scripts(site->site_epilog, false));
}

int main(int argc, char **argv)
{
    int64_t started = clock_wall_us();
    const char *context = getenv("SLURM_SCRIPT_CONTEXT");
    bool is_prolog = context && !strcmp(context, "prolog_slurmctld");
    char path[PATH_MAX];
    const char *conf = site_locate(argv[0], path);
    struct site site;

    if (argc > 1 && !strcmp(argv[1], "--version"))
        return puts("sharp_hook (" PACKAGE_NAME ") " PACKAGE_VERSION) < 0;
    if (!is_prolog && (!context || strcmp(context, "epilog_slurmctld"))) {
        /* Named as a node's Prolog by mistake, a failure would drain the node. */
        fputs(help, argc > 1 ? stdout : stderr);
        return context || (argc > 1 && !strcmp(argv[1], "--help")) ? 0 : 2;
    }
    signal(SIGCHLD, SIG_DFL);
    site_load(&site, conf, 0, NULL, keep_complaint);
    site_use_on_controller(&site);
    if (complaint.text[0] && is_prolog) /* an unreadable file hides the site's own scripts */
        log_error("%s", complaint.text);
    if (!conf && is_prolog && access(SITE_FILE_INSTALLED, F_OK) < 0)
        log_warning("there is no " SITE_FILE_INSTALLED ", so no site_prolog or site_epilog is run");
    int status = is_prolog ? prolog(&site, conf, started) : epilog(&site, conf, started);
    site_free(&site);
    return status;
}
