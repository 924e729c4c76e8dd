/* The trees of one grant, written in GUIDs so that they outlive the fabric they were found in. */
#ifndef MODEL_ALLOC_PLACEMENT_H
#define MODEL_ALLOC_PLACEMENT_H

#include <stdint.h>

#include "common/json.h"
#include "common/strlist.h"
#include "common/words.h"

#define PLACEMENT_NO_HOST UINT32_MAX

enum {
    PLACEMENT_HCA_SIZE = 36,
    PLACEMENT_MAX_IDS = 1024, /* every tree's id is below this */
};

struct tree_member {
    uint64_t guid;        /* the adapter's port */
    uint64_t switch_guid; /* where it is cabled */
    uint32_t host;        /* index in placement.hosts; PLACEMENT_NO_HOST in a request by GUIDs */
    char hca[PLACEMENT_HCA_SIZE]; /* as "mlx5_0:1" */
};

struct tree_link {
    uint64_t child, parent;
    uint8_t child_port, parent_port;
};

struct tree {
    unsigned id;
    unsigned rail, group; /* each counted from 0 within the grant */
    uint64_t root;
    struct tree_member *members;
    uint32_t member_count;
    struct tree_link *links;
    uint32_t link_count;
};

struct placement {
    enum tree_type type;
    struct strlist hosts;   /* those still in the grant, spelt and ordered as in the request */
    struct strlist spares;  /* the job's other hosts, which are in no tree */
    unsigned rails, groups; /* as granted */
    unsigned host_rails;    /* the most rails that any of the hosts has */
    struct tree *trees;     /* by group, then by rail */
    uint32_t tree_count;
    /*
     * Empty unless NVLink domains have shaped the groups. Then each of `hosts` has an item: its
     * group by the job's groups=, and, if it is meant to be in no tree, a space and its adapters.
     */
    struct strlist nvlink_roles;
};

/* The trees as users see them: [{"type","id","rail","group","root","members","links"}]. */
json_object *placement_trees_json(const struct placement *placement);
/* Adds "group_hosts", a host list for each group, if there are several; and "spares", if any. */
void placement_put_groups(json_object *object, const struct placement *placement);
/*
 * The whole placement, for the state file: this form can be added to, but never changed. The result
 * is only for printing: its trees cannot be read without parsing that text.
 */
json_object *placement_to_json(const struct placement *placement);
/* Checks all that it reads. On failure the placement is left empty. */
int placement_from_json(json_object *json, struct placement *placement, struct error *error);
/* -1 when out of memory, and the copy is left empty. */
int placement_copy(struct placement *copy, const struct placement *placement);
void placement_free(struct placement *placement);

/* For a host that NVLink keeps out of all trees, its adapters on the granted rails. Else NULL. */
const char *placement_bystander_hcas(const struct placement *placement, uint32_t host);

/* Fails unless the links form one tree that reaches all the members. */
int tree_check_shape(const struct tree *tree, struct error *error);
void tree_free(struct tree *tree);

/* By the host's index in the placement. NULL if it is no member. */
const struct tree_member *tree_find_member(const struct tree *tree, uint32_t host);

#endif
