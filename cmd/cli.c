#include "cmd/cli.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/moment.h"
#include "cmd/shown.h"
#include "common/log.h"
#include "common/number.h"
#include "common/options.h"
#include "common/wire/locate.h"

enum {
    CALL_TIMEOUT_MS = 60000,
    FIRST_LONG_OPTION = 256,
};

static const struct cli_option settings_options[] = {
    {"topology", "FILE", "the fabric: ibnetdiscover's output or OpenSM's subnet.lst"},
    {"config", "FILE", "read sharp_am's settings from FILE (also -O)"},
    {"set", "KEY=VALUE", "override a setting; may be repeated"},
    {0},
};
static const struct cli_option daemon_options[] = {
    {"am", "ADDRESS", "sharp_am (default: $SHARP_AM_ADDRESS, its socket, or sharp_slurm.conf's)"},
    {"munge-socket", "PATH", "munged's socket (default: sharp_slurm.conf's, or MUNGE's own)"},
    {0},
};
static const struct cli_option general_options[] = {
    {"json", NULL, "print JSON"},
    {"help", NULL, "print this help"},
    {0},
};

struct option_list {
    const struct cli_option *items[CLI_MAX_OPTIONS];
    size_t count;
};

static void add_options(struct option_list *list, const struct cli_option *options)
{
    for (; options && options->name && list->count < CLI_MAX_OPTIONS; options++)
        list->items[list->count++] = options;
}

enum exit_status cli_fail(enum exit_status status, const char *format, ...)
{
    char message[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    log_info("%s", message);
    return status;
}

static void print_help(const struct verb *verb, const struct option_list *options)
{
    printf("Usage: sharp_cmd %s [OPTION]... %s\n%s.\n\n", verb->name,
           verb->operands ? verb->operands : "", verb->summary);
    if (verb->details)
        printf("%s\n\n", verb->details);
    for (size_t i = 0; i < options->count; i++) {
        const struct cli_option *option = options->items[i];
        char usage[64];
        snprintf(usage, sizeof usage, "--%s %s", option->name, option->value ? option->value : "");
        printf("  %-24s %s\n", usage, option->help);
    }
}

static enum exit_status read_arguments(struct cli *cli, const struct option_list *options, int argc,
                                       char **argv)
{
    struct option known[CLI_MAX_OPTIONS + 1] = {0};
    const char *verb = cli->verb->name;
    const char *short_options = cli->verb->takes_settings     ? ":hO:"
                                : cli->verb->takes_node_count ? ":hN:"
                                                              : ":h";

    for (size_t i = 0; i < options->count; i++)
        known[i] = (struct option){options->items[i]->name, options->items[i]->value != NULL, NULL,
                                   FIRST_LONG_OPTION + (int)i};
    for (int code; (code = options_next(argc, argv, short_options, known)) != -1;) {
        if (code == ':')
            return cli_fail(EXIT_USAGE, "%s needs a value", argv[optind - 1]);
        if (code == '?')
            return cli_fail(EXIT_USAGE, "%s has no option %s; see sharp_cmd %s --help", verb,
                            argv[optind - 1], verb);
        if (cli->value_count == CLI_MAX_VALUES)
            return cli_fail(EXIT_USAGE, "more than %d options", CLI_MAX_VALUES);
        const char *name = code == 'h'   ? "help"
                           : code == 'O' ? "config"
                           : code == 'N' ? "nodes"
                                         : known[code - FIRST_LONG_OPTION].name;
        cli->values[cli->value_count++] = (struct cli_value){name, optarg ? optarg : ""};
    }
    cli->operands += optind;
    cli->operand_count = argc - optind;
    return EXIT_DONE;
}

static int read_settings(struct cli *cli, struct error *error)
{
    const char *config = cli_option(cli, "config"), *topology = cli_option(cli, "topology");
    size_t position = 0;

    if (settings_init(&cli->settings, error) < 0 ||
        (config && settings_load(&cli->settings, config, error) < 0))
        return -1;
    for (const char *assignment; (assignment = cli_next_value(cli, "set", &position));)
        if (settings_assign(&cli->settings, assignment, error) < 0)
            return -1;
    if (topology)
        return setting_set(&settings_table, &cli->settings, "topology_file", topology, error);
    return 0;
}

enum exit_status cli_run(const struct verb *verb, int argc, char **argv)
{
    struct cli cli = {.verb = verb, .operands = argv};
    struct option_list options = {0};
    struct error error;

