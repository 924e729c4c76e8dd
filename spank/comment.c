#include "spank/comment.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/number.h"

#define OPENING "sharp={"
#define STOPPED "; not run"
#define HELD "held until sharp_am is back, "
#define PENDING "pending: "

struct part {
    const char *start; /* of the opening; NULL if there is none */
    size_t length;     /* with the closing brace */
};

static struct part find_part(const char *comment)
{
    for (const char *at = comment; at && (at = strstr(at, OPENING)); at++) {
        /* Ours has no brace inside, so an opening that the site has cut short is not ours. */
        const char *close = strpbrk(at + strlen(OPENING), "{}");
        if (close && *close == '}' && (at == comment || at[-1] == ' ' || at[-1] == '"'))
            return (struct part){at, (size_t)(close + 1 - at)};
    }
    return (struct part){0};
}

static void write_grant(struct buffer *out, const struct verdict *verdict)
{
    buffer_printf(out,
                  "granted type=%s rails=%" PRId64 " host_rails=%" PRId64 " groups=%" PRId64
                  " run=%" PRId64 " driver=%s id=%s%s%s",
                  verdict->type, verdict->rails, verdict->host_rails, verdict->groups,
                  verdict->restart, verdict->driver, verdict->grant, *verdict->hcas ? " hcas=" : "",
                  verdict->hcas);
    if (verdict->trees && verdict->trees != verdict->rails * verdict->groups)
        buffer_printf(out, " trees=%" PRId64, verdict->trees);
    if (verdict->cyclic)
        buffer_printf(out, " cyclic=1");
    if (verdict->asked_spare)
        buffer_printf(out, " spare=%" PRId64, verdict->asked_spare);
    if (*verdict->asked_hcas)
        buffer_printf(out, " asked=%s", verdict->asked_hcas);
}

static void write_refusal(struct buffer *out, const struct verdict *verdict, enum fate fate)
{
    time_t ends = (time_t)verdict->holder_ends;
    char when[32];
    struct tm parts;

    buffer_printf(out, "%s%s: %s: %s", fate == FATE_HELD ? HELD : "",
                  fate == FATE_WAITS ? "waiting" : verdict_status_word(verdict->status),
                  verdict->reason, verdict->message);
    if (fate == FATE_WAITS && ends &&
        strftime(when, sizeof when, "%FT%T", localtime_r(&ends, &parts)))
        buffer_printf(out, "; its holder is expected to end by %s", when);
}

/* Where a member can be added to a comment that is a JSON object, or NULL. */
static const char *end_of_object(const char *comment, bool *is_empty)
{
    json_object *object = comment ? json_parse_object(comment, strlen(comment), NULL) : NULL;

    *is_empty = object && json_object_object_length(object) == 0;
    json_object_put(object);
    return object ? strrchr(comment, '}') : NULL;
}

/* Frees the text. It may end up inside a JSON string, so it gets nothing that needs an escape. */
static char *replace_part(const char *comment, struct buffer *text)
{
    struct part old = find_part(comment);
    bool is_empty = false;
    const char *end = old.start ? NULL : end_of_object(comment, &is_empty);
    struct buffer out = {.failed = text->failed};

    for (size_t i = 0; i < text->length; i++)
        if (strchr("{}\\\"", text->data[i]))
            text->data[i] = text->data[i] == '"' ? '\'' : '?';
    if (old.start || end)
        buffer_append(&out, comment, (size_t)((old.start ? old.start : end) - comment));
    else if (comment && *comment)
        buffer_printf(&out, "%s ", comment);
    if (end)
        buffer_printf(&out, "%s\"sharp\":\"" OPENING "%s}\"%s", is_empty ? "" : ",",
                      buffer_text(text), end);
    else
        buffer_printf(&out, OPENING "%s}%s", buffer_text(text),
                      old.start ? old.start + old.length : "");
    buffer_free(text);
    return buffer_take(&out);
}

static void write_counts(struct buffer *text, int64_t requeues, int64_t holds)
{
    if (requeues)
        buffer_printf(text, " requeues=%" PRId64, requeues);
    if (holds)
        buffer_printf(text, " holds=%" PRId64, holds);
}

