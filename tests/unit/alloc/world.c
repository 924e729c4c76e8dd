#include "tests/unit/alloc/world.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/hostlist.h"
#include "common/number.h"
#include "model/fabric/builder.h"

#define must(result, error)                                                                        \
    do {                                                                                           \
        if (!(result))                                                                             \
            fail_msg("%s", (error).text);                                                          \
    } while (0)

const char *const world_modes[4] = {
    "dynamic_tree_algorithm=0",
    "dynamic_tree_algorithm=1",
    "dynamic_tree_algorithm=0 dynamic_tree_allocation=FALSE",
    "dynamic_tree_algorithm=1 dynamic_tree_allocation=FALSE",
};

void world_set(struct world *world, const char *settings)
{
    struct strlist items = {0};
    struct error error;

    assert_int_equal(strlist_split(&items, settings, " "), 0);
    for (size_t i = 0; i < items.count; i++)
        must(settings_assign(&world->settings, items.items[i], &error) == 0, error);
    strlist_free(&items);
}

static struct world *world_new(const char *settings)
{
    struct world *world = calloc(1, sizeof *world);
    struct error error = {"out of memory"};

    must(world && settings_init(&world->settings, &error) == 0, error);
    world_set(world, settings);
    return world;
}

static struct world *world_start(struct world *world)
{
    struct error error;

    must(world->allocator = allocator_create(world->fabric, &world->settings, &error), error);
    checker_init(&world->checker, world->fabric, &world->settings);
    return world;
}

static int compare_adapter_names(const void *left, const void *right, void *context)
{
    const struct fabric_adapter *adapters = context;

    return strverscmp(adapters[*(const uint32_t *)left].name,
                      adapters[*(const uint32_t *)right].name);
}

/* The oracle expects every host to have every rail, also on a leaf that cannot aggregate. */
static void keep_all_rails(struct fabric *fabric)
{
    for (uint32_t i = 0; i < fabric->host_count; i++) {
        struct fabric_host *host = &fabric->hosts[i];
        while (host->rail_count < host->adapter_count &&
               fabric->adapters[host->rails[host->rail_count]].lacks_aggregation)
            host->rail_count++;
        if (host->usual_rails < host->rail_count)
            host->usual_rails = host->rail_count;
        qsort_r(host->rails, host->rail_count, sizeof *host->rails, compare_adapter_names,
                fabric->adapters);
    }
}

struct world *world_generate(struct blueprint blueprint, const char *settings)
{
    struct world *world = world_new(settings);
    struct error error;

    must(world->fabric = fabric_generate(&blueprint, &world->settings, &error), error);
    keep_all_rails(world->fabric);
    return world_start(world);
}

struct world *world_load(const char *settings)
{
    struct world *world = world_new(settings);
    struct error error;

    must(world->fabric = fabric_load(&world->settings, &error), error);
    return world_start(world);
}

struct sketch {
    struct builder builder;
    uint8_t ports[26];
    uint16_t devices[26];
    uint64_t adapters;
};

uint64_t sketch_switch(char letter)
{
    return 0x1000 + (uint64_t)letter;
}

static struct link_end next_port(struct sketch *sketch, char letter)
{
    return (struct link_end){.node_guid = sketch_switch(letter),
                             .port = ++sketch->ports[letter - 'A']};
}

static void add_adapter(struct sketch *sketch, struct node node, uint8_t port, struct link_end far)
{
    struct link link = {.near = {node.guid, node.guid + port, NODE_ADAPTER, port, false},
                        .far = far};
    struct error error;

    node.kind = NODE_ADAPTER;
    must(builder_add_node(&sketch->builder, &node, &error) == 0 &&
             builder_add_cable(&sketch->builder, &link, &error) == 0,
         error);
}

