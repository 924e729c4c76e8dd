/*
 * Getting a job's verdict before any of its user's code runs. srun, salloc and a batch script's own
 * process all do it this way. If nothing has reserved for the job yet, this has the watcher do so.
 */
#ifndef SPANK_ADMIT_H
#define SPANK_ADMIT_H

#include "spank/ask.h"
#include "spank/verdict.h"

struct admission {
    uint32_t job;
    /* Of a heterogeneous job that starts now, and whose leader `job` is. Else 0. */
    uint32_t component_count;
    const char *host; /* whose adapters the verdict is to name; may be NULL */
    bool is_step;     /* in a job that has started earlier */
    bool with_key;
    void (*on_wait)(const struct verdict *reason, const struct words *words); /* may be NULL */
    struct ask ask; /* what the user has stated; the defaults are added here */
    struct verdict verdict;
    bool has_bare_node; /* some component was refused for a node that lacks the plugin */
};

/*
 * Fills in the verdict, and waits with a job that waits for trees. If a later component is refused
 * and insists, `job`, `ask` and `verdict` become that component's. The environment is the job's,
 * and must have been cleared; this sets only SLURM_CLUSTER_NAME in it.
 */
void admit_job(struct admission *admission, const struct site *site,
               const struct environment *environment);
/*
 * For a step that is started from outside its job: writes the words that the job was reserved with.
 * Returns false if neither sharp_am nor the job's record knows any.
 */
bool admit_find_job_words(const struct site *site, uint32_t id, char words[WORDS_MAX_TEXT]);

#endif
