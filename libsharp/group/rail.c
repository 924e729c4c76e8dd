#include "libsharp/group/rail.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

void rail_open(struct rail *rail)
{
    rail->state = RAIL_CALLING;
    rail->stash_at = rail->stashed = 0;
    rail->census.count = 0;
    if ((rail->fd = endpoint_connect(&rail->endpoint, SOCK_STREAM)) < 0)
        rail_close(rail, CLOSE_LOST, "sharp_an at %s: %s", rail->endpoint.text, strerror(errno));
}

void rail_close(struct rail *rail, enum close_cause cause, const char *format, ...)
{
    va_list args;

    if (!rail_is_open(rail))
        return;
    va_start(args, format);
    vsnprintf(rail->why_closed, sizeof rail->why_closed, format, args);
    va_end(args);
    if (rail->fd >= 0) {
        shutdown(rail->fd, SHUT_WR); /* a forked child may have the descriptor too */
        close(rail->fd);
    }
    rail->fd = -1;
    rail->state = RAIL_CLOSED;
    rail->cause = cause;
    rail->sending = rail->receiving = false;
}

/* A failure is left for the reader to find, after the results that came before it. */
bool rail_flush(struct rail *rail)
{
    if (!rail->sending)
        return rail_is_open(rail);
    size_t of_header = rail->sent < sizeof rail->out ? rail->sent : sizeof rail->out;
    size_t of_payload = rail->sent - of_header;
    struct iovec parts[] = {
        {(char *)&rail->out + of_header, sizeof rail->out - of_header},
        {rail->out.length ? (char *)rail->out_payload + of_payload : NULL,
         rail->out.length - of_payload},
    };
    ssize_t sent =
        sendmsg(rail->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        shutdown(rail->fd, SHUT_RD);
    rail->sent += sent > 0 ? (size_t)sent : 0;
    rail->sending = rail->sent < sizeof rail->out + rail->out.length;
    return !rail->sending;
}

void rail_send(struct rail *rail, struct frame frame, const void *payload)
{
    rail->sending = true;
    rail->out = frame;
    rail->out_payload = payload;
    rail->sent = 0;
    rail_flush(rail);
}

/* A long payload goes straight to its place. Returns whether there may be more. */
static bool read_socket(struct rail *rail)
{
    size_t missing = rail->receiving && rail->in_payload ? rail->in.length - rail->received : 0;

    rail->stashed -= rail->stash_at;
    memmove(rail->stash, rail->stash + rail->stash_at, rail->stashed);
    rail->stash_at = 0;
    struct iovec parts[] = {{missing ? rail->in_payload + rail->received : NULL, missing},
                            {rail->stash + rail->stashed, sizeof rail->stash - rail->stashed}};
    ssize_t got = recvmsg(rail->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        rail_close(rail, CLOSE_LOST, "sharp_an at %s: %s", rail->endpoint.text,
                   got ? strerror(errno) : "the connection ended");
    if (got <= 0)
        return false;
    size_t direct = (size_t)got < missing ? (size_t)got : missing;
    rail->received += direct;
    rail->stashed += (size_t)got - direct;
    rail->silent_seconds = 0;
    return (size_t)got == missing + parts[1].iov_len;
}

static enum rail_event unpack(struct rail *rail)
{
    size_t have = rail->stashed - rail->stash_at;

    if (!rail->receiving) {
        if (have < sizeof rail->in)
            return RAIL_NOTHING;
        memcpy(&rail->in, rail->stash + rail->stash_at, sizeof rail->in);
        rail->stash_at += sizeof rail->in;
        rail->receiving = true;
        rail->received = 0;
        rail->in_payload = NULL;
        return RAIL_HEADER;
    }
    size_t missing = rail->in.length - rail->received, count = have < missing ? have : missing;
    if (rail->in_payload)
        memcpy(rail->in_payload + rail->received, rail->stash + rail->stash_at, count);
    rail->stash_at += count;
    rail->received += count;
    rail->receiving = count < missing;
    return rail->receiving ? RAIL_NOTHING : RAIL_FRAME;
}

enum rail_event rail_receive(struct rail *rail, bool *may_read)
{
    while (rail_is_open(rail)) {
        enum rail_event event = unpack(rail);
        if (event != RAIL_NOTHING || !*may_read)
            return event;
        *may_read = read_socket(rail);
    }
    return RAIL_NOTHING;
}
