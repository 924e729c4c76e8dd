#include "cmd/used/outcome.h"

#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/use.h"

#define CARRIED                                                                                    \
    (SIGN_BIT(SIGN_NCCL_CHOSE_SHARP) | SIGN_BIT(SIGN_PLUGIN_COLLECTIVE) |                          \
     SIGN_BIT(SIGN_UCC_CHOSE_SHARP))
#define CONNECTED (SIGN_BIT(SIGN_NCCL_CONNECTED) | SIGN_BIT(SIGN_UCC_CONNECTED))
#define FAILED                                                                                     \
    (SIGN_BIT(SIGN_JOB_REFUSED) | SIGN_BIT(SIGN_TREE_LOCKED) | SIGN_BIT(SIGN_GROUP_FAILED) |       \
     SIGN_BIT(SIGN_SPLIT_NOT_SHARED) | SIGN_BIT(SIGN_COLLNET_FAILED))
/* The plugin declines in these two ways, and NCCL then reports a failure. */
#define DECLINED (SIGN_BIT(SIGN_SHARP_DISABLED) | SIGN_BIT(SIGN_TOO_FEW_NODES))

static const char nccl_variables[] = "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,NET,TUNING";
static const char nccl_call_variables[] =
    "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,NET,TUNING,COLL NCCL_SHARP_COLL_TRACE=1";
static const char ucc_variables[] = "UCC_COLL_TRACE=info UCC_TL_SHARP_LOG_LEVEL=debug";

struct cause {
    enum sign sign;
    const char *name, *message, *advice;
};

/* What went wrong, the most telling first. These are reported under every outcome. */
static const struct cause failures[] = {
    {SIGN_NO_RESERVATION, "no_reservation", "NVIDIA's manager has no reservation for these hosts.",
     "Ask for SHARP with --sharp. If the job was granted, the administrator should compare "
     "sharp_am's driver and ufm_flow with UFM's settings."},
    {SIGN_NO_RESOURCE, "no_resource", "NVIDIA's manager had no tree left for an adapter.",
     "Let only one communicator ask for SHARP, and only on the adapters in SHARP_GRANT_HCAS. If "
     "the job did so, tell the administrator: the switches hold fewer trees than sharp_am counts "
     "on."},
    {SIGN_SM_PORT, "sm_port", "A rank's adapter is the one that the subnet manager runs on.",
     "Leave that host out of the job, or that adapter out of NCCL_IB_HCA."},
    {SIGN_JOB_REFUSED, "job_refused", "NVIDIA's manager refused the job, or was not reached.",
     "Check the grant with sharp_cmd why --job. SHARP_COLL_LOG_LEVEL=3 and the manager's own log "
     "give its reason."},
    {SIGN_TREE_LOCKED, "tree_locked",
     "A streaming tree could not be locked: another communicator or job holds it.",
     "Let only one communicator on each adapter ask for SHARP. If the job did so, tell the "
     "administrator: another job streams through the same switches."},
    {SIGN_GROUP_FAILED, "group_failed",
     "The job got its trees, but no group could be made on them.",
     "SHARP_COLL_LOG_LEVEL=3 and the log of NVIDIA's manager give the reason."},
    {SIGN_SPLIT_NOT_SHARED, "split_not_shared",
     "A communicator that was split from one with SHARP could not share its trees.",
     "Let only the communicator that needs SHARP ask for it, and not its parent."},
    {SIGN_COLLNET_FAILED, "collnet_failed", "NCCL could not set SHARP up, and went on without it.",
     "The reason is in the log of the rank that failed, so give the logs of all ranks."},
    {SIGN_COLLECTIVE_FAILED, "collective_failed", "An operation that was handed to SHARP failed.",
     "Do not trust this run. SHARP_COLL_LOG_LEVEL=3 and the log of NVIDIA's manager give the "
     "reason."},
    {SIGN_NO_ALGORITHM, "no_algorithm", "NCCL_ALGO names an algorithm that a communicator lacks.",
     "Unset NCCL_ALGO: a communicator without SHARP cannot use CollNet."},
    {SIGN_UNEVEN_ADAPTERS, "uneven_adapters", "The ranks see different numbers of SHARP adapters.",
     "Look for a port that is down, or name the same adapters in NCCL_IB_HCA on every host."},
    {0},
};

