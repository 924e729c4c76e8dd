/* The core's seams: a clock, a store that fails and crashes, and a driver that does both. */
#include <stdlib.h>
#include <string.h>

#include "tests/sim/sim.h"

struct row {
    char *kind, *name, *value;
    struct row *next;
};

struct installed {
    char id[160];
    struct installed *next;
};

static int64_t steady_ms(struct timekeeper *self)
{
    return CONTAINER_OF(self, struct sim, time)->now;
}

static int64_t wall_us(struct timekeeper *self)
{
    return steady_ms(self) * 1000 + CONTAINER_OF(self, struct sim, time)->clock_offset_us;
}

static void wake_at(struct timekeeper *self, int64_t when)
{
    CONTAINER_OF(self, struct sim, time)->wake_at = when;
}

static bool random_bytes(struct timekeeper *self, void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)bytes)[i] =
            (unsigned char)sim_random(CONTAINER_OF(self, struct sim, time), 256);
    return true;
}

static void remove_row(struct row **at)
{
    struct row *row = *at;

    *at = row->next;
    free(row->kind);
    free(row->name);
    free(row->value);
    free(row);
}

static int compare(const struct row *row, const struct store_row *other)
{
    int order = strcmp(row->kind, other->kind);

    return order ? order : strcmp(row->name, other->name);
}

static void write_row(struct sim *sim, const struct store_row *change)
{
    struct row **at = &sim->rows;

    if (!strcmp(change->kind, CHARGE_ROW_KIND)) {
        charges_write(sim, change);
        return;
    }
    while (*at && compare(*at, change) < 0)
        at = &(*at)->next;
    if (!strcmp(change->kind, "usage")) {
        if (*at && compare(*at, change) == 0)
            charges_note_usage(sim, (*at)->value, -1);
        charges_note_usage(sim, change->value, 1);
    }
    if (*at && compare(*at, change) == 0)
        remove_row(at);
    if (!change->value)
        return;
    struct row *row = sim_alloc(sizeof *row);
    *row = (struct row){strdup(change->kind), strdup(change->name), strdup(change->value), *at};
    *at = row;
}

struct commit {
    const struct store_row *rows;
    size_t count;
    done_fn done;
    void *context;
};

static bool crashes_now(struct sim *sim)
{
    if (++sim->writes != sim->crash_at_write && !sim_fault(sim, 3))
        return false;
    sim_crash(sim);
    return true;
}

static void finish_commit(struct sim *sim, void *data)
{
    const struct commit *commit = data;
    bool fails = sim_fault(sim, 30);

    if (crashes_now(sim))
        return;
    /* After a failed sync, the data may be on disk all the same. */
    if (!fails || sim_random(sim, 4) == 0)
        for (size_t i = 0; i < commit->count; i++)
            write_row(sim, &commit->rows[i]);
    if (crashes_now(sim))
        return;
    sim->probes[PROBE_WRITE_FAILED] += fails;
    commit->done(commit->context, fails ? &(struct error){"disk full"} : NULL);
}

static void start_commit(struct store *self, const struct store_row *rows, size_t count,
                         done_fn done, void *context)
{
    struct sim *sim = CONTAINER_OF(self, struct sim, store);
    struct commit commit = {rows, count, done, context};

    sim_later(sim, sim_fault(sim, 10) ? sim_random(sim, 2000) : sim_random(sim, 10), true,
              finish_commit, &commit, sizeof commit);
}

void store_load(struct sim *sim)
{
    struct error error;

    for (const struct row *row = sim->rows; row; row = row->next)
        if (core_restore(sim->core, row->kind, row->name, row->value, &error) < 0)
            sim_fail(sim, "the state cannot be read: %s", error.text);
}

static void copy_rows(const struct row *from, struct row **to)
{
    while (*to)
        remove_row(to);
    for (; from; from = from->next) {
        *to = sim_alloc(sizeof **to);
        **to = (struct row){strdup(from->kind), strdup(from->name), strdup(from->value), NULL};
        to = &(*to)->next;
    }
}

void store_back_up(struct sim *sim)
{
    copy_rows(sim->rows, &sim->backup);
}

void store_restore(struct sim *sim)
{
    copy_rows(sim->backup, &sim->rows);
}

size_t store_count(const struct sim *sim, const char *kind)
{
    size_t count = 0;

    for (const struct row *row = sim->rows; row; row = row->next)
        count += !strcmp(row->kind, kind);
    return count;
}

bool driver_holds(const struct sim *sim, const char *grant)
{
    for (const struct installed *at = sim->installed; at; at = at->next)
        if (!grant || !strcmp(at->id, grant))
            return true;
    return false;
}

/* It sweeps for no orphans: what the core forgets stays, and is found at the end. */
static void set_installed(struct sim *sim, const char *id, bool installed)
{
    struct installed **at = &sim->installed;

    while (*at && strcmp((*at)->id, id))
        at = &(*at)->next;
    struct installed *found = *at;
    if (found && !installed) {
        *at = found->next;
        free(found);
    } else if (!found && installed) {
        *at = sim_alloc(sizeof **at);
        snprintf((*at)->id, sizeof(*at)->id, "%s", id);
    }
}

struct operation {
    struct driver_grant *grant;
    bool fails, blames_root;
    done_fn done;
    void *context;
};

