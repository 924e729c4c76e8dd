/* What the driver's other files have in common: its timers, its list of claims, and steps. */
#include <stdarg.h>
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

struct ufm_claim *ufm_claim_of(const struct ufm *ufm, const struct listed *entry)
{
    struct ufm_claim *claim = ufm->claims;

    while (claim && !claim_matches(claim, entry))
        claim = claim->next;
    return claim;
}

bool ufm_is_orphan(const struct ufm *ufm, const struct listed *entry)
{
    const struct ufm_claim *claim = ufm_claim_of(ufm, entry);

    if (claim && claim->grant)
        return false;
    if (ufm_name_is_ours(ufm->prefix, entry))
        return true;
    /* Not every UFM keeps a PKey's name, so one that lands late is also known by its members. */
    return claim && claim->in_doubt &&
           (!entry->pkey || (entry->port_count && !claim_tally(claim, entry).strangers));
}

bool is_tenant_pkey(const struct ufm *ufm, const struct listed *entry)
{
    return entry->pkey != PKEY_DEFAULT && !pkey_pool_has(&ufm->pool, entry->pkey) &&
           !ufm_name_is_ours(ufm->prefix, entry) && !ufm_claim_of(ufm, entry);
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
