#include "am/core/admit.h"

#include <stdio.h>

#include "common/hostlist.h"

void refusal_replace(struct refusal *refusal, enum reason reason, const char *message)
{
    refusal_free(refusal);
    *refusal = (struct refusal){.reason = reason};
    snprintf(refusal->message, sizeof refusal->message, "%s", message);
    snprintf(refusal->tenant_message, sizeof refusal->tenant_message, "%s", message);
}

/* Fills in the request and its hosts, which the caller frees, or else the refusal. */
static int prepare(const struct core *core, const struct job_facts *facts, char *tenant,
                   struct strlist *hosts, struct alloc_request *request, struct refusal *refusal)
{
    bool by_account = core->settings->tenant_source == TENANT_BY_ACCOUNT && *facts->account;
    struct error error;

    snprintf(tenant, PROTOCOL_MAX_NAME + 1, "%s", by_account ? facts->account : facts->user);
    refusal_replace(refusal, REASON_NONE, "");
    if (hostlist_expand(facts->hosts, hosts, &error) < 0) {
        refusal_replace(refusal, REASON_BAD_REQUEST, error.text);
        return -1;
    }
    request->tenant = tenant;
    request->hosts = hosts;
    request->shape = facts->words.shape;
    /* A job that insists is not to run on what happens to be left of the site's rails. */
    if (words_insist(&facts->words) && !request->shape.rails && !request->shape.hcas[0])
        request->shape.rails = core->fabric->configured_rails;
    return 0;
}

struct holding *admit_reserve(struct core *core, const char *job, const struct job_facts *facts,
                              char tenant[PROTOCOL_MAX_NAME + 1], struct refusal *refusal)
{
    struct alloc_request request = {.job = job};
    struct strlist hosts = {0};
    struct holding *holding = NULL;

    if (prepare(core, facts, tenant, &hosts, &request, refusal) == 0)
        holding = allocator_reserve(core->allocator, &request, refusal);
    strlist_free(&hosts);
    return holding;
}

bool admit_dry_run(const struct core *core, const struct job_facts *facts,
                   char tenant[PROTOCOL_MAX_NAME + 1], struct placement *placement,
                   struct refusal *refusal)
{
    struct alloc_request request = {.job = ""};
    struct strlist hosts = {0};
    bool granted = prepare(core, facts, tenant, &hosts, &request, refusal) == 0 &&
                   allocator_dry_run(core->allocator, &request, placement, refusal);

    strlist_free(&hosts);
    return granted;
}
