/* Reads UFM at intervals, to find what it has lost and what of ours it should not have. */
#include "am/driver/ufm/ufm.h"
#include "common/clock.h"

static void remove_orphan(struct ufm *ufm, const struct listed *entry, int64_t now)
{
    struct ufm_claim *claim = ufm_claim_of(ufm, entry);

    if (!claim && (claim = ufm_add_claim(ufm, NULL))) {
        claim->kind = entry->pkey ? CLAIM_POOL_PKEY : CLAIM_RESERVATION;
        claim->pkey = entry->pkey;
        snprintf(claim->name, sizeof claim->name, "%s", entry->name);
    }
    if (claim && !claim->running) {
        claim->may_exist = true;
        claim->due_at = now;
        claim->watch_until = now + UFM_WATCH_MS;
    }
}

/* The listing may be older than a claim's last errand, so the errands that follow look again. */
static void compare(struct ufm *ufm, const struct listing *listing)
{
    int64_t now = clock_steady_ms();
    struct step step;

    for (size_t i = 0; i < listing->count; i++)
        if (ufm_is_orphan(ufm, &listing->entries[i]))
            remove_orphan(ufm, &listing->entries[i], now);
    for (struct ufm_claim *claim = ufm->claims; claim; claim = claim->next) {
        if (!claim_is_live(claim) || !claim->may_exist || claim->running || claim->due_at ||
            claim_listing_kind(claim) != listing->kind)
            continue;
        claim->progress = (struct progress){0};
        step_plan(claim, ERRAND_MEND, listing, &step);
        if (step.action != ACTION_DONE || claim->failed_serial)
            claim->due_at = now;
        step_free(&step);
    }
}

/* Grants from before a change of ufm_flow keep their own flow. */
static bool is_needed(const struct ufm *ufm, enum listing_kind kind)
{
    for (const struct ufm_claim *claim = ufm->claims; claim; claim = claim->next)
        if ((claim->may_exist || claim->in_doubt) && claim_listing_kind(claim) == kind)
            return true;
    if (kind == LISTING_PKEYS)
        return ufm->settings->ufm_flow == FLOW_PKEY || tenants_come_from_ufm(ufm);
    return ufm->settings->ufm_flow == FLOW_RESERVATION;
}

static void finish(struct ufm *ufm)
{
    int64_t interval = ufm->settings->ufm_check_interval * 1000;
    bool alert = ufm->audit.failed;

    for (const struct ufm_claim *claim = ufm->claims; claim; claim = claim->next)
        alert |= claim->in_doubt && !claim->grant;
    if (alert && interval > UFM_ALERT_INTERVAL_MS)
        interval = UFM_ALERT_INTERVAL_MS;
    if (!ufm->audit.failed)
        ufm->audit.whole_at = clock_steady_ms();
    ufm->audit.running = false;
    ufm->audit.due_at = clock_steady_ms() + interval;
    ufm_wake(ufm);
}

static void listed(void *context, const struct ufm_reply *reply);

static void read_from(struct ufm *ufm, enum listing_kind kind)
{
    for (; kind < LISTING_KINDS; kind++) {
        if (!is_needed(ufm, kind))
            continue;
        ufm->audit.kind = kind;
        if (ufm_ask_listing(ufm, kind, listed, ufm, NULL) == 0)
            return;
        ufm->audit.failed = true;
    }
    finish(ufm);
}

static void listed(void *context, const struct ufm_reply *reply)
{
    struct ufm *ufm = context;
    struct listing listing;
    struct error error;

    if (ufm_read_listing(ufm, ufm->audit.kind, reply, &listing, &error) < 0) {
        ufm->audit.failed = true;
    } else {
        if (listing.kind == LISTING_PKEYS && tenants_come_from_ufm(ufm))
            tenants_feed(ufm, &listing);
        compare(ufm, &listing);
        listing_free(&listing);
    }
    read_from(ufm, ufm->audit.kind + 1);
}

void audit_start(struct ufm *ufm)
{
    ufm->audit.running = true;
    ufm->audit.failed = false;
    read_from(ufm, LISTING_RESERVATIONS);
}

void audit_within(struct ufm *ufm, int64_t ms)
{
    int64_t latest = clock_steady_ms() + ms;

    if (ufm->audit.due_at > latest)
        ufm->audit.due_at = latest;
    ufm_wake(ufm);
}
