/* Where UFM is and how to log in, from the settings. */
#ifndef AM_DRIVER_UFM_ACCESS_H
#define AM_DRIVER_UFM_ACCESS_H

#include "am/settings.h"

enum {
    UFM_MAX_URL = 300,
    UFM_MAX_SECRET = 4096,
};

struct ufm_login {
    char secret[UFM_MAX_SECRET + 1];
    bool is_password; /* user:password, not a token */
};

/* Takes only scheme, host and port; plain HTTP only to loopback. No error quotes the text. */
int ufm_url_parse(const char *text, char url[UFM_MAX_URL + 1], struct error *error);
/* On failure these leave the login alone. No error quotes the file. */
int ufm_login_parse(struct textfile *file, struct ufm_login *login, struct error *error);
int ufm_login_load(const char *path, struct ufm_login *login, struct error *error);
/* Fails unless the file holds a certificate in PEM form. */
int ufm_ca_check(const char *path, struct error *error);

/* Fails if a client certificate is set, and it or its key cannot be used. */
int ufm_certificate_check(const struct am_settings *settings, struct error *error);

#endif
