/*
 * Trees as SVG, one below another. The root is on the left and the hosts on the right, a row for
 * each leaf, so that the picture grows downwards and its text stays readable.
 */
#include <inttypes.h>
#include <stdio.h>

#include "cmd/whatif/picture.h"

/* In pixels, but for the letters. */
enum {
    MARGIN = 20,
    HEADER = 64,
    TREE_HEADER = 34,
    ROW = 32,
    BOX_HEIGHT = 24,
    SWITCH_WIDTH = 250,
    SWITCH_LETTERS = 31,
    COLUMN = SWITCH_WIDTH + 80,
    MEMBERS_WIDTH = 460,
    HOSTS_LETTERS = 40,
    HCA_LETTERS = 18,
    TITLE_LETTERS = 70,
};

static const char style[] =
    "text{font:12px monospace;fill:#18212e}.title{font:bold 17px sans-serif}"
    ".heading{font:bold 13px sans-serif}.note{font:12px sans-serif;fill:#5a6678}"
    ".port{font-size:10px;fill:#5a6678}.switch rect{fill:#b9d7f2}.root rect{fill:#1b4f9c}"
    ".root text{fill:#fff}.members rect{fill:#f3f5f8;stroke:#dde2ea}"
    "path{fill:none;stroke:#e2630b;stroke-width:1.5}.adapters{stroke:#9aa7b8;stroke-dasharray:3 3}";

struct pen {
    int top;                           /* of the next free row */
    int members_left;                  /* the same for all trees */
    int top_at[PICTURE_MAX_DEPTH + 1]; /* of the last switch at each depth */
};

static void print_element(const char *opening, const char *text, size_t most, const char *closing)
{
    fputs(opening, stdout);
    picture_print_text(text, most);
    fputs(closing, stdout);
}

static void open_box(const char *kind, int left, int top, int width)
{
    printf("<g class=\"%s\" transform=\"translate(%d %d)\"><rect width=\"%d\" height=\"%d\" "
           "rx=\"5\"/>",
           kind, left, top, width, BOX_HEIGHT);
}

static void print_line(const char *kind, int from_x, int from_top, int to_x, int to_top)
{
    printf("<path class=\"%s\" d=\"M%d %dh12V%dH%d\"/>\n", kind, from_x, from_top + BOX_HEIGHT / 2,
           to_top + BOX_HEIGHT / 2, to_x);
}

static void print_members(struct pen *pen, json_object *company, int from_x, int from_top)
{
    const char *hosts = json_get_text(company, "hosts", "");

    print_line("adapters", from_x, from_top, pen->members_left, pen->top);
    open_box("members", pen->members_left, pen->top, MEMBERS_WIDTH);
    print_element("<title>", hosts, SIZE_MAX, "</title>");
    print_element("<text x=\"8\" y=\"16\">", hosts, HOSTS_LETTERS, "</text>");
    printf("<text x=\"%d\" y=\"16\" text-anchor=\"end\">%" PRId64 " \u00d7 ", MEMBERS_WIDTH - 8,
           json_get_int(company, "count", 0));
    print_element("", json_get_text(company, "hca", ""), HCA_LETTERS, "</text></g>\n");
    pen->top += ROW;
}

/* A switch shares its row with its first members or, having none, with its first child. */
static void print_switch(struct pen *pen, json_object *node)
{
    json_object *members = json_get(node, "members", json_type_array);
    int depth = picture_depth(node), left = MARGIN + depth * COLUMN, top = pen->top;
    const char *name = json_get_text(node, "name", "");

    pen->top_at[depth] = top;
    if (depth > 0) {
        print_line("cable", left - COLUMN + SWITCH_WIDTH, pen->top_at[depth - 1], left, top);
        printf("<text class=\"port\" x=\"%d\" y=\"%d\" text-anchor=\"end\">%" PRId64
               " \u2013 %" PRId64 "</text>\n",
               left - 6, top + 8, json_get_int(node, "parent_port", 0),
               json_get_int(node, "port", 0));
    }
    open_box(depth ? "switch" : "switch root", left, top, SWITCH_WIDTH);
    print_element("<title>", name, SIZE_MAX, " ");
    print_element("", json_get_text(node, "guid", ""), SIZE_MAX, "</title>");
    print_element("<text x=\"8\" y=\"16\">", name, SWITCH_LETTERS, "</text></g>\n");
    for (size_t i = 0; i < json_length(members); i++)
        print_members(pen, json_object_array_get_idx(members, i), left + SWITCH_WIDTH, top);
}

static void measure(json_object *trees, int *height, int *deepest)
{
    for (size_t i = 0; i < json_length(trees); i++) {
        json_object *switches =
            json_get(json_object_array_get_idx(trees, i), "switches", json_type_array);
        *height += TREE_HEADER;
        for (size_t j = 0; j < json_length(switches); j++) {
            json_object *node = json_object_array_get_idx(switches, j);
            *height += ROW * (int)json_length(json_get(node, "members", json_type_array));
            *deepest = picture_depth(node) > *deepest ? picture_depth(node) : *deepest;
        }
    }
}

static void print_header(json_object *drawing, int width, int height)
{
    const char *title = json_get_text(drawing, "title", "");

    printf("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
           "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
           "viewBox=\"0 0 %d %d\">\n",
           width, height, width, height);
    print_element("<title>", title, SIZE_MAX, "</title>\n");
    printf("<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n", style);
    printf("<text class=\"title\" x=\"%d\" y=\"32\">", MARGIN);
    print_element("", title, TITLE_LETTERS, "</text>\n");
    printf("<text class=\"note\" x=\"%d\" y=\"52\">", MARGIN);
    print_element("", json_get_text(drawing, "note", ""), SIZE_MAX, "</text>\n");
}

void picture_print_svg(json_object *drawing)
{
    json_object *trees = json_get(drawing, "trees", json_type_array);
    int height = HEADER + MARGIN, deepest = 0;

    measure(trees, &height, &deepest);
    struct pen pen = {.top = HEADER, .members_left = MARGIN + deepest * COLUMN + SWITCH_WIDTH + 40};
    print_header(drawing, pen.members_left + MEMBERS_WIDTH + MARGIN, height);
    for (size_t i = 0; i < json_length(trees); i++) {
        json_object *tree = json_object_array_get_idx(trees, i);
        json_object *switches = json_get(tree, "switches", json_type_array);
        printf("<g class=\"tree\">\n<text class=\"heading\" x=\"%d\" y=\"%d\">%s</text>\n", MARGIN,
               pen.top + TREE_HEADER - 10, picture_tree_title(drawing, tree));
        pen.top += TREE_HEADER;
        for (size_t j = 0; j < json_length(switches); j++)
            print_switch(&pen, json_object_array_get_idx(switches, j));
        printf("</g>\n");
    }
    printf("</svg>\n");
}
