/*
 * A drain keeps new trees off a switch, a cable or an adapter. It goes by GUID, so it outlasts the
 * part's absence from the fabric. Drains are stored and sent as JSON; docs/protocol.md has the
 * form.
 */
#ifndef MODEL_ALLOC_DRAIN_H
#define MODEL_ALLOC_DRAIN_H

#include "model/alloc/placement.h"
#include "model/fabric/without.h"

enum {
    DRAIN_MAX_REASON = 200
};

struct drain {
    struct place place;
    char reason[DRAIN_MAX_REASON + 1];
};

/* "switch", "cable", "adapter" or "fabric". */
const char *place_kind_word(enum place_kind kind);
/* Adds the drain's members to the object, as json_put does. */
void drain_put_json(json_object *object, const struct drain *drain);
/* Checks all that it reads. */
int drain_from_json(json_object *object, struct drain *drain, struct error *error);
/* Whether one of the trees runs over the place. */
bool placement_uses(const struct placement *placement, const struct fabric *fabric,
                    const struct place *place);

#endif
