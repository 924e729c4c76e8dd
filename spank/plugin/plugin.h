/*
 * The plugin's parts, by the process that they run in. No hook ever returns a failure to Slurm:
 * on a node, most would drain it.
 */
#ifndef SPANK_PLUGIN_PLUGIN_H
#define SPANK_PLUGIN_PLUGIN_H

#include <slurm/spank.h>

#include "spank/admit.h"

/*
 * From srun to its step. They start with SLURM_, or --export=NONE would drop them. The first is a
 * JSON object that has each job's verdict and words by its id. The second is for the later
 * components of a job that srun makes itself, which Slurm gives no variable that is set after the
 * allocation: it has "WORDS;" for each component.
 */
#define STEP_VERDICTS_VARIABLE "SLURM_SHARP_VERDICTS"
#define STEP_WORDS_VARIABLE "SLURM_SHARP_WORDS"

struct plugin_call {
    spank_t spank;
    int argument_count;
    char **arguments; /* from plugstack.conf */
};

/* Loads the site's settings on first use. NULL when out of memory. */
const struct site *plugin_site(const struct plugin_call *call);
/* Prints the verdict's line, if it has one, after any complaint about the settings. */
void plugin_tell(const struct verdict *verdict, const struct words *words);
/* Sets the verdict's variables. If `tells`, prints where they disagree with the user's. */
void plugin_export(const struct site *site, const struct environment *environment,
                   const struct admission *admission, bool tells);

/* submit.c: in srun, sbatch and salloc. */
void submit_begin(void);
int submit_option(int value, const char *argument, int remote);
/* Runs once for each component. Returns -1, after saying why, if the command must end here. */
int submit_request(const struct plugin_call *call);

/* options.c: the options of srun, sbatch or salloc, wherever the user gave them. */

/* Returns `value`, or NULL if the option has none or this Slurm does not tell. */
const char *option_get(const char *name, char *value, size_t size);
/* Returns -1 if this Slurm does not let us. */
int option_set(const char *name, const char *value);
/* Moves a value that --export gives the variable into this process's environment. */
void option_take_export(const char *name);
/* The variables that the job's tasks will start with, under --export. */
extern const struct environment exported_environment;

/* launch.c: a job's or step's first process. False means that it must stop, and has been told why.
 */

/* In srun, before it makes a step in this job, which exists. */
bool launch_step(const struct site *site, uint32_t job, const struct ask *ask);
/* In srun or salloc: notes a component of the job that is about to be submitted. */
void launch_expect(const struct site *site, const struct ask *ask, bool is_srun);
/* In srun, once it has the job that it submitted. */
bool launch_own_job(const struct plugin_call *call);
/* In a batch script's process, as the user. If the job is to run later, this requeues it. */
bool launch_batch_script(const struct site *site, const struct environment *environment,
                         uint32_t job);

/* step.c: in slurmstepd. As root, then as the user, then in each task. */
void step_decide(const struct plugin_call *call);
void step_export(const struct plugin_call *call);
bool step_admits_task(const struct plugin_call *call);

/* measure.c: in slurmstepd, for the word `measure`. A failure only leaves the step unmeasured. */

/* Takes back the variables that the step has inherited from a measured one. */
void measure_clear(const struct environment *job);
/* As root, for a step that may turn out to be measured. A batch script has no verdict yet. */
void measure_prepare(const struct site *site, uid_t uid, const struct verdict *verdict,
                     bool is_first_node);
/* As the user. If `tells`, prints why a step that asked is not measured. */
void measure_export(const struct environment *job, const struct admission *admission, bool tells);
/* As root, when the step's tasks have ended in whatever way. */
void measure_finish(void);

/*
 * node.c: a node's record of each job's grant, which only root can use. The request names the node,
 * the job and its owner. A record that cannot be written is left out in silence.
 */
void node_write_record(const struct site *site, const struct verdict_request *request,
                       const struct verdict *grant);
bool node_read_record(const struct site *site, const struct verdict_request *request,
                      struct verdict *grant);
/* Creates node_state_dir if need be. False if it is unset, or others could write in it. */
bool node_prepare_state_dir(const struct site *site);
/* Removes the record, and tells sharp_am that the job has left this node. */
void node_end_job(const struct plugin_call *call);

#endif
