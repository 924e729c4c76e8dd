/* A real sharp_am on a generated fabric of 8 rails, in a directory of its own. */
#ifndef BENCH_DAEMON_PROCESS_H
#define BENCH_DAEMON_PROCESS_H

#include <sys/types.h>

#include "common/wire/link.h"

struct daemon_process {
    char directory[64], socket[96];
    unsigned hosts;
    const char *history_size;
    const char *settings; /* lines of a settings file; may be NULL */
    pid_t pid;
};

/* The directory is made here, beside the build: /tmp may be memory, where a sync costs nothing. */
void daemon_prepare(struct daemon_process *daemon, unsigned hosts);
/* Returns the milliseconds until it answered. */
double daemon_start(struct daemon_process *daemon);
void daemon_kill(struct daemon_process *daemon);
void daemon_remove(struct daemon_process *daemon);
/* A line of /proc/PID/status, such as "VmRSS:", in MiB. */
double daemon_memory(const struct daemon_process *daemon, const char *field);

void daemon_connect(const struct daemon_process *daemon, struct link *link);
/* Takes over the request. The caller owns the reply. */
json_object *exchange(struct link *link, json_object *request);
/* For a job on two neighbouring hosts, which must be granted. */
void reserve_pair(struct link *link, long job, unsigned pair);
void release_job(struct link *link, long job);

double wall_ms(void);

#endif
