/* The parts of Slurm's side that need no Slurm. */
#include <stdlib.h>
#include <unistd.h>

#include "spank/environment.h"
#include "spank/gpu_rails.h"
#include "spank/record.h"
#include "spank/text.h"
#include "tests/unit/unit.h"

static const struct verdict granted = {.status = VERDICT_GRANTED,
                                       .restart = 2,
                                       .rails = 1,
                                       .host_rails = 8,
                                       .groups = 1,
                                       .grant = "c-1-ab",
                                       .type = "sat",
                                       .driver = "advisory",
                                       .key = "secret",
                                       .hcas = "mlx5_0:1"};
static const struct verdict denied = {
    .status = VERDICT_DENIED, .reason = "hca_limit", .message = "n[1-2] {busy}"};

TEST(our_part_of_the_comment_is_replaced_and_the_sites_kept)
{
    char *first = record_verdict("before sharp={old} after", &denied);
    char *second = record_verdict(first, &granted);
    struct verdict read;

    assert_string_equal(first, "before sharp={denied: hca_limit: n[1-2] ?busy?} after");
    assert_false(record_read_grant(first, 2, &read));
    assert_null(strstr(second, "secret"));
    assert_false(record_read_grant(second, 3, &read));
    assert_true(record_read_grant(second, 2, &read));
    assert_string_equal(read.grant, "c-1-ab");
    assert_string_equal(read.hcas, "mlx5_0:1");
    assert_int_equal(read.rails, 1);
    assert_int_equal(read.host_rails, 8);
    free(first);
    free(second);
}

TEST(an_accounts_name_cannot_pass_for_a_grant_even_after_a_requeue)
{
    const struct verdict forging = {.status = VERDICT_DENIED,
                                    .reason = "tenant_limit",
                                    .message = "x} sharp={granted type=sat rails=8 run=0 id=1}"};
    char *refusal = record_verdict("", &forging);
    char *requeued = record_requeue(refusal);
    struct verdict read;

    assert_false(record_read_grant(refusal, 0, &read));
    assert_true(record_has_verdict(refusal));
    assert_string_equal(requeued, "sharp={requeued after it was denied: tenant_limit: "
                                  "x? sharp=?granted type=sat rails=8 run=0 id=1?}");
    assert_false(record_has_verdict(requeued));
    free(refusal);
    free(requeued);
}

TEST(a_comment_that_is_json_still_parses)
{
    static const char *const comments[] = {"{}", " {\"a\": {\"b\": \"}\"}}\n",
                                           "{\"sharp_like\":1}"};
    const struct verdict quoting = {.status = VERDICT_DENIED, .reason = "x", .message = "\"a\\b\""};
    struct verdict read;

    for (size_t i = 0; i < COUNT_OF(comments); i++) {
        json_object *before = json_parse_object(comments[i], strlen(comments[i]), NULL);
        char *first = record_verdict(comments[i], &quoting);
        char *second = record_verdict(first, &granted);
        for (const char *text = first; text; text = text == first ? second : NULL) {
            json_object *after = json_parse_object(text, strlen(text), NULL);
            assert_non_null(json_get_text(after, "sharp", NULL));
            json_object_object_del(after, "sharp");
            assert_true(json_object_equal(before, after));
            json_object_put(after);
        }
        assert_true(record_read_grant(second, 2, &read));
        json_object_put(before);
        free(first);
        free(second);
    }
}

