/* Groups, spares and each host's own adapters; the account tree, and Slurm's limits. */
#include "common/hostlist.h"
#include "model/fabric/informed.h"
#include "model/policy/pairing.h"
#include "model/policy/snapshot.h"
#include "tests/unit/alloc/world.h"

#define TREE                                                                                       \
    "\"parents\":{\"root\":\"\",\"science\":\"root\",\"physics\":\"science\",\"chem\":"            \
    "\"science\",\"art\":\"root\"}"

static const struct blueprint sixteen = {.hosts = 16, .rails = 2, .spines = 4};

static struct world *world_with_accounts(const char *members, const char *settings)
{
    struct world *world = world_generate(sixteen, settings);
    char text[1024];

    snprintf(text, sizeof text, "{\"c\":{" TREE "%s}}", members);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    assert_non_null(world->accounts = json_parse_object(text, strlen(text), NULL));
    return world;
}

/* Returns the refusal's message, or NULL for a grant. */
static const char *ask_as(struct world *world, const char *job, struct job_facts facts)
{
    struct policy policy = world_policy(world, world->allocator);
    struct job_request request;
    struct error error;

    assert_int_equal(
        job_request_init(&request, world->fabric, (struct job_name){"c", job}, &facts, &error),
        REASON_NONE);
    struct holding *holding = policy_reserve(&policy, &request.asked, &world->refusal);
    job_request_free(&request);
    return holding ? NULL : world->refusal.message;
}

static const char *groups_of(const struct holding *holding)
{
    static char text[256];
    json_object *json = json_object_new_object();

    placement_put_groups(json, holding_placement(holding));
    snprintf(text, sizeof text, "%s", json_text(json));
    json_object_put(json);
    return text;
}

TEST(cyclic_groups_stride_over_the_nodes_and_spares_come_last)
{
    struct world *world = world_generate(sixteen, "");

    assert_string_equal(groups_of(world_grant(world, "1", "n[1-7]", "groups=2:cyclic,spare=1")),
                        "{\"group_hosts\":[\"n[1,3,5]\",\"n[2,4,6]\"],\"spares\":\"n7\"}");
    world_grant(world, "2", "n[7-8]", ""); /* a spare holds nothing */
    assert_string_equal(world_refuse(world, "3", "n[9-12]", "groups=2,spare=1", REASON_BAD_REQUEST),
                        "3 nodes beside 1 spare cannot form 2 equal groups");
    world_refuse(world, "3", "n[9-12]", "spare=9", REASON_TOO_FEW_HCAS);
    world_free(world);
}

TEST(each_host_has_its_own_adapters_paired_by_position)
{
    struct world *world = world_generate(sixteen, "");
    struct job_facts facts = {"ann", "", "", "n[1-2]", .host_hcas = "n1=mlx5_1;n2=mlx5_0"};

    assert_null(ask_as(world, "1", facts));
    const struct tree *tree =
        holding_placement(allocator_next_holding(world->allocator, NULL))->trees;
    assert_string_equal(tree->members[0].hca, "mlx5_1:1");
    assert_string_equal(tree->members[1].hca, "mlx5_0:1");
    facts.host_hcas = "n1=mlx5_0;n2=mlx5_1";
    assert_null(ask_as(world, "2", facts));
    facts.host_hcas = "n[1-2]=mlx5_9";
    assert_contains(ask_as(world, "3", facts), "n1 has no rail mlx5_9");
    world_free(world);
}

TEST(groups_that_share_a_quantum_leaf_are_told_so_and_what_would_fit)
{
    struct world *world = world_sketch("n1@A n2@A n3@A n4@A A=0xd2f0", "");

    assert_string_equal(
        world_refuse(world, "1", "n[1-4]", "sat,groups=2", REASON_SWITCH_FULL),
        "groups 0 and 1 of this job share switch A (0x0000000000001041), which carries 1 "
        "streaming tree at a time, so each group needs leaf switches of its own; waiting "
        "will not help; llt would fit; groups=1 would fit");
    assert_int_equal(holding_placement(world_grant(world, "1", "n[1-4]", "any,groups=2"))->type,
                     TREE_LLT);
    assert_int_equal(world->refusal.reason, REASON_SWITCH_FULL);
    assert_contains(world->refusal.message, "groups 0 and 1 of this job share");
    world_free(world);
}

