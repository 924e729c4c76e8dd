/* What setup asks of this host's programs: systemd, Slurm, sharp_am and diff. */
#ifndef CMD_SETUP_HOST_H
#define CMD_SETUP_HOST_H

#include "common/json.h"

#define AM_UNIT PACKAGE_NAME "-am"
#define WATCH_UNIT PACKAGE_NAME "-watch"

struct unit {
    bool is_installed, is_enabled, is_active;
    bool has_ended;   /* neither running nor on its way */
    bool has_failed;  /* it has ended, and nobody stopped it */
    const char *user; /* NULL if it is not installed */
};

/*
 * Runs the program, found on PATH, and gives what it printed. Returns its exit status, or -1 if it
 * did not run to its end. Unless that is 0, the error says what happened.
 */
int host_run(const char *const *argv, const char **output, struct error *error);
/* The same for a command whose words have single spaces between them. */
int host_command(const char *command, const char **output, struct error *error);

/* On a host without systemd, no unit is installed. */
struct unit host_unit(const char *name);
/* As 2205 for 22.05; 0 if scontrol does not say. */
int host_slurm_release(void);
/* A value of the running slurmctld's, or NULL. */
const char *host_slurm_setting(const char *key);
/* Fails, with Slurm's own words, if Slurm rejects slurm.conf as it now is. */
int host_check_slurm_conf(struct error *error);
/* Whether this is a numeric address that one of this host's interfaces has. */
bool host_has_address(const char *address);
/* The first SlurmctldHost has index 0. */
bool host_controller_answers(int64_t index);

/* Calls sharp_am where the files now say that it is. Takes over the request. NULL on failure. */
json_object *host_call_daemon(json_object *request, struct error *error);
/* A text of the daemon's status, or NULL if it has none or does not answer. */
const char *host_daemon_says(const char *key);

/* Adds what sharp_slurm has against each line of these settings. Doctor tells if it cannot run. */
void host_check_site_settings(const char *text, struct strlist *complaints);

/* A unified diff for `patch -p1` in the root directory. A NULL text is an absent file. */
int host_diff(const char *path, const char *from, const char *to, const char **diff,
              struct error *error);

#endif
