/*
 * The plugin's parts, by the process that they run in. No hook ever returns a failure to Slurm:
 * on a node, most would drain it.
 */
#ifndef SPANK_PLUGIN_PLUGIN_H
#define SPANK_PLUGIN_PLUGIN_H

#include <slurm/spank.h>

#include "spank/ask.h"
#include "spank/verdict.h"

/* From srun to its step. They start with SLURM_, or --export=NONE would drop them. */
#define STEP_WORDS_VARIABLE "SLURM_SHARP_STEP" /* "GROUP:WORDS;" for each component */
#define STEP_VERDICT_VARIABLE "SLURM_SHARP_VERDICT"
/* In place of words, for ask.recorded. */
#define STEP_WORDS_RECORDED "recorded"

struct plugin_call {
    spank_t spank;
    int argument_count;
    char **arguments; /* from plugstack.conf */
};

/* Loads the site's settings on first use. NULL when out of memory. */
const struct site *plugin_site(const struct plugin_call *call);
/* Prints the verdict's line, after any complaint about the settings. */
void plugin_tell(const struct verdict *verdict, const struct words *words);

/* submit.c: in srun, sbatch and salloc. */
void submit_begin(void);
int submit_option(int value, const char *argument, int remote);
/* Returns -1, after saying why, if the job must not be submitted. */
int submit_request(const struct plugin_call *call);
/* What srun's first component asks for. */
const struct ask *submit_first_ask(void);
unsigned submit_component_count(void);

/* launch.c: in srun. Each returns -1, after saying why, if srun must end here. */
int launch_check_before_step(const struct plugin_call *call);
int launch_prepare(const struct plugin_call *call);

/* command_line.c: what Slurm shows to no plugin. The task's own last words are left out. */
const char *srun_option(const char *name, int task_words);
/*
 * An option of srun, sbatch or salloc as they have settled it, from the command line, the script
 * and the environment. Returns `value`, or NULL if it has none or this Slurm does not tell.
 */
const char *command_option(const char *name, char *value, size_t size);
/* Which of the job's components srun's Nth is. Both count from 0, and differ with --het-group. */
unsigned srun_het_group(unsigned component);

/* step.c: in slurmstepd. As root, then as the user, then in each task. */
void step_decide(const struct plugin_call *call);
void step_export(const struct plugin_call *call);
bool step_admits_tasks(void);

/*
 * node.c: a node's record of each job's grant, which only root can use. The request names the node,
 * the job and its owner. A record that cannot be written is left out in silence.
 */
void node_write_record(const struct site *site, const struct verdict_request *request,
                       const struct verdict *grant);
bool node_read_record(const struct site *site, const struct verdict_request *request,
                      struct verdict *grant);
/* Removes the record, and tells sharp_am that the job has left this node. */
void node_end_job(const struct plugin_call *call);

#endif