static void sketch_item(struct sketch *sketch, char *item)
{
    bool absent = *item == '!';
    char description[64], *at = strchr(item += absent, '@');
    struct error error;

    if (at) {
        struct node node = {.guid = 0x100000 + 0x10 * ++sketch->adapters,
                            .description = description};
        struct link_end far = next_port(sketch, at[1]);
        const char *name = strsep(&item, "@");
        const char *port = strchr(name, ':'), *slash = strchr(name, '/');
        snprintf(description, sizeof description, "%.*s %.*s", (int)strcspn(name, "/"), name,
                 slash ? (int)strcspn(slash + 1, ":") : 6, slash ? slash + 1 : "mlx5_0");
        if (!absent)
            add_adapter(sketch, node, port ? (uint8_t)(port[1] - '0') : 1, far);
    } else if (item[1] == '=') {
        sketch->devices[item[0] - 'A'] = (uint16_t)strtoul(item + 2, NULL, 0);
    } else {
        struct link link = {.near = next_port(sketch, item[0]), .far = next_port(sketch, item[2])};
        must(absent || builder_add_cable(&sketch->builder, &link, &error) == 0, error);
    }
}

static void sketch_node(struct sketch *sketch, char letter)
{
    char name[] = {letter, '\0'}, description[] = AGGREGATION_NODE_DESCRIPTION;
    uint16_t device = sketch->devices[letter - 'A'];
    struct node node = {.guid = sketch_switch(letter), .device_id = device, .description = name};
    struct node aggregation_node = {
        .guid = node.guid << 12, .device_id = DEVICE_AGGREGATION_NODE, .description = description};
    struct error error;

    must(builder_add_node(&sketch->builder, &node, &error) == 0, error);
    if (device)
        add_adapter(sketch, aggregation_node, 1, next_port(sketch, letter));
}

struct world *world_sketch(const char *text, const char *settings)
{
    struct sketch sketch = {.builder.source = "sketch"};
    struct world *world = world_new(settings);
    struct strlist items = {0};
    struct error error;

    for (size_t i = 0; i < COUNT_OF(sketch.devices); i++)
        sketch.devices[i] = DEVICE_QUANTUM2;
    assert_int_equal(strlist_split(&items, text, " "), 0);
    for (size_t i = 0; i < items.count; i++)
        sketch_item(&sketch, items.items[i]);
    for (size_t i = 0; i < COUNT_OF(sketch.ports); i++)
        if (sketch.ports[i])
            sketch_node(&sketch, (char)('A' + i));
    must(world->fabric = builder_finish(&sketch.builder, &world->settings, &error), error);
    builder_free(&sketch.builder);
    strlist_free(&items);
    return world_start(world);
}

void world_free(struct world *world)
{
    refusal_free(&world->refusal);
    checker_free(&world->checker);
    json_object_put(world->accounts);
    allocator_free(world->snapshot);
    allocator_free(world->allocator);
    fabric_free(world->fabric);
    settings_free(&world->settings);
    free(world);
}

struct policy world_policy(struct world *world, struct allocator *allocator)
{
    return (struct policy){.settings = &world->settings,
                           .fabric = world->fabric,
                           .allocator = allocator,
                           .accounts = world->accounts};
}

bool world_try(struct world *world, struct allocator *allocator,
               const struct alloc_request *request)
{
    struct policy policy = world_policy(world, allocator);
    struct holding *holding = policy_try(&policy, request, &world->refusal);

    holding_free(holding);
    return holding != NULL;
}

struct holding *world_reserve(struct world *world, const struct alloc_request *request)
{
    struct policy policy = world_policy(world, world->allocator);
    struct holding *holding = policy_reserve(&policy, request, &world->refusal);

    if (holding) {
        checker_match_request(&world->checker, holding_placement(holding), request);
        checker_add(&world->checker, holding_placement(holding), true);
    }
    return holding;
}

struct holding *world_ask(struct world *world, const char *job, const char *hosts,
                          const char *words)
{
    const char *slash = strchr(job, '/');
    struct strlist names = {0};
    struct words parsed;
    struct error error;
    char tenant[32];

    snprintf(tenant, sizeof tenant, "%.*s", slash ? (int)(slash - job) : 1, slash ? job : "a");
    must(hostlist_expand(hosts, &names, &error) == 0 && words_parse(words, &parsed, &error) == 0,
         error);
    struct alloc_request request = {
        .holder = {.job = slash ? slash + 1 : job, .tenant = tenant, .account = tenant},
        .shape = parsed.shape,
        .hosts = &names};
    struct holding *holding = world_reserve(world, &request);
    strlist_free(&names);
    return holding;
}

