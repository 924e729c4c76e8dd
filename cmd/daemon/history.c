/* sharp_cmd history: events or tree-hours, as a table, JSON or CSV. */
#include <string.h>

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/table.h"
#include "common/number.h"

static void what_happened(struct table *table, json_object *event)
{
    int64_t trees = json_get_int(event, "trees", 0);

    if (json_has_text(event, "event", "granted"))
        table_cell(table, "%" PRId64 " %s tree%s on %s", trees, json_get_text(event, "type", ""),
                   trees == 1 ? "" : "s", json_get_text(event, "hosts", ""));
    else if (json_has_text(event, "event", "denied"))
        table_cell(table, "%s: %s", json_get_text(event, "reason", ""),
                   json_get_text(event, "message", ""));
    else
        table_cell(table, "%s", json_get_text(event, "message", ""));
}

void print_history(json_object *reply)
{
    json_object *events = json_get(reply, "events", json_type_array);
    struct table table;

    table_start(&table, "TIME|JOB|CLUSTER|TENANT|PARTITION|EVENT|DETAIL");
    for (size_t i = json_length(events); i-- > 0;) {
        json_object *event = json_object_array_get_idx(events, i);
        table_cell(&table, "%s", format_time(json_get_int(event, "time", 0)));
        table_cell(&table, "%s", json_get_text(event, "job", ""));
        table_cell(&table, "%s", json_get_text(event, "cluster", ""));
        table_cell(&table, "%s", json_get_text(event, "tenant", ""));
        table_cell(&table, "%s", json_get_text(event, "partition", ""));
        table_cell(&table, "%s%s", json_get_text(event, "event", ""),
                   json_get_bool(event, "observed") ? " (observed)" : "");
        what_happened(&table, event);
    }
    table_finish(&table);
}

static void print_usage(json_object *reply)
{
    json_object *rows = json_get(reply, "usage", json_type_array);
    struct table table;

    table_start(&table, "TENANT|MODE|TREE-HOURS|GRANTS|REFUSALS|JOBS NOW|TREES NOW|SINCE");
    for (size_t i = 0; i < json_length(rows); i++) {
        json_object *row = json_object_array_get_idx(rows, i);
        table_cell(&table, "%s", json_get_text(row, "tenant", ""));
        table_cell(&table, "%s", json_get_bool(row, "observed") ? "observed" : "enforced");
        table_cell(&table, "%.2f",
                   json_object_get_double(json_get(row, "tree_hours", json_type_double)));
        table_cell(&table, "%" PRId64, json_get_int(row, "grants", 0));
        table_cell(&table, "%" PRId64, json_get_int(row, "refusals", 0));
        table_cell(&table, "%" PRId64, json_get_int(row, "jobs", 0));
        table_cell(&table, "%" PRId64, json_get_int(row, "trees", 0));
        table_cell(&table, "%s", format_time(json_get_int(row, "since", 0)));
    }
    table_finish(&table);
}

/* A spreadsheet would run a text that starts like a formula, so that gets an apostrophe. */
static void print_csv_text(const char *text)
{
    char first = text[strspn(text, " ")];

    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", stdout);
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar((unsigned char)*text < ' ' || *text == 0x7f ? '?' : *text);
    }
    putchar('"');
}

static void print_csv_row(json_object *row, const char *const *keys)
{
    for (; *keys; keys++) {
        json_object *value = json_object_object_get(row, *keys);
        if (json_object_is_type(value, json_type_string))
            print_csv_text(json_object_get_string(value));
        else if (value)
            fputs(json_object_get_string(value), stdout);
        putchar(keys[1] ? ',' : '\n');
    }
}

static void print_csv_header(const char *const *keys)
{
    for (; *keys; keys++)
        printf("%s%c", *keys, keys[1] ? ',' : '\n');
}

static void print_history_csv(json_object *reply)
{
    static const char *const keys[] = {"time",  "event",        "cluster", "job",      "tenant",
                                       "uid",   "partition",    "hosts",   "observed", "type",
                                       "trees", "tree_seconds", "reason",  "message",  NULL};
    json_object *events = json_get(reply, "events", json_type_array);

    print_csv_header(keys);
    for (size_t i = json_length(events); i-- > 0;)
        print_csv_row(json_object_array_get_idx(events, i), keys);
}

static void print_usage_csv(json_object *reply)
{
    static const char *const keys[] = {"tenant", "observed", "tree_hours", "grants", "refusals",
                                       "jobs",   "trees",    "since",      NULL};
    json_object *rows = json_get(reply, "usage", json_type_array);

    print_csv_header(keys);
    for (size_t i = 0; i < json_length(rows); i++)
        print_csv_row(json_object_array_get_idx(rows, i), keys);
}

static enum exit_status run_history(struct cli *cli)
{
    bool csv = cli_option(cli, "csv") != NULL;
    int64_t last = 100;

    if (csv && cli->json)
        return cli_fail(EXIT_USAGE, "give --csv or --json, not both");
    if (cli_option(cli, "tree-hours")) {
        if (cli_option(cli, "last") || cli_option(cli, "job") || cli_option(cli, "refused"))
            return cli_fail(EXIT_USAGE, "--tree-hours takes none of --last, --job and --refused");
        return call_and_print(cli, request_new("usage"), csv ? print_usage_csv : print_usage);
    }
    if (!cli_number(cli, "last", 1, 100000, &last))
        return EXIT_USAGE;
    json_object *request = request_new("history");
    json_put_int(request, "last", last);
    json_put_text(request, "job", cli_option(cli, "job"));
    json_put_text(request, "event", cli_option(cli, "refused") ? "denied" : NULL);
    return call_and_print(cli, request, csv ? print_history_csv : print_history);
}

const struct verb history_verb = {
    .name = "history",
    .summary = "List the latest grants, refusals and releases, or tree-hours by tenant",
    .details = "In mode observe, --refused lists what would have been refused.",
    .options =
        (const struct cli_option[]){
            {"refused", NULL, "only refusals"},
            {"job", "ID", "only this job"},
            {"last", "N", "how many (default 100)"},
            {"tree-hours", NULL, "instead, all that each tenant has used, running jobs included"},
            {"csv", NULL, "print CSV"},
            {0},
        },
    .calls_daemon = true,
    .run = run_history,
};
