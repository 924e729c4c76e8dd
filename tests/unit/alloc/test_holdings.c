/* What becomes of a grant: stored, restored, repaired, and shrunk. */
#include <stdio.h>

#include "tests/unit/alloc/world.h"

#define RAIL_A "n1/a@A n2/a@B "
#define RAIL_B "n1/b@C n2/b@D C-D "

struct move {
    struct world *before, *after;
    const struct placement *old, *new;
    unsigned missing;
    struct repair repair;
};

/* Grants n1 and n2 their trees on one fabric, and restores and repairs them on another. */
static struct move move_job(const char *before, const char *after)
{
    struct move move = {.before = world_sketch(before, ""), .after = world_sketch(after, "")};

    move.old = holding_placement(world_grant(move.before, "1", "n[1-2]", "sat"));
    struct placement stored = placement_by_way_of_text(move.old);
    struct holding *holding = allocator_restore(
        move.after->allocator, &(struct holder){.job = "1", .tenant = "a"}, &stored, &move.missing);
    assert_int_equal(allocator_repair(move.after->allocator, holding, &move.repair), 0);
    move.new = holding_placement(holding);
    checker_add(&move.after->checker, move.new, true);
    return move;
}

static void end_move(struct move *move, unsigned rebuilt, unsigned lost)
{
    assert_int_equal(move->repair.rebuilt, rebuilt);
    assert_int_equal(move->repair.lost, lost);
    assert_int_equal(move->missing > 0, rebuilt + lost > 0);
    assert_int_equal(move->new->tree_count, 2 - lost);
    assert_true(trees_equal(&move->old->trees[1], &move->new->trees[1 - lost]));
    world_free(move->before);
    world_free(move->after);
}

TEST(a_tree_is_rebuilt_around_what_is_gone)
{
    static const char *const changes[] = {
        RAIL_A RAIL_B "!A-S B-S A-T B-T",
        RAIL_A RAIL_B "A-S B-S A-T B-T S=0",
        RAIL_A RAIL_B "A-T B-T",
        "n1/a@T n2/a@B " RAIL_B "A-S B-S A-T B-T",
        RAIL_A RAIL_B "A-S B-S A-T B-T S=0xcf08",
    };

    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct move move = move_job(RAIL_A RAIL_B "A-S B-S A-T B-T", changes[i]);
        assert_int_equal(move.old->trees[0].root, sketch_switch('S'));
        assert_int_not_equal(move.new->trees[0].root, sketch_switch('S'));
        end_move(&move, 1, 0);
    }
}

TEST(a_rail_that_cannot_be_rebuilt_is_lost_and_the_others_stay)
{
    static const char *const changes[] = {
        RAIL_A RAIL_B "!A-S B-S",
        RAIL_A RAIL_B "A-S B-S A=0",
        "n1/a@A !n2/a@B " RAIL_B "A-S B-S",
    };

    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct move move = move_job(RAIL_A RAIL_B "A-S B-S", changes[i]);
        assert_int_equal(move.new->trees[0].rail, 1);
        world_set(move.after, "app_resources_default_limit=1");
        assert_contains(world_refuse(move.after, "2", "n[1-2]", "", REASON_TENANT_LIMIT),
                        "a holds 1 tree (limit 1)");
        end_move(&move, 0, 1);
    }
}

TEST(an_intact_tree_stays_even_if_a_lower_one_has_appeared)
{
    struct move move = move_job(RAIL_A RAIL_B "A-S B-S", RAIL_A RAIL_B "A-S B-S A-B");

    assert_true(trees_equal(&move.old->trees[0], &move.new->trees[0]));
    end_move(&move, 0, 0);
}

TEST(a_rebuilt_tree_keeps_its_id)
{
    const char *hosts = "n1@A n2@B n3@A n4@A ";
    char sketch[64];

    snprintf(sketch, sizeof sketch, "%s A-B A-B", hosts);
    struct world *before = world_sketch(sketch, "");
    snprintf(sketch, sizeof sketch, "%s !A-B A-B", hosts);
    struct world *after = world_sketch(sketch, "");
    world_grant(before, "1", "n[3-4]", "");
    struct placement stored =
        placement_by_way_of_text(holding_placement(world_grant(before, "2", "n1,n2", "")));
    struct holding *holding = allocator_restore(
        after->allocator, &(struct holder){.job = "2", .tenant = "a"}, &stored, NULL);
    struct repair repair;
    assert_int_equal(allocator_repair(after->allocator, holding, &repair), 0);
    assert_int_equal(repair.rebuilt, 1);
    assert_int_equal(holding_placement(holding)->trees[0].id, 1);
    world_free(before);
    world_free(after);
}

TEST(overlapping_grants_are_restored_past_every_limit_and_released_one_by_one)
{
    struct world *world = world_sketch("n1@A n2@B n3@A n4@B A-B", "tenant_max_jobs=1");
    struct holding *first = world_grant(world, "1", "n[1-2]", "sat");
    struct placement stored = placement_by_way_of_text(holding_placement(first));
    unsigned missing;
    struct holding *twin = allocator_restore(
        world->allocator, &(struct holder){.job = "2", .tenant = "a"}, &stored, &missing);

    assert_int_equal(missing, 0);
    world_release(world, first);
    checker_add(&world->checker, holding_placement(twin), false);
    assert_contains(world_refuse(world, "b/3", "n[3-4]", "sat", REASON_NO_LINKS), "job 2");
    world_release(world, world_grant(world, "b/3", "n[3-4]", "llt"));
    world_release(world, twin);
    assert_true(allocator_is_empty(world->allocator));
    world_free(world);
}

