/* Our part of a job's AdminComment: sharp={...}, beside whatever the site wrote. */
#ifndef SPANK_COMMENT_H
#define SPANK_COMMENT_H

#include "spank/verdict.h"

/*
 * The comment with our part replaced or added. `stops` says that the job must not run, and
 * `requeue` how often we have requeued it. The caller frees the result; NULL when out of memory.
 */
char *comment_with_verdict(const char *comment, const struct verdict *verdict, bool stops,
                           int64_t requeue, int64_t max_requeues);
/* How often we have requeued the job. */
int64_t comment_requeues(const char *comment);
bool comment_has_verdict(const char *comment);
/* Whether it says that the job must not run, and why. */
bool comment_read_stop(const char *comment, char *text, size_t size);
/* The grant that the comment records for this run, without its key. */
bool comment_read_grant(const char *comment, int64_t restart, struct verdict *verdict);

#endif
