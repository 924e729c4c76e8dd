/* Runs one operation: reads UFM, has the flow plan a step, makes that call, and reads again. */
#include "am/driver/ufm/ufm.h"
#include "common/clock.h"
#include "common/log.h"

enum {
    FIRST_WAIT_MS = 50,
    MAX_WAITS = 5, /* each twice as long as the last */
    MAX_CALLS = 64,
    MIRROR_POLL_MS = 200,
};

void step_plan(const struct ufm_claim *claim, enum operation operation,
               const struct listing *listing, struct step *step)
{
    bool by_reservation = claim->kind == CLAIM_RESERVATION;

    *step = (struct step){0};
    if (operation == OPERATION_REMOVE)
        (by_reservation ? reservation_plan_absence : pkey_plan_absence)(claim, listing, step);
    else if (by_reservation)
        reservation_plan_presence(claim, operation, listing, step);
    else
        pkey_plan_presence(claim, operation, listing, step);
    if (step->path.failed || (step->action == ACTION_CREATE && !json_is_whole(step->body)))
        step_stop(step, ACTION_FAIL, "out of memory");
}

static void set_held(struct ufm_claim *claim, bool as_wanted)
{
    for (size_t i = 0; i < claim->host_count; i++)
        claim->hosts[i].held = as_wanted && claim->hosts[i].wanted;
    claim->adopted = false;
}

/* Logs the outcome of a repair or of an orphan's removal, which the core did not ask for. */
static void announce(struct ufm_claim *claim, const struct error *failure)
{
    struct ufm *ufm = claim->ufm;
    const struct progress *progress = &claim->progress;
    char what[UFM_NAME_SIZE + 16];

    claim_describe(claim, what);
    if (failure && !claim->failed_serial && (claim_is_live(claim) || !claim->grant)) {
        log_warning("cannot %s %s in UFM; will keep trying: %s", claim->grant ? "mend" : "remove",
                    what, failure->text);
    } else if (!failure && !claim->grant && progress->deleted) {
        ufm->health.orphans_removed++;
        core_event(ufm->driver.core, "ufm", "removed the orphaned %s from UFM", what);
    } else if (!failure && claim->running == OPERATION_MEND && progress->created &&
               !progress->deleted) {
        ufm->health.restored++;
        core_event(ufm->driver.core, "ufm", "restored %s, which UFM had lost", what);
    } else if (!failure && claim->running == OPERATION_MEND && progress->calls) {
        log_info("%s in UFM follows its job, which has shrunk", what);
    }
}

void operation_finish(struct ufm_claim *claim, const struct error *failure)
{
    bool answers_core = claim->asked == claim->running;

    announce(claim, failure);
    if (failure)
        claim->failure = *failure;
    /* Waiting jobs heed a failure, so one that only the job's end caused is not recorded. */
    bool cut_short = claim->running != OPERATION_REMOVE && !claim_has_job(claim);
    claim->failed_serial = failure && !cut_short ? claim->serial : 0;
    claim->running = OPERATION_NONE;
    ufm_wake(claim->ufm);
    if (answers_core) {
        claim->asked = OPERATION_NONE;
        claim->done(claim->context, failure);
    }
}

static int write_intent(struct ufm_claim *claim, struct error *error)
{
    claim->grant->refusal_reason = REASON_DRIVER_ERROR;
    claim->grant->intent = claim_to_intent(claim);
    return json_is_whole(claim->grant->intent) ? 0 : fail_memory(error);
}

static void succeed(struct ufm_claim *claim)
{
    struct error error;

    if (claim->running == OPERATION_PREPARE && write_intent(claim, &error) < 0) {
        operation_finish(claim, &error);
        return;
    }
    if (claim->running == OPERATION_REMOVE) {
        set_held(claim, false);
        claim->may_exist = false;
    }
    operation_finish(claim, NULL);
}

/* With no reply, or only a gateway's error, UFM may still carry the request out. */
static bool leaves_doubt(const struct ufm_reply *reply)
{
    return reply->sent && (!reply->status || reply->status == 502 || reply->status == 504);
}

static bool note_create(struct ufm_claim *claim, const struct ufm_reply *reply, bool accepted)
{
    claim->may_exist |= reply->sent;
    claim->in_doubt |= accepted || leaves_doubt(reply);
    claim->progress.created = accepted;
    if (reply->status == 400 && claim->kind == CLAIM_POOL_PKEY && !claim->progress.unnamed)
        return claim->progress.unnamed = true; /* not every UFM takes a name */
    return accepted;
}

