#include "spank/record.h"

#include <stdlib.h>
#include <string.h>

#include "common/number.h"
#include "common/reason.h"
#include "spank/text.h"

#define OPENING "sharp={"
#define NOT_NEEDED "not_needed run="

struct part {
    const char *start; /* of the opening; NULL if there is none */
    size_t length;     /* with the closing brace */
};

static struct part find_part(const char *comment)
{
    for (const char *at = comment; (at = strstr(at, OPENING)); at++) {
        /* Ours has no brace inside, so an opening that the site has cut short is not ours. */
        const char *close = strpbrk(at + strlen(OPENING), "{}");
        if (close && *close == '}' && (at == comment || at[-1] == ' ' || at[-1] == '"'))
            return (struct part){.start = at, .length = (size_t)(close + 1 - at)};
    }
    return (struct part){0};
}

static void write_grant(struct buffer *out, const struct verdict *verdict)
{
    buffer_printf(out,
                  "granted type=%s rails=%" PRId64 " host_rails=%" PRId64 " groups=%" PRId64
                  " run=%" PRId64 " driver=%s id=%s",
                  verdict->type, verdict->rails, verdict->host_rails, verdict->groups,
                  verdict->restart, verdict->driver, verdict->grant);
    if (*verdict->hcas)
        buffer_printf(out, " hcas=%s", verdict->hcas);
    if (*verdict->host_hcas)
        buffer_printf(out, " host_hcas=%s", verdict->host_hcas);
    if (verdict->has_other_ports)
        buffer_printf(out, " other_ports=1");
    if (verdict->trees && verdict->trees != verdict->rails * verdict->groups)
        buffer_printf(out, " trees=%" PRId64, verdict->trees);
    if (verdict->is_for_any_type)
        buffer_printf(out, " any=1");
    if (verdict->ignores_nvlink)
        buffer_printf(out, " mnnvl=0");
    if (verdict->cyclic)
        buffer_printf(out, " cyclic=1");
    if (verdict->asked_spare)
        buffer_printf(out, " spare=%" PRId64, verdict->asked_spare);
    if (verdict->spares_used)
        buffer_printf(out, " spares_used=%" PRId64, verdict->spares_used);
    if (*verdict->asked_hcas)
        buffer_printf(out, " asked=%s", verdict->asked_hcas);
}

static bool starts_with(struct part part, const char *word)
{
    return part.start && !strncmp(part.start + strlen(OPENING), word, strlen(word));
}

/* The text may quote an account's name, which must not end our part or break a JSON string. */
static void make_harmless(char *text)
{
    replace_all(text, '{', '?');
    replace_all(text, '}', '?');
    replace_all(text, '\\', '?');
    replace_all(text, '"', '\'');
}

/* Adds our part to a comment that has none. A JSON object gets it as its last member. */
static void add_part(const char *comment, const char *text, struct buffer *out)
{
    json_object *object = json_parse_object(comment, strlen(comment), NULL);

    if (!object) {
        buffer_printf(out, "%s", comment);
        add_separator(out, " ");
        buffer_printf(out, OPENING "%s}", text);
        return;
    }
    const char *end = strrchr(comment, '}');
    buffer_append(out, comment, (size_t)(end - comment));
    if (json_object_object_length(object) > 0)
        buffer_printf(out, ",");
    buffer_printf(out, "\"sharp\":\"" OPENING "%s}\"%s", text, end);
    json_object_put(object);
}

/* Frees the text. The caller frees the new comment, which is NULL when out of memory. */
static char *replace_part(const char *comment, struct buffer *text)
{
    struct part old = find_part(comment);
    struct buffer out = {.failed = text->failed};

    make_harmless(text->data);
    if (old.start) {
        buffer_append(&out, comment, (size_t)(old.start - comment));
        buffer_printf(&out, OPENING "%s}%s", buffer_text(text), old.start + old.length);
    } else {
        add_part(comment, buffer_text(text), &out);
    }
    buffer_free(text);
    return buffer_take(&out);
}

