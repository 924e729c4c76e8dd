#include <signal.h>
#include <stdio.h>

#include "tests/unit/steer/rig.h"

static struct job *run_plain(uint32_t nodes)
{
    struct job *job = submit(NULL, (uint32_t)__builtin_popcount(nodes), 60);

    start(job, nodes);
    return job;
}

TEST(only_jobs_that_ask_are_steered)
{
    assert_false(is_steered(submit(NULL, 2, 10)));
    assert_false(is_steered(submit("off", 2, 10)));
    assert_false(is_steered(submit("nonsense", 2, 10)));
    assert_true(is_steered(submit("preferred", 2, 10)));
    assert_false(steering_concerns(&submit("preferred", 2, 10)->view, SELECT_PLANNED));
    assert_true(steering_concerns(&submit("wait", 2, 10)->view, SELECT_PLANNED));
}

TEST(a_preferred_job_goes_to_a_leaf_with_room_and_never_waits)
{
    hold(0x0003, 10);
    assert_int_equal(try_now(submit("preferred", 2, 10), ALL_NODES), 0x0030);
    assert_int_equal(try_now(submit("preferred", 2, 10), 0x000c), 0x000c);
}

TEST(only_a_job_that_insists_takes_heavier_nodes_for_trees)
{
    hold(0x0003, 10);
    for (uint32_t node = 4; node < NODE_COUNT; node++)
        cluster.weights[node] = node < 8 ? 100 : 50;
    assert_int_equal(try_now(submit("preferred", 2, 10), ALL_NODES), 0x000c);
    assert_int_equal(try_now(submit("wait", 2, 10), ALL_NODES), 0x0300);
}

TEST(only_a_job_that_insists_takes_fewer_nodes_for_trees)
{
    struct job *preferred = submit("preferred", 2, 10), *insisting = submit("wait", 2, 10);

    hold(0x1100, 10);
    preferred->view.wanted = insisting->view.wanted = 6;
    assert_int_equal(try_now(preferred, ALL_NODES), 0x003f);
    assert_int_equal(try_now(insisting, ALL_NODES), 0x000f);
}

TEST(a_start_counts_before_the_daemon_knows_of_it)
{
    struct job *first = submit("preferred", 2, 10);

    signal_daemon(SIGSTOP);
    start(first, 0x0003);
    uint32_t nodes = try_now(submit("preferred", 2, 10), ALL_NODES);
    signal_daemon(SIGCONT);
    assert_int_equal(nodes, 0x0030);
    WAIT_FOR(is_granted(first));
}

TEST(an_end_counts_before_the_daemon_knows_of_it)
{
    struct job *first = hold(0x0003, 10);

    signal_daemon(SIGSTOP);
    end(first);
    uint32_t nodes = try_now(submit("wait", 2, 10), 0x000c);
    signal_daemon(SIGCONT);
    assert_int_equal(nodes, 0x000c);
    WAIT_FOR(!is_granted(first));
}

TEST(a_job_stays_pending_only_where_that_helps)
{
    struct job *job = submit("wait", 2, 10), *required = submit("required", 2, 10);

    hold(0x0003, 10);
    assert_int_equal(try_now(job, 0x000c), 0);
    assert_contains(job->why, "switch_full");
    WAIT_FOR(daemon_says("jobs", "switch_full"));
    assert_int_equal(try_now(required, 0x000c), 0x000c);
    assert_int_equal(try_now(required, ETHERNET_NODE | 0x0010), 0);
    assert_string_equal(required->why,
                        "unknown_host: e1 is not in the fabric; other nodes can have trees");
    assert_int_equal(try_now(submit("wait,rails=2", 2, 10), 0x0030), 0x0030);
    assert_int_equal(try_now(submit("wait,groups=2", 4, 10), 0x00f0), 0);
}

TEST(jobs_are_steered_round_a_drain_and_wait_for_its_end)
{
    struct job *preferred = submit("preferred", 2, 10);

    set_drain("leaf1", "new fan");
    WAIT_FOR(try_now(preferred, ALL_NODES) == 0x0030);
    assert_int_equal(try_now(submit("required", 2, 10), ALL_NODES), 0x0030);

    set_drain("spine1", "firmware");
    struct job *wide = submit("wait", 6, 10);
    WAIT_FOR(try_now(wide, 0xfff0) == 0);
    assert_string_equal(wide->why, "no_aggregation_node: switch spine1 is drained (firmware); it "
                                   "can have trees after sharp_cmd resume");
    set_drain("leaf1", NULL);
    set_drain("spine1", NULL);
    WAIT_FOR(try_now(wide, ALL_NODES) == 0x003f);
}

