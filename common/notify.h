#ifndef COMMON_NOTIFY_H
#define COMMON_NOTIFY_H

/* Sends systemd a state such as "READY=1". Does nothing when not started by it. */
void notify_service_manager(const char *state);

#endif
