#!/usr/bin/env bats
# sharp_am dead, hung or restarted: jobs get a clear verdict, and Slurm is not harmed.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

SHOW='echo "$SHARP_GRANT [$NCCL_COLLNET_ENABLE] ${SHARP_GRANT_REASON%%:*}"'

setup() { lab_up --site silence_ms=500; }
teardown() { lab_down; }

@test "dead: a preferred job runs without SHARP, a required one does not, and others notice nothing" {
    sharp_lab kill sharp_am
    run -0 --separate-stderr in_lab srun --sharp -N4 sh -c "$SHOW"
    assert_equal "$(sort -u <<<"$output")" 'unavailable [0] no_answer'
    assert_equal "${#stderr_lines[@]}" 1
    assert_contains "$stderr" 'sharp: unavailable: no_answer: sharp_am at 127.0.0.1:6136: Connection refused'
    run -1 in_lab srun --sharp=required -N4 echo the task ran
    assert_equal "${#lines[@]}" 1
    assert_contains "$output" 'not running, since SHARP is required'
    run -0 in_lab srun -N4 true
    assert_equal "$output" ''
}

@test "hung: the same, and what it finds in its sockets on waking grants nothing" {
    local id
    sharp_lab kill --signal STOP sharp_am
    run -0 --separate-stderr in_lab srun --sharp -N4 sh -c "$SHOW"
    assert_equal "$(sort -u <<<"$output")" 'unavailable [0] no_answer'
    assert_contains "$stderr" 'silent for 500 ms'
    id=$(start_job --sharp -N2)
    job_said "$id" 'started unavailable'
    run -0 in_lab srun -N2 true
    assert_equal "$output" ''
    sharp_lab kill --signal CONT sharp_am
    holders_are ''
    assert_equal "$(in_lab sharp_cmd history --json | jq -c '.events')" '[]'
}

@test "killed and restarted: a running job keeps its trees and its key" {
    local id before
    id=$(start_job --sharp -N4)
    before=$(job_json "$id")
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    assert_equal "$(job_json "$id")" "$before"
    run --separate-stderr in_lab srun --jobid="$id" --overlap --sharp -N4 sh -c 'echo started granted $SHARP_GRANT_KEY'
    assert_equal "$(sort -u <<<"$output")" "$(job_output "$id" | grep ^started)"
}

@test "an application sits out a restart" {
    local id
    mkfifo go
    id=$(submit --sharp -N2 --wrap 'srun sh -c "echo waiting; cat go; echo trying; sharp_hello"')
    wait_for 20 job_said "$id" $'waiting\nwaiting'
    sharp_lab kill sharp_am
    exec 5<>go
    exec 5>&-
    wait_for 20 job_said "$id" trying
    sharp_lab start sharp_am
    wait_for 20 job_said "$id" 'Test Passed.'
}

@test "a granted job's later steps stay granted while it is down, on all their nodes" {
    local id key
    id=$(start_job --sharp=required -w 'n[1-4]')
    key=$(job_output "$id" | awk '/^started/ { print $3 }')
    in_lab srun --jobid="$id" --overlap --sharp -N2 -w 'n[1-2]' true
    sharp_lab kill sharp_am
    run -0 --separate-stderr in_lab srun --jobid="$id" --overlap --sharp=required -N4 sh -c \
        'echo $SLURMD_NODENAME $SHARP_GRANT $SHARP_GRANT_HCAS $NCCL_COLLNET_ENABLE $SHARP_GRANT_KEY'
    assert_contains "$stderr" 'as recorded earlier, since sharp_am does not answer'
    local all='granted mlx5_0:1,mlx5_1:1 1'
    assert_equal "$(sort <<<"$output")" "n1 $all $key"$'\n'"n2 $all $key"$'\n'"n3 $all"$'\n'"n4 $all"
    in_lab scancel "$id"
    wait_for 20 queue_is_empty
    assert_prints_nothing ls state/nodes
    sharp_lab start sharp_am
    wait_for 10 pool_is_full
}

@test "a batch job that insists is deferred for as long as it is down, unless it must not be requeued" {
    local id once restarts
    sharp_lab kill sharp_am
    once=$(submit --no-requeue --sharp=required -w 'n[3-4]' --wrap 'echo the script ran')
    id=$(submit --sharp=required -w 'n[1-2]' --wrap 'echo ran $SHARP_GRANT')
    # More often than MaxBatchRequeue's default, after which Slurm holds a job whose launch fails.
    for restarts in 1 2 3 4 5 6; do
        wait_for 20 has_restarts "$id" $restarts
        ((restarts < 6)) || sharp_lab start sharp_am
        release_requeued "$id"
    done
    wait_for 30 job_is "$id" COMPLETED
    assert_contains "$(job_output "$id")" 'sharp: the job is requeued, and will try again'
    assert_equal "$(job_output "$id" | grep ^ran)" 'ran granted'
    job_is "$once" FAILED
    assert_contains "$(job_output "$once")" 'cannot be requeued: it has --no-requeue'
    assert_never_prints 'the script ran' job_output "$once"
}

@test "an administrator's hold on a deferred job stays" {
    local id
    sharp_lab kill sharp_am
    id=$(submit --sharp=required -N2 --wrap true)
    wait_for 20 has_restarts "$id" 1
    wait_for 20 job_is "$id" PENDING
    in_lab scontrol hold "$id"
    sharp_lab start sharp_am
    in_lab sharp_slurm watch --once
    assert_equal "$(job_field "$id" Reason) $(job_field "$id" PriorityLong)" 'JobHeldAdmin 0'
}

@test "a full disk refuses new grants clearly, and loses none" {
    local id before daemon
    id=$(start_job --sharp -w 'n[1-2]')
    before=$(job_json "$id")
    # Its log is shorter than this, and the state's journal longer.
    read -r daemon _ <spool/sharp_am.running
    in_lab prlimit --pid "$daemon" --fsize=8000:
    run -1 in_lab srun --sharp=required -w 'n[3-4]' true
    assert_contains "$output" 'driver_error: sharp_am cannot save the grant'
    assert_contains "$(in_lab sharp_cmd status)" 'The state cannot be saved'
    in_lab prlimit --pid "$daemon" --fsize=unlimited:
    in_lab srun --sharp=required -w 'n[3-4]' true
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    assert_equal "$(job_json "$id")" "$before"
}
