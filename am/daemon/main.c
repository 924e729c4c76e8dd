/* sharp_am: the command line. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "am/daemon/daemon.h"
#include "am/daemon/readiness.h"
#include "am/daemon/unit.h"
#include "am/loop/log_writer.h"
#include "am/store/state.h"
#include "common/buffer.h"

#define DEFAULT_CONFIG CONF_DIR "/sharp_am.cfg"

static const char help[] =
    "Usage: sharp_am [-O FILE] [--KEY VALUE]... [--check | -c FILE | --move-state STORE]\n"
    "Grants SHARP aggregation trees to jobs, within limits, and takes them back.\n"
    "\n"
    "  -O FILE      read settings from FILE; with -O -FILE it may be absent\n"
    "               (default: -" DEFAULT_CONFIG ")\n"
    "  --KEY VALUE  override a setting\n"
    "  -c FILE      write every setting with its help, and exit; - is standard output\n"
    "  --check      check the settings, the fabric and the places it writes, and exit;\n"
    "               root checks as the user " UNIT_USER ", if there is one\n"
    "  --move-state STORE  move the state to etcd or to sqlite from the other, and exit\n"
    "  --help, --version\n"
    "\n"
    "It stays in the foreground. SIGHUP reloads the settings and reopens the log.\n"
    "Exit status: 0 stopped, 1 failed, 2 bad usage or settings.\n";

enum {
    EXIT_USAGE = 2
};

struct command {
    struct settings_source source;
    const char *write_to, *move_to;
    bool check;
};

/* Such a word would otherwise pass for one of NVIDIA's settings, and the daemon would start. */
static bool abbreviates_an_option(const char *word)
{
    static const char *const options[] = {"--check", "--move-state", "--help", "--version"};
    size_t length = strcspn(word, "=");

    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (length < strlen(options[i]) && !strncmp(word, options[i], length))
            return true;
    return false;
}

static int parse_command(int argc, char **argv, struct command *command, struct error *error)
{
    struct settings_source *source = &command->source;

    source->overrides = calloc((size_t)argc, 2 * sizeof *source->overrides);
    if (!source->overrides)
        return fail_memory(error);
    for (int i = 1; i < argc; i++) {
        char *word = argv[i], *value = strchr(word, '=');
        bool is_long = !strncmp(word, "--", 2) && !abbreviates_an_option(word);
        if (!strcmp(word, "--check")) {
            command->check = true;
            continue;
        }
        if (!is_long && strcmp(word, "-O") && strcmp(word, "-c"))
            return fail(error, "unknown argument \"%s\"; see sharp_am --help", word);
        if (value)
            *value++ = '\0';
        else if (!(value = argv[++i]))
            return fail(error, "%s needs a value; see sharp_am --help", word);
        if (!strcmp(word, "--move-state")) {
            command->move_to = value;
        } else if (is_long) {
            source->overrides[source->override_count++] = word + 2;
            source->overrides[source->override_count++] = value;
        } else {
            *(word[1] == 'O' ? &source->file : &command->write_to) = value;
        }
    }
    /* A file of defaults must not depend on what happens to be installed. */
    if (!source->file && !command->write_to)
        source->file = "-" DEFAULT_CONFIG;
    return 0;
}

static int write_settings(const struct am_settings *settings, const char *path, struct error *error)
{
    FILE *out = strcmp(path, "-") ? fopen(path, "we") : stdout;

    if (!out)
        return fail(error, "cannot write %s: %s", path, strerror(errno));
    fputs("# Settings of sharp_am, from " PACKAGE_STRING "\n\n", out);
    int result =
        setting_table_write(&am_settings_table, settings, out) < 0 ? fail_memory(error) : 0;
    if (fclose(out))
        return fail(error, "cannot write %s: %s", path, strerror(errno));
    return result;
}

static int move_state(const struct am_settings *settings, const char *target, struct error *error)
{
    if (strcmp(target, "etcd") && strcmp(target, "sqlite")) {
        error_format(error, "--move-state takes etcd or sqlite, not \"%.60s\"", target);
        return EXIT_USAGE;
    }
    struct live *live = live_open(settings, error);
    if (!live)
        return EXIT_FAILURE;
    struct outline *outline = readiness_outline(settings, live);
    live_close(live);
    int64_t count =
        state_move(settings, outline, strcmp(target, "etcd") ? STORE_SQLITE : STORE_ETCD, error);
    if (count >= 0)
        printf("Moved %" PRId64 " records. Set store %s, and start sharp_am.\n", count, target);
    return count < 0 ? EXIT_FAILURE : 0;
}

/* Root can read every file, so its own verdict would say nothing of whether the unit can start. */
static int check(const struct command *command, struct am_settings *settings, struct error *error)
{
    int is_unit_user = unit_become_user(error);

    if (is_unit_user < 0)
        return EXIT_FAILURE;
    if (settings_read(&command->source, settings, error) == 0 && daemon_check(settings, error) == 0)
        return 0;
    if (is_unit_user)
        error_format(error, "%s (checked as the user " UNIT_USER ")", error->text);
    return EXIT_USAGE;
}

static int run(const struct command *command, struct am_settings *settings, struct error *error)
{
    if (command->check && !command->write_to)
        return check(command, settings, error);
    if (settings_read(&command->source, settings, error) < 0)
        return EXIT_USAGE;
    if (command->write_to)
        return write_settings(settings, command->write_to, error) < 0 ? EXIT_FAILURE : 0;
    if (command->move_to)
        return move_state(settings, command->move_to, error);
    int result, signals = daemon_hold_signals(error);
    if (signals < 0)
        return EXIT_FAILURE;
    log_writer_start();
    while ((result = daemon_run(&command->source, settings, signals, error)) ==
           DAEMON_STEPPED_DOWN) {
        /* The stored overrides have changed them. */
        am_settings_free(settings);
        if ((result = settings_read(&command->source, settings, error)) < 0)
            break;
    }
    log_writer_flush();
    return result < 0 ? EXIT_FAILURE : 0;
}

int main(int argc, char **argv)
{
    struct command command = {0};
    struct am_settings settings = {0};
    struct error error;

    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
            return fputs(help, stdout) < 0;
        if (!strcmp(argv[i], "--version"))
            return puts("sharp_am (" PACKAGE_NAME ") " PACKAGE_VERSION) < 0;
    }
    int status = parse_command(argc, argv, &command, &error) < 0 ? EXIT_USAGE
                                                                 : run(&command, &settings, &error);
    if (status)
        fprintf(stderr, "sharp_am: %s\n", text_make_printable(error.text));
    am_settings_free(&settings);
    free(command.source.overrides);
    return status;
}
