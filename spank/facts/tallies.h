/* The node's reporter sends sharp_am the counts of the node's measured steps. */
#ifndef SPANK_FACTS_TALLIES_H
#define SPANK_FACTS_TALLIES_H

#include "spank/site.h"

/* Zero it first. */
struct tallies {
    int64_t running_due_ms; /* when the counts of running steps are next sent */
    int64_t rests_until_ms, retry_ms;
    int64_t sent[1024]; /* the running steps' sources that rest until running_due_ms */
    size_t sent_count;
};

/* Call it about once a second. It blocks for a few seconds at most. */
void tallies_send(struct tallies *tallies, const struct site *site, const char *node);

#endif
