/* What all of sharp_cmd's verbs share: options, settings, the daemon, and output. */
#ifndef CMD_CLI_H
#define CMD_CLI_H

#include "common/json.h"
#include "common/wire/client.h"
#include "common/words.h"
#include "model/settings.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_REFUSED = 1, /* or failed */
    EXIT_USAGE = 2,   /* or bad input */
};

enum {
    CLI_MAX_OPTIONS = 24,
    CLI_MAX_VALUES = 256,
};

struct cli_option {
    const char *name;  /* without the dashes */
    const char *value; /* its name in the help, as "FILE"; NULL for a flag */
    const char *help;
};

struct cli;

struct verb {
    const char *name;
    const char *operands; /* for the help, as "HOSTLIST" */
    int min_operands, max_operands;
    const char *summary;
    const char *details;              /* optional paragraph for its --help */
    const struct cli_option *options; /* ends with an empty entry; may be NULL */
    bool takes_settings;              /* adds --topology, --set and -O */
    bool takes_node_count;            /* -N stands for its option --nodes, as in Slurm */
    bool calls_daemon;                /* adds --am and --munge-socket */
    enum exit_status (*run)(struct cli *cli);
};

/* A parsed command line. */
struct cli {
    const struct verb *verb;
    bool json;
    struct settings settings; /* the defaults, then -O, then --set and --topology */
    struct client daemon;
    enum exit_status failure; /* for the last cli_call that failed */
    char **operands;
    int operand_count;
    struct cli_value {
        const char *name, *text;
    } values[CLI_MAX_VALUES];
    size_t value_count;
};

/* Parses the verb's arguments, answers --help, and runs it. */
enum exit_status cli_run(const struct verb *verb, int argc, char **argv);

/* The option's last value, "" for a flag that was given, or NULL. */
const char *cli_option(const struct cli *cli, const char *name);
/* Each value of a repeated option in turn, then NULL. Start with *position at 0. */
const char *cli_next_value(const struct cli *cli, const char *name, size_t *position);
/* An absent option leaves *number alone; a bad one is reported, and false is returned. */
bool cli_number(const struct cli *cli, const char *name, int64_t min, int64_t max, int64_t *number);
/* An absent option leaves *seconds alone. False, after saying why, if it is no time. */
bool cli_time(const struct cli *cli, const char *option, int64_t *seconds);

/* Prints "sharp_cmd: message" to standard error, and returns the status. */
enum exit_status cli_fail(enum exit_status status, const char *format, ...) PRINTF_LIKE(2, 3);

/* Takes over the request. Returns the reply without its envelope, or reports and returns NULL. */
json_object *cli_call(struct cli *cli, json_object *request);
/* Prints the value as JSON with --json, else through print_for_people, and frees it. */
enum exit_status cli_print(const struct cli *cli, json_object *value,
                           void (*print_for_people)(json_object *value));

#endif
