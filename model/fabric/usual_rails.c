#include "model/fabric/usual_rails.h"

#include <string.h>
#include <strings.h>

#include "common/words.h"
#include "model/fabric/array.h"

/* For each switch, a list of the hosts that have a rail on it, with one adapter for each. */
struct leaves {
    uint32_t *first; /* by switch */
    uint32_t *next;  /* by adapter */
};

static void list_hosts(const struct fabric *fabric, struct leaves *leaves)
{
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        leaves->first[i] = FABRIC_NONE;
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        for (uint32_t i = 0; i < fabric->hosts[host].rail_count; i++) {
            uint32_t adapter = fabric->hosts[host].rails[i];
            uint32_t *first = &leaves->first[fabric->adapters[adapter].switch_index];
            if (*first != FABRIC_NONE && fabric->adapters[*first].host == host)
                continue;
            leaves->next[adapter] = *first;
            *first = adapter;
        }
    }
}

static bool has_rail_like(const struct fabric *fabric, const struct fabric_host *host,
                          const struct fabric_adapter *wanted)
{
    for (uint32_t i = 0; i < host->rail_count; i++) {
        const struct fabric_adapter *rail = &fabric->adapters[host->rails[i]];
        if (rail->port == wanted->port && !strcasecmp(rail->name, wanted->name))
            return true;
    }
    return false;
}

static bool has_rails_of(const struct fabric *fabric, const struct fabric_host *host,
                         const struct fabric_host *other)
{
    for (uint32_t i = 0; i < other->rail_count; i++)
        if (!has_rail_like(fabric, host, &fabric->adapters[other->rails[i]]))
            return false;
    return true;
}

static struct fabric_switch *leaf_of(const struct fabric *fabric, uint32_t adapter)
{
    return &fabric->switches[fabric->adapters[adapter].switch_index];
}

static uint32_t count_aggregating(const struct fabric *fabric, const struct fabric_host *host)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < host->rail_count; i++)
        count += leaf_of(fabric, host->rails[i])->has_aggregation_node;
    return count;
}

/* Whether some host has the same adapters as this one, and can have a tree on each. */
static bool has_whole_twin(const struct fabric *fabric, const uint32_t *aggregating,
                           const struct fabric_host *host)
{
    for (uint32_t i = 0; i < fabric->host_count; i++)
        if (aggregating[i] == host->rail_count && fabric->hosts[i].rail_count == host->rail_count &&
            has_rails_of(fabric, &fabric->hosts[i], host))
            return true;
    return false;
}

/* A storage adapter can aggregate on no host, and a rail can in other racks. */
static void judge_leaves(struct fabric *fabric, const uint32_t *aggregating, uint32_t *is_judged)
{
    for (uint32_t i = 0; i < fabric->host_count; i++) {
        const struct fabric_host *host = &fabric->hosts[i];
        for (uint32_t j = 0; aggregating[i] && j < host->rail_count; j++) {
            uint32_t leaf = fabric->adapters[host->rails[j]].switch_index;
            if (fabric->switches[leaf].should_aggregate || is_judged[leaf])
                continue;
            is_judged[leaf] = true;
            fabric->switches[leaf].should_aggregate = has_whole_twin(fabric, aggregating, host);
        }
    }
}

static void drop_rails_without_aggregation(struct fabric *fabric, struct fabric_host *host)
{
    for (uint32_t i = host->rail_count; i-- > 0;) {
        uint32_t adapter = host->rails[i];
        if (leaf_of(fabric, adapter)->has_aggregation_node)
            continue;
        host->rail_count--;
        memmove(&host->rails[i], &host->rails[i + 1], (host->rail_count - i) * sizeof adapter);
        host->rails[host->rail_count] = adapter;
        fabric->adapters[adapter].lacks_aggregation = true;
    }
}

static void count_rails_without_aggregation(const struct fabric *fabric, struct fabric_host *host)
{
    host->rails_without_aggregation = 0;
    for (uint32_t i = host->rail_count; i < host->adapter_count; i++)
        if (fabric->adapters[host->rails[i]].lacks_aggregation)
            host->rails_without_aggregation += leaf_of(fabric, host->rails[i])->should_aggregate;
}

int usual_rails_set_apart(struct fabric *fabric)
{
    uint32_t *aggregating =
        array_new((size_t)fabric->host_count + fabric->switch_count, sizeof *aggregating);

    if (!aggregating)
        return -1;
    for (uint32_t i = 0; i < fabric->host_count; i++)
        aggregating[i] = count_aggregating(fabric, &fabric->hosts[i]);
    judge_leaves(fabric, aggregating, aggregating + fabric->host_count);
    for (uint32_t i = 0; i < fabric->host_count; i++) {
        /* A host that can have no tree keeps its rails, so that its refusal names the switch. */
        if (aggregating[i])
            drop_rails_without_aggregation(fabric, &fabric->hosts[i]);
        count_rails_without_aggregation(fabric, &fabric->hosts[i]);
    }
    free(aggregating);
    return 0;
}

