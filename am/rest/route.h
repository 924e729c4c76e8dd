/* Routes: what a table's row says, and what its handler gets. openapi.json describes /api/v1. */
#ifndef AM_REST_ROUTE_H
#define AM_REST_ROUTE_H

#include <event2/http.h>

#include "am/report/views.h"
#include "am/rest/target.h"
#include "am/rest/tokens.h"
#include "common/buffer.h"

enum status {
    STATUS_OK = 200,
    STATUS_ACCEPTED = 202,
    STATUS_NO_CONTENT = 204,
    STATUS_PARTIAL = 206,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_CONFLICT = 409,
    STATUS_TOO_MANY = 429,
    STATUS_UNAVAILABLE = 503,
};

/* A request, for as long as its handler runs. */
struct exchange {
    const struct reporter *reporter;
    struct core *core;
    struct evhttp_request *request;
    bool has_guessed_enough; /* so its secret, right or wrong, was passed over */
    struct target target;
    const char *captures[TARGET_MAX_CAPTURES];
    json_object *body;  /* NULL unless the method is POST, PUT or PATCH */
    json_object *reply; /* set by the handler; the router takes it over */
    /* Or, with a media type, the reply is this text. */
    const char *text_type;
    struct buffer text;
    json_object *why;   /* set by the handler: the reply is the answer to this question */
    bool changes_state; /* set by the router: the reply must wait for the disk */
    struct error error; /* the reply, if the status is 400 or more */
};

typedef enum status handler_fn(struct exchange *exchange);

/* Sets the error, and has the status as its value. */
#define reject(exchange, status, ...) (error_format(&(exchange)->error, __VA_ARGS__), status)
#define reject_for_memory(exchange) reject(exchange, STATUS_UNAVAILABLE, "out of memory")

struct route {
    enum evhttp_cmd_type method;
    enum role role; /* the least that will do; ROLE_ADMIN marks a change of state */
    const char *pattern;
    /* One of these is set. A view is given the body. */
    handler_fn *handle;
    view_fn *view;
};

/* Each ends with an empty row. The first row that matches is taken. */
extern const struct route api_routes[], site_routes[], ufm_reservation_routes[], ufm_pkey_routes[];

/* Checks the caller, and runs the request's route. The caller then frees the reply and text. */
enum status route_request(struct exchange *exchange, const struct token *token);
enum status answer_with_view(struct exchange *exchange, view_fn *view, json_object *request);

/* The query keys that a row of api_routes takes, with commas; NULL for none. */
const char *api_query_keys(const struct route *route);

#endif
