/* The files of this directory, compiled in. Each text ends with a NUL, which is not counted. */
#ifndef PAGES_PAGES_H
#define PAGES_PAGES_H

#include <stddef.h>

struct page_file {
    const char *text;
    size_t length;
};

extern const struct page_file page_style_css, page_common_js;
/* sharp_am's */
extern const struct page_file page_status_html, page_status_js, page_map_js, page_lists_js;
/* sharp_cmd's */
extern const struct page_file page_report_html, page_report_js;
extern const struct page_file page_worth_js, page_period_html, page_period_css, page_period_js;

#endif
