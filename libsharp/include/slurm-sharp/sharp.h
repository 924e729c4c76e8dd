/*
 * libsharp: an application's view of its job's SHARP grant. Link with `pkg-config slurm-sharp`.
 *
 * No call exits, prints or raises a signal, and each ends within a deadline. A grant may be used
 * from one thread at a time.
 */
#ifndef SLURM_SHARP_SHARP_H
#define SLURM_SHARP_SHARP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHARP_EXPORT __attribute__((visibility("default")))

/* Later releases may add values. */
enum sharp_status {
    SHARP_OK = 0,
    SHARP_ERR_INVALID = -1,     /* an argument or a variable is wrong */
    SHARP_ERR_NO_MEMORY = -2,   /* out of memory */
    SHARP_ERR_NO_GRANT = -3,    /* the job did not ask, or was refused */
    SHARP_ERR_UNREACHABLE = -4, /* sharp_am, or every aggregation node, did not answer */
    SHARP_ERR_KEY = -5,         /* the key is wrong, or the grant has ended */
    SHARP_ERR_PROTOCOL = -6,    /* sharp_am's answer was not understood */
    SHARP_ERR_UNSUPPORTED = -7, /* the grant's driver carries no data */
    SHARP_ERR_NO_RESOURCE = -8, /* a node has no room for the group, or this host none */
    SHARP_ERR_TIMEOUT = -9,     /* other ranks did not come in time */
    SHARP_ERR_PEER = -10,       /* a rank has left or failed, or every rail is lost */
    SHARP_ERR_MISMATCH = -11,   /* the ranks' calls do not agree */
};

/* The caller's; a failing call writes one line into it. NULL may be passed for none. */
struct sharp_error {
    char message[1024];
};

enum sharp_tree_type {
    SHARP_TREE_STREAMING = 1,
    SHARP_TREE_LOW_LATENCY = 2,
};

/* The library owns these two, and later releases may add members at their ends. */
struct sharp_grant_info {
    const char *id, *cluster, *job;
    const char *driver; /* what stands behind the grant, such as "advisory" */
    const char *host;   /* the node that this process was taken to run on */
    enum sharp_tree_type type;
    unsigned host_count, rail_count, group_count;
    unsigned tree_count; /* of the whole job */
    int is_spare;        /* this node is in no tree until another is lost */
};

struct sharp_tree_info {
    unsigned id;
    unsigned rail, group; /* each counted from 0 */
    unsigned member_count, switch_count;
    uint64_t root_guid;
    /* This node's port, as "mlx5_0:1"; NULL and 0 if the tree is another group's. */
    const char *hca;
    uint64_t port_guid;
};

/* Zero it and set `size`. A member left at zero is taken from the variable named. */
struct sharp_options {
    size_t size;         /* sizeof(struct sharp_options) */
    const char *address; /* SHARP_AM_ADDRESS */
    const char *grant;   /* SHARP_GRANT_ID */
    const char *key;     /* SHARP_GRANT_KEY */
    const char *host;    /* SLURMD_NODENAME, else the host name */
    unsigned timeout_ms; /* SHARP_TIMEOUT_MS, else 10,000; a restart of sharp_am is sat out */
};

struct sharp_grant;

/*
 * Finds sharp_am, proves that this process has the job key, and reads the job's trees. The options
 * may be NULL. On success the caller ends *grant with sharp_grant_close; on failure it is NULL.
 */
SHARP_EXPORT enum sharp_status sharp_grant_open(const struct sharp_options *options,
                                                struct sharp_grant **grant,
                                                struct sharp_error *error);
/* Frees it, and leaves the job's grant as it is. NULL is allowed. */
SHARP_EXPORT void sharp_grant_close(struct sharp_grant *grant);

/* The results are valid until the grant is closed. Past the last tree, NULL. */
SHARP_EXPORT const struct sharp_grant_info *sharp_grant_info(const struct sharp_grant *grant);
SHARP_EXPORT const struct sharp_tree_info *sharp_grant_tree(const struct sharp_grant *grant,
                                                            unsigned index);

/* Both return static text. */
SHARP_EXPORT const char *sharp_status_text(enum sharp_status status);
SHARP_EXPORT const char *sharp_version(void);

#ifdef __cplusplus
}
#endif

#endif
