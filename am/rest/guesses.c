#include "am/rest/guesses.h"

#include <netinet/in.h>

enum {
    INTERVAL_MS = GUESS_INTERVAL_S * 1000,
    IPV6_NETWORK_BYTES = 8, /* one host can use all the addresses of its network */
};

static unsigned slot_of_bytes(const void *bytes, unsigned count)
{
    unsigned slot = 0;

    for (unsigned i = 0; i < count; i++)
        slot = (slot * 256 + ((const unsigned char *)bytes)[i]) % GUESS_SLOTS;
    return slot;
}

static unsigned slot_of(const struct sockaddr *peer)
{
    const struct sockaddr_in *four = (const void *)peer;
    const struct sockaddr_in6 *six = (const void *)peer;

    if (!peer)
        return 0;
    if (peer->sa_family != AF_INET6)
        return slot_of_bytes(&four->sin_addr, sizeof four->sin_addr);
    if (IN6_IS_ADDR_V4MAPPED(&six->sin6_addr))
        return slot_of_bytes(&six->sin6_addr.s6_addr32[3], sizeof four->sin_addr);
    return slot_of_bytes(&six->sin6_addr, IPV6_NETWORK_BYTES);
}

bool guesses_are_spent(const struct guesses *guesses, const struct sockaddr *peer, int64_t now_ms)
{
    return guesses->forgiven_ms[slot_of(peer)] - now_ms >
           (int64_t)(GUESSES_AT_ONCE - 1) * INTERVAL_MS;
}

bool guesses_add(struct guesses *guesses, const struct sockaddr *peer, int64_t now_ms)
{
    int64_t *forgiven_ms = &guesses->forgiven_ms[slot_of(peer)];
    bool is_first = *forgiven_ms <= now_ms;

    *forgiven_ms = (is_first ? now_ms : *forgiven_ms) + INTERVAL_MS;
    return is_first;
}
