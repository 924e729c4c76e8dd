#include "am/driver/ufm/access.h"

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "common/number.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

static size_t host_length(const char *host)
{
    if (*host != '[')
        return strspn(host, NAME_CHARACTERS);
    size_t inside = strspn(host + 1, "0123456789abcdefABCDEF:.");
    return inside && host[inside + 1] == ']' ? inside + 2 : 0;
}

static bool is_loopback(const char *host, size_t length)
{
    char name[UFM_MAX_URL + 1];
    struct in_addr address;

    snprintf(name, sizeof name, "%.*s", (int)length, host);
    if (inet_pton(AF_INET, name, &address) == 1)
        return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
    return !strcasecmp(name, "localhost") || !strcmp(name, "[::1]");
}

static bool is_port_or_nothing(const char *text)
{
    int64_t port;

    return !*text || (*text == ':' && !text[1 + strspn(text + 1, "0123456789")] &&
                      number_parse(text + 1, 1, 65535, &port));
}

int ufm_url_parse(const char *text, char url[UFM_MAX_URL + 1], struct error *error)
{
    if (!text)
        return fail(error, "driver ufm needs ufm_url");
    size_t length = strlen(text);
    bool plain = !strncasecmp(text, "http://", strlen("http://"));
    if (length > UFM_MAX_URL || (!plain && strncasecmp(text, "https://", strlen("https://"))))
        return fail(error, "ufm_url must start with https:// and have at most %d characters",
                    UFM_MAX_URL);
    const size_t scheme = strlen(plain ? "http://" : "https://");
    while (length > scheme && text[length - 1] == '/')
        length--;
    snprintf(url, UFM_MAX_URL + 1, "%.*s", (int)length, text);
    const char *host = url + scheme;
    length = host_length(host);
    if (!length || !is_port_or_nothing(host + length))
        return fail(error, "ufm_url must be only a scheme, a host and a port, as "
                           "https://ufm.example.org:443; the login belongs in ufm_token_file");
    if (plain && !is_loopback(host, length))
        return fail(error, "ufm_url must use https, unless it is on loopback");
    return 0;
}

int ufm_login_parse(struct textfile *file, struct ufm_login *login, struct error *error)
{
    const char *secret = NULL;

    for (const char *line; (line = textfile_next(file));) {
        if (*line && secret)
            return textfile_fail(file, error, "expected one line: a token, or user:password");
        if (*line)
            secret = line;
    }
    if (!secret)
        return fail(error, "%s is empty; it needs a token, or user:password", file->name);
    if (strlen(secret) > UFM_MAX_SECRET)
        return fail(error, "%s: the line is longer than %d bytes", file->name, UFM_MAX_SECRET);
    /* Else a saved reply of UFM's would pass for user:password, and fail only as a 401. */
    if (strchr("{[\"'", *secret) || !strncmp(secret, "token=", strlen("token=")))
        return fail(error,
                    "%s: give only the token itself, with no JSON, quotes or token=", file->name);
    bool is_password = strchr(secret, ':') != NULL;
    for (const unsigned char *at = (const unsigned char *)secret; *at; at++)
        if (*at < ' ' || *at == 0x7f || (*at == ' ' && !is_password))
            return fail(error, "%s: the line has a control character, or a space within a token",
                        file->name);
    snprintf(login->secret, sizeof login->secret, "%s", secret);
    login->is_password = is_password;
    return 0;
}

int ufm_login_load(const char *path, struct ufm_login *login, struct error *error)
{
    struct textfile file;
    struct stat status;

    if (!path)
        return fail(error, "driver ufm needs ufm_token_file");
    if (stat(path, &status) < 0)
        return fail(error, "ufm_token_file %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, "ufm_token_file %s is not a regular file", path);
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return fail(error, "ufm_token_file %s is open to others (mode %04o); chmod 600 it", path,
                    (unsigned)(status.st_mode & ALLPERMS));
    if (textfile_open(&file, path, error) < 0)
        return fail(error, "ufm_token_file: %s", error->text);
    int result = ufm_login_parse(&file, login, error);
    explicit_bzero(file.text, file.length);
    textfile_close(&file);
    return result < 0 ? fail(error, "ufm_token_file %s", error->text) : 0;
}

int ufm_ca_check(const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return fail(error, "ufm_ca_file %s: %s", path, strerror(errno));
    X509 *certificate = PEM_read_X509_AUX(file, NULL, NULL, NULL);
    int result = certificate ? 0 : fail(error, "ufm_ca_file %s holds no PEM certificate", path);
    X509_free(certificate);
    ERR_clear_error();
    fclose(file);
    return result;
}

int ufm_certificate_check(const struct am_settings *settings, struct error *error)
{
    const char *certificate = settings->ufm_client_cert_file;
    const char *key = settings->ufm_client_key_file ? settings->ufm_client_key_file : certificate;

    if (!certificate)
        return key ? fail(error, "ufm_client_key_file needs ufm_client_cert_file") : 0;
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    int result = context ? 0 : fail_memory(error);
    char no_passphrase[] = "";
    if (context) /* else OpenSSL asks the terminal for one */
        SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);
    if (result == 0 && SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
        result = fail(error, "ufm_client_cert_file %s cannot be read, or holds no PEM certificate",
                      certificate);
    if (result == 0 && SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1)
        result = fail(error,
                      "%s does not hold that certificate's key, in PEM form and without a "
                      "passphrase: see ufm_client_key_file",
                      key);
    SSL_CTX_free(context);
    ERR_clear_error();
    return result;
}
