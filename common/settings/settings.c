#include "common/settings/settings.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/log.h"
#include "common/number.h"
#include "common/tenant.h"

static int check_telemetry_interval(const char *value, struct error *error)
{
    int64_t seconds;

    if (number_parse(value, 0, 3600, &seconds) && (seconds == 0 || seconds >= 10))
        return 0;
    return fail(error, "it must be 0, or a number from 10 to 3600, not \"%.60s\"", value);
}

static int check_guid(const char *value, struct error *error)
{
    if (guid_parse(value, &(uint64_t){0}))
        return 0;
    return fail(error, "it must be 0 or a GUID, as 0x0002c90300080e85, not \"%.60s\"", value);
}

static const struct setting rows[] = {
#define SETTING(...) SETTING_ROW(struct settings, __VA_ARGS__)
#include "common/settings/all.def"
#undef SETTING
};

/*
 * A site may bring its sharp_am.cfg from NVIDIA's manager, whose releases keep adding keys. So no
 * list can hold them all, and a key counts as NVIDIA's unless it looks like one of ours.
 */
static bool may_be_nvidias(const char *key)
{
    static const char *const our_families[] = {"enforce_", "etcd_",    "rail_",   "rails_",
                                               "rest_",    "soft_an_", "tenant_", "ufm_"};

    if (strchr(key, '.')) /* Only we set a key for one tenant. */
        return false;
    for (size_t i = 0; i < COUNT_OF(our_families); i++)
        if (!strncasecmp(key, our_families[i], strlen(our_families[i])))
            return false;
    return !setting_is_near(&settings_table, key);
}

const struct setting_table settings_table = {
    .rows = rows, .count = COUNT_OF(rows), .warns_of_repeats = true, .is_foreign = may_be_nvidias};

int settings_init(struct settings *settings, struct error *error)
{
    *settings = (struct settings){0};
    return setting_table_init(&settings_table, settings, error);
}

static void warn(const char *message)
{
    log_warning("%s", message);
}

int settings_load(struct settings *settings, const char *path, struct error *error)
{
    if (*path == '-' && access(++path, F_OK) < 0 && errno == ENOENT)
        return 0;
    return setting_table_load(&settings_table, settings, path, warn, error);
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
