/* sharp_cmd replay: one trace, run under each combination of settings, request and node choice. */
#include <stdlib.h>
#include <string.h>

#include "cmd/fabric/inputs.h"
#include "cmd/whatif/progress.h"
#include "cmd/whatif/report.h"
#include "cmd/whatif/summary.h"
#include "cmd/whatif/timeline.h"
#include "cmd/whatif/whatif.h"
#include "cmd/whatif/worth.h"
#include "common/hostlist.h"
#include "model/policy/facts.h"

static const char *const choice_words[NODE_CHOICES] = {"recorded", "packed", "scattered",
                                                       "steered"};

struct variant {
    const char *changes; /* "" for the settings as given */
    struct settings settings;
};

struct replay {
    struct cli *cli;
    struct trace trace;
    struct variant *variants;
    size_t variant_count;
    struct words *requests;
    size_t request_count;
    enum node_choice choices[NODE_CHOICES];
    size_t choice_count;
    struct strlist hosts;
    int64_t seed, asking, load, scale;
    struct buffer given; /* the --set and --without of all runs */
    struct progress progress;
    json_object *runs;
    json_object *repairs; /* NULL without --repaired */
};

static int change_settings(struct variant *variant, struct error *error)
{
    struct strlist changes = {0};
    int result = strlist_split(&changes, variant->changes, " ") < 0 ? fail_memory(error) : 0;

    for (size_t i = 0; i < changes.count && result == 0; i++)
        result = settings_assign(&variant->settings, changes.items[i], error);
    strlist_free(&changes);
    return result < 0 ? -1 : allocator_check_settings(&variant->settings, error);
}

static void ignore_warning(const char *message)
{
    (void)message;
}

/* By way of their written form, which is the one thing that knows every setting. */
static int copy_settings(struct settings *copy, const struct settings *settings,
                         struct error *error)
{
    struct textfile file = {0};
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    if (!stream)
        return fail_memory(error);
    setting_table_write(&settings_table, settings, stream);
    int result = fclose(stream) == 0 ? settings_init(copy, error) : fail_memory(error);
    if (result == 0)
        result = textfile_from_bytes(&file, "the settings", text, length, error);
    if (result == 0)
        result = setting_table_read(&settings_table, copy, &file, ignore_warning, error);
    textfile_close(&file);
    free(text);
    return result;
}

static int read_variants(struct replay *replay, struct error *error)
{
    size_t position = 0;

    if (!(replay->variants = calloc(replay->cli->value_count + 1, sizeof *replay->variants)))
        return fail_memory(error);
    for (const char *text = ""; text; text = cli_next_value(replay->cli, "compare", &position)) {
        struct variant *variant = &replay->variants[replay->variant_count++];
        variant->changes = text;
        if (copy_settings(&variant->settings, &replay->cli->settings, error) < 0 ||
            change_settings(variant, error) < 0)
            return -1;
    }
    return 0;
}

static int read_requests(struct replay *replay, struct error *error)
{
    size_t position = 0;

    if (!(replay->requests = calloc(replay->cli->value_count + 1, sizeof *replay->requests)))
        return fail_memory(error);
    for (const char *text; (text = cli_next_value(replay->cli, "sharp", &position));) {
        struct words *words = &replay->requests[replay->request_count++];
        if (words_parse(text, words, error) < 0)
            return fail(error, "--sharp: %s", error->text);
        if (words->need != NEED_PREFERRED && words->need != NEED_WAIT)
            return fail(
                error,
                "--sharp takes neither required nor off here: in a replay a job runs with or "
                "without its trees, or waits for them");
    }
    replay->request_count += replay->request_count == 0;
    return 0;
}

static int read_choices(struct replay *replay, struct error *error)
{
    bool asked[NODE_CHOICES] = {0}, any = cli_option(replay->cli, "nodes") != NULL;
    size_t position = 0;

    for (const char *text; (text = cli_next_value(replay->cli, "nodes", &position));) {
        size_t i = 0;
        while (i < NODE_CHOICES && strcmp(text, choice_words[i]))
            i++;
        if (i == NODE_CHOICES)
            return fail(error, "--nodes must be recorded, packed, scattered or steered, not \"%s\"",
                        text);
        asked[i] = true;
    }
    for (enum node_choice i = 0; i < NODE_CHOICES; i++)
        if (any ? asked[i]
                : i != NODES_STEERED &&
                      (i != NODES_RECORDED || (replay->trace.has_hosts && !replay->load)))
            replay->choices[replay->choice_count++] = i;
    return 0;
}

