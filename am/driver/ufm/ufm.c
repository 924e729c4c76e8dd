/* driver ufm, as the core sees it. These calls only take note; the work starts from the loop. */
#include "am/driver/ufm/ufm.h"

#include <stdlib.h>

#include "am/driver/driver.h"
#include "common/clock.h"
#include "common/log.h"

enum {
    /* An ending job drops its nodes one by one. The delay saves a call to UFM for each. */
    SHRINK_DELAY_MS = 3000
};

static struct ufm *ufm_of(struct driver *self)
{
    return CONTAINER_OF(self, struct ufm, driver);
}

static void ask(struct ufm_claim *claim, enum operation operation, done_fn done, void *context)
{
    /* Without a claim the answer cannot be put off, and the core accepts a failure at once. */
    if (!claim) {
        done(context, &(struct error){"out of memory"});
        return;
    }
    claim->asked = operation;
    claim->done = done;
    claim->context = context;
    ufm_wake(claim->ufm);
}

static int load_prefix(struct ufm *ufm, struct error *error)
{
    if (*ufm->prefix || ufm_prefix_load(ufm->prefix, ufm->settings->persistent_dir, error) == 0)
        return 0;
    health_note_error(ufm, error->text, "");
    return -1;
}

static void prepare(struct driver *self, struct driver_grant *grant, done_fn done, void *context)
{
    struct ufm_claim *claim = ufm_add_claim(ufm_of(self), grant);

    if (claim && (load_prefix(claim->ufm, &claim->failure) < 0 ||
                  claim_take_hosts(claim, core_fabric(self->core), &claim->failure) < 0))
        claim->failed_serial = claim->serial;
    ask(claim, OPERATION_PREPARE, done, context);
}

static void install(struct driver *self, struct driver_grant *grant, done_fn done, void *context)
{
    (void)self;
    ask(grant->driver_data, OPERATION_INSTALL, done, context);
}

static void adopt(struct driver *self, struct driver_grant *grant, bool live)
{
    struct ufm_claim *claim = ufm_add_claim(ufm_of(self), grant);
    struct error error = {"out of memory"};

    if (claim && !json_get_text(grant->intent, "ufm", NULL)) {
        log_warning("grant %s is another driver's, so UFM does not entitle its hosts", grant->id);
        if (claim_take_hosts(claim, core_fabric(self->core), &error) == 0)
            return;
    } else if (claim && claim_from_intent(claim, grant->intent, &error) == 0) {
        claim->adopted = true;
        claim->confirmed = live;
        claim->may_exist = claim->kind != CLAIM_TENANT_PKEY;
        claim->in_doubt = claim->may_exist && !live;
        for (size_t i = 0; i < claim->host_count; i++)
            claim->hosts[i].held = claim->may_exist;
        claim_follow_placement(claim);
        return;
    }
    log_error("cannot take up grant %s, so what it has in UFM counts as an orphan: %s", grant->id,
              error.text);
}

static void remove_grant(struct driver *self, struct driver_grant *grant, done_fn done,
                         void *context)
{
    if (!grant->driver_data)
        adopt(self, grant, false);
    ask(grant->driver_data, OPERATION_REMOVE, done, context);
}

static void start(struct driver *self)
{
    struct ufm *ufm = ufm_of(self);
    struct error error;

    if (load_prefix(ufm, &error) == 0)
        log_info("names in UFM that start with %s_ are this daemon's", ufm->prefix);
    ufm_wake(ufm);
}

static void agreed(struct driver *self)
{
    struct ufm *ufm = ufm_of(self);

    ufm->audit.has_new_agreement = true;
    audit_within(ufm, 0);
}

static bool can_reclaim(struct driver *self)
{
    return ufm_of(self)->health.answers;
}

/* A repair changes trees and no hosts, so UFM never hears of it. */
static void update(struct driver *self, struct driver_grant *grant)
{
    struct ufm_claim *claim = grant->driver_data;

    if (!claim || !claim_follow_placement(claim) || claim->running)
        return; /* the next audit finds what a running operation misses */
    claim->due_at = clock_steady_ms() + SHRINK_DELAY_MS;
    ufm_wake(ufm_of(self));
}

static void forget(struct driver *self, struct driver_grant *grant)
{
    struct ufm_claim *claim = grant->driver_data;
    struct ufm *ufm = ufm_of(self);

    if (!claim)
        return;
    grant->driver_data = NULL;
    claim->grant = NULL;
    claim->failed_serial = 0;
    claim->watch_until = clock_steady_ms() + UFM_WATCH_MS;
    if (claim->in_doubt)
        audit_within(ufm, UFM_ALERT_INTERVAL_MS);
    ufm_wake(ufm);
}

static const char *reservation(const struct driver_grant *grant, uint16_t *pkey)
{
    *pkey = (uint16_t)json_get_int(grant->intent, "pkey", 0);
    return json_has_text(grant->intent, "ufm", "reservation")
               ? json_get_text(grant->intent, "name", "")
               : NULL;
}

static void destroy(struct driver *self)
{
    struct ufm *ufm = ufm_of(self);

    ufm_http_free(ufm->http);
    worker_stop(ufm->parser);
    for (size_t i = 0; i < COUNT_OF(ufm->readings); i++) {
        buffer_free(&ufm->readings[i].body);
        listing_free(&ufm->readings[i].listing);
    }
    for (struct ufm_claim *claim = ufm->claims, *next; claim; claim = next) {
        next = claim->next;
        claim_free(claim);
    }
    if (ufm->timer)
        event_free(ufm->timer);
    if (ufm->wakeup)
        event_free(ufm->wakeup);
    free(ufm);
}

static int set_up(struct ufm *ufm, struct event_base *base, struct error *error)
{
    const struct am_settings *settings = ufm->settings;

    ufm->timer = evtimer_new(base, ufm_run_due, ufm);
    ufm->wakeup = evtimer_new(base, ufm_run_due, ufm);
    if (!ufm->timer || !ufm->wakeup)
        return fail_memory(error);
    if (pkey_pool_parse(settings->ufm_pkey_pool, &ufm->pool, error) < 0 ||
        (settings->ufm_id_prefix &&
         ufm_prefix_set(ufm->prefix, settings->ufm_id_prefix, error) < 0))
        return -1;
    ufm->http = ufm_http_create(settings, base, error);
    return ufm->http && (ufm->parser = worker_start(base, 1, error)) ? 0 : -1;
}

struct driver *ufm_driver_create(const struct am_settings *settings, struct event_base *base,
                                 struct error *error)
{
    struct ufm *ufm = calloc(1, sizeof *ufm);

    if (!ufm) {
        error_format(error, "out of memory");
        return NULL;
    }
    ufm->settings = settings;
    ufm->driver = (struct driver){
        .name = "ufm",
        .outlives_trees = true,
        .prepare = prepare,
        .install = install,
        .remove = remove_grant,
        .adopt = adopt,
        .start = start,
        .agreed = agreed,
        .can_reclaim = can_reclaim,
        .update = update,
        .forget = forget,
        .reservation = reservation,
        .report = health_report,
        .destroy = destroy,
    };
    if (set_up(ufm, base, error) == 0)
        return &ufm->driver;
    destroy(&ufm->driver);
    return NULL;
}
