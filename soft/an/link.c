#include "soft/an/link.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "soft/an/group.h"

enum {
    READS_PER_EVENT = 4,
    CLOSING_SECONDS = 30,
};

static bool is_stranger(enum link_state state)
{
    return state == LINK_STRANGER || state == LINK_SHUNNED;
}

void link_set_state(struct link *link, enum link_state state)
{
    link->an->stranger_count += is_stranger(state) - is_stranger(link->state);
    link->state = state;
    link->silent_seconds = 0;
}

static void mark_busy(struct link *link)
{
    if (!link->is_busy)
        LL_PREPEND2(link->an->busy_links, link, next_busy);
    link->is_busy = true;
}

void link_queue(struct link *link, struct packet *packet)
{
    if (packet && link->outbox.count < QUEUE_SIZE) {
        packet->references++;
        queue_push(&link->outbox, packet);
    } else {
        link->overflowed = true;
    }
    mark_busy(link);
}

void link_say(struct link *link, struct frame frame, const void *payload)
{
    struct packet *packet = packet_new(frame, payload);

    link_queue(link, packet);
    packet_release(packet);
}

void link_dismiss(struct link *link, enum close_cause cause, const char *text)
{
    uint32_t length = (uint32_t)strnlen(text, FRAME_CONTROL_PAYLOAD);

    link->group = NULL;
    queue_clear(&link->inbox);
    if (link->state == LINK_ENDED)
        return;
    link_set_state(link, LINK_CLOSING);
    link_say(link, (struct frame){.kind = FRAME_CLOSE, .flags = cause, .length = length}, text);
}

static void retire(struct link *link, const char *why)
{
    link_set_state(link, LINK_ENDED);
    DL_DELETE(link->an->links, link);
    DL_APPEND(link->an->ended_links, link);
    if (link->group)
        group_lose_link(link, why);
}

static void end(struct link *link, const char *why)
{
    if (link->state == LINK_ENDED)
        return;
    retire(link, why);
    if (link->twin)
        retire(link->twin, why);
}

static size_t size_of(const struct packet *packet)
{
    return sizeof packet->frame + packet->frame.length;
}

static void write_socket(struct link *link)
{
    struct queue *outbox = &link->outbox;

    while (outbox->count) {
        struct packet *packet = outbox->items[outbox->first];
        const char *bytes = (const char *)packet + offsetof(struct packet, frame);
        ssize_t sent =
            send(link->fd, bytes + link->sent, size_of(packet) - link->sent, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR) {
            end(link, strerror(errno));
            return;
        }
        if (sent < 0 || (link->sent += (size_t)sent) < size_of(packet)) {
            if (event_add(link->writable, NULL) < 0)
                end(link, "out of memory");
            return;
        }
        link->sent = 0;
        packet_release(queue_pop(outbox));
    }
    /* Closing outright could reset the connection, and lose results that are still on their way. */
    if (link->state == LINK_CLOSING)
        shutdown(link->fd, SHUT_WR);
}

static void deliver(struct link *link, struct packet *packet)
{
    if (link->state == LINK_STRANGER)
        group_greet(link, packet);
    else if (link->group)
        group_receive(link, packet);
    packet_release(packet);
}

static void write_twin(struct link *link)
{
    while (link->twin && link->outbox.count)
        deliver(link->twin, queue_pop(&link->outbox));
    if (link->state == LINK_CLOSING)
        end(link, "closed");
}

static void send_all(struct an *an)
{
    for (struct link *link; (link = an->busy_links);) {
        an->busy_links = link->next_busy;
        link->is_busy = false;
        if (link->overflowed)
            end(link, "it takes nothing in, or memory has run out");
        else if (link->state != LINK_ENDED && link->fd < 0)
            write_twin(link);
        else if (link->state != LINK_ENDED && !event_pending(link->writable, EV_WRITE, NULL))
            write_socket(link);
    }
}

static void link_free(struct link *link)
{
    if (link->readable)
        event_free(link->readable);
    if (link->writable)
        event_free(link->writable);
    if (link->fd >= 0) {
        close(link->fd);
        link->an->connection_count--;
    }
    queue_clear(&link->outbox);
    packet_release(link->arriving);
    free(link);
}

void links_settle(struct an *an)
{
    send_all(an);
    for (struct link *link = an->ended_links, *next; link; link = next) {
        next = link->next;
        link_free(link);
    }
    an->ended_links = NULL;
}

