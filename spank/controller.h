/* Questions to slurmctld. The one place that knows libslurm, and how its releases differ. */
#ifndef SPANK_CONTROLLER_H
#define SPANK_CONTROLLER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"

/* The strings are borrowed, and only `user` and `comment` may be NULL. */
struct slurm_job {
    uint32_t id;
    uid_t uid;
    int64_t restart, node_count;
    bool holds_nodes; /* running, starting or suspended */
    bool is_batch, can_requeue, is_component;
    const char *cluster, *user, *account, *partition, *nodes, *comment;
    char *const *gres; /* for each node */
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

/* A job that slurmctld does not know gives an empty list; -1 means that it could not be asked. */
int controller_load_job(uint32_t id, struct job_list *list, struct error *error);
int controller_load_all(struct job_list *list, struct error *error);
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
/* Shows the text at the job's srun or salloc. */
void controller_notify(uint32_t id, char *text);
/* As `scontrol show config` prints it. The caller frees it; NULL on failure. */
char *controller_configuration(struct error *error);
/* The caller frees the host list; NULL on failure. */
char *controller_nodes(struct error *error);
int controller_identity(char *cluster, size_t size, uid_t *slurm_uid, struct error *error);

#endif
