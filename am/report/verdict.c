#include "am/report/verdict.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/buffer.h"
#include "common/hostlist.h"

enum {
    /* A list by host goes into the job's record, and is left out beyond these sizes. */
    MAX_LISTED_HOSTS = 1024,
    MAX_LIST_BYTES = 1023,
};

uint32_t placement_find_host(const struct placement *placement, const char *host)
{
    for (uint32_t i = 0; i < placement->hosts.count; i++)
        if (!strcasecmp(placement->hosts.items[i], host))
            return i;
    return PLACEMENT_NO_HOST;
}

bool placement_has_spare(const struct placement *placement, const char *host)
{
    for (size_t i = 0; i < placement->spares.count; i++)
        if (!strcasecmp(placement->spares.items[i], host))
            return true;
    return false;
}

json_object *verdict_refusal(enum reason reason, const char *format, ...)
{
    json_object *verdict = json_object_new_object();
    char message[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    json_put_text(verdict, "status", "denied");
    json_put_text(verdict, "reason", reason_word(reason));
    json_put_text(verdict, "message", message);
    return verdict;
}

static bool all_hosts_have(const struct placement *placement,
                           const char *const by_rail[WORDS_MAX_RAILS])
{
    for (uint32_t t = 0; t < placement->tree_count; t++) {
        const struct tree *tree = &placement->trees[t];
        const char *expected = tree->rail < WORDS_MAX_RAILS ? by_rail[tree->rail] : NULL;
        for (uint32_t m = 0; m < tree->member_count; m++)
            if (!expected || strcmp(expected, tree->members[m].hca))
                return false;
    }
    return true;
}

static void join_hcas(const struct placement *placement, uint32_t host, struct buffer *list)
{
    for (const char *at = placement_bystander_hcas(placement, host); at && *at; at++)
        buffer_printf(list, "%c", *at == ',' ? '+' : *at);
    for (uint32_t t = 0; t < placement->tree_count; t++) {
        const struct tree_member *member = tree_find_member(&placement->trees[t], host);
        if (member && list->length)
            buffer_printf(list, "+");
        if (member)
            buffer_printf(list, "%s", member->hca);
    }
}

static bool has_hcas(const struct placement *placement, uint32_t host, const char *hcas)
{
    struct buffer own = {0};

    join_hcas(placement, host, &own);
    bool is_same = !strcmp(buffer_text(&own), hcas);
    buffer_free(&own);
    return is_same;
}

/* Each host's adapters, for a node in an outage and for a daemon that relearns the grant. */
static void put_host_hcas(json_object *verdict, const struct placement *placement)
{
    const struct strlist *hosts = &placement->hosts;
    struct buffer list = {0};

    if (hosts->count > MAX_LISTED_HOSTS)
        return;
    for (uint32_t first = 0, end; first < hosts->count; first = end) {
        struct buffer hcas = {0};
        join_hcas(placement, first, &hcas);
        end = first + 1;
        while (end < hosts->count && has_hcas(placement, end, buffer_text(&hcas)))
            end++;
        char *names = hostlist_compress((const char *const *)hosts->items + first, end - first);
        if (names && hcas.length)
            buffer_printf(&list, "%s=%s;", names, buffer_text(&hcas));
        list.failed |= !names || hcas.failed;
        free(names);
        buffer_free(&hcas);
    }
    if (!list.failed && list.length <= MAX_LIST_BYTES)
        json_put_text(verdict, "host_hcas", buffer_text(&list));
    buffer_free(&list);
}

/* Without its node's report, the fabric's own adapters that are no rails are all that we know. */
static bool host_has_other_ports(const struct fabric_host *host)
{
    if (host->has_report)
        return host->has_other_ports;
    return host->adapter_count > host->rail_count;
}

static bool has_other_ports(const struct fabric *fabric, const struct tree_member *member)
{
    uint32_t adapter = fabric_find_adapter(fabric, member->guid);

    if (adapter == FABRIC_NONE || fabric->adapters[adapter].host == FABRIC_NONE)
        return false;
    return host_has_other_ports(&fabric->hosts[fabric->adapters[adapter].host]);
}

/* Looks at one host, or with PLACEMENT_NO_HOST at all of them. */
static bool any_has_other_ports(const struct fabric *fabric, const struct placement *placement,
                                uint32_t host)
{
    for (uint32_t t = 0; t < placement->tree_count; t++) {
        const struct tree *tree = &placement->trees[t];
        if (host != PLACEMENT_NO_HOST) {
            const struct tree_member *member = tree_find_member(tree, host);
            if (member)
                return has_other_ports(fabric, member);
        } else if (tree->rail == placement->trees[0].rail) {
            for (uint32_t m = 0; m < tree->member_count; m++)
                if (has_other_ports(fabric, &tree->members[m]))
                    return true;
        }
    }
    return false;
}

/*
 * A job is relearned by its ports' names if it was kept off others. Its nodes may not have reported
 * those again.
 */
static bool had_other_ports(const struct run *run)
{
    const struct placement *placement = run->grant->shared.placement;

    if (!run->facts.is_relearned || placement->rails < placement->host_rails)
        return false;
    return run->facts.words.shape.hcas[0] || run->facts.host_hcas[0];
}

static bool bystanders_have(const struct placement *placement, const char *hcas)
{
    for (uint32_t host = 0; host < placement->nvlink_roles.count; host++) {
        const char *own = placement_bystander_hcas(placement, host);
        if (own && strcmp(own, hcas))
            return false;
    }
    return true;
}

/* Returns how many rails the host is on. */
static unsigned put_hcas(json_object *verdict, const struct placement *placement, uint32_t host,
                         bool only_if_common)
{
    const char *by_rail[WORDS_MAX_RAILS] = {0};
    struct buffer list = {0};
    unsigned rails = 0;

    for (uint32_t t = 0; t < placement->tree_count; t++) {
        const struct tree *tree = &placement->trees[t];
        const struct tree_member *member = tree_find_member(tree, host);
        if (!member)
            continue;
        if (rails == 0 && !only_if_common)
            json_put_int(verdict, "group", tree->group);
        buffer_printf(&list, "%s%s", rails++ ? "," : "", member->hca);
        if (tree->rail < WORDS_MAX_RAILS)
            by_rail[tree->rail] = member->hca;
    }
    if (!only_if_common ||
        (all_hosts_have(placement, by_rail) && bystanders_have(placement, buffer_text(&list))))
        json_put(verdict, "hcas", list.failed ? NULL : json_new_text(buffer_text(&list)));
    else
        put_host_hcas(verdict, placement);
    buffer_free(&list);
    return rails;
}

static void label_rail(const struct fabric *fabric, uint32_t index, char label[PLACEMENT_HCA_SIZE])
{
    snprintf(label, PLACEMENT_HCA_SIZE, "%.31s:%u", fabric->adapters[index].name,
             fabric->adapters[index].port);
}

static bool is_granted_name(const struct placement *placement, const char *label)
{
    for (uint32_t t = 0; t < placement->tree_count; t++)
        if (!strcmp(placement->trees[t].members[0].hca, label))
            return true;
    return false;
}

/*
 * A spare's ranks may share a communicator with those that are confined to the rails, and must not
 * come to it on RoCE. So it gets its rails of the granted names, or all if it names them otherwise.
 */
static void put_spare_hcas(json_object *verdict, const struct fabric *fabric,
                           const struct placement *placement, const char *name)
{
    uint32_t index = fabric_find_host(fabric, name);
    struct buffer all = {0}, granted = {0};
    char label[PLACEMENT_HCA_SIZE];

    if (index == FABRIC_NONE)
        return;
    const struct fabric_host *host = &fabric->hosts[index];
    for (uint32_t i = 0; i < host->rail_count; i++) {
        label_rail(fabric, host->rails[i], label);
        buffer_printf(&all, "%s%s", all.length ? "," : "", label);
        if (is_granted_name(placement, label))
            buffer_printf(&granted, "%s%s", granted.length ? "," : "", label);
    }
    if (granted.length)
        json_put_text(verdict, "hcas", buffer_text(&granted));
    else if (all.length)
        json_put_text(verdict, "hcas", buffer_text(&all));
    if (host_has_other_ports(host))
        json_put_bool(verdict, "other_ports", true);
    buffer_free(&all);
    buffer_free(&granted);
}

/* The groups that NVLink domains make are ours. A job knows only those of its groups=. */
static unsigned asked_groups(const struct run *run)
{
    if (!run->grant->shared.placement->nvlink_roles.count)
        return run->grant->shared.placement->groups;
    if (!run->facts.words.shape.groups)
        return 1;
    return run->facts.words.shape.groups;
}

/* A host in no tree needs the same variables as the others, or NCCL's ranks would disagree. */
static void put_nvlink_role(json_object *verdict, const struct placement *placement, uint32_t host)
{
    const char *hcas = placement_bystander_hcas(placement, host);

    if (!placement->nvlink_roles.count)
        return;
    json_put_int(verdict, "group", strtol(placement->nvlink_roles.items[host], NULL, 10));
    if (hcas)
        json_put_text(verdict, "hcas", hcas);
}

/* Whether the job's grant is what a step with words of its own asks for. */
static bool serves(const struct run *run, const struct shape *wanted)
{
    const struct placement *placement = run->grant->shared.placement;
    struct shape granted = run->facts.words.shape;

    granted.type = placement->type;
    granted.rails = placement->rails;
    granted.groups = asked_groups(run);
    return shape_served_by(wanted, &granted);
}

/* After a shrink or a fault, a group may have hosts but no tree. Returns one of them, or NULL. */
static const char *host_without_tree(const struct placement *placement)
{
    if (placement->groups == 1 || placement->tree_count == placement->rails * placement->groups)
        return NULL;
    bool *is_member = calloc(placement->hosts.count + 1, sizeof *is_member);
    uint32_t host = 0;

    if (!is_member)
        return NULL;
    for (uint32_t t = 0; t < placement->tree_count; t++)
        for (uint32_t m = 0; m < placement->trees[t].member_count; m++)
            is_member[placement->trees[t].members[m].host] = true;
    while (is_member[host] || placement_bystander_hcas(placement, host))
        host++;
    free(is_member);
    return host < placement->hosts.count ? placement->hosts.items[host] : NULL;
}

static json_object *granted(const struct job *job, const struct verdict_query *query)
{
    const struct grant *grant = job->run->grant;
    const struct placement *placement = grant->shared.placement;
    uint32_t host = query->host ? placement_find_host(placement, query->host) : 0;

    if (!serves(job->run, &query->words.shape))
        return verdict_refusal(REASON_BAD_REQUEST,
                               "the job holds %s trees on %u rails, and a step cannot change that",
                               tree_type_word(placement->type), placement->rails);
    bool is_spare = host == PLACEMENT_NO_HOST && placement_has_spare(placement, query->host);
    if (host == PLACEMENT_NO_HOST && !is_spare)
        return verdict_refusal(REASON_UNKNOWN_HOST, "%s is not in the job's grant", query->host);
    const char *left_out = host_without_tree(placement);
    if (left_out)
        return verdict_refusal(REASON_TOO_FEW_HCAS, "%s is left in a group that has no tree",
                               left_out);

    json_object *verdict = json_object_new_object();
    json_put_text(verdict, "status", "granted");
    json_put_int(verdict, "trees", placement->tree_count);
    json_put_text(verdict, "grant", grant->shared.id);
    json_put_text(verdict, "type", tree_type_word(placement->type));
    if (job->run->facts.words.shape.type == TREE_ANY)
        json_put_bool(verdict, "any", true);
    json_put_text(verdict, "driver", core_driver(job->core)->name);
    unsigned rails = is_spare ? 0 : put_hcas(verdict, placement, host, !query->host);
    if (query->host && !is_spare)
        put_nvlink_role(verdict, placement, host);
    json_put_int(verdict, "rails", rails ? rails : placement->rails);
    json_put_int(verdict, "host_rails", placement->host_rails);
    /* A host in no tree has no member to look at, so it goes by the others. */
    if (!query->host || placement_bystander_hcas(placement, host))
        host = PLACEMENT_NO_HOST;
    if (!is_spare &&
        (had_other_ports(job->run) || any_has_other_ports(core_fabric(job->core), placement, host)))
        json_put_bool(verdict, "other_ports", true);
    json_put_int(verdict, "groups", asked_groups(job->run));
    if (job->run->facts.words.shape.ignores_nvlink)
        json_put_bool(verdict, "ignores_nvlink", true);
    if (job->run->facts.words.shape.cyclic)
        json_put_bool(verdict, "cyclic", true);
    if (job->run->facts.words.shape.spare)
        json_put_int(verdict, "asked_spare", job->run->facts.words.shape.spare);
    int64_t spares_used = job->run->facts.words.shape.spare - (int64_t)placement->spares.count;
    if (spares_used > 0)
        json_put_int(verdict, "spares_used", spares_used);
    if (job->run->facts.words.shape.hcas[0])
        json_put_text(verdict, "asked_hcas", job->run->facts.words.shape.hcas);
    if (placement->spares.count)
        json_put_int(verdict, "node_count",
                     (int64_t)(placement->hosts.count + placement->spares.count));
    if (is_spare) {
        json_put_bool(verdict, "spare", true);
        put_spare_hcas(verdict, core_fabric(job->core), placement, query->host);
    }
    /* Only the first process prints this, and it takes a walk over all hosts. */
    bool is_first = host == 0 || host == PLACEMENT_NO_HOST;
    if (is_first && !job->run->facts.words.shape.rails && !job->run->facts.words.shape.hcas[0])
        allocator_put_drained_rail(core_policy(job->core)->allocator, placement, verdict);
    refusal_put_fallback(verdict, &job->run->refusal, REFUSAL_FOR_TENANT);
    if (query->with_key)
        json_put_text(verdict, "key", grant->shared.key);
    return verdict;
}

json_object *verdict_json(const struct job *job, const struct verdict_query *query)
{
    const struct run *run = job->run;
    json_object *verdict;

    if (run->observed) {
        verdict = json_object_new_object();
        json_put_text(verdict, "status", "none");
    } else if (run->state == RUN_GRANTED) {
        verdict = granted(job, query);
    } else if (run->state == RUN_QUEUED) {
        const struct refusal *refusal = job_why_waiting(job);
        verdict = verdict_refusal(refusal->reason, "%s", refusal->tenant_message);
        json_put_text(verdict, "status", run->provisional ? "denied" : "waiting");
        json_put_bool(verdict, "contended", refusal->contended);
        json_put_int(verdict, "holder_ends", refusal_clears_at(refusal, REFUSAL_FOR_TENANT));
    } else {
        verdict = verdict_refusal(run->refusal.reason, "%s", run->refusal.tenant_message);
        json_put_bool(verdict, "contended", run->refusal.contended);
    }
    json_put_int(verdict, "restart", run->facts.restart);
    if (run->facts.submitted)
        json_put_int(verdict, "submitted", run->facts.submitted);
    return verdict;
}
