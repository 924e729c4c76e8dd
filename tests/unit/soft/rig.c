#include "tests/unit/soft/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "tests/unit/unit.h"

enum {
    SWITCHES = 3, /* two leaves, in one loop each, and a spine in the first */
    FIRST_PORT_GUID = 0x100,
};

/* By rail and host: the switch that it is cabled to. Switch 3 is the root. */
static const unsigned leaves[RIG_RAILS][RIG_HOSTS] = {{1, 1, 2, 2}, {1, 2, 1, 2}, {2, 1, 1, 3}};

struct an rig_nodes[2];
static struct an_settings rig_settings[2];
static char addresses[2][32];
static pthread_t loops[2];
static struct event *stops[2];
static int stop_pipe[2] = {-1, -1};

static json_object *neighbour(uint64_t guid, bool is_switch)
{
    json_object *json = json_object_new_object();

    json_put_guid(json, "guid", guid);
    json_put_int(json, "port", 0);
    json_put_bool(json, "switch", is_switch);
    return json;
}

static void configure(const char *grant, unsigned rail, unsigned node)
{
    json_object *set = json_object_new_object(), *children = json_object_new_array();
    char name[FRAME_TREE_NAME_SIZE];
    struct error error;

    tree_name(name, grant, 0, rail);
    json_put_text(set, "tree", name);
    json_put_text(set, "key", *grant == 'a' ? "key-a" : "key-b");
    json_put_guid(set, "node", node);
    json_put_int(set, "id", rail + (*grant == 'a' ? 0 : RIG_RAILS));
    json_put_bool(set, "streams", *grant == 'a');
    json_put_int(set, "share", 1);
    json_put_int(set, "node_ids", 63);
    json_put_int(set, "node_streams", 63);
    for (unsigned host = 0; host < RIG_HOSTS; host++)
        if (leaves[rail][host] == node)
            json_push(children, neighbour(FIRST_PORT_GUID + host, false));
    for (unsigned leaf = 1; node == SWITCHES && leaf < SWITCHES; leaf++)
        json_push(children, neighbour(leaf, true));
    json_put(set, "children", children);
    if (node != SWITCHES) {
        json_object *parent = neighbour(SWITCHES, true);
        json_put_text(parent, "address", node == 2 ? addresses[0] : NULL);
        json_put(set, "parent", parent);
    }
    if (part_set(&rig_nodes[node == 2], set, &error) < 0)
        fail_msg("%s", error.text);
    json_object_put(set);
}

static void *loop(void *an)
{
    an_run(an);
    return NULL;
}

static void stop_loop(evutil_socket_t fd, short events, void *base)
{
    (void)fd;
    (void)events;
    event_base_loopbreak(base);
}

static void open_nodes(unsigned index)
{
    struct event_base *base = event_base_new();
    struct error error;

    rig_settings[index] =
        (struct an_settings){.address = addresses[index], .max_groups_per_tree = 8};
    for (unsigned tries = 0;; tries++) {
        snprintf(addresses[index], sizeof addresses[index], "127.0.0.1:%u",
                 20000 + (unsigned)(mix_bits((uint64_t)getpid() << 8 | tries) % 10000));
        rig_nodes[index] = (struct an){0};
        if (an_open(&rig_nodes[index], &rig_settings[index], base, &error) == 0)
            break;
        an_close(&rig_nodes[index]);
        if (tries == 50)
            fail_msg("%s", error.text);
    }
    stops[index] = event_new(base, stop_pipe[0], EV_READ, stop_loop, base);
    event_add(stops[index], NULL);
}

int rig_start(void **state)
{
    (void)state;
    log_open(&(struct log_options){.level = LEVEL_OFF}, NULL);
    assert_int_equal(pipe(stop_pipe), 0);
    open_nodes(0);
    open_nodes(1);
    for (unsigned rail = 0; rail < RIG_RAILS; rail++) {
        for (unsigned node = 1; node <= SWITCHES; node++) {
            configure("a", rail, node);
            configure("b", rail, node);
        }
    }
    for (unsigned i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&loops[i], NULL, loop, &rig_nodes[i]), 0);
    return 0;
}

void rig_stop(void)
{
    if (stop_pipe[1] < 0)
        return;
    close(stop_pipe[1]);
    stop_pipe[1] = -1;
    for (unsigned i = 0; i < 2; i++)
        pthread_join(loops[i], NULL);
}

int rig_free(void **state)
{
    (void)state;
    rig_stop();
    for (unsigned i = 0; i < 2; i++) {
        an_close(&rig_nodes[i]);
        event_free(stops[i]);
        event_base_free(rig_nodes[i].base);
    }
    close(stop_pipe[0]);
    return 0;
}

/* What sharp_grant_open would have learnt from sharp_am. */
static void describe_grant(const struct rank *rank, struct sharp_grant *grant)
{
    static const char *const hcas[] = {"mlx5_0:1", "mlx5_1:1", "mlx5_2:1"};
    json_object *trees = json_object_new_array();

    snprintf(grant->source.key, sizeof grant->source.key, "%s", rank->key);
    snprintf(grant->source.host, sizeof grant->source.host, "%d-%u", (int)getpid(), rank->host);
    grant->source.timeout_ms = rank->reach_ms;
    grant->info = (struct sharp_grant_info){.id = rank->grant,
                                            .driver = "soft",
                                            .host = grant->source.host,
                                            .type = *rank->grant == 'a' ? SHARP_TREE_STREAMING
                                                                        : SHARP_TREE_LOW_LATENCY,
                                            .rail_count = RIG_RAILS,
                                            .tree_count = RIG_RAILS};
    for (unsigned rail = 0; rail < RIG_RAILS; rail++) {
        unsigned leaf = leaves[rail][rank->host % RIG_HOSTS];
        json_object *tree = json_object_new_object();
        grant->trees[rail] = (struct sharp_tree_info){
            .rail = rail, .hca = hcas[rail], .port_guid = FIRST_PORT_GUID + rank->host};
        json_put_guid(tree, "switch", leaf);
        json_put_text(tree, "node_address", addresses[leaf == 2]);
        json_push(trees, tree);
    }
    grant->reply = json_object_new_object();
    json_put(grant->reply, "trees", trees);
}

static void *run_rank(void *argument)
{
    struct rank *rank = argument;
    struct sharp_tree_info trees[RIG_RAILS];
    struct sharp_grant grant = {.trees = trees};

    describe_grant(rank, &grant);
    rank->status = sharp_group_join(&grant, &rank->options, &rank->group, &rank->error);
    json_object_put(grant.reply);
    rank->passed = rank->status == SHARP_OK && (!rank->work || rank->work(rank));
    sharp_group_leave(rank->group);
    return NULL;
}

void ranks_init(struct rank *ranks, unsigned count, bool (*work)(struct rank *rank))
{
    for (unsigned i = 0; i < count; i++)
        ranks[i] = (struct rank){
            .index = i,
            .count = count,
            .host = i % RIG_HOSTS,
            .grant = "a",
            .key = "key-a",
            .options = {sizeof ranks->options, i, count, "test", NULL, 60000},
            .reach_ms = 60000,
            .work = work,
        };
}

void ranks_run(struct rank *ranks, unsigned count)
{
    pthread_t threads[RIG_MAX_RANKS];

    for (unsigned i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_rank, &ranks[i]), 0);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

void assert_all_passed(const struct rank *ranks, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (!ranks[i].passed)
            fail_msg("rank %u of %u: status %d: %s", i, count, ranks[i].status,
                     ranks[i].error.message);
}
