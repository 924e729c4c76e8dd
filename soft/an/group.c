/* A group at work: contributions are combined on their way up, and results copied on the way down.
 */
#include "soft/an/group.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/log.h"
#include "common/number.h"
#include "soft/protocol/combine.h"

void group_end(struct group *group, enum close_cause cause, const char *format, ...)
{
    char text[FRAME_CONTROL_PAYLOAD];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    log_debug("a group on tree %s ends: %s", group->part->config.tree, text);
    for (struct link *child = group->children; child; child = child->next_child)
        link_dismiss(child, cause, text);
    if (group->parent)
        link_dismiss(group->parent, cause, text);
    if (group->ready && !group->part->config.has_parent &&
        !(group->part->reported_uses >> USE_USED & 1))
        part_note_use(group->an, group->part, USE_CONNECTED);
    DL_DELETE(group->part->groups, group);
    group->part->group_count--;
    group->an->group_count--;
    free(group);
}

void group_lose_link(struct link *link, const char *why)
{
    const struct part_config *config = &link->group->part->config;

    group_end(link->group, CLOSE_LOST, "switch " GUID_FORMAT " lost %s " GUID_FORMAT ": %s",
              config->node, link->to_node ? "switch" : "adapter port",
              link == link->group->parent ? config->parent.guid : link->sender, why);
}

void group_send_down(struct group *group, struct packet *packet)
{
    for (struct link *child = group->children; child; child = child->next_child)
        link_queue(child, packet);
}

static bool all_have_contributed(const struct group *group)
{
    for (const struct link *child = group->children; child; child = child->next_child)
        if (!child->inbox.count)
            return false;
    return true;
}

/* Into the first packet that has a payload. NULL if the children are not in the same collective. */
static struct packet *combine(struct group *group)
{
    struct packet *total = queue_pop(&group->children->inbox);
    bool agreed = true;

    for (struct link *child = group->children->next_child; child; child = child->next_child) {
        struct packet *more = queue_pop(&child->inbox);
        if (total->frame.flags & DATA_ABSENT) {
            struct packet *absent = total;
            total = more;
            more = absent;
        }
        agreed &= frame_combine(&total->frame, total->payload, &more->frame, more->payload);
        packet_release(more);
    }
    if (agreed)
        return total;
    packet_release(total);
    return NULL;
}

static bool contribute(struct link *link, struct packet *packet)
{
    struct group *group = link->group;

    if (link->inbox.count == FRAME_WINDOW)
        return false;
    packet->references++;
    queue_push(&link->inbox, packet);
    if (!all_have_contributed(group))
        return true;
    struct packet *total = combine(group);
    if (!total) {
        group_end(group, CLOSE_MISMATCH, FRAMES_DISAGREE);
        return true;
    }
    group->an->fragment_count++;
    if (group->parent) {
        link_queue(group->parent, total);
    } else {
        part_note_use(group->an, group->part, USE_USED);
        group_send_down(group, total);
    }
    packet_release(total);
    return true;
}

/* The hosts will send again whatever was on its way. */
static void reset(struct group *group, uint32_t lost_rails)
{
    struct frame frame = {.kind = FRAME_RESET, .lost_rails = group->lost_rails | lost_rails};

    if (frame.lost_rails == group->lost_rails)
        return;
    group->lost_rails = frame.lost_rails;
    for (struct link *child = group->children; child; child = child->next_child) {
        queue_clear(&child->inbox);
        link_say(child, frame, NULL);
    }
    if (group->parent)
        link_say(group->parent, frame, NULL);
}

static bool work(struct link *link, struct packet *packet)
{
    struct group *group = link->group;
    const struct frame *frame = &packet->frame;

    if (frame->kind == FRAME_RESET)
        reset(group, frame->lost_rails);
    if (frame->kind != FRAME_DATA)
        return frame->kind == FRAME_RESET;
    if (frame->lost_rails != group->lost_rails)
        return true;
    if (link != group->parent)
        return contribute(link, packet);
    group_send_down(group, packet);
    return true;
}

void group_receive(struct link *link, struct packet *packet)
{
    struct group *group = link->group;
    const struct frame *frame = &packet->frame;

    /* A host whose datagram was answered late has sent its hello again. */
    if (frame->kind == FRAME_PONG || frame->kind == FRAME_HELLO)
        return;
    if (frame->kind == FRAME_PING)
        link_say(link, (struct frame){.kind = FRAME_PONG}, NULL);
    else if (frame->kind == FRAME_CLOSE)
        group_end(group, frame->flags, "%.*s", (int)frame->length, (const char *)packet->payload);
    else if (!(group->ready ? work : group_form)(link, packet))
        group_lose_link(link, "it sent a frame out of turn");
}
