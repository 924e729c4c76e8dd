/* Why a job has no grant. */
#ifndef COMMON_REASON_H
#define COMMON_REASON_H

/* In order of precedence: a refusal gives the first that applies. */
enum reason {
    REASON_NONE,
    REASON_BAD_REQUEST,
    REASON_NO_PLUGIN,
    REASON_UNKNOWN_HOST,
    REASON_NOT_NEEDED, /* NVLink joins the hosts; it stops no job */
    REASON_TOO_FEW_HCAS,
    REASON_NOT_ENTITLED,
    REASON_TENANT_LIMIT,
    REASON_HCA_LIMIT,
    REASON_NO_AGGREGATION_NODE,
    REASON_SWITCH_FULL,
    REASON_NO_LINKS,
    REASON_DRIVER_ERROR,
    REASON_NO_ANSWER,
    REASON_COUNT
};

/* The reason of a wait for nodes to come up. It is never that of a refusal. */
#define REASON_NODE_NOT_UP "node_not_up"

const char *reason_word(enum reason reason);
/* REASON_NONE for NULL or a word that is none of ours. */
enum reason reason_from_word(const char *word);

#endif
