#!/usr/bin/env bats
# However a job ends, its trees come back: here by the nodes' epilogs, with no pass of the watcher's.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup_file() {
    lab_up --site watch_interval=3600 --slurm PreemptType=preempt/partition_prio --slurm PreemptMode=CANCEL \
        --slurm 'PartitionName=urgent Nodes=ALL PriorityTier=9'
}
teardown() { end_all_jobs; }
teardown_file() { lab_down; }

node_returns() {
    in_lab scontrol update nodename="$1" state=resume 2>/dev/null || true
    [[ $(in_lab sinfo -h -p main -n "$1" -o %t) == idle ]]
}
one_holder() { [[ $(holders) =~ ^[0-9]+$ ]]; }
key_of_run() { job_output "$1" | awk -v run="$2" '/^started/ && ++seen == run { print $3 }'; }
has_run() { [[ -n $(key_of_run "$1" "$2") ]]; }
members_are() { [[ $(job_json "$1" | jq -c '[.trees[].members | length]') == "$2" ]]; }

@test "scancel" {
    local id
    id=$(start_job --sharp -N4)
    is_granted "$id"
    in_lab scancel "$id"
    wait_for 10 pool_is_full
}

@test "kill -9 of srun" {
    sharp_lab run -- sh -c 'srun --sharp -N4 sh -c "touch running; exec sleep 600" >/dev/null 2>&1 3>&- & echo $!' >srun.pid
    wait_for 20 test -e running
    one_holder
    in_lab kill -KILL "$(cat srun.pid)"
    wait_for 5 pool_is_full
}

@test "kill -9 of slurmstepd: the job keeps its trees until Slurm ends it" {
    local id stepd
    id=$(submit --sharp -N2 --wrap 'echo stepd $(ps -o ppid= $$); exec sleep 600')
    wait_for 20 job_said "$id" stepd
    stepd=$(job_output "$id" | awk '/^stepd/ { print $2 }')
    in_lab kill -KILL "$stepd"
    is_granted "$id"
    in_lab scancel "$id"
    wait_for 10 pool_is_full
}

@test "a node fails" {
    local id
    id=$(start_job --sharp --no-requeue -w 'n[1-4]')
    in_lab scontrol update nodename=n3 state=down reason=test
    wait_for 10 pool_is_full
    wait_for 20 job_is "$id" NODE_FAIL
    wait_for 30 node_returns n3
}

@test "preemption: the new job gets the trees of the one that it displaced" {
    local victim
    victim=$(start_job --sharp --exclusive -N4)
    in_lab srun -p urgent --sharp=required --exclusive -N4 true
    wait_for 10 job_is "$victim" PREEMPTED
}

@test "requeue: the next run has a new grant and a new key" {
    local id
    id=$(start_job --sharp -N2)
    in_lab scontrol requeue "$id"
    wait_for 10 pool_is_full
    release_requeued "$id"
    wait_for 30 has_run "$id" 2
    is_granted "$id"
    [[ $(key_of_run "$id" 2) =~ ^[0-9a-f]{32}$ && $(key_of_run "$id" 1) != "$(key_of_run "$id" 2)" ]]
    assert_equal "$(job_field "$id" admin_comment | grep -o 'run=[0-9]*')" run=1
}

@test "a shrunk job gives up the nodes that it dropped, and keeps the rest" {
    local id before
    id=$(start_job --sharp -w 'n[1-4]')
    before=$(job_json "$id" | jq -r .grant)
    in_lab scontrol update jobid="$id" nodelist='n[1-2]'
    wait_for 20 members_are "$id" '[2,2]'
    assert_equal "$(job_json "$id" | jq -r .grant)" "$before"
    in_lab srun --sharp=required -w 'n[3-4]' true
    in_lab srun --jobid="$id" --overlap --sharp=required -N2 sharp_hello
}

@test "a suspended job keeps its trees, also from the watcher" {
    local id
    id=$(start_job --sharp -w 'n[1-2]')
    in_lab scontrol suspend "$id"
    in_lab sharp_slurm watch --once
    is_granted "$id"
    run -1 in_lab srun --sharp=required -w 'n[1-2]' true
    assert_contains "$output" hca_limit
    in_lab scontrol resume "$id"
}

@test "slurmd's restart changes nothing" {
    local id before
    id=$(start_job --sharp -w 'n[1-2]')
    before=$(job_json "$id")
    sharp_lab kill n2
    sharp_lab start n2
    assert_equal "$(job_json "$id")" "$before"
}

@test "a shrink that leaves a group without trees is not passed off as a grant" {
    local id
    id=$(start_job --sharp=groups=2 -w 'n[1-4]')
    in_lab scontrol update jobid="$id" nodelist='n[1-3]'
    wait_for 20 members_are "$id" '[2,2]'
    run in_lab srun --jobid="$id" --overlap --sharp -N3 printenv SHARP_GRANT
    assert_contains "${lines[0]}" 'too_few_hcas: n3 is left in a group that has no tree'
    assert_equal "${lines[*]:1}" 'denied denied denied'
}
