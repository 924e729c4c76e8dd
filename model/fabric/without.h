/* What-if runs on a fabric that has lost some of its parts. */
#ifndef MODEL_FABRIC_WITHOUT_H
#define MODEL_FABRIC_WITHOUT_H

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

#endif
