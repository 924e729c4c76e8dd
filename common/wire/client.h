/*
 * Calls to sharp_am as the process's effective user. Each side proves itself to the other, by the
 * Unix socket, MUNGE or auth/slurm.
 */
#ifndef COMMON_WIRE_CLIENT_H
#define COMMON_WIRE_CLIENT_H

#include "common/wire/link.h"

struct client {
    const char *address;      /* or several, with commas: the first daemon that is active answers */
    const char *munge_socket; /* NULL is MUNGE's default */
    const char *slurm_conf;   /* NULL is where Slurm looks */
    const char *am_user;      /* NULL is the user slurm-sharp; see believe.h */
    int silence_ms;
    bool has_standby; /* the addresses are those of more than one daemon */
};

/*
 * Sends the request, which it takes over, on a connection of its own. The caller owns the reply.
 * Returns NULL if there is none within timeout_ms, or if it is an error; the message names the
 * daemon's address and the cause, and errno is ETIMEDOUT if it was for lack of time, EACCES if
 * either side cannot prove who it is, and EINVAL if the daemon finds fault with the request.
 */
json_object *client_call(const struct client *client, json_object *request, int64_t timeout_ms,
                         struct error *error);
/* As client_call, but a reply that is an error is returned like any other. */
json_object *client_exchange(const struct client *client, json_object *request, int64_t timeout_ms,
                             struct error *error);
/* As client_call, but does not wait for the reply: so nothing proves that the request arrived. */
int client_post(const struct client *client, json_object *request, struct error *error);

#endif
