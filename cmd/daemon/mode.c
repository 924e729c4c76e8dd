/* sharp_cmd mode. */
#include "cmd/daemon/daemon_verbs.h"

void print_mode(json_object *status)
{
    const char *partitions = json_get_text(status, "enforce_partitions", NULL);
    const char *accounts = json_get_text(status, "enforce_accounts", NULL);

    puts(json_get_text(status, "mode", ""));
    if (partitions && json_has_text(status, "mode", "observe"))
        printf("enforced in partitions: %s\n", partitions);
    if (accounts && json_has_text(status, "mode", "observe"))
        printf("enforced for accounts: %s\n", accounts);
}

static enum exit_status run_mode(struct cli *cli)
{
    const char *mode = cli->operand_count ? cli->operands[0] : NULL;
    const char *partitions = cli_option(cli, "partitions"), *accounts = cli_option(cli, "accounts");
    struct error error;

    if (mode && setting_set(&settings_table, &cli->settings, "mode", mode, &error))
        return cli_fail(EXIT_USAGE, "%s", error.text);
    if ((partitions && !change_setting(cli, "enforce_partitions", partitions)) ||
        (accounts && !change_setting(cli, "enforce_accounts", accounts)) ||
        (mode && !change_setting(cli, "mode", mode)))
        return cli->failure;
    if (partitions || accounts)
        warn_of_unknown_names(cli);
    return call_and_print(cli, request_new("status"), print_mode);
}

const struct verb mode_verb = {
    .name = "mode",
    .operands = "[enforce|observe|off]",
    .max_operands = 1,
    .summary = "Show the daemon's mode, or switch it",
    .details =
        "A switch takes effect at once and outlasts a restart. Running jobs keep their grants.\n"
        "Driver ufm takes only enforce.",
    .options =
        (const struct cli_option[]){
            {"partitions", "LIST", "in mode observe, enforce in these partitions; '' is none"},
            {"accounts", "LIST", "in mode observe, enforce for these accounts; '' is none"},
            {0},
        },
    .calls_daemon = true,
    .run = run_mode,
};
