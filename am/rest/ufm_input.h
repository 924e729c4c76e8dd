/*
 * What UFM's clients send, read as leniently as they write it: a number or a truth may come as a
 * text, and a list as a text with commas. A member that is absent or null leaves *value alone.
 */
#ifndef AM_REST_UFM_INPUT_H
#define AM_REST_UFM_INPUT_H

#include "common/strlist.h"
#include "model/fabric/fabric.h"

/* The member, or NULL if it is absent or null. */
json_object *ufm_member(json_object *object, const char *key);
int ufm_read_bool(json_object *object, const char *key, bool *value, struct error *error);
int ufm_read_int(json_object *object, const char *key, int64_t min, int64_t max, int64_t *value,
                 struct error *error);
/* Hexadecimal, with or without 0x and the membership bit. */
int ufm_parse_pkey(const char *text, uint16_t *pkey, struct error *error);
/* The member "pkey"; an empty text is none. */
int ufm_read_pkey(json_object *object, uint16_t *pkey, struct error *error);

/* Zero is an empty list. Free it also after a failure. */
struct port_list {
    uint64_t *guids;
    size_t count, capacity;
    struct strlist unknown_hosts;
};

/* Both take a text, or an array of texts. */
int ports_add_guids(struct port_list *ports, json_object *guids, struct error *error);
/* Adds every port of each host. Fails, naming them, if the fabric has none of the hosts. */
int ports_add_hosts(struct port_list *ports, const struct fabric *fabric, json_object *hosts,
                    struct error *error);
/* Names the unknown hosts, and has the value -1. */
int ports_fail_for_unknown(const struct port_list *ports, struct error *error);
/* Adds "unknown_hosts" to a reply, if there are any. Returns whether there are. */
bool ports_put_unknown(const struct port_list *ports, json_object *reply);
void ports_free(struct port_list *ports);

#endif
