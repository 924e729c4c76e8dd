/* How searches and reports take turns, with a clock and a searcher that the test works by hand. */
#include <stdio.h>

#include "am/core/private.h"
#include "am/server/throttle.h"
#include "model/fabric/generate.h"
#include "tests/unit/unit.h"

enum {
    MAX_JOBS = 32,
    LONG_MS = 100,
    MINUTE_MS = 60000,
};

struct started_search {
    void (*done)(void *context);
    void *context;
};

static struct {
    struct am_settings settings;
    struct fabric *fabric;
    struct core *core;
    struct driver driver;
    int64_t now_ms, wake_ms;
    done_fn committed;
    void *commit_context;
    struct started_search searches[128]; /* in the order of their start; refits too */
    int started;
    struct waiter waiters[MAX_JOBS];
} world;

static int64_t steady_ms(struct timekeeper *self)
{
    (void)self;
    return world.now_ms;
}

static void wake_at(struct timekeeper *self, int64_t when)
{
    (void)self;
    world.wake_ms = when;
}

static bool count_up(struct timekeeper *self, void *bytes, size_t count)
{
    static unsigned char next;

    (void)self;
    memset(bytes, ++next, count);
    return true;
}

static void commit(struct store *self, const struct store_row *rows, size_t count, done_fn done,
                   void *context)
{
    (void)self;
    (void)rows;
    (void)count;
    world.committed = done;
    world.commit_context = context;
}

static void start_search(struct searcher *self, void (*work)(void *), void (*done)(void *),
                         void *context)
{
    (void)self;
    work(context);
    world.searches[world.started++] = (struct started_search){done, context};
}

static struct timekeeper timekeeper = {steady_ms, steady_ms, wake_at, count_up};
static struct store store = {commit};
static struct searcher searcher = {.start = start_search};

static void settle(void)
{
    while (world.wake_ms <= world.now_ms || world.committed) {
        done_fn committed = world.committed;
        world.committed = NULL;
        if (committed)
            committed(world.commit_context, NULL);
        core_poll(world.core);
    }
}

static void pass_time(void)
{
    world.now_ms += LONG_MS;
    settle();
}

static void end_search(int number)
{
    world.searches[number].done(world.searches[number].context);
    settle();
}

static void end_last_search(void)
{
    end_search(world.started - 1);
}