TEST(a_setting_that_names_an_account_covers_those_below_it)
{
    struct world *world =
        world_with_accounts("", "tenant_max_jobs.science=1 tenant_entitled.art=0");

    assert_null(ask_as(world, "1", (struct job_facts){"ann", "physics", "", .hosts = "n[1-2]"}));
    assert_string_equal(
        ask_as(world, "2", (struct job_facts){"bob", "Chem", "", .hosts = "n[3-4]"}),
        "science, with the accounts below it, holds 1 job (limit 1)");
    assert_true(refusal_blames(&world->refusal, "c", "1"));
    assert_int_equal(world->refusal.tenant_holders.count, 0);
    world_set(world, "tenant_max_jobs.science=0 tenant_max_jobs=1");
    assert_null(ask_as(world, "2", (struct job_facts){"bob", "chem", "", .hosts = "n[3-4]"}));
    assert_string_equal(
        ask_as(world, "3", (struct job_facts){"bob", "chem", "", .hosts = "n[5-6]"}),
        "chem holds 1 job (limit 1)");
    world_set(world, "tenant_max_jobs=0 tenant_entitled.science=0 tenant_entitled.chem=1");
    assert_contains(ask_as(world, "3", (struct job_facts){"ann", "physics", "", .hosts = "n[5-6]"}),
                    "SHARP is switched off for science and the accounts below it");
    assert_null(ask_as(world, "3", (struct job_facts){"bob", "chem", "", .hosts = "n[5-6]"}));

    struct policy policy = world_policy(world, world->allocator);
    world_set(world, "mode=observe enforce_accounts=science");
    assert_true(
        policy_enforces(&policy, &(struct holder){"c", .account = "chem", .partition = ""}));
    assert_false(
        policy_enforces(&policy, &(struct holder){"c", .account = "art", .partition = ""}));
    world_free(world);
}

TEST(each_kind_of_slurms_limits_binds)
{
    static const struct {
        const char *limits, *whose;
        struct job_facts outside; /* a job that the limit does not cover */
    } rows[] = {
        {",\"limits\":{\"science\":1}", "account science", {"ann", "art", "gpu", .qos = "high"}},
        {",\"limits\":{\"physics/ann\":1}",
         "user ann in account physics",
         {"bob", "physics", .partition = "gpu"}},
        {",\"limits\":{\"physics/ann/gpu\":1}",
         "user ann in partition gpu of account physics",
         {"ann", "physics", .partition = "cpu"}},
        {",\"qos\":{\"high\":{\"jobs\":1}}", "QOS high", {"ann", "physics", "gpu", .qos = "low"}},
        {",\"qos\":{\"high\":{\"jobs_per_user\":1}}",
         "user ann in QOS high",
         {"bob", "physics", "gpu", .qos = "high"}},
        {",\"qos\":{\"high\":{\"jobs_per_account\":1}}",
         "account physics in QOS high",
         {"ann", "chem", "gpu", .qos = "high"}},
        {",\"qos\":{\"p\":{\"jobs\":1,\"partitions\":[\"gpu\"]}}",
         "QOS p",
         {"ann", "physics", "cpu", .qos = "high"}},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct world *world = world_with_accounts(rows[i].limits, "");
        struct job_facts facts = {"ann", "physics", "gpu", "n[1-2]", .qos = "high"},
                         outside = rows[i].outside;
        char expected[256];
        assert_null(ask_as(world, "1", facts));
        facts.hosts = outside.hosts = "n[3-4]";
        snprintf(expected, sizeof expected,
                 "%s holds 1 job (limit 1, set in Slurm on the licence sharp)", rows[i].whose);
        assert_string_equal(ask_as(world, "2", facts), expected);
        assert_null(ask_as(world, "2", outside));
        world_free(world);
    }
}

