/* What sharp_am and sharp_an say to each other over UDP: JSON, under AES-GCM with the AM key. */
#ifndef SOFT_PROTOCOL_DATAGRAM_H
#define SOFT_PROTOCOL_DATAGRAM_H

#include "common/json.h"

enum {
    DATAGRAM_MAX_BYTES = 60000,
    DATAGRAM_MAX_OPERATIONS = 64,
    TRAP_AM_KEY_VIOLATION = 257,
};

struct datagram {
    size_t length;
    unsigned char bytes[DATAGRAM_MAX_BYTES];
};

/* The value of a setting such as am_key. NULL gives 0, which stands for the key of host_key.h. */
uint64_t am_key_value(const char *text);

/* Fails if the message is spoilt or too long. */
int datagram_seal(struct datagram *datagram, json_object *message, uint64_t key);
/* Whether these bytes claim to be a datagram of ours. */
bool datagram_is_ours(const unsigned char *bytes, size_t count);
/* The caller owns the message. NULL unless the bytes were sealed with this key. */
json_object *datagram_open(const unsigned char *bytes, size_t count, uint64_t key);

#endif
