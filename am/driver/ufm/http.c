#include "am/driver/ufm/http.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "am/driver/ufm/transport.h"
#include "common/clock.h"
#include "common/log.h"

enum {
    FIRST_PAUSE_MS = 100
};

struct ufm_http {
    const struct am_settings *settings;
    char url[UFM_MAX_URL + 1];
    struct ufm_login login;
    struct transport transport;
    struct http_call *calls;
    size_t max_reply;
};

struct http_call {
    struct ufm_http *http;
    const char *method, *what;
    char *path, *body;
    ufm_reply_fn done;
    void *context;
    struct event *timer; /* the deadline during an attempt, else the pause before the next */
    int64_t deadline;
    unsigned retries;
    bool sent;
    /* Of the attempt in flight. */
    CURL *easy;
    struct curl_slist *headers;
    struct buffer received;
    char curl_error[CURL_ERROR_SIZE];
    struct http_call *prev, *next;
};

static void end_attempt(struct http_call *call)
{
    long written = 0;

    if (call->easy) {
        curl_easy_getinfo(call->easy, CURLINFO_REQUEST_SIZE, &written);
        curl_multi_remove_handle(call->http->transport.multi, call->easy);
        curl_easy_cleanup(call->easy);
    }
    call->sent |= written > 0;
    curl_slist_free_all(call->headers);
    call->easy = NULL;
    call->headers = NULL;
}

static void call_free(struct http_call *call)
{
    end_attempt(call);
    DL_DELETE(call->http->calls, call);
    if (call->timer)
        event_free(call->timer);
    buffer_free(&call->received);
    free(call->path);
    free(call->body);
    free(call);
}

static size_t receive(char *bytes, size_t size, size_t count, void *argument)
{
    struct http_call *call = argument;

    if (call->received.length + size * count > call->http->max_reply)
        return 0;
    buffer_append(&call->received, bytes, size * count);
    return call->received.failed ? 0 : size * count;
}

static bool add_header(struct http_call *call, const char *line)
{
    struct curl_slist *longer = curl_slist_append(call->headers, line);

    if (longer)
        call->headers = longer;
    return longer != NULL;
}

#define SET(option, value) (curl_easy_setopt(call->easy, CURLOPT_##option, value) == CURLE_OK)

static bool set_login(struct http_call *call)
{
    const struct ufm_login *login = &call->http->login;
    char line[sizeof login->secret + 32];
    const struct am_settings *settings = call->http->settings;

    if ((settings->ufm_client_cert_file && !SET(SSLCERT, settings->ufm_client_cert_file)) ||
        (settings->ufm_client_key_file && !SET(SSLKEY, settings->ufm_client_key_file)))
        return false;
    if (!*login->secret)
        return true;
    if (login->is_password)
        return SET(HTTPAUTH, (long)CURLAUTH_BASIC) && SET(USERPWD, login->secret);
    /* UFM wants the token as it is, though the scheme's name says base64. */
    snprintf(line, sizeof line, "Authorization: Basic %s", login->secret);
    return add_header(call, line);
}

static bool set_route(struct http_call *call)
{
    const struct ufm_http *http = call->http;
    const char *proxy = http->settings->ufm_proxy, *ca_file = http->settings->ufm_ca_file;
    struct buffer url = {0};

    buffer_printf(&url, "%s/ufmRest%s%s", http->url,
                  http->login.is_password || !*http->login.secret ? "" : "V3", call->path);
    bool set = !url.failed && SET(URL, buffer_text(&url));
    buffer_free(&url);
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Else ending a call waits for a name lookup that hangs. */
    curl_easy_setopt(call->easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    if (ca_file) /* only these; not every TLS library has a directory to switch off */
        curl_easy_setopt(call->easy, CURLOPT_CAPATH, (char *)NULL);
    return set && SET(PROXY, proxy ? proxy : "") && SET(NOPROXY, "") && SET(FOLLOWLOCATION, 0L) &&
           SET(SSL_VERIFYPEER, 1L) && SET(SSL_VERIFYHOST, 2L) &&
           SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) && (!ca_file || SET(CAINFO, ca_file));
}