static size_t largest_payload(const struct link *link, const struct frame *frame)
{
    if (frame->kind != FRAME_DATA || !link->group)
        return FRAME_CONTROL_PAYLOAD;
    return link->group->part->config.streams ? FRAME_STREAM_PAYLOAD : FRAME_LOW_LATENCY_PAYLOAD;
}

static bool is_listening(const struct link *link)
{
    return link->state == LINK_STRANGER || link->group;
}

/* Starts on the frame at *at, if the stash has all of its header. */
static bool begin_packet(struct link *link, size_t *at)
{
    struct frame frame;

    if (link->stashed - *at < sizeof frame)
        return false;
    memcpy(&frame, link->stash + *at, sizeof frame);
    *at += sizeof frame;
    link->arrived = 0;
    if (frame.length > largest_payload(link, &frame))
        end(link, "it sent a frame that is too long");
    else if (!(link->arriving = packet_new(frame, NULL)))
        end(link, "out of memory");
    return link->arriving != NULL;
}

static void unpack(struct link *link)
{
    size_t at = 0;

    while (is_listening(link) && (link->arriving || begin_packet(link, &at))) {
        struct packet *packet = link->arriving;
        size_t missing = packet->frame.length - link->arrived, have = link->stashed - at;
        size_t count = have < missing ? have : missing;
        memcpy(packet->payload + link->arrived, link->stash + at, count);
        at += count;
        if ((link->arrived += count) < packet->frame.length)
            break;
        link->arriving = NULL;
        deliver(link, packet);
        send_all(link->an);
    }
    link->stashed = is_listening(link) ? link->stashed - at : 0;
    memmove(link->stash, link->stash + at, link->stashed);
}

/* A long payload goes straight to its place. Returns whether there may be more to read. */
static bool read_socket(struct link *link)
{
    struct packet *packet = is_listening(link) ? link->arriving : NULL;
    size_t missing = packet ? packet->frame.length - link->arrived : 0;
    struct iovec parts[] = {{packet ? packet->payload + link->arrived : NULL, missing},
                            {link->stash + link->stashed, STASH_BYTES - link->stashed}};
    ssize_t got = recvmsg(link->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);

    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        end(link, got ? strerror(errno) : "the connection ended");
    if (got <= 0)
        return false;
    size_t direct = (size_t)got < missing ? (size_t)got : missing;
    link->arrived += direct;
    link->stashed += (size_t)got - direct;
    if (link->state == LINK_OPEN)
        link->silent_seconds = 0;
    unpack(link);
    return (size_t)got == missing + parts[1].iov_len && link->state != LINK_ENDED;
}

static void ready(evutil_socket_t fd, short events, void *argument)
{
    struct link *link = argument;

    (void)fd;
    if (events & EV_WRITE)
        mark_busy(link);
    for (int reads = 0; events & EV_READ && reads < READS_PER_EVENT && read_socket(link);)
        reads++;
    links_settle(link->an);
}

struct link *link_new(struct an *an, int fd, enum link_state state)
{
    struct link *link = calloc(1, sizeof *link);

    if (!link) {
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    link->an = an;
    link->fd = fd;
    link->state = LINK_OPEN;
    an->connection_count += fd >= 0;
    if (fd >= 0 &&
        (!(link->readable = event_new(an->base, fd, EV_READ | EV_PERSIST, ready, link)) ||
         !(link->writable = event_new(an->base, fd, EV_WRITE, ready, link)) ||
         event_add(link->readable, NULL) < 0)) {
        link_free(link);
        return NULL;
    }
    link_set_state(link, state);
    DL_APPEND(an->links, link);
    return link;
}

/* A host may be silent for as long as it likes: Slurm can suspend a job. */
static bool has_timed_out(const struct link *link)
{
    if (link->state == LINK_OPEN && !link->to_node)
        return false;
    return link->silent_seconds >
           (link->state == LINK_CLOSING ? CLOSING_SECONDS : FRAME_SILENT_SECONDS);
}

void links_tick(struct an *an)
{
    struct link *link, *next;

    DL_FOREACH_SAFE(an->links, link, next) {
        if (link->twin)
            continue;
        link->silent_seconds++;
        if (has_timed_out(link))
            end(link, "it does not answer");
        else if (link->state == LINK_OPEN && link->group->parent == link)
            link_say(link, (struct frame){.kind = FRAME_PING}, NULL);
    }
    links_settle(an);
}

void links_free(struct an *an)
{
    links_settle(an);
    while (an->links)
        end(an->links, "sharp_an is stopping");
    links_settle(an);
}
