#include "spank/resolve.h"

#include <string.h>

static void ask_daemon(const struct step_query *query, const struct verdict_sources *sources,
                       struct verdict *verdict)
{
    const struct ask *ask = query->ask;
    struct verdict_request request = query->request;
    struct error error;

    /* A step that takes whatever grant exists causes no new one, and accepts that of any run. */
    request.look_up = !query->from_srun && !ask->recorded;
    request.restart = request.look_up ? request.restart : 0;
    *verdict = (struct verdict){.status = VERDICT_UNKNOWN};
    if (request.cluster)
        sources->ask_daemon(query->site, &ask->words, &request, verdict);
    if (query->from_srun)
        return;
    if (verdict->status == VERDICT_ASK_SLURM && sources->reserve) {
        request.look_up = false;
        request.restart = 0;
        if (sources->reserve(query->site, &ask->words, &error) < 0)
            verdict_set_unavailable(verdict, "%s", error.text);
        else
            sources->ask_daemon(query->site, &ask->words, &request, verdict);
    }
    if (ask->recorded && verdict->status == VERDICT_UNKNOWN)
        verdict->status = VERDICT_NONE;
    if (verdict->status > VERDICT_UNAVAILABLE && query->no_verdict_message)
        verdict_set_unavailable(verdict, "%s", query->no_verdict_message);
}

static bool is_same_grant(const struct verdict *a, const struct verdict *b)
{
    return a->status == VERDICT_GRANTED && b->status == VERDICT_GRANTED &&
           !strcmp(a->grant, b->grant);
}

static void record_on_node(const struct step_query *query, const struct verdict_sources *sources,
                           struct verdict *grant)
{
    struct verdict earlier;

    /* Only a step that repeats the job's hcas= learns it. A later step must not erase it. */
    if (!*grant->asked_hcas && sources->read_node_record(query->site, &query->request, &earlier) &&
        is_same_grant(grant, &earlier))
        memcpy(grant->asked_hcas, earlier.asked_hcas, sizeof grant->asked_hcas);
    sources->write_node_record(query->site, &query->request, grant);
}

/* Whether sharp_am would give this step the recorded grant. */
static bool serves_step(const struct verdict *record, const struct step_query *query)
{
    const struct shape *wanted = &query->ask->words.shape;
    struct shape granted = {.rails = (unsigned)record->rails,
                            .groups = (unsigned)record->groups,
                            .cyclic = record->cyclic,
                            .spare = (unsigned)record->asked_spare};

    if (query->from_srun) /* srun has checked the words */
        return is_same_grant(record, query->from_srun);
    /* Release 0.1.0 did not record hcas=. Inherited words are the job's own, so they supply it. */
    snprintf(granted.hcas, sizeof granted.hcas, "%s",
             !*record->asked_hcas && query->ask->inherited ? wanted->hcas : record->asked_hcas);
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
    struct verdict verdict = {.status = VERDICT_UNAVAILABLE};

    if (from_srun && from_srun->status != VERDICT_GRANTED)
        return *from_srun;
    /* If srun has just found sharp_am down, its nodes do not wait for it a second time. */
    if (!from_srun || !from_srun->offline)
        ask_daemon(query, sources, &verdict);
    if (verdict.status == VERDICT_GRANTED && sources->write_node_record)
        record_on_node(query, sources, &verdict);
    if (verdict.status == VERDICT_UNAVAILABLE)
        fall_back(query, sources, &verdict);
    if (from_srun && !is_same_grant(&verdict, from_srun))
        return *from_srun;
    ask_hide_outage(query->ask, &verdict);
    return verdict;
}
