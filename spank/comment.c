#include "spank/comment.h"

#include <stdlib.h>
#include <string.h>

#include "common/number.h"

#define OPENING "sharp={"
#define STOPPED "; not run"

struct part {
    const char *start; /* of the opening; NULL if there is none */
    size_t length;     /* with the closing brace */
};

static struct part find_part(const char *comment)
{
    for (const char *at = comment; at && (at = strstr(at, OPENING)); at++) {
        /* Ours has no brace inside, so an opening that the site has cut short is not ours. */
        const char *close = strpbrk(at + strlen(OPENING), "{}");
        if (close && *close == '}' && (at == comment || at[-1] == ' '))
            return (struct part){at, (size_t)(close + 1 - at)};
    }
    return (struct part){0};
}

static void write_part(struct buffer *out, const struct verdict *verdict, bool stops,
                       int64_t requeue, int64_t max_requeues)
{
    buffer_printf(out, OPENING);
    size_t from = out->length;
    if (requeue && verdict->status != VERDICT_GRANTED)
        buffer_printf(out, "requeued %" PRId64 " of %" PRId64 ", ", requeue, max_requeues);
    if (verdict->status == VERDICT_GRANTED)
        buffer_printf(out,
                      "granted type=%s rails=%" PRId64 " host_rails=%" PRId64 " groups=%" PRId64
                      " run=%" PRId64 " driver=%s id=%s%s%s",
                      verdict->type, verdict->rails, verdict->host_rails, verdict->groups,
                      verdict->restart, verdict->driver, verdict->grant,
                      *verdict->hcas ? " hcas=" : "", verdict->hcas);
    else
        buffer_printf(out, "%s: %s: %s", verdict_status_word(verdict->status), verdict->reason,
                      verdict->message);
    if (*verdict->asked_hcas)
        buffer_printf(out, " asked=%s", verdict->asked_hcas);
    if (requeue && verdict->status == VERDICT_GRANTED)
        buffer_printf(out, " requeues=%" PRId64, requeue);
    buffer_printf(out, "%s", stops ? STOPPED : "");
    for (size_t i = from; i < out->length; i++)
        if (out->data[i] == '{' || out->data[i] == '}')
            out->data[i] = '?';
    buffer_printf(out, "}");
}

char *comment_with_verdict(const char *comment, const struct verdict *verdict, bool stops,
                           int64_t requeue, int64_t max_requeues)
{
    struct part old = find_part(comment);
    struct buffer out = {0};

    if (old.start)
        buffer_append(&out, comment, (size_t)(old.start - comment));
    else if (comment && *comment)
        buffer_printf(&out, "%s ", comment);
    write_part(&out, verdict, stops, requeue, max_requeues);
    if (old.start)
        buffer_printf(&out, "%s", old.start + old.length);
    return buffer_take(&out);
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

int64_t comment_requeues(const char *comment)
{
    struct part part = find_part(comment);

    return read_count(part, OPENING "requeued ", read_count(part, " requeues=", 0));
}

bool comment_has_verdict(const char *comment)
{
    return find_part(comment).start != NULL;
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
        read_count(part, " run=", -1) != restart)
        return false;
    *verdict = (struct verdict){
        .status = VERDICT_GRANTED,
        .offline = true,
        .restart = restart,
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
