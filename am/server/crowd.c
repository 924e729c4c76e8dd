/* Keeps clients within the daemon's memory and descriptors, by closing the oldest. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "am/server/connection.h"

enum {
    /* Only so many clients may hold this much at once, in input, request and reply together. */
    LARGE_BYTES = 16384,
    MAX_LARGE = 32,
};

static void set_large(struct connection *connection, bool large)
{
    connection->call.server->large_count += (size_t)large - (size_t)connection->large;
    connection->large = large;
}

void crowd_weigh(struct connection *connection)
{
    size_t input = evbuffer_get_length(bufferevent_get_input(connection->stream));
    size_t output = evbuffer_get_length(bufferevent_get_output(connection->stream));
    bool is_full = input >= PROTOCOL_MAX_REQUEST;

    set_large(connection, input + output + connection->request_weight > LARGE_BYTES);
    /* Not a watermark: libevent crashes if it has no memory for one. */
    if (is_full != connection->is_full && !connection->at_end)
        (is_full ? bufferevent_disable : bufferevent_enable)(connection->stream, EV_READ);
    connection->is_full = is_full;
}

static bool is_slurm(const struct connection *connection)
{
    return connection->call.access == ACCESS_TRUSTED &&
           (connection->state != READING || connection->is_unix);
}

/* The oldest goes first, and Slurm's own calls never: a flood of clients cannot keep them out. */
static bool evict_one(struct server *server, const struct connection *spared, bool only_large)
{
    for (struct connection *victim = server->connections; victim; victim = victim->next) {
        if (victim != spared && !victim->closed && !is_slurm(victim) &&
            (victim->large || !only_large)) {
            connection_close(victim);
            return true;
        }
    }
    return false;
}

void crowd_make_room(struct connection *connection)
{
    struct server *server = connection->call.server;

    crowd_weigh(connection);
    while (server->large_count > MAX_LARGE && evict_one(server, connection, true))
        continue;
}

void crowd_admit(struct server *server)
{
    if (server->connection_count >= server->max_connections)
        evict_one(server, NULL, false);
}

void crowd_leave(struct connection *connection)
{
    set_large(connection, false);
    connection->call.server->connection_count--;
}