static bool is_post(const struct http_call *call)
{
    return !strcmp(call->method, "POST");
}

static bool set_message(struct http_call *call)
{
    if (call->body && !(SET(POSTFIELDS, call->body) && add_header(call, "Expect:") &&
                        add_header(call, "Content-Type: application/json")))
        return false;
    /* libcurl itself repeats a request when a connection that it used before dies. */
    return SET(FRESH_CONNECT, (long)is_post(call)) && SET(CUSTOMREQUEST, call->method) &&
           SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION) && SET(HTTPHEADER, call->headers);
}

static bool start_attempt(struct http_call *call)
{
    buffer_free(&call->received);
    call->curl_error[0] = '\0';
    return (call->easy = curl_easy_init()) && SET(PRIVATE, call) && SET(NOSIGNAL, 1L) &&
           SET(ERRORBUFFER, call->curl_error) && SET(WRITEFUNCTION, receive) &&
           SET(WRITEDATA, call) && set_route(call) && set_login(call) && set_message(call) &&
           timer_set_ms(call->timer, call->deadline - clock_steady_ms()) == 0 &&
           curl_multi_add_handle(call->http->transport.multi, call->easy) == CURLM_OK;
}

static void describe(const struct http_call *call, CURLcode result, struct ufm_reply *reply)
{
    struct error *problem = &reply->problem;
    const char *cause = *call->curl_error ? call->curl_error : curl_easy_strerror(result);
    long status = reply->status;
    const char *hint = status == 401 || status == 403 ? "; check ufm_token_file"
                       : status / 100 == 3 ? ", a redirect, which is not followed; check ufm_url"
                       : status == 206     ? ", a partial allocation: it does not know some hosts"
                                           : "";

    if (status)
        error_format(problem, "UFM answered HTTP %ld when asked to %s%s", status, call->what, hint);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        error_format(problem, "UFM did not answer within %d s (ufm_timeout) when asked to %s",
                     (int)call->http->settings->ufm_timeout, call->what);
    else if (result == CURLE_PEER_FAILED_VERIFICATION)
        error_format(problem, "UFM's certificate is not trusted (see ufm_ca_file): %s", cause);
    else if (strstr(cause, "alert") && strstr(cause, "certificate"))
        error_format(problem,
                     "UFM wants a certificate that it trusts (see ufm_client_cert_file): %s",
                     cause);
    else if (result == CURLE_WRITE_ERROR)
        error_format(problem, "UFM's reply is larger than %zu MiB, or than the memory left",
                     call->http->max_reply >> 20);
    else if (call->sent)
        error_format(problem, "UFM's reply was lost when it was asked to %s: %s", call->what,
                     cause);
    else
        error_format(problem, "cannot reach UFM: %s", cause);
}

/* A server may quote the request's headers, and so the login in either form. */
static void take_excerpt(const struct http_call *call, struct ufm_reply *reply)
{
    const struct ufm_login *login = &call->http->login;
    const char *secret = login->is_password ? strchr(login->secret, ':') + 1 : login->secret;

    if (reply->status == 401 || reply->status == 403 || strcasestr(reply->body, "Basic ") ||
        (*secret && strstr(reply->body, secret)))
        return;
    snprintf(reply->excerpt, sizeof reply->excerpt, "%s", reply->body);
    text_make_printable(reply->excerpt);
}

/* Whether the file has another login by now. */
static bool renew_login(struct ufm_http *http)
{
    struct ufm_login fresh;
    struct error error;

    if (ufm_login_load(http->settings->ufm_token_file, &fresh, &error) < 0) {
        log_debug("%s", error.text);
        return false;
    }
    bool changed = strcmp(fresh.secret, http->login.secret) != 0;
    http->login = fresh;
    return changed;
}

