/* Starts the operations that are due, and keeps two claims from having one host. */
#include "am/driver/ufm/transport.h"
#include "am/driver/ufm/ufm.h"
#include "common/clock.h"

/* Finds a host that the other claim's job uses or, without `in_use`, that UFM holds for it. */
static const char *shared_host(const struct ufm_claim *claim, const struct ufm_claim *other,
                               bool in_use)
{
    if (in_use && !claim_has_job(other))
        return NULL;
    for (size_t i = 0; i < claim->host_count; i++) {
        const struct claim_host *host = claim_find_host(other, claim->hosts[i].fabric_name);
        if (host && (in_use ? host->wanted : host->held))
            return claim->hosts[i].name;
    }
    return NULL;
}

/* Starts the other claim's shrink or removal now, unless that is under way or asked for. */
static void hurry(struct ufm_claim *other)
{
    if (other->running || other->asked)
        return;
    if (claim_is_live(other))
        operation_start(other, OPERATION_MEND);
    else if (!other->grant || claim_grant(other)->state == GRANT_STUCK)
        operation_start(other, OPERATION_REMOVE);
}

/* Checks for shared hosts: the allocator knows only those in trees. Returns 1 to wait. */
static int clear_the_way(struct ufm_claim *claim, struct error *error)
{
    const char *host;
    int waits = 0;

    if (!claim_has_job(claim))
        return fail(error, "the job has ended");
    for (struct ufm_claim *other = claim->ufm->claims; other != claim; other = other->next) {
        if ((host = shared_host(claim, other, true))) {
            claim->grant->refusal_reason = REASON_HCA_LIMIT;
            return fail(error, "%s has a grant for another job, and UFM entitles whole hosts",
                        host);
        }
    }
    for (struct ufm_claim *other = claim->ufm->claims; other != claim; other = other->next) {
        if (!(host = shared_host(claim, other, false)))
            continue;
        if (other->failed_serial > claim->serial)
            return fail(error, "UFM still has %s for an earlier job: %.900s", host,
                        other->failure.text);
        hurry(other);
        waits = 1;
    }
    return waits;
}

static void try_prepare(struct ufm_claim *claim)
{
    struct error error = claim->failure;
    int way = claim->failed_serial ? -1 : clear_the_way(claim, &error);

    if (way == 0) {
        operation_start(claim, OPERATION_PREPARE);
    } else if (way < 0) {
        claim->running = OPERATION_PREPARE;
        operation_finish(claim, &error);
    }
}

static void run_claim(struct ufm_claim *claim, int64_t now)
{
    bool due = claim->due_at && claim->due_at <= now;

    if (claim->running && due)
        operation_look(claim);
    else if (claim->running)
        return;
    else if (claim->asked == OPERATION_PREPARE)
        try_prepare(claim);
    else if (claim->asked)
        operation_start(claim, claim->asked);
    else if (due && claim_is_live(claim))
        operation_start(claim, OPERATION_MEND);
    else if (due && !claim->grant)
        operation_start(claim, OPERATION_REMOVE);
    else if (due)
        claim->due_at = 0;
}

static bool is_spent(const struct ufm_claim *claim)
{
    bool watches = claim->in_doubt || claim->failed_serial;

    return !claim->grant && !claim->running && !claim->due_at &&
           (!watches || claim->watch_until <= claim->ufm->audit.whole_at);
}

void ufm_run_due(evutil_socket_t fd, short events, void *argument)
{
    struct ufm *ufm = argument;
    int64_t now = clock_steady_ms();
    struct ufm_claim *claim, *next;

    (void)fd;
    (void)events;
    if (!ufm->audit.running && ufm->audit.due_at <= now)
        audit_start(ufm);
    int64_t due_at = ufm->audit.running ? INT64_MAX : ufm->audit.due_at;
    DL_FOREACH_SAFE(ufm->claims, claim, next) {
        run_claim(claim, now);
        if (claim->due_at && claim->due_at < due_at)
            due_at = claim->due_at;
        if (is_spent(claim)) {
            DL_DELETE(ufm->claims, claim);
            claim_free(claim);
        }
    }
    if (due_at != INT64_MAX)
        timer_set_ms(ufm->timer, due_at - now);
}