static int check_report_path(const struct cli *cli, struct error *error)
{
    const char *path = cli_option(cli, "report");

    if (path && !*path)
        return fail(error, "--report needs the name of a file");
    if (is_input_file(cli, path))
        return fail(error, "--report would write over %s, which is an input", path);
    return 0;
}

static int scale_jobs(struct replay *replay, struct error *error)
{
    struct trace *trace = &replay->trace;

    for (size_t i = 0; replay->scale != 100 && i < trace->count; i++) {
        int64_t nodes = (trace->jobs[i].nodes * replay->scale + 50) / 100;
        if (nodes > TRACE_MAX_NODES)
            return fail(error, "--scale makes job %.60s too large", trace->jobs[i].name);
        trace->jobs[i].nodes = nodes < 2 ? 2 : (uint32_t)nodes;
    }
    trace->has_hosts &= replay->scale == 100;
    return 0;
}

static void list_given(struct replay *replay)
{
    for (const struct cli_value *at = replay->cli->values;
         at < replay->cli->values + replay->cli->value_count; at++)
        if (!strcmp(at->name, "set") || !strcmp(at->name, "without"))
            buffer_printf(&replay->given, "%s%s%s", replay->given.length ? " " : "",
                          *at->name == 'w' ? "without " : "", at->text);
}

static int read_command_line(struct replay *replay, struct error *error)
{
    const char *hosts = cli_option(replay->cli, "hosts");

    if (check_report_path(replay->cli, error) < 0 || read_variants(replay, error) < 0 ||
        read_requests(replay, error) < 0)
        return -1;
    if (hosts && hostlist_expand(hosts, &replay->hosts, error) < 0)
        return fail(error, "--hosts: %s", error->text);
    if (trace_load(&replay->trace, replay->cli->operands[0], error) < 0)
        return -1;
    return scale_jobs(replay, error) < 0 ? -1 : read_choices(replay, error);
}

static int run_scenario(struct replay *replay, const struct scenario *scenario, const char *changes,
                        struct error *error)
{
    struct words words = {.shape = scenario->words.shape};
    struct host_usage usage;
    struct fate *fates = simulate(&replay->trace, scenario, &usage, error);
    char text[WORDS_MAX_TEXT], label[WORDS_MAX_TEXT + 8];

    if (!fates)
        return -1;
    json_object *run = json_object_new_object();
    const char *comma = strchr(words_format(&words, text), ',');
    json_put_text(run, "settings", changes);
    json_put_text(run, "given", buffer_text(&replay->given));
    snprintf(label, sizeof label, "%s%s", scenario->words.need == NEED_WAIT ? "wait," : "",
             comma ? comma + 1 : "any");
    json_put_text(run, "sharp", label);
    json_put_text(run, "nodes", choice_words[scenario->nodes]);
    summary_put(run, &replay->trace, fates, &usage);
    if (cli_option(replay->cli, "report"))
        json_put(run, "timeline", timeline_json(&replay->trace, fates));
    json_push(replay->runs, run);
    free(fates);
    return 0;
}

static int run_scenarios(struct replay *replay, const struct variant *variant,
                         const struct fabric *fabric, struct error *error)
{
    struct scenario scenario = {.fabric = fabric,
                                .settings = &variant->settings,
                                .hosts = &replay->hosts,
                                .seed = (uint64_t)replay->seed,
                                .asking_percent = (unsigned)replay->asking,
                                .load_percent = (unsigned)replay->load,
                                .progress = progress_step,
                                .context = &replay->progress};
    int result = 0;

    for (size_t i = 0; i < replay->request_count * replay->choice_count && result == 0; i++) {
        scenario.words = replay->requests[i / replay->choice_count];
        words_settle_type(&scenario.words, scenario.settings);
        scenario.nodes = replay->choices[i % replay->choice_count];
        result = run_scenario(replay, &scenario, variant->changes, error);
    }
    return result;
}

static int run_repaired(struct replay *replay, const struct variant *variant, struct fabric *fabric,
                        struct error *error)
{
    int changed = worth_repair(fabric, &variant->settings, replay->repairs, error);

    if (changed <= 0)
        return changed;
    if (run_scenarios(replay, variant, fabric, error) < 0)
        return -1;
    worth_mark_runs(replay->runs, replay->request_count * replay->choice_count);
    return 0;
}

/* Each variant reads the fabric afresh, since settings can change it. */
static int run_variant(struct replay *replay, const struct variant *variant, struct error *error)
{
    struct fabric *fabric = whatif_load_fabric(replay->cli, &variant->settings, error);

    if (!fabric)
        return -1;
    int result = run_scenarios(replay, variant, fabric, error);
    if (result == 0 && replay->repairs)
        result = run_repaired(replay, variant, fabric, error);
    fabric_free(fabric);
    return result;
}