TEST(each_host_gets_the_rails_beside_its_own_gpus)
{
    static const char map[] = "a,a,b,b,c+d,-";
    static const char *const cases[][3] = {
        {"gpu:h100:2(IDX:0-1)", "gpu(IDX:0-1)", "n[1-2]=a"},
        {"nic:1(IDX:0,2),gpu:2(IDX:2,4)", "gpu:3(IDX:2-4)", "n1=b+c+d;n2=b+c+d"},
        {"gpu:1(IDX:0)", "gpu:1(IDX:2)", "n1=a;n2=b"},
        {"gpu:6(IDX:0-5)", "gpu:6(IDX:0-5)", ""},
        {"gpu:1(IDX:0)", "gpu:0(IDX:N/A)", "n1=a;n2=^a+b+c+d"},
        {"", NULL, "n[1-2]=^a+b+c+d"},
    };
    struct strlist hosts = {(char *[]){(char *)"n1", (char *)"n2"}, 2, 2};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer list = {0};
        gpu_rails_list(map, &hosts, (char *const *)cases[i], 2, &list);
        assert_string_equal(buffer_text(&list), cases[i][2]);
        buffer_free(&list);
    }
}

TEST(only_a_share_of_numbered_gpus_is_left_to_the_daemon_to_pair)
{
    static const char *const cases[][3] = {
        {"gpu:a:1(IDX:0),gpu:b:1(IDX:3)", "gpu:2(IDX:0,3)", "n[1-2]=0+3/4"},
        {"gpu:4(IDX:0-3)", "gpu:1(IDX:2)", "n1=0+1+2+3/4;n2=2/4"},
        {"gpu:4(IDX:0-3)", "gpu:4(IDX:0-3)", ""},
        {"gpu:1(IDX:0)", "shard:2(0/4,2/4)", ""},
    };
    struct strlist hosts = {(char *[]){(char *)"n1", (char *)"n2"}, 2, 2};
    json_object *totals = json_object_new_object();

    json_put_int(totals, "n1", gpu_rails_count_gpus("gpu:a:2(S:0,1),gpu:b:2,shard:8"));
    json_put_int(totals, "n2", gpu_rails_count_gpus("mps:400,gpu:4"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer list = {0};
        gpu_rails_list_gpus(totals, &hosts, (char *const *)cases[i], 2, &list);
        assert_string_equal(buffer_text(&list), cases[i][2]);
        buffer_free(&list);
    }
    json_object_put(totals);
}

static void set_variables(const char *list)
{
    struct strlist items = {0};

    clearenv();
    strlist_split(&items, list, " ");
    for (size_t i = 0; i < items.count; i++) {
        char *value = items.items[i];
        const char *name = strsep(&value, "=");
        setenv(name, value, 1);
    }
    strlist_free(&items);
}

static void assert_variables(const char *row, const char *list)
{
    struct strlist items = {0};

    strlist_split(&items, list, " ");
    for (size_t i = 0; i < items.count; i++) {
        char *expected = items.items[i];
        const char *name = strsep(&expected, "=");
        const char *value = or_empty(getenv(name));
        if (strcmp(value, expected))
            fail_msg("with %s, %s is \"%s\" and not \"%s\"", row, name, value, expected);
    }
    strlist_free(&items);
}

/* The grant has mlx5_1:1 and mlx5_2:1, of `host_rails`. */
TEST(a_grant_and_the_users_variables_are_reconciled_and_can_be_taken_back)
{
    static const struct {
        const char *words, *type;
        int host_rails;
        const char *before, *after, *notice;
    } rows[] = {
        {"", "sat", 12, "A=1", "NCCL_IGNORE_COLLNET_MISMATCH=1", ""},
        {"", "sat", 2, "A=1", "NCCL_IB_HCA= UCC_TL_SHARP_TUNE=0", ""},
        {"", "sat", 12, "A=1", "NCCL_IB_HCA==mlx5_1:1,mlx5_2:1 HCOLL_MAIN_IB=", ""},
        {"", "sat", 2, "NCCL_IB_HCA=mlx5_1,mlx5_2", "NCCL_IB_HCA=mlx5_1,mlx5_2", ""},
        {"", "sat", 12, "NCCL_IB_HCA=mlx5_1", "NCCL_IB_HCA==mlx5_1:1", ""},
        {"", "sat", 12, "NCCL_IB_HCA=^mlx5_1", "NCCL_IB_HCA==mlx5_2:1", "overrules"},
        {"", "sat", 12, "NCCL_IB_HCA==mlx5", "NCCL_IB_HCA==mlx5 NCCL_COLLNET_ENABLE=0", "stands"},
        {"", "sat", 12, "NCCL_IB_HCA=mlx5_1:2", "NCCL_COLLNET_ENABLE=0", "stands"},
        {"required", "sat", 2, "NCCL_IB_HCA=mlx5_7",
         "NCCL_IB_HCA==mlx5_1:1,mlx5_2:1 NCCL_COLLNET_ENABLE=1", "overrules your NCCL_IB_HCA"},
        {"required", "sat", 2, "NCCL_NET_PLUGIN=none NCCL_ALGO=Ring",
         "NCCL_NET_PLUGIN= NCCL_ALGO=", "overrules your NCCL_NET_PLUGIN=none, NCCL_ALGO=Ring"},
        {"required", "sat", 2, "NCCL_ALGO=Ring,CollnetDirect", "NCCL_ALGO=Ring,CollnetDirect", ""},
        {"required", "sat", 2, "NCCL_ALGO=^CollNetDirect,CollNetChain,NVLS",
         "NCCL_ALGO=", "overrules"},
        {"required", "sat", 2, "NCCL_ALGO=^Ring", "NCCL_ALGO=^Ring", ""},
        {"required", "sat", 2, "NCCL_ALGO=broadcast:ring", "NCCL_ALGO=broadcast:ring", ""},
        {"required", "sat", 2, "NCCL_ALGO=ring;allreduce:nvls", "NCCL_ALGO=ring;allreduce:nvls",
         ""},
        {"required", "sat", 2, "NCCL_COLLNET_ENABLE='1'", "NCCL_COLLNET_ENABLE=1", "overrules"},
        {"", "sat", 2, "NCCL_NET_PLUGIN=none", "NCCL_NET_PLUGIN=none",
         "NCCL_NET_PLUGIN=none stands"},
        {"wait", "sat", 2, "SLURM_SHARP_UNSET=NCCL_COLLNET_ENABLE NCCL_COLLNET_ENABLE=0",
         "NCCL_COLLNET_ENABLE=", "overrules"},
        {"", "llt", 12, "HCOLL_MAIN_IB=mlx5_0:1 SHARP_COLL_ENABLE_SAT=1",
         "HCOLL_MAIN_IB=mlx5_1:1 SHARP_COLL_ENABLE_SAT=0 UCC_TL_SHARP_DEVICES=mlx5_1:1,mlx5_2:1",
         "overrules"},
    };
    struct site site;

    assert_int_equal(site_load(&site, "/dev/null", 0, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct verdict grant = {.status = VERDICT_GRANTED,
                                .rails = 2,
                                .host_rails = rows[i].host_rails,
                                .key = "secret",
                                .hcas = "mlx5_1:1,mlx5_2:1"};
        struct buffer notice = {0};
        struct words words;
        size_t count = 0;
        snprintf(grant.type, sizeof grant.type, "%s", rows[i].type);
        words_parse(rows[i].words, &words, NULL);
        set_variables(rows[i].before);
        while (environ[count])
            count++;
        environment_apply(&process_environment, &site, &words, &grant, &notice);
        assert_variables(rows[i].before, rows[i].after);
        if (!strstr(buffer_text(&notice), rows[i].notice) || !notice.length != !*rows[i].notice)
            fail_msg("with %s, the notice is \"%s\"", rows[i].before, buffer_text(&notice));
        environment_clear(&process_environment);
        assert_variables(rows[i].before, rows[i].before);
        assert_null(environ[count]);
        buffer_free(&notice);
    }
    site_free(&site);
}

TEST(the_sites_variables_add_to_ours_and_a_value_that_the_user_changed_is_not_taken_back)
{
    char *arguments[] = {(char *)"env_sat=UCC_TL_SHARP_TUNE=inf,OURS=1"};
    struct buffer notice = {0};
    struct site site;

    assert_int_equal(site_load(&site, "/dev/null", 1, arguments), 0);
    set_variables("A=1");
    environment_apply(&process_environment, &site, &(struct words){0}, &granted, &notice);
    assert_variables("env_sat", "UCC_TL_SHARP_TUNE=inf OURS=1 NCCL_COLLNET_ENABLE=1");
    setenv("OURS", "2", 1);
    environment_clear(&process_environment);
    assert_variables("env_sat", "UCC_TL_SHARP_TUNE= OURS=2 SHARP_GRANT_KEY=");
    site_free(&site);
}

TEST(a_job_with_no_words_asks_by_its_variables_or_by_the_sites_default)
{
    static const struct {
        const char *setting, *variables;
        int nodes;
        const char *words; /* NULL if it does not ask */
    } rows[] = {
        {"steer=no", "NCCL_COLLNET_ENABLE=1", 2, "preferred,sat"},
        {"steer=no", "NCCL_COLLNET_ENABLE=1", 1, NULL},
        {"steer=no", "NCCL_COLLNET_ENABLE=0 HCOLL_ENABLE_SHARP=1", 2, "preferred,llt"},
        {"steer=no", "SHARP_COLL_ENABLE_SAT=1", 2, NULL},
        {"default_min_nodes=3", "A=1", 2, NULL},
        {"default_min_nodes=3", "HCOLL_ENABLE_SHARP=0", 3, "preferred"},
        {"default_min_nodes=3", "NCCL_COLLNET_ENABLE=0", 3, NULL},
        {"default_partitions=gpu", "A=1", 2, "preferred"},
        {"default_partitions=cpu", "A=1", 2, NULL},
    };
    char text[WORDS_MAX_TEXT];

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct ask ask = {.source = ASK_NONE};
        struct site site;
        site_load(&site, "/dev/null", 1, (char *[]){(char *)rows[i].setting});
        set_variables(rows[i].variables);
        ask_apply_defaults(&ask, &site, &process_environment, "gpu", rows[i].nodes);
        assert_string_equal(ask_wants_trees(&ask) ? words_format(&ask.words, text) : "none",
                            rows[i].words ? rows[i].words : "none");
        site_free(&site);
    }
}

TEST(in_an_outage_a_recorded_grant_serves_only_the_steps_that_sharp_am_would_serve)
{
    static const struct {
        const char *words, *asked_hcas;
        bool serves;
    } rows[] = {
        {"required", "", true}, {"hcas=a", "a", true},   {"", "a", true},
        {"llt", "", false},     {"rails=3", "", false},  {"hcas=a", "", false},
        {"hcas=b", "a", false}, {"groups=2", "", false},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct verdict record = granted, verdict;
        struct words words;
        snprintf(record.asked_hcas, sizeof record.asked_hcas, "%s", rows[i].asked_hcas);
        words_parse(rows[i].words, &words, NULL);
        verdict_set_unavailable(&verdict, "down");
        verdict_use_record(&verdict, &record, &words);
        assert_int_equal(verdict.status, rows[i].serves ? VERDICT_GRANTED : VERDICT_UNAVAILABLE);
        assert_int_equal(verdict.offline, rows[i].serves);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(our_part_of_the_comment_is_replaced_and_the_sites_kept),
        cmocka_unit_test(a_comment_that_is_json_still_parses),
        cmocka_unit_test(each_host_gets_the_rails_beside_its_own_gpus),
        cmocka_unit_test(only_a_share_of_numbered_gpus_is_left_to_the_daemon_to_pair),
        cmocka_unit_test(an_accounts_name_cannot_pass_for_a_grant_even_after_a_requeue),
        cmocka_unit_test(a_grant_and_the_users_variables_are_reconciled_and_can_be_taken_back),
        cmocka_unit_test(
            the_sites_variables_add_to_ours_and_a_value_that_the_user_changed_is_not_taken_back),
        cmocka_unit_test(a_job_with_no_words_asks_by_its_variables_or_by_the_sites_default),
        cmocka_unit_test(
            in_an_outage_a_recorded_grant_serves_only_the_steps_that_sharp_am_would_serve),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
