/*
 * Reads UFM's lists. All who ask while one reading is under way share the next, so a burst of jobs
 * costs a few readings, and nobody gets a list that is older than their question.
 */
#include <stdlib.h>
#include <string.h>

#include "am/driver/ufm/ufm.h"

/* UFM is known to drop the members if it is asked for anything beside them. */
static const struct ufm_request requests[PART_COUNT] = {
    [PART_MEMBERS] = {"GET", "/resources/pkeys?guids_data=true", NULL, "list its PKeys"},
    [PART_STATES] = {"GET", "/resources/pkeys?sharp_state=true", NULL, "list its PKeys"},
    [PART_RESERVATIONS] = {"GET", "/app/sharp/allocate_resources", NULL, "list its reservations"},
};

static void begin(struct reading *reading);

static void conclude(struct reading *reading, bool has_failed)
{
    if (has_failed)
        health_note_down(reading->ufm, reading->problem.text, reading->excerpt);
    else
        health_note_up(reading->ufm);
    for (struct reader *reader; (reader = reading->served);) {
        LL_DELETE(reading->served, reader);
        reader->done(reader, has_failed ? NULL : &reading->listing, &reading->problem);
    }
    listing_free(&reading->listing);
    reading->is_under_way = false;
    if (reading->waiting)
        begin(reading);
}

static void answered(void *context, const struct ufm_reply *reply);

static void ask_for(struct reading *reading, enum reading_part part)
{
    reading->part = part;
    if (ufm_http_call(reading->ufm->http, &requests[part], answered, reading, &reading->problem) <
        0)
        conclude(reading, true);
}

static bool is_of_mirror(const struct reading *reading)
{
    return reading->listing.kind == LISTING_PKEYS && reading->part == PART_RESERVATIONS;
}

/* Without the mirror no job is granted, but PKeys can still be removed. */
static void go_on(struct reading *reading, bool has_failed)
{
    if (has_failed && is_of_mirror(reading))
        reading->listing.mirror_problem = reading->problem;
    if (has_failed || reading->part == PART_RESERVATIONS)
        conclude(reading, has_failed && !is_of_mirror(reading));
    else
        ask_for(reading, reading->part + 1);
}

static void parse(struct task *task)
{
    struct reading *reading = CONTAINER_OF(task, struct reading, task);
    struct listing *listing = &reading->listing;
    const char *text = buffer_text(&reading->body);
    size_t length = reading->body.length;
    struct error *error = &reading->problem;

    if (reading->body.failed ||
        (is_of_mirror(reading) && !(listing->mirror = calloc(1, sizeof *listing))))
        reading->result = fail_memory(error);
    else if (reading->part == PART_STATES)
        reading->result = listing_add_states(listing, text, length, error);
    else if (is_of_mirror(reading))
        reading->result = listing_parse(LISTING_RESERVATIONS, text, length, listing->mirror, error);
    else
        reading->result = listing_parse(listing->kind, text, length, listing, error);
    buffer_free(&reading->body);
}

static void parsed(struct task *task)
{
    struct reading *reading = CONTAINER_OF(task, struct reading, task);

    go_on(reading, reading->result < 0);
}

static void answered(void *context, const struct ufm_reply *reply)
{
    struct reading *reading = context;
    bool is_unknown = reply->status == 400 || reply->status == 404;

    memcpy(reading->excerpt, reply->excerpt, sizeof reading->excerpt);
    if (reply->status == 200) {
        buffer_append(&reading->body, reply->body, reply->length);
        reading->task = (struct task){.work = parse, .done = parsed};
        worker_submit(reading->ufm->parser, &reading->task);
        return;
    }
    error_format(&reading->problem, "%s%s", reply->problem.text,
                 is_unknown && reading->part == PART_RESERVATIONS
                     ? "; is its enable_sharp_allocation on?"
                     : "");
    /* Before 6.24, SHARP is not switched for each PKey. */
    go_on(reading, !(is_unknown && reading->part == PART_STATES));
}

static void begin(struct reading *reading)
{
    reading->is_under_way = true;
    reading->served = reading->waiting;
    reading->waiting = NULL;
    reading->excerpt[0] = '\0';
    ask_for(reading, reading->listing.kind == LISTING_PKEYS ? PART_MEMBERS : PART_RESERVATIONS);
}

void ufm_read(struct ufm *ufm, enum listing_kind kind, struct reader *reader)
{
    struct reading *reading = &ufm->readings[kind];

    LL_APPEND(reading->waiting, reader);
    if (reading->is_under_way)
        return;
    reading->ufm = ufm;
    reading->listing.kind = kind;
    begin(reading);
}
