#include <inttypes.h>
#include <stdio.h>

#include "cmd/table.h"
#include "cmd/whatif/summary.h"

#define TALLY_HEADINGS "JOBS|GRANTED|STREAMING|NODE-HOURS|GRANTED|STREAMING"

static double number(json_object *object, const char *key)
{
    return json_object_get_double(json_get(object, key, json_type_double));
}

static void share_cell(struct table *table, json_object *part, const char *key)
{
    table_cell(table, "%.1f%%", 100 * number(part, key));
}

static void tally_cells(struct table *table, json_object *tally)
{
    json_object *granted = json_get(tally, "granted", json_type_object);
    json_object *streaming = json_get(tally, "streaming", json_type_object);

    table_cell(table, "%" PRId64, json_get_int(tally, "jobs", 0));
    share_cell(table, granted, "job_share");
    share_cell(table, streaming, "job_share");
    table_cell(table, "%.0f", number(tally, "node_hours"));
    share_cell(table, granted, "node_hour_share");
    share_cell(table, streaming, "node_hour_share");
}

static void run_cells(struct table *table, json_object *run)
{
    const char *settings = json_get_text(run, "settings", "");

    table_cell(table, "%s", *settings ? settings : "as given");
    table_cell(table, "%s", json_get_text(run, "sharp", ""));
    table_cell(table, "%s", json_get_text(run, "nodes", ""));
    tally_cells(table, run);
    table_cell(table, "%" PRId64, json_get_int(run, "delayed", 0));
    table_cell(table, "%" PRId64, json_get_int(run, "too_large", 0));
}

static void reason_cells(struct table *table, json_object *part)
{
    table_cell(table, "%s", json_get_text(part, "reason", ""));
    table_cell(table, "%" PRId64, json_get_int(part, "jobs", 0));
    share_cell(table, part, "job_share");
    table_cell(table, "%.0f", number(part, "node_hours"));
    share_cell(table, part, "node_hour_share");
}

static void tenant_cells(struct table *table, json_object *tenant)
{
    table_cell(table, "%s", json_get_text(tenant, "tenant", ""));
    tally_cells(table, tenant);
}

/* A row for each run or, given a key, for each item of that array in each run. */
static void print_table(json_object *runs, const char *headings, const char *key,
                        void (*cells)(struct table *, json_object *))
{
    struct table table;

    table_start(&table, headings);
    for (size_t i = 0; i < json_length(runs); i++) {
        json_object *run = json_object_array_get_idx(runs, i);
        json_object *items = key ? json_get(run, key, json_type_array) : NULL;
        for (size_t j = 0; j < (key ? json_length(items) : 1); j++) {
            table_cell(&table, "%zu", i + 1);
            cells(&table, key ? json_object_array_get_idx(items, j) : run);
        }
    }
    putchar('\n');
    table_finish(&table);
}

static bool has_refusals(json_object *runs)
{
    for (size_t i = 0; i < json_length(runs); i++)
        if (json_length(json_get(json_object_array_get_idx(runs, i), "denied", json_type_array)))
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
    print_table(runs, "RUN|SETTINGS|SHARP|NODES|" TALLY_HEADINGS "|DELAYED|TOO LARGE", NULL,
                run_cells);
    if (has_refusals(runs))
        print_table(runs, "RUN|DENIED FOR|JOBS|SHARE|NODE-HOURS|SHARE", "denied", reason_cells);
    print_table(runs, "RUN|TENANT|" TALLY_HEADINGS, "tenants", tenant_cells);
}