TEST(each_kind_of_slurms_limits_comes_from_the_first_that_sets_it)
{
    static const struct {
        const char *limits;
        int admitted; /* of three jobs */
    } rows[] = {
        {",'per_job':{'physics':0}", 0},
        {",'per_job':{'physics':0,'physics/ann':1}", 3},
        {",'per_job':{'physics':0},'qos':{'high':{'per_job':1}}", 3},
        {",'per_job':{'physics':0},'qos':{'high':{'jobs':2}}", 0},
        {",'limits':{'science':1},'qos':{'high':{'jobs':2}}", 2},
        {",'limits':{'science':1},'qos':{'high':{'jobs_per_user':2}}", 1},
        {",'limits':{'science':1,'physics/ann':2}", 1},
        {",'limits':{'physics/ann':1,'physics/ann/gpu':2}", 2},
        {",'limits':{'science':1},'qos':{'high':{'limit_factor':2.5}}", 2},
        {",'qos':{'high':{'jobs':1},'p':{'jobs':2,'partitions':['gpu']}}", 2},
        {",'qos':{'high':{'jobs':1,'over_partition':true},'p':{'jobs':2,'partitions':['gpu']}}", 1},
    };
    static const char *const hosts[] = {"n[1-2]", "n[3-4]", "n[5-6]"};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct world *world = world_with_accounts(rows[i].limits, "");
        int admitted = 0;

        for (size_t job = 0; job < COUNT_OF(hosts); job++) {
            struct job_facts facts = {"ann", "physics", "gpu", hosts[job], .qos = "high"};
            if (!ask_as(world, hosts[job], facts))
                admitted++;
        }
        assert_int_equal(admitted, rows[i].admitted);
        world_free(world);
    }
}

TEST(in_slurm_a_limit_of_0_allows_nothing)
{
    struct world *world = world_with_accounts(",\"limits\":{\"chem\":0}", "");

    assert_contains(ask_as(world, "1", (struct job_facts){"ann", "chem", "", .hosts = "n[1-2]"}),
                    REFUSAL_FINAL);
    world_free(world);
}

TEST(a_holder_of_another_cluster_is_named_with_it)
{
    struct world *world = world_generate(sixteen, "");
    struct strlist hosts = {0};
    struct alloc_request request = {.holder = {"east", "7", "a"}, .hosts = &hosts};

    assert_int_equal(hostlist_expand("n[1-2]", &hosts, NULL), 0);
    assert_non_null(world_reserve(world, &request));
    request.holder.cluster = "west";
    assert_null(world_reserve(world, &request));
    assert_string_equal(world->refusal.message, "n1 mlx5_0 serves job east/7 (limit 1)");
    assert_false(refusal_blames(&world->refusal, "west", "7"));
    strlist_free(&hosts);
    world_free(world);
}

TEST(two_spellings_of_the_hosts_are_one_request_unless_their_order_matters)
{
    static const struct {
        const char *first, *second;
        unsigned groups;
        int same;
    } rows[] = {{"n[1-2]", "n1,n2", 0, 1},       {"n[1-2]", "N2,n1.example.org,n2", 0, 1},
                {"n[1-2]", "n[1-3]", 0, 0},      {"n1,x1", "n1,x2", 0, 0},
                {"n[1-4]", "n1,n2,n3,n4", 2, 1}, {"n[1-4]", "n1,n3,n2,n4", 2, 0}};
    struct world *world = world_generate(sixteen, "");

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct strlist first = {0}, second = {0};
        struct shape shape = {.groups = rows[i].groups};
        assert_int_equal(hostlist_expand(rows[i].first, &first, NULL) |
                             hostlist_expand(rows[i].second, &second, NULL),
                         0);
        assert_int_equal(
            requests_are_equal(world->fabric,
                               &(struct alloc_request){.shape = shape, .hosts = &first},
                               &(struct alloc_request){.shape = shape, .hosts = &second}),
            rows[i].same);
        strlist_free(&first);
        strlist_free(&second);
    }
    world_free(world);
}

TEST(a_snapshot_has_the_default_type_and_the_usual_rails)
{
    struct world *world = world_generate(sixteen, "default_type=llt");
    struct tenancy tenancy = {.settings = &world->settings};
    struct policy policy = world_policy(world, world->allocator);
    struct words unnamed = {.need = NEED_REQUIRED};
    struct rules_copy rules;

    policy.tenancy = &tenancy;
    world->fabric->hosts[0].usual_rails = 3;
    json_object *rules_json = snapshot_write_rules(&policy);
    json_object *fabric_json = snapshot_write_fabric(world->fabric);
    struct fabric *fabric = snapshot_read_fabric(json_as_text(fabric_json), NULL);
    assert_non_null(fabric);
    assert_int_equal(snapshot_read_rules(rules_json, &rules, NULL), 0);
    assert_int_equal(shape_of_words(&unnamed, &rules.settings, fabric).type, TREE_LLT);
    assert_int_equal(fabric->hosts[0].usual_rails, 3);
    assert_int_equal(fabric->hosts[1].usual_rails, 2);

    rules_copy_free(&rules);
    fabric_free(fabric);
    json_object_put(fabric_json);
    json_object_put(rules_json);
    world_free(world);
}

