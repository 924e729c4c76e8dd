/* sharp_cmd's verbs, in the groups that its help shows. Each list ends with NULL. */
#ifndef CMD_VERBS_H
#define CMD_VERBS_H

#include "cmd/cli.h"

extern const struct verb *const daemon_verbs[];
extern const struct verb *const fabric_verbs[];
extern const struct verb *const log_verbs[];
extern const struct verb *const report_verbs[];
extern const struct verb *const setup_verbs[];
extern const struct verb *const trial_verbs[];
extern const struct verb *const whatif_verbs[];

#endif
