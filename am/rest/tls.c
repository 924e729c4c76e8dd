#include "am/rest/tls.h"

#include <openssl/err.h>
#include <string.h>

#include "am/rest/tokens.h"

static const char *openssl_reason(void)
{
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_GET_LIB(code) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(code))
                                                          : ERR_reason_error_string(code);

    return reason ? reason : "OpenSSL gives no reason";
}

static int configure(SSL_CTX *context, const char *cert_file, const char *key_file,
                     struct error *error)
{
    static char no_passphrase[] = ""; /* else OpenSSL asks at the terminal */

    SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    if (!SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
        return fail(error, "cannot require TLS 1.2: %s", openssl_reason());
    if (SSL_CTX_use_certificate_chain_file(context, cert_file) != 1)
        return fail(error, "rest_cert_file %s is no certificate in PEM: %s", cert_file,
                    openssl_reason());
    if (secret_file_check(key_file, error) < 0)
        return -1;
    if (SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return fail(error, "rest_key_file %s is not the key of %s, in PEM with no passphrase: %s",
                    key_file, cert_file, openssl_reason());
    return 0;
}

SSL_CTX *tls_load(const char *cert_file, const char *key_file, struct error *error)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());

    if (!context) {
        error_format(error, "cannot set up TLS: %s", openssl_reason());
    } else if (configure(context, cert_file, key_file, error) < 0) {
        SSL_CTX_free(context);
        context = NULL;
    }
    ERR_clear_error();
    return context;
}
