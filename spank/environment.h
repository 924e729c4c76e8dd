/* The variables that a verdict puts into a job's environment. */
#ifndef SPANK_ENVIRONMENT_H
#define SPANK_ENVIRONMENT_H

#include "spank/ask.h"
#include "spank/verdict.h"

/* plugstack.conf's arguments, left by salloc for `sharp_cmd env`. */
#define ENVIRONMENT_PLUGIN_ARGUMENTS "SLURM_SHARP_ARGUMENTS"

struct environment {
    getenv_fn get;
    void (*set)(void *context, const char *name, const char *value); /* a NULL value unsets */
    void *context;
};

/* This process's own. */
extern const struct environment process_environment;

/* Removes what an earlier step or job was given, but no value that the user has changed since. */
void environment_clear(const struct environment *environment);
/*
 * Clears, then sets. A NULL verdict is a job that did not ask. If values of the user's stand
 * against the verdict, it writes one line about them to `warning`.
 */
void environment_apply(const struct environment *environment, const struct site *site,
                       const struct verdict *verdict, struct buffer *warning);

#endif
