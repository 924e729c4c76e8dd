/* Tree-hours, in the real core, with a clock and a store that the test works by hand. */
#include <stdio.h>
#include <stdlib.h>

#include "am/core/private.h"
#include "am/report/period.h"
#include "common/hostlist.h"
#include "model/fabric/generate.h"
#include "tests/unit/unit.h"

#define HOUR_MS INT64_C(3600000)

static struct {
    struct am_settings settings;
    struct fabric *fabric;
    struct core *core;
    struct driver driver;
    int64_t now_ms, stamp;
    json_object *rows; /* by kind, then by name */
    int commits;
    done_fn done;
    void *context;
} world;

static int64_t steady_ms(struct timekeeper *self)
{
    (void)self;
    return world.now_ms;
}

static int64_t wall_us(struct timekeeper *self)
{
    return steady_ms(self) * 1000;
}

static void wake_at(struct timekeeper *self, int64_t when)
{
    (void)self;
    (void)when;
}

static bool no_chance(struct timekeeper *self, void *bytes, size_t count)
{
    (void)self;
    memset(bytes, 1, count);
    return true;
}

static void commit(struct store *self, const struct store_row *rows, size_t count, done_fn done,
                   void *context)
{
    (void)self;
    for (const struct store_row *row = rows; row < rows + count; row++) {
        json_object *names = json_get(world.rows, row->kind, json_type_object);
        assert_non_null(names);
        if (row->value)
            json_put_text(names, row->name, row->value);
        else
            json_object_object_del(names, row->name);
    }
    world.commits++;
    world.done = done;
    world.context = context;
}

static struct timekeeper timekeeper = {steady_ms, wall_us, wake_at, no_chance};
static struct store store = {commit};

/* Returns how many commits that took. */
static int settle(void)
{
    world.commits = 0;
    for (core_poll(world.core); world.done; core_poll(world.core)) {
        done_fn done = world.done;
        world.done = NULL;
        done(world.context, NULL);
    }
    return world.commits;
}

static void restart(void)
{
    core_free(world.core);
    world.core =
        core_create(&world.settings, world.fabric, &timekeeper, &store, &world.driver, NULL);
    assert_non_null(world.core);
    json_object_object_foreach(world.rows, kind, names) {
        if (!strcmp(kind, CHARGE_ROW_KIND))
            continue;
        json_object_object_foreach(names, name, value)
            assert_int_equal(core_restore(world.core, kind, name, json_as_text(value), NULL), 0);
    }
    assert_int_equal(core_start(world.core, NULL), 0);
    settle();
}

static int set_up(void **state)
{
    static const char kinds[] =
        "{\"books\":{},\"charge\":{},\"grant\":{},\"history\":{},\"job\":{},\"usage\":{}}";

    (void)state;
    memset(&world, 0, sizeof world);
    world.now_ms = 1000 * HOUR_MS;
    world.driver.name = "advisory";
    world.rows = json_parse_object(kinds, strlen(kinds), NULL);
    assert_int_equal(am_settings_init(&world.settings, NULL), 0);
    world.settings.history_size = 0;
    world.fabric = fabric_generate(&(struct blueprint){.hosts = 8, .rails = 2}, NULL, NULL);
    restart();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    core_free(world.core);
    fabric_free(world.fabric);
    am_settings_free(&world.settings);
    json_object_put(world.rows);
    return 0;
}

static void answered(struct waiter *waiter, enum outcome outcome, const struct job *job)
{
    (void)waiter;
    (void)job;
    assert_int_equal(outcome, OUTCOME_VERDICT);
}

/* These return how many commits they took. */
static int reserve(const char *id, const char *hosts, const char *words)
{
    struct job_facts facts = {"ann", "a", "", hosts, .stamp = ++world.stamp};
    struct waiter waiter = {.done = answered, .timeout_ms = 1000};

    assert_int_equal(words_parse(words, &facts.words, NULL), 0);
    core_reserve(world.core, (struct job_name){"c", id}, &facts, (struct reserve_options){0},
                 &waiter);
    return settle();
}

