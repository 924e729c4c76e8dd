/*
 * The resource model, written a second time in the plainest way. It calls nothing in model/alloc,
 * and takes only its data types from there. A broken rule fails the test.
 */
#ifndef TESTS_UNIT_ALLOC_CHECKER_H
#define TESTS_UNIT_ALLOC_CHECKER_H

#include "model/alloc/allocator.h"

enum {
    CHECKER_IDS = 1024,
    CHECKER_NO_TREE = 9999,
};

struct checker {
    const struct fabric *fabric;
    const struct settings *settings;
    struct checked_switch {
        int id_limit, stream_limit;
        int share, streams;
        signed char id_users[CHECKER_IDS];
    } * switches;
    int *cable_streams;
    struct checked_adapter {
        int jobs, streams;
    } * adapters;
};

void checker_init(struct checker *checker, const struct fabric *fabric,
                  const struct settings *settings);
void checker_free(struct checker *checker);

/* Checks and books the trees. Only a fresh grant is held to the height and the adapters' limit. */
void checker_add(struct checker *checker, const struct placement *placement, bool fresh);
void checker_remove(struct checker *checker, const struct placement *placement);
/* Checks that the trees are the ones asked for. */
void checker_match_request(const struct checker *checker, const struct placement *placement,
                           const struct alloc_request *request);
/* Whether the fabric has every part of the tree. */
bool checker_is_intact(const struct checker *checker, const struct tree *tree);
int checker_height(const struct tree *tree);
int checker_share(const struct checker *checker, enum tree_type type);

/* The oracle: plain breadth-first search, for every root and id. Each rule adds to the last. */
enum oracle_rules {
    ORACLE_CABLING,
    ORACLE_IDLE, /* switches need an aggregation node that can carry the type */
    ORACLE_SWITCHES,
    ORACLE_ALL,
};

struct members {
    uint32_t *adapters;
    uint32_t count;
};

/* The height of the lowest tree, or CHECKER_NO_TREE. */
int oracle_height(const struct checker *checker, struct members members, enum tree_type type,
                  enum oracle_rules rules);
/* Why there can be no tree in dynamic mode, from hca_limit on; or REASON_NONE. */
enum reason oracle_reason(const struct checker *checker, struct members members,
                          enum tree_type type);
/* The adapters of one group on one rail, where every host has the same rails. Caller frees. */
struct members oracle_members(const struct fabric *fabric, const struct alloc_request *request,
                              unsigned rail, unsigned group);
/* The caller frees them. */
struct members oracle_tree_members(const struct fabric *fabric, const struct tree *tree);

#endif
