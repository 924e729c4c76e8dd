/* Places in a fabric as people name them, and what-if runs on a fabric that has lost some. */
#ifndef MODEL_FABRIC_WITHOUT_H
#define MODEL_FABRIC_WITHOUT_H

#include "common/remedy.h"
#include "model/fabric/fabric.h"

/*
 * Takes switches and cables out of a fabric that nothing uses yet, as if they had never been read.
 * An adapter goes with its cable, and a host with its last adapter. A place is one of:
 *
 *     spine1               a switch, by name or GUID; leaf1 also names "MF0;leaf1:MQM9700/U1"
 *     leaf2:4              the cable on that port
 *     leaf2:4-spine1:2     the same, as the log writes it
 *     n3/mlx5_1            an adapter's cable
 *
 * Fails if a place names nothing, or several switches. The fabric is then good only for
 * fabric_free.
 */
int fabric_remove_places(struct fabric *fabric, const char *const *places, size_t count,
                         struct error *error);

enum {
    PLACE_NAME_SIZE = 128,
    PLACE_MAX_MATCHES = 8,
};

/* A part, by what stays the same from one fabric to the next. */
struct place {
    enum place_kind {
        PLACE_ADAPTER,
        PLACE_SWITCH,
        PLACE_CABLE,
        PLACE_FABRIC, /* all of it, for a drain; its GUID is 0 */
    } kind;
    uint64_t guid;              /* of the adapter's port, or of the switch */
    uint8_t port;               /* for a cable: the switch's */
    char name[PLACE_NAME_SIZE]; /* as it was when the part was found */
    char peer[PLACE_NAME_SIZE]; /* the same for a cable's other end */
};

/* Where a place is in one fabric. */
struct place_index {
    uint32_t switch_index;        /* FABRIC_NONE for an adapter */
    const struct fabric_end *end; /* for a cable between switches; else NULL */
    uint32_t adapter;             /* for an adapter or its cable; else FABRIC_NONE */
};

/*
 * Finds a place that is named as above, or an adapter's port by its GUID. Returns how many parts
 * that is, since an adapter may have several ports, or -1.
 */
int fabric_find_places(const struct fabric *fabric, const char *text,
                       struct place places[PLACE_MAX_MATCHES], struct error *error);
/* False if the fabric lacks the part. */
bool place_locate(const struct fabric *fabric, const struct place *place, struct place_index *at);
/* Whether the fabric has both, and they are one part: a cable can be named by either end. */
bool places_are_one(const struct fabric *fabric, const struct place *a, const struct place *b);
/* Gives the place the names that the fabric has for it now. False if the fabric lacks the part. */
bool place_rename(const struct fabric *fabric, struct place *place);
/* Whether the text is a name or the GUID that the place had when it was found. */
bool place_goes_by(const struct place *place, const char *text);

#endif
