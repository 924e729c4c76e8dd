/* Questions to slurmctld: all that knows libslurm, and how its releases differ. */
#ifndef SPANK_CONTROLLER_H
#define SPANK_CONTROLLER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/json.h"

/* The strings are borrowed, and only `user` and `comment` may be NULL. */
struct slurm_job {
    uint32_t id;
    uid_t uid;
    int64_t restart, node_count, priority;
    int64_t submitted, ends; /* in seconds; `ends` is 0 for a job with no time limit */
    bool holds_nodes;        /* running, starting or suspended */
    bool is_pending, is_suspended, was_preempted;
    bool is_batch, can_requeue, is_component;
    char alias[32]; /* as 29_1 or 12+1; else empty */
    const char *cluster, *user, *account, *partition, *qos, *nodes;
    const char *comment; /* the field of controller_use_field */
    char *const *gres;   /* for each node */
    size_t gres_count;
};

/* Owns what a struct slurm_job borrows. Zero is empty. */
struct job_list {
    void *message;
};

/*
 * For programs; inside Slurm's own, it is set up already. Borrows the path until the first call
 * below, where Slurm exits if its config is bad.
 */
void controller_connect(const char *slurm_conf);

/* Which of a job's fields is its "comment" here: an enum record_field. */
void controller_use_field(int field);

/* A job that slurmctld does not know gives an empty list; -1 means that it could not be asked. */
int controller_load_job(uint32_t id, struct job_list *list, struct error *error);
int controller_load_all(bool with_gres, struct job_list *list, struct error *error);
bool job_list_find(const struct job_list *list, uint32_t id, struct slurm_job *job);
/* Each in turn, until it returns false. A heterogeneous job's leader is loaded with all its parts.
 */
bool job_list_get(const struct job_list *list, size_t index, struct slurm_job *job);
void job_list_free(struct job_list *list);
/* Loads and finds. Free the list either way. */
int controller_find_job(uint32_t id, struct job_list *list, struct slurm_job *job,
                        struct error *error);

int controller_set_comment(uint32_t id, char *comment, struct error *error);
void controller_requeue(uint32_t id);
/* A job that runs stays held once it is requeued. */
int controller_hold(uint32_t id, struct error *error);
int controller_release_hold(uint32_t id, struct error *error);
/* Shows the text at the job's srun or salloc. */
void controller_notify(uint32_t id, char *text);
/* As `scontrol show config` prints it. The caller frees it; NULL on failure. */
char *controller_configuration(struct error *error);
/* The caller frees the host list; NULL on failure. */
char *controller_nodes(struct error *error);
/* Writes "NODE=HOST;..." for those of the nodes, or with NULL of all, that have another
 * NodeHostName. */
int controller_host_names(const struct strlist *nodes, struct buffer *names, struct error *error);
bool controller_node_has_gpus(const char *node);
/* Sorts a job's nodes as Slurm lays ranks out on them. Before 26.05 they are so already. */
int controller_sort_by_rank(const char *partition, struct strlist *nodes, struct error *error);
/* The account tree and the limits on the licence sharp, for "set_accounts". NULL on failure. */
json_object *controller_accounts(struct error *error);
int controller_identity(char *cluster, size_t size, uid_t *slurm_uid, struct error *error);
/*
 * From 26.05, a reconfigure kills a running prolog, and may lose the launch of its batch script.
 * The job then holds its nodes and runs nothing. So there a batch job waits in its batch step,
 * which cannot speak for a heterogeneous job's other components.
 */
bool controller_lets_prolog_wait(const struct slurm_job *job);

#endif