/*
 * The commonest number of rails among the hosts on this one's leaf that have all of its rails. Only
 * its own leaf counts, since other racks may hold another kind of machine.
 */
static uint32_t rails_of_neighbours(const struct fabric *fabric, const struct leaves *leaves,
                                    const struct fabric_host *host)
{
    uint32_t leaf = fabric->adapters[host->rails[0]].switch_index;
    uint32_t hosts_with[WORDS_MAX_RAILS + 1] = {0};
    uint32_t own = host->rail_count;
    uint32_t commonest = own;

    for (uint32_t at = leaves->first[leaf]; at != FABRIC_NONE; at = leaves->next[at]) {
        const struct fabric_host *other = &fabric->hosts[fabric->adapters[at].host];
        if (other->rail_count <= WORDS_MAX_RAILS && has_rails_of(fabric, other, host))
            hosts_with[other->rail_count]++;
    }
    for (uint32_t count = own + 1; count <= WORDS_MAX_RAILS; count++)
        if (hosts_with[count] >= hosts_with[commonest])
            commonest = count;
    /* A host with so few, as a login node has, was built that way. */
    if (2 * own < commonest)
        return own;
    /* So were several that have the same half. */
    if (2 * own == commonest && hosts_with[own] > 1)
        return own;
    return commonest;
}

static uint32_t count_ignored(const struct fabric *fabric, const struct fabric_host *host)
{
    uint32_t count = 0;

    for (uint32_t i = host->rail_count; i < host->adapter_count; i++)
        count += fabric->adapters[host->rails[i]].ignored;
    return count;
}

/* Adapters that the site leaves out on purpose are not down, so they lower what is expected. */
static void expect_rails(struct fabric_host *host, uint32_t expected, uint32_t left_out)
{
    if (expected > WORDS_MAX_RAILS) /* No job can have more. */
        expected = WORDS_MAX_RAILS;
    if (expected > host->usual_rails + left_out)
        host->usual_rails = expected - left_out;
}

void usual_rails_settle(struct fabric_host *host, uint32_t usual)
{
    host->usual_rails = host->rail_count;
    expect_rails(host, usual, 0);
}

/* Most leaves have no host that is richer than another, and comparing names is the slow part. */
static bool has_richer_neighbour(const struct fabric *fabric, const struct leaves *leaves,
                                 const struct fabric_host *host)
{
    uint32_t leaf = fabric->adapters[host->rails[0]].switch_index;

    for (uint32_t at = leaves->first[leaf]; at != FABRIC_NONE; at = leaves->next[at])
        if (fabric->hosts[fabric->adapters[at].host].rail_count > host->rail_count)
            return true;
    return false;
}

int usual_rails_assign(struct fabric *fabric)
{
    uint32_t *space =
        array_new((size_t)fabric->switch_count + fabric->adapter_count, sizeof *space);

    if (!space)
        return -1;
    struct leaves leaves = {.first = space, .next = space + fabric->switch_count};
    list_hosts(fabric, &leaves);
    for (uint32_t i = 0; i < fabric->host_count; i++) {
        struct fabric_host *host = &fabric->hosts[i];
        usual_rails_settle(host, host->rail_count + host->rails_without_aggregation);
        if (host->rail_count && has_richer_neighbour(fabric, &leaves, host))
            expect_rails(host, rails_of_neighbours(fabric, &leaves, host),
                         count_ignored(fabric, host));
    }
    free(space);
    return 0;
}

void usual_rails_inherit(struct fabric *fabric, const struct fabric *before)
{
    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        uint32_t index = fabric_find_switch(before, fabric->switches[i].guid);
        if (index != FABRIC_NONE && before->switches[index].should_aggregate)
            fabric->switches[i].should_aggregate = true;
    }
    for (uint32_t i = 0; i < fabric->host_count; i++) {
        count_rails_without_aggregation(fabric, &fabric->hosts[i]);
        uint32_t index = fabric_find_host(before, fabric->hosts[i].name);
        if (index == FABRIC_NONE)
            continue;
        const struct fabric_host *earlier = &before->hosts[index];
        uint32_t ignored_before = count_ignored(before, earlier);
        uint32_t ignored_now = count_ignored(fabric, &fabric->hosts[i]);
        uint32_t newly_ignored = 0;
        if (ignored_now > ignored_before)
            newly_ignored = ignored_now - ignored_before;
        expect_rails(&fabric->hosts[i], earlier->usual_rails, newly_ignored);
    }
}

void usual_rails_add_cause(const struct fabric *fabric, const struct fabric_host *host,
                           struct error *error)
{
    for (uint32_t i = host->rail_count; error && i < host->adapter_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[host->rails[i]];
        if (adapter->is_down) {
            error_format(error, "%s; the node reports that %.40s is down", error->text,
                         adapter->name);
            return;
        }
        if (adapter->lacks_aggregation && leaf_of(fabric, host->rails[i])->should_aggregate) {
            error_format(error, "%s; the leaf of its %.40s has no aggregation node", error->text,
                         adapter->name);
            return;
        }
    }
}
