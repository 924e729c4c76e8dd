/* All of sharp_am.cfg: the model's settings, and the daemon's own. */
#ifndef AM_SETTINGS_H
#define AM_SETTINGS_H

#include "model/settings.h"

/* Values of the choices, in the table's order. */
enum store_kind {
    STORE_SQLITE,
    STORE_ETCD,
};
enum address_family {
    FAMILY_AUTO,
    FAMILY_IPV4,
    FAMILY_IPV6,
};

struct am_settings {
    struct settings model;
#define SETTING(name, type, ...) SETTING_FIELD_##type name;
#include "am/settings.def"
#undef SETTING
};

/* Has the model's rows too. */
extern const struct setting_table am_settings_table;

/* Sets the defaults. Call am_settings_free even after failure. */
int am_settings_init(struct am_settings *settings, struct error *error);
/* Reads a file, with a warning for each of NVIDIA's keys. After a leading '-' it may be absent. */
int am_settings_load(struct am_settings *settings, const char *path, struct error *error);
/* Takes "KEY=VALUE"; an unknown key fails. */
int am_settings_assign(struct am_settings *settings, const char *assignment, struct error *error);
void am_settings_free(struct am_settings *settings);

#endif
