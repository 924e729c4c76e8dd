#include "an/settings.h"

static const struct setting rows[] = {
#define SETTING(...) SETTING_ROW(struct an_settings, __VA_ARGS__)
#include "an/settings.def"
#undef SETTING
};

const struct setting_table an_settings_table = {rows, COUNT_OF(rows)};
