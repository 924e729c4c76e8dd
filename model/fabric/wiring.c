#include "model/fabric/wiring.h"

#include "model/fabric/array.h"
#include "model/fabric/builder.h"

enum {
    DEFAULT_HOSTS = 32,
    DEFAULT_HOSTS_PER_LEAF = 4,
    /* With more adapters than this, leaves of that size would need spines with too many ports. */
    MAX_ADAPTERS_ON_SMALL_LEAVES = 1 << 16,
    MAX_CABLE_PORTS = BUILDER_MAX_PORT - 1, /* the last port is the aggregation node's */
    MAX_DIMENSIONS = 14,
    MAX_WIRES = BUILDER_MAX_LINKS / 4,
    /* A SuperPOD grows by units of 32 hosts, on switches with 32 ports down and 32 up. */
    UNIT_HOSTS = 32,
    UNIT_RAILS = 8,
    MAX_TWO_LEVEL_UNITS = 8,
    MAX_UNITS = 64,
};

static uint32_t divide_up(uint32_t count, uint32_t size)
{
    return (count + size - 1) / size;
}

static uint32_t or_default(uint32_t value, uint32_t fallback)
{
    return value ? value : fallback;
}

static uint32_t power_of_two_from(uint32_t count)
{
    uint32_t power = 1;

    while (power < count)
        power *= 2;
    return power;
}

/* How many leaves serve one set of hosts. */
static uint32_t leaves_per_block(const struct blueprint *plan)
{
    return plan->rails_share_leaves ? 1 : plan->rails;
}

uint32_t wiring_leaf_of(const struct wiring *wiring, uint32_t host, uint32_t rail)
{
    const struct blueprint *plan = &wiring->plan;

    return host / plan->hosts_per_leaf * leaves_per_block(plan) + rail % leaves_per_block(plan);
}

static int join(struct wiring *wiring, uint32_t lower, uint32_t upper, uint32_t cables,
                struct error *error)
{
    for (uint32_t i = 0; i < cables; i++) {
        if (wiring->wire_count == MAX_WIRES)
            return fail(error, "the fabric would have more than %d cables", MAX_WIRES);
        struct wire *wires = array_make_room(wiring->wires, wiring->wire_count,
                                             &wiring->wire_capacity, sizeof *wires);
        if (!wires)
            return fail_memory(error);
        wiring->wires = wires;
        wires[wiring->wire_count++] = (struct wire){lower, upper};
    }
    return 0;
}

static uint32_t spine_of(const struct wiring *wiring, uint32_t pod, uint32_t position)
{
    return wiring->leaf_count + pod * wiring->plan.spines + position;
}

static int join_leaf_to_pod(struct wiring *wiring, uint32_t leaf, uint32_t pod, struct error *error)
{
    for (uint32_t i = 0; i < wiring->plan.spines; i++)
        if (join(wiring, leaf, spine_of(wiring, pod, i), wiring->plan.parallel, error) < 0)
            return -1;
    return 0;
}

/* The spines that have one position in their pods share a set of cores. */
static int add_cores(struct wiring *wiring, uint32_t parallel, struct error *error)
{
    const struct blueprint *plan = &wiring->plan;
    uint32_t first_core = wiring->leaf_count + wiring->spine_count;

    wiring->core_count = plan->spines * plan->cores;
    for (uint32_t spine = 0; spine < wiring->spine_count; spine++)
        for (uint32_t i = 0; i < plan->cores; i++)
            if (join(wiring, wiring->leaf_count + spine,
                     first_core + spine % plan->spines * plan->cores + i, parallel, error) < 0)
                return -1;
    return 0;
}

/* Puts each leaf under its own pod's spines, and with pods_per_leaf 2 under a neighbour's too. */
static int add_pods(struct wiring *wiring, uint32_t pods_per_leaf, struct error *error)
{
    struct blueprint *plan = &wiring->plan;
    uint32_t block = leaves_per_block(plan);
    uint32_t adapters_per_leaf = plan->hosts_per_leaf * plan->rails / block;
    uint32_t fewest = divide_up(wiring->leaf_count * plan->parallel, MAX_CABLE_PORTS);
    uint32_t usual = plan->hosts_per_leaf > fewest ? plan->hosts_per_leaf : fewest;

    plan->leaves_per_pod = or_default(plan->leaves_per_pod, divide_up(usual, block) * block);
    plan->spines =
        or_default(plan->spines, divide_up(adapters_per_leaf, plan->parallel * pods_per_leaf));
    plan->cores = or_default(plan->cores, plan->leaves_per_pod * pods_per_leaf);
    uint32_t pods = divide_up(wiring->leaf_count, plan->leaves_per_pod);
    wiring->spine_count = pods * plan->spines;
    for (uint32_t leaf = 0; leaf < wiring->leaf_count; leaf++) {
        uint32_t pod = leaf / plan->leaves_per_pod;
        uint32_t neighbour = (leaf / block % 2 ? pod + pods - 1 : pod + 1) % pods;
        if (join_leaf_to_pod(wiring, leaf, pod, error) < 0 ||
            (pods_per_leaf == 2 && join_leaf_to_pod(wiring, leaf, neighbour, error) < 0))
            return -1;
    }
    return 0;
}

