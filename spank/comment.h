/*
 * Our record in a job's AdminComment: sharp={...}, beside whatever the site wrote. In a comment
 * that is a JSON object, it is the text of the member "sharp", so that the comment still parses.
 */
#ifndef SPANK_COMMENT_H
#define SPANK_COMMENT_H

#include "spank/verdict.h"

/* What follows from the verdict for the job. */
enum fate {
    FATE_RUNS,
    FATE_STOPS, /* it must not run */
    FATE_WAITS, /* for the jobs in its way */
    FATE_HELD,  /* until sharp_am is back */
};

/* How often we have requeued the job, and held it. They bound both. */
struct attempts {
    int64_t requeues, max_requeues, holds;
};

/* These give the comment with our part replaced or added. The caller frees it; NULL without memory.
 */
char *comment_with_verdict(const char *comment, const struct verdict *verdict, enum fate fate,
                           struct attempts attempts);
/* For a job that is pending again: it has no verdict, and this is why. */
char *comment_with_note(const char *comment, const char *note);

struct attempts comment_attempts(const char *comment);
bool comment_has_verdict(const char *comment);
bool comment_says_held(const char *comment);
/* Whether it says that the job must not run, and why. */
bool comment_read_stop(const char *comment, char *text, size_t size);
/* The grant that the comment records for this run, or with -1 for any. It has no key. */
bool comment_read_grant(const char *comment, int64_t restart, struct verdict *verdict);

#endif
