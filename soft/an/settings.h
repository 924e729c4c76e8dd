#ifndef SOFT_AN_SETTINGS_H
#define SOFT_AN_SETTINGS_H

#include "common/settings/table.h"

struct an_settings {
#define SETTING(name, type, ...) SETTING_FIELD_##type name;
#include "soft/an/settings.def"
#undef SETTING
};

extern const struct setting_table an_settings_table;

#endif
