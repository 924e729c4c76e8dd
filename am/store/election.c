#include "am/store/election.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base64.h"
#include "common/clock.h"
#include "common/number.h"

enum {
    ROUND_MS = 300,
    /* Short, so that all members can be tried before the lease runs out. */
    CALL_MS = 700,
    /* etcd's clock may run faster than ours. */
    MARGIN_MS = 300,
    NAME_SIZE = 96,
};

struct election {
    const struct am_settings *settings;
    char name[NAME_SIZE];
    pthread_t thread;
    sem_t stop;
    /* The thread's own. */
    struct etcd *etcd;
    int64_t lease;
    /* Guarded by the lock. */
    pthread_mutex_t lock;
    int64_t term, sure_until_ms;
    bool has_lost, has_asked;
    struct error trouble; /* "" while etcd answers */
    char leader[NAME_SIZE];
    struct strlist members;
};

static json_object *lease_request(const struct election *election)
{
    json_object *request = json_object_new_object();

    json_put_int(request, "ID", election->lease);
    return request;
}

/* Under the lock. */
static void note_expiry(struct election *election)
{
    election->has_lost |= election->term && clock_steady_ms() >= election->sure_until_ms;
}

static int renew(struct election *election, struct error *error)
{
    json_object *request = lease_request(election);

    if (!election->lease)
        json_put_int(request, "TTL", election->settings->etcd_lease);
    json_object *reply =
        etcd_call(election->etcd, election->lease ? "lease/keepalive" : "lease/grant", request,
                  CALL_MS, error);
    if (!reply)
        return -1;
    election->lease = etcd_number(reply, "TTL") > 0 ? etcd_number(reply, "ID") : 0;
    json_object_put(reply);
    return election->lease ? 0 : fail(error, "its lease in etcd has run out");
}

static json_object *put_with_lease(const struct election *election, const char *key)
{
    json_object *put = etcd_key(election->etcd, key, strlen(key));

    json_put(put, "value", json_new_base64(election->name, strlen(election->name)));
    json_put_int(put, "lease", election->lease);
    return etcd_wrap("request_put", put);
}

/* Makes the key unless it exists. */
static json_object *offer(const struct election *election, const char *key)
{
    json_object *request = json_object_new_object(),
                *compare = etcd_key(election->etcd, key, strlen(key));
    json_object *compares = json_object_new_array(), *success = json_object_new_array();

    json_put_text(compare, "target", "CREATE");
    json_put_int(compare, "create_revision", 0);
    json_push(compares, compare);
    json_push(success, put_with_lease(election, key));
    json_put(request, "compare", compares);
    json_put(request, "success", success);
    return etcd_wrap("request_txn", request);
}

/* Stands for election, says that it is there, and reads who else is. */
static json_object *campaign(struct election *election, struct error *error)
{
    json_object *steps = json_object_new_array();
    char member[64];

    snprintf(member, sizeof member, "members/%" PRIx64, (uint64_t)election->lease);
    json_push(steps, offer(election, LEADER_KEY));
    json_push(steps, offer(election, member));
    json_push(steps,
              etcd_wrap("request_range", etcd_key(election->etcd, LEADER_KEY, strlen(LEADER_KEY))));
    json_push(steps, etcd_wrap("request_range", etcd_folder(election->etcd, "members/")));
    return etcd_call(election->etcd, "kv/txn", etcd_wrap("success", steps), CALL_MS, error);
}

static json_object *pairs_in(json_object *reply, size_t step)
{
    json_object *responses = json_get(reply, "responses", json_type_array);
    json_object *response =
        step < json_length(responses) ? json_object_array_get_idx(responses, step) : NULL;

    return json_get(json_get(response, "response_range", json_type_object), "kvs", json_type_array);
}

static void read_name(json_object *pair, char name[NAME_SIZE])
{
    struct buffer bytes = {0};

    etcd_bytes(pair, "value", &bytes);
    snprintf(name, NAME_SIZE, "%s", buffer_text(&bytes));
    text_make_printable(name);
    buffer_free(&bytes);
}

/*
 * Under the lock. The lease counts from before it was renewed, and only once a transaction has gone
 * through since: a member of etcd that is cut off still renews leases for a while.
 */