/* Why SHARP was not tried. Most are normal for some communicators of a job that uses it. */
static const struct cause reasons[] = {
    {SIGN_COLLNET_OFF, "collnet_off", "NCCL_COLLNET_ENABLE switched SHARP off.",
     "If the job asked with --sharp, sharp_cmd why --job says whether it got streaming trees. If "
     "it did, take the variable out of the job's script and environment."},
    {SIGN_SHARP_DISABLED, "sharp_disabled", "NCCL_SHARP_DISABLE=1 switched SHARP off.",
     "Unset it before the communicator that needs SHARP is made."},
    {SIGN_SOCKETS, "no_infiniband", "NCCL used TCP sockets, and not InfiniBand.",
     "Check NCCL_NET, NCCL_IB_DISABLE and NCCL_IB_HCA. A container needs /dev/infiniband and the "
     "verbs libraries."},
    {SIGN_NO_PLUGIN, "no_plugin", "NCCL did not load its SHARP plugin.",
     "Put the libnccl-net.so of HPC-X's nccl_rdma_sharp_plugin on LD_LIBRARY_PATH, and check "
     "NCCL_NET_PLUGIN and NCCL_NET."},
    {SIGN_OTHER_PLUGIN, "other_plugin", "NCCL's CollNet plugin is not the one for SHARP.",
     "Put HPC-X's nccl_rdma_sharp_plugin first on LD_LIBRARY_PATH."},
    {SIGN_TOO_FEW_NODES, "too_few_nodes", "A communicator has fewer nodes than SHARP is used for.",
     "Use more nodes, or lower NCCL_COLLNET_NODE_THRESHOLD and NCCL_SHARP_GROUP_SIZE_THRESH."},
    {SIGN_TOO_MANY_GPUS, "too_many_gpus", "A node has more ranks than NCCL's CollNet takes.",
     "Run fewer ranks on each node."},
    {SIGN_ONE_NODE, "one_node", "Every communicator is within one node.",
     "SHARP works between nodes, so this job need not ask for it."},
    {SIGN_ONE_DOMAIN, "one_nvlink_domain", "Every communicator is within one NVLink domain.",
     "NCCL uses SHARP only between domains, so this job needs no trees."},
    {SIGN_UCC_SHARED_NODE, "ucc_shared_node",
     "UCC leaves SHARP out of a team that has several processes on a node.",
     "Set UCC_CLS=basic,hier, so that one process of each node uses it, or raise "
     "UCC_TL_SHARP_TEAM_MAX_PPN."},
    {SIGN_UCC_SMALL_TEAM, "ucc_small_team", "UCC leaves SHARP out of so small a team.",
     "Use more nodes, or lower UCC_TL_SHARP_MIN_TEAM_SIZE."},
    {0},
};

static const struct cause not_enabled = {
    SIGN_NONE, "not_enabled", "NCCL made its communicators without trying SHARP.",
    "Ask for SHARP with --sharp, which sets NCCL_COLLNET_ENABLE=1 if streaming trees are granted. "
    "A container has to be given that variable."};
static const struct cause not_tried = {
    SIGN_COLLNET_ON, "not_tried", "NCCL_COLLNET_ENABLE was 1, but NCCL did not try SHARP.",
    "Check that NCCL loads its SHARP plugin, and that each GPU is near an InfiniBand adapter "
    "(NCCL_DEBUG_SUBSYS=INIT,GRAPH)."};
static const struct cause ucc_not_chosen = {
    SIGN_UCC_CHOSE_OTHER, "ucc_not_chosen", "UCC ran its collectives over other transports.",
    "Check that UCC_TLS, UCC_CL_BASIC_TLS and ucc.conf do not exclude sharp, as UCC's sample file "
    "does."};
static const struct cause algorithm_forced = {SIGN_ALGORITHM_FORCED, "algorithm_forced",
                                              "NCCL_ALGO limits NCCL's choice.", "Unset it."};
static const struct cause not_chosen = {
    SIGN_NONE, "not_chosen", "The collectives in the logs all went another way.",
    "SHARP is chosen only where it is expected to be faster, and not for every type and operation. "
    "Try a large sum over all nodes, such as all_reduce_perf -b 1G -e 1G."};
static const struct cause nvls_undecided = {
    SIGN_NCCL_CHOSE_NVLS, "nvls_undecided",
    "NCCL chose NVLS, which uses SHARP between nodes but not within one, and the logs do not show "
    "which this was.",
    "Run the job again with the variables below."};
static const struct cause cut_short = {SIGN_ADAPTER_OPENED, "log_ends_in_setup",
                                       "The logs end while SHARP is being set up.",
                                       "If the job still runs, ask again later. If it hangs there, "
                                       "read the log of NVIDIA's manager."};

