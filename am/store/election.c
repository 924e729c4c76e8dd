#include "am/store/election.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "am/store/fitness.h"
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
    NAP_MS = 20,
    HISTORY_CHECK_MS = 5000,
    /* An etcd that still has its first revision after so many, or has ever so many, is uncompacted.
     */
    FIRST_REVISIONS = 1000,
    MOST_REVISIONS = 20000,
};

/* The steps of the transaction that reads the election. */
enum {
    READ_LEADER,
    READ_MEMBERS,
    READ_FABRIC,
    READ_SEQUENCE,
};

struct proof {
    struct outline *outline; /* NULL if there is a problem, or no proof yet */
    struct error problem;
};

/* What a judgement of fitness was made from. */
struct grounds {
    int64_t proofs, fabric_revision, sequence_revision;
};

struct election {
    const struct am_settings *settings;
    char name[NAME_SIZE];
    struct error author; /* the name, and more to tell daemons on one host apart */
    pthread_t thread;
    sem_t stop;
    /* The thread's own. */
    struct etcd *etcd;
    int64_t lease, proofs, history_due_ms;
    struct proof proof;
    struct grounds grounds;
    struct fitness fitness;
    bool has_seen_leader;
    unsigned silences; /* in a row */
    /* Guarded by the lock. */
    pthread_mutex_t lock;
    int64_t term, sure_until_ms;
    bool has_lost, has_new_proof, has_news, is_refused, is_uncompacted;
    struct proof new_proof;
    uint64_t proven_digest;
    char *fabric;         /* for FABRIC_KEY; NULL until this daemon serves */
    struct error trouble; /* "" while etcd answers */
    bool is_judged;
    struct error problem, unsaved;
    char leader[NAME_SIZE];
    struct strlist members; /* the others' values: a name, a newline, and any problem */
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

static json_object *key_of(const struct election *election, const char *key)
{
    return etcd_key(election->etcd, key, strlen(key));
}

static json_object *list_of(json_object *item)
{
    json_object *list = json_object_new_array();

    json_push(list, item);
    return list;
}

/* A key that does not exist has revision 0. */
static json_object *is_at_revision(const struct election *election, const char *key,
                                   int64_t revision)
{
    json_object *compare = key_of(election, key);

    json_put_text(compare, "target", "MOD");
    json_put_int(compare, "mod_revision", revision);
    return compare;
}

/* Writes if the comparisons hold, which it takes over. A lease of 0 is none. */
static int put_if(struct election *election, json_object *compares, const char *key,
                  const char *value, int64_t lease, struct error *error)
{
    json_object *put = key_of(election, key);
    json_object *request = etcd_wrap("compare", compares);

    json_put(put, "value", json_new_base64(value, strlen(value)));
    json_put_int(put, "lease", lease);
    json_put(request, "success", list_of(etcd_wrap("request_put", put)));
    json_object *reply = etcd_call(election->etcd, "kv/txn", request, CALL_MS, error);
    if (!reply)
        return -1;
    json_object_put(reply);
    return 0;
}

/* It only reads, so idle daemons add nothing to etcd, and a full etcd deposes nobody. */
static json_object *read_election(struct election *election, struct error *error)
{
    json_object *steps = json_object_new_array();

    json_push(steps, etcd_wrap("request_range", key_of(election, LEADER_KEY)));
    json_push(steps, etcd_wrap("request_range", etcd_folder(election->etcd, "members/")));
    json_push(steps, etcd_wrap("request_range", key_of(election, FABRIC_KEY)));
    json_push(steps, etcd_wrap("request_range", key_of(election, SEQUENCE_KEY)));
    return etcd_call(election->etcd, "kv/txn", etcd_wrap("success", steps), CALL_MS, error);
}

static json_object *pairs_in(json_object *reply, size_t step)
{
    json_object *responses = json_get(reply, "responses", json_type_array);
    json_object *response =
        step < json_length(responses) ? json_object_array_get_idx(responses, step) : NULL;

    return json_get(json_get(response, "response_range", json_type_object), "kvs", json_type_array);
}

/* NULL if that step found no key. */
static json_object *pair_in(json_object *reply, size_t step)
{
    json_object *pairs = pairs_in(reply, step);

    if (!json_length(pairs))
        return NULL;
    return json_object_array_get_idx(pairs, 0);
}

static bool has_value(json_object *pair, const char *value)
{
    struct buffer bytes = {0};
    bool is_same = etcd_bytes(pair, "value", &bytes) && !strcmp(buffer_text(&bytes), value);

    buffer_free(&bytes);
    return is_same;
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
    json_object *leader = pair_in(reply, READ_LEADER), *members = pairs_in(reply, READ_MEMBERS);
    int64_t term = etcd_number(leader, "lease") == election->lease
                       ? etcd_number(leader, "create_revision")
                       : 0;

    election->has_lost |= election->term && term != election->term;
    election->term = election->term ? election->term : term;
    election->sure_until_ms = renewed_ms + 1000 * election->settings->etcd_lease - MARGIN_MS;
    read_name(leader, election->leader);
    strlist_free(&election->members);
    for (size_t i = 0; i < json_length(members); i++) {
        json_object *member = json_object_array_get_idx(members, i);
        struct buffer value = {0};
        etcd_bytes(member, "value", &value);
        if (etcd_number(member, "lease") != etcd_number(leader, "lease"))
            strlist_add(&election->members, buffer_text(&value));
        buffer_free(&value);
    }
}

static void take_new_proof(struct election *election)
{
    pthread_mutex_lock(&election->lock);
    if (election->has_new_proof) {
        outline_free(election->proof.outline);
        election->proof = election->new_proof;
        election->new_proof.outline = NULL;
        election->proofs++;
    }
    election->has_new_proof = false;
    election->has_news = false;
    pthread_mutex_unlock(&election->lock);
}

/* Judges again if the grounds have changed. The grants matter only once there is no leader. */
static int judge(struct election *election, json_object *reply, struct error *error)
{
    json_object *fabric = pair_in(reply, READ_FABRIC);
    struct grounds grounds = {election->proofs, etcd_number(fabric, "mod_revision"), -1};
    struct candidate candidate = {.settings = election->settings,
                                  .outline = election->proof.outline,
                                  .author = election->author.text,
                                  .has_leader = pair_in(reply, READ_LEADER) != NULL};
    struct buffer stored = {0};

    election->has_seen_leader |= candidate.has_leader;
    candidate.has_seen_leader = election->has_seen_leader;
    if (!candidate.outline) {
        election->fitness = (struct fitness){.problem = election->proof.problem};
        return 0;
    }
    if (!candidate.has_leader)
        grounds.sequence_revision = etcd_number(pair_in(reply, READ_SEQUENCE), "mod_revision");
    if (!memcmp(&grounds, &election->grounds, sizeof grounds))
        return 0;
    etcd_bytes(fabric, "value", &stored);
    if (fabric)
        candidate.stored = buffer_text(&stored);
    int result = fitness_judge(&candidate, election->etcd, &election->fitness, error);
    buffer_free(&stored);
    election->grounds = grounds;
    if (result < 0)
        election->grounds = (struct grounds){0};
    return result;
}

/* Tells the other daemons that this one is there, and of its problem. */
static int announce(struct election *election, json_object *reply, struct error *error)
{
    json_object *members = pairs_in(reply, READ_MEMBERS);
    char key[64], value[NAME_SIZE + sizeof(struct error)];

    snprintf(key, sizeof key, "members/%" PRIx64, (uint64_t)election->lease);
    snprintf(value, sizeof value, "%s\n%s", election->name, election->fitness.problem.text);
    for (size_t i = 0; i < json_length(members); i++) {
        json_object *member = json_object_array_get_idx(members, i);
        if (etcd_number(member, "lease") == election->lease && has_value(member, value))
            return 0;
    }
    return put_if(election, json_object_new_array(), key, value, election->lease, error);
}

/* Takes the key if it is free, and the state is still as it was judged. */
static int stand(struct election *election, struct error *error)
{
    json_object *compares = list_of(is_at_revision(election, LEADER_KEY, 0));

    json_push(compares, is_at_revision(election, FABRIC_KEY, election->grounds.fabric_revision));
    json_push(compares,
              is_at_revision(election, SEQUENCE_KEY, election->grounds.sequence_revision));
    pthread_mutex_lock(&election->lock);
    election->proven_digest = outline_digest(election->proof.outline);
    election->has_news = true; /* so the outcome is read at once */
    pthread_mutex_unlock(&election->lock);
    return put_if(election, compares, LEADER_KEY, election->name, election->lease, error);
}

static int act_as_standby(struct election *election, json_object *reply, struct error *error)
{
    if (judge(election, reply, error) < 0 || announce(election, reply, error) < 0)
        return -1;
    if (!pair_in(reply, READ_LEADER) && election->fitness.may_lead)
        return stand(election, error);
    pthread_mutex_lock(&election->lock);
    election->is_judged = election->proofs > 0;
    election->problem = election->fitness.problem;
    pthread_mutex_unlock(&election->lock);
    return 0;
}

/* A failure is made up for in the next round. */
static void publish_fabric(struct election *election, json_object *reply, int64_t term)
{
    char *fabric = NULL;

    pthread_mutex_lock(&election->lock);
    if (election->fabric)
        fabric = strdup(election->fabric);
    pthread_mutex_unlock(&election->lock);
    if (fabric && !has_value(pair_in(reply, READ_FABRIC), fabric))
        put_if(election, list_of(is_at_revision(election, LEADER_KEY, term)), FABRIC_KEY, fabric, 0,
               NULL);
    free(fabric);
}

/* etcd does not tell when it was compacted, but it refuses to read a revision from before that. */
static void check_history(struct election *election, json_object *reply)
{
    int64_t revision = etcd_number(json_get(reply, "header", json_type_object), "revision");
    int64_t old = 1;

    if (revision <= FIRST_REVISIONS || clock_steady_ms() < election->history_due_ms)
        return;
    election->history_due_ms = clock_steady_ms() + HISTORY_CHECK_MS;
    if (revision > MOST_REVISIONS)
        old = revision - MOST_REVISIONS;
    json_object *request = key_of(election, SEQUENCE_KEY);
    json_put_int(request, "revision", old);
    json_object *answer = etcd_call(election->etcd, "kv/range", request, CALL_MS, NULL);
    pthread_mutex_lock(&election->lock);
    if (answer || etcd_last_fault(election->etcd) == ETCD_COMPACTED)
        election->is_uncompacted = answer != NULL;
    pthread_mutex_unlock(&election->lock);
    json_object_put(answer);
}

/* One member's refusal says more than another's silence, so it stands until all are silent. */
static void note_trouble(struct election *election, const struct error *trouble)
{
    bool is_silence = trouble && etcd_last_fault(election->etcd) == ETCD_SILENT;

    election->silences++;
    if (!is_silence)
        election->silences = 0;
    pthread_mutex_lock(&election->lock);
    if (!trouble) {
        election->trouble = (struct error){""};
        election->is_refused = false;
    } else if (!is_silence || !election->is_refused ||
               election->silences > etcd_member_count(election->etcd) + 1) {
        election->trouble = *trouble;
        election->is_refused = !is_silence;
    }
    if (trouble)
        election->has_news = false;
    pthread_mutex_unlock(&election->lock);
}

/* Returns whether etcd did what it was asked. */
static bool take_part(struct election *election)
{
    int64_t started_ms = clock_steady_ms();
    struct error trouble;
    json_object *reply = NULL;

    take_new_proof(election);
    if (renew(election, &trouble) == 0)
        reply = read_election(election, &trouble);
    bool is_well = reply != NULL;
    pthread_mutex_lock(&election->lock);
    note_expiry(election);
    if (reply)
        note_result(election, reply, started_ms);
    pthread_mutex_unlock(&election->lock);

    int64_t term = election_term(election);
    if (reply && term == 0)
        is_well = act_as_standby(election, reply, &trouble) == 0;
    if (reply && term > 0) {
        publish_fabric(election, reply, term);
        check_history(election, reply);
    }
    note_trouble(election, is_well ? NULL : &trouble);
    json_object_put(reply);
    return is_well;
}

static bool has_news(struct election *election)
{
    pthread_mutex_lock(&election->lock);
    bool has_any = election->has_news;
    pthread_mutex_unlock(&election->lock);
    return has_any;
}

static void *keep_taking_part(void *argument)
{
    struct election *election = argument;

    for (unsigned failures = 0; sem_trywait(&election->stop) < 0;) {
        failures = take_part(election) ? 0 : failures + 1;
        /* After a failure the next member is tried at once, until all have been. */
        if (failures % etcd_member_count(election->etcd))
            continue;
        for (int slept = 0; slept < ROUND_MS && !has_news(election); slept += NAP_MS)
            clock_sleep_ms(NAP_MS);
    }
    if (election_term(election) > 0 && has_news(election))
        take_part(election);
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
    error_format(&election->author, "%s %s", election->name,
                 settings->persistent_dir ? settings->persistent_dir : "");
    error_format(&election->proof.problem, "it has yet to check its fabric");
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
    outline_free(election->proof.outline);
    outline_free(election->new_proof.outline);
    free(election->fabric);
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

enum standing election_explain(struct election *election, struct error *why)
{
    enum standing standing = STANDING_CUT_OFF;

    pthread_mutex_lock(&election->lock);
    if (election->is_refused) {
        error_format(why, "it is not active, and cannot use etcd: %s", election->trouble.text);
    } else if (*election->trouble.text) {
        error_format(why, "it is not active, and can grant nothing without a quorum of etcd: %s",
                     election->trouble.text);
    } else if (election->is_judged && *election->problem.text) {
        standing = STANDING_NOT_READY;
        error_format(why, "it is a standby that is not ready: %s", election->problem.text);
    } else if (election->is_judged && *election->leader) {
        standing = STANDING_READY;
        error_format(why, "it is the standby, and %s is active", election->leader);
    } else {
        standing = STANDING_UNKNOWN;
        error_format(why, "it is not active, and has yet to hear from etcd or to check its fabric");
    }
    pthread_mutex_unlock(&election->lock);
    return standing;
}

static void put_member(const char *value, json_object *ready, json_object *unready)
{
    const char *newline = strchr(value, '\n');
    struct error name, problem = {"it is of an earlier release, which proves nothing"};

    error_format(&name, "%.*s", (int)strcspn(value, "\n"), value);
    text_make_printable(name.text);
    if (newline)
        error_format(&problem, "%s", newline + 1);
    if (!*problem.text) {
        json_push(ready, json_new_text(name.text));
        return;
    }
    json_object *member = etcd_wrap("name", json_new_text(name.text));
    json_put_text(member, "problem", text_make_printable(problem.text));
    json_push(unready, member);
}

void election_put_json(struct election *election, json_object *object)
{
    json_object *ready = json_object_new_array(), *unready = json_object_new_array();

    pthread_mutex_lock(&election->lock);
    json_put_text(object, "active", election->leader);
    for (size_t i = 0; i < election->members.count; i++)
        put_member(election->members.items[i], ready, unready);
    json_put(object, "standbys", ready);
    json_put(object, "unready", unready);
    json_put_bool(object, "uncompacted", election->is_uncompacted);
    if (*election->unsaved.text)
        json_put_text(object, "save_error", election->unsaved.text);
    pthread_mutex_unlock(&election->lock);
}

void election_set_proof(struct election *election, struct outline *outline,
                        const struct error *problem)
{
    pthread_mutex_lock(&election->lock);
    outline_free(election->new_proof.outline);
    election->new_proof = (struct proof){outline, *problem};
    election->has_new_proof = true;
    election->has_news = true;
    pthread_mutex_unlock(&election->lock);
}

uint64_t election_proven_digest(struct election *election)
{
    pthread_mutex_lock(&election->lock);
    uint64_t digest = election->proven_digest;
    pthread_mutex_unlock(&election->lock);
    return digest;
}

int election_set_fabric(struct election *election, const struct outline *outline)
{
    json_object *object = etcd_wrap("author", json_new_text(election->author.text));
    char *fabric = NULL;

    outline_put_json(outline, object);
    const char *text = json_text(object);
    if (text)
        fabric = strdup(text);
    json_object_put(object);
    if (!fabric)
        return -1;
    pthread_mutex_lock(&election->lock);
    free(election->fabric);
    election->fabric = fabric;
    election->has_news = true;
    pthread_mutex_unlock(&election->lock);
    return 0;
}

void election_note_unsaved(struct election *election, const struct error *cause)
{
    pthread_mutex_lock(&election->lock);
    election->unsaved = (struct error){""};
    if (cause)
        election->unsaved = *cause;
    pthread_mutex_unlock(&election->lock);
}
