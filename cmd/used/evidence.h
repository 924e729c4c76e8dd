/*
 * What a job's logs have shown so far. Its size depends on the job's hosts and processes, up to the
 * limits below, and not on the length of the logs. Lines past a limit count, but for no host.
 */
#ifndef CMD_USED_EVIDENCE_H
#define CMD_USED_EVIDENCE_H

#include <stdbool.h>
#include <stdint.h>

#include <uthash.h>

#include "common/strlist.h"

enum {
    EVIDENCE_MAX_HOSTS = 16384,
    EVIDENCE_MAX_PROCESSES = 131072,
    EVIDENCE_MAX_COMMUNICATORS = 65536,
    EVIDENCE_MAX_ADAPTERS = 32, /* of one host: each has a bit in a mask */
    EVIDENCE_RECENT = 4096,
    EVIDENCE_MAX_NAME = 64,
    EVIDENCE_MAX_QUOTE = 200,
};

/* A kind of line. Those that say the same in different releases are one sign. */
enum sign {
    SIGN_NONE,
    /* Collectives */
    SIGN_NCCL_CALL,
    SIGN_NCCL_CHOSE_SHARP,
    SIGN_NCCL_CHOSE_OTHER,
    SIGN_NCCL_CHOSE_NVLS, /* on a communicator that may be within one node */
    SIGN_PLUGIN_COLLECTIVE,
    SIGN_UCC_CHOSE_SHARP,
    SIGN_UCC_CHOSE_OTHER,
    /* Steps of the set-up */
    SIGN_NCCL_INFO,
    SIGN_NCCL_READY,
    SIGN_ONE_NODE,
    SIGN_ONE_DOMAIN, /* of NVLink, whose hosts NCCL counts as one node */
    SIGN_SEVERAL_NODES,
    SIGN_PLUGIN_LOADED,
    SIGN_COLLNET_ON,
    SIGN_ADAPTER_OPENED,
    SIGN_NCCL_CONNECTED,
    SIGN_UCC_CONNECTED,
    /* Failures */
    SIGN_JOB_REFUSED,
    SIGN_NO_RESOURCE,
    SIGN_NO_RESERVATION,
    SIGN_SM_PORT,
    SIGN_TREE_LOCKED,
    SIGN_GROUP_FAILED,
    SIGN_SPLIT_NOT_SHARED,
    SIGN_COLLNET_FAILED,
    SIGN_COLLECTIVE_FAILED,
    SIGN_NO_ALGORITHM,
    /* Reasons not to try */
    SIGN_COLLNET_OFF,
    SIGN_SHARP_DISABLED,
    SIGN_NO_PLUGIN,
    SIGN_OTHER_PLUGIN,
    SIGN_SOCKETS,
    SIGN_TOO_FEW_NODES,
    SIGN_TOO_MANY_GPUS,
    SIGN_UNEVEN_ADAPTERS,
    SIGN_ALGORITHM_FORCED,
    SIGN_UCC_SMALL_TEAM,
    SIGN_UCC_SHARED_NODE,
    SIGN_COUNT,
};

#define SIGN_BIT(sign) (UINT64_C(1) << (sign))

struct log_host {
    char name[EVIDENCE_MAX_NAME + 1];
    uint64_t signs;
    struct strlist adapters;
    uint32_t connected; /* those adapters that a communicator went on to use */
    UT_hash_handle hh;
};

struct log_process {
    struct log_process_key {
        struct log_host *host;
        uint64_t pid;
    } key;
    uint32_t opened; /* the host's adapters that it opened, for a set-up that may yet fail */
    uint32_t ready;  /* the same, once NCCL has finished that communicator either way */
    bool leads_one_node, leads_several_nodes; /* it is rank 0 of such a communicator */
    UT_hash_handle hh;
};

/* Zero it first. */
struct evidence {
    const char *file; /* the one being read; borrowed, and must outlive the evidence */
    struct sighting {
        uint64_t count;
        const char *file; /* of the first */
        char quote[EVIDENCE_MAX_QUOTE + 1];
    } signs[SIGN_COUNT];
    char nccl_version[16];
    struct log_host *hosts;
    struct log_process *processes;
    struct log_process *recent[EVIDENCE_RECENT]; /* by a cheap hash, to spare the tables */
    struct log_communicator *communicators;
    bool incomplete; /* a limit was reached, or memory ran out */
};

/* The process that a line's header names, if it has been seen before; else NULL. */
struct log_process *evidence_find_process(struct evidence *evidence, const char *name,
                                          size_t length, uint64_t pid);
/*
 * The same for a header that is new. Another writer's text may run into the front of the host's
 * name. If the caller knows that it has (`torn`), only a known host is accepted.
 */
struct log_process *evidence_add_process(struct evidence *evidence, const char *name, size_t length,
                                         uint64_t pid, bool torn);
/* Counts a line. The process may be NULL. */
void evidence_note(struct evidence *evidence, enum sign sign, struct log_process *process,
                   const char *text, size_t length);
void evidence_open_adapter(struct evidence *evidence, struct log_process *process,
                           const char *name);
/* Remembers whether the communicator at this address, of which it is rank 0, leaves the node. */
void evidence_lead(struct evidence *evidence, struct log_process *process, uint64_t address,
                   bool several_nodes);
/* 1 for several nodes, 0 for one, and -1 for a communicator that was not seen. */
int evidence_spans_nodes(const struct evidence *evidence, struct log_process *process,
                         uint64_t address);
void evidence_free(struct evidence *evidence);

#endif
