#include "am/core/admit.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "am/core/private.h"
#include "am/policy/entitlement.h"
#include "common/hostlist.h"

/* A job's question for the allocator, with all that the request borrows. */
struct admission {
    const struct core *core;
    struct alloc_request request;
    struct strlist hosts;
    struct standing standing;
};

void refusal_replace(struct refusal *refusal, enum reason reason, const char *message)
{
    refusal_free(refusal);
    *refusal = (struct refusal){.reason = reason};
    snprintf(refusal->message, sizeof refusal->message, "%s", message);
    snprintf(refusal->tenant_message, sizeof refusal->tenant_message, "%s", message);
}

static void find_standing(struct admission *admission, char *tenant)
{
    const struct core *core = admission->core;
    const struct tenancy *tenancy = &core->tenancy;
    struct standing *standing = &admission->standing;

    standing_find(tenancy, core->fabric, &admission->hosts, &admission->request.shape, standing);
    if (standing->owner.pkey)
        pkey_format(standing->owner.pkey, tenant);
    bool entitled = standing->owner.pkey
                        ? tenancy_is_entitled(tenancy, standing->owner.pkey)
                        : tenant_limit_for(&core->settings->tenant_entitled, tenant) != 0;
    if (!entitled && !*standing->objection) {
        snprintf(standing->objection, sizeof standing->objection,
                 "SHARP is switched off for %s%.100s", standing->owner.pkey ? "PKey " : "",
                 *tenant ? tenant : "tenants that are not named");
        memcpy(standing->objection_for_tenant, standing->objection, sizeof standing->objection);
    }
    if (*standing->objection)
        admission->request.not_entitled = standing->objection_for_tenant;
}

static void add_rail(struct shape *shape, const char *name)
{
    size_t used = strlen(shape->hcas);

    snprintf(shape->hcas + used, sizeof shape->hcas - used, "%s%s", used ? "+" : "", name);
}

static bool fits_with_rail(const struct admission *admission, const char *name)
{
    struct alloc_request trial = admission->request;
    struct refusal refusal = {0};

    add_rail(&trial.shape, name);
    bool fits = allocator_dry_run(admission->core->allocator, &trial, NULL, &refusal);
    refusal_free(&refusal);
    return fits;
}

/* Names the job's own rails in its shape. Of more than it wants, busy ones are passed over. */
static void confine_to_own_rails(struct admission *admission)
{
    struct shape *shape = &admission->request.shape;
    unsigned wanted = shape->rails ? shape->rails : admission->standing.rails;
    unsigned spare = admission->standing.rails - wanted;

    admission->standing.rails = wanted;
    shape->rails = 0;
    for (char *rest = admission->standing.hcas; rest && wanted;) {
        const char *name = strsep(&rest, "+");
        if (spare && !fits_with_rail(admission, name)) {
            spare--;
        } else {
            add_rail(shape, name);
            wanted--;
        }
    }
}

int64_t admit_reserved_trees(const struct grant *grant, const struct reservation *reservation)
{
    const struct placement *placement = grant->shared.placement;
    int64_t trees = 0;

    for (uint32_t i = 0; grant->holding && i < placement->tree_count; i++)
        trees += reservation_carries(&grant->core->tenancy, reservation, &placement->trees[i]);
    return trees;
}

static void refuse_for_reservation(const struct admission *admission, int64_t held, int64_t needed,
                                   struct refusal *refusal)
{
    const struct reservation *reservation = admission->standing.owner.reservation;
    bool contended = needed <= reservation->max_trees && (!refusal->reason || refusal->contended);
    char use[128];
    int status = 0;

    snprintf(use, sizeof use,
             "holds %" PRId64 " tree%s (limit %" PRId64 "), and this job needs %" PRId64, held,
             held == 1 ? "" : "s", reservation->max_trees, needed);
    refusal_replace(refusal, REASON_TENANT_LIMIT, "");
    refusal->contended = contended;
    snprintf(refusal->message, sizeof refusal->message, "reservation %s %s", reservation->id, use);
    snprintf(refusal->tenant_message, sizeof refusal->tenant_message, "the hosts' reservation %s",
             use);
    for (const struct grant *grant = admission->core->grants; grant; grant = grant->hh.next) {
        if (!admit_reserved_trees(grant, reservation))
            continue;
        status |= strlist_add(&refusal->holders, grant->job_id);
        if (!strcasecmp(grant->shared.tenant, admission->request.tenant))
            status |= strlist_add(&refusal->tenant_holders, grant->job_id);
    }
    if (status)
        refusal_replace(refusal, REASON_DRIVER_ERROR, "out of memory");
}