static int release(const char *id)
{
    core_release(world.core, (struct job_name){"c", id}, ++world.stamp, "test", NULL);
    return settle();
}

static int drop(const char *id, const char *list)
{
    struct strlist hosts = {0};

    assert_int_equal(hostlist_expand(list, &hosts, NULL), 0);
    assert_true(
        core_drop_hosts(world.core, (struct job_name){"c", id}, ++world.stamp, &hosts, HOSTS_LOST));
    strlist_free(&hosts);
    return settle();
}

static int64_t first_row(const char *key)
{
    json_object *rows = usage_json(world.core);

    assert_true(json_length(rows) > 0);
    int64_t value = json_get_int(json_object_array_get_idx(rows, 0), key, -1);
    json_object_put(rows);
    return value;
}

/* The hours count from the test's start. */
static struct period *start_period(int since_hour, int until_hour)
{
    json_object *request = json_object_new_object();

    json_put_int(request, "since", (1000 + since_hour) * HOUR_MS / 1000);
    json_put_int(request, "until", (1000 + until_hour) * HOUR_MS / 1000);
    struct period *period =
        period_start(&(struct viewer){.core = world.core, .sees_all = true}, request, NULL);
    assert_non_null(period);
    json_object_put(request);
    return period;
}

static void pass_charge(const struct charge_scan *scan, const char *name, const char *text)
{
    json_object *value = json_parse_object(text, strlen(text), NULL);
    enum evidence evidence;
    struct charge charge;

    assert_int_equal(charge_read_json(value, &charge, NULL), 0);
    assert_true(charge_parse_name(name, &charge.id, &evidence));
    assert_int_equal(scan->each(scan->context, &charge, NULL), 0);
    json_object_put(value);
}

static int64_t finish_period(struct period *period, const char *key)
{
    struct charge_scan scan = period_scan(period);

    json_object_object_foreach(json_get(world.rows, "charge", json_type_object), name, text)
        pass_charge(&scan, name, json_as_text(text));
    json_object *reply = period_json(period);
    int64_t total = json_get_int(json_get(reply, "totals", json_type_object), key, -1);
    json_object *series = json_get(reply, "series", json_type_array);
    int64_t of_series = 0;
    for (size_t i = 0; i < json_length(series); i++)
        of_series += json_get_int(json_object_array_get_idx(series, i), key, 0);
    assert_int_equal(of_series, total);
    json_object_put(reply);
    period_free(period);
    return total;
}

static int64_t in_hours(int since_hour, int until_hour, const char *key)
{
    return finish_period(start_period(since_hour, until_hour), key);
}

#define assert_tree_hours(hours)                                                                   \
    do {                                                                                           \
        assert_int_equal(first_row("tree_ms"), (hours)*HOUR_MS);                                   \
        assert_int_equal(in_hours(0, 100, "tree_ms"), (hours)*HOUR_MS);                            \
    } while (0)

TEST(a_job_counts_while_it_runs_and_across_restarts)
{
    reserve("1", "n[1-4]", "");
    world.now_ms += HOUR_MS;
    assert_tree_hours(2);
    restart();
    world.now_ms += 2 * HOUR_MS;
    assert_tree_hours(6);
    release("1");
    release("1");
    world.now_ms += HOUR_MS;
    restart();
    assert_tree_hours(6);
    assert_int_equal(first_row("grants"), 1);
}

TEST(a_shrinking_job_pays_for_each_tree_as_long_as_it_had_it)
{
    reserve("1", "n[1-6]", "groups=2");
    world.now_ms += HOUR_MS;
    drop("1", "n6");
    assert_int_equal(first_row("trees"), 4);
    world.now_ms += HOUR_MS;
    drop("1", "n5");
    assert_tree_hours(8);
    restart();
    world.now_ms += HOUR_MS;
    assert_tree_hours(10);
    drop("1", "n[1-2]");
    world.now_ms += HOUR_MS;
    release("1");
    assert_tree_hours(10);
    assert_int_equal(first_row("grants"), 1);
    assert_int_equal(first_row("refusals"), 0);
}

