#include "tests/unit/unit.h"

#include "model/fabric/generate.h"
#include "model/fabric/partitions_conf.h"
#include "model/policy/policy.h"

static struct settings settings;
static struct tenancy tenancy = {.settings = &settings};
static struct error error;

static int set_up(void **state)
{
    (void)state;
    settings = (struct settings){0};
    return settings_init(&settings, NULL) || settings_assign(&settings, "pkey_source=file", NULL) ||
           settings_assign(&settings, "tenant_source=pkey", NULL);
}

static int tear_down(void **state)
{
    (void)state;
    tenancy_free(&tenancy);
    settings_free(&settings);
    return 0;
}

static int read_conf(const char *text)
{
    struct pkey_table table = {0};

    if (partitions_from_text("conf", text, strlen(text), &table, &error) < 0)
        return -1;
    return tenancy_replace(&tenancy, PKEYS_FROM_FILE, &table);
}

TEST(a_pkey_has_one_name)
{
    static const char *const same[] = {"0x5a", "0x805a", "0X005A"};
    static const char *const none[] = {"", "0x", "0x0", "0x8000", "0x1005a", "90", "5a", "0x5a "};
    char name[PKEY_TEXT_SIZE];

    for (size_t i = 0; i < COUNT_OF(same); i++)
        assert_string_equal(pkey_format(tenant_pkey(&settings, same[i]), name), "0x5a");
    for (size_t i = 0; i < COUNT_OF(none); i++)
        assert_int_equal(tenant_pkey(&settings, none[i]), PKEY_NONE);
}

TEST(each_file_gives_port_0x10_this_pkey)
{
    static const struct {
        const char *text;
        uint16_t pkey;
        bool several;
    } cases[] = {
        {"a=0x805a: 0x10=full;", 0x5a, false},
        {"a=0x5a: 0x10;", PKEY_NONE, false},
        {"a=0x5a: 0x10=FULL;", PKEY_NONE, false},
        {"a=90: 16=both;", 0x5a, false},
        {"a=010: 020=f;", 8, false},
        {"0x5a,defmember=full: 0x10", 0x5a, false},
        {"a=5,defmember=full: 0x11; a=5: 0x10;", PKEY_NONE, false},
        {"a=5,defmember=full: 0x10=limi;", PKEY_NONE, false},
        {"a=5: 0x10=full; b=0x8005: 0x10=limited;", PKEY_NONE, false},
        {"a=5: 0x10=full, ALL;", PKEY_NONE, false},
        {"a=5: ALL=full, 0x10;", PKEY_NONE, false},
        {"a=5: 0x10, ALL_CAS=full;", 5, false},
        {"a=5: ALL_SWITCHES=full, SELF=full, ALL_ROUTERS=full, NONE;", PKEY_NONE, false},
        {"Default=0xffff: ALL=full, 0x10=full;", PKEY_NONE, false},
        {"Default: ALL=full;", PKEY_NONE, false},
        {"a=1: 0x11; b: 0x12; b: 0x10=full;", 2, false},
        {"b=9: 0x10=full; a=7: 0x10=full;", 7, true},
        {"a=1: ALL=full; b=9: 0x10=full;", 9, true},
        {"a=3: ALL=full; b=2: ALL=full;", 2, true},
        {"\xef\xbb\xbf a = 5 , ipoib :\r\n mgid=ff12::1,sl=1 # x;\r\n 0x11,\r\n\t0x10 = full\r\n;",
         5, false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool several;
        if (read_conf(cases[i].text) < 0)
            fail_msg("%s: %s", cases[i].text, error.text);
        if (tenancy_pkey_of(&tenancy, 0x10, &several) != cases[i].pkey ||
            several != cases[i].several)
            fail_msg("wrong for %s", cases[i].text);
    }
}

TEST(a_bad_file_names_its_line)
{
    static const char *const cases[][2] = {
        {"# nothing\n", "conf defines no partition"},
        {"\na=5 0x10;", "conf:2: expected a partition"},
        {"a=0x10000: ALL;", "conf:1: \"0x10000\" is not a PKey"},
        {"a=-1: ALL;", "is not a PKey"},
        {"a=5: 0x10\nb=6: 0x11;", "conf:2: \"b\" is not a port GUID, ALL or SELF; is a ';'"},
        {"a=5: 0x10000000000000000;", "is not a port GUID"},
        {"a=5: 0;", "is not a port GUID"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(read_conf(cases[i][0]), -1);
        assert_contains(error.text, cases[i][1]);
    }
}

TEST(only_the_chosen_source_counts_and_either_switch_turns_sharp_off)
{
    struct pkey_table table = {0};

    assert_int_equal(pkey_table_join(&table, 0x8007, 0x10, true), 0);
    assert_int_equal(tenancy_replace(&tenancy, PKEYS_FROM_UFM, &table), 0);
    assert_int_equal(tenancy_pkey_of(&tenancy, 0x10, NULL), PKEY_NONE);
    pkey_table_add(&table, 7)->sharp_off = true;
    assert_int_equal(tenancy_replace(&tenancy, PKEYS_FROM_FILE, &table), 0);
    assert_int_equal(settings_assign(&settings, "tenant_entitled.0x8008=0", NULL), 0);
    assert_false(tenancy_is_entitled(&tenancy, 7));
    assert_false(tenancy_is_entitled(&tenancy, 8));
    assert_true(tenancy_is_entitled(&tenancy, 9));
}

TEST(a_port_is_in_one_reservation)
{
    const uint64_t guids[] = {3, 1, 3, 2, 4};
    struct reservation_terms first = {"a", 1, -1, guids, 3}, later = {"a", 1, 5, guids + 2, 2};
    struct reservation_terms rival = {"b", 1, 0, guids + 3, 2};

    assert_int_equal(reservation_put(&tenancy, &first, &error), 0);
    assert_int_equal(reservation_find(&tenancy, "a")->port_count, 2);
    assert_int_equal(reservation_put(&tenancy, &later, &error), 0);
    assert_null(reservation_of_port(&tenancy, 1));
    assert_int_equal(reservation_of_port(&tenancy, 3)->max_trees, 5);
    assert_int_equal(reservation_put(&tenancy, &rival, &error), -1);
    assert_null(reservation_of_port(&tenancy, 4));
}

enum {
    HOSTS = 4,
    RAILS = 3
};

static unsigned draw(uint64_t *seed, unsigned below)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)(*seed >> 33) % below;
}

