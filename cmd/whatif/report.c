#include "cmd/whatif/report.h"

#include <string.h>
#include <sys/stat.h>

#include "common/buffer.h"
#include "common/whole_file.h"
#include "pages/pages.h"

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

static mode_t usual_mode(void)
{
    mode_t mask = umask(0);

    umask(mask);
    return 0666 & ~mask;
}

int report_write(const char *path, json_object *report, struct error *error)
{
    const char *json = json_text(report);
    struct buffer page = {0};

    if (!json)
        return fail_memory(error);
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
