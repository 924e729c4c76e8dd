/*
 * Settings changed while the daemon runs, tenants' limits among them. They outlast a restart. The
 * later change wins: an override is dropped once the settings file no longer has the value that it
 * replaced.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "am/core/private.h"
#include "common/log.h"
#include "common/number.h"

#define CHANGEABLE                                                                                 \
    "mode, enforce_partitions, enforce_accounts, tenant_max_jobs, app_resources_default_limit, "   \
    "reservation_max_jobs_per_hca, tenant_entitled"

struct override {
    struct record record;
    char *key, *replaced;
    char *value;         /* NULL: dropped */
    json_object *stored; /* its row, from the restore until it is in force */
    struct override *next;
};

static bool describe(struct record *record, json_object *value)
{
    const struct override *override = CONTAINER_OF(record, struct override, record);

    json_put_text(value, "value", override->value);
    json_put_text(value, "replaced", override->replaced);
    return override->value != NULL;
}

/* A key is NAME or NAME.TENANT, and a tenant has several spellings. */
static bool same_key(const char *a, const char *b)
{
    size_t length = strcspn(a, ".");

    return !strncasecmp(a, b, length + 1) &&
           (!a[length] || tenant_equal(a + length + 1, b + length + 1));
}

static struct override *find(const struct core *core, const char *key)
{
    struct override *override = core->overrides;

    while (override && !same_key(override->key, key))
        override = override->next;
    return override;
}

/* The caller frees it. NULL on failure. */
static char *value_in(const struct settings *settings, const char *key, struct error *error)
{
    struct buffer value = {0};

    if (setting_get(&settings_table, settings, key, &value, error))
        return NULL;
    error_format(error, "out of memory");
    return buffer_take(&value);
}

static struct override *add(struct core *core, const char *key, struct error *error)
{
    char *replaced = value_in(core->settings, key, error), *name = replaced ? strdup(key) : NULL;
    struct override *override = name ? calloc(1, sizeof *override) : NULL;

    if (!override) {
        free(replaced);
        free(name);
        return NULL;
    }
    *override = (struct override){
        .record = {.type = &override_record_type, .name = name}, .key = name, .replaced = replaced};
    LL_APPEND(core->overrides, override);
    return override;
}

static int apply(struct core *core, struct override *override, const char *value,
                 struct error *error)
{
    char *copy = strdup(value);

    if (!copy)
        return fail_memory(error);
    if (setting_set(&settings_table, core->settings, override->key, value, error)) {
        free(copy);
        return -1;
    }
    free(override->value);
    override->value = copy;
    return 0;
}

/* Fails if this sets a mode in which the driver cannot work. */
static int check_mode(const struct core *core, const char *key, const char *value,
                      struct error *error)
{
    struct settings scratch = {0};

    if (strcasecmp(key, "mode"))
        return 0;
    if (setting_set(&settings_table, &scratch, key, value, error))
        return -1;
    return settings_check_mode(core->settings->driver, scratch.mode, error);
}

int core_set(struct core *core, const char *key, const char *value, struct error *error)
{
    struct override *override = find(core, key);
    char name[64];

    snprintf(name, sizeof name, "%.*s", (int)strcspn(key, "."), key);
    if (!comma_list_contains(CHANGEABLE, name))
        return fail(error, "%s cannot be changed while sharp_am runs; these can: " CHANGEABLE,
                    name);
    if (check_mode(core, key, value, error) < 0)
        return -1;
    if ((!override && !(override = add(core, key, error))) ||
        apply(core, override, value, error) < 0)
        return -1;
    journal_mark(&core->journal, &override->record);
    core_reconsider(core);
    return 0;
}

static int restore(struct core *core, const char *key, json_object *stored, struct error *error)
{
    struct override *override = add(core, key, error);

    if (!override)
        return -1;
    override->stored = json_object_get(stored);
    return json_get_text(stored, "value", NULL) ? 0 : fail(error, "it has no value");
}

const struct record_type override_record_type = {"setting", describe, NULL, restore};

