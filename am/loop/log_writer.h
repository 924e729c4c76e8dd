/* Writes the log from a thread, so that a log which nobody reads loses lines and stops nothing. */
#ifndef AM_LOOP_LOG_WRITER_H
#define AM_LOOP_LOG_WRITER_H

#include <stdint.h>

/* Without a thread to be had, the log is written directly. */
void log_writer_start(void);
/* Waits a moment for the lines that are left. */
void log_writer_flush(void);
int64_t log_writer_dropped(void);

#endif
