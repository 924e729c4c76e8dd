#include "spank/admit.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/reason.h"
#include "spank/controller.h"
#include "spank/record.h"

enum {
    REGROUP_POLL_MS = 200,
    OUTAGE_POLL_MS = 1000,
};

/* What the defaults and the verdict depend on. */
struct job_summary {
    char cluster[72], account[256], partition[256];
    int64_t node_count, restart;
};

static bool is_heterogeneous(const struct admission *admission,
                             const struct environment *environment)
{
    return admission->component_count > 1 || environment_count_components(environment) > 0;
}

/*
 * Fills the summary from Slurm's variables, and returns whether they can be trusted to describe
 * this job. In a heterogeneous job, they mix all components. Slurm sets a restart count only after
 * a requeue, so one that is set may have been inherited from the job that submitted this one.
 */
static bool summarise_environment(const struct admission *admission,
                                  const struct environment *environment,
                                  struct job_summary *summary)
{
    environment_copy(environment, "SLURM_CLUSTER_NAME", summary->cluster, sizeof summary->cluster);
    environment_copy(environment, "SLURM_JOB_ACCOUNT", summary->account, sizeof summary->account);
    environment_copy(environment, "SLURM_JOB_PARTITION", summary->partition,
                     sizeof summary->partition);
    summary->node_count = environment_number(environment, "SLURM_JOB_NUM_NODES", 0);
    if (environment_number(environment, "SLURM_JOB_ID", 0) != admission->job)
        return false;
    if (is_heterogeneous(admission, environment))
        return false;
    if (environment_get(environment, "SLURM_RESTART_COUNT"))
        return false;
    return *summary->cluster && summary->node_count > 0;
}

/*
 * Fills the summary by asking slurmctld. For a later component of a heterogeneous job it also takes
 * the words from the Network field, since the environment has only those of the leader.
 */
static void summarise_job(struct admission *admission, struct job_summary *summary)
{
    struct job_list list = {0};
    struct slurm_job job;

    if (controller_find_job(admission->job, &list, &job, NULL) == 0) {
        snprintf(summary->cluster, sizeof summary->cluster, "%s", job.cluster);
        snprintf(summary->account, sizeof summary->account, "%s", job.account);
        snprintf(summary->partition, sizeof summary->partition, "%s", job.partition);
        summary->node_count = job.node_count;
        summary->restart = job.restart;
        if (job.is_later_component && admission->ask.source != ASK_STATED) {
            admission->ask = (struct ask){.source = ASK_NONE};
            ask_from_network(&admission->ask, job.network, NULL);
        }
    }
    job_list_free(&list);
}

/*
 * Replaces the verdict "unavailable" if slurmctld knows better: the job may have ended, or its
 * AdminComment may record a grant, or that it needs none.
 */
static void explain_outage(struct admission *admission, const struct slurm_job *job)
{
    struct verdict record;

    if (!job->holds_nodes && !job->is_pending)
        admission->verdict = (struct verdict){.status = VERDICT_ENDED};
    else if (record_read_grant(job->comment, job->restart, &record))
        verdict_use_record(&admission->verdict, &record, &admission->ask.words);
    else
        record_read_not_needed(job->comment, job->restart, &admission->verdict);
}

/* Fetches the verdict. Returns whether the job has lost a node that its grant still counts on. */
static bool fetch_once(struct admission *admission, const struct site *site,
                       const struct job_summary *summary)
{
    const struct verdict_request request = {.cluster = summary->cluster,
                                            .host = admission->host,
                                            .account = summary->account,
                                            .partition = summary->partition,
                                            .job = admission->job,
                                            .restart = summary->restart,
                                            .uid = -1,
                                            .with_key = admission->with_key,
                                            .for_step = admission->is_step,
                                            .look_up = true,
                                            .on_wait = admission->on_wait};
    struct verdict *verdict = &admission->verdict;
    struct job_list list = {0};
    struct strlist nodes = {0};
    struct slurm_job job;

    verdict_fetch(site, &admission->ask.words, &request, verdict);
    bool is_outage = verdict->status == VERDICT_UNAVAILABLE;
    bool has_spares = verdict->node_count > 0;
    if (!is_outage && !has_spares)
        return false;
    if (controller_find_job(admission->job, &list, &job, NULL) == 0) {
        if (is_outage)
            explain_outage(admission, &job);
        hostlist_expand(job.nodes, &nodes, NULL);
    }
    bool has_lost_node = nodes.count && (int64_t)nodes.count < verdict->node_count;
    strlist_free(&nodes);
    job_list_free(&list);
    return has_lost_node;
}

/* A step that follows a node's loss at once must wait until the watcher has put a spare in. */
static void fetch(struct admission *admission, const struct site *site,
                  const struct job_summary *summary)
{
    int64_t deadline = clock_steady_ms() + 1000 * (site->watch_interval + site->reserve_timeout);

    while (fetch_once(admission, site, summary) && clock_steady_ms() < deadline)
        clock_sleep_ms(REGROUP_POLL_MS);
}

