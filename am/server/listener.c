/* The server's sockets. */
#include <errno.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "am/loop/timer.h"
#include "am/server/operations.h"
#include "common/clock.h"
#include "common/directory.h"
#include "common/log.h"
#include "common/number.h"
#include "common/wire/address.h"
#include "common/wire/slurm_facts.h"

enum {
    MUNGE_THREADS = 4,
    BACKLOG = 4096,
    MAX_CONNECTIONS = 16384,
    ACCEPT_PAUSE_MS = 100,
    ACCEPTS_IN_A_ROW = 1024,
};

static void pause_accepting(struct server *server, struct evconnlistener *listener, int64_t ms)
{
    struct timeval pause = timeval_of_ms(ms);

    server->accepted_count = 0; /* each listener gets as many */
    if (evtimer_add(server->resume_accepting, &pause) == 0)
        evconnlistener_disable(listener);
}

/* libevent accepts until nobody is left, which in a flood is never. So the others get a turn. */
static void accepted(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
                     int size, void *argument)
{
    struct server *server = argument;

    (void)size;
    connection_accept(server, fd, peer->sa_family == AF_UNIX);
    /* Well before those that have not been read yet could be evicted. */
    if (++server->accepted_count >= ACCEPTS_IN_A_ROW ||
        server->accepted_count >= server->max_connections / 4)
        pause_accepting(server, listener, 0);
}

static void resume_accepting(evutil_socket_t fd, short events, void *argument)
{
    struct server *server = argument;

    (void)fd;
    (void)events;
    for (size_t i = 0; i < server->listener_count; i++)
        evconnlistener_enable(server->listeners[i]);
}

/* Out of descriptors, the socket stays readable, and the loop would spin. */
static void accept_failed(struct evconnlistener *listener, void *argument)
{
    log_debug("cannot accept a connection: %s", strerror(errno));
    pause_accepting(argument, listener, ACCEPT_PAUSE_MS);
}

/* Returns 0, or an errno value. */
static int listen_on(struct server *server, const struct sockaddr *address, socklen_t size)
{
    unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;
    struct evconnlistener *listener = NULL;

    if (fd < 0)
        return errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (address->sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
    if (bind(fd, address, size) < 0 ||
        !(listener = evconnlistener_new(server->base, accepted, server, flags, BACKLOG, fd))) {
        int problem = errno;
        close(fd);
        return problem;
    }
    evconnlistener_set_error_cb(listener, accept_failed);
    server->listeners[server->listener_count++] = listener;
    return 0;
}

/* The lock says that a socket left at this path is dead, and ours to replace. */
static int lock_socket(struct server *server, const char *path, struct error *error)
{
    char lock_path[PATH_MAX];
    struct stat status;

    snprintf(lock_path, sizeof lock_path, "%s.lock", path);
    int fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return fail(error, "cannot create %s: %s", lock_path, strerror(errno));
    bool locked = flock(fd, LOCK_EX | LOCK_NB) == 0;
    if (locked && (lstat(path, &status) < 0 || S_ISSOCK(status.st_mode))) {
        server->socket_lock = fd;
        unlink(path);
        return 0;
    }
    close(fd);
    return locked ? fail(error, "unix_socket %s exists, and is not a socket", path)
                  : fail(error, "another sharp_am is listening on %s", path);
}

static int listen_unix(struct server *server, const char *path, struct error *error)
{
    struct address address;

    if (address_parse(path, &address, error) < 0)
        return -1;
    if (!address.is_unix)
        return fail(error, "unix_socket must be a path, not \"%s\"", path);
    if (directory_create_for(path, error) < 0 || lock_socket(server, path, error) < 0)
        return -1;
    int problem = listen_on(server, (struct sockaddr *)&address.path, sizeof address.path);
    if (problem || chmod(path, 0666) < 0)
        return fail(error, "cannot listen on %s: %s", path, strerror(problem ? problem : errno));
    return 0;
}

static int listen_tcp(struct server *server, const struct am_settings *settings,
                      struct error *error)
{
    static const int families[] = {AF_UNSPEC, AF_INET, AF_INET6};
    struct addrinfo hints = {.ai_family = families[settings->smx_sock_addr_family],
                             .ai_socktype = SOCK_STREAM,
                             .ai_flags = AI_PASSIVE | AI_NUMERICSERV};
    struct addrinfo *found;
    const char *shown = settings->smx_sock_address ? settings->smx_sock_address : "*";
    size_t before = server->listener_count;
    char port[24];
    int problem = 0;

    snprintf(port, sizeof port, "%" PRId64, settings->smx_sock_port);
    int status = getaddrinfo(settings->smx_sock_address, port, &hints, &found);
    if (status)
        return fail(error, "smx_sock_address %s: %s", shown, gai_strerror(status));
    bool fatal = false;
    for (struct addrinfo *at = found; at && !fatal && server->listener_count < SERVER_MAX_LISTENERS;
         at = at->ai_next) {
        problem = listen_on(server, at->ai_addr, at->ai_addrlen);
        /* A host may lack one of the families; a name may give one address twice. */
        fatal = problem && problem != EAFNOSUPPORT && problem != EADDRNOTAVAIL &&
                !(settings->smx_sock_address && server->listener_count > before);
    }
    freeaddrinfo(found);
    if (fatal || server->listener_count == before)
        return fail(error, "cannot listen on %s port %s: %s", shown, port, strerror(problem));
    return 0;
}

/* An eighth of the descriptors is kept for the store, MUNGE and the driver. */
static size_t connection_limit(void)
{
    struct rlimit files = {1024, 1024};

    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < files.rlim_max) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
        getrlimit(RLIMIT_NOFILE, &files);
    }
    rlim_t spare = files.rlim_cur / 8 > 32 ? files.rlim_cur / 8 : 32;
    rlim_t usable = files.rlim_cur > 2 * spare ? files.rlim_cur - spare : files.rlim_cur / 2;
    return usable < MAX_CONNECTIONS ? (size_t)usable : MAX_CONNECTIONS;
}