TEST(a_lost_rail_stops_counting)
{
    uint64_t leaves[2];

    reserve("1", "n[1-2]", "");
    for (size_t i = 0; i < 2; i++)
        leaves[i] = world.core->grants->shared.placement->trees[i].root;
    world.now_ms += HOUR_MS;
    assert_int_equal(core_set_aside(world.core, leaves, 1, NULL), 0);
    assert_int_equal(settle(), 1);
    assert_int_equal(world.core->counters.trees_lost, 1);
    restart();
    world.now_ms += HOUR_MS;
    assert_tree_hours(3);
    assert_int_equal(core_set_aside(world.core, leaves, 2, NULL), 0);
    settle();
    world.now_ms += HOUR_MS;
    assert_tree_hours(3);
    assert_int_equal(first_row("jobs"), 0);
}

TEST(accounting_takes_no_commit_of_its_own)
{
    assert_int_equal(reserve("1", "n[1-4]", "groups=2"), 1);
    assert_int_equal(reserve("2", "n[1-4]", ""), 1);
    world.now_ms += HOUR_MS;
    assert_int_equal(drop("1", "n4"), 1);
    assert_int_equal(release("1"), 1);
    restart();
    assert_tree_hours(4);
    assert_int_equal(first_row("refusals"), 1);
}

TEST(a_clock_set_back_takes_nothing_away)
{
    reserve("1", "n[1-2]", "");
    world.now_ms -= HOUR_MS;
    assert_tree_hours(0);
    release("1");
    restart();
    assert_tree_hours(0);
}

TEST(a_period_has_only_its_share_of_a_job_that_shrinks)
{
    reserve("1", "n[1-4]", "groups=2");
    world.now_ms += 2 * HOUR_MS;
    drop("1", "n4");
    world.now_ms += 2 * HOUR_MS;
    for (int round = 0; round < 2; round++) {
        assert_int_equal(in_hours(0, 1, "tree_ms"), 4 * HOUR_MS);
        assert_int_equal(in_hours(1, 3, "tree_ms"), 6 * HOUR_MS);
        assert_int_equal(in_hours(3, 9, "tree_ms"), 2 * HOUR_MS);
        assert_int_equal(in_hours(0, 1, "grants"), 1);
        assert_int_equal(in_hours(1, 9, "grants"), 0);
        release("1");
        restart();
    }
}

TEST(a_spare_brings_new_trees_but_no_second_grant)
{
    reserve("1", "n[1-3]", "spare=1");
    world.now_ms += HOUR_MS;
    drop("1", "n1");
    restart();
    world.now_ms += HOUR_MS;
    assert_tree_hours(4);
    release("1");
    assert_int_equal(first_row("grants"), 1);
    assert_int_equal(in_hours(0, 9, "grants"), 1);
}

TEST(a_job_that_changes_while_the_store_is_read_counts_once)
{
    reserve("1", "n[1-4]", "groups=2");
    world.now_ms += HOUR_MS;
    struct period *period = start_period(0, 9);
    world.now_ms += HOUR_MS;
    drop("1", "n4");
    world.now_ms += HOUR_MS;
    release("1");
    assert_int_equal(finish_period(period, "tree_ms"), 4 * HOUR_MS);
}

TEST(a_wait_counts_while_it_lasts_and_outlives_a_crash)
{
    struct job_facts facts = {"ann", "a", "", "n[1-3]", .stamp = 9};
    struct waiter waiter = {.done = answered, .timeout_ms = 9 * HOUR_MS};

    reserve("1", "n[1-2]", "");
    core_reserve(world.core, (struct job_name){"c", "2"}, &facts,
                 (struct reserve_options){.wait_ms = 9 * HOUR_MS}, &waiter);
    settle();
    world.now_ms += HOUR_MS;
    assert_int_equal(in_hours(0, 9, "wait_node_ms"), 3 * HOUR_MS);
    settle();
    restart();
    world.now_ms += HOUR_MS;
    core_reserve(world.core, (struct job_name){"c", "2"}, &facts,
                 (struct reserve_options){.wait_ms = 9 * HOUR_MS}, &waiter);
    settle();
    world.now_ms += HOUR_MS;
    release("1");
    world.now_ms += HOUR_MS;
    assert_int_equal(in_hours(0, 9, "wait_node_ms"), 6 * HOUR_MS);
    assert_int_equal(in_hours(1, 2, "wait_node_ms"), 0);
}

