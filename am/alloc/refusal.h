/* Writing a refusal's two messages side by side, so that only holders' names can differ. */
#ifndef AM_ALLOC_REFUSAL_H
#define AM_ALLOC_REFUSAL_H

#include "am/alloc/state.h"

struct draft {
    struct refusal *refusal;
    const struct tenant *tenant; /* the asker's; NULL if it holds nothing */
    uint64_t number;
    bool out_of_memory;
};

/* Replaces all that a refusal says, which must be empty or filled in. */
void refusal_set(struct refusal *refusal, enum reason reason, const char *sentence);

/* Appends to both messages: the text must name no job and no other tenant. */
void draft_say(struct draft *draft, const char *format, ...) PRINTF_LIKE(2, 3);
/* Appends "1 job" or "2 jobs". */
void draft_count(struct draft *draft, int64_t count, const char *noun);
/* Adds a holder, once. */
void draft_blame(struct draft *draft, struct holding *holding);
/* Appends the holders so far, as "jobs 1 and 2" or "job 1 and another tenant". */
void draft_name_holders(struct draft *draft);

#endif
