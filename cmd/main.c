/* sharp_cmd: asks sharp_am, and runs its allocator offline. */
#include <errno.h>
#include <string.h>

#include "cmd/verbs.h"

static const struct {
    const char *title;
    const struct verb *const *verbs;
} groups[] = {
    {"Going live", setup_verbs},         {"The running daemon", daemon_verbs},
    {"A job's logs", log_verbs},         {"Whether SHARP works and pays", trial_verbs},
    {"What it was worth", report_verbs}, {"Fabrics", fabric_verbs},
    {"What if", whatif_verbs},
};

static void print_help(FILE *out)
{
    fputs("Usage: sharp_cmd VERB [OPTION]...\n", out);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        fprintf(out, "\n%s:\n", groups[i].title);
        for (const struct verb *const *verb = groups[i].verbs; *verb; verb++)
            fprintf(out, "  %-10s %s\n", (*verb)->name, (*verb)->summary);
    }
    fputs("\nEach verb takes --json and --help.\n"
          "Exit status: 0 done, 1 refused or failed, 2 bad usage or input.\n",
          out);
}

static enum exit_status run(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_help(stdout);
        return EXIT_DONE;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("sharp_cmd (" PACKAGE_NAME ") " PACKAGE_VERSION);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct verb *const *verb = groups[i].verbs; *verb; verb++)
            if (!strcmp(argv[1], (*verb)->name))
                return cli_run(*verb, argc - 1, argv + 1);
    return cli_fail(EXIT_USAGE, "unknown verb \"%s\"; see sharp_cmd --help", argv[1]);
}

int main(int argc, char **argv)
{
    enum exit_status status = run(argc, argv);

    if (fflush(stdout) || ferror(stdout))
        status = cli_fail(EXIT_REFUSED, "cannot write the output: %s", strerror(errno));
    return (int)status;
}
