/* ufm_flow pkey: hosts use their tenant's PKey, or get one from the pool for the job. */
#include <inttypes.h>

#include "am/driver/ufm/ufm.h"

#define PKEYS "/resources/pkeys"
/* The form in UFM's manual. */
#define BARE_GUID "%016" PRIx64

enum {
    MAX_GUIDS_IN_PATH = 200
};

/* The first of the grant's hosts with a granted port that is no full member, or NULL. */
static const char *host_outside(const struct placement *placement, const struct listed *entry)
{
    for (const struct tree *tree = placement->trees;
         tree < placement->trees + placement->tree_count; tree++) {
        for (uint32_t i = 0; i < tree->member_count; i++) {
            const struct listed_port *port = listed_find_port(entry, tree->members[i].guid);
            if (!port || !port->full)
                return placement->hosts.items[tree->members[i].host];
        }
    }
    return NULL;
}

static int use_tenant_pkey(struct ufm_claim *claim, const struct listed *entry, struct error *error)
{
    const char *outside = host_outside(claim->grant->placement, entry);

    if (outside)
        return fail(error, "%s is in PKey 0x%04x, but %s is not with every granted adapter",
                    claim_tally(claim, entry).first_present, entry->pkey, outside);
    if (entry->sharp_off)
        return fail(error, "SHARP is switched off for PKey 0x%04x in UFM", entry->pkey);
    claim->kind = CLAIM_TENANT_PKEY;
    claim->pkey = entry->pkey;
    return 0;
}

static bool is_taken(const struct ufm *ufm, const struct listing *listing, uint16_t pkey)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing->entries[i].pkey == pkey)
            return true;
    return ufm_claim_of(ufm, &(struct listed){.pkey = pkey}) != NULL;
}

static void name_pool_pkey(struct ufm_claim *claim, uint16_t pkey)
{
    char prefix[UFM_MAX_PREFIX + 1];

    claim->kind = CLAIM_POOL_PKEY;
    claim->pkey = pkey;
    claim_prefix(claim, prefix);
    ufm_name_pkey(prefix, pkey, claim->name);
}

/* Takes over the PKey of the pool that has a relearned job's ports, and no others. */
static bool reclaim(struct ufm_claim *claim, const struct listing *listing)
{
    for (size_t i = 0; (i = claim_next_overlap(claim, listing, i)) < listing->count; i++) {
        const struct listed *entry = &listing->entries[i];
        const struct ufm_claim *owner = ufm_claim_of(claim->ufm, entry);
        if (!pkey_pool_has(&claim->ufm->pool, entry->pkey) || claim_tally(claim, entry).strangers)
            continue;
        if (owner && claim_has_job(owner))
            continue;
        name_pool_pkey(claim, entry->pkey);
        claim->may_exist = true;
        return true;
    }
    return false;
}

/* In turn, so that a PKey rests for as long as possible between two jobs. */
static int take_from_pool(struct ufm_claim *claim, const struct listing *listing,
                          struct error *error)
{
    struct ufm *ufm = claim->ufm;
    uint16_t pkey = ufm->last_taken;

    for (int left = ufm->pool.last - ufm->pool.first + 1; left > 0; left--) {
        pkey = pkey_pool_has(&ufm->pool, pkey + 1) ? pkey + 1 : ufm->pool.first;
        if (is_taken(ufm, listing, pkey))
            continue;
        ufm->last_taken = pkey;
        name_pool_pkey(claim, pkey);
        return 0;
    }
    return fail(error, "every PKey of ufm_pkey_pool (0x%04x-0x%04x) is in use", ufm->pool.first,
                ufm->pool.last);
}

/* Of several, the lowest that has all the granted ports. The listing's count if there is none. */
static size_t find_tenant_pkey(const struct ufm_claim *claim, const struct listing *listing,
                               uint16_t tenant)
{
    size_t best = listing->count;

    for (size_t i = 0; (i = claim_next_overlap(claim, listing, i)) < listing->count; i++) {
        const struct listed *entry = &listing->entries[i];
        if (!is_tenant_pkey(claim->ufm, entry) || (tenant && entry->pkey != tenant) ||
            !claim_tally(claim, entry).present)
            continue;
        if (!host_outside(claim->grant->placement, entry))
            return i;
        best = i;
    }
    return best;
}

