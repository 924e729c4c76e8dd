#include "common/wire/link.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/number.h"
#include "common/wire/address.h"
#include "common/wire/protocol.h"

/* Returns 0, or an errno value. */
static int await(int fd, short events, int64_t deadline)
{
    struct pollfd watch = {.fd = fd, .events = events};

    for (;;) {
        int64_t left = deadline - clock_steady_ms();
        int ready = poll(&watch, 1, left > 0 ? (int)left : 0);
        if (ready >= 0)
            return ready ? 0 : ETIMEDOUT;
        if (errno != EINTR)
            return errno;
    }
}

/* Returns 0, or an errno value. */
static int connect_to(struct link *link, const struct sockaddr *peer, socklen_t size,
                      int64_t deadline)
{
    int fd = socket(peer->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int problem, on = 1;
    socklen_t problem_size = sizeof problem;

    if (fd < 0)
        return errno;
    /* A Unix socket with a full backlog cannot be polled for room. */
    while ((problem = connect(fd, peer, size) < 0 ? errno : 0) == EAGAIN &&
           clock_steady_ms() < deadline)
        clock_sleep_ms(10);
    if (problem == EINPROGRESS && !(problem = await(fd, POLLOUT, deadline)))
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &problem, &problem_size);
    if (problem) {
        link->timed_out = problem == ETIMEDOUT || problem == EAGAIN;
        close(fd);
        return problem;
    }
    if (!link->is_unix)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    link->fd = fd;
    return 0;
}

static int connect_tcp(struct link *link, const struct address *address, struct error *cause)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int status = getaddrinfo(address->host, address->port, &hints, &found);
    int untried = 0, problem = EHOSTUNREACH;

    if (status)
        return fail(cause, "%s", gai_strerror(status));
    int64_t deadline = clock_steady_ms() + link->silence_ms;
    for (struct addrinfo *peer = found; peer; peer = peer->ai_next)
        untried++;
    /* Each address gets its share of the time, so that a dead IPv6 route cannot hide IPv4. */
    for (struct addrinfo *peer = found; peer && problem && untried > 0; peer = peer->ai_next) {
        int64_t now = clock_steady_ms();
        problem =
            connect_to(link, peer->ai_addr, peer->ai_addrlen, now + (deadline - now) / untried--);
    }
    freeaddrinfo(found);
    return problem ? fail(cause, "%s", strerror(problem)) : 0;
}

int link_open(struct link *link, const char *text, int silence_ms, struct error *error)
{
    struct address address;

    *link = (struct link){.fd = -1, .silence_ms = silence_ms};
    if (address_parse(text, &address, error) < 0)
        return -1;
    link->is_unix = address.is_unix;
    if (!address.is_unix)
        return connect_tcp(link, &address, error);
    int problem = connect_to(link, (struct sockaddr *)&address.path, sizeof address.path,
                             clock_steady_ms() + silence_ms);
    link->is_missing = problem == ENOENT;
    return problem ? fail(error, "%s", strerror(problem)) : 0;
}

void link_close(struct link *link)
{
    if (link->fd >= 0)
        close(link->fd);
    link->fd = -1;
    buffer_free(&link->input);
}

int link_send(struct link *link, json_object *message, struct error *error)
{
    const char *text = json_text(message);
    struct buffer line = {0};
    int64_t deadline = clock_steady_ms() + link->silence_ms;

    if (text)
        buffer_printf(&line, "%s\n", text);
    int problem = !text || line.failed ? ENOMEM : line.length > PROTOCOL_MAX_REQUEST ? EMSGSIZE : 0;
    for (size_t sent = 0; !problem && sent < line.length;) {
        ssize_t count = send(link->fd, line.data + sent, line.length - sent, MSG_NOSIGNAL);
        if (count >= 0)
            sent += (size_t)count;
        else
            problem =
                errno == EAGAIN || errno == EINTR ? await(link->fd, POLLOUT, deadline) : errno;
    }
    buffer_free(&line);
    return problem ? fail(error, "cannot send the request: %s", strerror(problem)) : 0;
}

