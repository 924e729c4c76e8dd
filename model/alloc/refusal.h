/* Why a job has no trees: two messages, written side by side so that only holders' names differ. */
#ifndef MODEL_ALLOC_REFUSAL_H
#define MODEL_ALLOC_REFUSAL_H

#include "common/json.h"
#include "common/reason.h"
#include "common/strlist.h"
#include "model/alloc/privacy.h"

/* Whose trees they are, or would be. A NULL member is read as "". */
struct holder {
    const char *cluster, *job;
    const char *tenant, *user, *account, *partition, *qos;
    /* Of an asker: what its refusal must not tell. NULL hides only other tenants' jobs. */
    const struct privacy *privacy;
    const char *alias; /* as squeue names an array's task or a component: 29_1 or 12+1 */
    int64_t ends;      /* when it reaches its time limit, in seconds; 0 if that is not known */
};

#define HOLDER_NO_END INT64_MAX

/* Its `ends`, or HOLDER_NO_END. */
int64_t holder_end(const struct holder *holder);
/* Whether PrivateData hides the holder from the asker. */
bool holder_is_private(const struct holder *holder, const struct holder *asker);

/* The job and the tenant of trees that are kept for one of the scheduler's reservations. */
#define HOLDER_RESERVATION "(reservation)"

/* How the message of a refusal that no other job causes goes on. */
#define REFUSAL_FINAL "; waiting will not help"

/* Zero is no refusal. */
struct refusal {
    enum reason reason;
    /* Whether other jobs are the cause: with none holding anything, this would be granted. */
    bool contended;
    bool is_drained; /* whether a drain is the cause, and no other job's end would help */
    /* The bottleneck, its limit, who holds it, and what would fit. One line. */
    char message[512];
    /* The same for the tenant's eyes: other tenants' jobs are only "another tenant". */
    char tenant_message[512];
    struct strlist holders;        /* the jobs whose end would help, each as CLUSTER/ID */
    struct strlist tenant_holders; /* those of the same tenant that Slurm shows to the asker */
    size_t needed_holders;         /* how many of the first holders must end in any case */
    bool has_private_holder;       /* PrivateData hides one of the holders from the asker */
    /* When enough holders will have reached their time limits; 0 or HOLDER_NO_END if not known. */
    int64_t clears_at;
};

/* Jobs that a message is about to name. Zero is none. */
struct mention {
    struct job_names {
        size_t count;
        char first[3][64];
    } all, own;
    bool has_private;
};

void refusal_free(struct refusal *refusal);
/* Frees what it held, and gives it one sentence for all readers. */
void refusal_set(struct refusal *refusal, enum reason reason, const char *sentence);
/* Appends to both messages. What does not fit is left out, never part of a character. */
void refusal_append(struct refusal *refusal, const char *text);

/* Adds a job that is in the asker's way. -1 when out of memory. */
int refusal_blame(struct refusal *refusal, const struct holder *asker, const struct holder *holder);
bool refusal_blames(const struct refusal *refusal, const char *cluster, const char *job);
void mention_add(struct mention *mention, const struct holder *asker, const struct holder *holder);
/* Appends them, as "jobs 1 and 2" or "job 1 and another tenant". */
void refusal_mention(struct refusal *refusal, const struct mention *mention);
/* For a limit's refusal whose counts include private jobs: tells the tenant no counts. */
void refusal_hide_usage(struct refusal *refusal);
/* The ID of a CLUSTER/ID. */
const char *job_name_id(const char *name);

enum refusal_view {
    REFUSAL_FULL,
    REFUSAL_FOR_TENANT,
};

/* When the job can expect its way to be clear, in seconds; 0 if not known, or not to be told. */
int64_t refusal_clears_at(const struct refusal *refusal, enum refusal_view view);
/* Adds "status":"denied", "reason", "message" and "holder_jobs", as json_put does. */
void refusal_put_json(json_object *object, const struct refusal *refusal, enum refusal_view view);
/* For a grant: adds "fallback", with "reason" and "message", if streaming trees were missed. */
void refusal_put_fallback(json_object *object, const struct refusal *refusal,
                          enum refusal_view view);

#endif
