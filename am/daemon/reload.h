/* Where the daemon's settings come from, and taking new ones while it runs. */
#ifndef AM_DAEMON_RELOAD_H
#define AM_DAEMON_RELOAD_H

#include "am/core/core.h"

struct settings_source {
    const char *file; /* as am_settings_load takes it; may be NULL */
    char **overrides; /* from the command line: pairs of key and value */
    int override_count;
};

/* Call am_settings_free even after failure. */
int settings_read(const struct settings_source *source, struct am_settings *settings,
                  struct error *error);
int settings_open_log(const struct am_settings *settings, struct error *error);
/* Logs what changed and what needs a restart. If the file is bad, the old settings stay. */
void settings_reload(const struct settings_source *source, struct am_settings *running,
                     struct core *core);
/* The files with secrets in them that others can read, as an array that the caller owns. */
json_object *settings_exposed_files(const struct settings_source *source,
                                    const struct am_settings *settings);

#endif
