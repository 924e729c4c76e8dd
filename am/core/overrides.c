#include "am/core/overrides.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utlist.h>

#include "common/log.h"
#include "common/strlist.h"

#define CHANGEABLE                                                                                 \
    "mode, enforce_partitions, enforce_accounts, tenant_max_jobs, app_resources_default_limit, "   \
    "reservation_max_jobs_per_hca, tenant_entitled"

struct override {
    struct record record;
    char *key, *replaced;
    char *value; /* NULL: dropped */
    struct save_waiter *waiters;
    struct override *next;
};

static bool describe(struct record *record, json_object *value)
{
    const struct override *override = CONTAINER_OF(record, struct override, record);

    json_put_text(value, "value", override->value);
    json_put_text(value, "replaced", override->replaced);
    return override->value != NULL;
}

void save_waiter_cancel(struct save_waiter *waiter)
{
    if (waiter->list)
        DL_DELETE(*waiter->list, waiter);
    waiter->list = NULL;
}

static void saved(struct record *record, const struct error *failure)
{
    struct override *override = CONTAINER_OF(record, struct override, record);
    struct save_waiter *waiter, *next;

    DL_FOREACH_SAFE(override->waiters, waiter, next) {
        save_waiter_cancel(waiter);
        waiter->done(waiter, failure);
    }
}

static const struct record_type override_record_type = {OVERRIDE_KIND, describe, saved};

static void override_free(struct override *override)
{
    free(override->key);
    free(override->replaced);
    free(override->value);
    free(override);
}

static struct override *find_or_add(struct overrides *overrides, const char *key,
                                    struct error *error)
{
    struct override *override;
    struct buffer current = {0};

    for (override = overrides->list; override; override = override->next)
        if (!strcasecmp(override->key, key))
            return override;
    if (setting_get(&settings_table, overrides->settings, key, &current, error))
        return NULL;
    char *replaced = buffer_take(&current), *name = strdup(key);
    if (!replaced || !name || !(override = calloc(1, sizeof *override))) {
        free(replaced);
        free(name);
        error_format(error, "out of memory");
        return NULL;
    }
    *override = (struct override){
        .record = {.type = &override_record_type, .name = name}, .key = name, .replaced = replaced};
    LL_PREPEND(overrides->list, override);
    return override;
}

static int apply(struct overrides *overrides, struct override *override, const char *value,
                 struct error *error)
{
    char *copy = strdup(value);

    if (!copy)
        return fail_memory(error);
    if (setting_set(&settings_table, overrides->settings, override->key, value, error)) {
        free(copy);
        return -1;
    }
    free(override->value);
    override->value = copy;
    return 0;
}

int overrides_set(struct overrides *overrides, const char *key, const char *value,
                  struct save_waiter *waiter, struct error *error)
{
    char name[64];

    snprintf(name, sizeof name, "%.*s", (int)strcspn(key, "."), key);
    if (!comma_list_contains(CHANGEABLE, name))
        return fail(error, "%s cannot be changed while sharp_am runs; these can: " CHANGEABLE,
                    name);
    struct override *override = find_or_add(overrides, key, error);
    if (!override || apply(overrides, override, value, error) < 0)
        return -1;
    journal_mark(overrides->journal, &override->record);
    if (waiter) {
        waiter->list = &override->waiters;
        DL_APPEND(override->waiters, waiter);
    }
    return 0;
}

int overrides_restore(struct overrides *overrides, const char *key, json_object *stored,
                      struct error *error)
{
    const char *value = json_get_text(stored, "value", NULL);
    struct override *override = find_or_add(overrides, key, error);

    if (!override)
        return -1;
    if (!value)
        return fail(error, "it has no value");
    if (!json_has_text(stored, "replaced", override->replaced)) {
        log_info("%s is %s: the settings have changed since sharp_cmd set it to %s", key,
                 override->replaced, value);
        journal_mark(overrides->journal, &override->record);
        return 0;
    }
    log_info("%s is %s, as sharp_cmd set it; the settings say %s", key, value, override->replaced);
    return apply(overrides, override, value, error);
}

int overrides_reapply(struct overrides *overrides, struct settings *fresh, struct error *error)
{
    for (struct override *override = overrides->list; override; override = override->next) {
        struct buffer value = {0};
        if (setting_get(&settings_table, fresh, override->key, &value, error))
            return -1;
        char *in_file = buffer_take(&value);
        if (!in_file)
            return fail_memory(error);
        if (strcmp(in_file, override->replaced)) {
            free(override->value);
            override->value = NULL;
            journal_mark(overrides->journal, &override->record);
        }
        free(override->replaced);
        override->replaced = in_file;
        if (override->value &&
            setting_set(&settings_table, fresh, override->key, override->value, error))
            return -1;
    }
    return 0;
}

void overrides_free(struct overrides *overrides)
{
    for (struct override *next; overrides->list; overrides->list = next) {
        next = overrides->list->next;
        override_free(overrides->list);
    }
}
