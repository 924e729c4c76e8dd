/* One setting in two sets of values. */
#include <string.h>

#include "common/settings/table.h"

static const size_t field_sizes[] = {
    [SETTING_BOOL] = sizeof(SETTING_FIELD_BOOL),     [SETTING_INT] = sizeof(SETTING_FIELD_INT),
    [SETTING_CHOICE] = sizeof(SETTING_FIELD_CHOICE), [SETTING_TEXT] = sizeof(SETTING_FIELD_TEXT),
    [SETTING_LIMIT] = sizeof(SETTING_FIELD_LIMIT),
};

static bool agrees_on_overrides(const struct tenant_limit *a, const struct tenant_limit *b)
{
    for (size_t i = 0; i < a->override_count; i++)
        if (a->overrides[i].limit != tenant_limit_for(b, a->overrides[i].tenant))
            return false;
    return true;
}

bool setting_differs(const struct setting *setting, const void *a_values, const void *b_values)
{
    const void *a = (const char *)a_values + setting->offset;
    const void *b = (const char *)b_values + setting->offset;

    if (setting->type == SETTING_TEXT) {
        const char *a_text = *(char *const *)a, *b_text = *(char *const *)b;
        return a_text && b_text ? strcmp(a_text, b_text) != 0 : a_text != b_text;
    }
    if (setting->type == SETTING_LIMIT)
        return ((const struct tenant_limit *)a)->everyone !=
                   ((const struct tenant_limit *)b)->everyone ||
               !agrees_on_overrides(a, b) || !agrees_on_overrides(b, a);
    return memcmp(a, b, field_sizes[setting->type]) != 0;
}

void setting_swap(const struct setting *setting, void *a_values, void *b_values)
{
    char *a = (char *)a_values + setting->offset, *b = (char *)b_values + setting->offset;

    for (size_t i = 0; i < field_sizes[setting->type]; i++) {
        char byte = a[i];
        a[i] = b[i];
        b[i] = byte;
    }
}
