/* The step that a flow plans from a listing, in the races that a stand-in cannot stage. */
#include "am/core/private.h"
#include "am/driver/ufm/ufm.h"
#include "tests/unit/unit.h"

/* The stored form: later releases must go on reading this. */
#define INTENT(kind, made, name, pkey)                                                             \
    "{\"ufm\":\"" kind "\",\"made\":\"" made "\",\"name\":\"" name "\",\"pkey\":" pkey             \
    ",\"tree_limit\":0,\"hosts\":["                                                                \
    "{\"name\":\"N1\",\"fabric_name\":\"n1\",\"guids\":[\"0x0000000000000001\"]},"                 \
    "{\"name\":\"n2\",\"fabric_name\":\"n2\",\"guids\":[\"0x0000000000000002\"]}]}"
#define RESERVATION "east_c-1-0123abcd"

static const char pkey_intent[] = INTENT("pool_pkey", "PKey 0x0070", "east_0070", "112");
static const char reservation_intent[] =
    INTENT("reservation", "reservation " RESERVATION, RESERVATION, "0");

static struct am_settings settings;
static struct core core_of_no_cluster;
static struct ufm ufm = {
    .driver.core = &core_of_no_cluster, .settings = &settings, .prefix = "east"};
static struct driver_grant grant;

static int drop_claim(void **state)
{
    (void)state;
    claim_free(ufm.claims);
    ufm.claims = NULL;
    return 0;
}

static struct ufm_claim *claim_of(const char *text)
{
    struct ufm_claim *claim = ufm_add_claim(&ufm, &grant);
    json_object *intent = json_tokener_parse(text);

    assert_int_equal(claim_from_intent(claim, intent, NULL), 0);
    json_object *again = claim_to_intent(claim);
    assert_string_equal(json_text(again), text);
    json_object_put(again);
    json_object_put(intent);
    return claim;
}

/* Quotes are written as apostrophes. `expected` is part of the path, or of the reason. */
static void assert_plan(enum operation operation, const char *listed, enum action action,
                        const char *expected)
{
    char text[512];
    struct listing listing;
    struct error error;
    struct step step;

    snprintf(text, sizeof text, "%s", listed);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    assert_int_equal(
        listing_parse(claim_listing_kind(ufm.claims), text, strlen(text), &listing, &error), 0);
    step_plan(ufm.claims, operation, &listing, &step);
    assert_int_equal(step.action, action);
    assert_contains(*step.why.text ? step.why.text : buffer_text(&step.path), expected);
    step_free(&step);
    listing_free(&listing);
}

TEST(a_pkey_that_appears_after_it_was_chosen_is_left_alone)
{
    claim_of(pkey_intent);
    assert_plan(OPERATION_INSTALL, "{'0x70':{'guids':[]}}", ACTION_FAIL,
                "someone else uses PKey 0x0070");
    assert_plan(OPERATION_REMOVE, "{'0x70':{'guids':[]}}", ACTION_DONE, "");
    assert_plan(OPERATION_REMOVE, "{'0x70':{'guids':['9']}}", ACTION_DONE, "");
    assert_plan(OPERATION_REMOVE, "{'0x70':{'guids':['9','2']}}", ACTION_TRIM,
                "/0x0070/guids/0000000000000002");
}

TEST(a_membership_that_appears_during_the_create_undoes_it)
{
    struct ufm_claim *claim = claim_of(pkey_intent);

    claim->may_exist = claim->progress.created = true;
    assert_plan(OPERATION_MEND, "{'0x70':{'guids':['1','2']}}", ACTION_DONE, "");
    assert_plan(OPERATION_INSTALL, "{'0x70':{'guids':['1','2']},'0x5a':{'guids':['1']}}",
                ACTION_FAIL, "N1 is a full member of PKey 0x005a");
    assert_plan(OPERATION_INSTALL, "{'0x70':{'guids':['1']}}", ACTION_WAIT,
                "lacks 1 of its 2 ports");
    assert_plan(OPERATION_INSTALL, "{'0x70':{'guids':['1',{'guid':'2','membership':'limited'}]}}",
                ACTION_WAIT, "lacks 1 of its 2 ports");
}

TEST(an_orphan_in_the_way_goes_first_and_another_daemons_does_not)
{
    claim_of(pkey_intent);
    assert_plan(OPERATION_INSTALL, "{'0x71':{'partition':'east_0071','guids':['2']}}", ACTION_CLEAR,
                "/resources/pkeys/0x0071");
    assert_plan(OPERATION_INSTALL, "{'0x71':{'partition':'west_0071','guids':['2']}}", ACTION_FAIL,
                "gets no second");
}

TEST(a_removal_that_ufm_ignores_is_not_sent_again)
{
    struct ufm_claim *claim = claim_of(pkey_intent);

    claim->hosts[1].wanted = false;
    claim->progress = (struct progress){.surplus = 1, .deleted = true};
    assert_plan(OPERATION_MEND, "{'0x70':{'guids':['1','2']}}", ACTION_WAIT, "keeps hosts");
    assert_plan(OPERATION_REMOVE, "{'0x70':{'guids':['1','2']}}", ACTION_WAIT, "keeps a PKey");
}

TEST(a_reservation_is_replaced_only_for_a_host_that_was_given_up)
{
    struct ufm_claim *claim = claim_of(reservation_intent);

    claim->adopted = claim->hosts[0].held = claim->hosts[1].held = true;
    /* UFM may leave out ports that are down. */
    assert_plan(OPERATION_MEND, "{'" RESERVATION "':{'guids':[]}}", ACTION_DONE, "");
    assert_plan(OPERATION_INSTALL, "{'" RESERVATION "':{'guids':[]}}", ACTION_WAIT,
                "none of the job");
    claim->hosts[1].wanted = false;
    assert_plan(OPERATION_MEND, "{'" RESERVATION "':{'guids':['1']}}", ACTION_DONE, "");
    assert_plan(OPERATION_MEND, "{'" RESERVATION "':{'guids':['1','2']}}", ACTION_DELETE,
                RESERVATION);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_pkey_that_appears_after_it_was_chosen_is_left_alone,
                                  drop_claim),
        cmocka_unit_test_teardown(a_membership_that_appears_during_the_create_undoes_it,
                                  drop_claim),
        cmocka_unit_test_teardown(an_orphan_in_the_way_goes_first_and_another_daemons_does_not,
                                  drop_claim),
        cmocka_unit_test_teardown(a_removal_that_ufm_ignores_is_not_sent_again, drop_claim),
        cmocka_unit_test_teardown(a_reservation_is_replaced_only_for_a_host_that_was_given_up,
                                  drop_claim),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