TEST(a_plan_starts_when_the_first_tree_comes_free)
{
    struct job *job = submit("wait", 2, 5);

    hold(0x0003, 40);
    hold(0x0030, 30);
    struct job *shortest = hold(0x0300, 10);
    hold(0x3000, 20);
    assert_int_equal(plan(job, 0xffff), 0x0c00);
    assert_int_equal(job->planned_start, shortest->ends);
}

TEST(a_plan_stays_where_it_is_although_another_leaf_has_room)
{
    struct job *holder = hold(0x0003, 2), *job = submit("wait", 2, 100);

    run_plain(0x0ff0);
    hold(0x3000, 500);
    for (unsigned pass = 0; pass < 3; pass++) {
        assert_true(plan(job, 0x3fff));
        assert_int_equal(job->planned_start, holder->ends);
    }
}

TEST(planned_trees_are_kept_only_from_jobs_that_would_delay_them)
{
    hold(0x0003, 10);
    struct job *wide = submit("wait", 14, 10), *lengthy = submit("wait", 2, 60);
    assert_int_equal(plan(wide, 0x3fff), 0x3fff);
    assert_int_equal(try_now(lengthy, 0xc000), 0);
    assert_int_equal(try_now(submit("wait", 2, 2), 0xc000), 0xc000);
    lengthy->view.priority = 2;
    assert_int_equal(try_now(lengthy, 0xc000), 0xc000);
    lengthy->view.priority = 1;
    end(wide);
    assert_int_equal(try_now(lengthy, 0xc000), 0xc000);
}

TEST(planned_trees_are_not_kept_from_a_higher_tier)
{
    hold(0x0003, 10);
    struct job *wide = submit("wait", 14, 10), *urgent = submit("wait", 2, 60);
    wide->view.priority = 2;
    assert_int_equal(plan(wide, 0x3fff), 0x3fff);
    assert_int_equal(try_now(urgent, 0xc000), 0);
    urgent->view.tier = 1;
    assert_int_equal(try_now(urgent, 0xc000), 0xc000);
}

TEST(a_job_that_loses_its_plan_keeps_no_trees)
{
    hold(0x0003, 10);
    struct job *wide = submit("wait", 14, 10), *lengthy = submit("wait", 2, 60);
    assert_int_equal(plan(wide, 0x3fff), 0x3fff);
    assert_int_equal(try_now(lengthy, 0xc000), 0);
    assert_int_equal(plan(wide, ETHERNET_NODE | 0x1fff), 0);
    assert_int_equal(try_now(lengthy, 0xc000), 0xc000);
}

TEST(a_task_gets_the_trees_that_were_planned_for_its_array)
{
    struct job *holder = hold(0x0003, 10), *array = submit("wait", 2, 60);
    struct job *task = submit("wait", 2, 60);
    uint32_t planned = plan(array, 0x000f);

    assert_int_equal(array->planned_start, holder->ends);
    end(holder);
    task->view.array_id = array->view.id;
    start(task, planned);
    WAIT_FOR(is_granted(task));
}

TEST(jobs_at_a_limit_leave_the_queue_together_and_come_back_when_it_is_free)
{
    struct job *holder = hold(0x0003, 10), *first = submit("wait", 2, 10);
    struct job *second = submit("wait", 2, 10), *other = submit("wait", 2, 10);
    struct job *preferred = submit("preferred", 2, 10), *later = submit("wait", 2, 10);
    time_t submitted = second->begins, own_begin = later->begins = submitted + 3600;

    other->view.account = "biology";
    set_limit("max_jobs", 1);
    WAIT_FOR(!try_now(first, ALL_NODES));
    assert_true(first->begins > submitted + 5 && second->begins > submitted + 5);
    assert_contains(second->why, "tenant_limit: physics holds 1 job (limit 1)");
    assert_true(other->begins <= time(NULL) && preferred->begins <= time(NULL));
    end(holder);
    assert_int_equal(second->begins, submitted);
    assert_int_equal(later->begins, own_begin);
    assert_string_equal(later->why, "");
}

TEST(a_job_that_waited_in_slurm_does_not_wait_again_in_the_daemon)
{
    struct job *bounded = submit("wait=600", 4, 10), *job = submit("wait", 2, 10);

    hold(0x0003, 10);
    start(bounded, 0x003c);
    WAIT_FOR(daemon_says("jobs", "switch_full"));
    assert_int_equal(try_now(job, 0x00c0), 0x00c0);
    start(job, 0x00c0);
    WAIT_FOR(is_granted(job));
}

TEST(a_component_does_not_wait_for_its_own_job)
{
    struct job *first = submit("wait", 2, 10), *second = submit("wait", 2, 10);

    first->view.leader = second->view.leader = first->view.id;
    assert_int_equal(plan(first, 0x000f), 0x0003);
    assert_int_equal(plan(second, 0x00fc), 0x0030);
    set_limit("max_jobs", 1);
    start(first, 0x0003);
    /* Until the plugin knows of the limit, the job goes to the leaf that has a tree. */
    WAIT_FOR(try_now(second, 0x00fc) == 0x000c);
}