static bool is_worth_repeating(struct http_call *call, CURLcode result, long status)
{
    if (status == 401)
        return renew_login(call->http);
    if (is_post(call) && call->sent)
        return false;
    if (status)
        return status >= 500 || status == 429;
    return result != CURLE_PEER_FAILED_VERIFICATION && result != CURLE_WRITE_ERROR;
}

static void conclude(struct http_call *call, CURLcode result)
{
    struct ufm_reply reply = {.body = buffer_text(&call->received),
                              .length = call->received.length};
    int64_t pause = (int64_t)FIRST_PAUSE_MS << call->retries;

    if (result == CURLE_OK)
        curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &reply.status);
    end_attempt(call);
    reply.sent = call->sent;
    describe(call, result, &reply);
    if (reply.status / 100 != 2 || reply.status == 206)
        take_excerpt(call, &reply);
    log_debug("UFM: %s %.200s: %ld", call->method, call->path, reply.status);
    if (is_worth_repeating(call, result, reply.status) && result != CURLE_OPERATION_TIMEDOUT &&
        call->retries++ < call->http->settings->ufm_retries &&
        clock_steady_ms() + pause < call->deadline && timer_set_ms(call->timer, pause) == 0)
        return;
    call->done(call->context, &reply);
    call_free(call);
}

static void finished(CURL *easy, CURLcode result)
{
    char *call = NULL;

    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &call);
    conclude((struct http_call *)(void *)call, result);
}

static void timer_fired(evutil_socket_t fd, short events, void *argument)
{
    struct http_call *call = argument;

    (void)fd;
    (void)events;
    if (call->easy)
        conclude(call, CURLE_OPERATION_TIMEDOUT);
    else if (!start_attempt(call))
        conclude(call, CURLE_OUT_OF_MEMORY);
}

int ufm_http_call(struct ufm_http *http, const struct ufm_request *request, ufm_reply_fn done,
                  void *context, struct error *error)
{
    struct http_call *call = malloc(sizeof *call);
    const char *body = request->body ? json_text(request->body) : NULL;

    if (!call)
        return fail_memory(error);
    *call = (struct http_call){
        .http = http,
        .method = request->method,
        .what = request->what,
        .path = strdup(request->path),
        .body = body ? strdup(body) : NULL,
        .done = done,
        .context = context,
        .timer = evtimer_new(http->transport.base, timer_fired, call),
        .deadline = clock_steady_ms() + http->settings->ufm_timeout * 1000,
    };
    DL_APPEND(http->calls, call);
    if (call->path && (call->body || !request->body) && call->timer && start_attempt(call))
        return 0;
    call_free(call);
    return fail_memory(error);
}

void ufm_http_set_max_reply(struct ufm_http *http, size_t bytes)
{
    http->max_reply = bytes;
}

const char *ufm_http_url(const struct ufm_http *http)
{
    return http->url;
}

struct ufm_http *ufm_http_create(const struct am_settings *settings, struct event_base *base,
                                 struct error *error)
{
    struct ufm_http *http = calloc(1, sizeof *http);

    if (!http) {
        error_format(error, "out of memory");
        return NULL;
    }
    http->settings = settings;
    http->max_reply = UFM_MAX_REPLY;
    bool has_only_certificate = settings->ufm_client_cert_file && !settings->ufm_token_file;
    if (ufm_url_parse(settings->ufm_url, http->url, error) == 0 &&
        (has_only_certificate ||
         ufm_login_load(settings->ufm_token_file, &http->login, error) == 0) &&
        ufm_certificate_check(settings, error) == 0 &&
        (!settings->ufm_ca_file || ufm_ca_check(settings->ufm_ca_file, error) == 0) &&
        transport_open(&http->transport, base, finished, error) == 0)
        return http;
    ufm_http_free(http);
    return NULL;
}

void ufm_http_free(struct ufm_http *http)
{
    if (!http)
        return;
    for (struct http_call *call = http->calls, *next; call; call = next) {
        next = call->next;
        call_free(call);
    }
    transport_close(&http->transport);
    explicit_bzero(&http->login, sizeof http->login);
    free(http);
}
