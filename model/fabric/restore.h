/* What-if runs on a fabric whose missing cables are back. */
#ifndef MODEL_FABRIC_RESTORE_H
#define MODEL_FABRIC_RESTORE_H

#include "model/fabric/fabric.h"

/*
 * Makes the repairs of repairs.h that can be modelled, in a fabric that nothing uses yet. An
 * adapter that comes back gets a made-up GUID, so pass `needs_guids` if real ones matter.
 *
 * Returns that list, which the caller owns. Each entry has gained "modelled" and, where that is
 * false, "why". It is NULL when out of memory, and the fabric is then good only for fabric_free.
 */
json_object *fabric_restore(struct fabric *fabric, bool needs_guids);

#endif