static void excuse_trees_at(struct sim *sim, uint64_t root)
{
    CORE_EACH_GRANT(sim->core, grant)
        for (uint32_t i = 0; grant->holding && i < grant->shared.placement->tree_count; i++)
            for (struct slurm_run *run = sim->runs; run < sim->runs + SIM_JOBS; run++)
                run->may_have_lost_trees |= grant->shared.placement->trees[i].root == root &&
                                            run->id == strtoul(grant->job_id, NULL, 10);
}

static void bring_back(struct sim *sim, void *unused)
{
    (void)unused;
    core_set_aside(sim->core, NULL, 0, NULL);
}

static void finish_operation(struct sim *sim, void *data)
{
    const struct operation *operation = data;
    struct driver_grant *grant = operation->grant;

    /* Only a spine, which is in a tree only as its root. */
    if (operation->blames_root && !sim->core->set_aside_count &&
        grant->placement->trees[0].link_count) {
        uint64_t root = grant->placement->trees[0].root;
        sim->probes[PROBE_SET_ASIDE]++;
        excuse_trees_at(sim, root);
        grant->try_elsewhere = core_set_aside(sim->core, &root, 1, NULL) == 0;
        sim_later(sim, 500, true, bring_back, NULL, 0);
    }
    sim->probes[PROBE_DRIVER_FAILED] += operation->fails;
    operation->done(operation->context, operation->fails ? &(struct error){"no answer"} : NULL);
}

/* `effect` is 1 to install, -1 to remove. One that fails may have taken effect. */
static void operate(struct driver *self, struct operation operation, int effect)
{
    struct sim *sim = CONTAINER_OF(self, struct sim, driver);

    operation.fails = sim_fault(sim, effect ? 80 : 20);
    operation.blames_root = operation.fails && effect > 0 && sim_random(sim, 3) == 0;
    if (effect && (!operation.fails || sim_random(sim, 2)))
        set_installed(sim, operation.grant->id, effect > 0);
    sim_later(sim, sim_delay(sim), true, finish_operation, &operation, sizeof operation);
}

static void prepare(struct driver *self, struct driver_grant *grant, done_fn done, void *context)
{
    operate(self, (struct operation){.grant = grant, .done = done, .context = context}, 0);
}

static void install(struct driver *self, struct driver_grant *grant, done_fn done, void *context)
{
    operate(self, (struct operation){.grant = grant, .done = done, .context = context}, 1);
}

static void uninstall(struct driver *self, struct driver_grant *grant, done_fn done, void *context)
{
    operate(self, (struct operation){.grant = grant, .done = done, .context = context}, -1);
}

/* As the real drivers do: a grant that was undone on a failing disk may come back as live. */
static void adopt(struct driver *self, struct driver_grant *grant, bool live)
{
    if (live)
        set_installed(CONTAINER_OF(self, struct sim, driver), grant->id, true);
}

/* Only a restore may leave orphans. Any other is the core's fault, and must stay to be found. */
static void sweep(struct driver *self)
{
    struct sim *sim = CONTAINER_OF(self, struct sim, driver);

    for (struct installed *at = sim->installed, *next; sim->was_restored && at; at = next) {
        next = at->next;
        if (!core_find_grant(sim->core, at->id))
            set_installed(sim, at->id, false);
    }
}

struct search_end {
    void (*done)(void *context);
    void *context;
};

static void end_search(struct sim *sim, void *data)
{
    const struct search_end *end = data;
    int64_t stale = core_counters(sim->core)->stale_searches;

    end->done(end->context);
    sim->probes[PROBE_STALE_SEARCH] += core_counters(sim->core)->stale_searches - stale;
}

/* A search reads only its snapshot, so doing it at once and reporting late is as good as a thread.
 */
static void start_search(struct searcher *self, void (*work)(void *), void (*done)(void *),
                         void *context)
{
    struct sim *sim = CONTAINER_OF(self, struct sim, searcher);

    work(context);
    sim_later(sim, sim_fault(sim, 50) ? sim_random(sim, 300) : sim_random(sim, 4), true, end_search,
              &(struct search_end){done, context}, sizeof(struct search_end));
}

static void wait_for_search(struct searcher *self)
{
    (void)self;
}

void fakes_init(struct sim *sim, bool with_driver)
{
    sim->time = (struct timekeeper){steady_ms, wall_us, wake_at, random_bytes};
    sim->store = (struct store){start_commit};
    sim->last_reuse_at = INT32_MIN;
    sim->searcher = (struct searcher){start_search, wait_for_search};
    sim->clock_offset_us = INT64_C(1000000) * 1000000;
    sim->driver = (struct driver){.name = "advisory"};
    if (with_driver)
        sim->driver = (struct driver){.name = "fake",
                                      .prepare = prepare,
                                      .install = install,
                                      .remove = uninstall,
                                      .adopt = adopt,
                                      .agreed = sweep};
}

void fakes_free(struct sim *sim)
{
    charges_free(sim);
    copy_rows(NULL, &sim->rows);
    copy_rows(NULL, &sim->backup);
    for (struct installed *next; sim->installed; sim->installed = next) {
        next = sim->installed->next;
        free(sim->installed);
    }
}
