/* A grant's row in the store. docs/state.md gives the format, which may only be added to. */
#include <stdio.h>
#include <string.h>

#include "am/core/private.h"
#include "common/log.h"

static bool describe(struct record *record, json_object *value)
{
    const struct grant *grant = CONTAINER_OF(record, struct grant, record);

    if (grant->state == GRANT_GONE)
        return false;
    json_put_text(value, "state",
                  grant->state == GRANT_CONFIRMING ? "granted" : grant_status(grant));
    json_put_text(value, "cluster", grant->cluster);
    json_put_text(value, "job", grant->job_id);
    json_put_text(value, "tenant", grant->shared.tenant);
    json_put_text(value, "key", grant->shared.key);
    json_put_text(value, "driver", grant->core->driver->name);
    json_put_bool(value, "observed", grant->observed);
    json_put_int(value, "since", grant->since_us);
    if (grant->shared.intent)
        json_put(value, "intent", json_object_get(grant->shared.intent));
    json_put(value, "placement", placement_to_json(grant->shared.placement));
    return true;
}

const struct record_type grant_record_type = {"grant", describe, grant_saved};

static int book_placement(struct grant *grant, json_object *stored, struct error *error)
{
    struct placement placement = {0};
    unsigned missing = 0;

    if (placement_from_json(stored, &placement, error) < 0)
        return -1;
    grant->holding = allocator_restore(grant->core->allocator, grant->job_id, grant->shared.tenant,
                                       &placement, &missing);
    if (!grant->holding) {
        placement_free(&placement);
        return fail_memory(error);
    }
    grant->shared.placement = holding_placement(grant->holding);
    grant->damaged = missing > 0;
    return 0;
}

/* A driver's intent may say in "made" what it has made. */
static void warn_of_other_driver(const struct grant *grant, const char *maker)
{
    const char *driver = grant->core->driver->name;

    if (!grant->observed && strcmp(maker, driver) && strcmp(maker, "advisory"))
        log_warning("grant %s was made by driver %s, and driver %s will not remove %s",
                    grant->shared.id, maker, driver,
                    json_get_text(grant->shared.intent, "made", "what that installed"));
}

int grant_restore(struct core *core, const char *id, json_object *value, struct error *error)
{
    struct job_name name = {json_get_text(value, "cluster", NULL),
                            json_get_text(value, "job", NULL)};
    const char *tenant = json_get_text(value, "tenant", NULL);
    const char *key = json_get_text(value, "key", "");

    if (!name.cluster || !name.id || !tenant || strlen(key) != (size_t)2 * PROTOCOL_KEY_BYTES)
        return fail(error, "it has no job, tenant or key");
    struct grant *grant = grant_new(core, id, name, tenant);
    if (!grant)
        return fail_memory(error);
    snprintf(grant->shared.key, sizeof grant->shared.key, "%s", key);
    grant->shared.intent = json_object_get(json_get(value, "intent", json_type_object));
    grant->observed = json_get_bool(value, "observed");
    grant->since_us = json_get_int(value, "since", 0);
    warn_of_other_driver(grant, json_get_text(value, "driver", "advisory"));
    /* A pending grant may be half installed, so it leaves through the driver. */
    grant->state = json_has_text(value, "state", "granted") ? GRANT_LIVE : GRANT_RELEASING;
    return book_placement(grant, json_get(value, "placement", json_type_object), error);
}
