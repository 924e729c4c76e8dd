/* sharp_slurm: the command line. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "common/strlist.h"
#include "spank/facts/report.h"
#include "spank/hooks.h"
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
    "  facts           print what this node reports of its ports and GPUs, as JSON\n"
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

static int print_settings(const struct site *site)
{
    if (site->faults.count)
        return EXIT_USAGE;
    if (setting_table_write(&site_table, site, stdout) < 0)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

static int run(const struct command *command, struct site *site)
{
    const char *verb = command->verb;

    /* The site's scripts need be only on the controller. */
    if (comma_list_contains("doctor,settings", verb) && !getenv("SLURM_STEP_ID"))
        site_check_scripts(site);
    if (!strcmp(verb, "doctor"))
        return run_doctor(site);
    if (comma_list_contains("prolog,epilog,watch", verb))
        site_use_on_controller(site);
    for (size_t i = 0; i < site->faults.count; i++)
        log_error("%s", site->faults.items[i]);
    if (!strcmp(verb, "watch"))
        return run_watch(site, command->once);
    if (!strcmp(verb, "env"))
        return run_env(site, command->host, command->json);
    if (!strcmp(verb, "settings"))
        return print_settings(site);
    if (!strcmp(verb, "prolog")) {
        hook_prolog(site);
    } else if (!strcmp(verb, "epilog")) {
        hook_epilog(site);
    } else {
        log_info("unknown verb \"%s\"; see sharp_slurm --help", verb);
        return EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct strlist arguments = {0};
    struct command command = {0};
    struct site site;
    char path[PATH_MAX];

    if (argc > 1 && !strcmp(argv[argc - 1], "--help"))
        return fputs(help, stdout) < 0;
    if (argc > 1 && !strcmp(argv[1], "--version"))
        return puts("sharp_slurm (" PACKAGE_NAME ") " PACKAGE_VERSION
                    ", for Slurm " SLURM_RELEASE) < 0;
    if (argc > 1 && !strcmp(argv[1], "report"))
        return run_report(argc - 2, argv + 2);
    if (parse_command(argc, argv, &command) < 0) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(command.verb, "facts"))
        return run_facts();
    const char *conf = command.conf;
    if (!conf)
        conf = site_locate(argv[0], path);
    /* A job's variables must be the plugin's, and a configless node has no other settings. */
    if ((!command.conf && !strcmp(command.verb, "env")) ||
        (!conf && access(SITE_FILE_INSTALLED, F_OK) < 0))
        site_plugin_arguments(&arguments);
    int status = EXIT_FAILURE;
    if (site_load(&site, conf, (int)arguments.count, arguments.items) == 0)
        status = run(&command, &site);
    site_free(&site);
    strlist_free(&arguments);
    return status;
}