struct judgement {
    const struct evidence *evidence;
    uint64_t signs; /* those that were seen, and are not explained away */
    enum use_outcome outcome;
    json_object *causes;
};

static bool seen(const struct judgement *judgement, enum sign sign)
{
    return judgement->signs & SIGN_BIT(sign);
}

static uint64_t count(const struct judgement *judgement, enum sign sign)
{
    return seen(judgement, sign) ? judgement->evidence->signs[sign].count : 0;
}

/* The signs that stand, once those are taken out that another explains or disproves. */
static uint64_t standing_signs(const struct evidence *evidence)
{
    uint64_t signs = 0;

    for (int sign = SIGN_NONE + 1; sign < SIGN_COUNT; sign++)
        signs |= evidence->signs[sign].count ? SIGN_BIT(sign) : 0;
    if (!(signs & SIGN_BIT(SIGN_JOB_REFUSED)))
        signs &=
            ~(SIGN_BIT(SIGN_NO_RESOURCE) | SIGN_BIT(SIGN_NO_RESERVATION) | SIGN_BIT(SIGN_SM_PORT));
    if ((signs & DECLINED) && (signs & FAILED) == SIGN_BIT(SIGN_COLLNET_FAILED))
        signs &= ~SIGN_BIT(SIGN_COLLNET_FAILED);
    if (signs & SIGN_BIT(SIGN_SEVERAL_NODES))
        signs &= ~(SIGN_BIT(SIGN_ONE_NODE) | SIGN_BIT(SIGN_ONE_DOMAIN));
    if (signs & SIGN_BIT(SIGN_ONE_DOMAIN))
        signs &= ~(SIGN_BIT(SIGN_ONE_NODE) | SIGN_BIT(SIGN_TOO_FEW_NODES));
    if (signs & (SIGN_BIT(SIGN_PLUGIN_LOADED) | SIGN_BIT(SIGN_ADAPTER_OPENED)))
        signs &= ~SIGN_BIT(SIGN_OTHER_PLUGIN);
    if (signs & SIGN_BIT(SIGN_OTHER_PLUGIN))
        signs &= ~(SIGN_BIT(SIGN_NCCL_CHOSE_SHARP) | SIGN_BIT(SIGN_NCCL_CONNECTED));
    return signs;
}

/*
 * NCCL may connect a communicator's channels only when it first needs them. One that it finished
 * has its trees all the same, if no rank reported a failure.
 */
static void settle_adapters(struct evidence *evidence, struct judgement *judgement)
{
    for (struct log_process *process = evidence->processes; process; process = process->hh.next) {
        struct log_host *host = process->key.host;
        if (!(judgement->signs & FAILED) ||
            (!host->connected && (host->signs & SIGN_BIT(SIGN_NCCL_CONNECTED))))
            host->connected |= process->ready;
        if (!(judgement->signs & FAILED) && (judgement->signs & CARRIED))
            host->connected |= process->opened;
        if (host->connected)
            judgement->signs |= SIGN_BIT(SIGN_NCCL_CONNECTED);
    }
}

/* The plugin's lines are for the pieces of the collectives that NCCL's lines count whole. */
static uint64_t collectives_carried(const struct judgement *judgement)
{
    return count(judgement, SIGN_UCC_CHOSE_SHARP) +
           count(judgement, seen(judgement, SIGN_NCCL_CHOSE_SHARP) ? SIGN_NCCL_CHOSE_SHARP
                                                                   : SIGN_PLUGIN_COLLECTIVE);
}

static enum use_outcome decide(const struct judgement *judgement)
{
    /* A collective is logged before it is handed over, so one that then failed proves nothing. */
    if (collectives_carried(judgement) > count(judgement, SIGN_COLLECTIVE_FAILED))
        return USE_USED;
    if ((judgement->signs & FAILED) || seen(judgement, SIGN_COLLECTIVE_FAILED))
        return USE_FELL_BACK;
    if (judgement->signs & CONNECTED)
        return USE_CONNECTED;
    if (seen(judgement, SIGN_ADAPTER_OPENED))
        return USE_UNKNOWN;
    if (seen(judgement, SIGN_NCCL_READY) || seen(judgement, SIGN_UCC_CHOSE_OTHER))
        return USE_OFF;
    /* Until NCCL has finished a communicator, it may yet make one that leaves the node. */
    for (const struct cause *reason = reasons; reason->name; reason++)
        if (reason->sign != SIGN_ONE_NODE && reason->sign != SIGN_ONE_DOMAIN &&
            seen(judgement, reason->sign))
            return USE_OFF;
    return USE_UNKNOWN;
}

