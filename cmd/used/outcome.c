#include "cmd/used/outcome.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/used/causes.h"
#include "cmd/used/programs.h"
#include "cmd/used/setup.h"
#include "common/hostlist.h"
#include "common/use.h"

#define CARRIED                                                                                    \
    (SIGN_BIT(SIGN_NCCL_CHOSE_SHARP) | SIGN_BIT(SIGN_PLUGIN_COLLECTIVE) |                          \
     SIGN_BIT(SIGN_UCC_CHOSE_SHARP))
#define CONNECTED                                                                                  \
    (SIGN_BIT(SIGN_NCCL_CONNECTED) | SIGN_BIT(SIGN_UCC_CONNECTED) |                                \
     SIGN_BIT(SIGN_SETUP_FINISHED) | SIGN_BIT(SIGN_GROUP_MADE))
#define SPLIT_FAILED (SIGN_BIT(SIGN_SPLIT_NOT_SHARED) | SIGN_BIT(SIGN_SPLIT_WITHOUT))
#define SETUP_FAILED (SIGNS_REFUSED | SIGN_BIT(SIGN_COLLNET_FAILED))
#define FAILED (SETUP_FAILED | SPLIT_FAILED)
/* libsharp's reasons for SIGN_JOB_REFUSED: first those that only the manager can give. */
#define ANSWERS                                                                                    \
    (SIGN_BIT(SIGN_UNKNOWN_PORT) | SIGN_BIT(SIGN_NO_RESOURCE) | SIGN_BIT(SIGN_NO_RESERVATION))
#define WHY_REFUSED                                                                                \
    (ANSWERS | SIGN_BIT(SIGN_SM_PORT) | SIGN_BIT(SIGN_NO_MANAGER) | SIGN_BIT(SIGN_NO_DAEMON))
#define NO_INFINIBAND (SIGN_BIT(SIGN_SOCKETS) | SIGN_BIT(SIGN_ROCE) | SIGN_BIT(SIGN_OTHER_NETWORK))
#define OTHER_PROGRAMS (SIGN_BIT(SIGN_RUN_WITHOUT) | SIGN_BIT(SIGN_RUN_NOT_CHOSEN))
/* NCCL logs these before it would try SHARP. */
#define SETUP_BEGAN                                                                                \
    (SIGN_BIT(SIGN_PLUGIN_LOADED) | SIGN_BIT(SIGN_INFINIBAND) | SIGN_BIT(SIGN_COLLNET_ON) |        \
     SIGN_BIT(SIGN_SEVERAL_NODES) | SIGN_BIT(SIGN_ONE_NODE) | SIGN_BIT(SIGN_ONE_DOMAIN))
#define NO_NETWORK (SIGN_BIT(SIGN_ONE_NODE) | SIGN_BIT(SIGN_ONE_DOMAIN))

static const char nccl_variables[] = "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,NET,TUNING";
static const char nccl_call_variables[] =
    "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,NET,TUNING,COLL NCCL_SHARP_COLL_TRACE=1";
static const char ucc_variables[] = "UCC_COLL_TRACE=info UCC_TL_SHARP_LOG_LEVEL=debug";

struct judgement {
    struct evidence *evidence;
    uint64_t signs; /* those that were seen, and are not explained away */
    enum use_outcome outcome;
    json_object *causes;
    bool went_unused; /* a cause shows that SHARP was lost or passed over */
    bool not_chosen;  /* it was set up, and every logged collective went another way */
};

static bool seen(const struct judgement *judgement, enum sign sign)
{
    return judgement->signs & SIGN_BIT(sign);
}

static uint64_t count(const struct judgement *judgement, enum sign sign)
{
    return seen(judgement, sign) ? judgement->evidence->signs[sign].count : 0;
}

static bool seen_any(const struct judgement *judgement, uint64_t signs)
{
    return judgement->signs & signs;
}

static void rule_out(struct judgement *judgement, uint64_t signs)
{
    judgement->signs &= ~signs;
}

/* Takes one sign for another, with its hosts and its first line. */
static void take_as(struct judgement *judgement, enum sign from, enum sign to)
{
    struct evidence *evidence = judgement->evidence;

    if (!evidence->signs[to].count)
        evidence->signs[to] = evidence->signs[from];
    for (struct log_host *host = evidence->hosts; host; host = host->hh.next)
        if (host->signs & SIGN_BIT(from))
            host->signs |= SIGN_BIT(to);
    judgement->signs |= SIGN_BIT(to);
    rule_out(judgement, SIGN_BIT(from));
}

