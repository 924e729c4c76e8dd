#include "model/fabric/informed.h"

#include <stdio.h>
#include <string.h>

#include "model/fabric/array.h"
#include "model/fabric/names.h"
#include "model/fabric/rail_patterns.h"
#include "model/fabric/usual_rails.h"

/* A host to be: first those of the source, by their indexes, and then those that nodes name. */
struct draft {
    const char *name;
    struct witness *witness; /* NULL if no node speaks for it */
    uint32_t adapter_count;
    uint32_t host; /* its index in the new fabric */
};

struct witness {
    struct testimony *testimony;
    uint32_t *adapters; /* by port: the adapter that is this node's, or FABRIC_NONE */
    uint32_t owned;     /* how many of those there are */
    uint32_t rails_down;
    bool has_namesake; /* another cluster has a node of its name on this fabric */
    struct draft *draft;
};

struct seat {
    const struct witness *owner;
    uint32_t draft; /* FABRIC_NONE if it has no host */
    bool is_rail;
};

struct hearing {
    const struct fabric *source;
    struct informed *informed;
    struct fabric *fabric;
    struct strlist rail_patterns;
    struct witness *witnesses;
    uint32_t witness_count;
    uint32_t *port_adapters; /* holds every witness's adapters */
    struct draft *drafts;
    uint32_t draft_count;
    struct seat *seats; /* by adapter */
};

static int compare_names(const char *left, const char *right)
{
    struct naming a = naming_of_host(name_of(left)), b = naming_of_host(name_of(right));
    int order = name_compare(a.host, b.host);

    if (order)
        return order;
    return name_compare(a.domain, b.domain);
}

/* Whose each port is */

static int compare_latest_first(const void *left, const void *right)
{
    const struct testimony *const *a = left, *const *b = right;

    return order_of((uint64_t)(*b)->came_us, (uint64_t)(*a)->came_us);
}

/* A virtual port finds no adapter, since it says nothing of the physical port beneath it. */
static uint32_t find_adapter(const struct fabric *fabric, const struct node_port *port)
{
    if (!port->is_infiniband || !port->guid)
        return FABRIC_NONE;
    return array_find_guid(fabric->adapters, fabric->adapter_count, sizeof *fabric->adapters,
                           fabric_whole_guid(fabric, port->guid));
}

static void claim_ports(struct hearing *hearing, struct witness *witness)
{
    struct testimony *testimony = witness->testimony;

    testimony->is_outbid = false;
    memset(testimony->lacking, 0, sizeof testimony->lacking);
    for (uint32_t i = 0; i < testimony->facts.port_count; i++) {
        uint32_t adapter = find_adapter(hearing->source, &testimony->facts.ports[i]);
        witness->adapters[i] = FABRIC_NONE;
        if (adapter == FABRIC_NONE)
            continue;
        struct seat *seat = &hearing->seats[adapter];
        if (!seat->owner) {
            seat->owner = witness;
            witness->adapters[i] = adapter;
            witness->owned++;
        } else if (seat->owner != witness) {
            testimony->is_outbid = true;
        }
    }
}

/* Whose each host is */

static int compare_witnesses(const void *left, const void *right)
{
    const struct witness *const *a = left, *const *b = right;

    return compare_names((*a)->testimony->node, (*b)->testimony->node);
}

static void mark_namesakes(struct hearing *hearing, struct witness **sorted)
{
    size_t count = 0;

    for (uint32_t i = 0; i < hearing->witness_count; i++)
        if (hearing->witnesses[i].owned)
            sorted[count++] = &hearing->witnesses[i];
    array_sort(sorted, count, sizeof(struct witness *), compare_witnesses);
    for (size_t i = 1; i < count; i++)
        if (!compare_witnesses(&sorted[i - 1], &sorted[i]))
            sorted[i - 1]->has_namesake = sorted[i]->has_namesake = true;
}

/* The host that the source gives to the first of the node's adapters that has one. */
static uint32_t host_in_source(const struct hearing *hearing, const struct witness *witness,
                               bool only_mapped)
{
    for (uint32_t i = 0; i < witness->testimony->facts.port_count; i++) {
        if (witness->adapters[i] == FABRIC_NONE)
            continue;
        const struct fabric_adapter *adapter = &hearing->source->adapters[witness->adapters[i]];
        if (adapter->host != FABRIC_NONE && (adapter->is_host_mapped || !only_mapped))
            return adapter->host;
    }
    return FABRIC_NONE;
}