static int by_name(const struct log_host *a, const struct log_host *b)
{
    return strverscmp(a->name, b->name);
}

static int by_text(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* Adds the hosts on which one of the signs was seen, as a host list, if there are any. */
static void put_hosts(json_object *object, const char *key, const struct evidence *evidence,
                      uint64_t signs)
{
    const char **names = calloc(HASH_COUNT(evidence->hosts) + 1, sizeof *names);
    size_t total = 0;

    for (const struct log_host *host = evidence->hosts; names && host; host = host->hh.next)
        if (host->signs & signs)
            names[total++] = host->name;
    char *list = names ? hostlist_compress(names, total) : NULL;
    if (!list || total)
        json_put(object, key, list ? json_new_text(list) : NULL);
    free(list);
    free(names);
}

static void add_cause(struct judgement *judgement, const struct cause *cause)
{
    const struct sighting *sighting = &judgement->evidence->signs[cause->sign];
    json_object *entry = json_object_new_object();

    json_put_text(entry, "cause", cause->name);
    json_put_text(entry, "message", cause->message);
    json_put_text(entry, "advice", cause->advice);
    if (sighting->count) {
        put_hosts(entry, "hosts", judgement->evidence, SIGN_BIT(cause->sign));
        json_put_int(entry, "lines", (int64_t)sighting->count);
        json_put_text(entry, "file", sighting->file);
        json_put_text(entry, "line", sighting->quote);
    }
    json_push(judgement->causes, entry);
}

static void add_failures(struct judgement *judgement)
{
    uint64_t signs = judgement->signs;

    /* A general line adds nothing to the one that gives its reason. */
    if (signs & FAILED & ~SIGN_BIT(SIGN_COLLNET_FAILED))
        signs &= ~SIGN_BIT(SIGN_COLLNET_FAILED);
    for (const struct cause *failure = failures; failure->name; failure++)
        if (signs & SIGN_BIT(failure->sign))
            add_cause(judgement, failure);
}

static void add_reasons(struct judgement *judgement)
{
    uint64_t signs = judgement->signs;

    /* NCCL looks for several plugins, and says so of each that it does not find. */
    if (seen(judgement, SIGN_PLUGIN_LOADED) || seen(judgement, SIGN_OTHER_PLUGIN) ||
        seen(judgement, SIGN_SOCKETS))
        signs &= ~SIGN_BIT(SIGN_NO_PLUGIN);
    for (const struct cause *reason = reasons; reason->name; reason++)
        if (signs & SIGN_BIT(reason->sign))
            add_cause(judgement, reason);
    if (json_length(judgement->causes))
        return;
    if (seen(judgement, SIGN_NCCL_READY))
        add_cause(judgement, seen(judgement, SIGN_COLLNET_ON) ? &not_tried : &not_enabled);
    if (seen(judgement, SIGN_UCC_CHOSE_OTHER))
        add_cause(judgement, &ucc_not_chosen);
}

static bool saw_other_choices(const struct judgement *judgement)
{
    return seen(judgement, SIGN_NCCL_CHOSE_OTHER) || seen(judgement, SIGN_UCC_CHOSE_OTHER);
}

static void add_causes(struct judgement *judgement)
{
    add_failures(judgement);
    if (judgement->outcome == USE_OFF) {
        add_reasons(judgement);
    } else if (judgement->outcome == USE_CONNECTED || judgement->outcome == USE_UNKNOWN) {
        if (seen(judgement, SIGN_NCCL_CHOSE_NVLS))
            add_cause(judgement, &nvls_undecided);
        else if (judgement->outcome == USE_UNKNOWN && seen(judgement, SIGN_ADAPTER_OPENED))
            add_cause(judgement, &cut_short);
        else if (judgement->outcome == USE_CONNECTED && saw_other_choices(judgement))
            add_cause(judgement,
                      seen(judgement, SIGN_ALGORITHM_FORCED) ? &algorithm_forced : &not_chosen);
    }
}

/* The variables with which another run would tell more. */
static json_object *variables_to_set(const struct judgement *judgement)
{
    bool nccl = seen(judgement, SIGN_NCCL_INFO) || *judgement->evidence->nccl_version;
    bool ucc = seen(judgement, SIGN_UCC_CONNECTED) || seen(judgement, SIGN_UCC_CHOSE_OTHER);
    bool undecided = seen(judgement, SIGN_NCCL_CHOSE_NVLS);
    const char *version = judgement->evidence->nccl_version;
    json_object *variables = json_object_new_object();

    if (judgement->outcome == USE_UNKNOWN ||
        (judgement->outcome == USE_CONNECTED && (undecided || !saw_other_choices(judgement)))) {
        /* Before 2.20 NCCL does not log its choice, so only the plugin can. */
        bool calls = undecided || (*version && strverscmp(version, "2.20") < 0);
        if (nccl || !ucc)
            json_put_text(variables, "nccl", calls ? nccl_call_variables : nccl_variables);
        if (ucc || !nccl)
            json_put_text(variables, "ucc", ucc_variables);
    } else if (judgement->outcome == USE_OFF && ucc) {
        json_put_text(variables, "ucc", ucc_variables);
    } else if (seen(judgement, SIGN_COLLNET_FAILED) && !seen(judgement, SIGN_NCCL_INFO)) {
        json_put_text(variables, "nccl", nccl_variables);
    }
    return variables;
}

static const char *summary(const struct judgement *judgement)
{
    switch (judgement->outcome) {
    case USE_USED:
        return judgement->signs & FAILED
                   ? "SHARP carried collectives, but some communicators went without it."
                   : "SHARP carried collectives.";
    case USE_CONNECTED:
        return "SHARP was set up, but the logs show no collective on it.";
    case USE_FELL_BACK:
        if (!(judgement->signs & FAILED))
            return "SHARP was set up, but failed in use.";
        return judgement->signs & CONNECTED
                   ? "A communicator tried SHARP and went without it. Another got it, but the logs "
                     "show no collective on that one."
                   : "The job tried SHARP and went without it.";
    case USE_OFF:
        return "The job did not try SHARP.";
    default:
        return "The logs do not show whether SHARP was used.";
    }
}

/* Adds those hosts that had SHARP, each with the adapters that the logs name. */
static void put_adapters(json_object *report, struct judgement *judgement,
                         struct evidence *evidence)
{
    uint64_t signs = judgement->signs & (CARRIED | CONNECTED);
    json_object *by_host = json_object_new_object();

    for (struct log_host *host = evidence->hosts; host; host = host->hh.next) {
        const char *names[EVIDENCE_MAX_ADAPTERS];
        size_t total = 0;
        host->signs |= host->connected ? SIGN_BIT(SIGN_NCCL_CONNECTED) : 0;
        if (!(host->signs & signs))
            continue;
        for (size_t i = 0; i < host->adapters.count; i++)
            if (host->connected >> i & 1)
                names[total++] = host->adapters.items[i];
        qsort(names, total, sizeof *names, by_text);
        json_object *adapters = json_object_new_array();
        for (size_t i = 0; i < total; i++)
            json_push(adapters, json_new_text(names[i]));
        json_put(by_host, host->name, adapters);
    }
    put_hosts(report, "hosts", evidence, signs);
    json_put(report, "adapters", by_host);
}

json_object *outcome_report(struct evidence *evidence)
{
    struct judgement judgement = {evidence, standing_signs(evidence), USE_UNKNOWN,
                                  json_object_new_array()};
    json_object *report = json_object_new_object(), *collectives = json_object_new_object();

    HASH_SORT(evidence->hosts, by_name);
    settle_adapters(evidence, &judgement);
    judgement.outcome = decide(&judgement);
    add_causes(&judgement);
    json_put_text(report, "outcome", use_outcome_name(judgement.outcome));
    json_put_text(report, "message", summary(&judgement));
    put_adapters(report, &judgement, evidence);
    put_hosts(report, "fell_back_hosts", evidence, judgement.signs & FAILED);
    json_put_int(collectives, "sharp", (int64_t)collectives_carried(&judgement));
    json_put_int(collectives, "other",
                 (int64_t)(count(&judgement, SIGN_NCCL_CHOSE_OTHER) +
                           count(&judgement, SIGN_UCC_CHOSE_OTHER)));
    json_put_int(collectives, "undecided", (int64_t)count(&judgement, SIGN_NCCL_CHOSE_NVLS));
    json_put(report, "collectives", collectives);
    json_put(report, "causes", judgement.causes);
    json_put(report, "set", variables_to_set(&judgement));
    json_put_text(report, "nccl_version", *evidence->nccl_version ? evidence->nccl_version : NULL);
    json_put_bool(report, "hosts_complete", !evidence->incomplete);
    return report;
}
