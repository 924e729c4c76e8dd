/* Reads UFM at intervals, to learn the tenants' PKeys, restore what it lost and remove orphans. */
#include "am/driver/ufm/ufm.h"
#include "common/clock.h"

static bool tenants_come_from_ufm(const struct ufm *ufm)
{
    const struct am_settings *settings = ufm->settings;

    return pkey_source_of(&settings->model) == PKEYS_FROM_UFM &&
           (settings->model.tenant_source == TENANT_BY_PKEY || ufm_flow_in_use(ufm) == FLOW_PKEY);
}

static int add_partition(struct pkey_table *table, const struct listed *entry)
{
    struct partition *partition = pkey_table_add(table, entry->pkey);

    if (!partition)
        return -1;
    snprintf(partition->name, sizeof partition->name, "%s", entry->name);
    partition->sharp_off = entry->sharp_off;
    for (size_t i = 0; i < entry->port_count; i++) {
        struct pkey_member member = {.guid = entry->ports[i].guid, .full = entry->ports[i].full};
        if (partition_join(partition, member) < 0)
            return -1;
    }
    return 0;
}

static void tenants_feed(struct ufm *ufm, const struct listing *pkeys)
{
    struct pkey_table table = {0};
    int result = 0;

    for (size_t i = 0; i < pkeys->count && result == 0; i++)
        if (is_tenant_pkey(ufm, &pkeys->entries[i]))
            result = add_partition(&table, &pkeys->entries[i]);
    if (result < 0 || core_set_pkeys(ufm->driver.core, PKEYS_FROM_UFM, &table, NULL) < 0)
        health_note_error(ufm, "out of memory while reading UFM's PKeys", "");
    pkey_table_free(&table);
}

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

/* The listing may be older than a claim's last operation, so the operations that follow look again.
 */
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
        /* The state may be an old one, and the job have ended since. */
        if (claim->adopted && core_awaits_cluster(ufm->driver.core, claim_grant(claim)->cluster))
            continue;
        claim->progress = (struct progress){0};
        step_plan(claim, OPERATION_MEND, listing, &step);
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
    /* After a restart, auto has forgotten that it made PKeys, and some may be orphans. */
    if (kind == LISTING_PKEYS && ufm->settings->ufm_flow == FLOW_AUTO && ufm->pool.first &&
        (!ufm->audit.whole_at || ufm->audit.is_thorough))
        return true;
    if (kind == LISTING_PKEYS)
        return ufm_flow_in_use(ufm) == FLOW_PKEY || tenants_come_from_ufm(ufm);
    return ufm_flow_in_use(ufm) == FLOW_RESERVATION;
}

static void finish(struct ufm *ufm)
{
    int64_t interval = ufm->settings->ufm_check_interval * 1000;
    bool alert = ufm->audit.failed;

    for (const struct ufm_claim *claim = ufm->claims; claim; claim = claim->next)
        alert |= claim->in_doubt && !claim->grant;
    if (alert && interval > UFM_ALERT_INTERVAL_MS)
        interval = UFM_ALERT_INTERVAL_MS;
    if (!ufm->audit.failed) {
        ufm->audit.whole_at = clock_steady_ms();
        ufm->audit.is_thorough = false;
    }
    if (ufm->audit.has_new_agreement)
        interval = 0;
    ufm->audit.running = false;
    ufm->audit.due_at = clock_steady_ms() + interval;
    ufm_wake(ufm);
}

static void read_from(struct ufm *ufm, enum listing_kind kind)
{
    while (kind < LISTING_KINDS && !is_needed(ufm, kind))
        kind++;
    ufm->audit.kind = kind;
    if (kind < LISTING_KINDS)
        ufm_read(ufm, kind, &ufm->audit.reader);
    else
        finish(ufm);
}

static void listed(struct reader *reader, const struct listing *listing,
                   const struct error *problem)
{
    struct ufm *ufm = CONTAINER_OF(reader, struct ufm, audit.reader);

    (void)problem;
    ufm->audit.failed |= !listing;
    if (listing && listing->kind == LISTING_PKEYS && tenants_come_from_ufm(ufm))
        tenants_feed(ufm, listing);
    if (listing)
        compare(ufm, listing);
    read_from(ufm, ufm->audit.kind + 1);
}

void audit_start(struct ufm *ufm)
{
    ufm->audit.running = true;
    ufm->audit.failed = false;
    ufm->audit.is_thorough |= ufm->audit.has_new_agreement;
    ufm->audit.has_new_agreement = false;
    ufm->audit.reader.done = listed;
    read_from(ufm, LISTING_RESERVATIONS);
}
