#include "am/driver/soft/channel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>
#include <utlist.h>

#include "common/clock.h"
#include "common/number.h"
#include "soft/protocol/host_key.h"

enum {
    FIRST_PAUSE_MS = 20,
    LONGEST_PAUSE_MS = 200,
    IDLE_MS = 500,
    BATCH_BYTES = 8000,
};

static void wake_in(struct channel *channel, int64_t ms)
{
    event_add(channel->timer, &(struct timeval){ms / 1000, ms % 1000 * 1000});
}

static json_object *next_batch(struct channel *channel)
{
    json_object *operations = json_object_new_array();
    struct operation_item *item = channel->session ? channel->queue : NULL;
    size_t bytes = 0;

    for (channel->batch = 0;
         item && channel->batch < DATAGRAM_MAX_OPERATIONS && bytes < BATCH_BYTES;
         item = item->next, channel->batch++) {
        const char *text = json_text(item->operation);
        bytes += text ? strlen(text) : 0;
        json_push(operations, json_object_get(item->operation));
    }
    return operations;
}

/* A request that cannot be made is as good as lost, and times out. */
static void make_request(struct channel *channel)
{
    json_object *request = json_object_new_object();

    if (getrandom(&channel->request, sizeof channel->request, 0) < 0 || !channel->request)
        channel->request = (uint64_t)clock_wall_us();
    json_put_guid(request, "request", channel->request);
    json_put_guid(request, "session", channel->session);
    json_put_int(request, "sequence", ++channel->sequence);
    json_put(request, "operations", next_batch(channel));
    datagram_seal(&channel->datagram, request, channel->key);
    json_object_put(request);
    channel->waited_ms = 0;
    channel->pause_ms = channel->silent ? LONGEST_PAUSE_MS : FIRST_PAUSE_MS;
}

static void receive(evutil_socket_t fd, short events, void *argument);

/* sharp_an may start after us, or come back with a new key. The file is in memory, under /run. */
static void follow_host_key(struct channel *channel)
{
    struct datagram *datagram = &channel->datagram;
    struct error error;
    uint64_t key;

    if (!channel->follows_host_key || host_key_read(&key, &error) < 0 || key == channel->key)
        return;
    json_object *request = datagram_open(datagram->bytes, datagram->length, channel->key);
    channel->key = key;
    if (request)
        datagram_seal(datagram, request, key);
    json_object_put(request);
}

/* The socket is made late, since there may be no route to the process yet. */
static void transmit(struct channel *channel)
{
    follow_host_key(channel);
    if (channel->fd < 0 && (channel->fd = endpoint_connect(&channel->endpoint, SOCK_DGRAM)) >= 0) {
        event_assign(channel->readable, event_get_base(channel->timer), channel->fd,
                     EV_READ | EV_PERSIST, receive, channel);
        event_add(channel->readable, NULL);
    }
    if (channel->fd >= 0 && channel->datagram.length)
        send(channel->fd, channel->datagram.bytes, channel->datagram.length, 0);
    wake_in(channel, channel->pause_ms);
}

static void end_first(struct channel *channel, const char *refusal)
{
    struct operation_item *item = channel->queue;

    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the queue is not empty */
    DL_DELETE(channel->queue, item);
    if (channel->handlers)
        channel->handlers->operation_ends(channel, item, refusal);
    json_object_put(item->operation);
    free(item);
}

/* Nothing is kept for it: when it answers again, a new session tells it everything. */
static void fall_silent(struct channel *channel)
{
    if (!channel->silent)
        channel->silent_since_ms = clock_steady_ms();
    channel->silent = true;
    channel->session = channel->request = 0;
    while (channel->queue)
        end_first(channel, NULL);
    channel->handlers->exchange_ends(channel);
}

