#include "am/rest/rest.h"

#include <netdb.h>
#include <stdlib.h>

#include "am/loop/file_watch.h"
#include "am/rest/http.h"
#include "am/rest/tls.h"
#include "common/log.h"

struct rest {
    struct http_server server;
    struct file_watch tokens_watch, tls_watch;
    bool is_serving;
    struct error tokens_error, tls_error; /* empty while the files are sound */
    /* The watches' threads write these. */
    struct tokens loaded_tokens;
    SSL_CTX *loaded_tls;
    struct error loaded_tokens_error, loaded_tls_error;
};

struct endpoint {
    struct sockaddr_storage address;
    socklen_t size;
};

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(
            &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr);
    uint32_t host = ntohl(((const struct sockaddr_in *)(const void *)address)->sin_addr.s_addr);
    return host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static int check_settings(const struct am_settings *settings, struct endpoint *endpoint,
                          struct error *error)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST}, *found;
    char port[8];

    snprintf(port, sizeof port, "%u", (uint16_t)settings->rest_port);
    if (!settings->rest_address || getaddrinfo(settings->rest_address, port, &hints, &found))
        return fail(error, "rest_address must be an IPv4 or IPv6 address, as 127.0.0.1 or ::");
    memcpy(&endpoint->address, found->ai_addr, endpoint->size = found->ai_addrlen);
    bool is_local = is_loopback(found->ai_addr);
    freeaddrinfo(found);
    if (!settings->rest_tokens_file)
        return fail(error, "rest_port needs rest_tokens_file: nothing is served without a token");
    if (!settings->rest_cert_file != !settings->rest_key_file)
        return fail(error, "TLS needs both rest_cert_file and rest_key_file");
    if (!settings->rest_cert_file && !is_local)
        return fail(error,
                    "rest_address %s needs rest_cert_file and rest_key_file: plain HTTP is served "
                    "on loopback only",
                    settings->rest_address);
    return 0;
}

/* Only at the start: later, emptying the file is the way to shut everyone out. */
static int require_a_token(const struct am_settings *settings, const struct tokens *tokens,
                           struct error *error)
{
    return tokens->count ? 0 : fail(error, "%s has no token", settings->rest_tokens_file);
}

int rest_check(const struct am_settings *settings, struct error *error)
{
    struct endpoint endpoint;
    struct tokens tokens = {0};
    SSL_CTX *tls = NULL;

    if (!settings->rest_port)
        return 0;
    bool sound = check_settings(settings, &endpoint, error) == 0 &&
                 tokens_load(settings->rest_tokens_file, &tokens, error) == 0 &&
                 require_a_token(settings, &tokens, error) == 0 &&
                 (!settings->rest_cert_file ||
                  (tls = tls_load(settings->rest_cert_file, settings->rest_key_file, error)));
    tokens_free(&tokens);
    SSL_CTX_free(tls);
    return sound ? 0 : -1;
}

/* Never fails, since the old tokens would then stay in force, the deleted ones among them. */
static int load_tokens(struct file_watch *watch, struct error *error)
{
    struct rest *rest = CONTAINER_OF(watch, struct rest, tokens_watch);

    (void)error;
    if (tokens_load(watch->paths[0], &rest->loaded_tokens, &rest->loaded_tokens_error) == 0)
        rest->loaded_tokens_error.text[0] = '\0';
    return 0;
}

static int apply_tokens(struct file_watch *watch, struct error *error)
{
    struct rest *rest = CONTAINER_OF(watch, struct rest, tokens_watch);

    tokens_free(&rest->server.tokens);
    rest->server.tokens = rest->loaded_tokens;
    rest->loaded_tokens = (struct tokens){0};
    rest->tokens_error = rest->loaded_tokens_error;
    if (!*rest->tokens_error.text)
        return 0;
    if (!rest->is_serving)
        return fail(error, "%s", rest->tokens_error.text);
    log_error("%s; REST tokens in force: %zu", rest->tokens_error.text, rest->server.tokens.count);
    return 0;
}

/* A failure is left to apply_tls, which runs on the loop and so can note it for the status. */
static int load_tls(struct file_watch *watch, struct error *error)
{
    struct rest *rest = CONTAINER_OF(watch, struct rest, tls_watch);

    (void)error;
    rest->loaded_tls = tls_load(watch->paths[0], watch->paths[1], &rest->loaded_tls_error);
    return 0;
}

static int apply_tls(struct file_watch *watch, struct error *error)
{
    struct rest *rest = CONTAINER_OF(watch, struct rest, tls_watch);

    if (!rest->loaded_tls) {
        rest->tls_error = rest->loaded_tls_error;
        return fail(error, "%s", rest->tls_error.text);
    }
    rest->tls_error.text[0] = '\0';
    SSL_CTX_free(rest->server.tls); /* open connections hold references of their own */
    rest->server.tls = rest->loaded_tls;
    rest->loaded_tls = NULL;
    return 0;
}

int rest_open(struct rest **opened, struct event_base *base, const struct am_settings *settings,
              const struct reporter *reporter, struct error *error)
{
    struct endpoint endpoint;
    struct rest *rest;

    if (!settings->rest_port)
        return 0;
    if (!(*opened = rest = calloc(1, sizeof *rest)))
        return fail_memory(error);
    rest->server = (struct http_server){.base = base, .reporter = reporter, .settings = settings};
    rest->tokens_watch = (struct file_watch){
        .paths = {settings->rest_tokens_file}, .load = load_tokens, .apply = apply_tokens};
    rest->tls_watch =
        (struct file_watch){.paths = {settings->rest_cert_file, settings->rest_key_file},
                            .load = load_tls,
                            .apply = apply_tls};
    if (check_settings(settings, &endpoint, error) < 0 ||
        file_watch_start(&rest->tokens_watch, base, error) < 0 ||
        require_a_token(settings, &rest->server.tokens, error) < 0 ||
        (settings->rest_cert_file && file_watch_start(&rest->tls_watch, base, error) < 0) ||
        http_open(&rest->server, (struct sockaddr *)&endpoint.address, endpoint.size, error) < 0)
        return -1;
    rest->is_serving = true;
    log_info("the REST API is on %s port %d, over %s", settings->rest_address,
             (int)settings->rest_port, rest->server.tls ? "TLS" : "plain HTTP");
    return 0;
}

void rest_add_status(const struct rest *rest, json_object *status)
{
    json_object *report = json_object_new_object();

    json_put_int(report, "port", rest->server.settings->rest_port);
    json_put_bool(report, "tls", rest->server.tls != NULL);
    json_put_int(report, "connections", rest->server.client_count);
    if (*rest->tokens_error.text)
        json_put_text(report, "tokens_error", rest->tokens_error.text);
    if (*rest->tls_error.text)
        json_put_text(report, "tls_error", rest->tls_error.text);
    json_put(status, "rest", report);
}

void rest_close(struct rest *rest)
{
    if (!rest)
        return;
    http_close(&rest->server);
    file_watch_stop(&rest->tokens_watch);
    file_watch_stop(&rest->tls_watch);
    tokens_free(&rest->server.tokens);
    tokens_free(&rest->loaded_tokens);
    SSL_CTX_free(rest->server.tls);
    SSL_CTX_free(rest->loaded_tls);
    free(rest);
}