static void take_draft(struct hearing *hearing, struct witness *witness, uint32_t index)
{
    if (index == FABRIC_NONE || hearing->drafts[index].witness)
        return;
    witness->draft = &hearing->drafts[index];
    witness->draft->witness = witness;
}

static void find_draft(struct hearing *hearing, struct witness *witness)
{
    const char *node = witness->testimony->node;
    uint32_t index = host_in_source(hearing, witness, true);

    if (index != FABRIC_NONE) {
        take_draft(hearing, witness, index);
        return;
    }
    index = fabric_find_host(hearing->source, node);
    /* A name that would find two machines is no better than their descriptions. */
    if (witness->has_namesake ||
        (index == FABRIC_NONE && fabric_host_is_ambiguous(hearing->source, node))) {
        take_draft(hearing, witness, host_in_source(hearing, witness, false));
        return;
    }
    if (index == FABRIC_NONE) {
        index = hearing->draft_count++;
        hearing->drafts[index].name = node;
    }
    take_draft(hearing, witness, index);
}

static void draft_hosts(struct hearing *hearing)
{
    const struct fabric *source = hearing->source;

    for (uint32_t i = 0; i < source->adapter_count; i++)
        hearing->seats[i].draft = source->adapters[i].host;
    for (uint32_t i = 0; i < source->host_count; i++)
        hearing->drafts[hearing->draft_count++].name = source->hosts[i].name;
    for (uint32_t i = 0; i < hearing->witness_count; i++)
        if (hearing->witnesses[i].owned)
            find_draft(hearing, &hearing->witnesses[i]);
    /* A node that has none of the fabric's ports, as a virtual machine, is known by its name. */
    for (uint32_t i = 0; i < hearing->witness_count; i++) {
        struct witness *witness = &hearing->witnesses[i];
        if (!witness->owned && !witness->testimony->is_outbid)
            take_draft(hearing, witness, fabric_find_host(source, witness->testimony->node));
    }
    for (uint32_t i = 0; i < source->host_count; i++) {
        const struct witness *witness = hearing->drafts[i].witness;
        if (witness && witness->owned)
            continue;
        for (uint32_t j = 0; j < source->hosts[i].rail_count; j++)
            hearing->seats[source->hosts[i].rails[j]].is_rail = true;
    }
}

/* Which ports are rails */

/* Where a port sits among a node's GPUs. */
struct place {
    bool is_beside_gpu;
    bool is_needed; /* some GPU has no other that could carry its trees */
};

static bool can_have_tree(const struct fabric *fabric, uint32_t adapter)
{
    if (adapter == FABRIC_NONE || fabric->adapters[adapter].switch_index == FABRIC_NONE)
        return false;
    return fabric->switches[fabric->adapters[adapter].switch_index].has_aggregation_node;
}

/* Returns whether any port is beside a GPU. */
static bool find_places(const struct hearing *hearing, const struct witness *witness,
                        struct place *places)
{
    const struct node_facts *facts = &witness->testimony->facts;
    bool is_any_beside = false;

    memset(places, 0, facts->port_count * sizeof *places);
    for (const struct node_gpu *gpu = facts->gpus; gpu < facts->gpus + facts->gpu_count; gpu++) {
        bool is_served = false;
        for (uint32_t i = 0; i < gpu->port_count; i++) {
            uint16_t port = gpu->ports[i];
            places[port].is_beside_gpu = is_any_beside = true;
            is_served |= can_have_tree(hearing->source, witness->adapters[port]);
            is_served |= witness->testimony->was_rail[port];
        }
        if (gpu->port_count && !is_served)
            places[gpu->ports[0]].is_needed = true;
    }
    return is_any_beside;
}

static int contradict(struct contradiction *contradiction, const struct testimony *testimony,
                      const struct node_port *port)
{
    char example[400];

    if (contradiction->count++ >= CONTRADICTION_EXAMPLES)
        return 0;
    snprintf(example, sizeof example, "%s %s:%u", testimony->node, port->name, port->port);
    return strlist_add(&contradiction->examples, example);
}

int testimony_add_lacking(const struct testimony *testimony, struct contradiction *contradiction)
{
    for (uint32_t i = 0; i < testimony->facts.port_count; i++) {
        bool is_lacking = testimony->lacking[i / 64] >> (i % 64) & 1;
        if (is_lacking && contradict(contradiction, testimony, &testimony->facts.ports[i]) < 0)
            return -1;
    }
    return 0;
}

