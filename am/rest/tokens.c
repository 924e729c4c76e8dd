#include "am/rest/tokens.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base64.h"
#include "common/textfile.h"

int secret_file_check(const char *path, struct error *error)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    if (status.st_mode & (S_IRWXO | S_IWGRP))
        return fail(error, "%s is open to other users (mode %03o); chmod 600 it", path,
                    status.st_mode & 0777);
    return 0;
}

/* Compares digests, and all of them, so that the time taken says nothing about a secret. */
static const struct token *find_secret(const struct tokens *tokens, const void *secret,
                                       size_t length)
{
    unsigned char digest[TOKEN_DIGEST_BYTES];
    const struct token *found = NULL;

    if (!EVP_Digest(secret, length, digest, NULL, EVP_sha256(), NULL))
        return NULL;
    for (size_t i = 0; i < tokens->count; i++)
        if (CRYPTO_memcmp(digest, tokens->items[i].digest, sizeof digest) == 0)
            found = &tokens->items[i];
    return found;
}

static int check_secret(const char *secret, struct error *error)
{
    const char *colon = strchr(secret, ':');

    if (strpbrk(secret, " \t"))
        return fail(error, "a line is a role and one secret, which has no spaces");
    if (strlen(secret) > TOKEN_MAX_LENGTH)
        return fail(error, "a secret has at most %d characters", TOKEN_MAX_LENGTH);
    if (colon ? strlen(colon + 1) < PASSWORD_MIN_LENGTH : strlen(secret) < TOKEN_MIN_LENGTH)
        return fail(error, "a token needs %d characters, and a password %d", TOKEN_MIN_LENGTH,
                    PASSWORD_MIN_LENGTH);
    return 0;
}

static int read_token(char *line, unsigned number, struct tokens *tokens, struct error *error)
{
    const char *role = strsep(&line, " \t"), *secret = line ? text_trim(line) : "";
    const char *colon = strchr(secret, ':');
    struct token token = {.role = strcasecmp(role, "admin") ? ROLE_READ_ONLY : ROLE_ADMIN,
                          .line = number,
                          .is_long = strlen(colon ? colon + 1 : secret) >= TOKEN_LONG_LENGTH};
    const struct token *twin = find_secret(tokens, secret, strlen(secret));

    if (token.role != ROLE_ADMIN && strcasecmp(role, "read-only"))
        return fail(error, "a line starts with admin or read-only");
    if (check_secret(secret, error) < 0)
        return -1;
    if (twin)
        return fail(error, "line %u has the same secret", twin->line);
    if (tokens->count == TOKENS_MAX)
        return fail(error, "there may be at most %d tokens", TOKENS_MAX);
    if (!EVP_Digest(secret, strlen(secret), token.digest, NULL, EVP_sha256(), NULL))
        return fail(error, "OpenSSL cannot compute SHA-256");
    tokens->items[tokens->count++] = token;
    return 0;
}

/* Reads every sound line. On failure, the error is that of the first wrong one. */
static int read_and_close(struct textfile *file, struct tokens *tokens, struct error *error)
{
    *tokens = (struct tokens){.items = calloc(TOKENS_MAX, sizeof *tokens->items)};
    int result = tokens->items ? 0 : fail_memory(error);

    for (char *line; tokens->items && (line = textfile_next(file));) {
        struct error mistake;
        if (!*line || *line == '#')
            continue;
        if (read_token(line, file->line, tokens, &mistake) < 0 && result == 0)
            result = textfile_fail(file, error, "%s", mistake.text);
    }
    if (file->text)
        OPENSSL_cleanse(file->text, file->length);
    textfile_close(file);
    return result;
}

static int read_file(const char *path, struct tokens *tokens, struct error *error)
{
    struct textfile file;

    if (secret_file_check(path, error) < 0 || textfile_open(&file, path, error) < 0)
        return -1;
    return read_and_close(&file, tokens, error);
}

/* Returns -1 if the file cannot be watched. Its removal or replacement counts as IN_ATTRIB. */
static int open_alarm(const char *path)
{
    int alarm = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

    if (alarm < 0 || inotify_add_watch(alarm, path, IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF) >= 0)
        return alarm;
    close(alarm);
    return -1;
}

int tokens_load(const char *path, struct tokens *tokens, struct error *error)
{
    int alarm = open_alarm(path); /* first, so that no change can fall between the two */
    int result = read_file(path, tokens, error);

    tokens->alarm = alarm;
    tokens->has_alarm = alarm >= 0;
    return result;
}

static enum role role_of(const struct token *token)
{
    if (!token)
        return ROLE_NONE;
    return token->role;
}

enum role tokens_present_role(const struct tokens *tokens, const char *path,
                              const char *authorization)
{
    struct pollfd alarm = {.fd = tokens->alarm, .events = POLLIN};
    struct tokens present = {0};
    struct error error;

    if (tokens->has_alarm && poll(&alarm, 1, 0) == 0)
        return role_of(tokens_find(tokens, authorization));
    read_file(path, &present, &error); /* the next load reports what is wrong */
    enum role role = role_of(tokens_find(&present, authorization));
    tokens_free(&present);
    return role;
}

int tokens_from_text(const char *name, const char *bytes, size_t count, struct tokens *tokens,
                     struct error *error)
{
    struct textfile file;

    if (textfile_from_bytes(&file, name, bytes, count, error) < 0)
        return -1;
    int result = read_and_close(&file, tokens, error);
    if (result < 0)
        tokens_free(tokens);
    return result;
}

static const struct token *find_encoded(const struct tokens *tokens, const char *base64)
{
    size_t count;
    char *plain = base64_decode(base64, &count);

    if (!plain)
        return NULL;
    const struct token *token = find_secret(tokens, plain, count);
    OPENSSL_cleanse(plain, count);
    free(plain);
    return token;
}

const struct token *tokens_find(const struct tokens *tokens, const char *authorization)
{
    bool basic = authorization && !strncasecmp(authorization, "Basic ", 6);

    if (!basic && (!authorization || strncasecmp(authorization, "Bearer ", 7)))
        return NULL;
    const char *secret = strchr(authorization, ' ');
    secret += strspn(secret, " ");
    /* UFM's clients send a token after "Basic" as it is. */
    const struct token *token = find_secret(tokens, secret, strlen(secret));
    return token || !basic ? token : find_encoded(tokens, secret);
}

void tokens_free(struct tokens *tokens)
{
    if (tokens->has_alarm)
        close(tokens->alarm);
    free(tokens->items);
    *tokens = (struct tokens){0};
}
