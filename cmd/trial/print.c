#include "cmd/trial/print.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/table.h"
#include "cmd/trial/tell.h"
#include "cmd/used/findings.h"
#include "common/buffer.h"

const char *format_size(int64_t bytes, char text[SIZE_TEXT])
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    size_t unit = 0;

    for (; unit + 1 < COUNT_OF(units) && bytes && bytes % 1024 == 0; unit++)
        bytes /= 1024;
    snprintf(text, SIZE_TEXT, "%" PRId64 " %s", bytes, units[unit]);
    return text;
}

static const char *size_of(json_object *object, const char *key, char text[SIZE_TEXT])
{
    return format_size(json_get_int(object, key, 0), text);
}

static double figure_of(json_object *object, const char *key)
{
    return json_object_get_double(json_get(object, key, json_type_double));
}

/* As text_make_printable, for a text that is not ours to change. */
static void print_line(const char *label, const char *text)
{
    char line[4096];

    snprintf(line, sizeof line, "%s%s", label, text);
    puts(text_make_printable(line));
}

static const char *verdict_phrase(const char *verdict)
{
    static const char *const phrases[][2] = {
        {"pays", "SHARP pays"},
        {"does_not_pay", "SHARP does not pay at large sizes"},
        {"no_manager", "SHARP does not work, since NVIDIA's manager does not answer"},
        {"refused", "SHARP does not work here, since NVIDIA's manager refuses adapters"},
        {"wrong_results", "an all-reduce gave wrong sums"},
        {"not_used", "no all-reduce was seen to use SHARP, so there is no speed-up to give"},
        {"not_granted", "sharp_am gave the job no trees, so nothing was run"},
    };

    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (!strcmp(verdict, phrases[i][0]))
            return phrases[i][1];
    return "the runs cannot be compared";
}

static void add_figures(struct table *table, json_object *figures)
{
    if (figures)
        table_cell(table, "%.2f", figure_of(figures, "busbw"));
    else
        table_cell(table, "-");
    if (json_get(figures, "speedup", json_type_double))
        table_cell(table, "%.2f", figure_of(figures, "speedup"));
    else if (json_get(figures, "sharp", json_type_boolean))
        table_cell(table, "not chosen");
    else
        table_cell(table, "-");
}

static void print_sizes(json_object *report)
{
    json_object *sizes = json_get(report, "sizes", json_type_array);
    bool has_forced = json_length(json_get(report, "runs", json_type_array)) > 2;
    char text[SIZE_TEXT];
    struct table table;

    if (!json_get_int(report, "largest_size", 0))
        return;
    if (has_forced)
        table_start(&table, "SIZE|OFF GB/s|ON GB/s|SPEED-UP|FORCED GB/s|SPEED-UP");
    else
        table_start(&table, "SIZE|OFF GB/s|ON GB/s|SPEED-UP");
    for (size_t i = 0; i < json_length(sizes); i++) {
        json_object *size = json_object_array_get_idx(sizes, i);
        table_cell(&table, "%s", size_of(size, "bytes", text));
        table_cell(&table, "%.2f", figure_of(json_get(size, "off", json_type_object), "busbw"));
        add_figures(&table, json_get(size, "on", json_type_object));
        if (has_forced)
            add_figures(&table, json_get(size, "forced", json_type_object));
    }
    table_finish(&table);
    putchar('\n');
}

static void print_verdict(json_object *report)
{
    const char *verdict = json_get_text(report, "verdict", "");
    double largest = figure_of(report, "largest_speedup");
    char text[SIZE_TEXT];

    printf("%s: ", verdict);
    if (json_get_int(report, "largest_size", 0) && !json_get_bool(report, "proven"))
        printf("if the later run used SHARP, ");
    printf("%s", verdict_phrase(verdict));
    if (!strcmp(verdict, "pays"))
        printf(" from %s", size_of(report, "pays_from", text));
    puts(".");
    if (!json_get_int(report, "largest_size", 0))
        return;
    printf("At %s it is ", size_of(report, "largest_size", text));
    if (largest < 0.995)
        printf("%.0f%% slower.", 100 * (1 - largest));
    else
        printf("%.2f times as fast.", largest);
    printf(" Its best is %.2f times, at %s.\n", figure_of(report, "best_speedup"),
           size_of(report, "best_size", text));
    if (!json_get_bool(report, "proven"))
        printf("Unproven: the logs do not show that SHARP carried these all-reduces. To prove it,\n"
               "use sharp_cmd trial HOSTLIST, or make the runs again with:\n  %s\n",
               json_get_text(report, "prove_with", ""));
}

static void print_refused(json_object *entry)
{
    const char *host = json_get_text(entry, "host", "");
    const char *adapter = json_get_text(entry, "adapter", NULL);
    const char *cause = json_get_text(entry, "cause", "");

    if (adapter)
        printf("Refused: %s/%s (%s)\n", host, adapter, cause);
    else if (*host)
        printf("Refused: an adapter of %s that the log does not name (%s)\n", host, cause);
    else
        printf("Refused: an adapter that the log does not name (%s)\n", cause);
}