/* Its name proves that a reservation is ours, so it can be deleted without a listing. */
static bool deletes_blindly(const struct ufm_claim *claim)
{
    return claim->running == OPERATION_REMOVE && claim->kind == CLAIM_RESERVATION && claim->grant;
}

/* Under auto, the core then asks for another grant, which gets a PKey. */
static void give_up_reservations(struct ufm_claim *claim, const char *sign)
{
    bool is_auto = claim->ufm->settings->ufm_flow == FLOW_AUTO;
    struct error error;

    health_note_no_reservations(claim->ufm, sign);
    error_format(&error, "%s%s", sign, is_auto ? "" : "; set ufm_flow to auto or pkey");
    if (!is_auto)
        health_note_error(claim->ufm, error.text, "");
    claim->grant->try_elsewhere = is_auto && claim->running == OPERATION_INSTALL;
    operation_finish(claim, &error);
}

static bool is_withdrawn(long status)
{
    return status == 404 || status == 405 || status == 410 || status == 501;
}

static void called(void *context, const struct ufm_reply *reply)
{
    struct ufm_claim *claim = context;
    long status = reply->status;
    bool accepted = status / 100 == 2 && status != 206, goes_on = accepted;

    if (claim->action == ACTION_CREATE && claim->kind == CLAIM_RESERVATION &&
        is_withdrawn(status)) {
        struct error sign;
        error_format(&sign, "UFM has withdrawn the route that creates reservations (HTTP %ld)",
                     status);
        give_up_reservations(claim, sign.text);
        return;
    }
    if (claim->action == ACTION_CREATE)
        goes_on = note_create(claim, reply, accepted);
    else if (claim->action != ACTION_ENABLE) /* the next look tells whether it is gone */
        goes_on = accepted || is_withdrawn(status) || status == 400;
    claim->progress.deleted |= claim->action == ACTION_DELETE;
    claim->progress.enabled |= claim->action == ACTION_ENABLE;
    if (claim->action == ACTION_DELETE && accepted && !claim->grant)
        claim->in_doubt = false; /* the late create has landed, and is now deleted */
    if (!goes_on) {
        health_note_failure(claim->ufm, reply);
        operation_finish(claim, &reply->problem);
    } else if (deletes_blindly(claim) && status == 204) {
        succeed(claim);
    } else {
        operation_look(claim);
    }
}

static void call(struct ufm_claim *claim, const struct step *step)
{
    struct ufm_request request = {step->method, buffer_text(&step->path), step->body, step->what};
    struct error error;

    claim->action = (int)step->action;
    claim->progress.calls++;
    if (step->action == ACTION_TRIM)
        claim->progress.surplus = step->surplus;
    for (size_t i = 0; step->action == ACTION_CREATE && i < claim->host_count; i++)
        claim->hosts[i].held |= claim->hosts[i].wanted;
    if (step->action == ACTION_CLEAR)
        core_event(claim->ufm->driver.core, "ufm", "removing the orphan %s, which is in the way",
                   step->subject->name);
    if (ufm_http_call(claim->ufm->http, &request, called, claim, &error) < 0)
        operation_finish(claim, &error);
}

static void take(struct ufm_claim *claim, struct step *step)
{
    struct progress *progress = &claim->progress;

    if (step->action != ACTION_DONE && progress->calls >= MAX_CALLS)
        step_stop(step, ACTION_FAIL, "UFM does not show what it was asked for after %d calls",
                  MAX_CALLS);
    if (step->action == ACTION_AWAIT_MIRROR && !progress->mirror_until)
        progress->mirror_until =
            clock_steady_ms() + 1000 * claim->ufm->settings->ufm_mirror_timeout;
    if (step->action == ACTION_AWAIT_MIRROR && clock_steady_ms() >= progress->mirror_until)
        step->action = ACTION_FAIL;
    if (step->action == ACTION_DONE) {
        if (claim->kind == CLAIM_RESERVATION && progress->created)
            claim->ufm->takes_no_reservations.text[0] = '\0';
        succeed(claim);
    } else if (step->action == ACTION_AWAIT_MIRROR) {
        claim->due_at = clock_steady_ms() + MIRROR_POLL_MS;
        ufm_wake(claim->ufm);
    } else if (step->action == ACTION_WAIT && progress->waits < MAX_WAITS) {
        claim->due_at = clock_steady_ms() + (FIRST_WAIT_MS << progress->waits++);
        ufm_wake(claim->ufm);
    } else if (step->action == ACTION_WAIT && step->shows_no_reservations) {
        give_up_reservations(claim, step->why.text);
    } else if (step->action == ACTION_WAIT || step->action == ACTION_FAIL) {
        health_note_error(claim->ufm, step->why.text, step->subject ? step->subject->name : "");
        operation_finish(claim, &step->why);
    } else {
        call(claim, step);
    }
    step_free(step);
}

