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
    EVIDENCE_MAX_PROGRAMS = 16384,
    EVIDENCE_MAX_COMMUNICATORS = 262144,
    EVIDENCE_MAX_ADAPTERS = 32, /* of one host: each has a bit in a mask */
    EVIDENCE_MAX_SIZES = 256,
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
    SIGN_VARIABLES_LOGGED, /* NCCL_DEBUG_SUBSYS has ENV */
    SIGN_ONE_RANK,
    SIGN_SEVERAL_RANKS,
    SIGN_ONE_NODE,
    SIGN_ONE_DOMAIN, /* of NVLink, whose hosts NCCL counts as one node */
    SIGN_SEVERAL_NODES,
    SIGN_INFINIBAND,
    SIGN_PLUGIN_LOADED,
    SIGN_COLLNET_ON,
    SIGN_SPLITS_SHARE,
    SIGN_ASKED,
    SIGN_ADAPTER_OPENED,
    SIGN_CHANNEL_MADE,   /* by one rank: another may yet fail */
    SIGN_GROUP_MADE,     /* by libsharp: its user may yet give it up */
    SIGN_SETUP_OVER,     /* either way */
    SIGN_SETUP_FINISHED, /* by a rank that would have logged a failure on its host */
    SIGN_SETUP_UNPROVEN, /* by one that would not */
    SIGN_SETUP_CUT,
    SIGN_SPLIT_SILENT,   /* it has SHARP only if splits share */
    SIGN_RUN_WITHOUT,    /* one program crossed nodes, and never had SHARP */
    SIGN_RUN_NOT_CHOSEN, /* one had it, and all its collectives went another way */
    SIGN_NCCL_CONNECTED,
    SIGN_UCC_CONNECTED,
    /* Failures */
    SIGN_JOB_REFUSED,
    SIGN_NO_MANAGER,
    SIGN_NO_DAEMON,
    SIGN_UNKNOWN_PORT,
    SIGN_NO_RESOURCE,
    SIGN_NO_RESERVATION,
    SIGN_SM_PORT,
    SIGN_NO_GRANT,
    SIGN_NOT_IN_TREES,
    SIGN_ACROSS_GROUPS,
    SIGN_TREE_LOCKED,
    SIGN_GROUP_FAILED,
    SIGN_SPLIT_NOT_SHARED,
    SIGN_SPLIT_WITHOUT,
    SIGN_COLLNET_FAILED,
    SIGN_COLLECTIVE_FAILED,
    SIGN_NO_ALGORITHM,
    /* Reasons not to try */
    SIGN_COLLNET_OFF,
    SIGN_SHARP_DISABLED,
    SIGN_NO_PLUGIN,
    SIGN_OTHER_PLUGIN,
    SIGN_SOCKETS,
    SIGN_ROCE,
    SIGN_OTHER_NETWORK,
    SIGN_TOO_FEW_NODES,
    SIGN_TOO_MANY_GPUS,
    SIGN_UNEVEN_ADAPTERS,
    SIGN_ALGORITHM_FORCED,
    SIGN_UCC_SMALL_TEAM,
    SIGN_UCC_SHARED_NODE,
    SIGN_COUNT,
};

#define SIGN_BIT(sign) (UINT64_C(1) << (sign))
_Static_assert(SIGN_COUNT <= 64, "each sign has a bit");

/* A rank asked for SHARP on an adapter, and got none. */
#define SIGNS_REFUSED                                                                              \
    (SIGN_BIT(SIGN_JOB_REFUSED) | SIGN_BIT(SIGN_NO_GRANT) | SIGN_BIT(SIGN_NOT_IN_TREES) |          \
     SIGN_BIT(SIGN_ACROSS_GROUPS) | SIGN_BIT(SIGN_TREE_LOCKED) | SIGN_BIT(SIGN_GROUP_FAILED))
