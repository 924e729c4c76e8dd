/* Who may call the REST API. Only digests of the secrets are kept, and no message quotes one. */
#ifndef AM_REST_TOKENS_H
#define AM_REST_TOKENS_H

#include <stdbool.h>

#include "common/error.h"

enum {
    TOKENS_MAX = 1024,
    TOKEN_MIN_LENGTH = 16,
    PASSWORD_MIN_LENGTH = 8,
    TOKEN_LONG_LENGTH = 32, /* a token or password of this length is taken to be past guessing */
    TOKEN_MAX_LENGTH = 512,
    TOKEN_DIGEST_BYTES = 32,
};

enum role {
    ROLE_NONE,
    ROLE_READ_ONLY,
    ROLE_ADMIN,
};

struct token {
    enum role role;
    unsigned line; /* names it in the log */
    bool is_long;
    unsigned char digest[TOKEN_DIGEST_BYTES];
};

/* Zero admits nobody. */
struct tokens {
    struct token *items;
    size_t count;
    bool has_alarm;
    int alarm; /* an inotify descriptor, readable once the file has been touched since its load */
};

/*
 * Fills the empty list; free it even after failure. If some lines are wrong it fails, but has the
 * tokens of the others. A file that is open to other users gives none.
 */
int tokens_load(const char *path, struct tokens *tokens, struct error *error);
/* The same, but leaves the list empty on failure. */
int tokens_from_text(const char *name, const char *bytes, size_t count, struct tokens *tokens,
                     struct error *error);
/* The token that an Authorization header shows, or NULL. The header may be NULL. */
const struct token *tokens_find(const struct tokens *tokens, const char *authorization);
/*
 * The role that a token found in the list has now, by the file that the list was loaded from:
 * ROLE_NONE if it has been deleted. The disk is read only if the file has been touched since.
 */
enum role tokens_present_role(const struct tokens *tokens, const char *path,
                              const char *authorization);
void tokens_free(struct tokens *tokens);

/* Fails if users other than the file's owner and group can read it, or its group write it. */
int secret_file_check(const char *path, struct error *error);

#endif
