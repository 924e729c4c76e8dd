/* Whether a job asks for SHARP, and with which words. All of this is the user's say. */
#ifndef SPANK_ASK_H
#define SPANK_ASK_H

#include "spank/verdict.h"

/* The job-control variables that carry the request to the controller's hooks, as SPANK_<name>. */
#define ASK_CONTROL_WORDS "SHARP"
#define ASK_CONTROL_COMMAND "SHARP_COMMAND"
#define ASK_INHERITED_WORDS "SLURM_SPANK_" ASK_CONTROL_WORDS

struct ask {
    bool stated;    /* by the user, even as off */
    bool implicit;  /* by the site's default */
    bool inherited; /* from the job that this step or job is started in */
    bool recorded;  /* in a heterogeneous job: whatever sharp_am has for this component, if anything
                     */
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

/* The words in the environment may be another component's, so they are set aside. */
void ask_for_what_is_recorded(struct ask *ask);

bool site_has_defaults(const struct site *site);
/* For a job that has not stated anything. */
void ask_apply_defaults(struct ask *ask, const struct site *site, const char *partition,
                        int64_t nodes);
/* A job that did not itself ask is not troubled with a daemon that is down or knows nothing. */
void ask_excuse(const struct ask *ask, struct verdict *verdict);
/* The variable as a number of 0 or more, or the fallback. */
int64_t getenv_number(getenv_fn get, void *context, const char *name, int64_t fallback);

#endif
