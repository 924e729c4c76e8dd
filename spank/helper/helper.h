/* sharp_slurm's verbs. Each returns the exit status. */
#ifndef SPANK_HELPER_HELPER_H
#define SPANK_HELPER_HELPER_H

#include "common/strlist.h"
#include "spank/site.h"

/* The only status of a prolog by which we mean Slurm to requeue or end the job. */
enum {
    HELPER_STOP_JOB = 75
};

/* When sharp_hook started, in microseconds. */
#define HELPER_STAMP_VARIABLE "SHARP_HOOK_STARTED"

int run_prolog(const struct site *site, int64_t stamp);
int run_epilog(const struct site *site, int64_t stamp);
int run_watch(const struct site *site, bool once);
int run_env(const struct site *site, const char *host, bool as_json);
/* Prints Slurm's side of `sharp_cmd doctor`, as JSON. `complaints` are about the site's settings.
 */
int run_doctor(const struct site *site, const struct strlist *complaints);

/* plugstack.c. Gives the plugin's arguments, which the caller frees. */
void check_plugin(json_object *findings, const char *plugstack_conf, const char *slurm_version,
                  struct strlist *arguments);

#endif
