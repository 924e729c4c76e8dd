#ifndef AM_REST_TLS_H
#define AM_REST_TLS_H

#include <openssl/ssl.h>

#include "common/error.h"

/* A server's context for TLS 1.2 and later, which the caller frees; NULL on failure. */
SSL_CTX *tls_load(const char *cert_file, const char *key_file, struct error *error);

#endif
