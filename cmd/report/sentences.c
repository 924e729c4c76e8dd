#include "cmd/report/sentences.h"

#include <inttypes.h>

#include "cmd/report/digest.h"
#include "cmd/trial/print.h"
#include "common/buffer.h"

static int64_t total(json_object *report, const char *key)
{
    return json_get_int(json_get(report, "totals", json_type_object), key, 0);
}

static double total_hours(json_object *report, const char *key)
{
    return digest_hours(json_get(report, "totals", json_type_object), key);
}

/* With commas between the thousands, as the page has them. */
static void put_count(struct buffer *line, int64_t count)
{
    if (count < 1000) {
        buffer_printf(line, "%" PRId64, count);
        return;
    }
    put_count(line, count / 1000);
    buffer_printf(line, ",%03" PRId64, count % 1000);
}

static void put_jobs(struct buffer *line, int64_t count)
{
    put_count(line, count);
    buffer_printf(line, " %s", count == 1 ? "job" : "jobs");
}

/* Rounding never turns a few into none, or most into all. */
static void put_share(struct buffer *line, int64_t part, int64_t whole)
{
    int64_t percent = (200 * part + whole) / (2 * whole);

    if (percent == 0 && part > 0)
        buffer_printf(line, "under 1%%");
    else if (percent == 100 && part < whole)
        buffer_printf(line, "over 99%%");
    else
        buffer_printf(line, "%" PRId64 "%%", percent);
}

static void put_hours(struct buffer *line, double hours, const char *unit)
{
    if (hours < 0.005)
        buffer_printf(line, "less than 0.01");
    else if (hours < 100)
        buffer_printf(line, "%.2f", hours);
    else
        put_count(line, (int64_t)(hours + 0.5));
    buffer_printf(line, " %s", unit);
}

static void tell_use(struct buffer *line, json_object *report)
{
    if (!total(report, "grants") && !total(report, "tree_ms")) {
        buffer_printf(line, "No job was given SHARP.");
        return;
    }
    buffer_printf(line, "SHARP was given to ");
    put_jobs(line, total(report, "grants"));
    buffer_printf(line, ". Use in this period came to ");
    put_hours(line, total_hours(report, "tree_ms"), "tree-hours.");
}

static void tell_refusals(struct buffer *line, json_object *report)
{
    json_object *reasons = json_get(report, "reasons", json_type_array);
    int64_t refusals = total(report, "refusals");

    if (!refusals) {
        buffer_printf(line, "No job was refused.");
        return;
    }
    buffer_printf(line, "SHARP was refused to ");
    put_jobs(line, refusals);
    buffer_printf(line, ", ");
    put_share(line, refusals, refusals + total(report, "grants"));
    buffer_printf(line, " of the requests.");
    if (!json_length(reasons))
        return;
    json_object *commonest = json_object_array_get_idx(reasons, 0);
    buffer_printf(line, " For ");
    put_count(line, json_get_int(commonest, "count", 0));
    buffer_printf(line, " of them, %s.", json_get_text(commonest, "meaning", ""));
}

static void tell_waits(struct buffer *line, json_object *report)
{
    if (total(report, "wait_node_ms")) {
        buffer_printf(line, "Nodes stood idle for ");
        put_hours(line, total_hours(report, "wait_node_ms"), "node-hours");
        buffer_printf(line, " while their jobs waited for trees.");
    } else {
        buffer_printf(line, "No node stood idle while its job waited for trees.");
    }
    if (!total(report, "pending_node_ms"))
        return;
    buffer_printf(line, " Jobs waited in the queue for ");
    put_hours(line, total_hours(report, "pending_node_ms"), "node-hours");
    buffer_printf(line, ", which left those nodes free for others.");
}

static void tell_evidence(struct buffer *line, json_object *report)
{
    int64_t used = total(report, "used"), known = used + total(report, "unused");

    if (!total(report, "grants"))
        return;
    if (!known) {
        buffer_printf(line, "There is no evidence of whether any of the jobs that were given SHARP "
                            "really used it. Jobs leave it if they ask with --sharp=measure.");
        return;
    }
    buffer_printf(line, "Of the ");
    put_jobs(line, known);
    buffer_printf(line, " with evidence, ");
    put_count(line, used);
    buffer_printf(line, " (");
    put_share(line, used, known);
    buffer_printf(line, ") really sent data through SHARP.");
    if (!total(report, "no_evidence"))
        return;
    buffer_printf(line, " There is no evidence for ");
    put_jobs(line, total(report, "no_evidence"));
    buffer_printf(line, ".");
}

static void tell_observed(struct buffer *line, json_object *report)
{
    json_object *sums = json_get(report, "observed_totals", json_type_object);

    if (!json_get_int(sums, "grants", 0) && !json_get_int(sums, "refusals", 0) &&
        !json_get_int(sums, "tree_ms", 0))
        return;
    buffer_printf(line, "Some jobs were only observed, and nothing was decided for them. SHARP "
                        "would have been given to ");
    put_jobs(line, json_get_int(sums, "grants", 0));
    buffer_printf(line, " and refused to ");
    put_count(line, json_get_int(sums, "refusals", 0));
    buffer_printf(line, ".");
}

static void tell_last_trial(struct buffer *line, json_object *report)
{
    json_object *trial = json_get(report, "last_trial", json_type_object);

    if (!trial) {
        buffer_printf(line, "No speed test is on record. sharp_cmd trial makes one.");
        return;
    }
    buffer_printf(line, "The last speed test ran at ");
    describe_trial(line, trial);
    if (json_get_int(trial, "best_speedup_percent", 0))
        buffer_printf(line, " Sizes are those of the messages. The gain is in communication alone, "
                            "so a whole application gains less.");
}

json_object *sentences_of(json_object *report)
{
    static void (*const tellers[])(struct buffer * line, json_object * report) = {
        tell_use, tell_refusals, tell_waits, tell_evidence, tell_observed, tell_last_trial};
    json_object *sentences = json_object_new_array();

    for (size_t i = 0; i < COUNT_OF(tellers); i++) {
        struct buffer line = {0};

        tellers[i](&line, report);
        if (line.failed)
            json_push(sentences, NULL); /* spoils it */
        else if (line.length)
            json_push(sentences, json_new_text(line.data));
        buffer_free(&line);
    }
    return sentences;
}
