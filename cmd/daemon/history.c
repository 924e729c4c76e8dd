/* sharp_cmd history: events or tree-hours, as a table, JSON or CSV. */
#include <string.h>
#include <unistd.h>

#include "cmd/csv.h"
#include "cmd/daemon/daemon_verbs.h"
#include "cmd/daemon/job_id.h"
#include "cmd/table.h"
#include "common/number.h"
#include "common/use.h"
#include "common/wire/protocol.h"

enum {
    MAX_EVENTS = 100000
};

static void what_happened(struct table *table, json_object *event)
{
    int64_t trees = json_get_int(event, "trees", 0);
    enum use_outcome outcome;

    if (json_has_text(event, "event", "granted"))
        table_cell(table, "%" PRId64 " %s tree%s on %s%s%s", trees,
                   json_get_text(event, "type", ""), trees == 1 ? "" : "s",
                   json_get_text(event, "hosts", ""),
                   json_get_text(event, "fallback", NULL) ? "; streaming was missed: " : "",
                   json_get_text(event, "message", ""));
    else if (use_outcome_parse(json_get_text(event, "outcome", NULL), &outcome))
        table_cell(table, "%s: %s", use_outcome_phrase(outcome),
                   json_get_text(event, "message", ""));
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
        table_cell(&table, "%s", json_get_text(event, "alias", json_get_text(event, "job", "")));
        table_cell(&table, "%s", json_get_text(event, "cluster", ""));
        table_cell(&table, "%s", json_get_text(event, "tenant", ""));
        table_cell(&table, "%s", json_get_text(event, "partition", ""));
        table_cell(&table, "%s%s", json_get_text(event, "event", ""),
                   json_get_bool(event, "observed") ? " (observed)" : "");
        what_happened(&table, event);
    }
    table_finish(&table);
    if (json_get_int(reply, "earlier_events", 0) && isatty(STDOUT_FILENO))
        printf("and %" PRId64 " earlier; --last shows more\n",
               json_get_int(reply, "earlier_events", 0));
}

static void print_usage(json_object *reply)
{
    json_object *rows = json_get(reply, "usage", json_type_array);
    struct table table;

    table_start(&table, "TENANT|MODE|TREE-HOURS|GRANTS|REFUSALS|JOBS NOW|TREES NOW|SINCE|CLUSTER");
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
        table_cell(&table, "%s", json_get_text(row, "cluster", ""));
    }
    table_finish(&table);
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
    static const char *const keys[] = {"tenant", "observed", "tree_hours", "grants",  "refusals",
                                       "jobs",   "trees",    "since",      "cluster", NULL};
    json_object *rows = json_get(reply, "usage", json_type_array);

    print_csv_header(keys);
    for (size_t i = 0; i < json_length(rows); i++)
        print_csv_row(json_object_array_get_idx(rows, i), keys);
}

/* Adds the option's time to the request, in seconds. False, after saying why, if it is none. */
static bool put_time(const struct cli *cli, const char *option, json_object *request)
{
    int64_t seconds = -1;

    if (!cli_time(cli, option, &seconds))
        return false;
    if (seconds >= 0)
        json_put_int(request, option, seconds);
    return true;
}

/* Adds the option's job to the request. False, after saying why, if it is none. */
static bool put_job(const struct cli *cli, json_object *request)
{
    const char *given = cli_option(cli, "job");
    char id[256];

    if (!given)
        return true;
    if (!job_id_read(given, id, sizeof id))
        return false;
    json_put_text(request, "job", id);
    return true;
}

/* Adds a user's row of a report to the row of their tenant. */
static void add_to_tenant(json_object *row, json_object *user)
{
    static const char *const keys[] = {"tree_ms", "grants", "refusals", "jobs", "trees"};
    int64_t since = json_get_int(user, "since", 0);

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_put_int(row, keys[i], json_get_int(row, keys[i], 0) + json_get_int(user, keys[i], 0));
    int64_t tree_ms = json_get_int(row, "tree_ms", 0);
    json_put_int(row, "tree_seconds", tree_ms / 1000);
    json_put(row, "tree_hours", json_object_new_double((double)tree_ms / 3600000));
    if (since < json_get_int(row, "since", INT64_MAX))
        json_put_int(row, "since", since);
}

