/* An HTML file that carries its style, its data and its scripts, and loads nothing. */
#ifndef CMD_PAGE_H
#define CMD_PAGE_H

#include "common/json.h"
#include "pages/pages.h"

enum {
    PAGE_MAX_SCRIPTS = 4
};

/* Every page also gets style.css and common.js, before its own. */
struct page {
    const char *title;
    const struct page_file *style; /* optional */
    const struct page_file *body;
    const struct page_file *scripts[PAGE_MAX_SCRIPTS];
};

/*
 * Replaces the file. The scripts find the data in the element "data". Its texts are made
 * printable in place, so pass a copy if they are needed exactly afterwards.
 */
int page_write(const char *path, const struct page *page, json_object *data, struct error *error);

#endif
