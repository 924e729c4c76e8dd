#include "cmd/whatif/picture.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *picture_tree_title(json_object *drawing, json_object *tree)
{
    static char title[128];
    char group[40] = "";

    if (json_get_int(drawing, "groups", 1) > 1)
        snprintf(group, sizeof group, ", group %" PRId64, json_get_int(tree, "group", 0));
    snprintf(title, sizeof title, "Rail %" PRId64 "%s: %s tree %" PRId64,
             json_get_int(tree, "rail", 0), group,
             json_has_text(drawing, "type", "sat") ? "streaming" : "low-latency",
             json_get_int(tree, "id", 0));
    return title;
}

void picture_print_text(const char *text, size_t most)
{
    for (const char *at = text; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if ((byte & 0xc0) != 0x80 && most-- == 0) {
            fputs("\u2026", stdout);
            return;
        }
        if (!strncmp(at, "\xef\xbf\xbe", 3) || !strncmp(at, "\xef\xbf\xbf", 3)) {
            putchar('?');
            at += 2;
        } else if (strchr("<>&\"'\\", byte)) {
            printf("&#%u;", byte);
        } else {
            putchar(byte < ' ' || byte == 0x7f ? '?' : byte);
        }
    }
}
