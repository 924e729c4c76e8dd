/*
 * The text of a job's record: sharp={...} in its AdminComment, beside whatever the site wrote. In a
 * comment that is a JSON object it is the member "sharp", so that the comment still parses.
 *
 * Only the watcher writes it. A refusal, which may have a user's free text, is never read back.
 */
#ifndef SPANK_RECORD_H
#define SPANK_RECORD_H

#include "spank/verdict.h"

/*
 * These return the comment with its record replaced or added. The caller frees it. It is NULL when
 * out of memory.
 */
char *record_verdict(const char *comment, const struct verdict *verdict);
/* For a job whose recorded run is over, and which will run again. */
char *record_requeue(const char *comment);
/* For a job that runs on without the grant that it has on record. */
char *record_release(const char *comment);

/* Whether the record is a run's verdict or wait, which a requeue would make untrue. */
bool record_has_verdict(const char *comment);
/* The restart count of the run that the record is about, or -1 if it names none. */
int64_t record_restart(const char *comment);
/* Reads the grant of the run with this restart count, if that is the record. It has no key. */
bool record_read_grant(const char *comment, int64_t restart, struct verdict *verdict);
/* The same for a run that is within one NVLink domain. The verdict is changed only if it is. */
bool record_read_not_needed(const char *comment, int64_t restart, struct verdict *verdict);

#endif
