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
    CANNOT_RUN = 127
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
    int status, problem = child_run(&child, &status);

    if (problem)
        log_error("cannot run %s: %s", script, strerror(problem));
    return problem ? -1 : status;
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
        int status = run(scripts.items[i]);
        result = result ? result : status;
        if (status && stops_at_failure && i + 1 < scripts.count)
            log_error("job %s: %s failed, so the site_prolog after it is not run",
                      getenv("SLURM_JOB_ID"), scripts.items[i]);
    }
    strlist_free(&scripts);
    return result;
}

int main(int argc, char **argv)
{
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
    site_load(&site, conf, 0, NULL);
    site_use_on_controller(&site);
    if (site.faults.count && is_prolog) /* an unreadable file hides the site's own scripts */
        log_error("%s", site.faults.items[0]);
    if (!conf && is_prolog && access(SITE_FILE_INSTALLED, F_OK) < 0)
        log_warning("there is no " SITE_FILE_INSTALLED ", so no site_prolog or site_epilog is run");
    if (!is_prolog)
        hook_epilog(&site);
    int status = run_scripts(is_prolog ? site.site_prolog : site.site_epilog, is_prolog);
    /* Slurm lets a job go on if its prolog dies of a signal. */
    if (is_prolog && (status == 0 || (status > 0 && WIFSIGNALED(status))))
        hook_prolog(&site);
    site_free(&site);
    return hand_on(status);
}
