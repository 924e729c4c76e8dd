/* Whether a job asks for SHARP, and with which words. The user controls all of it: it is no proof.
 */
#ifndef SPANK_ASK_H
#define SPANK_ASK_H

#include "spank/verdict.h"

/* The job-control variables that carry the request to the controller's hooks, as SPANK_<name>. */
#define ASK_CONTROL_WORDS "SHARP"
#define ASK_CONTROL_COMMAND "SHARP_COMMAND"
#define ASK_INHERITED_WORDS "SLURM_SPANK_" ASK_CONTROL_WORDS

struct ask {
    bool stated;    /* the user gave words, which may be "off" */
    bool implicit;  /* the user gave none, and the site's default or `recorded` asks instead */
    bool inherited; /* the words are those of the job that this step or job is started in */
    bool recorded;  /* a step of a heterogeneous job takes its component's verdict, if it has one */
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

/* Sets `recorded` and drops the words, which may have been inherited from another component. */
void ask_for_what_is_recorded(struct ask *ask);

bool site_has_defaults(const struct site *site);
/* Applies the site's default words, unless the job has stated its own. */
void ask_apply_defaults(struct ask *ask, const struct site *site, const char *partition,
                        int64_t nodes);
/* If the user did not ask, turns "unavailable" into "none", so that the job sees no message. */
void ask_hide_outage(const struct ask *ask, struct verdict *verdict);
/* The variable as a number of 0 or more, or the fallback. */
int64_t getenv_number(getenv_fn get, void *context, const char *name, int64_t fallback);

#endif
