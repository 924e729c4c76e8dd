/* Whether a job asks for SHARP, and with which words. All of this is the user's say. */
#ifndef SPANK_ASK_H
#define SPANK_ASK_H

#include "spank/verdict.h"

/* The job-control variables that carry the request to the controller's hooks, as SPANK_<name>. */
#define ASK_CONTROL_WORDS "SHARP"
#define ASK_CONTROL_COMMAND "SHARP_COMMAND"
/* Where Slurm keeps an inherited --sharp. */
#define ASK_INHERITED_OPTION "SLURM_SPANK__SLURM_SPANK_OPTION_sharp_sharp"

struct ask {
    bool stated;   /* by the user, even as off */
    bool implicit; /* by the site's default */
    struct words words;
};

/* Looks a variable up; NULL if unset. The value need last only until the next call. */
typedef const char *(*getenv_fn)(void *context, const char *name);
const char *getenv_of_process(void *context, const char *name);

bool ask_wants_sharp(const struct ask *ask);
/* A failure names `source`, and leaves the ask as it was. */
int ask_from_text(struct ask *ask, const char *source, const char *text, struct error *error);
/* From SLURM_SHARP, else the job's own option, else a network of "sharp". */
int ask_from_environment(struct ask *ask, getenv_fn get, void *context, struct error *error);
/* From the environment of a prolog or an epilog, with the site's defaults. */
void ask_from_hook_environment(struct ask *ask, const struct site *site);

bool site_has_defaults(const struct site *site);
/* For a job that has not stated anything. */
void ask_apply_defaults(struct ask *ask, const struct site *site, const char *partition,
                        int64_t nodes);
/* A job that did not itself ask is not troubled with a daemon that is down. */
void ask_excuse(const struct ask *ask, struct verdict *verdict);
/* The variable as a number of 0 or more, or the fallback. */
int64_t getenv_number(getenv_fn get, void *context, const char *name, int64_t fallback);

#endif
