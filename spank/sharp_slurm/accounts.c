#include "spank/sharp_slurm/accounts.h"

#include <pthread.h>
#include <stdatomic.h>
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

static struct {
    pthread_mutex_t reading; /* taken before the other */
    atomic_bool has_read;
    pthread_mutex_t lock; /* held while sending too, so that two reports' parts do not mix */
    json_object *accounts;
    bool is_sent;
} latest = {.reading = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};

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

/* The "set_accounts" requests that carry the report, in order. NULL when out of memory. */
static json_object *make_requests(json_object *accounts)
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

static int read_from_slurm(struct error *error)
{
    json_object *accounts = controller_accounts(error);

    if (!accounts)
        return -1;
    pthread_mutex_lock(&latest.lock);
    if (!json_object_equal(accounts, latest.accounts))
        latest.is_sent = false;
    json_object_put(latest.accounts);
    latest.accounts = accounts;
    pthread_mutex_unlock(&latest.lock);
    latest.has_read = true;
    return 0;
}

int accounts_read(struct error *error)
{
    pthread_mutex_lock(&latest.reading);
    int result = read_from_slurm(error);
    pthread_mutex_unlock(&latest.reading);
    return result;
}

int accounts_read_once(struct error *error)
{
    int result = 0;

    if (latest.has_read)
        return 0;
    pthread_mutex_lock(&latest.reading);
    if (!latest.has_read)
        result = read_from_slurm(error);
    pthread_mutex_unlock(&latest.reading);
    return result;
}

static int send_parts(const struct site *site, const char *cluster, struct error *error)
{
    struct client client = site_client(site, NULL);
    json_object *requests = make_requests(latest.accounts);
    int result = 0;

    if (!requests)
        return fail_memory(error);
    for (size_t i = 0; result == 0 && i < json_length(requests); i++) {
        json_object *request = json_object_get(json_object_array_get_idx(requests, i));
        json_put_text(request, "cluster", cluster);
        json_object *reply = client_call(&client, request, 1000 * site->reserve_timeout, error);
        if (!reply)
            result = -1;
        json_object_put(reply);
    }
    json_object_put(requests);
    return result;
}

int accounts_send(const struct site *site, const char *cluster, struct error *error)
{
    int result = 0;

    pthread_mutex_lock(&latest.lock);
    if (latest.accounts && !latest.is_sent) {
        result = send_parts(site, cluster, error);
        latest.is_sent = result == 0;
    }
    pthread_mutex_unlock(&latest.lock);
    return result;
}

void accounts_mark_unsent(void)
{
    pthread_mutex_lock(&latest.lock);
    latest.is_sent = false;
    pthread_mutex_unlock(&latest.lock);
}

int64_t accounts_interval_ms(int64_t least_ms, int64_t took_ms)
{
    return MAX(least_ms, MIN(REST_FACTOR * took_ms, MAX_INTERVAL_MS));
}