/* Updates the claim from a listing. A host counts as held until UFM shows that it is gone. */
static void learn(struct ufm_claim *claim, const struct listing *listing, const struct step *step)
{
    const struct listed *entry = claim_find_entry(claim, listing);

    if (entry && claim->grant && claim->may_exist && (claim->progress.created || !claim->confirmed))
        claim->in_doubt = false;
    if (!entry && !claim->progress.created)
        set_held(claim, false);
    if (step->action != ACTION_DONE || claim->running == OPERATION_REMOVE)
        return;
    claim->confirmed = true;
    if (claim->kind == CLAIM_POOL_PKEY || !claim->progress.created)
        set_held(claim, true);
}

/* Chooses between a reservation, the tenant's PKey and one of the pool. */
static void decide(struct ufm_claim *claim, const struct listing *listing)
{
    struct error error;
    bool may_turn_to_pkeys = claim->ufm->settings->ufm_flow != FLOW_RESERVATION;

    if (!claim->progress.by_pkey && claim_is_relearned(claim) &&
        reservation_reclaim(claim, listing)) {
        succeed(claim);
        return;
    }
    if (!claim->progress.by_pkey && may_turn_to_pkeys &&
        reservation_mirrors_hosts(claim, listing)) {
        claim->progress.by_pkey = true;
        operation_look(claim);
    } else if (!claim->progress.by_pkey) {
        reservation_decide(claim);
        succeed(claim);
    } else if (pkey_decide(claim, listing, &error) < 0) {
        claim->ufm->pkeys_until = 0; /* PKeys are no way out, so the next job asks UFM again */
        operation_finish(claim, &error);
    } else {
        succeed(claim);
    }
}

static void looked(struct reader *reader, const struct listing *listing,
                   const struct error *problem)
{
    struct ufm_claim *claim = CONTAINER_OF(reader, struct ufm_claim, reader);
    struct step step;

    if (!listing) {
        operation_finish(claim, problem);
    } else if (claim->running != OPERATION_REMOVE && !claim_has_job(claim)) {
        operation_finish(claim, &(struct error){"the job has ended"});
    } else if (claim->running == OPERATION_PREPARE) {
        decide(claim, listing);
    } else {
        step_plan(claim, claim->running, listing, &step);
        if (claim->kind != CLAIM_TENANT_PKEY)
            learn(claim, listing, &step);
        take(claim, &step);
    }
}

void operation_look(struct ufm_claim *claim)
{
    bool is_choosing = claim->running == OPERATION_PREPARE && !claim->progress.by_pkey;

    claim->due_at = 0;
    claim->reader.done = looked;
    ufm_read(claim->ufm, is_choosing ? LISTING_RESERVATIONS : claim_listing_kind(claim),
             &claim->reader);
}

void operation_start(struct ufm_claim *claim, enum operation operation)
{
    bool is_ours = claim->kind == CLAIM_RESERVATION || claim->kind == CLAIM_POOL_PKEY;
    struct step step;

    claim->running = operation;
    claim->progress = (struct progress){.by_pkey = claim->ufm->settings->ufm_flow == FLOW_PKEY ||
                                                   claim->ufm->pkeys_until > clock_steady_ms()};
    claim->serial = ++claim->ufm->serial;
    claim->due_at = 0;
    if (operation == OPERATION_PREPARE && claim->ufm->settings->ufm_flow == FLOW_RESERVATION &&
        !claim_is_relearned(claim)) {
        reservation_decide(claim);
        succeed(claim);
    } else if (operation != OPERATION_PREPARE && operation != OPERATION_INSTALL &&
               (!is_ours || (operation == OPERATION_REMOVE && !claim->may_exist))) {
        succeed(claim);
    } else if (deletes_blindly(claim)) {
        step_plan(claim, operation, NULL, &step);
        take(claim, &step);
    } else {
        operation_look(claim);
    }
}