static json_object *run_all(struct replay *replay, struct error *error)
{
    const struct trace *trace = &replay->trace;
    json_object *report = json_object_new_object();
    size_t run_count = replay->variant_count * replay->request_count * replay->choice_count;
    int result = 0;

    replay->runs = json_object_new_array();
    if (cli_option(replay->cli, "repaired")) {
        replay->repairs = json_object_new_array();
        if (!replay->repairs)
            result = fail_memory(error);
        run_count *= 2;
    }
    progress_start(&replay->progress, trace->count * run_count);
    for (size_t i = 0; i < replay->variant_count && result == 0; i++)
        result = run_variant(replay, &replay->variants[i], error);
    progress_finish(&replay->progress);
    json_put_int(report, "jobs", (int64_t)trace->count);
    json_put_int(report, "one_node", (int64_t)trace->one_node);
    json_put_int(report, "never_started", (int64_t)trace->never_started);
    json_put_int(report, "seed", replay->seed);
    json_put_int(report, "asking_percent", replay->asking);
    json_put_int(report, "scale_percent", replay->scale);
    json_put(report, "runs", replay->runs);
    if (replay->repairs)
        worth_put(report, replay->repairs);
    if (result == 0)
        return report;
    json_object_put(report);
    return NULL;
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static void print_report(json_object *report)
{
    summary_print(report);
    worth_print(report);
}

/* The sums are printed even if the page cannot be written: they may have taken long. */
static enum exit_status deliver(const struct cli *cli, json_object *report)
{
    const char *path = cli_option(cli, "report");
    struct error error;

    if (!path)
        return cli_print(cli, report, print_report);
    json_put_text(report, "trace", last_part(cli->operands[0]));
    json_put_text(report, "topology", last_part(cli->settings.topology_file));
    int written = report_write(path, report, &error);
    enum exit_status status = cli_print(cli, report, print_report);
    return written < 0 ? cli_fail(EXIT_REFUSED, "%s", error.text) : status;
}

static enum exit_status run(struct cli *cli)
{
    struct replay replay = {.cli = cli, .seed = 1, .asking = 100, .scale = 100};
    struct error error = {"out of memory"};

    if (!cli_number(cli, "seed", 0, INT64_MAX, &replay.seed) ||
        !cli_number(cli, "asking", 1, 100, &replay.asking) ||
        !cli_number(cli, "load", 1, 200, &replay.load) ||
        !cli_number(cli, "scale", 1, 100000, &replay.scale))
        return EXIT_USAGE;
    list_given(&replay);
    json_object *report = read_command_line(&replay, &error) < 0 ? NULL : run_all(&replay, &error);
    for (size_t i = 0; i < replay.variant_count; i++)
        settings_free(&replay.variants[i].settings);
    buffer_free(&replay.given);
    free(replay.variants);
    free(replay.requests);
    strlist_free(&replay.hosts);
    trace_free(&replay.trace);
    return report ? deliver(cli, report) : cli_fail(EXIT_USAGE, "%s", error.text);
}

static const struct cli_option options[] = {
    {"compare", "KEY=VALUE",
     "also run with this change (several, between spaces); may be repeated"},
    {"sharp", "WORDS", "what jobs ask for, as sat,rails=4 or wait,sat; may be repeated"},
    {"nodes", "CHOICE",
     "recorded, packed, scattered or steered; may be repeated (default: the first three)"},
    {"asking", "PERCENT", "the share of jobs that ask (default 100)"},
    {"scale", "PERCENT", "scale each job's number of nodes to this"},
    {"load", "PERCENT", "space the jobs so that they need this much of the hosts' time"},
    {"hosts", "HOSTLIST", "the hosts to choose from (default: those with the usual rails)"},
    {"seed", "N", "for scattered nodes, and for which jobs ask (default 1)"},
    {"report", "FILE.html", "also write a page with plots over time"},
    {"repaired", NULL, "also run as if the missing cables were back, and show the gain"},
    WITHOUT_OPTION,
    {0},
};

const struct verb replay_verb = {
    .name = "replay",
    .operands = "TRACE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run a job trace against a fabric, and report what was granted",
    .details = "TRACE is a CSV file with the columns job, start_s or submit_s, duration_s, nodes\n"
               "and tenant, or the output of\n"
               "  sacct -a -X -P -S 2024-01-01 -o JobID,Account,Start,End,Timelimit,NodeList",
    .options = options,
    .takes_settings = true,
    .run = run,
};
