#ifndef COMMON_NOTIFY_H
#define COMMON_NOTIFY_H

#include <stdint.h>

/* Sends systemd a state such as "READY=1". Does nothing when not started by it. */
void notify_service_manager(const char *state);
/* How often to send "WATCHDOG=1"; 0 if systemd keeps no watch. */
int64_t notify_watchdog_ms(void);

#endif
