#include "spank/resolve.h"

#include <string.h>

static bool is_same_grant(const struct verdict *a, const struct verdict *b)
{
    return a->status == VERDICT_GRANTED && b->status == VERDICT_GRANTED &&
           !strcmp(a->grant, b->grant);
}

/* Whether sharp_am would give this step the recorded grant. */
static bool serves_step(const struct verdict *record, const struct step_query *query)
{
    const struct shape *wanted = &query->words->shape;
    struct shape granted = {.rails = (unsigned)record->rails,
                            .groups = (unsigned)record->groups,
                            .cyclic = record->cyclic,
                            .spare = (unsigned)record->asked_spare};

    if (query->from_srun) /* srun has checked the words */
        return is_same_grant(record, query->from_srun);
    memcpy(granted.hcas, record->asked_hcas, sizeof granted.hcas);
    tree_type_parse(record->type, &granted.type);
    return shape_served_by(wanted, &granted);
}

/* Leaves the verdict as it is unless a record serves the step. */
static void fall_back(const struct step_query *query, const struct verdict_sources *sources,
                      struct verdict *verdict)
{
    const struct verdict_request *request = &query->request;
    struct verdict record;

    bool found =
        sources->read_node_record && sources->read_node_record(query->site, request, &record) &&
        (query->from_srun || record.restart >= request->restart) && serves_step(&record, query);
    /* The comment costs a call to slurmctld, and would add nothing to srun's verdict. */
    if (!found && !query->from_srun && sources->read_admin_comment)
        found = sources->read_admin_comment(request->job, &record) && serves_step(&record, query);
    if (found) {
        memcpy(record.reason, verdict->reason, sizeof record.reason);
        *verdict = record;
        verdict->offline = true;
    }
}

struct verdict resolve_verdict(const struct step_query *query,
                               const struct verdict_sources *sources)
{
    const struct verdict *from_srun = query->from_srun;
    struct verdict_request request = query->request;
    struct verdict verdict = {.status = VERDICT_UNAVAILABLE};

    if (from_srun && from_srun->status != VERDICT_GRANTED)
        return *from_srun;
    request.look_up = !from_srun;
    /* If srun has just found sharp_am down, its nodes do not wait for it a second time. */
    if (!from_srun || !from_srun->offline)
        sources->ask_daemon(query->site, query->words, &request, &verdict);
    if (verdict.status == VERDICT_GRANTED && sources->write_node_record)
        sources->write_node_record(query->site, &request, &verdict);
    if (verdict.status == VERDICT_UNAVAILABLE)
        fall_back(query, sources, &verdict);
    if (from_srun && !is_same_grant(&verdict, from_srun))
        return *from_srun;
    return verdict;
}
