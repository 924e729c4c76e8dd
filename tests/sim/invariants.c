/* What must hold after every step, worked out from the grants' trees and not from the ledger. */
#include <string.h>

#include "tests/sim/sim.h"

enum {
    MAX_SWITCHES = 16,
    MAX_PORTS = 32,
    MAX_IDS = 512,
};

struct use {
    unsigned char cables[MAX_SWITCHES][MAX_PORTS], ids[MAX_SWITCHES][MAX_IDS];
    unsigned share[MAX_SWITCHES], streaming[MAX_SWITCHES];
    unsigned adapter_jobs[2 * SIM_HOSTS];
    unsigned jobs[2], trees[2];
};

static void use_cable(const struct sim *sim, struct use *use, uint64_t guid, unsigned port)
{
    if (use->cables[fabric_find_switch(sim->fabric, guid)][port]++)
        sim_fail(sim, "two streaming trees share a cable");
}

static void use_switch(const struct sim *sim, struct use *use, uint64_t guid, unsigned id, bool sat)
{
    uint32_t index = fabric_find_switch(sim->fabric, guid);

    if (use->ids[index][id]++)
        sim_fail(sim, "two trees have id %u on one switch", id);
    if ((use->share[index] += sat ? 3 : 20) > 100)
        sim_fail(sim, "an aggregation node is overbooked");
    if (sat && use->streaming[index]++ && sim->fabric->switches[index].device_id == DEVICE_QUANTUM)
        sim_fail(sim, "a Quantum switch has two streaming trees");
}

static void use_tree(const struct sim *sim, struct use *use, const struct tree *tree, bool sat)
{
    use_switch(sim, use, tree->root, tree->id, sat);
    for (const struct tree_link *link = tree->links; link < tree->links + tree->link_count;
         link++) {
        use_switch(sim, use, link->child, tree->id, sat);
        if (sat) {
            use_cable(sim, use, link->child, link->child_port);
            use_cable(sim, use, link->parent, link->parent_port);
        }
    }
    for (uint32_t i = 0; i < tree->member_count; i++) {
        uint32_t adapter = fabric_find_adapter(sim->fabric, tree->members[i].guid);
        if (++use->adapter_jobs[adapter] > sim->settings.model.reservation_max_jobs_per_hca)
            sim_fail(sim, "an adapter serves more jobs than its limit");
        if (sat)
            use_cable(sim, use, tree->members[i].switch_guid,
                      sim->fabric->adapters[adapter].switch_port);
    }
}

static void check_bookings(const struct sim *sim)
{
    struct use use = {0};

    CORE_EACH_GRANT(sim->core, grant) {
        const struct placement *placement = grant->shared.placement;
        unsigned tenant = grant->shared.tenant[0] == 'a';
        if (!grant->holding)
            continue;
        use.jobs[tenant]++;
        use.trees[tenant] += placement->tree_count;
        /* No limit applies to a relearned job. */
        if (!sim->was_restored && (use.jobs[tenant] > SIM_MAX_JOBS_PER_TENANT ||
                                   use.trees[tenant] > SIM_MAX_TREES_PER_TENANT))
            sim_fail(sim, "tenant %s is past a limit", grant->shared.tenant);
        for (uint32_t i = 0; i < placement->tree_count; i++)
            use_tree(sim, &use, &placement->trees[i], placement->type == TREE_SAT);
    }
}

static void check_grant_is_kept(const struct sim *sim, const struct slurm_run *run)
{
    const struct grant *grant = core_find_grant(sim->core, run->grant);

    if (!grant || !grant->job || grant->state != GRANT_LIVE || strcmp(grant->shared.key, run->key))
        sim_fail(sim, "job %u has lost the grant or the key that it was told of", run->id);
    if (sim->driver.install && !driver_holds(sim, run->grant))
        sim_fail(sim, "job %u is granted, but the driver does not have it", run->id);
}

static void check_nobody_overtakes(const struct sim *sim, const struct slurm_run *forgotten)
{
    for (const struct job *job = sim->core->queue; job; job = job->next)
        if (!job->run->facts.is_relearned)
            sim_fail(sim, "job %s may get the trees of job %u, which is yet to be relearned",
                     job->id, forgotten->id);
}

void check_always(const struct sim *sim)
{
    check_charges_add_up(sim);
    if (!sim->core)
        return;
    check_bookings(sim);
    requests_check_deadlines(sim);
    for (const struct slurm_run *run = sim->runs; run < sim->runs + SIM_JOBS; run++)
        if (run->running && run->is_forgotten)
            check_nobody_overtakes(sim, run);
    for (const struct slurm_run *run = sim->runs; run < sim->runs + SIM_JOBS; run++)
        if (run->running && run->grant[0] && !run->may_have_lost_trees &&
            __builtin_popcount(run->hosts_now) >= 2)
            check_grant_is_kept(sim, run);
}

void check_nothing_held(const struct sim *sim)
{
    if (!sim->core || sim->requests)
        sim_fail(sim, "the daemon is down, or still serving");
    if (sim->core->grants || !allocator_is_empty(sim->core->policy.allocator))
        sim_fail(sim, "trees are still held after the faults have stopped");
    if (store_count(sim, "grant"))
        sim_fail(sim, "a grant is left in the store");
    if (driver_holds(sim, NULL))
        sim_fail(sim, "a grant is left in the driver");
    check_grants_are_charged(sim);
}
