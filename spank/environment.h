/* The variables that a verdict puts into a job's environment. */
#ifndef SPANK_ENVIRONMENT_H
#define SPANK_ENVIRONMENT_H

#include "spank/ask.h"
#include "spank/verdict.h"

/* Takes back what an earlier step or job was given, except values that the user has changed. */
void environment_clear(const struct environment *environment);
/* For a component that did not ask, whose ranks may meet those of one that did. Clear it first. */
void environment_apply_to_bystander(const struct environment *environment);
/*
 * Sets the verdict's variables in an environment that has been cleared. Where the user's own values
 * and the verdict disagree, it writes one line about that to `notice`.
 */
void environment_apply(const struct environment *environment, const struct site *site,
                       const struct words *words, const struct verdict *verdict,
                       struct buffer *notice);
/*
 * Switches the libraries' SHARP off for nodes that lack the plugin, and take a job's variables as
 * they come. On the other nodes, environment_clear takes this back.
 */
void environment_switch_off(const struct environment *environment, const struct site *site);

#endif
