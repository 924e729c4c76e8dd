/* Questions to slurmctld: all that knows libslurm, and how its releases differ. */
#ifndef SPANK_CONTROLLER_H
#define SPANK_CONTROLLER_H

#include "spank/job.h"

/* Owns what a struct slurm_job borrows. Zero is empty. */
struct job_list {
    void *message;
};

/* For our programs; Slurm's own are connected already. libslurm exits if its settings are bad. */
void controller_connect(const char *slurm_conf);

/* Replaces the list. An unknown job gives an empty one; -1 means that slurmctld did not answer. */
int controller_load_job(uint32_t id, struct job_list *list, struct error *error);
int controller_load_all(bool with_gres, struct job_list *list, struct error *error);
bool job_list_find(const struct job_list *list, uint32_t id, struct slurm_job *job);
/*
 * Gives the jobs by index, and returns false past the last. A heterogeneous job's leader is loaded
 * with all its components. The job's strings last until the list is freed or replaced.
 */
bool job_list_get(const struct job_list *list, size_t index, struct slurm_job *job);
void job_list_free(struct job_list *list);
/* Loads and finds. Free the list either way. */
int controller_find_job(uint32_t id, struct job_list *list, struct slurm_job *job,
                        struct error *error);

int controller_set_comment(uint32_t id, char *comment, struct error *error);
/* Writes the message to the job's output, if Slurm can, and cancels the job. */
int controller_cancel(uint32_t id, char *message, struct error *error);
/*
 * Requeues the job if it still runs; Slurm gives it a later begin time. This blocks for as long as
 * slurmctld is away.
 */
int controller_requeue(uint32_t id, struct error *error);
/* As `scontrol show config` prints it. The caller frees it; NULL on failure. */
char *controller_configuration(struct error *error);
/* The caller frees the host list; NULL on failure. */
char *controller_nodes(struct error *error);
/*
 * Writes "NODE=HOST;..." for those of the nodes whose NodeHostName differs from their name. NULL
 * means all nodes.
 */
int controller_host_names(const struct strlist *nodes, struct buffer *names, struct error *error);
/* Writes those of Slurm's licences whose names start with sharp, with commas between. */
void controller_list_licenses(struct buffer *names);
/* Also true if slurmctld does not answer. */
bool controller_node_has_gpus(const char *node);
/* Maps at least these nodes to their numbers of GPUs. The caller owns it; NULL on failure. */
json_object *controller_count_gpus(const struct strlist *nodes, struct error *error);
/* Sorts a job's nodes as Slurm lays ranks out on them. Before 26.05 they are so already. */
int controller_sort_by_rank(const char *partition, struct strlist *nodes, struct error *error);
/* The account tree and the limits on the licence sharp, for "set_accounts". NULL on failure. */
json_object *controller_accounts(struct error *error);

struct controller_facts {
    char cluster[72];
    char first_host[256];  /* the first SlurmctldHost, whichever controller is in charge */
    char private_data[32]; /* those words of PrivateData that sharp_am heeds, for "set_privacy" */
    uid_t slurm_uid;
};

/* Fails if slurmctld does not answer. */
int controller_read_facts(struct controller_facts *facts, struct error *error);

#endif
