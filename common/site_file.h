/* Where sharp_slurm.conf is. It tells every client on a host how to reach sharp_am. */
#ifndef COMMON_SITE_FILE_H
#define COMMON_SITE_FILE_H

#include <limits.h>

#define SITE_PATH_VARIABLE "SHARP_SLURM_CONF"
#define SITE_FILE_INSTALLED CONF_DIR "/sharp_slurm.conf"

/*
 * $SHARP_SLURM_CONF; else one beside the program, which is how slurmctld's hooks can be given one;
 * else one beside $SLURM_CONF; else NULL, for the installed one. argv0 may be NULL.
 */
const char *site_locate(const char *argv0, char path[PATH_MAX]);

#endif
