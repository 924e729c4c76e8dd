/* A group of ranks, as one node of their tree sees it. The packets are borrowed. */
#ifndef SOFT_AN_GROUP_H
#define SOFT_AN_GROUP_H

#include "soft/an/link.h"

/* join.c */
void group_challenge(struct link *link);
/* A stranger's frame, which should be a hello. */
void group_greet(struct link *link, const struct packet *packet);
void group_admit(struct link *link, const struct hello *hello);
/* A frame that comes before the group is ready. False if it has no place there. */
bool group_form(struct link *link, struct packet *packet);

/* group.c */
void group_receive(struct link *link, struct packet *packet);
void group_send_down(struct group *group, struct packet *packet);
void group_lose_link(struct link *link, const char *why);
/* Tells every link why, and frees the group. */
void group_end(struct group *group, enum close_cause cause, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif
