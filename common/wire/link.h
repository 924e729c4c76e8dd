/* A client's connection to sharp_am. It blocks, but never past its deadline; it raises no signal.
 */
#ifndef COMMON_WIRE_LINK_H
#define COMMON_WIRE_LINK_H

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/json.h"
#include "common/wire/protocol.h"

enum {
    CHALLENGE_TEXT_SIZE = 2 * PROTOCOL_CHALLENGE_BYTES + 1
};

struct link {
    int fd;
    bool is_unix;
    bool timed_out;  /* a wait for the daemon ran out, rather than its being found gone */
    bool is_missing; /* link_open found no Unix socket at the path */
    /* How long the daemon may be silent. One that is at work sends heartbeats. */
    int silence_ms;
    struct buffer input;
};

/* Call link_close even after failure. */
int link_open(struct link *link, const char *address, int silence_ms, struct error *error);
void link_close(struct link *link);

int link_send(struct link *link, json_object *message, struct error *error);
/* The next message that is no heartbeat, within timeout_ms. The caller owns it; NULL on failure. */
json_object *link_receive(struct link *link, int64_t timeout_ms, struct error *error);

/* A request with its version and "op" filled in. */
json_object *request_new(const char *op);
json_object *release_request(const char *cluster, const char *job, int64_t stamp,
                             const char *cause);
json_object *drop_hosts_request(const char *cluster, const char *job, int64_t stamp,
                                const char *hosts);
/* {"v":1,KEY:TEXT}, for a message that is signed or encrypted. NULL without memory. */
json_object *envelope_new(const char *key, const char *text, struct error *error);
/*
 * Whether it is one that jobs which ask for nothing send too. Those hold no secret, nor do their
 * replies, so under auth/slurm they go unencrypted, and libcrypto need not be loaded.
 */
bool request_is_public(json_object *request);
/* A challenge or a nonce: random, in hexadecimal. */
int challenge_make(char text[CHALLENGE_TEXT_SIZE], struct error *error);
bool challenge_is_valid(const char *text);
/* Returns -1, with the daemon's message, if the reply is an error. */
int reply_check(json_object *reply, struct error *error);

#endif
