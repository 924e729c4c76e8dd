/* Calls to etcd's v3 JSON gateway. They block, and one thread at a time may use a client. */
#ifndef AM_STORE_ETCD_H
#define AM_STORE_ETCD_H

#include "am/settings.h"
#include "am/store/etcd_causes.h"
#include "common/buffer.h"
#include "common/json.h"

struct etcd;

/* Checks the settings, which it borrows, and contacts nobody. NULL on failure. */
struct etcd *etcd_open(const struct am_settings *settings, struct error *error);
void etcd_close(struct etcd *etcd);
unsigned etcd_member_count(const struct etcd *etcd);

/*
 * Posts the request, which it takes over, to /v3/PATH of one member. After a failure the request
 * may or may not have been carried out, and the next call goes to another member. It logs in
 * when etcd asks for that. The caller owns the reply; NULL on failure.
 */
json_object *etcd_call(struct etcd *etcd, const char *path, json_object *request,
                       int64_t timeout_ms, struct error *error);
/* Why the last call failed, if it did. */
enum etcd_fault etcd_last_fault(const struct etcd *etcd);
/* The reply in a body that came with that HTTP status. */
json_object *etcd_parse_reply(long status, const char *body, size_t length, struct error *error);

/* {"key": etcd_prefix + name}. The name may have NULs in it. */
json_object *etcd_key(const struct etcd *etcd, const char *name, size_t length);
/* Adds "range_end" to that. */
json_object *etcd_until(const struct etcd *etcd, json_object *key, const char *end, size_t length);
/* All keys below a name that ends in '/'. */
json_object *etcd_folder(const struct etcd *etcd, const char *name);
/* An object with one member, which it takes over. */
json_object *etcd_wrap(const char *member, json_object *value);
/* The gateway writes 64-bit numbers as text, and leaves out those that are 0. */
int64_t etcd_number(json_object *object, const char *member);
/* Appends the bytes of "key" or "value". False if they cannot be read. */
bool etcd_bytes(json_object *pair, const char *member, struct buffer *bytes);

#endif
