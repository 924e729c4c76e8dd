#include "am/store/etcd.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base64.h"
#include "common/number.h"
#include "common/textfile.h"

enum {
    MAX_REPLY = 256 << 20,
    /* etcd checks a password with bcrypt, which is slow on purpose. */
    LOGIN_MS = 2000,
};

struct etcd {
    const struct am_settings *settings;
    struct strlist members;
    size_t current;
    CURL *easy;
    char detail[CURL_ERROR_SIZE];
    struct buffer authorization; /* the header, once logged in */
    enum etcd_fault fault;
};

static bool is_on_loopback(const char *host)
{
    char name[INET_ADDRSTRLEN + 1];
    struct in_addr address;

    snprintf(name, sizeof name, "%.*s", (int)strcspn(host, ":/"), host);
    if (strchr(host, '@'))
        return false;
    return !strcmp(name, "localhost") || !strncmp(host, "[::1]", strlen("[::1]")) ||
           (inet_pton(AF_INET, name, &address) == 1 &&
            ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

static char *next_login_line(struct textfile *file)
{
    char *line;

    while ((line = textfile_next(file)))
        if (*line && *line != '#')
            break;
    return line;
}

/* The request to log in, or NULL. The file is read each time, so the password may be changed. */
static json_object *read_login(const char *path, struct error *error)
{
    struct textfile file;
    json_object *request = NULL;

    if (textfile_open(&file, path, error) < 0) {
        error_format(error, "etcd_login_file: %s", error->text);
        return NULL;
    }
    char *line = next_login_line(&file), *colon = NULL;
    if (line && !next_login_line(&file))
        colon = strchr(line, ':');
    error_format(error, "etcd_login_file %s must have one line, USER:PASSWORD", path);
    if (colon && colon != line) {
        *colon = '\0';
        request = json_object_new_object();
        json_put_text(request, "name", line);
        json_put_text(request, "password", colon + 1);
    }
    explicit_bzero(file.text, file.length);
    textfile_close(&file);
    return request;
}

static int check_login(const char *path, struct error *error)
{
    struct error problem;
    json_object *request = read_login(path, &problem);

    if (!request)
        return fail(error, "%s", problem.text);
    json_object_put(request);
    return 0;
}

static int check_settings(const struct etcd *etcd, struct error *error)
{
    const struct am_settings *settings = etcd->settings;
    const char *files[] = {settings->etcd_ca_file, settings->etcd_cert_file,
                           settings->etcd_key_file};

    if (!etcd->members.count || !settings->etcd_prefix)
        return fail(error, "store etcd needs etcd_endpoints and etcd_prefix");
    for (size_t i = 0; i < etcd->members.count; i++) {
        const char *url = etcd->members.items[i];
        if (strncmp(url, "https://", strlen("https://")) &&
            (strncmp(url, "http://", strlen("http://")) ||
             !is_on_loopback(url + strlen("http://"))))
            return fail(error,
                        "etcd_endpoints: %.100s must start with https://, since the state has the "
                        "jobs' keys; "
                        "http:// will do on loopback",
                        url);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && access(files[i], R_OK) < 0)
            return fail(error, "cannot read %s, which is for etcd: %s", files[i], strerror(errno));
    if (settings->etcd_login_file)
        return check_login(settings->etcd_login_file, error);
    return 0;
}

struct etcd *etcd_open(const struct am_settings *settings, struct error *error)
{
    struct etcd *etcd =
        curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? calloc(1, sizeof *etcd) : NULL;

    error_format(error, "out of memory");
    if (!etcd)
        return NULL;
    etcd->settings = settings;
    if ((etcd->easy = curl_easy_init()) &&
        strlist_split(&etcd->members, settings->etcd_endpoints ? settings->etcd_endpoints : "",
                      ", \t") == 0 &&
        check_settings(etcd, error) == 0)
        return etcd;
    etcd_close(etcd);
    return NULL;
}

void etcd_close(struct etcd *etcd)
{
    if (!etcd)
        return;
    curl_easy_cleanup(etcd->easy);
    curl_global_cleanup();
    strlist_free(&etcd->members);
    buffer_free(&etcd->authorization);
    free(etcd);
}

unsigned etcd_member_count(const struct etcd *etcd)
{
    return (unsigned)etcd->members.count;
}

static size_t receive(char *bytes, size_t size, size_t count, void *argument)
{
    struct buffer *body = argument;

    if (body->length + size * count > MAX_REPLY)
        return 0;
    buffer_append(body, bytes, size * count);
    return body->failed ? 0 : size * count;
}

#define SET(option, value) (curl_easy_setopt(etcd->easy, CURLOPT_##option, value) == CURLE_OK)

static CURLcode post(struct etcd *etcd, const char *url, const char *text, int64_t timeout_ms,
                     struct buffer *body)
{
    const struct am_settings *settings = etcd->settings;
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");

    if (headers && etcd->authorization.length &&
        !curl_slist_append(headers, buffer_text(&etcd->authorization)))
        text = NULL;
    *etcd->detail = '\0';
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Else a call that times out waits for a name lookup that hangs. */
    curl_easy_setopt(etcd->easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    if (settings->etcd_ca_file) /* only these */
        curl_easy_setopt(etcd->easy, CURLOPT_CAPATH, (char *)NULL);
    bool is_set = text && headers && SET(URL, url) && SET(PROXY, "") && SET(NOSIGNAL, 1L) &&
                  SET(ERRORBUFFER, etcd->detail) && SET(POSTFIELDS, text) &&
                  SET(HTTPHEADER, headers) && SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
                  SET(TIMEOUT_MS, (long)timeout_ms) && SET(WRITEFUNCTION, receive) &&
                  SET(WRITEDATA, body) && SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
                  (!settings->etcd_ca_file || SET(CAINFO, settings->etcd_ca_file)) &&
                  SET(SSLCERT, settings->etcd_cert_file) && SET(SSLKEY, settings->etcd_key_file);
    CURLcode result = is_set ? curl_easy_perform(etcd->easy) : CURLE_OUT_OF_MEMORY;
    curl_slist_free_all(headers);
    return result;
}

json_object *etcd_parse_reply(long status, const char *body, size_t length, struct error *error)
{
    json_object *reply = json_parse_object(body, length, NULL);
    /* A call that streams has each of its answers, or its error, in a member of its own. */
    json_object *fault = json_get(reply, "error", json_type_object);
    json_object *inner = json_get(reply, "result", json_type_object);
    json_object *result = json_object_get(inner ? inner : reply);

    if (status != 200 || !json_get(result, "header", json_type_object)) {
        struct error plain = {"that is no reply of etcd 3.4 or later"};
        /* What stands before the gateway refuses in plain text. */
        if (!reply && status != 200 && length)
            error_format(&plain, "%.*s", (int)strnlen(body, length < 300 ? length : 300), body);
        plain.text[strcspn(plain.text, "\n")] = '\0';
        error_format(
            error, "HTTP %ld: %.300s", status,
            json_get_text(fault ? fault : reply, "message", text_make_printable(plain.text)));
        json_object_put(result);
        result = NULL;
    }
    json_object_put(reply);
    return result;
}

static json_object *call_member(struct etcd *etcd, const char *path, json_object *request,
                                int64_t timeout_ms, struct error *cause)
{
    const char *member = etcd->members.items[etcd->current];
    struct buffer body = {0};
    json_object *reply = NULL;
    char url[1024];
    long status = 0;

    snprintf(url, sizeof url, "%s%sv3/%s", member, member[strlen(member) - 1] == '/' ? "" : "/",
             path);
    CURLcode result = post(etcd, url, json_text(request), timeout_ms, &body);
    curl_easy_getinfo(etcd->easy, CURLINFO_RESPONSE_CODE, &status);
    etcd->fault = ETCD_SILENT;
    if (result != CURLE_OK)
        etcd->fault = etcd_explain_transport(result, etcd->detail, cause);
    else if (!(reply = etcd_parse_reply(status, buffer_text(&body), body.length, cause)))
        etcd->fault = etcd_explain_reply(status, cause);
    buffer_free(&body);
    return reply;
}

static int log_in(struct etcd *etcd, struct error *cause)
{
    json_object *request = read_login(etcd->settings->etcd_login_file, cause);

    buffer_free(&etcd->authorization);
    if (!request)
        return -1;
    json_object *reply = call_member(etcd, "auth/authenticate", request, LOGIN_MS, cause);
    json_object_put(request);
    if (!reply)
        return -1;
    buffer_printf(&etcd->authorization, "Authorization: %s", json_get_text(reply, "token", ""));
    if (etcd->authorization.data)
        text_make_printable(etcd->authorization.data);
    json_object_put(reply);
    return 0;
}

json_object *etcd_call(struct etcd *etcd, const char *path, json_object *request,
                       int64_t timeout_ms, struct error *error)
{
    struct error cause;
    json_object *reply = call_member(etcd, path, request, timeout_ms, &cause);

    /* etcd has not carried out a request that it refused so. */
    if (etcd->fault == ETCD_WANTS_LOGIN && etcd->settings->etcd_login_file &&
        log_in(etcd, &cause) == 0)
        reply = call_member(etcd, path, request, timeout_ms, &cause);
    if (!reply)
        error_format(error, "etcd at %s: %s", etcd->members.items[etcd->current], cause.text);
    if (!reply && etcd->fault != ETCD_COMPACTED)
        etcd->current = (etcd->current + 1) % etcd->members.count;
    json_object_put(request);
    return reply;
}

enum etcd_fault etcd_last_fault(const struct etcd *etcd)
{
    return etcd->fault;
}

static json_object *put_key(const struct etcd *etcd, json_object *object, const char *member,
                            const char *name, size_t length)
{
    struct buffer key = {0};

    buffer_printf(&key, "%s", etcd->settings->etcd_prefix);
    buffer_append(&key, name, length);
    json_put(object, member, key.failed ? NULL : json_new_base64(key.data, key.length));
    buffer_free(&key);
    return object;
}

json_object *etcd_key(const struct etcd *etcd, const char *name, size_t length)
{
    return put_key(etcd, json_object_new_object(), "key", name, length);
}

json_object *etcd_until(const struct etcd *etcd, json_object *key, const char *end, size_t length)
{
    return put_key(etcd, key, "range_end", end, length);
}

json_object *etcd_folder(const struct etcd *etcd, const char *name)
{
    char end[64];

    /* '0' comes after '/'. */
    snprintf(end, sizeof end, "%.*s0", (int)strlen(name) - 1, name);
    return etcd_until(etcd, etcd_key(etcd, name, strlen(name)), end, strlen(end));
}

json_object *etcd_wrap(const char *member, json_object *value)
{
    json_object *object = json_object_new_object();

    json_put(object, member, value);
    return object;
}

int64_t etcd_number(json_object *object, const char *member)
{
    int64_t number = json_get_int(object, member, 0);

    number_parse(json_get_text(object, member, ""), INT64_MIN, INT64_MAX, &number);
    return number;
}

bool etcd_bytes(json_object *pair, const char *member, struct buffer *bytes)
{
    size_t count;
    char *decoded = base64_decode(json_get_text(pair, member, ""), &count);
    bool is_read = decoded != NULL;

    if (is_read)
        buffer_append(bytes, decoded, count);
    free(decoded);
    return is_read && !bytes->failed;
}
