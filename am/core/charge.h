/*
 * A charge is one line of the accounts: a stretch of time in which a run held the same trees or
 * waited for some, or its refusal. Charges are stored, but never restored: only reports read them.
 */
#ifndef AM_CORE_CHARGE_H
#define AM_CORE_CHARGE_H

#include "common/json.h"

/*
 * The kind of the rows that a commit has for charges. A row's name is the id in 16 hexadecimal
 * digits. With one of these endings, it only adds evidence to the charge that was stored before.
 */
#define CHARGE_ROW_KIND "charge"
#define CHARGE_USED_ENDING "+used"
#define CHARGE_UNUSED_ENDING "+unused"

#define DAY_MS INT64_C(86400000)
/* Any 13 months fit into this. */
#define CHARGES_KEPT_MS (400 * DAY_MS)

enum {
    CHARGE_NAME_SIZE = 32,
    /* An id is the millisecond at which its charge began, followed by this many bits. */
    CHARGE_SERIAL_BITS = 20,
    /* The highest of those bits is set only in the ids of daily sums. */
    CHARGE_FOLDED_BIT = 1 << (CHARGE_SERIAL_BITS - 1),
};

/* The numbers are stored. */
enum charge_type {
    CHARGE_HELD = 0,    /* the amount is trees, and the count grants */
    CHARGE_WAITED = 1,  /* the amount is nodes, which the job held meanwhile */
    CHARGE_PENDING = 2, /* the amount is nodes, which the job had asked Slurm for */
    CHARGE_REFUSED = 3, /* the count is refusals */
    CHARGE_TYPE_COUNT
};

/* Stronger evidence replaces weaker. The numbers are stored. */
enum evidence {
    EVIDENCE_NONE = 0,
    EVIDENCE_UNUSED = 1,
    EVIDENCE_USED = 2,
};

/* The texts are borrowed, and never NULL. */
struct charge {
    int64_t id;
    enum charge_type type;
    bool observed;
    /* It is the sum of a day's charges. Its amount is then already multiplied by their times. */
    bool is_folded;
    int64_t uid, since_ms, until_ms, amount;
    int64_t count, used, unused; /* these belong to the moment since_ms */
    const char *cluster, *tenant, *user, *reason, *at_switch;
    /* Reports do not need the rest. */
    int64_t restart;
    const char *job, *trees;
};

/* Returns -1, with the error set, to stop a scan. The charge lives only for the call. */
typedef int (*charge_fn)(void *context, const struct charge *charge, struct error *error);

/* Which charges a scan is for. It may give others too. */
struct charge_scan {
    int64_t since_ms, until_ms;
    bool needs_details;
    charge_fn each;
    void *context;
};

/* The lowest id of a charge that begins at that time. */
int64_t charge_first_id(int64_t ms);
void charge_format_name(int64_t id, enum evidence evidence, char name[CHARGE_NAME_SIZE]);
/* False if it is no such name. The evidence is EVIDENCE_NONE for the charge's own row. */
bool charge_parse_name(const char *name, int64_t *id, enum evidence *evidence);
void charge_add_evidence(struct charge *charge, enum evidence evidence);
/* The amount times the milliseconds of the charge that lie in that period. */
int64_t charge_share(const struct charge *charge, int64_t since_ms, int64_t until_ms);

/* Adds all members but the id, as json_put does. */
void charge_put_json(json_object *object, const struct charge *charge);
/* The charge borrows its texts from the object. Its id is 0. */
int charge_read_json(json_object *object, struct charge *charge, struct error *error);

#endif