static int rename_adapter(struct fabric_adapter *adapter, const struct node_port *port)
{
    /* NCCL knows each port of a card with two functions as port 1 of its own device. */
    adapter->port = port->port;
    adapter->has_namesake = false;
    if (adapter->is_name_mapped || !strcmp(adapter->name, port->name))
        return 0;
    char *name = strdup(port->name);
    if (!name)
        return -1;
    free(adapter->name);
    adapter->name = name;
    return 0;
}

static int hear_present_port(struct hearing *hearing, struct witness *witness, uint32_t index,
                             struct place place)
{
    const struct node_port *port = &witness->testimony->facts.ports[index];
    struct fabric_adapter *adapter = &hearing->fabric->adapters[witness->adapters[index]];
    struct seat *seat = &hearing->seats[witness->adapters[index]];
    bool is_chosen = place.is_beside_gpu;

    if (!port->is_active && contradict(&hearing->informed->down, witness->testimony, port) < 0)
        return -1;
    if (witness->draft) {
        if (rename_adapter(adapter, port) < 0)
            return -1;
        seat->draft = (uint32_t)(witness->draft - hearing->drafts);
        if (hearing->rail_patterns.count)
            is_chosen = rail_patterns_match(&hearing->rail_patterns, adapter->name, adapter->port);
        seat->is_rail = is_chosen && !adapter->ignored && adapter->switch_index != FABRIC_NONE;
        adapter->lacks_aggregation = false;
    }
    if (seat->is_rail) {
        struct fabric_switch *leaf = &hearing->fabric->switches[adapter->switch_index];
        bool *was_rail = &witness->testimony->was_rail[index];
        *was_rail |= leaf->has_aggregation_node;
        leaf->should_aggregate |= *was_rail || place.is_needed || hearing->rail_patterns.count;
        witness->rails_down += !port->is_active && leaf->should_aggregate;
    }
    if (!port->is_active && !adapter->ignored) {
        adapter->is_down = adapter->ignored = true;
        seat->is_rail = false;
    }
    return 0;
}

/* A port with no cable, or on another fabric, is absent too, and must not count as a rail. */
static void hear_absent_port(struct hearing *hearing, struct witness *witness, uint32_t index,
                             struct place place)
{
    const struct node_port *port = &witness->testimony->facts.ports[index];

    if (!port->is_infiniband || fabric_find_adapter(hearing->source, port->guid) != FABRIC_NONE)
        return;
    if (hearing->rail_patterns.count)
        witness->rails_down += rail_patterns_match(&hearing->rail_patterns, port->name, port->port);
    else
        witness->rails_down += place.is_needed || witness->testimony->was_rail[index];
    if (port->is_active && place.is_beside_gpu)
        witness->testimony->lacking[index / 64] |= UINT64_C(1) << (index % 64);
}

static int hear_ports(struct hearing *hearing, struct witness *witness)
{
    struct place places[NODE_MAX_PORTS];
    bool has_gpus = find_places(hearing, witness, places);
    int result = 0;

    for (uint32_t i = 0; result == 0 && i < witness->testimony->facts.port_count; i++) {
        if (witness->adapters[i] == FABRIC_NONE) {
            hear_absent_port(hearing, witness, i, places[i]);
            continue;
        }
        /* With no GPU to tell them apart, all of its ports are as good as beside one. */
        places[i].is_beside_gpu |= !has_gpus;
        result = hear_present_port(hearing, witness, i, places[i]);
    }
    return result;
}

/* The new hosts */

static int compare_drafts(const void *left, const void *right)
{
    const struct draft *const *a = left, *const *b = right;

    return compare_names((*a)->name, (*b)->name);
}

/* Rails come first, and each kind by name. */
static int compare_adapters(const void *left, const void *right, void *context)
{
    const struct hearing *hearing = context;
    uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
    const struct fabric_adapter *a = &hearing->fabric->adapters[i];
    const struct fabric_adapter *b = &hearing->fabric->adapters[j];

    if (hearing->seats[i].is_rail != hearing->seats[j].is_rail)
        return hearing->seats[j].is_rail - hearing->seats[i].is_rail;
    int order = name_compare(name_of(a->name), name_of(b->name));
    if (order)
        return order;
    if (a->port != b->port)
        return a->port - b->port;
    return order_of(i, j);
}