TEST(a_snapshot_has_what_a_node_reported)
{
    struct world *world = world_generate(sixteen, "");
    const uint32_t *rails = world->fabric->hosts[1].rails;
    struct node_port ports[] = {
        {"ib0", world->fabric->adapters[rails[0]].guid, 400, 1, true, true},
        {"ib1", world->fabric->adapters[rails[1]].guid, 400, 1, true, true},
        {"roce0", 0, 100, 1, false, true},
    };
    struct node_gpu gpus[] = {{"", (uint16_t[]){1, 0}, 2}, {"", (uint16_t[]){2}, 1}};
    struct testimony testimony = {
        .node = "n2", .facts = {"", 0, "rack.1", ports, 3, gpus, 2}, .was_rail = (bool[3]){false}};
    struct informed *informed =
        informed_create(world->fabric, (struct testimony *[]){&testimony}, 1, NULL, NULL);

    assert_non_null(informed);
    json_object *json = snapshot_write_fabric(&informed->fabric);
    struct fabric *fabric = snapshot_read_fabric(json_as_text(json), NULL);
    assert_non_null(fabric);
    const struct fabric_host *host = &fabric->hosts[1];
    assert_false(fabric->hosts[0].has_report);
    assert_true(host->has_report && host->has_other_ports);
    assert_int_equal(host->nvlink_domain, 1);
    assert_int_equal(host->gpu_count, 2);
    assert_int_equal(host->gpus[0].rail_count, 2);
    assert_string_equal(fabric->adapters[host->gpus[0].rails[0]].name, "ib1");
    assert_int_equal(host->gpus[1].rail_count, 0);

    fabric_free(fabric);
    json_object_put(json);
    informed_free(informed);
    world_free(world);
}

TEST(gpus_are_paired_only_where_the_report_tells_how)
{
    /* GPUs 0 and 1 are equally near to a and b. GPU 2 has c and d, and the rail of GPU 3 is down.
     */
    struct fabric_adapter adapters[] = {{.name = (char *)"a", .port = 1},
                                        {.name = (char *)"b", .port = 1},
                                        {.name = (char *)"c", .port = 1},
                                        {.name = (char *)"d", .port = 1}};
    struct fabric_gpu gpus[] = {{{0, 1}, 2}, {{1, 0}, 2}, {{2, 3}, 2}, {{0}, 0}};
    const struct fabric fabric = {.adapters = adapters};
    const struct fabric_host host = {
        .rail_count = 4, .usual_rails = 5, .gpus = gpus, .gpu_count = 4};
    static const char *const unknown[] = {"0/28", "0/2", "4/4", "x/4", "/4", "0", ""};
    char list[WORDS_MAX_HCAS_TEXT];

    assert_true(pairing_list_rails(&fabric, &host, "1+2/4", list));
    assert_string_equal(list, "b:1+c:1+d:1");
    assert_true(pairing_list_rails(&fabric, &host, "0+3/4", list));
    assert_string_equal(list, "a:1+up beside GPU 3");
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        assert_false(pairing_list_rails(&fabric, &host, unknown[i], list));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cyclic_groups_stride_over_the_nodes_and_spares_come_last),
        cmocka_unit_test(each_host_has_its_own_adapters_paired_by_position),
        cmocka_unit_test(groups_that_share_a_quantum_leaf_are_told_so_and_what_would_fit),
        cmocka_unit_test(a_setting_that_names_an_account_covers_those_below_it),
        cmocka_unit_test(each_kind_of_slurms_limits_binds),
        cmocka_unit_test(each_kind_of_slurms_limits_comes_from_the_first_that_sets_it),
        cmocka_unit_test(in_slurm_a_limit_of_0_allows_nothing),
        cmocka_unit_test(a_holder_of_another_cluster_is_named_with_it),
        cmocka_unit_test(two_spellings_of_the_hosts_are_one_request_unless_their_order_matters),
        cmocka_unit_test(a_snapshot_has_the_default_type_and_the_usual_rails),
        cmocka_unit_test(a_snapshot_has_what_a_node_reported),
        cmocka_unit_test(gpus_are_paired_only_where_the_report_tells_how),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
