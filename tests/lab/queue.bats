#!/usr/bin/env bats
# Jobs wait for trees as Slurm's jobs wait: in order, visibly, and through outages.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

teardown() { lab_down; }

RUN='echo started $SHARP_GRANT; exec sleep 600'
waits() {
    local id
    id=$(submit "$@" --wrap "$RUN") && wait_for 20 is_waiting "$id" && echo "$id"
}
count_is() { [[ $(in_lab squeue --noheader --states="$1" --array | wc -l) == "$2" ]]; }
full_fetches() { in_lab sdiag | sed -nE 's/.*REQUEST_JOB_INFO +\(.*count:([0-9]+).*/\1/p' | grep . || echo 0; }

@test "under required_waits, ten required array tasks under a limit of 1 all run" {
    lab_up --set tenant_max_jobs=1 --site required_waits=yes
    submit --array=0-9 --sharp=required -N2 --wrap 'test "$SHARP_GRANT" = granted'
    wait_for 90 count_is COMPLETED 10
    assert_contains "$(in_lab sharp_cmd why --job 1_3)" '1_3 '
}

@test "wait=SECONDS has its own patience, shorter or longer than the site's, and takes no licence" {
    local id
    lab_up --set tenant_max_jobs=1 --site wait_timeout=60 --slurm Licenses=sharp:1
    start_job --sharp=wait -w 'n[1-2]'
    LAB_TIMEOUT=20 run -1 in_lab srun --sharp=wait=1 -w 'n[3-4]' true
    assert_contains "$output" 'denied: tenant_limit'
    id=$(waits --sharp=wait=3600 -w 'n[3-4]')
    in_lab sharp_cmd jobs --json | json_is '.waiting[0] | .until - .since | . >= 3599 and . <= 3601'
}

@test "the waiting are served by priority, show why they wait, and keep their order over a reconfigure" {
    local holder low first second
    lab_up --nodes 8 --set tenant_max_jobs=1 --slurm PriorityType=priority/multifactor
    holder=$(start_job --sharp -t 30 -w 'n[1-2]')
    low=$(waits --sharp=wait --nice=100 -w 'n[3-4]' --priority=10)
    first=$(waits --sharp=wait -w 'n[5-6]' --priority=500)
    second=$(waits --sharp=wait -w 'n[7-8]' --priority=500)
    wait_for 10 comment_has "$first" 'waiting: tenant_limit: root holds 1 job (limit 1)'
    comment_has "$first" "its holder is expected to end by $(job_field "$holder" EndTime | cut -c1-15)"
    assert_contains "$(in_lab sharp_cmd jobs)" "Job $first is waiting, in place 1: tenant_limit"
    assert_contains "$(in_lab sharp_cmd why --job "$low")" 'is waiting, in place 3'
    in_lab scontrol reconfigure
    order_is() { in_lab sharp_cmd jobs --json | json_is '[.waiting[]?.job] | join(" ") == $order' --arg order "$1"; }
    for _ in 1 2 3; do
        in_lab sinfo >/dev/null
        wait_for 30 order_is "$first $second $low"
    done
    for id in "$first" "$second" "$low"; do
        in_lab scancel "$holder"
        wait_for 30 job_said "$id" 'started granted'
        holder=$id
    done
}

@test "a large job is not overtaken by small ones" {
    local small large later
    lab_up --nodes 8 --set app_resources_default_limit=2
    small=$(start_job --sharp=rails=1 -w 'n[1-2]')
    large=$(waits --sharp=wait -w 'n[3-4]')
    later=$(waits --sharp=wait,rails=1 -w 'n[5-6]')
    assert_contains "$(in_lab srun --sharp=rails=1 -w 'n[7-8]' true 2>&1)" '2 more wait ahead of this one'
    in_lab scancel "$small"
    wait_for 20 job_said "$large" 'started granted'
    is_waiting "$later"
}

@test "preemption frees the limit, and a suspended holder is named as such" {
    local victim
    lab_up --nodes 2 --set tenant_max_jobs=1 --slurm PreemptType=preempt/partition_prio --slurm PreemptMode=REQUEUE \
        --slurm 'PartitionName=urgent Nodes=ALL PriorityTier=9'
    victim=$(start_job --sharp --exclusive -N2)
    in_lab scontrol suspend "$victim"
    run -1 in_lab srun --sharp=required -p urgent -N2 true
    assert_contains "$output" 'a job in the way is suspended, and a suspended job keeps its trees'
    in_lab scontrol resume "$victim"
    in_lab srun --sharp=required -p urgent --exclusive -N2 true
    wait_for 20 comment_has "$victim" 'sharp={requeued, and its trees released'
}

@test "the licence goes to a heterogeneous job's leader, and to jobs that wait by the site's word" {
    local id
    lab_up --slurm Licenses=sharp:5 --site required_waits=yes --site default_min_nodes=3 --site default_words=wait
    licences() { job_field "$(submit --hold "$@" --wrap true)" Licenses | sed 's/:1//; s/(null)//'; }
    assert_equal "$(licences --sharp=required -N2),$(licences --sharp=wait -N2),$(licences -N3),$(licences -N2),$(licences --sharp -N3)" \
        'sharp,sharp,sharp,,'
    id=$(submit --hold --sharp=wait -N2 : --sharp=wait -N2 --wrap true)
    assert_equal "$(in_lab scontrol show job "$id" | grep -c 'Licenses=sharp')" 1
}

@test "a job that may have either of two licences can wait for trees" {
    need_slurm 25.05
    lab_up --slurm Licenses=sharp:5,a:1,b:1
    in_lab srun --sharp=wait -L 'a|b' -N2 true
}

@test "a contended refusal asks slurmctld about its holders, not for the whole queue" {
    local before
    lab_up --set tenant_max_jobs=1
    start_job --sharp -w 'n[1-2]'
    before=$(full_fetches)
    for _ in 1 2 3 4 5; do
        assert_contains "$(in_lab srun --sharp -w 'n[3-4]' true 2>&1)" tenant_limit
    done
    assert_equal "$(full_fetches)" "$before"
    in_lab squeue >/dev/null
    assert_equal "$(full_fetches)" $((before + 1))
}
