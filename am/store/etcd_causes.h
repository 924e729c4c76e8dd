/* What a failed call to etcd means, and what mends it. */
#ifndef AM_STORE_ETCD_CAUSES_H
#define AM_STORE_ETCD_CAUSES_H

#include <curl/curl.h>

#include "common/error.h"

enum etcd_fault {
    ETCD_SILENT, /* it is down, out of reach, or has no quorum */
    ETCD_REFUSES,
    ETCD_WANTS_LOGIN,
    ETCD_FULL,
    ETCD_COMPACTED, /* the revision that was asked for is gone */
};

/* For a call that got no reply. `detail` is curl's error buffer. */
enum etcd_fault etcd_explain_transport(CURLcode code, const char *detail, struct error *cause);
/* Adds to the cause that etcd_parse_reply gave. */
enum etcd_fault etcd_explain_reply(long status, struct error *cause);

#endif