int pkey_decide(struct ufm_claim *claim, const struct listing *listing, struct error *error)
{
    const struct ufm *ufm = claim->ufm;
    uint16_t tenant = tenant_pkey(&ufm->settings->model, claim->grant->tenant);
    size_t best = find_tenant_pkey(claim, listing, tenant);

    if (claim_is_relearned(claim) && reclaim(claim, listing))
        return 0;
    if (best == listing->count && !tenant && ufm->pool.first)
        return take_from_pool(claim, listing, error);
    claim->grant->refusal_reason = REASON_NOT_ENTITLED;
    if (best < listing->count)
        return use_tenant_pkey(claim, &listing->entries[best], error);
    if (tenant)
        return fail(error, "UFM does not have the job's hosts in PKey 0x%04x", tenant);
    return fail(error, "%sthe job's hosts are in no PKey, and the site has set no ufm_pkey_pool",
                *ufm->takes_no_reservations.text ? "UFM takes no reservations, " : "");
}

static void plan_create(const struct ufm_claim *claim, struct step *step)
{
    json_object *guids = json_object_new_array();
    char text[sizeof "0123456789abcdef"];

    step_call(step, ACTION_CREATE, "POST", "add the hosts to a PKey");
    buffer_printf(&step->path, PKEYS "/");
    for (size_t i = 0; i < claim->host_count; i++) {
        for (size_t j = 0; claim->hosts[i].wanted && j < claim->hosts[i].guid_count; j++) {
            snprintf(text, sizeof text, BARE_GUID, claim->hosts[i].guids[j]);
            json_push(guids, json_new_text(text));
        }
    }
    snprintf(text, sizeof text, "0x%04x", claim->pkey);
    step->body = json_object_new_object();
    json_put_text(step->body, "pkey", text);
    json_put_text(step->body, "partition_name", claim->progress.unnamed ? NULL : claim->name);
    json_put(step->body, "guids", guids);
    json_put_text(step->body, "membership", "full");
    json_put_bool(step->body, "index0", claim->ufm->settings->ufm_pkey_index0);
    json_put_bool(step->body, "ip_over_ib", false);
}

static void plan_delete(enum action action, uint16_t pkey, struct step *step)
{
    step_call(step, action, "DELETE", "delete a PKey");
    buffer_printf(&step->path, PKEYS "/0x%04x", pkey);
}

/* Takes out the ports of the hosts that were given up, or of all the claim's. */
static void plan_trim(const struct ufm_claim *claim, const struct listed *entry, bool all,
                      struct step *step)
{
    step_call(step, ACTION_TRIM, "DELETE", "take hosts out of a PKey");
    buffer_printf(&step->path, PKEYS "/0x%04x/guids", claim->pkey);
    for (size_t i = 0; i < claim->host_count; i++) {
        const struct claim_host *host = &claim->hosts[i];
        for (size_t j = 0; (all || !host->wanted) && j < host->guid_count; j++)
            if (listed_find_port(entry, host->guids[j]) && step->surplus++ < MAX_GUIDS_IN_PATH)
                buffer_printf(&step->path, "%c" BARE_GUID, step->surplus == 1 ? '/' : ',',
                              host->guids[j]);
    }
    if (step->surplus == claim->progress.surplus)
        step_stop(step, ACTION_WAIT, "UFM keeps hosts that it was asked to take out of a PKey");
}

/* NVIDIA's manager picks any one of an adapter's full memberships. */
static bool plan_around_others(const struct ufm_claim *claim, const struct listing *listing,
                               struct step *step)
{
    for (size_t i = 0; (i = claim_next_overlap(claim, listing, i)) < listing->count; i++) {
        const struct listed *other = &listing->entries[i];
        if (other->pkey == PKEY_DEFAULT || other->pkey == claim->pkey)
            continue;
        const char *host = claim_tally(claim, other).first_present;
        if (!host)
            continue;
        step->subject = other;
        if (claim_may_clear(claim, other))
            plan_delete(ACTION_CLEAR, other->pkey, step);
        else
            step_stop(step, ACTION_FAIL, "%s is a full member of PKey 0x%04x, and gets no second",
                      host, other->pkey);
        return true;
    }
    return false;
}

static void plan_enable(const struct ufm_claim *claim, struct step *step)
{
    if (claim->progress.enabled) {
        step_stop(step, ACTION_WAIT, "UFM keeps SHARP switched off for the job's PKey");
        return;
    }
    step_call(step, ACTION_ENABLE, "PUT", "switch SHARP on for a PKey");
    buffer_printf(&step->path, PKEYS "/0x%04x/sharp-reservation", claim->pkey);
    step->body = json_object_new_object();
    json_put_text(step->body, "action", "enable");
}

