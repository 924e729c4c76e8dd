/* What connection.c, call.c and crowd.c share about one client. */
#ifndef AM_SERVER_CONNECTION_H
#define AM_SERVER_CONNECTION_H

#include "am/server/server.h"
#include "common/wire/protocol.h"

struct connection {
    struct call call;
    struct bufferevent *stream;
    struct event *timer; /* heartbeats while serving, else the idle limit */
    enum {
        READING,
        UNSEALING,
        SERVING,
        SEALING,
        WRITING,
    } state;
    bool is_unix, large;
    bool is_full; /* its input is not read until some is served */
    bool at_end;  /* of its input: close once that is served */
    bool discarding;
    bool closed; /* waits only for MUNGE's thread to let go */
    uid_t peer_uid;
    size_t request_weight; /* until it is answered */
    size_t searched;       /* for the end of the line */
    int64_t expires_at;
    struct task task;
    json_object *message, *munge_result; /* the task's input and output */
    struct error munge_error;
    struct connection *prev, *next;
};

/* Takes over the message. If it cannot be sent, the connection closes later. */
void connection_send(struct connection *connection, json_object *message);
/* Frees it too, unless MUNGE's thread has it: then that task's end does. */
void connection_close(struct connection *connection);
void connection_free(struct connection *connection);

/* Takes over the message, a request or MUNGE's envelope of one. NULL is refused, with why_not. */
void call_begin(struct connection *connection, json_object *message, const struct error *why_not);
enum access access_of_uid(const struct server *server, uid_t uid);

/* Before a new connection is counted, and when one's socket closes. */
void crowd_admit(struct server *server);
void crowd_leave(struct connection *connection);
/* Counts what the connection holds now, and stops or resumes reading it. */
void crowd_weigh(struct connection *connection);
/* Also closes others, which may call into the core; so never call this from within the core. */
void crowd_make_room(struct connection *connection);

#endif