    add_options(&options, verb->options);
    add_options(&options, verb->takes_settings ? settings_options : NULL);
    add_options(&options, verb->calls_daemon ? daemon_options : NULL);
    add_options(&options, general_options);
    if (read_arguments(&cli, &options, argc, argv) != EXIT_DONE)
        return EXIT_USAGE;
    if (cli_option(&cli, "help")) {
        print_help(verb, &options);
        return EXIT_DONE;
    }
    if (cli.operand_count < verb->min_operands)
        return cli_fail(EXIT_USAGE, "%s needs %s; see sharp_cmd %s --help", verb->name,
                        verb->operands, verb->name);
    if (cli.operand_count > verb->max_operands)
        return cli_fail(EXIT_USAGE, "%s does not take \"%s\"; see sharp_cmd %s --help", verb->name,
                        cli.operands[verb->max_operands], verb->name);
    cli.json = cli_option(&cli, "json") != NULL;
    struct daemon_location location = {0};
    cli.daemon = daemon_locate(&location, cli_option(&cli, "am"), cli_option(&cli, "munge-socket"));
    enum exit_status status =
        read_settings(&cli, &error) < 0 ? cli_fail(EXIT_USAGE, "%s", error.text) : verb->run(&cli);
    settings_free(&cli.settings);
    daemon_location_free(&location);
    return status;
}

const char *cli_next_value(const struct cli *cli, const char *name, size_t *position)
{
    while (*position < cli->value_count) {
        const struct cli_value *value = &cli->values[(*position)++];
        if (!strcmp(value->name, name))
            return value->text;
    }
    return NULL;
}

const char *cli_option(const struct cli *cli, const char *name)
{
    const char *last = NULL;
    size_t position = 0;

    for (const char *text; (text = cli_next_value(cli, name, &position));)
        last = text;
    return last;
}

bool cli_number(const struct cli *cli, const char *name, int64_t min, int64_t max, int64_t *number)
{
    const char *text = cli_option(cli, name);

    if (!text || number_parse(text, min, max, number))
        return true;
    cli_fail(EXIT_USAGE, "--%s must be a number from %" PRId64 " to %" PRId64 ", not \"%s\"", name,
             min, max, text);
    return false;
}

bool cli_time(const struct cli *cli, const char *option, int64_t *seconds)
{
    const char *text = cli_option(cli, option);
    struct error error;

    if (!text)
        return true;
    if (moment_parse(text, true, seconds, &error) < 0) {
        cli_fail(EXIT_USAGE, "--%s: %s", option, error.text);
        return false;
    }
    if (*seconds < 0)
        *seconds = 0;
    return true;
}

json_object *cli_call(struct cli *cli, json_object *request)
{
    struct error error;
    json_object *reply = client_exchange(&cli->daemon, request, CALL_TIMEOUT_MS, &error);

    if (!reply || reply_check(reply, &error) < 0) {
        bool bad_input = json_has_text(reply, "error", "bad_request");
        cli->failure = cli_fail(bad_input ? EXIT_USAGE : EXIT_REFUSED, "%s", error.text);
        json_object_put(reply);
        return NULL;
    }
    json_object_object_del(reply, "v");
    json_object_object_del(reply, "ok");
    json_object_object_del(reply, "nonce");
    return reply;
}

enum exit_status cli_print(const struct cli *cli, json_object *value,
                           void (*print_for_people)(json_object *value))
{
    const char *text = json_text(value);

    if (text && cli->json)
        shown_print_json(text);
    else if (text && shown_make_printable(value) == 0)
        print_for_people(value);
    else
        text = NULL;
    json_object_put(value);
    return text ? EXIT_DONE : cli_fail(EXIT_REFUSED, "out of memory");
}
