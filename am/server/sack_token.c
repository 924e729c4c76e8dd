#include "am/server/sack_token.h"

#include <stdlib.h>
#include <string.h>

#include "common/base64.h"
#include "common/buffer.h"
#include "common/wire/sack.h"

/* Parses an object in base64. A JSON Web Token uses the URL alphabet, and no padding. */
static json_object *parse_base64(const char *text, size_t length, struct error *error)
{
    struct buffer padded = {0};
    size_t count;

    buffer_append(&padded, text, length);
    for (size_t i = 0; i < padded.length; i++) {
        if (padded.data[i] == '-')
            padded.data[i] = '+';
        if (padded.data[i] == '_')
            padded.data[i] = '/';
    }
    buffer_append(&padded, "===", (4 - length % 4) % 4);
    char *bytes = base64_decode(buffer_text(&padded), &count);
    buffer_free(&padded);
    if (!bytes) {
        error_format(error, "auth/slurm: the token cannot be read");
        return NULL;
    }
    json_object *object = json_parse_request(bytes, count, error);
    free(bytes);
    return object;
}

json_object *sack_token_open(const char *token, uid_t *sender, struct error *error)
{
    json_object *claims = NULL, *request = NULL;

    if (sack_verify(token, error) < 0)
        return NULL;
    /* A JSON Web Token has its claims between its two dots. */
    const char *dot = strchr(token, '.');
    if (dot)
        claims = parse_base64(dot + 1, strcspn(dot + 1, "."), error);
    const char *payload = json_get_text(claims, "payload", NULL);
    int64_t uid = json_get_int(claims, "uid", -1);
    if (payload && uid >= 0 && uid < UINT32_MAX)
        request = parse_base64(payload, strlen(payload), error);
    else
        error_format(error, "auth/slurm: the token holds no request");
    *sender = (uid_t)uid;
    json_object_put(claims);
    return request;
}
