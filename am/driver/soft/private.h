/* Shared by the soft driver's own files. */
#ifndef AM_DRIVER_SOFT_PRIVATE_H
#define AM_DRIVER_SOFT_PRIVATE_H

#include <utlist.h>

#include "am/core/core.h"
#include "am/driver/soft/channel.h"
#include "am/driver/soft/violations.h"
#include "model/alloc/devices.h"

struct mapped_switch {
    uint64_t guid;
    struct channel *channel;
};

struct soft {
    struct driver driver;
    const struct am_settings *settings;
    struct event_base *base;
    struct event *tick;
    struct device_table devices;
    struct channel *channels; /* one for each sharp_an */
    size_t channel_count;
    struct mapped_switch *map; /* by GUID */
    size_t map_count;
    bool *reported_silent; /* by channel */
    bool aside_is_stale;   /* the core does not have the list that the channels call for */
    struct soft_grant *grants;
    struct violations violations;
};

/* What one switch's node holds of one tree. */
struct tree_part {
    struct channel *channel;
    json_object *set, *drop; /* the operations */
    uint64_t node;
    unsigned group, rail;
};

struct part_list {
    struct tree_part *items;
    size_t count;
    struct tree_part *sorted; /* copies to look up by tree and node, which own nothing */
};

struct soft_grant {
    struct soft *soft;
    struct driver_grant *shared;
    struct part_list parts;
    bool wanted;     /* the nodes are to hold its parts */
    bool unfaithful; /* they may hold something else, so it is to be sent again */
    bool mended, complained;
    /* The install or removal in flight. */
    done_fn done;
    void *context;
    struct event *finish;
    size_t awaited;
    bool failed;
    struct channel *silent;
    struct error failure;
    struct soft_grant *prev, *next;
};

static inline struct soft *soft_of(struct driver *driver)
{
    return CONTAINER_OF(driver, struct soft, driver);
}

/* soft.c. False if there is no other process to build on, or no memory. */
bool soft_set_aside(struct soft *soft, struct channel *channel);
const char *soft_silence_hint(const struct soft *soft);

/* directory.c: which process hosts which switch. */
int directory_read(struct soft *soft, struct error *error);
struct channel *directory_find(const struct soft *soft, uint64_t switch_guid);

/* parts.c. Fails only when out of memory, and leaves the list empty. */
int parts_describe(const struct soft *soft, const struct driver_grant *grant,
                   struct part_list *parts);
/* Whether the list has this part, with the same id and parent. */
bool parts_keep(const struct part_list *parts, const struct tree_part *part);
void parts_free(struct part_list *parts);

/* grants.c */
void grants_bind(struct driver *driver);
void grants_begin_session(struct channel *channel);
void grants_end_operation(struct channel *channel, const struct operation_item *item,
                          const char *refusal);
void grants_mend(struct soft *soft);
void grants_destroy(struct soft *soft);

#endif
