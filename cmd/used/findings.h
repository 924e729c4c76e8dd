/* What a job's logs say of the site: of NVIDIA's manager, the adapters, and NCCL's choices. */
#ifndef CMD_USED_FINDINGS_H
#define CMD_USED_FINDINGS_H

#include "cmd/used/evidence.h"
#include "common/error.h"
#include "common/json.h"
#include "common/use.h"

enum manager_state {
    MANAGER_UNKNOWN,  /* nothing asked it, or the logs do not give the answer */
    MANAGER_ANSWERED, /* with trees, or with a refusal that only it can give */
    MANAGER_ABSENT,   /* a rank looked for it, and found none */
};

/*
 * An adapter on which a rank asked for SHARP and got none. The manager answers for a whole rail,
 * so one bad port fails that rail's adapter on every host, and the logs do not say which it was.
 */
struct refused_adapter {
    char host[EVIDENCE_MAX_NAME + 1];
    char adapter[EVIDENCE_MAX_NAME + 1]; /* empty if the logs do not name it */
    const char *cause;                   /* static: one of the report's causes, as unknown_port */
};

struct findings {
    enum use_outcome outcome;
    bool sound;          /* SHARP was set up, and nothing shows that it went unused */
    bool set_up;         /* some communicator had SHARP */
    bool chosen;         /* some collective went to it */
    bool not_chosen;     /* it was set up, and every logged collective went another way */
    bool is_forced;      /* NCCL_ALGO was set */
    bool logs_variables; /* so NCCL_ALGO would have shown */
    enum manager_state manager;
    struct refused_adapter *refused; /* in the order of the hosts' names */
    size_t refused_count;
    struct size_choice *sizes; /* the smallest first; none before NCCL 2.23 */
    size_t size_count;
    json_object *report; /* what `sharp_cmd used --json` prints */
};

/*
 * Reads all the logs of one run; "-" is standard input. Fails, naming the file, if one cannot be
 * read or is not text. After success the caller calls findings_free().
 */
int findings_read(struct findings *findings, const char *const *paths, size_t count,
                  struct error *error);
/* Prints a report's "adapters": one line for each run of hosts that have the same ones. */
void findings_print_adapters(const char *label, json_object *by_host);
void findings_free(struct findings *findings);

#endif
