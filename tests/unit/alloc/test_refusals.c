/* Limits, and what a refusal says. */
#include "tests/unit/alloc/world.h"

static const struct blueprint two_rails = {.rails = 2};

TEST(every_limit_holds_in_every_mode_and_algorithm)
{
    for (size_t mode = 0; mode < COUNT_OF(world_modes); mode++) {
        struct world *world = world_generate(two_rails, world_modes[mode]);
        world_set(world, "tenant_max_jobs=1 tenant_max_jobs.b=0 app_resources_default_limit.b=3");
        world_grant(world, "a/1", "n1,n5", "");
        assert_string_equal(world_refuse(world, "a/2", "n2,n6", "", REASON_TENANT_LIMIT),
                            "a holds 1 job (limit 1)");
        world_refuse(world, "A/2", "n2,n6", "llt", REASON_TENANT_LIMIT);
        assert_string_equal(world_refuse(world, "c/2", "n1,n6", "", REASON_HCA_LIMIT),
                            "n1 mlx5_0 serves job 1 (limit 1)");
        world_grant(world, "b/3", "n2,n6", "");
        /* One rail would fit, but would be slower than two without SHARP. */
        assert_string_equal(world_refuse(world, "b/4", "n3,n7", "", REASON_TENANT_LIMIT),
                            "b holds 2 trees (limit 3), and this job needs 2");
        assert_true(world->refusal.contended);
        world_free(world);
    }
}

TEST(the_first_reason_that_applies_is_given)
{
    struct world *world = world_sketch("n1@A n2@A n3@A n4@B n5@C n6@A n7@D n8@D A=0xd2f0 B=0 A-B",
                                       "tenant_max_jobs.a=1");

    world_grant(world, "a/1", "n[1-2]", "sat");
    world_refuse(world, "a/2", "n1,n4,x", "groups=2,rails=2", REASON_BAD_REQUEST);
    world_refuse(world, "a/2", "n1,n4,x", "rails=2", REASON_UNKNOWN_HOST);
    world_refuse(world, "a/2", "n1,n4", "rails=2", REASON_TOO_FEW_HCAS);
    world_refuse(world, "a/2", "n1,n4", "", REASON_TENANT_LIMIT);
    world_refuse(world, "b/2", "n4,n1", "", REASON_HCA_LIMIT);
    world_refuse(world, "b/2", "n3,n4", "", REASON_NO_AGGREGATION_NODE);
    world_refuse(world, "b/2", "n5,n7,n3,n6", "sat,groups=2", REASON_SWITCH_FULL);
    assert_string_equal(world_refuse(world, "b/2", "n5,n7", "", REASON_NO_LINKS),
                        "no cables join n5 mlx5_0 and n7 mlx5_0" REFUSAL_FINAL);
    assert_false(world->refusal.contended);
    world_free(world);
}

TEST(an_earlier_reason_on_a_later_rail_comes_first)
{
    struct world *world =
        world_sketch("n1/a@A n2/a@B n3/a@A n4/a@B n1/b@C n2/b@C n3/b@C n4/b@C A-B C=0xd2f0", "");

    world_grant(world, "1", "n[1-2]", "sat");
    assert_string_equal(world_refuse(world, "2", "n[3-4]", "sat", REASON_SWITCH_FULL),
                        "switch C (0x0000000000001043) carries 1 streaming tree for job 1 (limit "
                        "1); llt would fit");
    world_refuse(world, "2", "n[3-4]", "sat,hcas=a", REASON_NO_LINKS);
    world_free(world);
}

TEST(where_both_types_fail_the_reason_is_the_streaming_one)
{
    struct world *world = world_sketch("n1@A n2@A n3@A n4@A A=0xcf08", "per_prio_default_quota=60");

    assert_contains(world_refuse(world, "1", "n[1-2]", "sat", REASON_NO_AGGREGATION_NODE),
                    "cannot carry streaming trees; waiting will not help; llt would fit");
    world_grant(world, "1", "n[1-2]", "");
    assert_contains(world_refuse(world, "2", "n[3-4]", "", REASON_NO_AGGREGATION_NODE),
                    "has given 60% of its aggregation node to job 1 (limit 100%)");
    assert_true(world->refusal.contended);
    world_free(world);
}

TEST(a_tree_needs_two_members)
{
    struct world *world = world_generate(two_rails, "");

    world_refuse(world, "1", "n1", "", REASON_TOO_FEW_HCAS);
    world_refuse(world, "1", "n1,N1.example.org", "", REASON_TOO_FEW_HCAS);
    world_refuse(world, "1", "n[1-4]", "groups=4", REASON_TOO_FEW_HCAS);
    assert_string_equal(world_refuse(world, "1", "n[1-2]", "hcas=mlx5_7", REASON_TOO_FEW_HCAS),
                        "n1 has no rail mlx5_7" REFUSAL_FINAL);
    assert_int_equal(holding_placement(world_grant(world, "1", "n1,n2,n1", ""))->hosts.count, 2);
    world_free(world);
}