/* Returns 1 if the row replaced the value that is in force, and so takes its place. */
static int apply_stored(struct core *core, struct override *row, struct error *error)
{
    const char *value = json_get_text(row->stored, "value", "");
    struct override *first = find(core, row->key);

    if (!json_has_text(row->stored, "replaced", first->value ? first->value : first->replaced))
        return 0;
    log_info("%s is %s, as sharp_cmd set it; the settings say %s", row->key, value, row->replaced);
    if (apply(core, first, value, error) < 0)
        return fail(error, "setting %s: %s", row->key, error->text);
    if (row != first || !json_has_text(row->stored, "replaced", row->replaced)) {
        journal_mark(&core->journal, &first->record);
        journal_mark(&core->journal, &row->record);
    }
    json_object_put(row->stored);
    row->stored = NULL;
    return 1;
}

static void drop_stored(struct core *core, struct override *row)
{
    journal_mark(&core->journal, &row->record);
    json_object_put(row->stored);
    row->stored = NULL;
}

/* A mode may have been stored under another driver. Only a running daemon could change it back. */
static void drop_unusable_mode(struct core *core)
{
    for (struct override *row = core->overrides; row; row = row->next) {
        const char *value = json_get_text(row->stored, "value", "");
        struct error cause;
        if (!row->stored || check_mode(core, row->key, value, &cause) == 0)
            continue;
        log_warning("dropping mode %s, which sharp_cmd set: %s", value, cause.text);
        drop_stored(core, row);
    }
}

/*
 * A state file may have a row for each spelling of one PKey. Each of them replaced the value of the
 * one before, so they are applied in that order, and only the first spelling keeps its row.
 */
int overrides_start(struct core *core, struct error *error)
{
    drop_unusable_mode(core);
    for (struct override *row = core->overrides; row;) {
        int applied = row->stored ? apply_stored(core, row, error) : 0;
        if (applied < 0)
            return -1;
        row = applied ? core->overrides : row->next;
    }
    for (struct override *row = core->overrides; row; row = row->next) {
        if (!row->stored)
            continue;
        log_info("%s is %s: the settings have changed since sharp_cmd set it to %s", row->key,
                 row->replaced, json_get_text(row->stored, "value", ""));
        drop_stored(core, row);
    }
    return 0;
}

int core_override_fresh(struct core *core, struct settings *fresh, struct error *error)
{
    for (struct override *override = core->overrides; override; override = override->next) {
        char *in_file = value_in(fresh, override->key, error);
        if (!in_file)
            return -1;
        if (strcmp(in_file, override->replaced)) {
            free(override->value);
            override->value = NULL;
            journal_mark(&core->journal, &override->record);
        }
        free(override->replaced);
        override->replaced = in_file;
        if (override->value &&
            setting_set(&settings_table, fresh, override->key, override->value, error))
            return -1;
    }
    core_reconsider(core);
    return 0;
}

void overrides_free(struct core *core)
{
    for (struct override *override; (override = core->overrides);) {
        core->overrides = override->next;
        json_object_put(override->stored);
        free(override->key);
        free(override->replaced);
        free(override->value);
        free(override);
    }
}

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

int core_set_tenant(struct core *core, const char *tenant, json_object *changes,
                    struct error *error)
{
    char name[PKEY_TEXT_SIZE], key[2 * PROTOCOL_MAX_NAME], text[24];
    struct settings scratch = {0};
    int result = check_changes(changes, &scratch, error);
    uint16_t pkey;

    settings_free(&scratch);
    if (result < 0 || (tenant && check_name(core->settings, tenant, error) < 0))
        return -1;
    if (tenant && pkey_parse(tenant, &pkey))
        tenant = pkey_format(pkey, name);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        json_object *value = json_get(changes, fields[i].member, fields[i].type);
        if (!value)
            continue;
        snprintf(key, sizeof key, "%s%s%s", fields[i].setting, tenant ? "." : "",
                 tenant ? tenant : "");
        if (core_set(core, key, value_text(value, text), error) < 0)
            return -1;
        log_info("%s is now %s", key, text);
    }
    return 0;
}