static int add_hosts(struct hearing *hearing, struct draft **sorted)
{
    struct fabric *fabric = hearing->fabric;
    uint32_t count = 0;

    for (uint32_t i = 0; i < fabric->adapter_count; i++)
        if (hearing->seats[i].draft != FABRIC_NONE)
            hearing->drafts[hearing->seats[i].draft].adapter_count++;
    for (uint32_t i = 0; i < hearing->draft_count; i++)
        if (hearing->drafts[i].adapter_count)
            sorted[count++] = &hearing->drafts[i];
    array_sort(sorted, count, sizeof(struct draft *), compare_drafts);
    fabric->hosts = array_new(count, sizeof *fabric->hosts);
    if (!fabric->hosts)
        return -1;
    for (uint32_t i = 0; i < count; i++) {
        struct fabric_host *host = &fabric->hosts[fabric->host_count++];
        sorted[i]->host = i;
        host->name = strdup(sorted[i]->name);
        host->rails = array_new(sorted[i]->adapter_count, sizeof *host->rails);
        if (!host->name || !host->rails)
            return -1;
    }
    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        if (hearing->seats[i].draft == FABRIC_NONE)
            continue;
        fabric->adapters[i].host = hearing->drafts[hearing->seats[i].draft].host;
        struct fabric_host *host = &fabric->hosts[fabric->adapters[i].host];
        host->rails[host->adapter_count++] = i;
        host->rail_count += hearing->seats[i].is_rail;
    }
    for (uint32_t i = 0; i < count; i++)
        qsort_r(fabric->hosts[i].rails, fabric->hosts[i].adapter_count, sizeof(uint32_t),
                compare_adapters, hearing);
    return 0;
}

static bool is_rail_now(const struct hearing *hearing, uint32_t adapter)
{
    return adapter != FABRIC_NONE && hearing->seats[adapter].is_rail &&
           !hearing->fabric->adapters[adapter].lacks_aggregation;
}

static int describe_host(const struct hearing *hearing, const struct witness *witness,
                         struct fabric_host *host)
{
    const struct node_facts *facts = &witness->testimony->facts;

    host->has_report = true;
    for (uint32_t i = 0; witness->owned && i < facts->port_count; i++)
        if (facts->ports[i].is_active && !is_rail_now(hearing, witness->adapters[i]))
            host->has_other_ports = true;
    host->gpus = array_new(facts->gpu_count, sizeof *host->gpus);
    if (!host->gpus)
        return -1;
    host->gpu_count = facts->gpu_count;
    for (uint32_t i = 0; i < facts->gpu_count; i++) {
        struct fabric_gpu *gpu = &host->gpus[i];
        for (uint32_t j = 0; j < facts->gpus[i].port_count; j++) {
            uint32_t adapter = witness->adapters[facts->gpus[i].ports[j]];
            if (is_rail_now(hearing, adapter) && gpu->rail_count < FABRIC_GPU_RAILS)
                gpu->rails[gpu->rail_count++] = adapter;
        }
    }
    return 0;
}

static int finish_host(const struct hearing *hearing, uint32_t index)
{
    const struct draft *draft = &hearing->drafts[index];
    struct fabric_host *host = &hearing->fabric->hosts[draft->host];
    const struct witness *witness = draft->witness;
    uint32_t usual = host->rail_count + host->rails_without_aggregation;

    if (witness && witness->owned)
        usual += witness->rails_down;
    else
        usual = hearing->source->hosts[index].usual_rails;
    usual_rails_settle(host, usual);
    if (!witness)
        return 0;
    return describe_host(hearing, witness, host);
}

static const char *domain_of(const struct witness *witness)
{
    return witness->testimony->facts.nvlink_domain;
}

static int compare_domains(const void *left, const void *right)
{
    const struct witness *const *a = left, *const *b = right;

    return strcmp(domain_of(*a), domain_of(*b));
}

static void number_domains(const struct hearing *hearing, struct witness **sorted)
{
    uint32_t count = 0, number = 0;

    for (uint32_t i = 0; i < hearing->witness_count; i++) {
        struct witness *witness = &hearing->witnesses[i];
        witness->testimony->has_host = witness->draft && witness->draft->adapter_count;
        if (witness->testimony->has_host && *domain_of(witness))
            sorted[count++] = witness;
    }
    array_sort(sorted, count, sizeof(struct witness *), compare_domains);
    for (uint32_t i = 0; i < count; i++) {
        if (i == 0 || compare_domains(&sorted[i - 1], &sorted[i]))
            number++;
        hearing->fabric->hosts[sorted[i]->draft->host].nvlink_domain = number;
    }
}