TEST(lack_of_entitlement_comes_after_the_request_and_before_the_limits)
{
    struct world *world = world_generate(two_rails, "tenant_max_jobs=1");
    uint64_t guids[] = {world->fabric->adapters[0].guid, world->fabric->adapters[1].guid};
    struct alloc_request request = {
        .holder = {.job = "2", .tenant = "a"}, .guids = guids, .guid_count = 1};

    world_grant(world, "1", "n[1-2]", "");
    world_set(world, "tenant_entitled.a=0");
    assert_null(world_reserve(world, &request));
    assert_int_equal(world->refusal.reason, REASON_TOO_FEW_HCAS);
    request.guid_count = 2;
    assert_null(world_reserve(world, &request));
    assert_int_equal(world->refusal.reason, REASON_NOT_ENTITLED);
    assert_string_equal(world->refusal.tenant_message, "SHARP is switched off for a" REFUSAL_FINAL);
    world_free(world);
}

TEST(a_way_through_a_switch_without_a_node_is_no_way)
{
    struct world *world = world_sketch("n1@A n2@B A-S B-S S=0", "");

    assert_contains(world_refuse(world, "1", "n[1-2]", "llt", REASON_NO_AGGREGATION_NODE),
                    "every way between n1 mlx5_0 and n2 mlx5_0 crosses a switch with no");
    world_free(world);
}

TEST(a_streaming_tree_owns_its_members_cables)
{
    struct world *world = world_sketch("n1@A n2@A n3@A", "reservation_max_jobs_per_hca=2");

    world_grant(world, "1", "n[1-2]", "sat");
    assert_string_equal(world_refuse(world, "2", "n[2-3]", "sat", REASON_NO_LINKS),
                        "the cable of n2 mlx5_0 streams for job 1 (limit 1); llt would fit");
    world_grant(world, "2", "n[2-3]", "llt");
    assert_string_equal(world_refuse(world, "3", "n[2-3]", "", REASON_HCA_LIMIT),
                        "n2 mlx5_0 serves jobs 1 and 2 (limit 2)");
    world_free(world);
}

TEST(a_job_that_fills_a_switch_is_named_when_the_cables_elsewhere_are_too_few)
{
    struct world *world = world_sketch("n1/a@A n2/a@B n1/b@A n2/b@B t1@T t2@T A-S B-S A-T B-T",
                                       "per_prio_default_quota=100");

    world_grant(world, "1", "t[1-2]", "llt");
    assert_string_equal(world_refuse(world, "2", "n[1-2]", "sat", REASON_NO_LINKS),
                        "too few cables are free for 2 streaming trees at once, beside the trees "
                        "of job 1");
    world_free(world);
}

TEST(a_tenant_is_told_of_its_own_jobs_only)
{
    struct world *world = world_generate((struct blueprint){.leaves = 2, .spines = 2}, "");
    json_object *json = json_object_new_object();

    world_grant(world, "red/71", "n1,n5", "sat");
    world_grant(world, "blue/82", "n2,n6", "sat");
    assert_contains(world_refuse(world, "red/3", "n3,n7", "sat", REASON_NO_LINKS),
                    "0 of 2 cables free; cables are held by jobs 71 and 82; llt would fit");
    refusal_put_json(json, &world->refusal, REFUSAL_FOR_TENANT);
    assert_string_equal(
        json_text(json),
        "{\"status\":\"denied\",\"reason\":\"no_links\",\"message\":\"switch leaf1 "
        "(0x0200000200000010) has 0 of 2 cables free; cables are held by job 71 and "
        "another tenant; llt would fit\",\"holder_jobs\":[\"/71\"]}");
    world_refuse(world, "red/3", "n2,n7", "sat", REASON_HCA_LIMIT);
    assert_string_equal(world->refusal.tenant_message, "n2 mlx5_0 serves another tenant (limit 1)");
    json_object_put(json);
    world_free(world);
}

TEST(a_lowered_limit_ends_nothing_and_stops_the_next_job)
{
    struct world *world = world_generate(two_rails, "");

    world_grant(world, "1", "n[1-2]", "");
    world_grant(world, "2", "n[3-4]", "");
    world_set(world, "tenant_max_jobs=1");
    assert_string_equal(world_refuse(world, "3", "n[5-6]", "", REASON_TENANT_LIMIT),
                        "a holds 2 jobs (limit 1)");
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_limit_holds_in_every_mode_and_algorithm),
        cmocka_unit_test(the_first_reason_that_applies_is_given),
        cmocka_unit_test(an_earlier_reason_on_a_later_rail_comes_first),
        cmocka_unit_test(where_both_types_fail_the_reason_is_the_streaming_one),
        cmocka_unit_test(a_tree_needs_two_members),
        cmocka_unit_test(lack_of_entitlement_comes_after_the_request_and_before_the_limits),
        cmocka_unit_test(a_way_through_a_switch_without_a_node_is_no_way),
        cmocka_unit_test(a_streaming_tree_owns_its_members_cables),
        cmocka_unit_test(a_job_that_fills_a_switch_is_named_when_the_cables_elsewhere_are_too_few),
        cmocka_unit_test(a_tenant_is_told_of_its_own_jobs_only),
        cmocka_unit_test(a_lowered_limit_ends_nothing_and_stops_the_next_job),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