/* salloc, for one, does not wait for its nodes to boot. Slurm ends a job whose nodes never do. */
static void await_nodes(struct admission *admission, const struct site *site,
                        const struct job_summary *summary)
{
    void (*on_wait)(const struct verdict *, const struct words *) = admission->on_wait;

    if (strcmp(admission->verdict.reason, REASON_NODE_NOT_UP))
        return;
    admission->verdict.status = VERDICT_WAITING;
    /* A job that insists has been told already. */
    if (on_wait && !words_insist(&admission->ask.words))
        on_wait(&admission->verdict, &admission->ask.words);
    admission->on_wait = NULL;
    while (!strcmp(admission->verdict.reason, REASON_NODE_NOT_UP))
        fetch(admission, site, summary);
    admission->on_wait = on_wait;
}

/* wait=SECONDS covers an outage too, unless the job's record has stood in for sharp_am. */
static void sit_out_outage(struct admission *admission, const struct site *site,
                           const struct job_summary *summary, int64_t deadline)
{
    struct verdict reason = admission->verdict;

    if (reason.status != VERDICT_UNAVAILABLE || clock_steady_ms() >= deadline)
        return;
    /* Only a job's or a step's first process waits, and waiting cannot mend a wrong key. */
    if (!admission->on_wait || !strcmp(reason.reason, REASON_UNAUTHENTICATED))
        return;
    reason.status = VERDICT_WAITING;
    admission->on_wait(&reason, &admission->ask.words);
    while (admission->verdict.status == VERDICT_UNAVAILABLE && clock_steady_ms() < deadline) {
        clock_sleep_ms(OUTAGE_POLL_MS);
        fetch(admission, site, summary);
    }
}

static void admit_component(struct admission *admission, const struct site *site,
                            const struct environment *environment)
{
    struct ask *ask = &admission->ask;
    struct job_summary summary = {0};
    int64_t started = clock_steady_ms();

    admission->verdict = (struct verdict){.status = VERDICT_NONE};
    bool is_described = summarise_environment(admission, environment, &summary);
    /* The usual job, which does not ask, must cost no call to slurmctld or sharp_am. */
    if (ask->source == ASK_NONE && !is_heterogeneous(admission, environment) &&
        !ask_may_have_defaults(site, environment))
        return;
    if (!is_described)
        summarise_job(admission, &summary);
    ask_apply_defaults(ask, site, environment, summary.partition, summary.node_count);
    if (ask->source == ASK_NONE)
        return;
    /* srun --jobid does not set it, and the step's nodes need it. */
    if (!is_described)
        environment->set(environment->context, "SLURM_CLUSTER_NAME", summary.cluster);
    if (!*summary.cluster)
        verdict_set_unavailable(&admission->verdict, "slurmctld gives no job %u", admission->job);
    else if (ask->words.need != NEED_OFF)
        fetch(admission, site, &summary);
    else if (verdict_is_enforced(site, summary.cluster, summary.account, summary.partition))
        admission->verdict.status = VERDICT_OFF;
    await_nodes(admission, site, &summary);
    sit_out_outage(admission, site, &summary, started + 1000 * (int64_t)ask->words.wait_seconds);
    admission->has_bare_node = reason_from_word(admission->verdict.reason) == REASON_NO_PLUGIN;
    /* A user who did not ask need not hear of an outage. */
    if (admission->verdict.status == VERDICT_UNAVAILABLE && ask->source == ASK_SITE_DEFAULT &&
        !words_insist(&ask->words))
        admission->verdict.status = VERDICT_OFF;
}

void admit_job(struct admission *admission, const struct site *site,
               const struct environment *environment)
{
    admit_component(admission, site, environment);
    for (uint32_t offset = 1; offset < admission->component_count; offset++) {
        if (verdict_stops(&admission->verdict, &admission->ask.words))
            return;
        /* Slurm numbers the components in order, from the leader on. */
        struct admission later = {.job = admission->job + offset,
                                  .component_count = admission->component_count,
                                  .on_wait = admission->on_wait};
        admit_component(&later, site, environment);
        admission->has_bare_node |= later.has_bare_node;
        if (verdict_stops(&later.verdict, &later.ask.words))
            *admission = later;
    }
}

bool admit_find_job_words(const struct site *site, uint32_t id, char words[WORDS_MAX_TEXT])
{
    const struct words any = {.need = NEED_PREFERRED};
    struct job_list list = {0};
    struct verdict verdict = {0}, record;
    struct slurm_job job;

    if (controller_find_job(id, &list, &job, NULL) == 0) {
        const struct verdict_request request = {
            .cluster = job.cluster, .job = id, .restart = job.restart, .uid = -1, .for_step = true};
        verdict_fetch(site, &any, &request, &verdict);
        /* The job's record does not say whether it insists, so take it as preferred. */
        if (!*verdict.job_words && record_read_grant(job.comment, job.restart, &record))
            words_format(&any, verdict.job_words);
    }
    job_list_free(&list);
    memcpy(words, verdict.job_words, WORDS_MAX_TEXT);
    return *words != '\0';
}