TEST(a_victim_frees_both_nodes_and_trees)
{
    struct job *bystander = run_plain(0x0003), *holder = hold(0x000c, 10);
    struct job *urgent = submit("wait", 2, 10);

    bystander->is_preemptable = holder->is_preemptable = true;
    assert_int_equal(try_now(urgent, 0x000f), 0x000c);
    assert_int_equal(urgent->victim_count, 1);
    assert_int_equal(urgent->victims[0], holder->view.id);
    assert_int_equal(plan(urgent, 0x000f), 0x000c);
    assert_true(urgent->planned_start <= time(NULL));
}

TEST(a_job_preempts_for_a_tree_alone_only_if_the_site_says_so)
{
    struct job *holder = hold(0x0003, 10), *urgent = submit("wait", 2, 10);

    holder->is_preemptable = true;
    assert_int_equal(try_now(urgent, 0x000f), 0);
    write_site_file("preempt_for_trees yes\n");
    WAIT_FOR(try_now(urgent, 0x000f) == 0x000c);
    assert_int_equal(urgent->victim_count, 1);
    assert_int_equal(urgent->victims[0], holder->view.id);
    write_site_file("");
    WAIT_FOR(!try_now(urgent, 0x000f));
}

TEST(a_required_job_that_would_preempt_in_vain_is_cancelled)
{
    struct job *urgent = submit("required", 2, 10);

    hold(0x3333, 10);
    run_plain(0xcccc)->is_preemptable = true;
    assert_int_equal(try_now(urgent, 0xffff), 0);
    assert_contains(urgent->why, "switch_full");
    WAIT_FOR(urgent->is_cancelled);
}

TEST(a_required_job_that_has_preempted_waits_for_its_victims_nodes)
{
    struct job *urgent = submit("required", 2, 10);

    hold(0x0003, 10);
    assert_int_equal(try_now(urgent, 0x000c), 0x000c);
    urgent->view.has_preempted = true;
    assert_int_equal(try_now(urgent, 0x000c), 0);
    assert_contains(urgent->why, "other nodes have trees, and are busy");
}

TEST(a_reservation_keeps_its_trees_for_its_period)
{
    struct job *outside = submit("wait", 2, 60);

    cluster.reserved_nodes = 0x0003;
    cluster.reserved_from = time(NULL) + 600;
    cluster.reserved_until = cluster.reserved_from + 600;
    assert_int_equal(try_now(outside, 0x000c), 0x000c);
    cluster.reservation_has_license = true;
    assert_int_equal(try_now(outside, 0x000c), 0);
    assert_contains(outside->why, "kept for a reservation");
    assert_int_equal(plan(outside, 0x000c), 0x000c);
    assert_int_equal(outside->planned_start, cluster.reserved_until);
    assert_int_equal(try_now(submit("wait", 2, 5), 0x000c), 0x000c);
    cluster.reservation_has_license = false;
    struct job *inside = submit("required", 2, 60);
    inside->view.reservation = RESERVATION_ID;
    assert_int_equal(try_now(outside, 0x000c), 0);
    struct job *preferred = submit("preferred", 2, 60);
    start(preferred, 0x000c);
    start(inside, 0x0003);
    WAIT_FOR(is_granted(inside));
    assert_false(is_granted(preferred));
}

TEST(past_the_deadline_a_preferred_job_gets_slurms_choice)
{
    hold(0x0003, 10);
    cluster.select_cost_us = 14000;
    assert_int_equal(try_now(submit("preferred", 2, 10), ALL_NODES), 0x000c);
    assert_in_range(cluster.last_call_us, 0, 20000);
    assert_int_equal(try_now(submit("wait", 2, 10), ALL_NODES), 0x0030);
    assert_in_range(cluster.last_call_us, 0, 20000);
}

TEST(the_plugin_follows_its_settings)
{
    const struct job *job = submit("wait", 2, 10);

    write_site_file("steer no\n");
    WAIT_FOR(!is_steered(job));
    WAIT_FOR(log_has("steering is switched off"));
    write_site_file("");
    WAIT_FOR(is_steered(job));
}

TEST(a_job_with_a_share_of_the_gpus_takes_no_nodes_outside_the_fabric)
{
    struct job *job = submit("wait", 2, 10);

    job->view.takes_whole_nodes = false;
    job->view.gpus_per_node = 1;
    hold(0x0003, 10);
    write_site_file("gpu_hcas mlx5_0,mlx5_0\n");
    WAIT_FOR(try_now(job, 0x000c));
    uint32_t nodes = try_now(job, ETHERNET_NODE | 0x0010);
    write_site_file("");
    WAIT_FOR(!try_now(job, 0x000c));
    assert_int_equal(nodes, 0);
}