static int lay_fat_tree(struct wiring *wiring, struct error *error)
{
    struct blueprint *plan = &wiring->plan;
    bool has_pods = plan->leaves_per_pod || plan->cores;
    bool fits_two = wiring->leaf_count * plan->parallel <= MAX_CABLE_PORTS;

    plan->levels = or_default(plan->levels, fits_two && !has_pods ? 2 : 3);
    if (plan->levels != 2 && plan->levels != 3)
        return fail(error, "a fat tree has 2 or 3 levels, not %u", plan->levels);
    if (plan->levels == 3)
        return add_pods(wiring, 1, error) < 0 ? -1 : add_cores(wiring, plan->parallel, error);
    if (has_pods)
        return fail(error, "a fat tree of two levels has no pods or cores");
    plan->leaves_per_pod = wiring->leaf_count;
    return add_pods(wiring, 1, error);
}

static int lay_quasi_fat_tree(struct wiring *wiring, struct error *error)
{
    return add_pods(wiring, 2, error) < 0 ? -1 : add_cores(wiring, wiring->plan.parallel, error);
}

/* Spines and cores are those of the next size in NVIDIA's table. A large one has pods by rail. */
static int lay_superpod(struct wiring *wiring, struct error *error)
{
    struct blueprint *plan = &wiring->plan;
    uint32_t units = power_of_two_from(divide_up(plan->hosts, UNIT_HOSTS));

    if (units > MAX_UNITS || plan->rails > UNIT_RAILS)
        return fail(error, "a SuperPOD has at most %d hosts and %d rails", MAX_UNITS * UNIT_HOSTS,
                    UNIT_RAILS);
    if (units <= MAX_TWO_LEVEL_UNITS) {
        plan->spines = units * UNIT_RAILS / 2;
        plan->parallel = UNIT_HOSTS / plan->spines;
        return lay_fat_tree(wiring, error);
    }
    plan->spines = units < UNIT_HOSTS ? units : UNIT_HOSTS;
    plan->parallel = UNIT_HOSTS / plan->spines;
    uint32_t pods = units / plan->spines * plan->rails;
    plan->cores = power_of_two_from(divide_up(pods, 2));
    wiring->spine_count = pods * plan->spines;
    for (uint32_t leaf = 0; leaf < wiring->leaf_count; leaf++) {
        uint32_t unit = leaf / plan->rails, rail = leaf % plan->rails;
        if (join_leaf_to_pod(wiring, leaf, unit / plan->spines * plan->rails + rail, error) < 0)
            return -1;
    }
    return add_cores(wiring, UNIT_HOSTS / plan->cores, error);
}

static int lay_dragonfly_plus(struct wiring *wiring, struct error *error)
{
    const struct blueprint *plan = &wiring->plan;

    if (add_pods(wiring, 1, error) < 0)
        return -1;
    for (uint32_t spine = 0; spine < wiring->spine_count; spine++)
        for (uint32_t peer = spine + plan->spines; peer < wiring->spine_count; peer += plan->spines)
            if (join(wiring, wiring->leaf_count + spine, wiring->leaf_count + peer, plan->parallel,
                     error) < 0)
                return -1;
    return 0;
}

static int lay_hypercube(struct wiring *wiring, struct error *error)
{
    const struct blueprint *plan = &wiring->plan;
    uint32_t corners =
        plan->dimensions ? 1U << plan->dimensions : power_of_two_from(wiring->leaf_count);

    if (corners < wiring->leaf_count)
        return fail(error, "the hosts need %u switches, and %u dimensions give %u",
                    wiring->leaf_count, plan->dimensions, corners);
    wiring->leaf_count = corners;
    for (uint32_t corner = 0; corner < corners; corner++)
        for (uint32_t bit = 1; bit < corners; bit *= 2)
            if (!(corner & bit) && join(wiring, corner, corner | bit, plan->parallel, error) < 0)
                return -1;
    return 0;
}

#define ONLY(shape) (1U << SHAPE_##shape)

