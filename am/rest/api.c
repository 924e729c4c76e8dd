/* /api/v1: the reports of sharp_cmd, and changes to tenants. */
#include "am/core/core.h"
#include "am/report/request.h"
#include "am/report/views.h"
#include "am/rest/route.h"
#include "common/health.h"
#include "common/number.h"
#include "model/policy/accounts.h"

static enum status get_status(struct exchange *exchange)
{
    json_object *findings = json_object_new_array();

    /* A token sees all jobs and hosts, but is not told which secrets lie open on this host. */
    exchange->reply = report_status(exchange->reporter, true);
    if (exchange->reply)
        json_object_object_del(exchange->reply, "exposed_files");
    health_check_watchers(findings, exchange->reply);
    health_check(findings, exchange->reply);
    json_put(exchange->reply, "findings", findings);
    return STATUS_OK;
}

static enum status get_telemetry(struct exchange *exchange)
{
    exchange->reply = report_telemetry(exchange->reporter);
    return STATUS_OK;
}

static enum status get_slurm_limits(struct exchange *exchange)
{
    json_object *accounts = core_policy(exchange->core)->accounts;

    if (!accounts) {
        exchange->reply = json_object_new_object();
        return STATUS_OK;
    }
    exchange->reply = accounts_rules(accounts);
    if (!json_is_whole(exchange->reply))
        return STATUS_OK;
    json_object_object_foreach(exchange->reply, cluster, rules) {
        (void)cluster;
        json_object_object_del(rules, "parents");
    }
    return STATUS_OK;
}

static enum status get_history(struct exchange *exchange)
{
    static const char *const numbers[] = {"last", "since", "until"};
    json_object *query = exchange->target.query;
    int64_t number;

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (number_parse(json_get_text(query, numbers[i], ""), INT64_MIN, INT64_MAX, &number))
            json_put_int(query, numbers[i], number);
    return answer_with_view(exchange, view_history, query);
}

static enum status get_refusals(struct exchange *exchange)
{
    json_put_text(exchange->target.query, "event", "denied");
    return get_history(exchange);
}

const char *api_query_keys(const struct route *route)
{
    return route->handle == get_history || route->handle == get_refusals
               ? "job, event, tenant, user, search, since, until, last"
               : NULL;
}

static enum status patch_tenant(struct exchange *exchange)
{
    if (core_set_tenant(exchange->core, exchange->captures[0], exchange->body, &exchange->error) <
        0)
        return STATUS_BAD_REQUEST;
    return answer_with_view(exchange, view_tenants, NULL);
}

static enum status post_dry_run(struct exchange *exchange)
{
    const char *hosts;

    if (request_require_text(exchange->body, "hosts", PROTOCOL_MAX_REQUEST, &hosts,
                             &exchange->error) < 0)
        return STATUS_BAD_REQUEST;
    json_object_object_foreach(exchange->body, key, value) {
        (void)value;
        if (strcmp(key, "hosts") && strcmp(key, "words") && strcmp(key, "tenant"))
            return reject(exchange, STATUS_BAD_REQUEST,
                          "\"%.60s\" is none of hosts, words and tenant", key);
    }
    exchange->why = json_object_get(exchange->body);
    return STATUS_OK;
}

const struct route api_routes[] = {
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/status", get_status, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/jobs", NULL, view_jobs},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/trees", NULL, view_trees},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/tenants", NULL, view_tenants},
    {EVHTTP_REQ_PATCH, ROLE_ADMIN, "/tenants", patch_tenant, NULL},
    {EVHTTP_REQ_PATCH, ROLE_ADMIN, "/tenants/{tenant}", patch_tenant, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/slurm-limits", get_slurm_limits, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/reservations", NULL, view_reservations},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/fabric", NULL, view_fabric},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/switches", NULL, view_switches},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/telemetry", get_telemetry, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/usage", NULL, view_usage},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/history", get_history, NULL},
    {EVHTTP_REQ_GET, ROLE_READ_ONLY, "/refusals", get_refusals, NULL},
    {EVHTTP_REQ_POST, ROLE_READ_ONLY, "/dry-run", post_dry_run, NULL},
    {0},
};
