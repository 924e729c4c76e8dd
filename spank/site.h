/* The site's settings for all that runs under Slurm. A bad one never stops a job. */
#ifndef SPANK_SITE_H
#define SPANK_SITE_H

#include <limits.h>

#include "common/settings/table.h"
#include "common/site_file.h"
#include "common/wire/client.h"
#include "common/words.h"

#define VARIABLE_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
/* Stands in the plugin, before its Slurm release, for `doctor` to find without loading it. */
#define PLUGIN_MARK "slurm-sharp plugin for Slurm "

enum user_qkey {
    USER_QKEY_AUTO,
    USER_QKEY_YES,
    USER_QKEY_NO,
};

enum {
    SR_SOURCE_AUTO /* the choices that follow are one more than the source's number */
};

struct site {
#define SETTING(name, type, ...) SETTING_FIELD_##type name;
#include "spank/site.def"
#undef SETTING
    struct strlist faults; /* what was wrong with the settings, as sentences */
};

extern const struct setting_table site_table;

/*
 * Reads the file (NULL: the installed one, which may be absent), and then plugstack.conf's
 * KEY=VALUE arguments, of which conf=FILE replaces the file. For a faulty setting the default
 * stands. Fails only when out of memory. Call site_free either way.
 */
int site_load(struct site *site, const char *path, int count, char *const *arguments);
void site_free(struct site *site);

/* Sends the log of a program on the controller to log_file or syslog, and prefers its address. */
void site_use_on_controller(struct site *site);
struct client site_client(const struct site *site, const struct words *words);
/* Adds a fault for each of the site's own scripts that cannot be run on this host. */
void site_check_scripts(struct site *site);
/* How long a job with these words waits on its nodes for trees that other jobs hold. */
int64_t site_wait_ms(const struct site *site, const struct words *words);
/* How long a reserve with these words may take. */
int64_t site_reserve_ms(const struct site *site, const struct words *words);

#endif
