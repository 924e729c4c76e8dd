/*
 * How many rails each host has when none is down. An adapter that is down is simply absent from a
 * fabric, so this is inferred: from the hosts beside it, and from what it had before. A node's
 * own report replaces these guesses; see informed.h.
 */
#ifndef MODEL_FABRIC_USUAL_RAILS_H
#define MODEL_FABRIC_USUAL_RAILS_H

#include "model/fabric/fabric.h"

/*
 * Takes out of each host's rails those whose leaf cannot aggregate, unless none would be left, and
 * counts as down the ones whose leaf should. -1 when out of memory.
 */
int usual_rails_set_apart(struct fabric *fabric);
/* Sets the host's usual_rails to that number, as far as its rails and a job's limit allow. */
void usual_rails_settle(struct fabric_host *host, uint32_t usual);
/* Sets every host's usual_rails from the hosts on its leaf. -1 when out of memory. */
int usual_rails_assign(struct fabric *fabric);
/* Raises them to what the same hosts had in an earlier view of the fabric. */
void usual_rails_inherit(struct fabric *fabric, const struct fabric *before);
/* Adds to a refusal what is known of why one of the host's rails is down. */
void usual_rails_add_cause(const struct fabric *fabric, const struct fabric_host *host,
                           struct error *error);

#endif
