#include "model/settings.h"

#include <string.h>
#include <strings.h>

#include "common/number.h"
#include "common/tenant.h"

static const struct setting rows[] = {
#define SETTING(...) SETTING_ROW(struct settings, __VA_ARGS__)
#include "model/settings.def"
#undef SETTING
};

/*
 * The file also has the daemon's own keys, and perhaps NVIDIA's, which are for sharp_am --check to
 * judge. So an unknown key is a mistake only if it looks like one of the model's.
 */
static bool is_foreign(const char *key)
{
    static const char *const families[] = {"enforce_", "rail_", "rails_", "tenant_"};

    if (strchr(key, '.')) /* Only the model's keys can be set for one tenant. */
        return false;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (!strncasecmp(key, families[i], strlen(families[i])))
            return false;
    return !setting_is_near(&settings_table, key);
}

const struct setting_table settings_table = {
    .rows = rows,
    .count = COUNT_OF(rows),
    .warns_of_repeats = true,
    .is_foreign = is_foreign,
};

int settings_init(struct settings *settings, struct error *error)
{
    *settings = (struct settings){0};
    return setting_table_init(&settings_table, settings, error);
}

int settings_load(struct settings *settings, const char *path, struct error *error)
{
    return setting_table_load_option(&settings_table, settings, path, error);
}

int settings_assign(struct settings *settings, const char *assignment, struct error *error)
{
    return setting_assign(&settings_table, settings, assignment, error) ? -1 : 0;
}

void settings_free(struct settings *settings)
{
    setting_table_free(&settings_table, settings);
}

static const char *fault_of_name(const struct settings *settings, const char *name)
{
    if (strchr(name, ','))
        return "give each tenant a line of its own";
    if (strpbrk(name, "\"'`") || strstr(name, "\xe2\x80\x9c"))
        return "write the name without quotes";
    if (strpbrk(name, "*?[]<>{}|"))
        return "patterns are not matched: name each tenant, or a parent account";
    if (settings->tenant_source == TENANT_BY_PKEY && !pkey_parse(name, &(uint16_t){0}))
        return "under tenant_source pkey a tenant is a PKey, as 0x5a";
    return NULL;
}

int settings_check_tenants(const struct settings *settings, struct error *error)
{
    for (const struct setting *row = rows; row < rows + COUNT_OF(rows); row++) {
        const struct tenant_limit *limit = (const void *)((const char *)settings + row->offset);
        for (size_t i = 0; row->type == SETTING_LIMIT && i < limit->override_count; i++) {
            const char *name = limit->overrides[i].tenant, *fault = fault_of_name(settings, name);
            if (fault)
                return fail(error, "%s.%.100s limits nobody: %s", row->name, name, fault);
        }
    }
    return 0;
}

int settings_check_mode(enum driver_kind driver, enum mode mode, struct error *error)
{
    if (driver != DRIVER_UFM || mode == MODE_ENFORCE)
        return 0;
    return fail(error,
                "driver ufm needs mode enforce: in any other, UFM would deny SHARP to jobs that "
                "are told nothing. To grant no more, run sharp_cmd tenants --entitled no. To "
                "observe, turn UFM's enable_sharp_allocation off and set driver advisory");
}
