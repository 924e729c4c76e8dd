/* What the scheduler says of a job, and the request for trees that follows from it. */
#ifndef MODEL_POLICY_FACTS_H
#define MODEL_POLICY_FACTS_H

#include <sys/types.h>

#include "model/alloc/allocator.h"

enum {
    JOB_MAX_NAME = 64 /* of a cluster, and of a job id */
};

/* The cluster and the id must be at most JOB_MAX_NAME long, and the cluster have no '/'. */
struct job_name {
    const char *cluster, *id;
};

/* Slurm's word about one run of a job. */
struct job_facts {
    const char *user, *account, *partition, *hosts; /* account and partition may be "" */
    uid_t uid;
    unsigned restart;
    int64_t stamp; /* when its sender started, in microseconds */
    struct words words;
    /* The rest may be NULL or 0, for not known. */
    const char *qos;
    /* Each host's own adapters, as "n1=mlx5_0+mlx5_1;n[2-3]=^mlx5_0". After '^', all but those. */
    const char *host_hcas;
    const char *host_names; /* what the fabric may call a node, as "late=n3;later=n4" */
    const char *alias;      /* what users call the job, as 29_1 or 12+1 */
    int64_t priority;
    bool is_relearned; /* it runs on a grant that a daemon has lost, so no limit may stop it */
    int64_t submitted; /* in seconds: it tells two jobs apart that were given the same id */
    int64_t ends;      /* when its time limit runs out, in seconds */
};

/* The copy's texts are all "" at least. They are in *texts, which the caller frees; -1 without. */
int facts_copy(struct job_facts *copy, const struct job_facts *facts, char **texts);
/* The members that "reserve" and the state file share, apart from uid, restart and stamp. */
void facts_put_json(json_object *object, const struct job_facts *facts);
/* The facts borrow the object's texts. */
int facts_read_json(json_object *object, struct job_facts *facts, struct error *error);

/* Whether users may mean this job by the name: its id, its alias, or the array or group it is in.
 */
bool job_goes_by(const char *id, const char *alias, const char *name);

/* Gives words that name no type the default_type, and names it, so that it stays theirs. */
void words_settle_type(struct words *words, const struct settings *settings);
/* Whether `fresh` asks for the same trees as a run's `known` words. No type fits any run. */
bool words_repeat(const struct words *known, const struct words *fresh);

/* An alloc_request, and all that it points to. */
struct job_request {
    struct alloc_request asked;
    char cluster[JOB_MAX_NAME + 1], id[JOB_MAX_NAME + 1];
    struct job_facts facts;
    char *texts;
    struct strlist hosts, spellings;
    json_object *hcas_by_host;
    const char **host_hcas;
};

/*
 * The facts' type must have been settled. Returns REASON_NONE, or why not, with a sentence in the
 * error. Free the request either way.
 */
enum reason job_request_init(struct job_request *request, const struct fabric *fabric,
                             struct job_name name, const struct job_facts *facts,
                             struct error *error);
void job_request_free(struct job_request *request);

/* The trees that these words ask for on this fabric, with the defaults for type and rails. */
struct shape shape_of_words(const struct words *words, const struct settings *settings,
                            const struct fabric *fabric);
/* 1 if both ask for the same trees, however their hosts are spelt; 0 if not; -1 without memory. */
int requests_are_equal(const struct fabric *fabric, const struct alloc_request *a,
                       const struct alloc_request *b);

#endif
