/* A tenant's limits and entitlement are settings, changed as any other while the daemon runs. */
#include <ctype.h>

#include "am/tenancy/keeper.h"
#include "common/log.h"
#include "common/number.h"

static const struct field {
    const char *member, *setting;
    json_type type;
} fields[] = {
    {"max_jobs", "tenant_max_jobs", json_type_int},
    {"max_trees", "app_resources_default_limit", json_type_int},
    {"entitled", "tenant_entitled", json_type_boolean},
};

static int check_name(const struct settings *settings, const char *tenant, struct error *error)
{
    uint16_t pkey = tenant_pkey(settings, tenant);

    if (!*tenant || strlen(tenant) > PROTOCOL_MAX_NAME)
        return fail(error, "a tenant's name has 1 to %d bytes", PROTOCOL_MAX_NAME);
    for (const char *at = tenant; *at; at++)
        if (iscntrl((unsigned char)*at))
            return fail(error, "a tenant's name has no control characters");
    if (settings->tenant_source == TENANT_BY_PKEY && (!pkey || pkey == PKEY_DEFAULT))
        return fail(error, "tenants are PKeys here, from 0x1 to 0x7ffe, and \"%.60s\" is none",
                    tenant);
    return 0;
}

static const char *value_text(json_object *value, char text[24])
{
    snprintf(text, 24, "%" PRId64, json_object_get_int64(value));
    return text;
}

/* The settings table knows the ranges, so the values are tried on a scratch copy of it. */
static int check_changes(json_object *changes, struct settings *scratch, struct error *error)
{
    char text[24];

    if (!changes || json_object_object_length(changes) == 0)
        return fail(error, "say what to change: max_jobs, max_trees or entitled");
    json_object_object_foreach(changes, key, value) {
        const struct field *field = fields;
        while (field < fields + COUNT_OF(fields) && strcmp(field->member, key))
            field++;
        if (field == fields + COUNT_OF(fields))
            return fail(error, "\"%.60s\" is none of max_jobs, max_trees and entitled", key);
        if (!json_object_is_type(value, field->type))
            return fail(error, "\"%s\" must be %s", key,
                        field->type == json_type_int ? "a whole number" : "true or false");
        if (setting_set(&settings_table, scratch, field->setting, value_text(value, text), error))
            return -1;
    }
    return 0;
}

int tenant_change(struct core *core, const char *tenant, json_object *changes, struct error *error)
{
    char name[PKEY_TEXT_SIZE], key[2 * PROTOCOL_MAX_NAME], text[24];
    struct settings scratch = {0};
    int result = check_changes(changes, &scratch, error);
    uint16_t pkey;

    settings_free(&scratch);
    if (result < 0 || (tenant && check_name(core->settings, tenant, error) < 0))
        return -1;
    if (tenant && pkey_parse(tenant, &pkey)) /* one stored value, however it is spelt */
        tenant = pkey_format(pkey, name);
    core_reconsider(core);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        json_object *value = json_get(changes, fields[i].member, fields[i].type);
        if (!value)
            continue;
        snprintf(key, sizeof key, "%s%s%s", fields[i].setting, tenant ? "." : "",
                 tenant ? tenant : "");
        if (overrides_set(&core->overrides, key, value_text(value, text), NULL, error) < 0)
            return -1;
        log_info("%s is now %s", key, text);
    }
    return 0;
}
