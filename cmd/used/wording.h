/* What the lines of NCCL (from 2.14), its SHARP plugin, UCC and NVIDIA's libsharp mean. */
#ifndef CMD_USED_WORDING_H
#define CMD_USED_WORDING_H

#include "cmd/used/evidence.h"

enum {
    WORDING_BEHIND = 8192,
    WORDING_AHEAD = 512,
};

/*
 * Every line that matters has one of these: NCCL or CL_BASIC, SHARP, "No resource", "by SM",
 * "Unknown port", "group#".
 */
#define WORDING_PAIRS                                                                              \
    PAIR('C', 'L') PAIR('R', 'P') PAIR('N', 'o') PAIR('S', 'M') PAIR('U', 'n') PAIR('p', '#')

/*
 * Notes what the text around such a pair shows, if anything. WORDING_BEHIND bytes before `pair`
 * and WORDING_AHEAD bytes from it on must be readable. They need not hold a whole line.
 */
void wording_read(struct evidence *evidence, const char *pair);

#endif