TEST(a_dropped_host_frees_its_branch_and_the_last_but_one_frees_the_tree)
{
    struct world *world = world_sketch("n1@A n2@A n3@B n4@C n5@C n6@A A-S B-S C-S", "");
    struct holding *holding = world_grant(world, "1", "n[1-4]", "sat");
    const struct placement *placement = holding_placement(holding);

    assert_false(world_drop_host(world, holding, "n5"));
    assert_true(world_drop_host(world, holding, "N3.example.org"));
    assert_int_equal(placement->trees[0].link_count, 2);
    assert_true(world_drop_host(world, holding, "n4"));
    assert_int_equal(placement->trees[0].root, sketch_switch('A'));
    world_grant(world, "2", "n[3-6]", "sat");
    assert_true(world_drop_host(world, holding, "n1"));
    assert_int_equal(placement->tree_count, 0);
    assert_string_equal(placement->hosts.items[0], "n2");
    world_free(world);
}

TEST(a_dry_run_shows_the_grant_and_books_nothing)
{
    struct world *world = world_generate((struct blueprint){0}, "");
    uint64_t guids[] = {world->fabric->adapters[0].guid, world->fabric->adapters[9].guid};
    struct alloc_request request = {
        .holder = {.job = "1", .tenant = "a"}, .guids = guids, .guid_count = 2};
    struct proposal foreseen;

    allocator_propose(world->allocator, &request, &foreseen);
    assert_true(allocator_is_empty(world->allocator));
    struct placement stored =
        placement_by_way_of_text(holding_placement(world_reserve(world, &request)));
    assert_true(trees_equal(holding_placement(foreseen.holding)->trees, stored.trees));
    assert_int_equal(stored.trees[0].members[1].host, PLACEMENT_NO_HOST);
    assert_null(allocator_book(world->allocator, &foreseen)); /* it has gone stale */
    proposal_free(&foreseen);
    placement_free(&stored);
    world_free(world);
}

/* The state file's form, which later versions must go on reading. */
static const char stored_form[] =
    "{'type':'sat','hosts':['n1','n2'],'rails':1,'groups':1,'host_rails':2,'trees':[{"
    "'id':7,'rail':0,'group':0,'root':'0x000000000000000a','members':["
    "'0x0000000000000001 0x000000000000000a 0 mlx5_0:1',"
    "'0x0000000000000002 0x000000000000000b 1 an odd name:1'],"
    "'links':['0x000000000000000b 3 0x000000000000000a 4']}]}";

static json_object *stored_with(const char *old, const char *new)
{
    const char *at = strstr(stored_form, old);
    char text[sizeof stored_form + 64];

    snprintf(text, sizeof text, "%.*s%s%s", (int)(at - stored_form), stored_form, new,
             at + strlen(old));
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json_parse_object(text, strlen(text), NULL);
}

TEST(the_stored_form_is_read_and_written_unchanged)
{
    json_object *json = stored_with("", "");
    struct placement placement;

    assert_int_equal(placement_from_json(json, &placement, NULL), 0);
    json_object *written = placement_to_json(&placement);
    assert_string_equal(json_text(written), json_text(json));
    json_object_put(written);
    json_object_put(json);
    placement_free(&placement);
}

TEST(a_damaged_stored_form_is_refused_with_the_cause)
{
    static const char *const damage[][3] = {
        {"'sat'", "'any'", "\"type\" must be sat or llt"},
        {"'id':7", "'id':1024", "tree 0: \"id\" must be a whole number from 0 to 1023"},
        {"b 1 an", "b 2 an", "a member's host is not one of"},
        {"b 1 an", "b -1 an", "a member's host is not one of"},
        {" 0 mlx5_0:1", " 0", "a member must be"},
        {"mlx5_0:1", "a name that is far longer than that of any adapter could be",
         "a member must be"},
        {"'rail':0", "'rail':1", "\"rail\" must be"},
        {"b 3 ", "b ", "a link must be"},
        {"b 3 ", "b 256 ", "a link must be"},
        {"'root':'0x0", "'root':'0xz", "\"root\" is no GUID"},
        {"3 0x000000000000000a", "3 0xb", "do not form a tree"},
        {"0x000000000000000b 1", "0xc 1", "do not form a tree"},
        {"'n2'", "2", "\"hosts\" must hold names"},
    };

    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        json_object *json = stored_with(damage[i][0], damage[i][1]);
        struct placement placement;
        struct error error;
        assert_int_equal(placement_from_json(json, &placement, &error), -1);
        assert_contains(error.text, damage[i][2]);
        assert_null(placement.trees);
        json_object_put(json);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_is_rebuilt_around_what_is_gone),
        cmocka_unit_test(a_rail_that_cannot_be_rebuilt_is_lost_and_the_others_stay),
        cmocka_unit_test(an_intact_tree_stays_even_if_a_lower_one_has_appeared),
        cmocka_unit_test(a_rebuilt_tree_keeps_its_id),
        cmocka_unit_test(overlapping_grants_are_restored_past_every_limit_and_released_one_by_one),
        cmocka_unit_test(a_dropped_host_frees_its_branch_and_the_last_but_one_frees_the_tree),
        cmocka_unit_test(a_dry_run_shows_the_grant_and_books_nothing),
        cmocka_unit_test(the_stored_form_is_read_and_written_unchanged),
        cmocka_unit_test(a_damaged_stored_form_is_refused_with_the_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