/* The allocator knows no reservations, so a trial tells what the job needs, and what else is wrong.
 */
static int check_reservation(const struct admission *admission, struct refusal *refusal)
{
    const struct reservation *reservation = admission->standing.owner.reservation;
    const struct shape *shape = &admission->request.shape;
    int64_t held = 0, needed = shape->rails ? shape->rails : admission->standing.rails;
    struct placement placement = {0};

    if (!reservation || !reservation->max_trees)
        return 0;
    for (const struct grant *grant = admission->core->grants; grant; grant = grant->hh.next)
        held += admit_reserved_trees(grant, reservation);
    needed *= shape->groups ? shape->groups : 1;
    if (held + needed <= reservation->max_trees)
        return 0;
    if (allocator_dry_run(admission->core->allocator, &admission->request, &placement, refusal))
        needed = placement.tree_count;
    placement_free(&placement);
    if (refusal->reason == REASON_TENANT_LIMIT && needed > reservation->max_trees)
        refusal->contended = false;
    if ((!refusal->reason || refusal->reason > REASON_TENANT_LIMIT) &&
        held + needed > reservation->max_trees)
        refuse_for_reservation(admission, held, needed, refusal);
    return refusal->reason ? -1 : 0;
}

/* Fills in the request, or else the refusal. Call finish either way. */
static int prepare(struct admission *admission, const struct job_facts *facts, char *tenant,
                   struct refusal *refusal)
{
    const struct core *core = admission->core;
    bool by_account = core->settings->tenant_source == TENANT_BY_ACCOUNT && *facts->account;
    struct alloc_request *request = &admission->request;
    struct error error;

    snprintf(tenant, PROTOCOL_MAX_NAME + 1, "%s", by_account ? facts->account : facts->user);
    refusal_replace(refusal, REASON_NONE, "");
    if (hostlist_expand(facts->hosts, &admission->hosts, &error) < 0) {
        refusal_replace(refusal, REASON_BAD_REQUEST, error.text);
        return -1;
    }
    request->tenant = tenant;
    request->hosts = &admission->hosts;
    request->shape = facts->words.shape;
    /* A job that insists is not to run on what happens to be left of the site's rails. */
    if (words_insist(&facts->words) && !request->shape.rails && !request->shape.hcas[0])
        request->shape.rails = core->fabric->configured_rails;
    find_standing(admission, tenant);
    if (request->not_entitled)
        return 0; /* the allocator puts that reason in its place among the others */
    if (*admission->standing.hcas)
        confine_to_own_rails(admission);
    return check_reservation(admission, refusal);
}

static void finish(struct admission *admission, struct refusal *refusal)
{
    if (refusal->reason == REASON_NOT_ENTITLED)
        snprintf(refusal->message, sizeof refusal->message, "%s", admission->standing.objection);
    strlist_free(&admission->hosts);
}

struct holding *admit_reserve(struct core *core, const char *job, const struct job_facts *facts,
                              char tenant[PROTOCOL_MAX_NAME + 1], struct refusal *refusal)
{
    struct admission admission = {.core = core, .request.job = job};
    struct holding *holding = NULL;

    if (prepare(&admission, facts, tenant, refusal) == 0)
        holding = allocator_reserve(core->allocator, &admission.request, refusal);
    finish(&admission, refusal);
    return holding;
}

bool admit_dry_run(const struct core *core, const struct job_facts *facts,
                   char tenant[PROTOCOL_MAX_NAME + 1], struct placement *placement,
                   struct refusal *refusal)
{
    struct admission admission = {.core = core, .request.job = ""};
    bool granted = prepare(&admission, facts, tenant, refusal) == 0 &&
                   allocator_dry_run(core->allocator, &admission.request, placement, refusal);

    finish(&admission, refusal);
    return granted;
}