static void print_manager(json_object *report)
{
    json_object *refused = json_get(report, "refused", json_type_array);
    size_t drains = 0;

    if (json_has_text(report, "manager", "absent"))
        printf("To stop false grants until it is mended, root can run:\n  %s\n",
               json_get_text(report, "drain", ""));
    else if (json_has_text(report, "manager", "answered") && json_get_bool(report, "proven") &&
             !json_length(refused))
        puts("NVIDIA's manager answers, and refused no adapter.");
    else if (json_has_text(report, "manager", "answered"))
        puts("NVIDIA's manager answers.");
    else if (json_has_text(report, "manager", "unknown"))
        puts("The logs do not show whether NVIDIA's manager answers.");
    for (size_t i = 0; i < json_length(refused); i++) {
        json_object *entry = json_object_array_get_idx(refused, i);
        print_refused(entry);
        if (json_get_text(entry, "drain", NULL))
            drains++;
    }
    if (drains > 1)
        puts("One bad port fails its rail on every host of a run, so some of these may be sound.\n"
             "A trial on 3 to 16 hosts, most of them sound, tells which.");
    if (drains)
        puts("To stop false grants until that is mended, root can run:");
    for (size_t i = 0; i < json_length(refused); i++) {
        const char *drain = json_get_text(json_object_array_get_idx(refused, i), "drain", NULL);
        if (drain)
            print_line("  ", drain);
    }
}

static void print_choice(json_object *report)
{
    const char *set = json_get_text(report, "set", NULL);
    char text[SIZE_TEXT];

    if (json_has_text(report, "nccl_chooses", "no")) {
        puts("NCCL does not choose SHARP by itself.");
    } else if (json_has_text(report, "nccl_chooses", "unknown")) {
        if (json_get_int(report, "largest_size", 0))
            puts("The logs do not show whether NCCL chooses SHARP by itself.");
    } else if (json_get_int(report, "chosen_from", 0)) {
        printf("NCCL chooses SHARP by itself, first at %s.\n",
               size_of(report, "chosen_from", text));
    } else {
        puts("NCCL chooses SHARP by itself, but does not log for which sizes.");
    }
    if (set)
        printf("Forcing SHARP gains at %s, where NCCL was not seen to choose it. To force it:\n"
               "  %s\n"
               "Set that only where SHARP_GRANT is granted: a communicator without SHARP may "
               "fail with it.\n",
               size_of(report, "missed_from", text), set);
}

static void print_run(json_object *run)
{
    json_object *causes = json_get(run, "causes", json_type_array);
    const char *name = json_get_text(run, "run", "");

    if (!json_get_bool(run, "checked"))
        printf("The run \"%s\" did not check its sums.\n", name);
    if (json_get_text(run, "other_hosts", NULL))
        printf("The run \"%s\" was on other hosts, %s, which may differ in more than SHARP.\n",
               name, json_get_text(run, "other_hosts", ""));
    if (!json_get_text(run, "flaw", NULL))
        return;
    printf("The run \"%s\" does not count: %s.\n", name, json_get_text(run, "flaw", ""));
    for (size_t i = 0; i < json_length(causes); i++) {
        json_object *cause = json_object_array_get_idx(causes, i);
        printf("  %s: %s\n    Do: %s\n", json_get_text(cause, "cause", ""),
               json_get_text(cause, "message", ""), json_get_text(cause, "advice", ""));
    }
    print_line("  Log: ", json_get_text(run, "log", ""));
}

void print_trial(json_object *report)
{
    json_object *runs = json_get(report, "runs", json_type_array);

    if (json_get_int(report, "ranks", 0))
        printf("All-reduce over %" PRId64 " GPUs on %s\n\n", json_get_int(report, "ranks", 0),
               json_get_text(report, "hosts", ""));
    print_sizes(report);
    print_verdict(report);
    if (json_get_text(report, "grant_reason", NULL))
        print_line("Its reason: ", json_get_text(report, "grant_reason", ""));
    if (strstr(json_get_text(report, "grant_reason", ""), "drained"))
        puts("A trial keeps off drained places too. To try one again, first sharp_cmd resume it.");
    if (json_length(runs) == 1 && json_has_text(json_object_array_get_idx(runs, 0), "run", "on"))
        puts("The logs hold only one run. A speed-up needs one without SHARP, and then one with.");
    for (size_t i = 0; i < json_length(runs); i++)
        print_run(json_object_array_get_idx(runs, i));
    print_manager(report);
    /* A rail that is drained or down is left out of the grant, and so is not tried. */
    if (json_get(report, "adapters", json_type_object))
        findings_print_adapters("SHARP was set up", json_get(report, "adapters", json_type_object));
    if (json_length(runs))
        print_choice(report);
    if (json_has_text(report, "grant", "none"))
        puts("slurm-sharp does not enforce for this job, so no trees were reserved for it.");
    print_told(report);
    if (json_get_bool(report, "recorded"))
        puts("sharp_am has recorded this trial.");
    if (json_get_text(report, "logs", NULL))
        print_line("The logs are in ", json_get_text(report, "logs", ""));
}

void describe_trial(struct buffer *line, json_object *trial)
{
    int64_t percent = json_get_int(trial, "best_speedup_percent", 0);
    char text[SIZE_TEXT];

    buffer_printf(line, "%s", format_time(json_get_int(trial, "time", 0)));
    if (json_get_text(trial, "hosts", NULL))
        buffer_printf(line, " on %.200s", json_get_text(trial, "hosts", ""));
    buffer_printf(line, ": %s", verdict_phrase(json_get_text(trial, "verdict", "")));
    if (json_get_int(trial, "pays_from", 0))
        buffer_printf(line, " from %s", size_of(trial, "pays_from", text));
    if (percent)
        buffer_printf(line, "; at best %.2f times as fast, at %s", (double)percent / 100,
                      size_of(trial, "best_size", text));
    buffer_printf(line, ".");
}

void print_last_trial(json_object *status)
{
    json_object *trial = json_get(status, "last_trial", json_type_object);
    struct buffer line = {0};

    if (!trial)
        return;
    describe_trial(&line, trial);
    print_line("Last trial: ", buffer_text(&line));
    buffer_free(&line);
}