/* The whole */

/* The switches' names and cables, the virtual ports and the aliases stay the source's. */
static int copy_source(struct fabric *fabric, const struct fabric *source)
{
    *fabric = *source;
    fabric->hosts = NULL;
    fabric->host_count = fabric->adapter_count = 0;
    fabric->switches = array_new(source->switch_count, sizeof *fabric->switches);
    fabric->adapters = array_new(source->adapter_count, sizeof *fabric->adapters);
    if (!fabric->switches || !fabric->adapters)
        return -1;
    memcpy(fabric->switches, source->switches, source->switch_count * sizeof *fabric->switches);
    for (uint32_t i = 0; i < source->adapter_count; i++) {
        fabric->adapters[i] = source->adapters[i];
        fabric->adapters[i].name = strdup(source->adapters[i].name);
        fabric->adapter_count++;
        if (!fabric->adapters[i].name)
            return -1;
    }
    return 0;
}

static int call_witnesses(struct hearing *hearing, struct testimony **testimonies, uint32_t count)
{
    size_t ports = 0;

    array_sort(testimonies, count, sizeof(struct testimony *), compare_latest_first);
    for (uint32_t i = 0; i < count; i++)
        ports += testimonies[i]->facts.port_count;
    hearing->port_adapters = array_new(ports, sizeof *hearing->port_adapters);
    hearing->witnesses = array_new(count, sizeof *hearing->witnesses);
    hearing->drafts = array_new(hearing->source->host_count + count, sizeof *hearing->drafts);
    hearing->seats = array_new(hearing->source->adapter_count, sizeof *hearing->seats);
    if (!hearing->port_adapters || !hearing->witnesses || !hearing->drafts || !hearing->seats)
        return -1;
    uint32_t *adapters = hearing->port_adapters;
    for (uint32_t i = 0; i < count; i++) {
        hearing->witnesses[i] = (struct witness){.testimony = testimonies[i], .adapters = adapters};
        adapters += testimonies[i]->facts.port_count;
        claim_ports(hearing, &hearing->witnesses[i]);
    }
    hearing->witness_count = count;
    return 0;
}

/* `sorted` has room for a pointer to each draft, or to each witness. */
static int hear(struct hearing *hearing, void *sorted)
{
    mark_namesakes(hearing, sorted);
    draft_hosts(hearing);
    for (uint32_t i = 0; i < hearing->witness_count; i++)
        if (hear_ports(hearing, &hearing->witnesses[i]) < 0)
            return -1;
    if (add_hosts(hearing, sorted) < 0 || usual_rails_set_apart(hearing->fabric) < 0)
        return -1;
    for (uint32_t i = 0; i < hearing->draft_count; i++)
        if (hearing->drafts[i].adapter_count && finish_host(hearing, i) < 0)
            return -1;
    number_domains(hearing, sorted);
    return 0;
}

struct informed *informed_create(const struct fabric *source, struct testimony **testimonies,
                                 uint32_t count, const char *rail_adapters, struct error *error)
{
    struct informed *informed = calloc(1, sizeof *informed);
    struct hearing hearing = {.source = source, .informed = informed};
    void *sorted = array_new(source->host_count + count, sizeof(void *));
    int result = rail_patterns_parse(&hearing.rail_patterns, rail_adapters, error);

    if (!informed || !sorted)
        result = fail_memory(error);
    if (result == 0) {
        hearing.fabric = &informed->fabric;
        if (copy_source(hearing.fabric, source) < 0 ||
            call_witnesses(&hearing, testimonies, count) < 0 || hear(&hearing, sorted) < 0)
            result = fail_memory(error);
    }
    free(sorted);
    free(hearing.port_adapters);
    free(hearing.witnesses);
    free(hearing.drafts);
    free(hearing.seats);
    strlist_free(&hearing.rail_patterns);
    if (result == 0)
        return informed;
    informed_free(informed);
    return NULL;
}

void informed_free(struct informed *informed)
{
    if (!informed)
        return;
    fabric_free_hosts(&informed->fabric);
    free(informed->fabric.switches);
    strlist_free(&informed->down.examples);
    free(informed);
}
