/* Counts wrong secrets by the caller's address, so that a short one cannot be found by trying. */
#ifndef AM_REST_GUESSES_H
#define AM_REST_GUESSES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

enum {
    GUESSES_AT_ONCE = 20,
    GUESS_INTERVAL_S = 3, /* after those */
    GUESS_SLOTS = 251,    /* which addresses share, so that many of them gain little */
};

/* Zero is unused. Each is the time when that slot's guesses are all forgiven. */
struct guesses {
    int64_t forgiven_ms[GUESS_SLOTS];
};

bool guesses_are_spent(const struct guesses *guesses, const struct sockaddr *peer, int64_t now_ms);
/* Returns whether it is the first of a run of them. */
bool guesses_add(struct guesses *guesses, const struct sockaddr *peer, int64_t now_ms);

#endif
