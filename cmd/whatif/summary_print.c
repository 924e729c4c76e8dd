#include <inttypes.h>
#include <stdio.h>

#include "cmd/table.h"
#include "cmd/whatif/summary.h"

#define TALLY_HEADINGS "JOBS|ALL RAILS|STREAMING|GRANTED|NODE-HOURS|ALL RAILS|STREAMING|GRANTED"

static double number(json_object *object, const char *key)
{
    return json_object_get_double(json_get(object, key, json_type_double));
}

/* From the counts, which are exact, as the report's page does. */
static void share_cell(struct table *table, json_object *part, json_object *whole, const char *key)
{
    double all = json_object_get_double(json_object_object_get(whole, key));
    double tenths =
        all > 0 ? 1000 * json_object_get_double(json_object_object_get(part, key)) / all : 0;
    int64_t rounded = (int64_t)(tenths + 0.5);

    table_cell(table, "%" PRId64 ".%" PRId64 "%%", rounded / 10, rounded % 10);
}

static void share_cells(struct table *table, json_object *tally, const char *key)
{
    static const char *const parts[] = {"streaming_on_all_rails", "streaming", "granted"};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        share_cell(table, json_get(tally, parts[i], json_type_object), tally, key);
}

static void tally_cells(struct table *table, json_object *tally)
{
    table_cell(table, "%" PRId64, json_get_int(tally, "jobs", 0));
    share_cells(table, tally, "jobs");
    table_cell(table, "%.0f", number(tally, "node_hours"));
    share_cells(table, tally, "node_hours");
}

static void run_cells(struct table *table, json_object *run, json_object *same)
{
    const char *settings = json_get_text(run, "settings", ""),
               *given = json_get_text(run, "given", "");

    (void)same;
    table_cell(table, "%s%s%s", *given || *settings ? given : "as given",
               *given && *settings ? " " : "", settings);
    table_cell(table, "%s", json_get_text(run, "sharp", ""));
    table_cell(table, "%s", json_get_text(run, "nodes", ""));
    tally_cells(table, run);
}

static void extent_cells(struct table *table, json_object *run, json_object *same)
{
    (void)same;
    table_cell(table, "%" PRId64, json_get_int(run, "hosts", 0));
    table_cell(table, "%.1f%%", 100 * number(run, "load"));
    table_cell(table, "%" PRId64, json_get_int(run, "too_large", 0));
    table_cell(table, "%.0f (%.1f%%)", number(run, "node_hours_left_out"),
               100 * number(run, "share_left_out"));
}

/* In the same units as on the report's page. */
void summary_wait_cell(struct table *table, const char *sign, double seconds)
{
    if (seconds < 120)
        table_cell(table, "%s%.0f s", sign, seconds);
    else if (seconds < 2 * 3600)
        table_cell(table, "%s%.1f min", sign, seconds / 60);
    else if (seconds < 2 * 86400)
        table_cell(table, "%s%.1f h", sign, seconds / 3600);
    else
        table_cell(table, "%s%.1f days", sign, seconds / 86400);
}

static void wait_cell(struct table *table, double seconds)
{
    summary_wait_cell(table, "", seconds);
}

static void wait_cells(struct table *table, json_object *run, json_object *same)
{
    (void)same;
    table_cell(table, "%" PRId64, json_get_int(run, "delayed", 0));
    table_cell(table, "%" PRId64, json_get_int(run, "waited_for_nodes", 0));
    table_cell(table, "%" PRId64, json_get_int(run, "waited_for_trees", 0));
    wait_cell(table, number(run, "mean_wait_s"));
    wait_cell(table, number(run, "mean_tree_wait_s"));
}

static void reason_cells(struct table *table, json_object *part, json_object *run)
{
    table_cell(table, "%s", json_get_text(part, "reason", ""));
    table_cell(table, "%" PRId64, json_get_int(part, "jobs", 0));
    share_cell(table, part, run, "jobs");
    table_cell(table, "%.0f", number(part, "node_hours"));
    share_cell(table, part, run, "node_hours");
}

static void tenant_cells(struct table *table, json_object *tenant, json_object *run)
{
    (void)run;
    table_cell(table, "%s", json_get_text(tenant, "tenant", ""));
    tally_cells(table, tenant);
}

/* A row for each run or, given a key, for each item of that array in each run. */
static void print_table(json_object *runs, const char *headings, const char *key,
                        void (*cells)(struct table *, json_object *item, json_object *run))
{
    struct table table;

    table_start(&table, headings);
    for (size_t i = 0; i < json_length(runs); i++) {
        json_object *run = json_object_array_get_idx(runs, i);
        json_object *items = key ? json_get(run, key, json_type_array) : NULL;
        for (size_t j = 0; j < (key ? json_length(items) : 1); j++) {
            table_cell(&table, "%zu", i + 1);
            cells(&table, key ? json_object_array_get_idx(items, j) : run, run);
        }
    }
    putchar('\n');
    table_finish(&table);
}

static bool any_run_has(json_object *runs, const char *key)
{
    for (size_t i = 0; i < json_length(runs); i++)
        if (json_length(json_get(json_object_array_get_idx(runs, i), key, json_type_array)))
            return true;
    return false;
}

void summary_print(json_object *report)
{
    json_object *runs = json_get(report, "runs", json_type_array);

    printf("Jobs on two nodes or more: %" PRId64 ". Left out: %" PRId64 " on one node, %" PRId64
           " that never started.\n",
           json_get_int(report, "jobs", 0), json_get_int(report, "one_node", 0),
           json_get_int(report, "never_started", 0));
    printf("Shares are of the jobs that ask (%" PRId64 "%%; seed %" PRId64
           "). ALL RAILS means streaming trees on every rail.\n",
           json_get_int(report, "asking_percent", 0), json_get_int(report, "seed", 0));
    print_table(runs, "RUN|SETTINGS|SHARP|NODES|" TALLY_HEADINGS, NULL, run_cells);
    print_table(runs, "RUN|HOSTS|LOAD|TOO LARGE|NODE-HOURS LEFT OUT", NULL, extent_cells);
    print_table(runs, "RUN|DELAYED|WAITED FOR NODES|WAITED FOR TREES|MEAN WAIT|OF IT FOR TREES",
                NULL, wait_cells);
    if (any_run_has(runs, "denied"))
        print_table(runs, "RUN|DENIED FOR|JOBS|SHARE|NODE-HOURS|SHARE", "denied", reason_cells);
    if (any_run_has(runs, "fell_back"))
        print_table(runs, "RUN|FELL BACK TO LLT FOR|JOBS|SHARE|NODE-HOURS|SHARE", "fell_back",
                    reason_cells);
    print_table(runs, "RUN|TENANT|" TALLY_HEADINGS, "tenants", tenant_cells);
}