static void weigh_machine(struct judgement *judgement)
{
    if (seen(judgement, SIGN_ONE_RANK) && !seen(judgement, SIGN_SEVERAL_RANKS))
        take_as(judgement, SIGN_ONE_RANK, SIGN_ONE_NODE);
    if (seen(judgement, SIGN_SEVERAL_NODES))
        rule_out(judgement, NO_NETWORK);
    if (seen(judgement, SIGN_ONE_DOMAIN))
        rule_out(judgement, SIGN_BIT(SIGN_ONE_NODE) | SIGN_BIT(SIGN_TOO_FEW_NODES));
    if (seen(judgement, SIGN_INFINIBAND))
        rule_out(judgement, SIGN_BIT(SIGN_ROCE));
    if (seen(judgement, SIGN_OTHER_NETWORK))
        rule_out(judgement, SIGN_BIT(SIGN_ROCE) | SIGN_BIT(SIGN_SOCKETS));
    if (seen(judgement, SIGN_ROCE))
        rule_out(judgement, SIGN_BIT(SIGN_SOCKETS));
    if (seen(judgement, SIGN_PLUGIN_LOADED) || seen(judgement, SIGN_ASKED) ||
        seen(judgement, SIGN_ADAPTER_OPENED))
        rule_out(judgement, SIGN_BIT(SIGN_OTHER_PLUGIN));
    if (seen(judgement, SIGN_OTHER_PLUGIN))
        rule_out(judgement, SIGN_BIT(SIGN_NCCL_CHOSE_SHARP) | SIGN_BIT(SIGN_NCCL_CONNECTED));
}

static void weigh_setup(struct judgement *judgement)
{
    if (!seen(judgement, SIGN_JOB_REFUSED))
        rule_out(judgement, WHY_REFUSED);
    /* What a rank or libsharp got may have been given up since, and only NCCL's word settles it. */
    if (seen_any(judgement, SETUP_FAILED))
        rule_out(judgement, SIGN_BIT(SIGN_SETUP_FINISHED) | SIGN_BIT(SIGN_SETUP_UNPROVEN) |
                                SIGN_BIT(SIGN_GROUP_MADE));
    if (seen(judgement, SIGN_ASKED) || seen(judgement, SIGN_ADAPTER_OPENED))
        rule_out(judgement, SIGN_BIT(SIGN_GROUP_MADE));
    if (seen_any(judgement, SIGNS_DECLINED) && !seen_any(judgement, SIGNS_REFUSED))
        rule_out(judgement, SIGN_BIT(SIGN_COLLNET_FAILED));
    /* A failure ends the wait of other ranks. Without INIT, NCCL never logs the end of one. */
    if (seen_any(judgement, SETUP_FAILED | SIGNS_DECLINED) ||
        (seen_any(judgement, CARRIED) && !seen(judgement, SIGN_NCCL_READY)))
        rule_out(judgement, SIGN_BIT(SIGN_SETUP_CUT));
    if (seen_any(judgement, CONNECTED | CARRIED))
        rule_out(judgement, SIGN_BIT(SIGN_SETUP_UNPROVEN));
}

static void weigh_splits(struct judgement *judgement)
{
    /* Before 2.27, NCCL logs NCCL_COLLNET_ENABLE whether or not it logs other variables. */
    bool variables_logged =
        seen(judgement, SIGN_VARIABLES_LOGGED) ||
        (seen(judgement, SIGN_COLLNET_ON) && !evidence_nccl_before(judgement->evidence, "2.27"));

    if (seen(judgement, SIGN_SPLITS_SHARE))
        rule_out(judgement, SIGN_BIT(SIGN_SPLIT_SILENT));
    if (seen(judgement, SIGN_SPLIT_SILENT) && variables_logged)
        take_as(judgement, SIGN_SPLIT_SILENT, SIGN_SPLIT_WITHOUT);
    if (seen(judgement, SIGN_SPLIT_NOT_SHARED) || !seen_any(judgement, CONNECTED))
        rule_out(judgement, SIGN_BIT(SIGN_SPLIT_SILENT) | SIGN_BIT(SIGN_SPLIT_WITHOUT));
}

/* Leaves the signs that stand, once those are taken out that another explains or disproves. */
static void weigh_signs(struct judgement *judgement)
{
    for (int sign = SIGN_NONE + 1; sign < SIGN_COUNT; sign++)
        if (judgement->evidence->signs[sign].count)
            judgement->signs |= SIGN_BIT(sign);
    weigh_machine(judgement);
    weigh_setup(judgement);
    weigh_splits(judgement);
}

