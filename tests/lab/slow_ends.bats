#!/usr/bin/env bats
# Ends that Slurm takes long to notice. They share a lab, and wait side by side.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup_file() {
    lab_up --nodes 6 --slurm SlurmdTimeout=10 --slurm InactiveLimit=10
    TIMED=$(start_job --sharp --time=10 -w 'n[1-2]')
    STRANDED=$(start_job --sharp --no-requeue -w 'n[3-4]')
    sharp_lab run -- sh -c 'salloc --sharp -J orphan -w "n[5-6]" sh -c "touch allocated; exec sleep 600" \
        >/dev/null 2>&1 3>&- & echo $!' >salloc.pid
    wait_for 30 test -e allocated
    ORPHAN=$(in_lab squeue -h -n orphan -o %i)
    export TIMED STRANDED ORPHAN
    holders_are "$TIMED $STRANDED $ORPHAN"
    in_lab scontrol update jobid="$TIMED" endtime=now+1
    sharp_lab kill n4
    in_lab kill -KILL "$(cat salloc.pid)"
}
teardown_file() { lab_down; }

has_ended() { assert_never_prints RUNNING job_field "$1" State 2>/dev/null; }
holds_nothing() { in_lab sharp_cmd jobs --json | json_is "all(.jobs[]; .job != \"$1\")"; }

ends_and_gives_back() {
    wait_for 100 has_ended "$1"
    wait_for 10 holds_nothing "$1"
}

@test "the time limit" {
    ends_and_gives_back "$TIMED"
    wait_for 20 job_is "$TIMED" TIMEOUT
}

@test "kill -9 of salloc, once InactiveLimit ends the job" {
    ends_and_gives_back "$ORPHAN"
}

@test "slurmd dies, and its node's epilog comes late without harming the next job" {
    local next
    ends_and_gives_back "$STRANDED"
    next=$(start_job --sharp=required -w 'n[2-3]')
    sharp_lab start n4
    in_lab srun -w n4 true
    assert_equal "$(job_json "$next" | jq -c '[.trees[].members | length]')" '[2,2]'
}
