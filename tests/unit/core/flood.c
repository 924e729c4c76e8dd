/*
 * flood ADDRESS KIND CLIENTS SECONDS [USERS]: clients that misbehave, for a limited time. With
 * USERS, root connects as that many other users in turn. It prints a line once all have done their
 * worst.
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/wire/link.h"

enum {
    FIRST_UID = 60001,
    ROOM_MS = 200,
    MAX_SECONDS = 120,
    MAX_CLIENTS = 20000,
};

/* A client sends its head, the body so many times, and its tail; it never reads. */
static const struct kind {
    const char *name, *head, *body, *tail;
    size_t repeats;
    size_t step; /* the most that it sends in one turn; 0 is no limit */
    bool hangs_up;
} kinds[] = {
    {"silent", "", "", "", 0, 0, false},
    {"slow", "", " ", "", 100000, 1, false},
    {"endless", "{\"v\":\"", "x", "", 1000000, 0, false},
    {"deaf", "", "{\"v\":1,\"op\":\"challenge\"}\n", "", 40000, 0, false},
    {"echo", "{\"v\":1,\"nonce\":\"", "x", "\"}\n", 1000000, 0, false},
    {"objects", "{\"v\":1,\"munge\":\"x\",\"a\":[", "{},", "0]}\n", 300000, 0, false},
    {"waiting",
     "{\"v\":1,\"op\":\"verdict\",\"cluster\":\"c\",\"job\":\"awaited\",\"timeout_ms\":60000,\"a\":"
     "[",
     "{},", "0]}\n", 3000, 0, false},
    {"sealed", "{\"op\":\"hello\"}\n{\"v\":1,\"munge\":\"", "x", "\"}\n", 500000, 0, false},
    {"churning", "", "", "", 0, 0, true},
};

struct client {
    struct link link;
    size_t sent;
};

static void connect_as(struct client *client, const char *address, long user)
{
    if (user >= 0 && seteuid((uid_t)(FIRST_UID + user)) < 0)
        abort();
    link_open(&client->link, address, 100, NULL);
    if (user >= 0 && seteuid(0) < 0)
        abort();
}

/* With a reset, so that the machine's ports are not left in TIME_WAIT. */
static void hang_up(struct client *client)
{
    struct linger at_once = {.l_onoff = 1};

    setsockopt(client->link.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    link_close(&client->link);
}

/* Returns whether it got any further. */
static bool send_more(struct client *client, const struct buffer *script, size_t step)
{
    size_t left = script->length - client->sent;

    if (client->link.fd < 0 || !left)
        return false;
    ssize_t sent =
        send(client->link.fd, script->data + client->sent, step ? step : left, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        link_close(&client->link);
    client->sent += sent > 0 ? (size_t)sent : 0;
    return sent > 0 && !step;
}

static void flood(const char *address, const struct kind *kind, struct client *clients, long count,
                  long users, int64_t until)
{
    struct buffer script = {0};
    bool announced = false;

    buffer_printf(&script, "%s", kind->head);
    for (size_t i = 0; i < kind->repeats; i++)
        buffer_append(&script, kind->body, strlen(kind->body));
    buffer_printf(&script, "%s", kind->tail);
    for (long turn = 0, quiet = 0; clock_steady_ms() < until; turn++) {
        quiet++;
        for (long i = 0; i < count; i++) {
            if (turn == 0 || kind->hangs_up)
                connect_as(&clients[i], address, users ? i % users : -1);
            /* One after the other, so that each request has a chance to arrive whole. */
            while (send_more(&clients[i], &script, kind->step)) {
                quiet = 0;
                poll(&(struct pollfd){clients[i].link.fd, POLLOUT, 0}, 1, ROOM_MS);
            }
            if (kind->hangs_up)
                hang_up(&clients[i]);
        }
        if (quiet > 3 && !announced)
            announced = puts("flooding") >= 0 && fflush(stdout) == 0;
        if (!kind->hangs_up)
            clock_sleep_ms(20);
    }
    buffer_free(&script);
}

int main(int argc, char **argv)
{
    static struct client clients[MAX_CLIENTS];
    long count = argc > 4 ? strtol(argv[3], NULL, 10) : 0;
    long seconds = argc > 4 ? strtol(argv[4], NULL, 10) : 0;

    for (size_t i = 0; i < COUNT_OF(kinds) && count > 0; i++) {
        if (!strcmp(argv[2], kinds[i].name) && count <= MAX_CLIENTS && seconds <= MAX_SECONDS) {
            flood(argv[1], &kinds[i], clients, count, argc > 5 ? strtol(argv[5], NULL, 10) : 0,
                  clock_steady_ms() + seconds * 1000);
            return 0;
        }
    }
    fputs("usage: flood ADDRESS KIND CLIENTS SECONDS [USERS]\n", stderr);
    return 2;
}
