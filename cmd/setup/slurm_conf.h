/* slurm.conf, read by the rules of Slurm's src/common/parse_config.c. */
#ifndef CMD_SETUP_SLURM_CONF_H
#define CMD_SETUP_SLURM_CONF_H

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

enum {
    MAX_CONTROLLERS = 16
};

/* A KEY=VALUE, and where it lies in its file's text. */
struct slurm_pair {
    const char *value; /* NULL if the key is not set */
    const char *start, *end;
    /* Where each byte of the value is, and then its end: a value may go on in the next line. */
    const char *const *places;
};

struct slurm_conf {
    const char *path;
    int release; /* as 2205; 0 if unknown */
    /* Each is NULL if it is not set. */
    const char *cluster, *slurm_user, *auth_type, *auth_info, *plugstack, *controller_parameters,
        *select_type, *plugin_dir;
    const char *plugin_dir_file;
    struct controller {
        const char *names;   /* with commas between, if several hosts can take its place */
        const char *address; /* NULL: its name */
    } controllers[MAX_CONTROLLERS];
    size_t controller_count;
};

/* Follows Include lines. Fails, naming the file, where Slurm could not follow one either. */
int slurm_conf_read(const char *path, int release, struct slurm_conf *conf, struct error *error);
/* The last pair with this key in one file's text. */
struct slurm_pair slurm_conf_find(const char *text, const char *key);
/* The text with a line added that nothing before it runs into. */
const char *slurm_conf_append(const char *text, const char *line);

bool slurm_conf_is_configless(const struct slurm_conf *conf);
bool slurm_conf_selects_cons_tres(const struct slurm_conf *conf);
/* NULL for MUNGE's default, and under auth/slurm. */
const char *slurm_conf_munge_socket(const struct slurm_conf *conf);
/* Which of the controllers this host is, by its name; or -1. */
int slurm_conf_own_index(const struct slurm_conf *conf);

#endif
