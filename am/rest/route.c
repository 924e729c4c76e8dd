#include "am/rest/route.h"

#include <event2/buffer.h>

#include "am/rest/guesses.h"
#include "common/log.h"

static const struct mount {
    const char *prefix;
    const struct route *routes;
    bool stands_in_for_ufm;
} mounts[] = {
    {"/api/v1", api_routes, false},        {"/ufmRest", ufm_reservation_routes, true},
    {"/ufmRest", ufm_pkey_routes, true},   {"/ufmRestV3", ufm_reservation_routes, true},
    {"/ufmRestV3", ufm_pkey_routes, true}, {"", site_routes, false},
};

static const struct {
    enum evhttp_cmd_type type;
    const char *word;
} methods[] = {
    {EVHTTP_REQ_GET, "GET"},     {EVHTTP_REQ_POST, "POST"},     {EVHTTP_REQ_PUT, "PUT"},
    {EVHTTP_REQ_PATCH, "PATCH"}, {EVHTTP_REQ_DELETE, "DELETE"},
};

struct match {
    const struct mount *mount;
    const struct route *route; /* NULL if the path has none for this method */
    unsigned methods;          /* else those that it has */
};

static struct match find_route(struct exchange *exchange)
{
    enum evhttp_cmd_type method = evhttp_request_get_command(exchange->request);
    unsigned others = 0;

    for (const struct mount *mount = mounts; mount < mounts + COUNT_OF(mounts); mount++) {
        for (const struct route *route = mount->routes; route->pattern; route++) {
            const char *captures[TARGET_MAX_CAPTURES] = {0};
            if (!target_matches(&exchange->target, mount->prefix, route->pattern, captures))
                continue;
            memcpy(exchange->captures, captures, sizeof captures);
            if (route->method == method)
                return (struct match){mount, route, 0};
            others |= route->method;
        }
    }
    return (struct match){NULL, NULL, others};
}

static const char *list_methods(unsigned set, char text[40])
{
    *text = '\0';
    for (size_t i = 0, used = 0; i < COUNT_OF(methods); i++)
        if (set & methods[i].type)
            used +=
                (size_t)snprintf(text + used, 40 - used, "%s%s", used ? ", " : "", methods[i].word);
    return text;
}

static void add_header(struct exchange *exchange, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(exchange->request), name, value);
}

static enum status reject_route(struct exchange *exchange, unsigned allowed)
{
    char text[40];

    if (!allowed)
        return reject(exchange, STATUS_NOT_FOUND, "there is no such route");
    add_header(exchange, "Allow", list_methods(allowed, text));
    return reject(exchange, STATUS_BAD_METHOD, "this route takes %s", text);
}

static enum status reject_stranger(struct exchange *exchange)
{
    char seconds[12];

    if (exchange->has_guessed_enough) {
        snprintf(seconds, sizeof seconds, "%d", GUESS_INTERVAL_S);
        add_header(exchange, "Retry-After", seconds);
        return reject(exchange, STATUS_TOO_MANY,
                      "too many unknown tokens came from this address; try again in %s s", seconds);
    }
    add_header(exchange, "WWW-Authenticate", "Bearer realm=\"sharp_am\"");
    add_header(exchange, "WWW-Authenticate", "Basic realm=\"sharp_am\"");
    return reject(exchange, STATUS_UNAUTHORIZED, "the Authorization header has no known token");
}

static int read_body(struct exchange *exchange)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(exchange->request);
    size_t length = evbuffer_get_length(input);
    const char *bytes = length ? (const char *)evbuffer_pullup(input, -1) : "";

    if (!bytes)
        return fail_memory(&exchange->error);
    if (!length)
        return fail(&exchange->error, "the body must be a JSON object in UTF-8");
    if (!(exchange->body = json_parse_object(bytes, length, &exchange->error)))
        return fail(&exchange->error, "the body is %s", exchange->error.text);
    return 0;
}

enum status answer_with_view(struct exchange *exchange, view_fn *view, json_object *request)
{
    const struct viewer viewer = {.core = exchange->core, .sees_all = true};

    exchange->reply = view(&viewer, request, &exchange->error);
    return exchange->reply ? STATUS_OK : STATUS_BAD_REQUEST;
}

/* A misspelt key would give an answer to another question than the one that was meant. */
static int check_query(struct exchange *exchange, const char *keys)
{
    json_object_object_foreach(exchange->target.query, key, value) {
        (void)value;
        if (!keys)
            return fail(&exchange->error, "this route takes no query, and so no \"%.60s\"", key);
        if (!comma_list_contains(keys, key) || strpbrk(key, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
            return fail(&exchange->error, "the query key \"%.60s\" is none of %s", key, keys);
    }
    return 0;
}

static enum status run_route(struct exchange *exchange, struct match match)
{
    const struct route *route = match.route;
    bool changes = route->role == ROLE_ADMIN;

    if (!exchange->core && match.mount->routes != site_routes)
        return reject(exchange, STATUS_UNAVAILABLE, "this sharp_am stands by; ask the active one");
    if (match.mount->routes == api_routes && check_query(exchange, api_query_keys(route)) < 0)
        return STATUS_BAD_REQUEST;
    if (changes && match.mount->stands_in_for_ufm &&
        core_settings(exchange->core)->driver == DRIVER_UFM)
        return reject(exchange, STATUS_FORBIDDEN,
                      "under driver ufm this route is read-only: make the change in UFM");
    if (changes && !core_is_saving(exchange->core))
        return reject(exchange, STATUS_UNAVAILABLE,
                      "nothing was changed, since the state cannot be saved; see the log");
    if (route->method & (EVHTTP_REQ_POST | EVHTTP_REQ_PUT | EVHTTP_REQ_PATCH) &&
        read_body(exchange) < 0)
        return STATUS_BAD_REQUEST;
    enum status status = route->view ? answer_with_view(exchange, route->view, exchange->body)
                                     : route->handle(exchange);
    exchange->changes_state = changes && status < STATUS_BAD_REQUEST;
    return status;
}

static enum status admit_and_run(struct exchange *exchange, const struct token *token)
{
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(exchange->request);
    const char *path = evhttp_uri_get_path(uri);
    bool sound = target_parse(path ? path : "", evhttp_uri_get_query(uri), &exchange->target,
                              &exchange->error) == 0;
    struct match match = sound ? find_route(exchange) : (struct match){0};
    char method[40];

    /* First, so that without a token not even the list of routes can be learnt. */
    if (!token && (!match.route || match.route->role != ROLE_NONE))
        return reject_stranger(exchange);
    if (!sound)
        return STATUS_BAD_REQUEST;
    if (!match.route)
        return reject_route(exchange, match.methods);
    if (token && token->role < match.route->role)
        return reject(exchange, STATUS_FORBIDDEN, "this token is read-only");
    enum status status = run_route(exchange, match);
    /* The pattern and not the URL, into which a careless client may have put its token. */
    log_line(exchange->changes_state ? LEVEL_INFO : LEVEL_DEBUG,
             "REST %s %s%s by the token of line %u: %d", list_methods(match.route->method, method),
             match.mount->prefix, match.route->pattern, token ? token->line : 0, status);
    return status;
}

enum status route_request(struct exchange *exchange, const struct token *token)
{
    enum status status = admit_and_run(exchange, token);

    target_free(&exchange->target);
    json_object_put(exchange->body);
    exchange->body = NULL;
    return status;
}
