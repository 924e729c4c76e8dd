#include "cmd/whatif/report.h"

#include <string.h>
#include <sys/stat.h>

#include "common/buffer.h"
#include "common/whole_file.h"
#include "pages/pages.h"

enum {
    COPIED_WITH_ITS_FORM = 2 /* json-c then leaves the original's way of printing behind */
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<title>slurm-sharp replay</title>\n";

/* Only a '<' could end the element that holds the JSON, and JSON has it only within strings. */
static void append_json(struct buffer *page, const char *json)
{
    while (*json) {
        size_t length = strcspn(json, "<");
        buffer_append(page, json, length);
        json += length;
        if (*json == '<') {
            buffer_printf(page, "\\u003c");
            json++;
        }
    }
}

/*
 * A sum prints with four decimals, and rounding that again could miss the table's figure, so the
 * page gets every digit. The plots' points, which are in arrays, need no more. A seed goes as a
 * text, since a script's numbers end at 2^53.
 */
static int copy_exactly(json_object *from, json_object *parent, const char *key, size_t index,
                        json_object **to)
{
    if (key && json_object_is_type(from, json_type_double))
        *to = json_object_new_double(json_object_get_double(from));
    else if (key && !strcmp(key, "seed"))
        *to = json_object_new_string(json_object_get_string(from));
    else
        return json_c_shallow_copy_default(from, parent, key, index, to);
    return *to ? COPIED_WITH_ITS_FORM : -1;
}

static mode_t usual_mode(void)
{
    mode_t mask = umask(0);

    umask(mask);
    return 0666 & ~mask;
}

static int write_page(const char *path, const char *json, struct error *error)
{
    struct buffer page = {0};

    buffer_printf(&page, "%s<style>\n%s</style>\n</head>\n<body>\n%s", head, page_style_css.text,
                  page_report_html.text);
    buffer_printf(&page, "<script id=\"data\" type=\"application/json\">\n");
    append_json(&page, json);
    buffer_printf(&page, "\n</script>\n<script>\n%s%s</script>\n</body>\n</html>\n",
                  page_common_js.text, page_report_js.text);
    int result = page.failed ? fail_memory(error)
                             : whole_file_write(path, page.data, page.length, usual_mode(), error);
    buffer_free(&page);
    return result;
}

int report_write(const char *path, json_object *report, struct error *error)
{
    json_object *exact = NULL;
    bool copied = json_is_whole(report) && json_object_deep_copy(report, &exact, copy_exactly) == 0;
    const char *json = copied ? json_text(exact) : NULL;
    int result = json ? write_page(path, json, error) : fail_memory(error);

    json_object_put(exact);
    return result;
}
