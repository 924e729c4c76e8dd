#include "am/settings.h"

#include <string.h>
#include <strings.h>

#include "common/number.h"

static int check_telemetry_interval(const char *value, struct error *error)
{
    int64_t seconds;

    if (number_parse(value, 0, 3600, &seconds) && (seconds == 0 || seconds >= 10))
        return 0;
    return fail(error, "it must be 0, or a number from 10 to 3600, not \"%.60s\"", value);
}

_Static_assert(offsetof(struct am_settings, model) == 0,
               "the offsets in the model's rows must hold for struct am_settings too");

static const struct setting rows[] = {
#define SETTING(...) SETTING_ROW(struct settings, __VA_ARGS__)
#include "model/settings.def"
#undef SETTING
#define SETTING(...) SETTING_ROW(struct am_settings, __VA_ARGS__)
#include "am/settings.def"
#undef SETTING
};

/*
 * A site may bring its sharp_am.cfg from NVIDIA's manager, whose releases keep adding keys. So no
 * list can hold them all, and a key counts as NVIDIA's unless it looks like one of ours.
 */
static bool may_be_nvidias(const char *key)
{
    static const char *const families[] = {"etcd_", "rest_", "soft_an_", "ufm_"};

    if (!settings_table.is_foreign(key))
        return false;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (!strncasecmp(key, families[i], strlen(families[i])))
            return false;
    return !setting_is_near(&am_settings_table, key);
}

const struct setting_table am_settings_table = {
    .rows = rows,
    .count = COUNT_OF(rows),
    .warns_of_repeats = true,
    .warns_of_foreign = true,
    .is_foreign = may_be_nvidias,
};

int am_settings_init(struct am_settings *settings, struct error *error)
{
    *settings = (struct am_settings){0};
    return setting_table_init(&am_settings_table, settings, error);
}

int am_settings_load(struct am_settings *settings, const char *path, struct error *error)
{
    return setting_table_load_option(&am_settings_table, settings, path, error);
}

int am_settings_assign(struct am_settings *settings, const char *assignment, struct error *error)
{
    return setting_assign(&am_settings_table, settings, assignment, error) ? -1 : 0;
}

void am_settings_free(struct am_settings *settings)
{
    setting_table_free(&am_settings_table, settings);
}