/* The plugin declines in these two ways, and NCCL then reports a failure. */
#define SIGNS_DECLINED (SIGN_BIT(SIGN_SHARP_DISABLED) | SIGN_BIT(SIGN_TOO_FEW_NODES))

/* An adapter's number is its place in `adapters`, from 1. Number 0 is any that was not named. */
struct log_host {
    char name[EVIDENCE_MAX_NAME + 1];
    bool is_fragment;
    uint64_t signs;
    struct strlist adapters;
    uint32_t connected; /* those adapters that a communicator went on to use */
    uint32_t unproven;  /* those that were opened, with no word of what came of it */
    uint8_t refusals[1 + EVIDENCE_MAX_ADAPTERS]; /* a sign, by the adapter's number */
    UT_hash_handle hh;
};

struct log_program {
    uint64_t id;    /* the commId of its first communicator across nodes */
    uint64_t signs; /* of all its processes */
    const char *file;
    char quote[EVIDENCE_MAX_QUOTE + 1]; /* the line that first gave the id */
    UT_hash_handle hh;
};

struct log_process {
    struct log_process_key {
        struct log_host *host;
        uint64_t pid;
    } key;
    uint64_t signs;
    struct log_program *program; /* NULL until it has a communicator across nodes */
    struct log_rank *ranks;
    uint8_t adapter_of_device[EVIDENCE_MAX_ADAPTERS]; /* from the plugin's number to the host's */
    bool leads_one_node, leads_several_nodes;         /* it is rank 0 of such a communicator */
    UT_hash_handle hh;
};

/* As one process sees it. */
struct log_communicator {
    struct log_communicator_key {
        struct log_process *process;
        uint64_t address;
    } key;
    uint64_t nodes;
    bool has_sharp;
    bool connected_at_once; /* and not when a collective first needed it */
    UT_hash_handle hh;
};

/* One GPU of a process, and the communicator that it is making. */
struct log_rank {
    struct log_process *process;
    unsigned gpu;
    struct log_setup {
        struct log_communicator *communicator; /* NULL before NCCL 2.20 */
        uint8_t adapter;                       /* the number of the one that it asked on */
        uint32_t opened;
        uint64_t channels;
        bool hears_no_failure; /* it is not its host's first rank */
        bool tried, waiting, failed, connected;
    } setup;
    struct log_rank *next;
};

/* How many all-reduces of one size NCCL gave to SHARP, and how many it did not. */
struct size_choice {
    uint64_t bytes, sharp, other;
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
    struct log_program *programs;
    size_t rank_count;
    struct size_choice sizes[EVIDENCE_MAX_SIZES]; /* the first that were seen, smallest first */
    size_t size_count;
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
/*
 * A tear may also take the front off a name, and leave "pu01" of "gpu01". Call this after the last
 * log, to forget what such hosts seemed to do. Their lines still count.
 */
void evidence_drop_fragments(struct evidence *evidence);
/* Counts a line. The process may be NULL. */
void evidence_note(struct evidence *evidence, enum sign sign, struct log_process *process,
                   const char *text, size_t length);
void evidence_note_size(struct evidence *evidence, uint64_t bytes, bool on_sharp);
/* The number of the host's adapter, which is added if it is new; 0 at a limit. */
uint8_t evidence_adapter(struct evidence *evidence, struct log_host *host, const char *name);
/* Replaces any that the process had at that address. NULL at a limit. */
struct log_communicator *evidence_add_communicator(struct evidence *evidence,
                                                   struct log_process *process, uint64_t address,
                                                   uint64_t nodes);
/* NULL for one that was not seen. */
struct log_communicator *evidence_find_communicator(const struct evidence *evidence,
                                                    struct log_process *process, uint64_t address);
/* Whether the logs name a release of NCCL, and it is older than this one. */
bool evidence_nccl_before(const struct evidence *evidence, const char *release);
void evidence_free(struct evidence *evidence);

#endif
