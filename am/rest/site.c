/* What is served outside the APIs: /metrics, and the status page's files, which hold no data. */
#include "am/report/metrics.h"
#include "am/report/views.h"
#include "am/rest/route.h"
#include "pages/pages.h"

#define SCRIPT_TYPE "text/javascript; charset=utf-8"

static enum status get_metrics(struct exchange *exchange)
{
    json_object *snapshot = report_telemetry(exchange->reporter);
    bool whole = json_is_whole(snapshot);

    if (whole)
        metrics_write(snapshot, &exchange->text);
    json_object_put(snapshot);
    exchange->text_type = METRICS_CONTENT_TYPE;
    return whole ? STATUS_OK : reject_for_memory(exchange);
}

static enum status send_file(struct exchange *exchange, const struct page_file *file,
                             const char *type)
{
    buffer_append(&exchange->text, file->text, file->length);
    exchange->text_type = type;
    return STATUS_OK;
}

static enum status get_page(struct exchange *exchange)
{
    /* Should a name ever be taken for markup, it could neither run nor send the token away. */
    evhttp_add_header(
        evhttp_request_get_output_headers(exchange->request), "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
    return send_file(exchange, &page_status_html, "text/html; charset=utf-8");
}

static enum status get_style(struct exchange *exchange)
{
    return send_file(exchange, &page_style_css, "text/css; charset=utf-8");
}

static enum status get_common_script(struct exchange *exchange)
{
    return send_file(exchange, &page_common_js, SCRIPT_TYPE);
}

static enum status get_map_script(struct exchange *exchange)
{
    return send_file(exchange, &page_map_js, SCRIPT_TYPE);
}

static enum status get_lists_script(struct exchange *exchange)
{
    return send_file(exchange, &page_lists_js, SCRIPT_TYPE);
}

static enum status get_status_script(struct exchange *exchange)
{
    return send_file(exchange, &page_status_js, SCRIPT_TYPE);
}

const struct route site_routes[] = {
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/metrics", get_metrics, NULL},
    {EVHTTP_REQ_GET, ROLE_NONE, "/", get_page, NULL},
    {EVHTTP_REQ_GET, ROLE_NONE, "/style.css", get_style, NULL},
    {EVHTTP_REQ_GET, ROLE_NONE, "/common.js", get_common_script, NULL},
    {EVHTTP_REQ_GET, ROLE_NONE, "/map.js", get_map_script, NULL},
    {EVHTTP_REQ_GET, ROLE_NONE, "/lists.js", get_lists_script, NULL},
    {EVHTTP_REQ_GET, ROLE_NONE, "/status.js", get_status_script, NULL},
    {0},
};