/* Takes over a report, and gives its sums as "usage" does for all time. */
static json_object *sum_by_tenant(json_object *reply)
{
    json_object *users = json_get(reply, "users", json_type_array);
    json_object *notes = json_get(reply, "notes", json_type_array);
    json_object *rows = json_object_new_array(), *by_key = json_object_new_object();
    json_object *sums = json_object_new_object();
    char key[2 * PROTOCOL_MAX_NAME];

    for (size_t i = 0; i < json_length(users); i++) {
        json_object *user = json_object_array_get_idx(users, i), *row;
        const char *tenant = json_get_text(user, "tenant", "");
        const char *cluster = json_get_text(user, "cluster", "");
        snprintf(key, sizeof key, "%d%s/%s", json_get_bool(user, "observed"), cluster, tenant);
        if (!(row = json_get(by_key, key, json_type_object))) {
            json_push(rows, row = json_object_new_object());
            json_put(by_key, key, json_object_get(row));
            json_put_text(row, "tenant", tenant);
            json_put_text(row, "cluster", cluster);
            json_put_bool(row, "observed", json_get_bool(user, "observed"));
        }
        add_to_tenant(row, user);
    }
    for (size_t i = 0; i < json_length(notes); i++)
        cli_fail(EXIT_REFUSED, "%s", json_as_text(json_object_array_get_idx(notes, i)));
    json_put(sums, "usage", rows);
    json_put_bool(sums, "is_whole", json_get_bool(reply, "is_whole"));
    json_object_put(by_key);
    json_object_put(reply);
    return sums;
}

static enum exit_status run_history(struct cli *cli)
{
    bool csv = cli_option(cli, "csv") != NULL, sums = cli_option(cli, "tree-hours") != NULL;
    bool is_narrowed = cli_option(cli, "since") || cli_option(cli, "until") ||
                       cli_option(cli, "tenant") || cli_option(cli, "user") ||
                       cli_option(cli, "cluster");
    int64_t last = is_narrowed ? MAX_EVENTS : 100;
    const char *event = cli_option(cli, "refused") ? "denied"
                        : cli_option(cli, "uses")  ? "use"
                                                   : NULL;

    if (csv && cli->json)
        return cli_fail(EXIT_USAGE, "give --csv or --json, not both");
    if (cli_option(cli, "refused") && cli_option(cli, "uses"))
        return cli_fail(EXIT_USAGE, "give --refused or --uses, not both");
    if (sums && (cli_option(cli, "last") || cli_option(cli, "job") || event))
        return cli_fail(EXIT_USAGE,
                        "--tree-hours takes none of --last, --job, --refused and --uses");
    if (sums && !is_narrowed) {
        json_object *all_time = cli_call(cli, request_new("usage"));
        if (!all_time)
            return cli->failure;
        /* Those sums are whole tenants'. A user who may see none can still see their own jobs. */
        if (!json_get_bool(all_time, "is_hidden"))
            return cli_print(cli, all_time, csv ? print_usage_csv : print_usage);
        json_object_put(all_time);
    }
    json_object *request = request_new(sums ? "report" : "history");
    if (!cli_number(cli, "last", 1, MAX_EVENTS, &last) || !put_time(cli, "since", request) ||
        !put_time(cli, "until", request) || !put_job(cli, request)) {
        json_object_put(request);
        return EXIT_USAGE;
    }
    json_put_int(request, "last", last);
    json_put_text(request, "cluster", cli_option(cli, "cluster"));
    json_put_text(request, "tenant", cli_option(cli, "tenant"));
    json_put_text(request, "user", cli_option(cli, "user"));
    json_put_text(request, "event", event);
    if (!sums)
        return call_and_print(cli, request, csv ? print_history_csv : print_history);
    json_object *reply = cli_call(cli, request);
    return reply ? cli_print(cli, sum_by_tenant(reply), csv ? print_usage_csv : print_usage)
                 : cli->failure;
}

const struct verb history_verb = {
    .name = "history",
    .summary = "List the latest grants, refusals and releases, or tree-hours by tenant",
    .details = "In mode observe, --refused lists what would have been refused. With a period, a\n"
               "tenant or a user, --tree-hours sums the last 13 months.",
    .options =
        (const struct cli_option[]){
            {"refused", NULL, "only refusals"},
            {"uses", NULL, "only whether jobs used their trees"},
            {"job", "ID", "only this job"},
            {"cluster", "NAME", "only this cluster"},
            {"tenant", "NAME", "only this tenant, and the accounts below it"},
            {"user", "NAME", "only this user"},
            {"since", "TIME", "only from this time on, as 2026-12-01 or 2026-12-01T08:00"},
            {"until", "TIME", "only before this time"},
            {"last", "N", "how many (default 100, or all with one of the five above)"},
            {"tree-hours", NULL, "instead, all that each tenant has used, running jobs included"},
            {"csv", NULL, "print CSV"},
            {0},
        },
    .calls_daemon = true,
    .run = run_history,
};
