#include <signal.h>

#include "tests/unit/steer/rig.h"

TEST(a_job_is_treated_by_its_words)
{
    assert_int_equal(steering_treatment(&submit(NULL, 2, 10)->view), TREAT_AS_STOCK);
    assert_int_equal(steering_treatment(&submit("off", 2, 10)->view), TREAT_AS_STOCK);
    assert_int_equal(steering_treatment(&submit("nonsense", 2, 10)->view), TREAT_AS_STOCK);
    assert_int_equal(steering_treatment(&submit("preferred", 2, 10)->view), TREAT_STEERED);
    assert_int_equal(steering_treatment(&submit("wait", 2, 10)->view), TREAT_WAITING);
}

TEST(a_job_goes_to_a_leaf_with_room)
{
    hold(0x0003, 10);
    assert_int_equal(place(submit("preferred", 2, 10), ALL_NODES), 0x0030);
    assert_int_equal(place(submit("preferred", 2, 10), 0x000c), 0);
}

TEST(a_start_counts_before_the_daemon_knows_of_it)
{
    struct job *first = submit("preferred", 2, 10);

    signal_daemon(SIGSTOP);
    start(first, 0x0003);
    uint32_t nodes = place(submit("preferred", 2, 10), ALL_NODES);
    signal_daemon(SIGCONT);
    assert_int_equal(nodes, 0x0030);
    WAIT_FOR(is_granted(first));
}

TEST(an_end_counts_before_the_daemon_knows_of_it)
{
    struct job *first = hold(0x0003, 10);

    signal_daemon(SIGSTOP);
    end(first);
    uint32_t nodes = place(submit("preferred", 2, 10), 0x000c);
    signal_daemon(SIGCONT);
    assert_int_equal(nodes, 0x000c);
    WAIT_FOR(!is_granted(first));
}

TEST(a_waiting_job_is_held_back_only_where_waiting_helps)
{
    struct job *holder = hold(0x0003, 10), *job = submit("wait", 2, 10);

    assert_true(is_held_back(job, 0x000c, NULL));
    assert_contains(job->why, "switch_full");
    WAIT_FOR(daemon_says("jobs", "switch_full"));
    assert_false(is_held_back(job, 0x0003, holder));
    assert_false(is_held_back(job, 0x0030, NULL));
    assert_true(is_held_back(job, ETHERNET_NODE | 0x0010, NULL));
    assert_contains(job->why, "others can");
    assert_false(is_held_back(submit("wait,rails=2", 2, 10), 0x0030, NULL));
}

TEST(a_plan_starts_when_the_first_tree_comes_free)
{
    uint32_t planned;
    time_t starts;

    hold(0x0003, 40);
    hold(0x0030, 30);
    struct job *shortest = hold(0x0300, 10);
    hold(0x3000, 20);
    assert_int_equal(plan(submit("wait", 2, 5), ALL_NODES, &planned, &starts), PLAN_FOUND);
    assert_int_equal(starts, shortest->ends);
    assert_int_equal(planned, 0x0c00);
    assert_int_equal(plan(submit("wait,rails=2", 2, 5), ALL_NODES, &planned, &starts), PLAN_NEVER);
}

TEST(planned_trees_are_kept_only_from_jobs_that_would_delay_them)
{
    uint32_t planned;
    time_t starts;

    hold(0x0003, 10);
    struct job *wide = submit("wait", 14, 10), *lengthy = submit("preferred", 2, 60);
    assert_int_equal(plan(wide, 0x3fff, &planned, &starts), PLAN_FOUND);
    assert_int_equal(place(lengthy, 0xc000), 0);
    assert_int_equal(place(submit("preferred", 2, 2), 0xc000), 0xc000);
    lengthy->view.priority = 2;
    assert_int_equal(place(lengthy, 0xc000), 0xc000);
    lengthy->view.priority = 1;
    end(wide);
    assert_int_equal(place(lengthy, 0xc000), 0xc000);
}

TEST(a_task_gets_the_trees_that_were_planned_for_its_array)
{
    struct job *holder = hold(0x0003, 10), *array = submit("wait", 2, 60);
    struct job *task = submit("wait", 2, 60);
    uint32_t planned;
    time_t starts;

    assert_int_equal(plan(array, 0x000f, &planned, &starts), PLAN_FOUND);
    end(holder);
    task->view.array_id = array->view.id;
    start(task, planned);
    WAIT_FOR(is_granted(task));
}

TEST(the_plugin_follows_its_settings)
{
    const struct job_view *job = &submit("wait", 2, 10)->view;

    write_site_file("steer no\n");
    WAIT_FOR(steering_treatment(job) == TREAT_AS_STOCK);
    WAIT_FOR(log_has("steering is switched off"));
    write_site_file("");
    WAIT_FOR(steering_treatment(job) == TREAT_WAITING);
}

TEST(a_stale_snapshot_is_not_used)
{
    const struct job_view *job = &submit("wait", 2, 10)->view;

    write_site_file("steer_stale_after 2\nno_such_setting 1\n");
    WAIT_FOR(log_has("no_such_setting"));
    signal_daemon(SIGSTOP);
    WAIT_FOR(steering_treatment(job) == TREAT_AS_STOCK);
    write_site_file("");
    signal_daemon(SIGCONT);
    WAIT_FOR(steering_treatment(job) == TREAT_WAITING);
}

/* Slurm's thread decides all the while that the other thread replaces the model and its promises.
 */
TEST(a_restarted_daemon_is_followed)
{
    struct job *holder = hold(0x0003, 10), *job = submit("wait", 2, 10);
    uint32_t planned;
    time_t starts;

    assert_int_equal(plan(job, 0x000f, &planned, &starts), PLAN_FOUND);
    restart_daemon();
    WAIT_FOR(plan(job, 0x000f, &planned, &starts) == PLAN_FOUND &&
             daemon_says("status", "\"current\":true"));
    assert_int_equal(starts, holder->ends);
    assert_true(log_has("has no current snapshot"));
}

#define STEER_TEST(name) cmocka_unit_test_teardown(name, end_all_jobs)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STEER_TEST(a_job_is_treated_by_its_words),
        STEER_TEST(a_job_goes_to_a_leaf_with_room),
        STEER_TEST(a_start_counts_before_the_daemon_knows_of_it),
        STEER_TEST(an_end_counts_before_the_daemon_knows_of_it),
        STEER_TEST(a_waiting_job_is_held_back_only_where_waiting_helps),
        STEER_TEST(a_plan_starts_when_the_first_tree_comes_free),
        STEER_TEST(planned_trees_are_kept_only_from_jobs_that_would_delay_them),
        STEER_TEST(a_task_gets_the_trees_that_were_planned_for_its_array),
        STEER_TEST(the_plugin_follows_its_settings),
        STEER_TEST(a_stale_snapshot_is_not_used),
        STEER_TEST(a_restarted_daemon_is_followed),
    };

    return cmocka_run_group_tests(tests, rig_up, rig_down);
}
