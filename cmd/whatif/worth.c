#include "cmd/whatif/worth.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "cmd/table.h"
#include "cmd/whatif/summary.h"
#include "common/buffer.h"
#include "model/fabric/restore.h"

enum {
    MAX_REPAIRS_SHOWN = 20 /* of those that were modelled, and again of the others */
};

/* The parts of a run's sums that are compared, the best first. */
static const char *const parts[] = {"streaming_on_all_rails", "streaming", "granted"};

static bool is_listed(json_object *repairs, json_object *repair)
{
    for (size_t i = 0; i < json_length(repairs); i++)
        if (json_object_equal(json_object_array_get_idx(repairs, i), repair))
            return true;
    return false;
}

int worth_repair(struct fabric *fabric, const struct settings *settings, json_object *repairs,
                 struct error *error)
{
    uint32_t size = fabric->cable_count + fabric->adapter_count;
    json_object *found = fabric_restore(fabric, settings->tenant_source == TENANT_BY_PKEY);
    bool is_first = json_length(repairs) == 0;

    if (!found)
        return fail_memory(error);
    /* Each --compare has a fabric of its own, which mostly needs the same repairs. */
    for (size_t i = 0; i < json_length(found); i++) {
        json_object *repair = json_object_array_get_idx(found, i);
        if (is_first || !is_listed(repairs, repair))
            json_push(repairs, json_object_get(repair));
    }
    json_object_put(found);
    return fabric->cable_count + fabric->adapter_count > size;
}

void worth_mark_runs(json_object *runs, size_t count)
{
    size_t total = json_length(runs);

    /* Fewer are there only if memory ran out, which the report shows by itself. */
    for (size_t i = total - count; total >= 2 * count && i < total; i++) {
        json_object *run = json_object_array_get_idx(runs, i);
        const char *given = json_get_text(run, "given", "");
        struct buffer label = {0};

        buffer_printf(&label, "%s%srepaired", given, *given ? " " : "");
        json_put_text(run, "given", buffer_text(&label));
        json_put_int(run, "unrepaired_run", (int64_t)(i - count + 1));
        buffer_free(&label);
    }
}

static double number(json_object *object, const char *key)
{
    return json_object_get_double(json_object_object_get(object, key));
}

static json_object *gain_json(json_object *before, json_object *after)
{
    json_object *gain = json_object_new_object();
    double hours = number(after, "node_hours") - number(before, "node_hours");

    json_put_int(gain, "jobs", json_get_int(after, "jobs", 0) - json_get_int(before, "jobs", 0));
    json_put(gain, "node_hours", json_object_new_double(hours));
    return gain;
}

static json_object *worth_json(json_object *runs, size_t index)
{
    json_object *after = json_object_array_get_idx(runs, index);
    int64_t unrepaired = json_get_int(after, "unrepaired_run", 0);
    json_object *before = json_object_array_get_idx(runs, (size_t)unrepaired - 1);
    json_object *worth = json_object_new_object();

    json_put_int(worth, "run", (int64_t)index + 1);
    json_put_int(worth, "unrepaired_run", unrepaired);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        json_put(worth, parts[i],
                 gain_json(json_get(before, parts[i], json_type_object),
                           json_get(after, parts[i], json_type_object)));
    json_put_int(worth, "hosts",
                 json_get_int(after, "hosts", 0) - json_get_int(before, "hosts", 0));
    json_put(worth, "mean_wait_s",
             json_object_new_double(number(after, "mean_wait_s") - number(before, "mean_wait_s")));
    return worth;
}

static size_t count_repairs(json_object *repairs, bool modelled)
{
    size_t count = 0;

    for (size_t i = 0; i < json_length(repairs); i++)
        count += json_get_bool(json_object_array_get_idx(repairs, i), "modelled") == modelled;
    return count;
}

static const char *describe(json_object *repairs, json_object *worth)
{
    if (json_length(repairs) == 0)
        return "The pattern of this fabric's cables shows nothing to repair. Only in a fat tree "
               "can it show all that is missing.";
    if (json_length(worth) == 0)
        return "None of this fabric's repairs can be modelled, so there is no repaired run.";
    return "Each repaired run is set against the same run on the fabric as it is.";
}

void worth_put(json_object *report, json_object *repairs)
{
    json_object *runs = json_get(report, "runs", json_type_array);
    json_object *worth = json_object_new_array();

    for (size_t i = 0; i < json_length(runs); i++)
        if (json_get_int(json_object_array_get_idx(runs, i), "unrepaired_run", 0))
            json_push(worth, worth_json(runs, i));
    json_put_text(report, "repairs_note", describe(repairs, worth));
    json_put(report, "repairs", repairs);
    json_put(report, "worth", worth);
}

/* Rounds half away from zero, as the page does, and never gives -0. */
static int64_t rounded(double value)
{
    if (value < 0)
        return -(int64_t)(0.5 - value);
    return (int64_t)(value + 0.5);
}

static void print_gains(json_object *worth)
{
    struct table table;

    table_start(&table, "RUN|GAIN OVER RUN|JOBS: ALL RAILS|STREAMING|GRANTED|"
                        "NODE-HOURS: ALL RAILS|STREAMING|GRANTED|HOSTS|MEAN WAIT");
    for (size_t i = 0; i < json_length(worth); i++) {
        json_object *row = json_object_array_get_idx(worth, i);

        table_cell(&table, "%" PRId64, json_get_int(row, "run", 0));
        table_cell(&table, "%" PRId64, json_get_int(row, "unrepaired_run", 0));
        for (size_t j = 0; j < COUNT_OF(parts); j++)
            table_cell(&table, "%+" PRId64,
                       json_get_int(json_get(row, parts[j], json_type_object), "jobs", 0));
        for (size_t j = 0; j < COUNT_OF(parts); j++)
            table_cell(&table, "%+" PRId64,
                       rounded(number(json_get(row, parts[j], json_type_object), "node_hours")));
        table_cell(&table, "%+" PRId64, json_get_int(row, "hosts", 0));
        double wait = number(row, "mean_wait_s");
        summary_wait_cell(&table, rounded(wait) < 0 ? "-" : "+", fabs(wait));
    }
    table_finish(&table);
}

static void print_repairs(json_object *repairs, bool modelled, const char *heading)
{
    size_t count = count_repairs(repairs, modelled), shown = 0;

    if (count)
        printf("\n%s (%zu):\n", heading, count);
    for (size_t i = 0; i < json_length(repairs) && shown < MAX_REPAIRS_SHOWN; i++) {
        json_object *repair = json_object_array_get_idx(repairs, i);
        if (json_get_bool(repair, "modelled") != modelled)
            continue;
        printf("  %s", json_get_text(repair, "message", ""));
        if (!modelled)
            printf(" (%s)", json_get_text(repair, "why", ""));
        putchar('\n');
        shown++;
    }
    if (count > shown)
        printf("  and %zu more; --json lists all\n", count - shown);
}

void worth_print(json_object *report)
{
    json_object *repairs = json_get(report, "repairs", json_type_array);
    json_object *worth = json_get(report, "worth", json_type_array);

    if (!repairs)
        return;
    printf("\n%s\n", json_get_text(report, "repairs_note", ""));
    if (json_length(worth))
        print_gains(worth);
    print_repairs(repairs, true, "Repairs that were modelled");
    print_repairs(repairs, false, "Repairs that were not modelled");
}
