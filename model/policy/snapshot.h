/*
 * Writes and reads the snapshot: the copy of its fabric, rules and ledger that sharp_am sends to
 * the scheduler plugin.
 *
 * The large parts are packed little-endian numbers in base64, because building them as JSON would
 * stall the daemon's event loop. The readers validate all input. Any change to the layout needs a
 * new SNAPSHOT_FORMAT.
 */
#ifndef MODEL_POLICY_SNAPSHOT_H
#define MODEL_POLICY_SNAPSHOT_H

#include "common/buffer.h"
#include "model/policy/policy.h"

enum {
    SNAPSHOT_FORMAT = 4
};

/*
 * The snapshot_write functions return JSON that the caller owns. When they run out of memory, the
 * result is NULL or fails json_is_whole().
 */
json_object *snapshot_write_fabric(const struct fabric *fabric);
json_object *snapshot_write_rules(const struct policy *policy);

/*
 * Appends a holding to a packed list, which starts as a zeroed buffer. If `whole` is false, only
 * the serial number is written, for a reader that has the holding already.
 */
void snapshot_add_holding(struct buffer *list, const struct holding *holding, bool whole);
/* Encodes the list and frees it, also on failure. */
json_object *snapshot_write_holdings(struct buffer *list);

/*
 * Returns a fabric that the caller frees with fabric_free(). Returns NULL and sets the error if
 * the text is invalid or memory runs out.
 */
struct fabric *snapshot_read_fabric(const char *text, struct error *error);

/* The daemon's rules as read from a snapshot. Do not move it: `tenancy` points to `settings`. */
struct rules_copy {
    struct settings settings;
    struct tenancy tenancy;
    json_object *accounts; /* NULL if the daemon knows none */
};

/* Returns 0, or -1 with the error set. In both cases the caller must call rules_copy_free(). */
int snapshot_read_rules(json_object *json, struct rules_copy *rules, struct error *error);
void rules_copy_free(struct rules_copy *rules);

struct holding_copy {
    uint64_t serial;
    bool is_whole; /* if false, only the serial is set */
    struct holder holder;
    struct placement placement; /* without host names */
};

struct holding_copies {
    struct holding_copy *items;
    size_t count;
    unsigned char *bytes; /* the decoded list, which holds the strings of the holders */
};

/* Returns 0, or -1 with the error set. In both cases the caller must call holding_copies_free(). */
int snapshot_read_holdings(const char *text, struct holding_copies *copies, struct error *error);
void holding_copies_free(struct holding_copies *copies);

#endif
