#include "cmd/whatif/summary.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

struct sum {
    int64_t jobs;
    double node_hours;
};

struct tally {
    struct sum all, granted, streaming, on_all_rails;
};

/* A job that ran. */
struct entry {
    const struct trace_job *job;
    const struct fate *fate;
};

static void add(struct sum *sum, const struct trace_job *job)
{
    sum->jobs++;
    sum->node_hours += (double)job->duration * job->nodes / 3600;
}

static struct tally tally_up(const struct entry *entries, size_t count)
{
    struct tally tally = {0};

    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        add(&tally.all, entry->job);
        if (entry->fate->reason == REASON_NONE)
            add(&tally.granted, entry->job);
        if (entry->fate->type == TREE_SAT)
            add(&tally.streaming, entry->job);
        if (entry->fate->type == TREE_SAT && entry->fate->is_on_all_rails)
            add(&tally.on_all_rails, entry->job);
    }
    return tally;
}

static void put_decimal(json_object *object, const char *key, double value)
{
    char text[64];
    size_t length = (size_t)snprintf(text, sizeof text, "%.4f", value);

    while (text[length - 1] == '0')
        length--;
    text[length - (text[length - 1] == '.')] = '\0';
    json_put(object, key, json_object_new_double_s(value, text));
}

static void put_sum(json_object *object, const struct sum *sum)
{
    json_put_int(object, "jobs", sum->jobs);
    put_decimal(object, "node_hours", sum->node_hours);
}

static json_object *part_json(const struct sum *part, const struct sum *all)
{
    json_object *json = json_object_new_object();

    put_sum(json, part);
    put_decimal(json, "job_share", all->jobs ? (double)part->jobs / (double)all->jobs : 0);
    put_decimal(json, "node_hour_share",
                all->node_hours > 0 ? part->node_hours / all->node_hours : 0);
    return json;
}

static json_object *refusals_json(const struct entry *entries, size_t count, const struct sum *all,
                                  bool of_fallbacks)
{
    json_object *json = json_object_new_array();
    struct sum reasons[REASON_COUNT] = {0};

    for (size_t i = 0; i < count; i++)
        add(&reasons[of_fallbacks ? entries[i].fate->fallback : entries[i].fate->reason],
            entries[i].job);
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        if (reasons[reason].jobs == 0)
            continue;
        json_object *part = part_json(&reasons[reason], all);
        json_put_text(part, "reason", reason_word(reason));
        json_push(json, part);
    }
    return json;
}

static void put_tally(json_object *object, const struct entry *entries, size_t count)
{
    struct tally tally = tally_up(entries, count);

    put_sum(object, &tally.all);
    json_put(object, "granted", part_json(&tally.granted, &tally.all));
    json_put(object, "streaming", part_json(&tally.streaming, &tally.all));
    json_put(object, "streaming_on_all_rails", part_json(&tally.on_all_rails, &tally.all));
    json_put(object, "denied", refusals_json(entries, count, &tally.all, false));
    json_put(object, "fell_back", refusals_json(entries, count, &tally.all, true));
}

static int by_tenant(const void *left, const void *right)
{
    const struct trace_job *a = ((const struct entry *)left)->job;
    const struct trace_job *b = ((const struct entry *)right)->job;
    int order = strcasecmp(a->tenant, b->tenant);

    return order ? order : (a > b) - (a < b);
}

static json_object *tenants_json(struct entry *entries, size_t count)
{
    json_object *tenants = json_object_new_array();

    qsort(entries, count, sizeof *entries, by_tenant);
    for (size_t first = 0, end = 0; first < count; first = end) {
        json_object *tenant = json_object_new_object();
        while (end < count && !strcasecmp(entries[end].job->tenant, entries[first].job->tenant))
            end++;
        json_put_text(tenant, "tenant", entries[first].job->tenant);
        put_tally(tenant, entries + first, end - first);
        json_push(tenants, tenant);
    }
    return tenants;
}

/* What the shares are shares of: the hosts, how busy they were, and what is left out. */
static void put_extent(json_object *run, const struct trace *trace, const struct fate *fates,
                       const struct host_usage *usage)
{
    struct sum ran = {0}, too_large = {0};

    for (size_t i = 0; i < trace->count; i++)
        add(fates[i].too_large ? &too_large : &ran, &trace->jobs[i]);
    double left_out = too_large.node_hours + (double)trace->one_node_seconds / 3600;
    json_put_int(run, "too_large", too_large.jobs);
    json_put_int(run, "hosts", usage->hosts);
    put_decimal(run, "load", usage->load);
    put_decimal(run, "node_hours_left_out", left_out);
    put_decimal(run, "share_left_out", left_out > 0 ? left_out / (left_out + ran.node_hours) : 0);
}

/* A delayed job may have waited for nodes at one time, and for trees at another. */
static void put_waits(json_object *run, const struct trace *trace, const struct fate *fates)
{
    int64_t ran = 0, delayed = 0, for_nodes = 0, for_trees = 0;
    double seconds = 0, tree_seconds = 0;

    for (const struct fate *fate = fates; fate < fates + trace->count; fate++) {
        if (fate->too_large)
            continue;
        int64_t wait = fate->start - fate->arrival;
        ran++;
        delayed += wait > 0;
        for_nodes += wait > fate->tree_wait;
        for_trees += fate->tree_wait > 0;
        seconds += (double)wait;
        tree_seconds += (double)fate->tree_wait;
    }
    json_put_int(run, "delayed", delayed);
    json_put_int(run, "waited_for_nodes", for_nodes);
    json_put_int(run, "waited_for_trees", for_trees);
    put_decimal(run, "mean_wait_s", seconds / (double)MAX(ran, 1));
    put_decimal(run, "mean_tree_wait_s", tree_seconds / (double)MAX(ran, 1));
}

void summary_put(json_object *run, const struct trace *trace, const struct fate *fates,
                 const struct host_usage *usage)
{
    struct entry *entries = calloc(trace->count + 1, sizeof *entries);
    size_t count = 0;

    if (!entries) {
        json_put(run, "tenants", NULL); /* spoils it */
        return;
    }
    for (size_t i = 0; i < trace->count; i++) {
        if (fates[i].too_large)
            continue;
        if (fates[i].asked)
            entries[count++] = (struct entry){&trace->jobs[i], &fates[i]};
    }
    put_extent(run, trace, fates, usage);
    put_waits(run, trace, fates);
    put_tally(run, entries, count);
    json_put(run, "tenants", tenants_json(entries, count));
    free(entries);
}
