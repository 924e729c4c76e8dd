/* A grant's trees with the names of their parts: all that a picture of them needs. */
#ifndef MODEL_ALLOC_DRAWING_H
#define MODEL_ALLOC_DRAWING_H

#include "model/alloc/placement.h"
#include "model/fabric/fabric.h"

/*
 * {"type","trees":[{"id","rail","group","height","switches":[SWITCH]}]}, where a SWITCH is
 * {"guid","name","depth","port","parent_port","members":[{"hca","hosts","count"}]}. The root comes
 * first and has no ports, and each switch is followed by all that lies below it.
 * The caller owns it; without memory it is NULL or spoilt.
 */
json_object *drawing_json(const struct fabric *fabric, const struct placement *placement);

/* The most cables between a member's switch and the root; -1 when out of memory. */
int tree_height(const struct tree *tree);

#endif