char *record_verdict(const char *comment, const struct verdict *verdict)
{
    struct buffer text = {0};

    if (verdict->status == VERDICT_GRANTED)
        write_grant(&text, verdict);
    else if (verdict->status == VERDICT_WAITING)
        verdict_describe(verdict, &(struct words){.need = NEED_WAIT}, &text);
    else if (verdict_needs_no_trees(verdict))
        buffer_printf(&text, NOT_NEEDED "%" PRId64 " (%s)", verdict->restart, verdict->message);
    else
        buffer_printf(&text, "denied: %s: %s", verdict->reason, verdict->message);
    return replace_part(comment, &text);
}

bool record_has_verdict(const char *comment)
{
    struct part part = find_part(comment);

    return starts_with(part, "granted ") || starts_with(part, "denied: ") ||
           starts_with(part, "waiting: ") || starts_with(part, NOT_NEEDED);
}

char *record_requeue(const char *comment)
{
    struct part part = find_part(comment);
    struct buffer text = {0};

    if (starts_with(part, "granted "))
        buffer_printf(&text, "requeued, and its trees released");
    else if (part.start)
        buffer_printf(&text, "requeued after it was %.*s", (int)(part.length - strlen(OPENING "}")),
                      part.start + strlen(OPENING));
    return replace_part(comment, &text);
}

char *record_release(const char *comment)
{
    struct buffer text = {0};

    buffer_printf(&text, "its trees were released while it ran");
    return replace_part(comment, &text);
}

/* Copies the word that follows `label` in the part. */
static void read_word(struct part part, const char *label, char *word, size_t size)
{
    const char *at = memmem(part.start, part.length, label, strlen(label));

    if (!at) {
        *word = '\0';
        return;
    }
    at += strlen(label);
    snprintf(word, size, "%.*s", (int)strcspn(at, " }"), at);
}

static int64_t read_count(struct part part, const char *label, int64_t fallback)
{
    char word[24];

    read_word(part, label, word, sizeof word);
    number_parse(word, 0, INT32_MAX, &fallback);
    return fallback;
}

int64_t record_restart(const char *comment)
{
    struct part part = find_part(comment);

    if (!starts_with(part, "granted ") && !starts_with(part, NOT_NEEDED))
        return -1;
    return read_count(part, " run=", -1);
}

bool record_read_grant(const char *comment, int64_t restart, struct verdict *verdict)
{
    struct part part = find_part(comment);

    if (!starts_with(part, "granted ") || read_count(part, " run=", -1) != restart)
        return false;
    *verdict = (struct verdict){
        .status = VERDICT_GRANTED,
        .offline = true,
        .restart = restart,
        .is_for_any_type = read_count(part, " any=", 0) != 0,
        .has_other_ports = read_count(part, " other_ports=", 0) != 0,
        .trees = read_count(part, " trees=", 0),
        .ignores_nvlink = read_count(part, " mnnvl=", 1) == 0,
        .cyclic = read_count(part, " cyclic=", 0) != 0,
        .asked_spare = read_count(part, " spare=", 0),
        .spares_used = read_count(part, " spares_used=", 0),
        .rails = read_count(part, " rails=", 0),
        .host_rails = read_count(part, " host_rails=", 0),
        .groups = read_count(part, " groups=", 1),
    };
    read_word(part, " type=", verdict->type, sizeof verdict->type);
    read_word(part, " driver=", verdict->driver, sizeof verdict->driver);
    read_word(part, " id=", verdict->grant, sizeof verdict->grant);
    read_word(part, " hcas=", verdict->hcas, sizeof verdict->hcas);
    read_word(part, " host_hcas=", verdict->host_hcas, sizeof verdict->host_hcas);
    read_word(part, " asked=", verdict->asked_hcas, sizeof verdict->asked_hcas);
    return true;
}

bool record_read_not_needed(const char *comment, int64_t restart, struct verdict *verdict)
{
    struct part part = find_part(comment);

    if (!starts_with(part, NOT_NEEDED) || read_count(part, " run=", -1) != restart)
        return false;
    *verdict = (struct verdict){.status = VERDICT_DENIED,
                                .offline = true,
                                .restart = restart,
                                .message = "the job's record says that NVLink joins its hosts"};
    snprintf(verdict->reason, sizeof verdict->reason, "%s", reason_word(REASON_NOT_NEEDED));
    return true;
}
