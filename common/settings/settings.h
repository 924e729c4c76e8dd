/*
 * sharp_am's settings. The .def files beside this one are the sections of its one table; each row
 * is SETTING(name, TYPE, default, help, further members of struct setting).
 */
#ifndef COMMON_SETTINGS_SETTINGS_H
#define COMMON_SETTINGS_SETTINGS_H

#include "common/settings/table.h"

/* Values of the choices, in the table's order. */
enum driver_kind {
    DRIVER_ADVISORY,
    DRIVER_UFM,
    DRIVER_SOFT,
};
enum store_kind {
    STORE_SQLITE,
    STORE_ETCD,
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
enum address_family {
    FAMILY_AUTO,
    FAMILY_IPV4,
    FAMILY_IPV6,
};

struct settings {
#define SETTING(name, type, ...) SETTING_FIELD_##type name;
#include "common/settings/all.def"
#undef SETTING
};

extern const struct setting_table settings_table;

/* Sets the defaults. Call settings_free even after failure. */
int settings_init(struct settings *settings, struct error *error);
/* Reads a file, with a warning for each of NVIDIA's keys. After a leading '-' it may be absent. */
int settings_load(struct settings *settings, const char *path, struct error *error);
/* Takes "KEY=VALUE"; an unknown key fails. */
int settings_assign(struct settings *settings, const char *assignment, struct error *error);
void settings_free(struct settings *settings);

/* Fails, naming the first, if a limit is set on a name that no tenant can have. */
int settings_check_tenants(const struct settings *settings, struct error *error);
/* Fails, saying what to do instead, if the driver cannot work in that mode. */
int settings_check_mode(enum driver_kind driver, enum mode mode, struct error *error);

#endif
