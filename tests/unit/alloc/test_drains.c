/* Drains on random fabrics, against the same fabrics without the drained cables. */
#include <stdio.h>

#include "common/buffer.h"
#include "common/hostlist.h"
#include "model/alloc/drain.h"
#include "tests/unit/alloc/world.h"

#define HOSTS "n1@A n2@B n3@A n4@B n5@C n6@C A-D B-E C-F "

enum {
    SWITCHES = 6,
    CABLES = 10,
};

static void add_drain(json_object *drains, const struct fabric *fabric, const char *text)
{
    struct place places[PLACE_MAX_MATCHES];
    json_object *entry = json_object_new_object();

    assert_int_equal(fabric_find_places(fabric, text, places, NULL), 1);
    drain_put_json(entry, &(struct drain){.place = places[0], .reason = "work"});
    json_push(drains, entry);
}

static void assert_avoids(const struct world *world, const struct holding *holding,
                          json_object *drains)
{
    for (size_t i = 0; holding && i < json_length(drains); i++) {
        struct drain drain;
        assert_int_equal(drain_from_json(json_object_array_get_idx(drains, i), &drain, NULL), 0);
        assert_false(placement_uses(holding_placement(holding), world->fabric, &drain.place));
    }
}

static void compare(struct world *drained, struct world *lacking, struct world *whole,
                    json_object *drains, struct shape shape)
{
    struct strlist hosts = {0};
    struct alloc_request request = {.hosts = &hosts, .shape = shape};
    struct proposal proposal;

    assert_int_equal(hostlist_expand("n[1-6]", &hosts, NULL), 0);
    bool fits = world_try(lacking, lacking->allocator, &request);
    assert_int_equal(world_try(drained, drained->allocator, &request), fits);
    if (!fits && world_try(whole, whole->allocator, &request))
        assert_contains(drained->refusal.tenant_message, "is drained (work)");
    allocator_propose(drained->snapshot, &request, &proposal);
    assert_int_equal(proposal.holding != NULL, fits);
    assert_avoids(drained, proposal.holding, drains);
    proposal_free(&proposal);
    strlist_free(&hosts);
}

static void run_round(uint64_t *state)
{
    unsigned ports[SWITCHES] = {3, 3, 3, 1, 1, 1};
    struct buffer all = {0}, some = {0};
    struct strlist places = {0};
    char text[32];

    buffer_printf(&all, HOSTS);
    buffer_printf(&some, HOSTS);
    for (unsigned i = 0; i < CABLES; i++) {
        unsigned from = test_random(state, 0, SWITCHES - 1);
        unsigned to = (from + test_random(state, 1, SWITCHES - 1)) % SWITCHES;
        ports[to]++;
        snprintf(text, sizeof text, "%c:%u", 'A' + from, ++ports[from]);
        if (test_random(state, 0, 3) == 0) {
            assert_int_equal(strlist_add(&places, text), 0);
            buffer_printf(&some, "!");
        }
        buffer_printf(&all, "%c-%c ", 'A' + from, 'A' + to);
        buffer_printf(&some, "%c-%c ", 'A' + from, 'A' + to);
    }
    if (test_random(state, 0, 1)) {
        assert_int_equal(strlist_add(&places, "F"), 0);
        buffer_printf(&some, "F=0");
    }

    struct world *drained = world_sketch(buffer_text(&all), "");
    struct world *whole = world_sketch(buffer_text(&all), "");
    struct world *lacking = world_sketch(buffer_text(&some), "");
    json_object *drains = json_object_new_array();
    for (size_t i = 0; i < places.count; i++)
        add_drain(drains, drained->fabric, places.items[i]);

    /* The end of a job that was there first must not open a drained cable. */
    struct holding *earlier = world_ask(drained, "1", "n[1-6]", "sat");
    assert_int_equal(allocator_set_drains(drained->allocator, drains, NULL), 0);
    if (earlier)
        world_release(drained, earlier);
    drained->snapshot = allocator_snapshot(drained->allocator);
    assert_int_equal(snapshot_refresh(drained->snapshot), 0);
    for (enum tree_type type = TREE_SAT; type <= TREE_LLT; type++)
        for (unsigned groups = 1; groups <= 3; groups++)
            compare(drained, lacking, whole, drains,
                    (struct shape){.type = type, .groups = groups});
    assert_true(allocator_is_empty(drained->allocator));

    json_object_put(drains);
    world_free(drained);
    world_free(whole);
    world_free(lacking);
    strlist_free(&places);
    buffer_free(&all);
    buffer_free(&some);
}

TEST(a_drained_part_is_as_good_as_gone_to_a_new_tree)
{
    uint64_t seed = test_seed(1);

    for (unsigned round = test_rounds(1000); round > 0; round--)
        run_round(&seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_drained_part_is_as_good_as_gone_to_a_new_tree),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
