/* The protocol's operations; docs/protocol.md describes each. */
#ifndef AM_SERVER_OPERATIONS_H
#define AM_SERVER_OPERATIONS_H

#include "am/report/request.h"
#include "am/server/server.h"

/* Checks the request's version and the caller's access, and runs its operation. */
void operation_dispatch(struct call *call);

/* An operation answers its call, now or later, or returns -1 with what is wrong in the request. */
typedef int operation_fn(struct call *call, struct error *error);

/* One of `run` and `view` is set. */
struct operation {
    const char *name;
    enum access access;
    operation_fn *run;
    view_fn *view;
};

operation_fn op_reserve, op_verdict, op_release, op_drop_hosts, op_used,
    op_enforces;                                                            /* ops_job.c */
operation_fn op_held, op_await_lookups, op_lookup_failed, op_await_records; /* ops_watch.c */
operation_fn op_agree;                                                      /* ops_watch.c */
operation_fn op_snapshot;                                                   /* ops_steer.c */
operation_fn op_expect_plugin;                                              /* ops_expect.c */
operation_fn op_report_node, op_set_nodes, op_infiniband_nodes;             /* ops_node.c */
operation_fn op_drain, op_resume, op_drains;                                /* ops_drain.c */
operation_fn op_measured;                                                   /* ops_measure.c */
operation_fn op_report_faults, op_set_trial;                                /* ops_trial.c */
operation_fn op_report;                                                     /* ops_report.c */
operation_fn op_challenge, op_attach;                                       /* ops_application.c */

/* Replies once all changes so far are on disk, or fails as "unsaved". */
void call_reply_when_saved(struct call *call);

/* Asks the cluster's watcher to look the job up for this caller. False if none is listening. */
bool watcher_delegate(struct call *call);
/* For a "verdict" call that gets none: "unknown", or "none" if its job is not enforced. */
json_object *reply_without_verdict(const struct call *call);
/* Hands the job's verdict, or its wait, to the watcher that keeps the job's record. */
void watcher_record(struct server *server, const struct job *job);
/* Sends the reply, which it takes over, once the job's record is written, or a second has passed.
 */
void call_reply_when_recorded(struct call *call, const struct job *job, json_object *reply);
json_object *watchers_json(const struct server *server);
void watchers_free(struct server *server);

json_object *steerings_json(const struct server *server);
void steerings_free(struct server *server);
/* Whether a scheduler plugin of this cluster has just called, from that version of Slurm. */
bool steering_is_heard(const struct server *server, const char *cluster, const char *slurm);
json_object *expectations_json(const struct server *server);
void expectations_free(struct server *server);
/* Call it once the connections have gone. */
void reports_free(struct server *server);
void detached_waiters_free(struct server *server);

#endif