/* Whether the port is in a SHARP reservation that UFM has made from this PKey. */
static bool is_mirrored(const struct listing *mirror, uint64_t guid, uint16_t pkey)
{
    for (size_t i = 0; (i = listing_find_owner(mirror, guid, i)) < mirror->count; i++)
        if (mirror->entries[i].within_pkey == pkey)
            return true;
    return false;
}

/* A PKey entitles nobody to SHARP until UFM has made a reservation of it. */
static void plan_mirror(const struct ufm_claim *claim, const struct listing *listing,
                        struct step *step)
{
    const struct placement *placement = claim->grant->placement;

    if (*listing->mirror_problem.text || !listing->mirror) {
        step_stop(step, ACTION_WAIT, "%s", listing->mirror_problem.text);
        return;
    }
    for (const struct tree *tree = placement->trees;
         tree < placement->trees + placement->tree_count; tree++) {
        for (uint32_t i = 0; i < tree->member_count; i++) {
            if (is_mirrored(listing->mirror, tree->members[i].guid, claim->pkey))
                continue;
            step_stop(step, ACTION_AWAIT_MIRROR,
                      "after %d s (ufm_mirror_timeout), UFM has no SHARP reservation for %s under "
                      "PKey 0x%04x; is its reservation_auto_by_pkeys TRUE?",
                      (int)claim->ufm->settings->ufm_mirror_timeout,
                      placement->hosts.items[tree->members[i].host], claim->pkey);
            return;
        }
    }
}

void pkey_plan_presence(const struct ufm_claim *claim, enum operation operation,
                        const struct listing *listing, struct step *step)
{
    const struct listed *entry = claim_find_entry(claim, listing);
    struct tally tally = claim_tally(claim, entry);
    bool unfinished = tally.missing || operation == OPERATION_INSTALL;

    if (claim->kind == CLAIM_TENANT_PKEY)
        plan_mirror(claim, listing, step); /* NOLINT(bugprone-branch-clone): the order matters */
    else if (entry && unfinished && (!claim->may_exist || tally.strangers))
        step_stop(step, ACTION_FAIL, "someone else uses PKey 0x%04x of ufm_pkey_pool", claim->pkey);
    else if (entry && tally.surplus)
        plan_trim(claim, entry, false, step);
    else if (unfinished && plan_around_others(claim, listing, step))
        return;
    else if (tally.missing && claim->progress.created)
        step_stop(step, ACTION_WAIT, "UFM accepted the PKey, but lacks %zu of its %zu ports",
                  tally.missing, tally.missing + tally.present);
    else if (tally.missing)
        plan_create(claim, step);
    else if (entry && entry->sharp_off && claim->progress.created)
        plan_enable(claim, step);
    else if (operation == OPERATION_INSTALL)
        plan_mirror(claim, listing, step);
}

/*
 * The state may be an old one, and the claim's PKey have gone to another job since. If no job turns
 * out to have it, an audit removes it as an orphan.
 */
static bool may_be_reused(const struct ufm_claim *claim, const struct listed *entry)
{
    const struct ufm *ufm = claim->ufm;
    const struct cluster *cluster = NULL;

    if (claim_has_job(ufm_claim_of(ufm, entry)))
        return true;
    if (!claim->adopted || !ufm_made(ufm, entry))
        return false;
    if (claim_tally(claim, entry).strangers)
        return true;
    if (claim->grant)
        cluster = core_find_cluster(ufm->driver.core, claim_grant(claim)->cluster);
    return cluster && cluster->state == CLUSTER_COMPARING;
}

void pkey_plan_absence(const struct ufm_claim *claim, const struct listing *listing,
                       struct step *step)
{
    const struct listed *entry = claim_find_entry(claim, listing);

    if (!entry || may_be_reused(claim, entry))
        return;
    size_t strangers = claim_tally(claim, entry).strangers, ours = entry->port_count - strangers;
    bool whole = ufm_made(claim->ufm, entry) || (!strangers && (ours || claim->confirmed));
    if (whole && claim->progress.deleted)
        step_stop(step, ACTION_WAIT, "UFM keeps a PKey that it was asked to delete");
    else if (whole)
        plan_delete(ACTION_DELETE, claim->pkey, step);
    else if (ours)
        plan_trim(claim, entry, true, step);
}
