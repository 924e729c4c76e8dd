/* From the daemon's sums for a period to the report that every form shows. */
#ifndef CMD_REPORT_DIGEST_H
#define CMD_REPORT_DIGEST_H

#include "common/json.h"

enum {
    MS_PER_HOUR = 3600 * 1000
};

/*
 * Adds "tenants", "reasons", "switches" and "refused_users" to the reply. Those and its "users"
 * are sorted, the largest first. Without memory the reply is spoilt.
 */
void digest_reply(json_object *reply);
/* A member that is in milliseconds, in hours. */
double digest_hours(json_object *sums, const char *key);

#endif
