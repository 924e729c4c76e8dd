/* How a command finds sharp_am. */
#ifndef COMMON_WIRE_LOCATE_H
#define COMMON_WIRE_LOCATE_H

#include "common/wire/address.h"
#include "common/wire/client.h"

/* What sharp_slurm.conf says. Zero it first. */
struct daemon_location {
    char *am_address, *controller_am_address, *munge_socket, *slurm_conf, *am_user;
    char addresses[2 * ADDRESS_MAX_TEXT];
};

/* The options, which may be NULL, come first. The result borrows from them and from `location`. */
struct client daemon_locate(struct daemon_location *location, const char *address,
                            const char *munge_socket);
void daemon_location_free(struct daemon_location *location);

#endif