static int read_more(struct link *link, int64_t deadline, struct error *error)
{
    int64_t now = clock_steady_ms(), silence_end = now + link->silence_ms;
    char chunk[16384];

    link->timed_out =
        now > deadline || await(link->fd, POLLIN, silence_end < deadline ? silence_end : deadline);
    if (link->timed_out)
        return silence_end < deadline ? fail(error, "silent for %d ms", link->silence_ms)
                                      : fail(error, "no answer by the deadline");
    ssize_t count = recv(link->fd, chunk, sizeof chunk, 0);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : fail(error, "%s", strerror(errno));
    if (count == 0)
        return fail(error, "it closed the connection");
    buffer_append(&link->input, chunk, (size_t)count);
    if (link->input.length > PROTOCOL_MAX_REPLY)
        return fail(error, "the reply is longer than %d MiB", PROTOCOL_MAX_REPLY >> 20);
    return link->input.failed ? fail_memory(error) : 0;
}

static json_object *read_message(struct link *link, int64_t deadline, struct error *error)
{
    struct buffer *input = &link->input;
    const char *end;

    for (size_t searched = 0;
         !(end = memchr(buffer_text(input) + searched, '\n', input->length - searched));) {
        searched = input->length;
        if (read_more(link, deadline, error) < 0)
            return NULL;
    }
    size_t length = (size_t)(end - buffer_text(input));
    json_object *message = json_parse_object(input->data, length, error);
    input->length -= length + 1;
    memmove(input->data, end + 1, input->length + 1);
    return message;
}

json_object *link_receive(struct link *link, int64_t timeout_ms, struct error *error)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;
    json_object *message;

    while ((message = read_message(link, deadline, error)) && json_get_bool(message, "working"))
        json_object_put(message);
    return message;
}

json_object *request_new(const char *op)
{
    json_object *request = json_object_new_object();

    json_put_int(request, "v", PROTOCOL_VERSION);
    json_put_text(request, "op", op);
    return request;
}

json_object *envelope_new(const char *key, const char *text, struct error *error)
{
    json_object *envelope = json_object_new_object();

    json_put_int(envelope, "v", PROTOCOL_VERSION);
    json_put_text(envelope, key, text);
    if (!envelope)
        error_format(error, "out of memory");
    return envelope;
}

bool request_is_public(json_object *request)
{
    return json_has_text(request, "op", "release") || json_has_text(request, "op", "drop_hosts") ||
           json_has_text(request, "op", "enforces");
}

int challenge_make(char text[CHALLENGE_TEXT_SIZE], struct error *error)
{
    unsigned char bytes[PROTOCOL_CHALLENGE_BYTES];

    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return fail(error, "no random numbers");
    hex_format(bytes, sizeof bytes, text);
    return 0;
}

bool challenge_is_valid(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");

    return digits == CHALLENGE_TEXT_SIZE - 1 && !text[digits];
}

int reply_check(json_object *reply, struct error *error)
{
    if (json_get_bool(reply, "ok"))
        return 0;
    return fail(error, "%s", json_get_text(reply, "message", "the reply is not sharp_am's"));
}

static json_object *job_request(const char *op, const char *cluster, const char *job, int64_t stamp)
{
    json_object *request = request_new(op);

    json_put_text(request, "cluster", cluster);
    json_put_text(request, "job", job);
    json_put_int(request, "stamp", stamp);
    return request;
}

json_object *release_request(const char *cluster, const char *job, int64_t stamp, const char *cause)
{
    json_object *request = job_request("release", cluster, job, stamp);

    json_put_text(request, "cause", cause);
    return request;
}

json_object *drop_hosts_request(const char *cluster, const char *job, int64_t stamp,
                                const char *hosts)
{
    json_object *request = job_request("drop_hosts", cluster, job, stamp);

    json_put_text(request, "hosts", hosts);
    return request;
}
