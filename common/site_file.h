/* Where sharp_slurm.conf is. It tells every client on a host how to reach sharp_am. */
#ifndef COMMON_SITE_FILE_H
#define COMMON_SITE_FILE_H

#include <limits.h>

#include "common/strlist.h"

#define SITE_PATH_VARIABLE "SHARP_SLURM_CONF"
#define SITE_FILE_INSTALLED CONF_DIR "/sharp_slurm.conf"

/*
 * $SHARP_SLURM_CONF; else one beside the program, which is how slurmctld's hooks can be given one;
 * else one beside $SLURM_CONF; else NULL, for the installed one. argv0 may be NULL.
 */
const char *site_locate(const char *argv0, char path[PATH_MAX]);

/* Fills the empty list with the words of the first line that names our plugin, includes followed.
 */
void site_find_plugin_line(const char *plugstack_conf, struct strlist *words);
/* Adds the KEY=VALUE of this host's plugstack.conf, which is all that a configless node may have.
 */
void site_plugin_arguments(struct strlist *arguments);

#endif
