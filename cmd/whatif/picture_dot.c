/* Trees for Graphviz. A switch that is in several trees has a node in each. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cmd/whatif/picture.h"

/* Graphviz reads a backslash as an escape even where an entity stands for it. */
static void print_label(const char *text)
{
    char part[1024]; /* it also limits the length of a quoted string */

    for (size_t length; *text; text += length) {
        length = *text == '\\' ? 1 : strcspn(text, "\\");
        if (length >= sizeof part)
            for (length = sizeof part - 1; length > 1 && (text[length] & 0xc0) == 0x80;)
                length--;
        snprintf(part, sizeof part, "%.*s", (int)length, text);
        if (*text == '\\')
            fputs("\\\\", stdout);
        else
            picture_print_text(part, SIZE_MAX);
        if (length > sizeof part / 2)
            fputs("\" + \"", stdout);
    }
}

static void print_members(json_object *members, size_t tree, size_t node)
{
    for (size_t i = 0; i < json_length(members); i++) {
        json_object *company = json_object_array_get_idx(members, i);
        printf("    t%zus%zum%zu [fillcolor=\"#f3f5f8\", label=\"", tree, node, i);
        print_label(json_get_text(company, "hosts", ""));
        printf("\\n");
        print_label(json_get_text(company, "hca", ""));
        printf("\"];\n    t%zus%zu -> t%zus%zum%zu [style=dashed];\n", tree, node, tree, node, i);
    }
}

static void print_tree(json_object *drawing, json_object *tree, size_t number)
{
    json_object *switches = json_get(tree, "switches", json_type_array);
    size_t last_at[PICTURE_MAX_DEPTH + 1] = {0};

    printf("  subgraph cluster_%zu {\n    label=\"%s\";\n", number,
           picture_tree_title(drawing, tree));
    for (size_t i = 0; i < json_length(switches); i++) {
        json_object *node = json_object_array_get_idx(switches, i);
        int depth = picture_depth(node);
        printf("    t%zus%zu [label=\"", number, i);
        print_label(json_get_text(node, "name", ""));
        printf("\\n");
        print_label(json_get_text(node, "guid", ""));
        printf("\"];\n");
        if (depth > 0)
            printf("    t%zus%zu -> t%zus%zu [label=\"%" PRId64 " - %" PRId64 "\"];\n", number,
                   last_at[depth - 1], number, i, json_get_int(node, "parent_port", 0),
                   json_get_int(node, "port", 0));
        last_at[depth] = i;
        print_members(json_get(node, "members", json_type_array), number, i);
    }
    printf("  }\n");
}

void picture_print_dot(json_object *drawing)
{
    json_object *trees = json_get(drawing, "trees", json_type_array);

    printf("digraph trees {\n  label=\"");
    print_label(json_get_text(drawing, "title", ""));
    printf("\\n");
    print_label(json_get_text(drawing, "note", ""));
    printf("\";\n  labelloc=t; rankdir=LR; fontname=\"sans-serif\";\n"
           "  node [shape=box, style=\"rounded,filled\", fillcolor=\"#b9d7f2\", "
           "fontname=\"sans-serif\"];\n"
           "  edge [arrowhead=none, fontname=\"sans-serif\", fontsize=10];\n");
    for (size_t i = 0; i < json_length(trees); i++)
        print_tree(drawing, json_object_array_get_idx(trees, i), i);
    printf("}\n");
}