char *comment_with_verdict(const char *comment, const struct verdict *verdict, enum fate fate,
                           struct attempts attempts)
{
    bool is_grant = verdict->status == VERDICT_GRANTED;
    struct buffer text = {0};

    if (attempts.requeues && !is_grant)
        buffer_printf(&text, "requeued %" PRId64 " of %" PRId64 ", ", attempts.requeues,
                      attempts.max_requeues);
    if (is_grant)
        write_grant(&text, verdict);
    else
        write_refusal(&text, verdict, fate);
    write_counts(&text, is_grant ? attempts.requeues : 0, attempts.holds);
    buffer_printf(&text, "%s", fate == FATE_STOPS ? STOPPED : "");
    return replace_part(comment, &text);
}

char *comment_with_note(const char *comment, const char *note)
{
    struct attempts attempts = comment_attempts(comment);
    struct buffer text = {0};

    buffer_printf(&text, PENDING "%s", note);
    write_counts(&text, attempts.requeues, attempts.holds);
    return replace_part(comment, &text);
}

/* Copies the word that follows `label` in the part. */
static void read_word(struct part part, const char *label, char *word, size_t size)
{
    const char *at = part.start ? memmem(part.start, part.length, label, strlen(label)) : NULL;

    at = at ? at + strlen(label) : "";
    snprintf(word, size, "%.*s", (int)strcspn(at, " }"), at);
}

static int64_t read_count(struct part part, const char *label, int64_t fallback)
{
    char word[24];

    read_word(part, label, word, sizeof word);
    number_parse(word, 0, INT32_MAX, &fallback);
    return fallback;
}

struct attempts comment_attempts(const char *comment)
{
    struct part part = find_part(comment);

    return (struct attempts){
        .requeues = read_count(part, OPENING "requeued ", read_count(part, " requeues=", 0)),
        .holds = read_count(part, " holds=", 0)};
}

bool comment_says_held(const char *comment)
{
    struct part part = find_part(comment);

    return part.start && memmem(part.start, part.length, HELD, strlen(HELD));
}

bool comment_has_verdict(const char *comment)
{
    struct part part = find_part(comment);

    return part.start && strncmp(part.start, OPENING PENDING, strlen(OPENING PENDING));
}

bool comment_read_stop(const char *comment, char *text, size_t size)
{
    struct part part = find_part(comment);
    size_t opening = strlen(OPENING), closing = strlen(STOPPED "}");

    if (part.length < opening + closing ||
        strncmp(part.start + part.length - closing, STOPPED, closing - 1))
        return false;
    snprintf(text, size, "%.*s", (int)(part.length - opening - closing), part.start + opening);
    return true;
}

bool comment_read_grant(const char *comment, int64_t restart, struct verdict *verdict)
{
    static const char granted[] = OPENING "granted ";
    struct part part = find_part(comment);

    if (!part.start || strncmp(part.start, granted, sizeof granted - 1) ||
        (restart >= 0 && read_count(part, " run=", -1) != restart))
        return false;
    *verdict = (struct verdict){
        .status = VERDICT_GRANTED,
        .offline = true,
        .restart = read_count(part, " run=", 0),
        .trees = read_count(part, " trees=", 0),
        .cyclic = read_count(part, " cyclic=", 0) != 0,
        .asked_spare = read_count(part, " spare=", 0),
        .rails = read_count(part, " rails=", 0),
        .host_rails = read_count(part, " host_rails=", 0),
        .groups = read_count(part, " groups=", 1),
    };
    read_word(part, " type=", verdict->type, sizeof verdict->type);
    read_word(part, " driver=", verdict->driver, sizeof verdict->driver);
    read_word(part, " id=", verdict->grant, sizeof verdict->grant);
    read_word(part, " hcas=", verdict->hcas, sizeof verdict->hcas);
    read_word(part, " asked=", verdict->asked_hcas, sizeof verdict->asked_hcas);
    return true;
}
