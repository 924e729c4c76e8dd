/* sharp_slurm: the command line. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/strlist.h"
#include "spank/environment.h"
#include "spank/sharp_slurm/verbs.h"

enum {
    EXIT_USAGE = 2
};

static const char help[] =
    "Usage: sharp_slurm VERB [--conf FILE] [OPTION]...\n"
    "Speaks for Slurm to sharp_am. Built for Slurm " SLURM_RELEASE ".\n"
    "\n"
    "  prolog          reserve for the job in the environment, as PrologSlurmctld\n"
    "  epilog          release it, as EpilogSlurmctld\n"
    "  watch [--once]  reserve for jobs, record their verdicts, and release what has ended\n"
    "  env [--host NAME] [--json]\n"
    "                  print the job's variables for a shell\n"
    "  settings        check the settings, and print them with their help\n"
    "  doctor          print Slurm's side of sharp_cmd doctor, as JSON\n"
    "\n"
    "Run by slurmctld, it needs no verb. The settings are in FILE, else in $" SITE_PATH_VARIABLE
    ",\n"
    "else in sharp_slurm.conf beside this program, beside $SLURM_CONF, or in\n" CONF_DIR ".\n";

struct command {
    const char *verb, *conf, *host;
    bool once, json;
};

/* What the site's settings were faulted for, until there is a log to say it in. */
static struct strlist complaints;
static bool hook_finished;

static void keep_complaint(const char *message)
{
    strlist_add(&complaints, message);
}

/* libslurm exits with 1 when it cannot start, which slurmctld would take for a failed prolog. */
static void excuse_libslurm(void)
{
    if (hook_finished)
        return;
    log_error("libslurm gave up; is slurm_conf right in sharp_slurm.conf?");
    _exit(0);
}

static int parse_command(int argc, char **argv, struct command *command)
{
    const char *context = getenv("SLURM_SCRIPT_CONTEXT");

    if (argc > 1)
        command->verb = argv[1];
    else if (context && !strcmp(context, "prolog_slurmctld"))
        command->verb = "prolog";
    else if (context && !strcmp(context, "epilog_slurmctld"))
        command->verb = "epilog";
    else
        return -1;
    for (int i = 2; i < argc; i++) {
        if (!strcmp(argv[i], "--conf") && i + 1 < argc)
            command->conf = argv[++i];
        else if (!strcmp(argv[i], "--host") && i + 1 < argc)
            command->host = argv[++i];
        else if (!strcmp(argv[i], "--once"))
            command->once = true;
        else if (!strcmp(argv[i], "--json"))
            command->json = true;
        else
            return -1;
    }
    return 0;
}

static int run_hook(const struct site *site, bool is_prolog, int64_t stamp)
{
    atexit(excuse_libslurm);
    if (is_prolog)
        run_prolog(site, stamp);
    else
        run_epilog(site, stamp);
    hook_finished = true;
    return EXIT_SUCCESS;
}

static int run(const struct command *command, struct site *site, int64_t stamp)
{
    const char *verb = command->verb;
    bool is_hook = !strcmp(verb, "prolog") || !strcmp(verb, "epilog");
    bool is_watch = !strcmp(verb, "watch");

    if (!strcmp(verb, "settings"))
        site_check_scripts(site, &complaints);
    if (!strcmp(verb, "doctor"))
        return run_doctor(site, &complaints);
    if (is_hook || is_watch)
        site_use_on_controller(site);
    for (size_t i = 0; i < complaints.count; i++)
        log_warning("%s", complaints.items[i]);
    if (is_hook)
        return run_hook(site, !strcmp(verb, "prolog"), stamp);
    if (is_watch)
        return run_watch(site, command->once);
    if (!strcmp(verb, "env"))
        return run_env(site, command->host, command->json);
    if (!strcmp(verb, "settings"))
        return complaints.count ? EXIT_USAGE : setting_table_write(&site_table, site, stdout) < 0;
    log_info("unknown verb \"%s\"; see sharp_slurm --help", verb);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int64_t stamp = environment_number(&process_environment, HOOK_STAMP_VARIABLE, clock_wall_us());
    const char *from_plugin = getenv(ENVIRONMENT_PLUGIN_ARGUMENTS);
    struct strlist arguments = {0};
    struct command command = {0};
    struct site site;
    char path[PATH_MAX];

    if (argc > 1 && !strcmp(argv[argc - 1], "--help"))
        return fputs(help, stdout) < 0;
    if (argc > 1 && !strcmp(argv[1], "--version"))
        return puts("sharp_slurm (" PACKAGE_NAME ") " PACKAGE_VERSION
                    ", for Slurm " SLURM_RELEASE) < 0;
    if (parse_command(argc, argv, &command) < 0) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }
    const char *conf = command.conf ? command.conf : site_locate(argv[0], path);
    if (from_plugin && !strcmp(command.verb, "env"))
        strlist_split(&arguments, from_plugin, " ");
    else if (!conf && access(SITE_FILE_INSTALLED, F_OK) < 0)
        site_plugin_arguments(&arguments);
    int status = site_load(&site, conf, (int)arguments.count, arguments.items, keep_complaint) < 0
                     ? EXIT_FAILURE
                     : run(&command, &site, stamp);
    site_free(&site);
    strlist_free(&arguments);
    strlist_free(&complaints);
    return status;
}
