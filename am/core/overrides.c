/*
 * Settings that were changed while the daemon runs, including tenants' limits. They are stored, and
 * so survive a restart. The later change wins: an override is dropped once the settings file no
 * longer has the value that the override replaced.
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
    char *value;         /* NULL once the override has been dropped */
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

    if (strncasecmp(a, b, length + 1))
        return false;
    if (!a[length])
        return true;
    return tenant_equal(a + length + 1, b + length + 1);
}

static struct override *find(const struct core *core, const char *key)
{
    struct override *override = core->overrides;

    while (override && !same_key(override->key, key))
        override = override->next;
    return override;
}

/* Returns a setting's value as text, which the caller frees, or NULL on failure. */
static char *value_in(const struct settings *settings, const char *key, struct error *error)
{
    struct buffer value = {0};

    if (setting_get(&settings_table, settings, key, &value, error))
        return NULL;
    /* This message is for the caller's later allocations too, and is ignored on success. */
    error_format(error, "out of memory");
    return buffer_take(&value);
}

/* Adds an override that has no value yet, and notes the value that it will replace. */
static struct override *add(struct core *core, const char *key, struct error *error)
{
    char *replaced = value_in(core->settings, key, error);

    if (!replaced)
        return NULL;
    char *name = strdup(key);
    if (!name)
        goto failed;
    struct override *override = calloc(1, sizeof *override);
    if (!override)
        goto failed;
    *override = (struct override){
        .record = {.type = &override_record_type, .name = name}, .key = name, .replaced = replaced};
    LL_APPEND(core->overrides, override);
    return override;

failed:
    free(name);
    free(replaced);
    return NULL;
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
    if (!override)
        override = add(core, key, error);
    if (!override)
        return -1;
    if (apply(core, override, value, error) < 0)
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
    if (!json_get_text(stored, "value", NULL))
        return fail(error, "it has no value");
    return 0;
}

const struct record_type override_record_type = {
    .kind = "setting",
    .describe = describe,
    .restore = restore,
};

/*
 * Puts a restored row in force if the value that it once replaced is the current one. Returns 1 if
 * it did, 0 if the row does not apply, and -1 on failure.
 */
static int apply_stored(struct core *core, struct override *row, struct error *error)
{
    const char *value = json_get_text(row->stored, "value", "");
    struct override *first = find(core, row->key);
    const char *in_force = first->replaced;

    if (first->value)
        in_force = first->value;
    if (!json_has_text(row->stored, "replaced", in_force))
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

/*
 * Drops a stored mode that the current driver cannot work in. Otherwise the daemon could not start,
 * and sharp_cmd needs a running daemon to change the mode back.
 */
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
        int applied = 0;
        if (row->stored)
            applied = apply_stored(core, row, error);
        if (applied < 0)
            return -1;
        /* A row that was skipped may follow from the one just applied, so start again. */
        if (applied)
            row = core->overrides;
        else
            row = row->next;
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
    while (core->overrides) {
        struct override *override = core->overrides;
        core->overrides = override->next;
        json_object_put(override->stored);
        free(override->key);
        free(override->replaced);
        free(override->value);
        free(override);
    }
}

/* The members that core_set_tenant accepts, and the setting that each one overrides. */
static const struct field {
    const char *member, *setting;
    json_type type;
} fields[] = {
    {.member = "max_jobs", .setting = "tenant_max_jobs", .type = json_type_int},
    {.member = "max_trees", .setting = "app_resources_default_limit", .type = json_type_int},
    {.member = "entitled", .setting = "tenant_entitled", .type = json_type_boolean},
};

static const struct field *find_field(const char *member)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!strcmp(fields[i].member, member))
            return &fields[i];
    return NULL;
}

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
        const struct field *field = find_field(key);
        if (!field)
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
    if (result < 0)
        return -1;
    if (tenant && check_name(core->settings, tenant, error) < 0)
        return -1;
    if (tenant && pkey_parse(tenant, &pkey))
        tenant = pkey_format(pkey, name);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        json_object *value = json_get(changes, fields[i].member, fields[i].type);
        if (!value)
            continue;
        if (tenant)
            snprintf(key, sizeof key, "%s.%s", fields[i].setting, tenant);
        else
            snprintf(key, sizeof key, "%s", fields[i].setting);
        if (core_set(core, key, value_text(value, text), error) < 0)
            return -1;
        log_info("%s is now %s", key, text);
    }
    return 0;
}