/* Only pauses that have run out count, so a stall of our own is not taken for its silence. */
static void timer_fired(evutil_socket_t fd, short events, void *argument)
{
    struct channel *channel = argument;

    (void)fd;
    (void)events;
    if (channel->request) {
        channel->waited_ms += channel->pause_ms;
        channel->pause_ms =
            2 * channel->pause_ms < LONGEST_PAUSE_MS ? 2 * channel->pause_ms : LONGEST_PAUSE_MS;
        if (channel->waited_ms >= channel->timeout_ms)
            fall_silent(channel);
    }
    if (!channel->request)
        make_request(channel);
    transmit(channel);
}

static void begin_session(struct channel *channel, uint64_t session)
{
    struct operation_item *earlier = channel->queue;

    channel->session = session;
    channel->sequence = 0;
    channel->queue = NULL;
    channel->handlers->session_begins(channel);
    DL_CONCAT(channel->queue, earlier);
}

static void take_reply(struct channel *channel, json_object *reply)
{
    json_object *refusals = json_get(reply, "refusals", json_type_array);
    uint64_t offer;

    channel->request = 0;
    if (guid_parse(json_get_text(reply, "offer", ""), &offer)) {
        begin_session(channel, offer);
        wake_in(channel, channel->session ? 0 : IDLE_MS);
        return;
    }
    channel->silent = false;
    for (unsigned i = 0; i < channel->batch; i++) {
        const char *refusal = i < json_length(refusals)
                                  ? json_as_text(json_object_array_get_idx(refusals, i))
                                  : "sharp_an's answer is incomplete";
        end_first(channel, refusal && *refusal ? refusal : NULL);
    }
    json_object_put(channel->report);
    channel->report = json_object_get(reply);
    wake_in(channel, channel->queue ? 0 : IDLE_MS);
    channel->handlers->exchange_ends(channel);
}

static void receive(evutil_socket_t fd, short events, void *argument)
{
    static unsigned char bytes[DATAGRAM_MAX_BYTES];
    struct channel *channel = argument;
    ssize_t got = recv(fd, bytes, sizeof bytes, 0);
    json_object *reply = got > 0 ? datagram_open(bytes, (size_t)got, channel->key) : NULL;
    uint64_t answers;

    (void)events;
    if (channel->request && guid_parse(json_get_text(reply, "answers", ""), &answers) &&
        answers == channel->request)
        take_reply(channel, reply);
    json_object_put(reply);
}

int channel_open(struct channel *channel, struct event_base *base, struct error *error)
{
    channel->fd = -1;
    channel->timer = evtimer_new(base, timer_fired, channel);
    channel->readable = event_new(base, -1, 0, receive, channel);
    return channel->timer && channel->readable ? 0 : fail_memory(error);
}

void channel_start(struct channel *channel)
{
    wake_in(channel, 0);
}

void channel_close(struct channel *channel)
{
    channel->handlers = NULL;
    while (channel->queue)
        end_first(channel, NULL);
    if (channel->readable)
        event_free(channel->readable);
    if (channel->timer) {
        event_free(channel->timer);
        if (channel->fd >= 0)
            close(channel->fd);
    }
    json_object_put(channel->report);
}

int channel_queue(struct channel *channel, json_object *operation, void *owner, bool awaited)
{
    struct operation_item *item = json_is_whole(operation) ? malloc(sizeof *item) : NULL;

    if (!item) {
        channel->session = 0;
        return -1;
    }
    *item = (struct operation_item){
        .operation = json_object_get(operation), .owner = owner, .awaited = awaited};
    /* A silent process may just have come back: give it a whole timeout, from now. */
    if (channel->silent && !channel->session && !channel->queue)
        channel->request = 0;
    DL_APPEND(channel->queue, item);
    if (!channel->request)
        wake_in(channel, 0);
    return 0;
}

void channel_disown(struct channel *channel, const void *owner)
{
    for (struct operation_item *item = channel->queue; item; item = item->next)
        if (item->owner == owner)
            item->owner = NULL;
}

bool channel_is_settled(const struct channel *channel)
{
    return channel->session && !channel->silent && !channel->queue;
}
