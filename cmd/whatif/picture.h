/* Pictures of a drawing_json, to which "title" and "note" have been added. They go to stdout. */
#ifndef CMD_WHATIF_PICTURE_H
#define CMD_WHATIF_PICTURE_H

#include "common/json.h"

enum {
    PICTURE_MAX_DEPTH = 64 /* as InfiniBand's hops; a switch below that is drawn at it */
};

void picture_print_svg(json_object *drawing);
void picture_print_dot(json_object *drawing);

/* What both have in common. */
static inline int picture_depth(json_object *node)
{
    int64_t depth = json_get_int(node, "depth", 0);

    return depth < 0 ? 0 : depth > PICTURE_MAX_DEPTH ? PICTURE_MAX_DEPTH : (int)depth;
}

/* As "Rail 0: streaming tree 5". The result lasts until the next call. */
const char *picture_tree_title(json_object *drawing, json_object *tree);
/*
 * Prints at most so many characters of the UTF-8, as XML and Graphviz read text, and then an
 * ellipsis if there are more. Characters that XML bars become '?'.
 */
void picture_print_text(const char *text, size_t most);

#endif