struct holding *world_grant(struct world *world, const char *job, const char *hosts,
                            const char *words)
{
    struct holding *holding = world_ask(world, job, hosts, words);

    if (!holding)
        fail_msg("job %s on %s was refused: %s", job, hosts, world->refusal.message);
    return holding;
}

const char *world_refuse(struct world *world, const char *job, const char *hosts, const char *words,
                         enum reason reason)
{
    if (world_ask(world, job, hosts, words))
        fail_msg("job %s on %s was granted", job, hosts);
    if (world->refusal.reason != reason)
        fail_msg("job %s: expected %s, got %s: %s", job, reason_word(reason),
                 reason_word(world->refusal.reason), world->refusal.message);
    return world->refusal.message;
}

void world_release(struct world *world, struct holding *holding)
{
    checker_remove(&world->checker, holding_placement(holding));
    allocator_release(world->allocator, holding);
}

bool world_drop_host(struct world *world, struct holding *holding, const char *host)
{
    checker_remove(&world->checker, holding_placement(holding));
    bool dropped = allocator_drop_hosts(world->allocator, holding,
                                        &(struct strlist){(char **)&host, 1, 1}) > 0;
    checker_add(&world->checker, holding_placement(holding), false);
    return dropped;
}

struct placement placement_by_way_of_text(const struct placement *placement)
{
    json_object *written = placement_to_json(placement);
    const char *text = json_text(written);
    struct placement copy;
    struct error error;
    json_object *read = json_parse_object(text, strlen(text), &error);

    must(read && placement_from_json(read, &copy, &error) == 0, error);
    json_object_put(written);
    json_object_put(read);
    return copy;
}

bool trees_equal(const struct tree *a, const struct tree *b)
{
    bool equal = a->id == b->id && a->rail == b->rail && a->group == b->group &&
                 a->root == b->root && a->member_count == b->member_count &&
                 a->link_count == b->link_count;

    for (uint32_t i = 0; equal && i < a->member_count; i++)
        equal = a->members[i].guid == b->members[i].guid &&
                a->members[i].switch_guid == b->members[i].switch_guid &&
                a->members[i].host == b->members[i].host &&
                !strcmp(a->members[i].hca, b->members[i].hca);
    for (uint32_t i = 0; equal && i < a->link_count; i++)
        equal = a->links[i].child == b->links[i].child &&
                a->links[i].parent == b->links[i].parent &&
                a->links[i].child_port == b->links[i].child_port &&
                a->links[i].parent_port == b->links[i].parent_port;
    return equal;
}

static int64_t from_environment(const char *name, int64_t fallback)
{
    const char *text = getenv(name);

    if (text && !number_parse(text, 0, INT64_MAX, &fallback))
        fail_msg("%s must be a number", name);
    return fallback;
}

uint64_t test_seed(uint64_t fallback)
{
    int64_t seed = from_environment("SHARP_TEST_SEED", (int64_t)fallback);

    print_message("SHARP_TEST_SEED=%" PRId64 "\n", seed);
    return (uint64_t)seed;
}

unsigned test_rounds(unsigned fallback)
{
    return (unsigned)from_environment("SHARP_TEST_ROUNDS", fallback);
}

unsigned test_random(uint64_t *state, unsigned low, unsigned high)
{
    *state = *state * UINT64_C(0xd1342543de82ef95) + 1;
    return low + (unsigned)(*state >> 33) % (high - low + 1);
}

void test_pick_hosts(uint64_t *state, const struct fabric *fabric, unsigned count,
                     struct strlist *hosts)
{
    while (hosts->count < count) {
        const char *name = fabric->hosts[test_random(state, 0, fabric->host_count - 1)].name;
        if (!strlist_contains(hosts, name))
            assert_int_equal(strlist_add(hosts, name), 0);
    }
}
