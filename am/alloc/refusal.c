#include "am/alloc/refusal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/buffer.h"

enum {
    MESSAGE_SIZE = sizeof((struct refusal){0}.message),
    MOST_NAMED = 3,
};

void refusal_free(struct refusal *refusal)
{
    strlist_free(&refusal->holders);
    strlist_free(&refusal->tenant_holders);
}

static void append(char *message, const char *text)
{
    size_t length = strlen(message);

    snprintf(message + length, MESSAGE_SIZE - length, "%s", text);
    text_make_printable(message + length);
}

void refusal_set(struct refusal *refusal, enum reason reason, const char *sentence)
{
    refusal_free(refusal);
    *refusal = (struct refusal){.reason = reason};
    append(refusal->message, sentence);
    append(refusal->tenant_message, sentence);
}

void draft_say(struct draft *draft, const char *format, ...)
{
    char text[MESSAGE_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    append(draft->refusal->message, text);
    append(draft->refusal->tenant_message, text);
}

void draft_count(struct draft *draft, int64_t count, const char *noun)
{
    draft_say(draft, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

void draft_blame(struct draft *draft, struct holding *holding)
{
    if (holding->blamed_in == draft->number)
        return;
    holding->blamed_in = draft->number;
    if (strlist_add(&draft->refusal->holders, holding->job) < 0 ||
        (holding->tenant == draft->tenant &&
         strlist_add(&draft->refusal->tenant_holders, holding->job) < 0))
        draft->out_of_memory = true;
}

static void name_jobs(char *message, const struct strlist *jobs)
{
    char text[64];

    append(message, jobs->count == 1 ? "job" : "jobs");
    for (size_t i = 0; i < jobs->count && i < MOST_NAMED; i++) {
        const char *joint = i == 0 ? "" : i + 1 == jobs->count ? " and" : ",";
        snprintf(text, sizeof text, "%s %.40s", joint, jobs->items[i]);
        append(message, text);
    }
    if (jobs->count > MOST_NAMED) {
        snprintf(text, sizeof text, " and %zu more", jobs->count - MOST_NAMED);
        append(message, text);
    }
}

void draft_name_holders(struct draft *draft)
{
    struct refusal *refusal = draft->refusal;
    size_t own = refusal->tenant_holders.count;

    name_jobs(refusal->message, &refusal->holders);
    if (own)
        name_jobs(refusal->tenant_message, &refusal->tenant_holders);
    if (own < refusal->holders.count)
        append(refusal->tenant_message, own ? " and another tenant" : "another tenant");
}

void refusal_put_json(json_object *object, const struct refusal *refusal, enum refusal_view view)
{
    bool full = view == REFUSAL_FULL;
    const struct strlist *holders = full ? &refusal->holders : &refusal->tenant_holders;
    json_object *names = json_object_new_array();

    for (size_t i = 0; i < holders->count; i++)
        json_push(names, json_new_text(holders->items[i]));
    json_put_text(object, "status", "denied");
    json_put_text(object, "reason", reason_word(refusal->reason));
    json_put_text(object, "message", full ? refusal->message : refusal->tenant_message);
    json_put(object, "holders", names);
}
