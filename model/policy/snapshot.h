/*
 * The snapshot: the daemon's fabric, rules and ledger, as the scheduler plugin gets them.
 *
 * The large parts are packed little-endian numbers in base64, since as JSON they would hold up the
 * daemon's loop. The readers trust nothing in them. A new layout needs a new SNAPSHOT_FORMAT.
 */
#ifndef MODEL_POLICY_SNAPSHOT_H
#define MODEL_POLICY_SNAPSHOT_H

#include "common/buffer.h"
#include "model/policy/policy.h"

enum {
    SNAPSHOT_FORMAT = 2
};

/* These give JSON that the caller owns; without memory it is NULL or spoilt. */
json_object *snapshot_write_fabric(const struct fabric *fabric);
json_object *snapshot_write_rules(const struct policy *policy);
/* Adds a holding to a list of them. Without `whole`, only its serial, for a reader that has it. */
void snapshot_add_holding(struct buffer *list, const struct holding *holding, bool whole);
/* Frees the list. */
json_object *snapshot_write_holdings(struct buffer *list);

/* NULL on failure. */
struct fabric *snapshot_read_fabric(const char *text, struct error *error);

struct rules_copy {
    struct settings settings;
    struct tenancy tenancy; /* points to those settings */
    json_object *accounts;
};

/* Call rules_copy_free either way. */
int snapshot_read_rules(json_object *json, struct rules_copy *rules, struct error *error);
void rules_copy_free(struct rules_copy *rules);

struct holding_copies {
    struct holding_copy {
        uint64_t serial;
        bool is_whole;
        struct holder holder;
        struct placement placement; /* without host names */
    } * items;
    size_t count;
    unsigned char *bytes; /* which the holders point into */
};

/* Call holding_copies_free either way. */
int snapshot_read_holdings(const char *text, struct holding_copies *copies, struct error *error);
void holding_copies_free(struct holding_copies *copies);

#endif
