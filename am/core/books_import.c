/* A state of format 1 has no charges. Its history tells of the latest jobs, to the second. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "am/core/private.h"

static struct charge charge_of_event(json_object *event, enum charge_type type)
{
    int64_t ms = 1000 * MIN(MAX(json_get_int(event, "time", 0), 0), INT64_MAX / 1000);

    return (struct charge){
        .type = type,
        .observed = json_get_bool(event, "observed"),
        .uid = json_get_int(event, "uid", -1),
        .since_ms = ms,
        .until_ms = ms,
        .count = 1,
        .cluster = json_get_text(event, "cluster", ""),
        .tenant = json_get_text(event, "tenant", ""),
        .user = json_get_text(event, "user", ""),
        .job = json_get_text(event, "job", ""),
    };
}

static int64_t add(struct core *core, struct charge charge)
{
    core->books.first_ms = MIN(core->books.first_ms, charge.since_ms);
    return books_add(core, charge);
}

static void import_refusal(struct core *core, json_object *event)
{
    struct charge charge = charge_of_event(event, CHARGE_REFUSED);
    char at_switch[96];

    charge.reason = json_get_text(event, "reason", "");
    charge.at_switch = books_name_switch(core, json_get_text(event, "message", ""), at_switch);
    add(core, charge);
}

/* Charges trees from the grant until the event that gave them back, and keeps count in `granted`.
 */
static void import_return(struct core *core, json_object *granted, json_object *event)
{
    struct charge charge = charge_of_event(granted, CHARGE_HELD);
    int64_t held = json_get_int(granted, "trees", 0);
    bool ends = json_has_text(event, "event", "released");

    charge.until_ms = MAX(charge.since_ms, charge_of_event(event, CHARGE_HELD).since_ms);
    charge.trees = json_get_text(granted, "type", "");
    charge.count = ends;
    if (ends)
        charge.amount = held;
    else if (json_has_text(event, "event", "shrunk"))
        charge.amount = held - json_get_int(event, "trees", held);
    else
        charge.amount = json_get_int(event, "lost", 0);
    if (!ends && charge.amount <= 0)
        return;
    if (ends)
        charge_add_evidence(&charge, (enum evidence)json_get_int(granted, "evidence", 0));
    int64_t id = add(core, charge);
    json_put_int(granted, "trees", held - charge.amount);
    if (ends)
        json_put_int(granted, "ended_as", id);
}

static void import_use(struct core *core, json_object *granted, json_object *event)
{
    enum use_outcome outcome = USE_UNKNOWN;

    use_outcome_parse(json_get_text(event, "outcome", NULL), &outcome);
    enum evidence evidence = evidence_of_outcome(outcome);
    if (evidence > json_get_int(granted, "evidence", 0))
        json_put_int(granted, "evidence", evidence);
    books_add_evidence(core, json_get_int(granted, "ended_as", 0), evidence);
}

/* `grants` has each job's latest "granted" event. */
static void import_event(struct core *core, json_object *grants, const struct history_entry *entry)
{
    json_object *event = json_parse_object(entry->json, strlen(entry->json), NULL);
    char name[2 * JOB_MAX_NAME + 2];

    snprintf(name, sizeof name, "%s/%s", entry->cluster, entry->job);
    json_object *granted = json_get(grants, name, json_type_object);
    if (!event)
        return;
    if (!strcmp(entry->event, "denied"))
        import_refusal(core, event);
    else if (!strcmp(entry->event, "granted"))
        json_put(grants, name, json_object_get(event));
    else if (granted && !strcmp(entry->event, "use"))
        import_use(core, granted, event);
    else if (granted && !json_get_int(granted, "ended_as", 0))
        import_return(core, granted, event);
    json_object_put(event);
}

/* False if this is a second cluster. */
static bool note_cluster(const char **only, const char *cluster)
{
    if (!*only && *cluster)
        *only = cluster;
    return !*cluster || !strcmp(*only, cluster);
}

/* The sums of format 1 name no cluster. Where the state knows of only one, they are that one's. */
static void import_sums(struct core *core)
{
    const char *only = NULL;

    for (const struct history_entry *entry = core->history.entries; entry; entry = entry->next)
        if (!note_cluster(&only, entry->cluster))
            return;
    CORE_EACH_JOB(core, job)
        if (!note_cluster(&only, job->cluster))
            return;
    if (only)
        usage_adopt(&core->usage, only);
}

void books_import(struct core *core)
{
    json_object *grants = json_object_new_object();

    for (const struct history_entry *entry = core->history.entries; entry; entry = entry->next)
        import_event(core, grants, entry);
    for (struct grant *grant = core->grants; grant; grant = grant->hh.next) {
        if (!grant->job)
            continue;
        json_object *granted = json_get(grants, grant->job->name, json_type_object);
        if (!json_get_int(granted, "ended_as", 0))
            grant->meter.evidence = (enum evidence)json_get_int(granted, "evidence", 0);
    }
    json_object_put(grants);
    import_sums(core);
}