/* Gives each port PKey 1, 2 or none. Returns the most rails that n1 to n3 have in one of them. */
static unsigned deal_pkeys(const struct fabric *fabric, uint64_t *seed)
{
    struct pkey_table table = {0};
    unsigned whole[3] = {0};

    for (unsigned rail = 0; rail < RAILS; rail++) {
        unsigned usual = draw(seed, 3), alike = 0;
        for (unsigned host = 0; host < HOSTS; host++) {
            unsigned pkey = draw(seed, 8) ? usual : (usual + 1) % 3;
            uint64_t guid = fabric->adapters[fabric->hosts[host].rails[rail]].guid;
            assert_true(!pkey || pkey_table_join(&table, (uint16_t)pkey, guid, true) == 0);
            alike = host == 0 ? 1u << pkey : host < 3 ? alike & 1u << pkey : alike;
        }
        whole[1] += alike == 2;
        whole[2] += alike == 4;
    }
    assert_int_equal(tenancy_replace(&tenancy, PKEYS_FROM_FILE, &table), 0);
    return whole[1] > whole[2] ? whole[1] : whole[2];
}

/* Returns how many trees were granted, having checked that each member is the tenant's. */
static unsigned reserve(const struct policy *policy, unsigned rails, struct holding **holding)
{
    struct job_facts facts = {"ann", "", "", "n[1-3]", .words.shape.rails = rails};
    struct refusal refusal = {0};
    struct job_request request;

    assert_int_equal(
        job_request_init(&request, policy->fabric, (struct job_name){"c", "1"}, &facts, &error),
        REASON_NONE);
    *holding = policy_reserve(policy, &request.asked, &refusal);
    job_request_free(&request);
    refusal_free(&refusal);
    if (!*holding)
        return 0;
    const struct placement *placement = holding_placement(*holding);
    const char *tenant = holding_holder(*holding)->tenant;
    assert_int_not_equal(tenant_pkey(&settings, tenant), PKEY_NONE);
    for (uint32_t i = 0; i < placement->tree_count; i++)
        for (uint32_t j = 0; j < placement->trees[i].member_count; j++)
            assert_int_equal(tenancy_pkey_of(&tenancy, placement->trees[i].members[j].guid, NULL),
                             tenant_pkey(&settings, tenant));
    return placement->tree_count;
}

TEST(a_grant_has_its_tenants_rails_and_no_others)
{
    struct fabric *fabric =
        fabric_generate(&(struct blueprint){.hosts = HOSTS, .rails = RAILS}, &settings, &error);
    struct policy policy = {
        &settings, fabric, allocator_create(fabric, &settings, &error), &tenancy, NULL, NULL, NULL};
    struct holding *held[RAILS + 1];
    unsigned met[RAILS + 1] = {0};
    uint64_t seed = 1;

    assert_int_equal(reserve(&policy, 0, held), 0); /* with no tenancy, nobody is in a PKey */
    for (int round = 0; round < 2000; round++) {
        unsigned most = deal_pkeys(fabric, &seed);
        met[most]++;
        for (unsigned rails = 0; rails <= RAILS; rails++) {
            assert_int_equal(reserve(&policy, rails, held), !rails         ? most
                                                            : rails > most ? 0
                                                                           : rails);
            allocator_release(policy.allocator, held[0]);
        }
        /* Jobs that want any one rail find each of the tenant's in turn. */
        for (unsigned i = 0; i <= most; i++)
            assert_int_equal(reserve(&policy, 1, &held[i]), i < most);
        for (unsigned i = 0; i < most; i++)
            allocator_release(policy.allocator, held[i]);
    }
    for (unsigned i = 0; i <= RAILS; i++)
        assert_true(met[i] > 0);
    allocator_free(policy.allocator);
    fabric_free(fabric);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_pkey_has_one_name),
        CASE(each_file_gives_port_0x10_this_pkey),
        CASE(a_bad_file_names_its_line),
        CASE(only_the_chosen_source_counts_and_either_switch_turns_sharp_off),
        CASE(a_port_is_in_one_reservation),
        CASE(a_grant_has_its_tenants_rails_and_no_others),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