TEST(a_pending_job_counts_while_the_scheduler_lists_it)
{
    static const char text[] = "{\"jobs\":[{\"job\":\"7\",\"nodes\":5,\"tenant\":\"a\"}]}";
    json_object *request = json_parse_object(text, strlen(text), NULL);

    for (int hour = 0; hour < 2; hour++) {
        core_set_pending(world.core, "c",
                         json_object_get(json_get(request, "jobs", json_type_array)));
        core_set_pending(world.core, "other", json_object_new_array());
        world.now_ms += HOUR_MS;
        settle();
    }
    core_set_pending(world.core, "c", json_object_new_array());
    settle();
    world.now_ms += HOUR_MS;
    assert_int_equal(in_hours(1, 9, "pending_node_ms"), 5 * HOUR_MS);
    assert_int_equal(in_hours(0, 9, "pending_node_ms"), 10 * HOUR_MS);
    json_object_put(request);
}

TEST(an_outage_is_billed_only_to_the_jobs_that_ran_through_it)
{
    int64_t start = world.now_ms / 1000;

    reserve("1", "n[1-2]", "");
    reserve("2", "n[3-4]", "");
    reserve("3", "n[5-6]", "");
    world.now_ms += HOUR_MS;
    settle();
    world.now_ms += 4 * HOUR_MS;
    restart();
    core_note_end(world.core, (struct job_name){"c", "1"}, INT64_MAX, -1, start + 7200);
    release("1");
    /* Slurm has forgotten this one. */
    core_note_end(world.core, (struct job_name){"c", "2"}, INT64_MAX, -1, 0);
    release("2");
    release("3");
    assert_tree_hours(INT64_C(2) * (2 + 1 + 5));
}

TEST(tenants_beyond_the_limit_are_added_up)
{
    char name[16];

    for (int i = 0; i < USAGE_MAX_ACCOUNTS + 3; i++) {
        snprintf(name, sizeof name, "t%d", i);
        usage_add(&world.core->usage, "c", name, false, 1, (struct usage_sums){.tree_ms = HOUR_MS});
    }
    usage_add(&world.core->usage, "c", "T0", false, 1, (struct usage_sums){.tree_ms = HOUR_MS});
    assert_int_equal(HASH_COUNT(world.core->usage.accounts), USAGE_MAX_ACCOUNTS + 1);
    assert_int_equal(first_row("tree_ms"), 3 * HOUR_MS); /* the brackets sort first */
}

TEST(a_damaged_account_is_refused)
{
    struct error error;

    assert_int_equal(core_restore(world.core, "usage", "enforced/a", "{\"tenant\":\"a\"}", &error),
                     -1);
    assert_contains(error.text, "usage enforced/a: it has no tenant, or no sums");
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_WORLD(a_job_counts_while_it_runs_and_across_restarts),
        IN_WORLD(a_shrinking_job_pays_for_each_tree_as_long_as_it_had_it),
        IN_WORLD(a_lost_rail_stops_counting),
        IN_WORLD(accounting_takes_no_commit_of_its_own),
        IN_WORLD(a_clock_set_back_takes_nothing_away),
        IN_WORLD(a_period_has_only_its_share_of_a_job_that_shrinks),
        IN_WORLD(a_spare_brings_new_trees_but_no_second_grant),
        IN_WORLD(a_job_that_changes_while_the_store_is_read_counts_once),
        IN_WORLD(a_wait_counts_while_it_lasts_and_outlives_a_crash),
        IN_WORLD(a_pending_job_counts_while_the_scheduler_lists_it),
        IN_WORLD(an_outage_is_billed_only_to_the_jobs_that_ran_through_it),
        IN_WORLD(tenants_beyond_the_limit_are_added_up),
        IN_WORLD(a_damaged_account_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
