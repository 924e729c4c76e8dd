/* Offers the service record: to the subnet administrator (SA), and over rdmacm. */
#ifndef AM_LIVE_ANNOUNCE_H
#define AM_LIVE_ANNOUNCE_H

#include "am/core/core.h"
#include "am/loop/worker.h"
#include "common/rdma/service_record.h"

struct announcer {
    struct event_base *base;
    struct core *core;
    struct worker *worker; /* borrowed, as is the descriptor */
    int cancel_fd;
    char address[SERVICE_ADDRESS_SIZE]; /* "" if there is nothing to offer */
    struct event *timer, *asked;
    struct task task;
    /* The worker's, while the task runs. */
    struct {
        uint64_t port_guid; /* to register on; 0 to list the ports instead */
        bool wants_server;
        int result;
        struct buffer output;
        struct error error, server_error;
        struct cm_server *server;
    } round;
    /* The loop's. */
    struct cm_server *server;
    uint64_t port_guid, registered_guid;
    int64_t manager_lid, answers;
    struct error sa_failure, server_failure; /* "" if none */
};

/* Fails if a setting is wrong. */
int announcer_check(const struct am_settings *settings, struct error *error);
int announcer_start(struct announcer *announcer, struct event_base *base, struct core *core,
                    struct worker *worker, int cancel_fd, struct error *error);
json_object *announcer_report(const struct announcer *announcer);
/* Stop the worker first. Withdraws the record, which blocks for a moment. */
void announcer_close(struct announcer *announcer);

#endif
