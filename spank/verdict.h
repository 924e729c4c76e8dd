/* A job's verdict, on Slurm's side of the wire. */
#ifndef SPANK_VERDICT_H
#define SPANK_VERDICT_H

#include "spank/site.h"

/* The reason of a verdict "unavailable" if sharp_am may well be up, but cannot know who asks. */
#define REASON_UNAUTHENTICATED "unauthenticated"

enum verdict_status {
    VERDICT_NONE, /* the job did not ask, or is not enforced: nothing changes for it */
    VERDICT_GRANTED,
    VERDICT_DENIED,
    VERDICT_UNAVAILABLE,
    VERDICT_OFF,     /* SHARP is switched off for the job, with no message */
    VERDICT_WAITING, /* for other jobs to make room */
    VERDICT_UNKNOWN, /* sharp_am has none */
    VERDICT_ENDED,
    VERDICT_RELEARN,  /* sharp_am has a new state, and must first be told of the running jobs */
    VERDICT_ACCEPTED, /* sharp_am decides without the caller */
};

struct verdict {
    enum verdict_status status;
    bool contended, provisional;
    bool offline;     /* taken from a record, since sharp_am did not answer */
    bool is_repeated; /* a refusal that the job had before this request */
    bool cyclic, is_spare;
    bool has_other_ports; /* that are no rails, and that NCCL might pick */
    bool ignores_nvlink;  /* the grant was made for mnnvl=off */
    bool is_for_any_type; /* the job asked for either type */
    bool has_group;       /* it is one node's, and `group` is that node's */
    int64_t restart, rails, host_rails, groups, group, trees;
    int64_t asked_spare; /* the spare= that the grant was made for */
    int64_t spares_used; /* how many of those are spares no longer */
    int64_t node_count;  /* of a grant that has spares left, with those; else 0 */
    int64_t holder_ends; /* for a refusal: when the first job in the way is to end, or 0 */
    char reason[32], message[600];
    char drained_rail[384]; /* the drain that has cost the job a rail */
    char fallback[640];     /* why streaming trees were missed, as "REASON: MESSAGE" */
    char grant[160], type[8], driver[16], key[65];
    char hcas[2400];      /* the granted adapters, as mlx5_0:1,mlx5_1:1 */
    char host_hcas[1024]; /* in their place if the hosts differ, as n1=a:1+b:1;n[2-3]=c:1+d:1 */
    char asked_hcas[WORDS_MAX_HCAS_TEXT]; /* the hcas= that the grant was made for */
    char job_words[WORDS_MAX_TEXT];       /* what the job was reserved with; may be empty */
};

const char *verdict_status_word(enum verdict_status status);
void verdict_from_json(json_object *json, struct verdict *verdict);
/* The caller owns the result. */
json_object *verdict_to_json(const struct verdict *verdict);
void verdict_set_unavailable(struct verdict *verdict, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * Sends the request, which it takes over. Any failure is the verdict "unavailable". For
 * `patience_ms` it tries again if sharp_am or the watcher is away. Adds the jobs in the way of a
 * provisional refusal to `holders`, unless that is NULL.
 */
void verdict_call(const struct client *client, json_object *request, int64_t patience_ms,
                  struct verdict *verdict, struct strlist *holders);

struct verdict_request {
    const char *cluster, *host;      /* host may be NULL */
    const char *account, *partition; /* may be NULL; tell if a job with no verdict is enforced */
    uint32_t job;
    int64_t restart;
    int64_t uid; /* for root: whose job it must be. Else -1 */
    bool with_key;
    bool for_step; /* fills in the verdict's job_words and is_repeated */
    bool look_up;  /* have the watcher reserve if there is no verdict yet */
    /* May be NULL. Called once if the job has to wait for trees, with the reason. */
    void (*on_wait)(const struct verdict *reason, const struct words *words);
};

void verdict_fetch(const struct site *site, const struct words *words,
                   const struct verdict_request *request, struct verdict *verdict);
/* Whether jobs of this account and partition get verdicts. They may be NULL. -1 in an outage. */
int verdict_is_enforced(const struct site *site, const char *cluster, const char *account,
                        const char *partition);

/*
 * In an outage: replaces the verdict by a grant that was recorded earlier, if sharp_am would give a
 * step with these words that grant.
 */
void verdict_use_record(struct verdict *verdict, const struct verdict *record,
                        const struct words *words);

/* Fills in `hcas` from `host_hcas`, if that has the host, which may be NULL. */
void verdict_narrow_to_host(struct verdict *verdict, const char *host);

/* Whether it is no refusal: the job is within one NVLink domain, and takes no trees. */
bool verdict_needs_no_trees(const struct verdict *verdict);
/* Whether a job with these words must not run. */
bool verdict_stops(const struct verdict *verdict, const struct words *words);
/* Whether a job that it stops may fare better later, and should be requeued if it can be. */
bool verdict_defers(const struct verdict *verdict, const struct words *words);
/* Adds the line for the user, without a prefix. It adds nothing if the job is not to be told. */
void verdict_describe(const struct verdict *verdict, const struct words *words,
                      struct buffer *line);

#endif
