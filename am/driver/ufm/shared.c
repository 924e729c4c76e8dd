/* What the driver's other files have in common: its timers, its list of claims, and steps. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "am/driver/ufm/transport.h"
#include "am/driver/ufm/ufm.h"
#include "common/clock.h"

void ufm_wake(struct ufm *ufm)
{
    timer_set_ms(ufm->wakeup, 0);
}

void audit_within(struct ufm *ufm, int64_t ms)
{
    int64_t latest = clock_steady_ms() + ms;

    if (ufm->audit.due_at > latest)
        ufm->audit.due_at = latest;
    ufm_wake(ufm);
}

struct ufm_claim *ufm_add_claim(struct ufm *ufm, struct driver_grant *grant)
{
    struct ufm_claim *claim = calloc(1, sizeof *claim);

    if (!claim)
        return NULL;
    claim->ufm = ufm;
    claim->grant = grant;
    claim->serial = ++ufm->serial;
    if (grant)
        grant->driver_data = claim;
    DL_APPEND(ufm->claims, claim);
    return claim;
}

const struct grant *claim_grant(const struct ufm_claim *claim)
{
    return CONTAINER_OF(claim->grant, struct grant, shared);
}

bool claim_has_job(const struct ufm_claim *claim)
{
    return claim->grant && claim_grant(claim)->job;
}

bool claim_is_live(const struct ufm_claim *claim)
{
    return claim_has_job(claim) && claim_grant(claim)->state == GRANT_LIVE;
}

bool claim_is_relearned(const struct ufm_claim *claim)
{
    if (!claim_has_job(claim) || claim_is_live(claim))
        return false;
    return claim_grant(claim)->job->run->facts.is_relearned;
}

void claim_prefix(const struct ufm_claim *claim, char prefix[UFM_MAX_PREFIX + 1])
{
    const struct ufm *ufm = claim->ufm;
    const struct cluster *cluster =
        core_find_cluster(ufm->driver.core, claim_grant(claim)->cluster);

    if (cluster)
        ufm_prefix_derive(prefix, ufm->settings->ufm_id_prefix, cluster->name, cluster->controller);
    else
        snprintf(prefix, UFM_MAX_PREFIX + 1, "%s", ufm->prefix);
}

/* The cluster whose prefix the entry's name has, or NULL. */
static const struct cluster *cluster_of(const struct ufm *ufm, const struct listed *entry)
{
    const struct cluster *cluster = NULL;
    char prefix[UFM_MAX_PREFIX + 1];

    while ((cluster = core_next_cluster(ufm->driver.core, cluster))) {
        ufm_prefix_derive(prefix, ufm->settings->ufm_id_prefix, cluster->name, cluster->controller);
        if (ufm_name_is_ours(prefix, entry))
            break;
    }
    return cluster;
}

bool ufm_made(const struct ufm *ufm, const struct listed *entry)
{
    return ufm_name_is_ours(ufm->prefix, entry) || cluster_of(ufm, entry);
}

/* After a restore, an ended job's claim may name the same PKey as a running job's, which wins. */
struct ufm_claim *ufm_claim_of(const struct ufm *ufm, const struct listed *entry)
{
    struct ufm_claim *found = NULL;

    for (struct ufm_claim *claim = ufm->claims; claim; claim = claim->next) {
        if (!claim_matches(claim, entry))
            continue;
        if (claim_has_job(claim))
            return claim;
        if (!found)
            found = claim;
    }
    return found;
}

bool claim_may_clear(const struct ufm_claim *claim, const struct listed *entry)
{
    const struct ufm_claim *owner = ufm_claim_of(claim->ufm, entry);

    if (ufm_is_orphan(claim->ufm, entry))
        return true;
    /* A host has one granted job at most, so no other running job can be using the entry. */
    return claim_is_relearned(claim) && ufm_made(claim->ufm, entry) && !(owner && owner->grant);
}

bool ufm_is_orphan(const struct ufm *ufm, const struct listed *entry)
{
    const struct ufm_claim *claim = ufm_claim_of(ufm, entry);

    if (claim && claim->grant)
        return false;
    const struct cluster *cluster = cluster_of(ufm, entry);
    if (cluster)
        return cluster->state == CLUSTER_AGREED;
    if (ufm_name_is_ours(ufm->prefix, entry))
        return !core_awaits_cluster(ufm->driver.core, NULL);
    /* Not every UFM keeps a PKey's name, so one that lands late is also known by its members. */
    return claim && claim->in_doubt &&
           (!entry->pkey || (entry->port_count && !claim_tally(claim, entry).strangers));
}

bool is_tenant_pkey(const struct ufm *ufm, const struct listed *entry)
{
    return entry->pkey != PKEY_DEFAULT && !pkey_pool_has(&ufm->pool, entry->pkey) &&
           !ufm_made(ufm, entry) && !ufm_claim_of(ufm, entry);
}

void step_call(struct step *step, enum action action, const char *method, const char *what)
{
    step->action = action;
    step->method = method;
    step->what = what;
}

void step_stop(struct step *step, enum action action, const char *format, ...)
{
    va_list args;

    step->action = action;
    va_start(args, format);
    vsnprintf(step->why.text, sizeof step->why.text, format, args);
    va_end(args);
}

void step_free(struct step *step)
{
    buffer_free(&step->path);
    json_object_put(step->body);
}
