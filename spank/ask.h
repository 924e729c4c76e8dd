/* Whether a job asks for SHARP, and with which words. The user controls it, so it is no proof. */
#ifndef SPANK_ASK_H
#define SPANK_ASK_H

#include "spank/site.h"

/*
 * The job-control variable that carries the words with the job. Slurm shows such variables to hooks
 * as SPANK_NAME, and to the job as SLURM_SPANK_NAME.
 */
#define ASK_CONTROL_WORDS "SHARP"
#define ASK_INHERITED_WORDS "SLURM_SPANK_" ASK_CONTROL_WORDS

/* The variables with which a job can switch SHARP on or off by itself. It ends with NULL. */
extern const char *const ask_library_switches[];

/* Some process's or job's variables. */
struct environment {
    /* NULL if it is unset. The value need last only until the next call. */
    const char *(*get)(void *context, const char *name);
    void (*set)(void *context, const char *name, const char *value); /* a NULL value unsets */
    void *context;
};

extern const struct environment process_environment;
void environment_set_in_process(void *context, const char *name, const char *value);

const char *environment_get(const struct environment *environment, const char *name);
/* An unset variable gives an empty text. */
void environment_copy(const struct environment *environment, const char *name, char *value,
                      size_t size);
/* The variable as a number of 0 or more, or else the fallback. */
int64_t environment_number(const struct environment *environment, const char *name,
                           int64_t fallback);
/* How many components the job has whose variables these are; 0 if it is not heterogeneous. */
uint32_t environment_count_components(const struct environment *environment);
/* Whether a library takes this value of a switch for "off", or for "on". Some are neither. */
bool switch_is_off(const char *value);
bool switch_is_on(const char *name, const char *value);

struct ask {
    enum {
        ASK_NONE,
        ASK_STATED,       /* the user gave words, which may be "off" */
        ASK_INHERITED,    /* they are those of the job that this step or job is started in */
        ASK_LIBRARY,      /* the job's environment switches SHARP on */
        ASK_SITE_DEFAULT, /* the site's settings ask for it */
    } source;
    struct words words;
};

bool ask_wants_trees(const struct ask *ask);

/* If the words are wrong, these fail and leave the ask as it was. The error names `origin`. */
int ask_from_text(struct ask *ask, const char *origin, const char *text, struct error *error);
/* From the item "sharp" or "sharp=WORD;WORD" of a job's network, if it has one. */
int ask_from_network(struct ask *ask, const char *network, struct error *error);
/* From SLURM_SHARP, else the job's own option, else a network. */
int ask_from_environment(struct ask *ask, const struct environment *environment,
                         struct error *error);

/* Whether a job with no words could ask by default. If not, nobody need find out its size. */
bool ask_may_have_defaults(const struct site *site, const struct environment *environment);
/* Applies all of the site's defaults, and makes a job ask whose environment switches SHARP on. */
void ask_apply_defaults(struct ask *ask, const struct site *site,
                        const struct environment *environment, const char *partition,
                        int64_t nodes);
/* What the job of a prolog or an epilog asks for, with the defaults. */
struct ask ask_of_hook(const struct site *site);

#endif
