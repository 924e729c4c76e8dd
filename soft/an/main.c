/* sharp_an: the command line, and signals. */
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "common/log.h"
#include "common/notify.h"
#include "soft/an/an.h"
#include "soft/protocol/host_key.h"

static const char help[] =
    "Usage: sharp_an [-O FILE] [--KEY VALUE]... [-c -]\n"
    "Software aggregation nodes, for sharp_am's driver soft.\n"
    "\n"
    "  -O FILE      read settings from FILE, and again on SIGHUP\n"
    "  --KEY VALUE  override a setting, such as --address HOST:PORT\n"
    "  -c -         write every setting with its help to standard output, and exit\n"
    "  --help, --version\n"
    "\n"
    "It stays in the foreground. Exit status: 0 stopped, 1 failed, 2 bad usage or settings.\n";

enum {
    EXIT_USAGE = 2,
    /* Fragments come and go by the thousand, and their memory should stay with us. */
    HEAP_BLOCK_BYTES = 1 << 20,
    KEPT_HEAP_BYTES = 64 << 20,
};

struct program {
    char **words; /* the arguments, each followed by its value */
    int word_count;
    bool prints_settings;
    struct an_settings settings;
    struct event_base *base;
    struct event *signals[3], *watchdog;
    struct an an;
};

static int parse_command(int argc, char **argv, struct program *program, struct error *error)
{
    if (!(program->words = calloc((size_t)argc, 2 * sizeof *program->words)))
        return fail_memory(error);
    for (int i = 1; i < argc; i++) {
        char *word = argv[i], *value = strchr(word, '=');
        if (value)
            *value++ = '\0';
        if (strncmp(word, "--", 2) && strcmp(word, "-O") && strcmp(word, "-c"))
            return fail(error, "unknown argument \"%s\"; see sharp_an --help", word);
        if (!value && !(value = argv[++i]))
            return fail(error, "%s needs a value; see sharp_an --help", word);
        if (!strcmp(word, "-c") && strcmp(value, "-"))
            return fail(error, "-c writes only to standard output: give -c -");
        program->prints_settings |= !strcmp(word, "-c");
        program->words[program->word_count++] = word;
        program->words[program->word_count++] = value;
    }
    return 0;
}

static void warn(const char *message)
{
    log_warning("%s", message);
}

/* Free the settings even after failure. */
static int read_settings(const struct program *program, struct an_settings *settings,
                         struct error *error)
{
    const struct setting_table *table = &an_settings_table;
    char **end = program->words + program->word_count;

    if (setting_table_init(table, settings, error) < 0)
        return -1;
    for (char **word = program->words; word < end; word += 2)
        if (!strcmp(*word, "-O") && setting_table_load(table, settings, word[1], warn, error) < 0)
            return -1;
    for (char **word = program->words; word < end; word += 2)
        if (word[0][1] == '-' && setting_override(table, settings, *word + 2, word[1], error))
            return fail(error, "on the command line: %s", error->text);
    return 0;
}

static int open_log(const struct an_settings *settings, struct error *error)
{
    return log_open(&(struct log_options){settings->log_file, (int)settings->log_verbosity, 0},
                    error);
}

static int find_key(const struct an_settings *settings, struct an *an, struct error *error)
{
    bool was_unset = settings->previous_am_key && !am_key_value(settings->previous_am_key);

    if (am_key_value(settings->am_key) && !was_unset)
        return 0;
    if (host_key_read_or_make(&an->host_key, error) < 0)
        return fail(error, "%s; or set am_key, here and for sharp_am", error->text);
    return 0;
}

static void reload(struct program *program)
{
    struct an_settings fresh = {0};
    struct error error;

    if (read_settings(program, &fresh, &error) < 0 || find_key(&fresh, &program->an, &error) < 0 ||
        open_log(&fresh, &error) < 0) {
        log_error("keeping the old settings: %s", error.text);
        setting_table_free(&an_settings_table, &fresh);
        return;
    }
    setting_table_free(&an_settings_table, &program->settings);
    program->settings = fresh;
    log_info("read the settings again; all but address and rdma_* take effect");
}

static void signalled(evutil_socket_t number, short events, void *argument)
{
    struct program *program = argument;

    (void)events;
    if (number == SIGHUP) {
        reload(program);
        return;
    }
    log_info("stopping on SIG%s", number == SIGTERM ? "TERM" : "INT");
    event_base_loopbreak(program->base);
}

static void pat_watchdog(evutil_socket_t fd, short events, void *unused)
{
    (void)fd;
    (void)events;
    (void)unused;
    notify_service_manager("WATCHDOG=1");
}

static int start_watchdog(struct program *program, struct error *error)
{
    int64_t ms = notify_watchdog_ms();
    struct timeval interval = {(time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000)};

    if (!ms)
        return 0;
    program->watchdog = event_new(program->base, -1, EV_PERSIST, pat_watchdog, NULL);
    return program->watchdog && !event_add(program->watchdog, &interval) ? 0 : fail_memory(error);
}

static int serve(struct program *program, struct error *error)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    struct rlimit files;

    mallopt(M_MMAP_THRESHOLD, HEAP_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    if (!(program->base = event_base_new()))
        return fail(error, "cannot make an event loop");
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        program->signals[i] = evsignal_new(program->base, numbers[i], signalled, program);
        if (!program->signals[i] || evsignal_add(program->signals[i], NULL) < 0)
            return fail_memory(error);
    }
    if (open_log(&program->settings, error) < 0 || start_watchdog(program, error) < 0 ||
        find_key(&program->settings, &program->an, error) < 0 ||
        an_open(&program->an, &program->settings, program->base, error) < 0)
        return -1;
    log_info("sharp_an " PACKAGE_VERSION " is serving on %s", program->settings.address);
    notify_service_manager("READY=1");
    an_run(&program->an);
    return 0;
}

static int run(int argc, char **argv, struct program *program, struct error *error)
{
    if (parse_command(argc, argv, program, error) < 0 ||
        read_settings(program, &program->settings, error) < 0)
        return EXIT_USAGE;
    if (!program->prints_settings)
        return serve(program, error) < 0 ? EXIT_FAILURE : 0;
    error_format(error, "cannot write the settings");
    return setting_table_write(&an_settings_table, &program->settings, stdout) < 0 ||
           fflush(stdout);
}

int main(int argc, char **argv)
{
    static struct program program;
    struct error error;

    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
            return fputs(help, stdout) < 0;
        if (!strcmp(argv[i], "--version"))
            return puts("sharp_an (" PACKAGE_NAME ") " PACKAGE_VERSION) < 0;
    }
    int status = run(argc, argv, &program, &error);
    if (status)
        fprintf(stderr, "sharp_an: %s\n", text_make_printable(error.text));
    an_close(&program.an);
    for (size_t i = 0; i < COUNT_OF(program.signals); i++)
        if (program.signals[i])
            event_free(program.signals[i]);
    if (program.watchdog)
        event_free(program.watchdog);
    if (program.base)
        event_base_free(program.base);
    setting_table_free(&an_settings_table, &program.settings);
    free(program.words);
    return status;
}
