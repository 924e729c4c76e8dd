#include "common/measured.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

json_object *measured_to_json(const struct measured_use *use)
{
    json_object *json = json_object_new_object();

    json_put_bool(json, "reported", use->has_report);
    json_put_bool(json, "stood_aside", use->stood_aside);
    json_put_bool(json, "partial", use->is_partial);
    json_put_int(json, "sharp_collectives", use->sharp_collectives);
    json_put_int(json, "sharp_bytes", use->sharp_bytes);
    json_put_int(json, "other_collectives", use->other_collectives);
    json_put_int(json, "other_bytes", use->other_bytes);
    return json;
}

int measured_from_json(json_object *json, struct measured_use *use, struct error *error)
{
    struct measured_use read = {
        .has_report = json_get_bool(json, "reported"),
        .stood_aside = json_get_bool(json, "stood_aside"),
        .is_partial = json_get_bool(json, "partial"),
    };

    if (json_read_int(json, "sharp_collectives", 0, INT64_MAX, &read.sharp_collectives, error) <
            0 ||
        json_read_int(json, "sharp_bytes", 0, INT64_MAX, &read.sharp_bytes, error) < 0 ||
        json_read_int(json, "other_collectives", 0, INT64_MAX, &read.other_collectives, error) <
            0 ||
        json_read_int(json, "other_bytes", 0, INT64_MAX, &read.other_bytes, error) < 0)
        return -1;
    *use = read;
    return 0;
}

static int64_t add_counts(int64_t a, int64_t b)
{
    if (b > INT64_MAX - a)
        return INT64_MAX;
    return a + b;
}

void measured_add(struct measured_use *sum, const struct measured_use *more)
{
    sum->has_report |= more->has_report;
    sum->stood_aside |= more->stood_aside;
    sum->is_partial |= more->is_partial;
    sum->sharp_collectives = add_counts(sum->sharp_collectives, more->sharp_collectives);
    sum->sharp_bytes = add_counts(sum->sharp_bytes, more->sharp_bytes);
    sum->other_collectives = add_counts(sum->other_collectives, more->other_collectives);
    sum->other_bytes = add_counts(sum->other_bytes, more->other_bytes);
}

/* Writes "3 collectives (1.5 MiB)". */
static void describe_counts(int64_t collectives, int64_t bytes, char *text, size_t size)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;

    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    snprintf(text, size, "%" PRId64 " collective%s (%.4g %s)", collectives,
             collectives == 1 ? "" : "s", amount, units[unit]);
}

static void append(char text[MEASURED_TEXT_SIZE], const char *more)
{
    size_t length = strlen(text);

    snprintf(text + length, MEASURED_TEXT_SIZE - length, "%s", more);
}

const char *measured_describe(const struct measured_use *use, char text[MEASURED_TEXT_SIZE])
{
    char sharp[64], other[64];

    text[0] = '\0';
    if (!use->has_report && use->is_partial) {
        append(text, "not measured: a step's counts have not come");
        return text;
    }
    if (!use->has_report && use->stood_aside) {
        append(text, "not measured: the job has an NCCL profiler of its own");
        return text;
    }
    if (!use->has_report) {
        append(text, "not measured: no report came, as from a job with no NCCL, an NCCL before "
                     "2.27, or a container that lacks the profiler plugin or the node's IPC "
                     "namespace");
        return text;
    }
    describe_counts(use->sharp_collectives, use->sharp_bytes, sharp, sizeof sharp);
    describe_counts(use->other_collectives, use->other_bytes, other, sizeof other);
    if (use->sharp_collectives)
        snprintf(text, MEASURED_TEXT_SIZE, "measured: %s went to SHARP, and %s did not", sharp,
                 other);
    else if (use->other_collectives)
        snprintf(text, MEASURED_TEXT_SIZE, "measured: nothing went to SHARP; %s did not", other);
    else
        append(text, "measured: NCCL reported no collective across nodes");
    if (use->is_partial)
        append(text, "; a step's last counts have not come");
    if (use->stood_aside)
        append(text, "; a step with a profiler of its own is not counted");
    return text;
}