TEST(a_stale_snapshot_is_not_used)
{
    const struct job *job = submit("wait", 2, 10);

    write_site_file("steer_stale_after 2\nno_such_setting 1\n");
    WAIT_FOR(log_has("no_such_setting"));
    signal_daemon(SIGSTOP);
    WAIT_FOR(!is_steered(job));
    write_site_file("");
    signal_daemon(SIGCONT);
    WAIT_FOR(is_steered(job));
}

/* Slurm's thread decides all the while that the other thread replaces the model and its promises.
 */
TEST(a_restarted_daemon_is_followed)
{
    struct job *holder = hold(0x0003, 10), *job = submit("wait", 2, 10);

    assert_true(plan(job, 0x000f));
    restart_daemon(true);
    WAIT_FOR(plan(job, 0x000f) && daemon_says("status", "\"current\":true"));
    assert_int_equal(job->planned_start, holder->ends);
    assert_true(log_has("has no current snapshot"));
}

TEST(an_end_that_the_daemon_missed_frees_no_trees)
{
    struct job *first = hold(0x0003, 10), *job = submit("wait", 2, 10);
    char line[64];

    signal_daemon(SIGKILL);
    end(first);
    snprintf(line, sizeof line, "cannot send the release of job %" PRIu32 ":", first->view.id);
    WAIT_FOR(log_has(line));
    uint32_t nodes = try_now(job, 0x000c);
    restart_daemon(true);
    /* As the watcher does, this sends the release again. */
    end(first);
    assert_int_equal(nodes, 0);
    WAIT_FOR(!is_granted(first) && daemon_says("status", "\"current\":true"));
    WAIT_FOR(try_now(job, 0x000c));
}

TEST(a_daemon_that_has_lost_its_state_lets_no_job_go)
{
    hold(0x0003, 10);
    struct job *job = submit("wait", 2, 10);
    restart_daemon(false);
    WAIT_FOR(log_has("has yet to hear from this cluster's watcher"));
    assert_int_equal(try_now(job, 0x000c), 0);
    introduce_cluster();
}

#define STEER_TEST(name) cmocka_unit_test_teardown(name, end_all_jobs)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STEER_TEST(only_jobs_that_ask_are_steered),
        STEER_TEST(a_preferred_job_goes_to_a_leaf_with_room_and_never_waits),
        STEER_TEST(only_a_job_that_insists_takes_heavier_nodes_for_trees),
        STEER_TEST(only_a_job_that_insists_takes_fewer_nodes_for_trees),
        STEER_TEST(a_start_counts_before_the_daemon_knows_of_it),
        STEER_TEST(an_end_counts_before_the_daemon_knows_of_it),
        STEER_TEST(a_job_stays_pending_only_where_that_helps),
        STEER_TEST(jobs_are_steered_round_a_drain_and_wait_for_its_end),
        STEER_TEST(a_plan_starts_when_the_first_tree_comes_free),
        STEER_TEST(a_plan_stays_where_it_is_although_another_leaf_has_room),
        STEER_TEST(planned_trees_are_kept_only_from_jobs_that_would_delay_them),
        STEER_TEST(planned_trees_are_not_kept_from_a_higher_tier),
        STEER_TEST(a_job_that_loses_its_plan_keeps_no_trees),
        STEER_TEST(a_task_gets_the_trees_that_were_planned_for_its_array),
        STEER_TEST(jobs_at_a_limit_leave_the_queue_together_and_come_back_when_it_is_free),
        STEER_TEST(a_job_that_waited_in_slurm_does_not_wait_again_in_the_daemon),
        STEER_TEST(a_component_does_not_wait_for_its_own_job),
        STEER_TEST(a_victim_frees_both_nodes_and_trees),
        STEER_TEST(a_job_preempts_for_a_tree_alone_only_if_the_site_says_so),
        STEER_TEST(a_required_job_that_would_preempt_in_vain_is_cancelled),
        STEER_TEST(a_required_job_that_has_preempted_waits_for_its_victims_nodes),
        STEER_TEST(a_reservation_keeps_its_trees_for_its_period),
        STEER_TEST(past_the_deadline_a_preferred_job_gets_slurms_choice),
        STEER_TEST(the_plugin_follows_its_settings),
        STEER_TEST(a_job_with_a_share_of_the_gpus_takes_no_nodes_outside_the_fabric),
        STEER_TEST(a_stale_snapshot_is_not_used),
        STEER_TEST(a_restarted_daemon_is_followed),
        STEER_TEST(an_end_that_the_daemon_missed_frees_no_trees),
        STEER_TEST(a_daemon_that_has_lost_its_state_lets_no_job_go),
    };

    return cmocka_run_group_tests(tests, rig_up, rig_down);
}