static uid_t find_slurm_user(const char *name)
{
    const struct passwd *entry = name ? getpwnam(name) : NULL;
    int64_t number;

    if (entry)
        return entry->pw_uid;
    if (name && number_parse(name, 0, UINT32_MAX - 1, &number))
        return (uid_t)number;
    if (name)
        log_warning("slurm_user: there is no user \"%s\" here; give SlurmUser's name or uid", name);
    return 0;
}

int server_open(struct server *server, struct error *error)
{
    const struct am_settings *settings = server->settings;
    struct event_base *base = server->base;
    struct slurm_facts slurm;

    slurm_facts_read(NULL, &slurm);
    server->refuses_munge = slurm.uses_sack;
    server->opened_us = clock_wall_us();
    server->slurm_uid = find_slurm_user(settings->slurm_user);
    server->munge_socket = settings->munge_socket;
    server->resume_accepting = evtimer_new(base, resume_accepting, server);
    server->socket_lock = -1;
    server->max_connections = connection_limit();
    if (!server->resume_accepting)
        return fail_memory(error);
    event_priority_set(server->resume_accepting, PRIORITY_UNPROVEN);
    if (!settings->unix_socket && !settings->smx_sock_port)
        return fail(error, "neither unix_socket nor smx_sock_port is set");
    if ((settings->unix_socket && listen_unix(server, settings->unix_socket, error) < 0) ||
        (settings->smx_sock_port && listen_tcp(server, settings, error) < 0))
        return -1;
    server->munge = worker_start(base, MUNGE_THREADS, error);
    return server->munge ? 0 : -1;
}

void server_close(struct server *server)
{
    if (!server->opened_us)
        return;
    worker_stop(server->munge);
    connections_free(server);
    watchers_free(server);
    steerings_free(server);
    expectations_free(server);
    detached_waiters_free(server);
    reports_free(server);
    for (size_t i = 0; i < server->listener_count; i++)
        evconnlistener_free(server->listeners[i]);
    if (server->resume_accepting)
        event_free(server->resume_accepting);
    if (server->socket_lock >= 0) {
        unlink(server->settings->unix_socket);
        close(server->socket_lock);
    }
}