static void note_result(struct election *election, json_object *reply, int64_t renewed_ms)
{
    json_object *leaders = pairs_in(reply, 2), *members = pairs_in(reply, 3);
    json_object *leader = json_length(leaders) ? json_object_array_get_idx(leaders, 0) : NULL;
    int64_t term = etcd_number(leader, "lease") == election->lease
                       ? etcd_number(leader, "create_revision")
                       : 0;
    char name[NAME_SIZE];

    election->has_lost |= election->term && term != election->term;
    election->term = election->term ? election->term : term;
    election->sure_until_ms = renewed_ms + 1000 * election->settings->etcd_lease - MARGIN_MS;
    read_name(leader, election->leader);
    strlist_free(&election->members);
    for (size_t i = 0; i < json_length(members); i++) {
        json_object *member = json_object_array_get_idx(members, i);
        read_name(member, name);
        if (etcd_number(member, "lease") != etcd_number(leader, "lease"))
            strlist_add(&election->members, name);
    }
}

/* Returns whether etcd answered. */
static bool take_part(struct election *election)
{
    int64_t started_ms = clock_steady_ms();
    struct error trouble;
    json_object *reply = renew(election, &trouble) < 0 ? NULL : campaign(election, &trouble);
    bool has_answered = reply != NULL;

    pthread_mutex_lock(&election->lock);
    note_expiry(election);
    if (reply)
        note_result(election, reply, started_ms);
    election->trouble = reply ? (struct error){""} : trouble;
    election->has_asked = true;
    pthread_mutex_unlock(&election->lock);
    json_object_put(reply);
    return has_answered;
}

static void *keep_taking_part(void *argument)
{
    struct election *election = argument;

    for (unsigned failures = 0; sem_trywait(&election->stop) < 0;) {
        failures = take_part(election) ? 0 : failures + 1;
        /* After a failure the next member is tried at once, until all have been. */
        if (failures % etcd_member_count(election->etcd) == 0)
            clock_sleep_ms(ROUND_MS);
    }
    for (unsigned left = etcd_member_count(election->etcd); election->lease && left > 0; left--) {
        json_object *reply =
            etcd_call(election->etcd, "lease/revoke", lease_request(election), CALL_MS, NULL);
        election->lease = reply ? 0 : election->lease;
        json_object_put(reply);
    }
    return NULL;
}

struct election *election_start(const struct am_settings *settings, struct error *error)
{
    struct election *election = calloc(1, sizeof *election);
    char host[65] = "";

    if (!election) {
        error_format(error, "out of memory");
        return NULL;
    }
    gethostname(host, sizeof host - 1);
    snprintf(election->name, sizeof election->name, "%s:%" PRId64, host, settings->smx_sock_port);
    election->settings = settings;
    pthread_mutex_init(&election->lock, NULL);
    sem_init(&election->stop, 0, 0);
    if ((election->etcd = etcd_open(settings, error)) &&
        pthread_create(&election->thread, NULL, keep_taking_part, election) == 0)
        return election;
    etcd_close(election->etcd);
    free(election);
    return NULL;
}

void election_stop(struct election *election)
{
    if (!election)
        return;
    sem_post(&election->stop);
    pthread_join(election->thread, NULL);
    etcd_close(election->etcd);
    strlist_free(&election->members);
    free(election);
}

int64_t election_term(struct election *election)
{
    pthread_mutex_lock(&election->lock);
    note_expiry(election);
    int64_t term = election->has_lost ? -1 : election->term;
    pthread_mutex_unlock(&election->lock);
    return term;
}

bool election_explain(struct election *election, struct error *why)
{
    pthread_mutex_lock(&election->lock);
    bool has_asked = election->has_asked;
    if (*election->trouble.text)
        error_format(why, "it is not active, and can grant nothing without a quorum of etcd: %s",
                     election->trouble.text);
    else if (has_asked)
        error_format(why, "it is the standby, and %s is active", election->leader);
    else
        error_format(why, "it is not active, and has yet to hear from etcd");
    pthread_mutex_unlock(&election->lock);
    return has_asked;
}

void election_put_json(struct election *election, json_object *object)
{
    pthread_mutex_lock(&election->lock);
    json_put_text(object, "active", election->leader);
    json_put(object, "standbys", json_new_texts(&election->members));
    pthread_mutex_unlock(&election->lock);
}
