#include "spank/sharp_slurm/accounts.h"

#include <string.h>
#include <sys/param.h>
#include <uthash.h>

#include "common/clock.h"
#include "common/wire/link.h"

enum {
    /* Far below the limits of a request, a MUNGE credential and etcd, and quick to parse. */
    PART_BYTES = 64 << 10,
    /* slurmctld holds locks while it lists its accounts, so it rests this many times as long. */
    REST_FACTOR = 20,
    MAX_INTERVAL_MS = 120000,
};

/* The hash keeps a name in the same part when others come and go, so most parts stay the same. */
static json_object *part_for(json_object *requests, const char *name)
{
    unsigned hash;

    HASH_VALUE(name, strlen(name), hash);
    return json_get(json_object_array_get_idx(requests, hash % json_length(requests)), "accounts",
                    json_type_object);
}

/* Returns part[key], which it adds with the type of `like` if need be. NULL when out of memory. */
static json_object *find_or_add(json_object *part, const char *key, json_object *like)
{
    if (json_object_object_get(part, key))
        return json_object_object_get(part, key);
    if (json_object_is_type(like, json_type_array))
        json_put(part, key, json_object_new_array());
    else
        json_put(part, key, json_object_new_object());
    return json_object_object_get(part, key);
}

static bool deal_table(json_object *requests, const char *key, json_object *table)
{
    json_object_object_foreach(table, name, value) {
        json_object *share = find_or_add(part_for(requests, name), key, table);

        json_put(share, name, json_object_get(value));
        if (!json_is_whole(share))
            return false;
    }
    return true;
}

static bool deal_names(json_object *requests, const char *key, json_object *names)
{
    for (size_t i = 0; i < json_length(names); i++) {
        json_object *name = json_object_array_get_idx(names, i);
        json_object *share = find_or_add(part_for(requests, json_as_text(name)), key, names);

        json_push(share, json_object_get(name));
        if (!json_is_whole(share))
            return false;
    }
    return true;
}

static bool deal(json_object *requests, json_object *accounts)
{
    json_object_object_foreach(accounts, key, member) {
        bool is_dealt;

        if (json_object_is_type(member, json_type_array))
            is_dealt = deal_names(requests, key, member);
        else
            is_dealt = deal_table(requests, key, member);
        if (!is_dealt)
            return false;
    }
    return true;
}

static json_object *empty_requests(int64_t count)
{
    json_object *requests = json_object_new_array();
    int64_t report = clock_steady_ms();

    for (int64_t i = 0; i < count; i++) {
        json_object *request = request_new("set_accounts");

        json_put_int(request, "report", report);
        json_put_int(request, "part", i);
        json_put_int(request, "parts", count);
        json_put(request, "accounts", json_object_new_object());
        json_push(requests, request);
    }
    return requests;
}

json_object *accounts_requests(json_object *accounts)
{
    const char *text = json_text(accounts);
    int64_t count = 1;

    if (!text)
        return NULL;
    /* Doubling keeps the count, and so each name's part, the same while a cluster grows. */
    for (size_t bytes = strlen(text); bytes > PART_BYTES; bytes /= 2)
        count *= 2;

    json_object *requests = empty_requests(count);
    if (!json_is_whole(requests) || !deal(requests, accounts)) {
        json_object_put(requests);
        return NULL;
    }
    return requests;
}

int64_t accounts_interval_ms(int64_t least_ms, int64_t took_ms)
{
    return MAX(least_ms, MIN(REST_FACTOR * took_ms, MAX_INTERVAL_MS));
}
