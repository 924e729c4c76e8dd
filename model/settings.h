/* The settings that the model decides with: the part of sharp_am.cfg that sharp_cmd reads too. */
#ifndef MODEL_SETTINGS_H
#define MODEL_SETTINGS_H

#include "common/settings/table.h"

/* Values of the choices, in the table's order. */
enum driver_kind {
    DRIVER_ADVISORY,
    DRIVER_UFM,
    DRIVER_SOFT,
};
enum mode {
    MODE_ENFORCE,
    MODE_OBSERVE,
    MODE_OFF,
};
enum tenant_source {
    TENANT_BY_ACCOUNT,
    TENANT_BY_USER,
    TENANT_BY_PKEY,
};

struct settings {
#define SETTING(name, type, ...) SETTING_FIELD_##type name;
#include "model/settings.def"
#undef SETTING
};

extern const struct setting_table settings_table;

/* Sets the defaults. Call settings_free even after failure. */
int settings_init(struct settings *settings, struct error *error);
/* Reads sharp_am.cfg and skips the keys of others. After a leading '-' the file may be absent. */
int settings_load(struct settings *settings, const char *path, struct error *error);
/* Takes "KEY=VALUE"; an unknown key fails. */
int settings_assign(struct settings *settings, const char *assignment, struct error *error);
void settings_free(struct settings *settings);

/* Fails, naming the first, if a limit is set on a name that no tenant can have. */
int settings_check_tenants(const struct settings *settings, struct error *error);
/* Fails, saying what to do instead, if the driver cannot work in that mode. */
int settings_check_mode(enum driver_kind driver, enum mode mode, struct error *error);

#endif