/* Four hosts to a leaf. */
static int set_up(void **state)
{
    (void)state;
    memset(&world, 0, sizeof world);
    world.now_ms = MINUTE_MS;
    world.driver.name = "advisory";
    assert_int_equal(am_settings_init(&world.settings, NULL), 0);
    world.settings.model.mode = MODE_ENFORCE;
    world.fabric = fabric_generate(
        &(struct blueprint){.hosts = 32, .rails = 1, .hosts_per_leaf = 4}, NULL, NULL);
    world.core =
        core_create(&world.settings, world.fabric, &timekeeper, &store, &world.driver, NULL);
    core_set_searcher(world.core, &searcher);
    return core_start(world.core, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    core_free(world.core);
    fabric_free(world.fabric);
    am_settings_free(&world.settings);
    return 0;
}

static void answered(struct waiter *waiter, enum outcome outcome, const struct job *job)
{
    (void)waiter;
    (void)job;
    assert_int_equal(outcome, OUTCOME_VERDICT);
}

static const struct run *reserve(int job, uid_t uid, const char *hosts, const char *words)
{
    struct job_facts facts = {"ann", "a", "", hosts, .uid = uid, .stamp = 1};
    struct reserve_options options = {0};
    char id[16];

    snprintf(id, sizeof id, "%d", job);
    assert_int_equal(words_parse(words, &facts.words, NULL), 0);
    if (strstr(words, "wait"))
        options.wait_ms = MINUTE_MS;
    world.waiters[job] = (struct waiter){.done = answered, .timeout_ms = MINUTE_MS};
    core_reserve(world.core, (struct job_name){"c", id}, &facts, options, &world.waiters[job]);
    settle();
    return core_find_job(world.core, (struct job_name){"c", id})->run;
}

TEST(a_short_search_passes_a_long_one_whose_trees_are_then_refitted)
{
    const struct run *slow = reserve(1, 1, "n1,n5", "sat");
    const struct run *quick = reserve(2, 2, "n2,n6", "sat");

    assert_int_equal(world.started, 1);
    pass_time();
    end_search(1);
    assert_int_equal(quick->state, RUN_GRANTED);
    end_search(0);
    end_search(2);
    assert_int_equal(slow->state, RUN_GRANTED);
    assert_int_equal(core_counters(world.core)->stale_searches, 0);

    const struct tree *first = slow->grant->shared.placement->trees;
    const struct tree *second = quick->grant->shared.placement->trees;
    assert_int_not_equal(first->id, second->id);
    assert_int_not_equal(first->links[0].child_port, second->links[0].child_port);
}

TEST(a_stream_of_short_searches_does_not_starve_a_long_one)
{
    const struct run *slow = reserve(1, 1, "n1,n5", "sat");
    int own_search = 0;

    pass_time();
    for (int job = 2; slow->state != RUN_GRANTED; job++) {
        int started = world.started;
        char hosts[32];
        assert_in_range(job, 2, 6);
        snprintf(hosts, sizeof hosts, "n[%d-%d]", 4 * job + 1, 4 * job + 2);
        reserve(job, 2, hosts, "sat");
        if (world.started > started)
            end_last_search();
        end_search(own_search);
        own_search = world.started - 1;
    }
}

TEST(a_job_that_waits_passes_only_if_it_shares_no_leaf)
{
    const struct run *slow = reserve(1, 1, "n1,n5", "sat,wait");
    const struct run *rival = reserve(2, 2, "n1,n6", "sat,wait");
    const struct run *distant = reserve(3, 3, "n9,n13", "sat,wait");

    pass_time();
    end_search(1);
    assert_int_equal(distant->state, RUN_GRANTED);
    assert_int_equal(world.started, 2);
    end_search(0);
    end_last_search();
    assert_int_equal(slow->state, RUN_GRANTED);
    end_last_search();
    assert_int_equal(rival->refusal.reason, REASON_HCA_LIMIT);
}

TEST(a_limit_holds_for_searches_side_by_side)
{
    assert_int_equal(core_set(world.core, "tenant_max_jobs", "1", NULL), 0);
    const struct run *slow = reserve(1, 1, "n1,n5", "sat");

    pass_time();
    reserve(2, 2, "n9,n13", "sat");
    end_search(1);
    end_search(0);
    end_last_search();
    assert_int_equal(slow->refusal.reason, REASON_TENANT_LIMIT);
}

TEST(one_user_cannot_take_all_long_turns)
{
    for (int job = 1; job < MAX_JOBS; job++) {
        const struct run *run = reserve(job, 1, "n1,n5", "sat");
        pass_time();
        /* All but the first two have been told to stop. */
        if (job > 2)
            end_last_search();
        assert_int_equal(run->state, RUN_QUEUED);
    }
    const struct run *other = reserve(0, 2, "n9,n13", "sat");
    pass_time();
    end_last_search();
    assert_int_equal(other->state, RUN_GRANTED);
}

TEST(a_user_is_refused_only_for_their_own_reports)
{
    struct throttle throttle = {0};
    const int64_t second_us = 1000000;

    for (uid_t uid = 1; uid <= 12; uid++)
        throttle_charge(&throttle, uid, second_us, second_us);
    assert_false(throttle_allows(&throttle, 1, second_us));
    assert_true(throttle_allows(&throttle, 13, second_us));
    assert_true(throttle_allows(&throttle, 1 + THROTTLE_SLOTS, second_us));
    assert_true(throttle_allows(&throttle, 1, 11 * second_us));
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_WORLD(a_short_search_passes_a_long_one_whose_trees_are_then_refitted),
        IN_WORLD(a_stream_of_short_searches_does_not_starve_a_long_one),
        IN_WORLD(a_job_that_waits_passes_only_if_it_shares_no_leaf),
        IN_WORLD(a_limit_holds_for_searches_side_by_side),
        IN_WORLD(one_user_cannot_take_all_long_turns),
        cmocka_unit_test(a_user_is_refused_only_for_their_own_reports),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
