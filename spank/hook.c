/*
 * sharp_hook: what slurm.conf names as PrologSlurmctld and EpilogSlurmctld. It links no libslurm,
 * so a Slurm upgrade cannot stop it. It runs the site's own scripts, and hands on their status.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/child.h"
#include "common/log.h"
#include "spank/hooks.h"

enum {
    EXIT_USAGE = 2,
    CANNOT_RUN = 127,
};

static const char help[] =
    "Usage, in slurm.conf: PrologSlurmctld=.../sharp_hook and EpilogSlurmctld=.../sharp_hook\n"
    "Has trees reserved and released, and runs site_prolog and site_epilog of\n"
    "sharp_slurm.conf. Only those scripts can fail a job.\n";

/* Returns a wait status, or -1 if the script did not start. */
static int run(const char *script)
{
    const char *argv[] = {script, NULL};
    const struct child child = {.argv = argv, .timeout_ms = CHILD_NO_TIMEOUT, .cancel_fd = -1};
    int status;

    int problem = child_run(&child, &status);
    if (problem) {
        log_error("cannot run %s: %s", script, strerror(problem));
        return -1;
    }
    return status;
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
    int result = 0;

    if (list && strlist_split(&scripts, list, "\n") < 0)
        result = -1;
    for (size_t i = 0; i < scripts.count; i++) {
        if (result != 0 && stops_at_failure)
            break;
        int status = run(scripts.items[i]);
        if (result == 0)
            result = status;
        if (status != 0 && stops_at_failure && i + 1 < scripts.count)
            log_error("job %s: %s failed, so the site_prolog after it is not run",
                      getenv("SLURM_JOB_ID"), scripts.items[i]);
    }
    strlist_free(&scripts);
    return result;
}

static int run_prolog(const struct site *site, const char *conf)
{
    /* An unreadable file hides the site's own scripts, so it must not pass in silence. */
    if (site->faults.count)
        log_error("%s", site->faults.items[0]);
    if (!conf && access(SITE_FILE_INSTALLED, F_OK) < 0)
        log_warning("there is no " SITE_FILE_INSTALLED ", so no site_prolog or site_epilog is run");
    int status = run_scripts(site->site_prolog, true);
    /* Slurm lets a job go on if its prolog dies of a signal. */
    if (status == 0 || (status > 0 && WIFSIGNALED(status)))
        hook_prolog(site);
    return status;
}

static int run_epilog(const struct site *site)
{
    hook_epilog(site);
    return run_scripts(site->site_epilog, false);
}

/* Returns the exit status. */
static int print_usage(const char *argument, const char *context)
{
    fputs(help, argument ? stdout : stderr);
    /* If it is named as a node's Prolog by mistake, a failure would drain the node. */
    if (context)
        return EXIT_SUCCESS;
    if (argument && !strcmp(argument, "--help"))
        return EXIT_SUCCESS;
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    const char *context = getenv("SLURM_SCRIPT_CONTEXT");
    bool is_prolog = context && !strcmp(context, "prolog_slurmctld");
    bool is_epilog = context && !strcmp(context, "epilog_slurmctld");
    char path[PATH_MAX];
    const char *conf = site_locate(argv[0], path);
    struct site site;
    int status;

    if (argc > 1 && !strcmp(argv[1], "--version"))
        return puts("sharp_hook (" PACKAGE_NAME ") " PACKAGE_VERSION) < 0;
    if (!is_prolog && !is_epilog)
        return print_usage(argv[1], context);
    signal(SIGCHLD, SIG_DFL);
    site_load(&site, conf, 0, NULL);
    site_use_on_controller(&site);
    if (is_prolog)
        status = run_prolog(&site, conf);
    else
        status = run_epilog(&site);
    site_free(&site);
    return hand_on(status);
}