/* In a job that had SHARP and no failure, every adapter that was opened went on to be used. */
static void settle_adapters(struct judgement *judgement)
{
    if (!seen_any(judgement, CONNECTED | CARRIED) ||
        seen_any(judgement, SETUP_FAILED | SIGN_BIT(SIGN_SETUP_CUT)))
        return;
    for (struct log_host *host = judgement->evidence->hosts; host; host = host->hh.next) {
        host->connected |= host->unproven;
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
    if (seen(judgement, SIGN_ADAPTER_OPENED) ||
        (seen(judgement, SIGN_ASKED) && !seen_any(judgement, SIGNS_DECLINED)))
        return USE_UNKNOWN;
    /* The end of a log may have the end of a set-up, and not the attempt before it. */
    bool has_start = *judgement->evidence->nccl_version || seen_any(judgement, SETUP_BEGAN);
    if (seen(judgement, SIGN_NCCL_READY) && has_start)
        return USE_OFF;
    if (seen(judgement, SIGN_UCC_CHOSE_OTHER))
        return USE_OFF;
    /* Until NCCL has finished a communicator, it may yet make one that leaves the node. */
    for (const struct cause *reason = cause_reasons; reason->name; reason++)
        if (!(SIGN_BIT(reason->sign) & NO_NETWORK) && seen(judgement, reason->sign))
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
    /* A reason is logged by one rank, for all that were refused. */
    if (SIGN_BIT(cause->sign) & WHY_REFUSED)
        put_hosts(entry, "hosts", judgement->evidence, SIGN_BIT(SIGN_JOB_REFUSED));
    else
        put_hosts(entry, "hosts", judgement->evidence, SIGN_BIT(cause->sign));
    if (*sighting->quote) {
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
    if (signs & SIGNS_REFUSED)
        signs &= ~SIGN_BIT(SIGN_COLLNET_FAILED);
    if (signs & WHY_REFUSED)
        signs &= ~SIGN_BIT(SIGN_JOB_REFUSED);
    for (const struct cause *failure = cause_failures; failure->name; failure++) {
        if (signs & SIGN_BIT(failure->sign)) {
            add_cause(judgement, failure);
            judgement->went_unused = true;
        }
    }
}

/* NCCL looks for several plugins, and says so of each that it does not find. */
static bool any_host_lacks_plugin(struct judgement *judgement)
{
    uint64_t found = SIGN_BIT(SIGN_PLUGIN_LOADED) | SIGN_BIT(SIGN_OTHER_PLUGIN);
    bool lacks = !seen_any(judgement, found);

    for (struct log_host *host = judgement->evidence->hosts; host; host = host->hh.next) {
        if (host->signs & found)
            host->signs &= ~SIGN_BIT(SIGN_NO_PLUGIN);
        if (host->signs & SIGN_BIT(SIGN_NO_PLUGIN))
            lacks = true;
    }
    return lacks;
}

static void add_reasons(struct judgement *judgement)
{
    uint64_t signs = judgement->signs;

    if (!any_host_lacks_plugin(judgement))
        signs &= ~SIGN_BIT(SIGN_NO_PLUGIN);
    /* No plugin or variable helps a job that does not cross InfiniBand. */
    if (signs & NO_NETWORK)
        signs &= NO_NETWORK;
    else if (signs & NO_INFINIBAND)
        signs &= NO_INFINIBAND;
    for (const struct cause *reason = cause_reasons; reason->name; reason++)
        if (signs & SIGN_BIT(reason->sign))
            add_cause(judgement, reason);
    if (json_length(judgement->causes))
        return;
    if (seen(judgement, SIGN_NCCL_READY))
        add_cause(judgement,
                  seen(judgement, SIGN_COLLNET_ON) ? &cause_not_tried : &cause_not_enabled);
    if (seen(judgement, SIGN_UCC_CHOSE_OTHER))
        add_cause(judgement, &cause_ucc_not_tried);
}

static bool saw_other_choices(const struct judgement *judgement)
{
    return seen(judgement, SIGN_NCCL_CHOSE_OTHER) || seen(judgement, SIGN_UCC_CHOSE_OTHER);
}

/* Why a job that had SHARP shows no collective on it. */
static void add_choice(struct judgement *judgement)
{
    if (seen(judgement, SIGN_NCCL_CHOSE_NVLS)) {
        add_cause(judgement, &cause_nvls_undecided);
        return;
    }
    if (!saw_other_choices(judgement))
        return;
    /* The choices may be those of the program that never had SHARP. */
    if (seen(judgement, SIGN_RUN_WITHOUT) && !seen(judgement, SIGN_RUN_NOT_CHOSEN))
        return;
    judgement->went_unused = true;
    judgement->not_chosen = true;
    if (!seen(judgement, SIGN_NCCL_CHOSE_OTHER))
        add_cause(judgement, &cause_ucc_not_chosen);
    else if (seen(judgement, SIGN_ALGORITHM_FORCED))
        add_cause(judgement, &cause_algorithm_forced);
    else
        add_cause(judgement, &cause_not_chosen);
}

static void add_other_programs(struct judgement *judgement)
{
    if (seen(judgement, SIGN_RUN_WITHOUT) && seen_any(judgement, CONNECTED | CARRIED)) {
        add_cause(judgement, &cause_run_without);
        judgement->went_unused = true;
    }
    if (seen(judgement, SIGN_RUN_NOT_CHOSEN) && judgement->outcome == USE_USED) {
        add_cause(judgement, &cause_run_not_chosen);
        judgement->went_unused = true;
    }
}

static void add_causes(struct judgement *judgement)
{
    add_failures(judgement);
    if (seen(judgement, SIGN_SETUP_CUT)) {
        add_cause(judgement, &cause_cut_short);
        judgement->went_unused = true;
    }
    add_other_programs(judgement);
    if (seen(judgement, SIGN_SETUP_UNPROVEN))
        add_cause(judgement, &cause_unproven);
    if (seen(judgement, SIGN_SPLIT_SILENT))
        add_cause(judgement, &cause_split_undecided);
    if (judgement->outcome == USE_OFF)
        add_reasons(judgement);
    else if (judgement->outcome == USE_CONNECTED)
        add_choice(judgement);
    else if (judgement->outcome == USE_UNKNOWN && seen(judgement, SIGN_NCCL_CHOSE_NVLS))
        add_cause(judgement, &cause_nvls_undecided);
}

/* The variables with which another run would tell more. */
static json_object *variables_to_set(const struct judgement *judgement)
{
    bool nccl = seen(judgement, SIGN_NCCL_INFO) || *judgement->evidence->nccl_version;
    bool ucc = seen(judgement, SIGN_UCC_CONNECTED) || seen(judgement, SIGN_UCC_CHOSE_OTHER);
    bool undecided = seen(judgement, SIGN_NCCL_CHOSE_NVLS);
    json_object *variables = json_object_new_object();

    /* What these logs lack is their end, or other ranks. */
    if (seen(judgement, SIGN_SETUP_CUT) || seen(judgement, SIGN_SETUP_UNPROVEN))
        return variables;
    if (judgement->outcome == USE_UNKNOWN ||
        (judgement->outcome == USE_CONNECTED && (undecided || !saw_other_choices(judgement)))) {
        /* Before 2.20 NCCL does not log its choice, so only the plugin can. */
        bool calls = undecided || evidence_nccl_before(judgement->evidence, "2.20");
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
        if (seen_any(judgement, FAILED | OTHER_PROGRAMS))
            return "SHARP carried collectives, but some communicators went without it.";
        return "SHARP carried collectives.";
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
static void put_adapters(json_object *report, struct judgement *judgement)
{
    struct evidence *evidence = judgement->evidence;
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

static enum manager_state manager_state(const struct judgement *judgement)
{
    uint64_t had_job =
        SIGN_BIT(SIGN_ADAPTER_OPENED) | SIGN_BIT(SIGN_TREE_LOCKED) | SIGN_BIT(SIGN_GROUP_FAILED);

    /* If one rank was answered, the manager runs, whatever another could not reach. */
    if (seen_any(judgement, had_job | ANSWERS | CONNECTED | CARRIED) ||
        judgement->evidence->signs[SIGN_GROUP_MADE].count)
        return MANAGER_ANSWERED;
    if (seen(judgement, SIGN_NO_MANAGER))
        return MANAGER_ABSENT;
    return MANAGER_UNKNOWN;
}

/* A refusal takes libsharp's reason, unless the logs have several to choose from. */
static const char *refusal_name(const struct judgement *judgement, enum sign sign)
{
    uint64_t wanted = SIGN_BIT(sign), reasons = judgement->signs & WHY_REFUSED;
    const struct cause *failure = cause_failures;

    if (sign == SIGN_JOB_REFUSED && __builtin_popcountll(reasons) == 1)
        wanted = reasons;
    while (SIGN_BIT(failure->sign) != wanted)
        failure++;
    return failure->name;
}

/* Counts the refused adapters, and copies them too if there is a list. */
static size_t list_refused(const struct judgement *judgement, struct refused_adapter *list)
{
    size_t total = 0;

    for (const struct log_host *host = judgement->evidence->hosts; host; host = host->hh.next) {
        for (size_t number = 0; number <= host->adapters.count; number++) {
            if (host->refusals[number] == SIGN_NONE)
                continue;
            if (list) {
                struct refused_adapter *entry = &list[total];
                snprintf(entry->host, sizeof entry->host, "%s", host->name);
                if (number)
                    snprintf(entry->adapter, sizeof entry->adapter, "%s",
                             host->adapters.items[number - 1]);
                entry->cause = refusal_name(judgement, host->refusals[number]);
            }
            total++;
        }
    }
    return total;
}

static void put_findings(json_object *report, const struct findings *findings)
{
    static const char *const manager_names[] = {[MANAGER_UNKNOWN] = "unknown",
                                                [MANAGER_ANSWERED] = "answered",
                                                [MANAGER_ABSENT] = "absent"};
    json_object *refused = json_object_new_array(), *sizes = json_object_new_array();

    for (size_t i = 0; i < findings->refused_count; i++) {
        json_object *entry = json_object_new_object();
        json_put_text(entry, "host", findings->refused[i].host);
        if (*findings->refused[i].adapter)
            json_put_text(entry, "adapter", findings->refused[i].adapter);
        json_put_text(entry, "cause", findings->refused[i].cause);
        json_push(refused, entry);
    }
    for (size_t i = 0; i < findings->size_count; i++) {
        json_object *entry = json_object_new_object();
        json_put_int(entry, "bytes", (int64_t)findings->sizes[i].bytes);
        json_put_int(entry, "sharp", (int64_t)findings->sizes[i].sharp);
        json_put_int(entry, "other", (int64_t)findings->sizes[i].other);
        json_push(sizes, entry);
    }
    json_put_text(report, "manager", manager_names[findings->manager]);
    json_put(report, "refused", refused);
    json_put(report, "sizes", sizes);
}

static json_object *write_report(struct judgement *judgement, const struct findings *findings)
{
    const struct evidence *evidence = judgement->evidence;
    json_object *report = json_object_new_object(), *collectives = json_object_new_object();

    json_put_text(report, "outcome", use_outcome_name(judgement->outcome));
    json_put_text(report, "message", summary(judgement));
    put_adapters(report, judgement);
    put_findings(report, findings);
    put_hosts(report, "fell_back_hosts", evidence, judgement->signs & FAILED);
    json_put_int(collectives, "sharp", (int64_t)collectives_carried(judgement));
    json_put_int(collectives, "other",
                 (int64_t)(count(judgement, SIGN_NCCL_CHOSE_OTHER) +
                           count(judgement, SIGN_UCC_CHOSE_OTHER)));
    json_put_int(collectives, "undecided", (int64_t)count(judgement, SIGN_NCCL_CHOSE_NVLS));
    json_put(report, "collectives", collectives);
    json_put(report, "causes", judgement->causes);
    json_put(report, "set", variables_to_set(judgement));
    json_put_text(report, "nccl_version", *evidence->nccl_version ? evidence->nccl_version : NULL);
    json_put_bool(report, "hosts_complete", !evidence->incomplete);
    return report;
}

int outcome_judge(struct evidence *evidence, struct findings *findings, struct error *error)
{
    struct judgement judgement = {.evidence = evidence};

    evidence_drop_fragments(evidence);
    setup_close(evidence);
    programs_close(evidence);
    HASH_SORT(evidence->hosts, by_name);
    weigh_signs(&judgement);
    settle_adapters(&judgement);
    findings->refused = calloc(list_refused(&judgement, NULL) + 1, sizeof *findings->refused);
    findings->sizes = malloc(sizeof evidence->sizes);
    if (!findings->refused || !findings->sizes) {
        findings_free(findings);
        return fail_memory(error);
    }
    findings->refused_count = list_refused(&judgement, findings->refused);
    memcpy(findings->sizes, evidence->sizes, sizeof evidence->sizes);
    if (!seen(&judgement, SIGN_OTHER_PLUGIN))
        findings->size_count = evidence->size_count;
    judgement.outcome = decide(&judgement);
    judgement.causes = json_object_new_array();
    add_causes(&judgement);
    findings->outcome = judgement.outcome;
    findings->set_up = seen_any(&judgement, CONNECTED | CARRIED);
    findings->chosen = seen_any(&judgement, CARRIED);
    findings->not_chosen = judgement.not_chosen;
    findings->is_forced = seen(&judgement, SIGN_ALGORITHM_FORCED);
    findings->logs_variables = seen(&judgement, SIGN_VARIABLES_LOGGED);
    findings->sound = !judgement.went_unused &&
                      (judgement.outcome == USE_USED || judgement.outcome == USE_CONNECTED);
    findings->manager = manager_state(&judgement);
    findings->report = write_report(&judgement, findings);
    return 0;
}
