#include "cmd/report/print.h"

#include <inttypes.h>
#include <stdio.h>

#include "cmd/cli.h"
#include "cmd/csv.h"
#include "cmd/report/digest.h"
#include "cmd/table.h"

#define SUM_HEADINGS                                                                               \
    "TREE-HOURS|GRANTED|USED|UNUSED|NO EVIDENCE|REFUSED|IDLE NODE-HOURS|QUEUED NODE-HOURS"

enum {
    MAX_ROWS = 20 /* of each table, for enforced jobs and again for observed ones */
};

static void text_cell(struct table *table, json_object *row, const char *key)
{
    const char *text = json_get_text(row, key, "");

    table_cell(table, "%s", *text ? text : "-");
}

static void count_cell(struct table *table, json_object *row, const char *key)
{
    table_cell(table, "%" PRId64, json_get_int(row, key, 0));
}

static void sum_cells(struct table *table, json_object *row)
{
    table_cell(table, "%.2f", digest_hours(row, "tree_ms"));
    count_cell(table, row, "grants");
    count_cell(table, row, "used");
    count_cell(table, row, "unused");
    count_cell(table, row, "no_evidence");
    count_cell(table, row, "refusals");
    table_cell(table, "%.2f", digest_hours(row, "wait_node_ms"));
    table_cell(table, "%.2f", digest_hours(row, "pending_node_ms"));
}

static void tenant_cells(struct table *table, json_object *row)
{
    text_cell(table, row, "tenant");
    text_cell(table, row, "cluster");
    sum_cells(table, row);
}

static void user_cells(struct table *table, json_object *row)
{
    text_cell(table, row, "user");
    tenant_cells(table, row);
}

static void reason_cells(struct table *table, json_object *row)
{
    count_cell(table, row, "count");
    text_cell(table, row, "reason");
    text_cell(table, row, "meaning");
}

static void switch_cells(struct table *table, json_object *row)
{
    count_cell(table, row, "count");
    text_cell(table, row, "switch");
}

static void refusal_cells(struct table *table, json_object *row)
{
    count_cell(table, row, "count");
    text_cell(table, row, "user");
    text_cell(table, row, "tenant");
    text_cell(table, row, "cluster");
    text_cell(table, row, "reason");
    if (json_get_text(row, "switch", NULL))
        table_cell(table, "%" PRId64 " at %s", json_get_int(row, "count_at_switch", 0),
                   json_get_text(row, "switch", ""));
    else
        table_cell(table, "-");
}

static const struct section {
    const char *key, *title, *headings;
    void (*cells)(struct table *table, json_object *row);
} sections[] = {
    {"tenants", "Use by tenant", "TENANT|CLUSTER|" SUM_HEADINGS, tenant_cells},
    {"users", "Use by user", "USER|TENANT|CLUSTER|" SUM_HEADINGS, user_cells},
    {"reasons", "Why jobs were refused", "JOBS|REASON|MEANING", reason_cells},
    {"switches", "At which switches", "JOBS|SWITCH", switch_cells},
    {"refused_users", "Who was refused", "JOBS|USER|TENANT|CLUSTER|REASON|COMMONEST SWITCH",
     refusal_cells},
};

static void print_section(json_object *report, const struct section *section, bool observed)
{
    json_object *rows = json_get(report, section->key, json_type_array);
    struct table table;
    size_t count = 0;

    for (size_t i = 0; i < json_length(rows); i++) {
        json_object *row = json_object_array_get_idx(rows, i);
        if (json_get_bool(row, "observed") != observed)
            continue;
        if (count == 0)
            table_start(&table, section->headings);
        if (count < MAX_ROWS)
            section->cells(&table, row);
        count++;
    }
    if (count == 0)
        return;
    printf("\n%s%s:\n", section->title, observed ? " (only observed: what would have been)" : "");
    table_finish(&table);
    if (count > MAX_ROWS)
        printf("and %zu more; --json and --html have them\n", count - MAX_ROWS);
}

static void print_lines(json_object *lines, const char *label)
{
    for (size_t i = 0; i < json_length(lines); i++)
        printf("%s%s\n", label, json_object_get_string(json_object_array_get_idx(lines, i)));
}

void period_print_text(json_object *report)
{
    printf("%s\n", json_get_text(report, "title", ""));
    print_lines(json_get(report, "notes", json_type_array), "Note: ");
    putchar('\n');
    print_lines(json_get(report, "summary", json_type_array), "");
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        print_section(report, &sections[i], false);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        print_section(report, &sections[i], true);
}

static const char *const csv_keys[] = {"since",
                                       "until",
                                       "is_whole",
                                       "cluster",
                                       "tenant",
                                       "user",
                                       "observed",
                                       "tree_hours",
                                       "grants",
                                       "used",
                                       "unused",
                                       "no_evidence",
                                       "wait_node_hours",
                                       "pending_node_hours",
                                       "refusals",
                                       "reason",
                                       "switch",
                                       "last_trial_speedup",
                                       NULL};

static void put_decimal(json_object *row, const char *key, double value, int digits)
{
    char text[64];

    snprintf(text, sizeof text, "%.*f", digits, value);
    json_put(row, key, json_object_new_double_s(value, text));
}

/* Every row has the period, so that the files of several can be joined. */
static void print_period_row(json_object *report, json_object *row)
{
    json_object *trial = json_get(report, "last_trial", json_type_object);
    int64_t percent = json_get_int(trial, "best_speedup_percent", 0);

    json_put_int(row, "since", json_get_int(report, "since", 0));
    json_put_int(row, "until", json_get_int(report, "until", 0));
    json_put_bool(row, "is_whole", json_get_bool(report, "is_whole"));
    if (percent)
        put_decimal(row, "last_trial_speedup", (double)percent / 100, 2);
    print_csv_row(row, csv_keys);
}

void period_print_csv(json_object *report)
{
    json_object *notes = json_get(report, "notes", json_type_array);
    json_object *users = json_get(report, "users", json_type_array);
    json_object *refusals = json_get(report, "refusals", json_type_array);

    for (size_t i = 0; i < json_length(notes); i++)
        cli_fail(EXIT_DONE, "note: %s",
                 json_object_get_string(json_object_array_get_idx(notes, i)));
    print_csv_header(csv_keys);
    for (size_t i = 0; i < json_length(users); i++) {
        json_object *row = json_object_array_get_idx(users, i);

        put_decimal(row, "tree_hours", digest_hours(row, "tree_ms"), 6);
        put_decimal(row, "wait_node_hours", digest_hours(row, "wait_node_ms"), 6);
        put_decimal(row, "pending_node_hours", digest_hours(row, "pending_node_ms"), 6);
        /* Refusals have rows of their own, and a column's sum must not count them twice. */
        json_object_object_del(row, "refusals");
        print_period_row(report, row);
    }
    for (size_t i = 0; i < json_length(refusals); i++) {
        json_object *row = json_object_array_get_idx(refusals, i);

        json_put_int(row, "refusals", json_get_int(row, "count", 0));
        print_period_row(report, row);
    }
}
