/* Folding the contributions to one fragment into one, on a host and in a node alike. */
#ifndef SOFT_PROTOCOL_COMBINE_H
#define SOFT_PROTOCOL_COMBINE_H

#include "soft/protocol/frame.h"

#define FRAMES_DISAGREE                                                                            \
    "the ranks called different collectives or gave different arguments, or one has left early"

/*
 * Adds `more` to `total`, whose payload has room for it. Returns false, changing nothing, if they
 * are not of the same collective.
 */
bool frame_combine(struct frame *total, void *payload, const struct frame *more,
                   const void *more_payload);

#endif
