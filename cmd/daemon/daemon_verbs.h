#ifndef CMD_DAEMON_DAEMON_VERBS_H
#define CMD_DAEMON_DAEMON_VERBS_H

#include "cmd/cli.h"

extern const struct verb jobs_verb, release_verb, tenants_verb, mode_verb, status_verb, why_verb,
    suggest_verb, history_verb, env_verb, backup_verb, doctor_verb, drain_verb, resume_verb;

#define SLURM_HELPER SBIN_DIR "/" PROGRAM_PREFIX "sharp_slurm"

/* Calls the daemon with the request, which it takes over, and prints the reply. */
enum exit_status call_and_print(struct cli *cli, json_object *request,
                                void (*print_for_people)(json_object *reply));
/* Changes a setting in the running daemon. Reports a failure. */
bool change_setting(struct cli *cli, const char *key, const char *value);
/* Prints the mode in the reply to a "status". */
void print_mode(json_object *status);
/* Prints a line for each of the "drains" in a status or a report on the fabric. */
void print_drain_summary(json_object *report);
/* Prints the reply to a "history" as a table. */
void print_history(json_object *reply);
/* Seconds since 1970 as local time; the result lasts until the next call. */
const char *format_time(int64_t seconds);

/* Warns on standard error of the names in the daemon's settings that Slurm does not know. */
void warn_of_unknown_names(struct cli *cli);
/* One line for an entry of a reply's "waiting". */
void print_waiting(json_object *job);

#endif
