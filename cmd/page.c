#include "cmd/page.h"

#include <string.h>
#include <sys/stat.h>

#include "cmd/shown.h"
#include "common/buffer.h"
#include "common/whole_file.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n";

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

static void compose(struct buffer *out, const struct page *page, const char *json)
{
    buffer_printf(out, "%s<title>%s</title>\n<style>\n%s", head, page->title, page_style_css.text);
    if (page->style)
        buffer_printf(out, "%s", page->style->text);
    buffer_printf(out, "</style>\n</head>\n<body>\n%s", page->body->text);
    buffer_printf(out, "<script id=\"data\" type=\"application/json\">\n");
    append_json(out, json);
    buffer_printf(out, "\n</script>\n<script>\n%s", page_common_js.text);
    for (size_t i = 0; i < PAGE_MAX_SCRIPTS && page->scripts[i]; i++)
        buffer_printf(out, "%s", page->scripts[i]->text);
    buffer_printf(out, "</script>\n</body>\n</html>\n");
}

int page_write(const char *path, const struct page *page, json_object *data, struct error *error)
{
    struct buffer out = {0};
    int result;

    if (shown_make_printable(data) < 0)
        return fail_memory(error);
    const char *json = json_text(data);
    if (!json)
        return fail_memory(error);
    compose(&out, page, json);
    if (out.failed)
        result = fail_memory(error);
    else
        result = whole_file_write(path, out.data, out.length, usual_mode(), error);
    buffer_free(&out);
    return result;
}
