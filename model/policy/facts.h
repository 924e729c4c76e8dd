/* The facts that the scheduler reports about a job, and the request for trees built from them. */
#ifndef MODEL_POLICY_FACTS_H
#define MODEL_POLICY_FACTS_H

#include <sys/types.h>

#include "model/alloc/allocator.h"

enum {
    JOB_MAX_NAME = 64 /* the longest cluster name or job id, in bytes */
};

/* Both strings must be at most JOB_MAX_NAME bytes long, and the cluster must contain no '/'. */
struct job_name {
    const char *cluster, *id;
};

/* One run of a job, as reported by Slurm. */
struct job_facts {
    const char *user, *account, *partition, *hosts; /* account and partition may be "" */
    uid_t uid;
    unsigned restart;
    int64_t stamp; /* when the sender of these facts started, in microseconds */
    struct words words;
    /* The remaining members are NULL or 0 if they are not known. */
    const char *qos;
    /* The job's adapters on each host, as "n1=mlx5_0+mlx5_1;n[2-3]=^mlx5_0". '^' means "except". */
    const char *host_hcas;
    /* Without host_hcas: its GPUs on each host, of how many, as "n1=0+1/8;n[2-3]=4/8". */
    const char *host_gpus;
    const char *host_names; /* what the fabric may call a node, as "late=n3;later=n4" */
    const char *alias;      /* what users call the job, as 29_1 or 12+1 */
    int64_t priority;
    int64_t spares_used; /* of the words' spare=, how many `hosts` has lost already */
    bool is_relearned;   /* the job already runs on a grant that sharp_am lost; no limit applies */
    int64_t submitted;   /* the submit time in seconds, to tell apart two jobs with the same id */
    int64_t ends;        /* when the job's time limit runs out, in seconds */
};

/*
 * Makes a deep copy, in which NULL strings become "". The strings live in one block, *texts, which
 * the caller frees. Returns -1 when out of memory.
 */
int facts_copy(struct job_facts *copy, const struct job_facts *facts, char **texts);

/* Adds the members that "reserve" and the state file share, except uid, restart and stamp. */
void facts_put_json(json_object *object, const struct job_facts *facts);
/* The facts borrow their strings from the object. Returns -1 and sets the error on bad input. */
int facts_read_json(json_object *object, struct job_facts *facts, struct error *error);

/* Returns true if `name` is the job's id, its alias, or its array's or heterogeneous job's id. */
bool job_goes_by(const char *id, const char *alias, const char *name);

/*
 * Sets the tree type to default_type if the words name none. It then marks the type as named, so
 * that a later change of the setting does not affect the job.
 */
void words_settle_type(struct words *words, const struct settings *settings);
/*
 * Returns true if `fresh` asks for the same trees as the `known` words of a run. Words that name no
 * type match a run of any type.
 */
bool words_repeat(const struct words *known, const struct words *fresh);

/* An alloc_request together with the storage that it points to. It must not be moved. */
struct job_request {
    struct alloc_request asked;
    char cluster[JOB_MAX_NAME + 1], id[JOB_MAX_NAME + 1];
    struct job_facts facts;
    char *texts;               /* the strings of `facts` */
    struct strlist hosts;      /* the job's nodes, under the fabric's names */
    struct strlist spellings;  /* the same under Slurm's names; empty without facts.host_names */
    json_object *hcas_by_host; /* owns the strings of `host_hcas` */
    const char **host_hcas;
};

/*
 * Builds the request from a copy of the facts, whose words must have been through
 * words_settle_type(). Returns REASON_NONE, or the reason to refuse the job with the error set. In
 * both cases the caller must call job_request_free().
 */
enum reason job_request_init(struct job_request *request, const struct fabric *fabric,
                             struct job_name name, const struct job_facts *facts,
                             struct error *error);
void job_request_free(struct job_request *request);

/* Returns the shape that the words ask for on this fabric, with the default type and rails. */
struct shape shape_of_words(const struct words *words, const struct settings *settings,
                            const struct fabric *fabric);
/*
 * Returns 1 if both requests ask for the same trees, however they spell their hosts, 0 if they do
 * not, and -1 when out of memory.
 */
int requests_are_equal(const struct fabric *fabric, const struct alloc_request *a,
                       const struct alloc_request *b);

#endif