static int check_numbers(const struct blueprint *plan, struct error *error)
{
    const unsigned all = ~0U, cored = ONLY(FAT_TREE) | ONLY(QUASI_FAT_TREE);
    const struct {
        const char *what;
        uint32_t value, most;
        unsigned shapes;
    } numbers[] = {
        {"hosts", plan->hosts, GENERATE_MAX_ADAPTERS, all},
        {"leaves", plan->leaves, GENERATE_MAX_SWITCHES, all},
        {"rails", plan->rails, GENERATE_MAX_RAILS, all},
        {"hosts per leaf", plan->hosts_per_leaf, MAX_CABLE_PORTS, ~ONLY(SUPERPOD)},
        {"shared leaves", plan->rails_share_leaves, 1, ~ONLY(SUPERPOD)},
        {"parallel cables", plan->parallel, MAX_CABLE_PORTS, ~ONLY(SUPERPOD)},
        {"levels", plan->levels, 3, ONLY(FAT_TREE)},
        {"spines", plan->spines, MAX_CABLE_PORTS, cored | ONLY(DRAGONFLY_PLUS)},
        {"leaves per pod", plan->leaves_per_pod, MAX_CABLE_PORTS, cored | ONLY(DRAGONFLY_PLUS)},
        {"cores", plan->cores, MAX_CABLE_PORTS, cored},
        {"dimensions", plan->dimensions, MAX_DIMENSIONS, ONLY(HYPERCUBE)},
    };

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i].value && !(numbers[i].shapes & 1U << plan->shape))
            return fail(error, "%s cannot be chosen for a %s", numbers[i].what,
                        fabric_shape_word(plan->shape));
        if (numbers[i].value > numbers[i].most)
            return fail(error, "at most %u %s, not %u", numbers[i].most, numbers[i].what,
                        numbers[i].value);
    }
    if (plan->planes > 1 && plan->planes != FABRIC_PLANES)
        return fail(error, "a fabric has 1 plane or %d, not %u", FABRIC_PLANES, plan->planes);
    if (plan->planes > 1 && plan->device_id && plan->device_id != DEVICE_QUANTUM3)
        return fail(error, "only quantum3 switches have planes");
    if (plan->missing_planes && plan->planes <= 1)
        return fail(error, "planes can be missing only from a fabric with %d planes",
                    FABRIC_PLANES);
    return plan->hosts && plan->leaves ? fail(error, "give hosts or leaves, not both") : 0;
}

static void fill_defaults(struct blueprint *plan)
{
    bool is_superpod = plan->shape == SHAPE_SUPERPOD;

    plan->device_id =
        (uint16_t)or_default(plan->device_id, plan->planes > 1 ? DEVICE_QUANTUM3 : DEVICE_QUANTUM2);
    plan->rails = or_default(plan->rails, is_superpod ? UNIT_RAILS : 1);
    bool has_large_leaves = is_superpod || plan->hosts * plan->rails > MAX_ADAPTERS_ON_SMALL_LEAVES;
    plan->hosts_per_leaf =
        or_default(plan->hosts_per_leaf, has_large_leaves ? UNIT_HOSTS : DEFAULT_HOSTS_PER_LEAF);
    plan->parallel = or_default(plan->parallel, 1);
    if (plan->dimensions)
        plan->leaves = or_default(plan->leaves,
                                  or_default((1U << plan->dimensions) / leaves_per_block(plan), 1));
    plan->hosts =
        or_default(plan->hosts, or_default(plan->leaves * plan->hosts_per_leaf, DEFAULT_HOSTS));
}

int wiring_lay_out(struct wiring *wiring, const struct blueprint *blueprint, struct error *error)
{
    static int (*const layers[])(struct wiring *, struct error *) = {
        [SHAPE_FAT_TREE] = lay_fat_tree,
        [SHAPE_SUPERPOD] = lay_superpod,
        [SHAPE_QUASI_FAT_TREE] = lay_quasi_fat_tree,
        [SHAPE_DRAGONFLY_PLUS] = lay_dragonfly_plus,
        [SHAPE_HYPERCUBE] = lay_hypercube,
    };
    struct blueprint *plan = &wiring->plan;

    *wiring = (struct wiring){.plan = *blueprint};
    if (check_numbers(plan, error) < 0)
        return -1;
    fill_defaults(plan);
    if (plan->hosts * plan->rails > GENERATE_MAX_ADAPTERS)
        return fail(error, "at most %d adapters, not %u", GENERATE_MAX_ADAPTERS,
                    plan->hosts * plan->rails);
    wiring->leaf_count = divide_up(plan->hosts, plan->hosts_per_leaf) * leaves_per_block(plan);
    if (layers[plan->shape](wiring, error) < 0)
        return -1;
    if (wiring->leaf_count + wiring->spine_count + wiring->core_count > GENERATE_MAX_SWITCHES)
        return fail(error, "the fabric would have more than %d switches", GENERATE_MAX_SWITCHES);
    return 0;
}
