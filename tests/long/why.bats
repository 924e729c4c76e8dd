#!/usr/bin/env bats
# sharp_cmd why --job asks Slurm about the jobs that the daemon knows nothing of.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

teardown() { lab_down; }

why() { in_lab sharp_cmd why --job "$@"; }
why_says() { [[ $(why "$1" 2>&1) == *"$2"* ]]; }
is_purged() { ! in_lab scontrol show job "$1" &>/dev/null; }

@test "jobs that never asked, are held, pend, or were cancelled are told apart, without slurmdbd" {
    local id
    lab_up --nodes 4
    id=$(start_job -N2)
    run -0 why "$id.0"
    assert_contains "$output" "Slurm has job $id as RUNNING"
    assert_contains "$output" 'Nothing shows that it asked for SHARP'
    why "$id" --cluster "$(job_field "$id" Cluster)"
    run -1 why "$id" --cluster elsewhere

    printf '#!/bin/sh\n#SBATCH -N2 --sharp=wait,rails=1\ntrue\n' >"$SHARP_LAB_DIR/script"
    id=$(submit --hold --array=0-5 "$SHARP_LAB_DIR/script")
    run -0 in_lab env SQUEUE_PARTITION=other sharp_cmd why --job "${id}_4"
    assert_contains "$output" 'It is held'
    assert_contains "$output" "Job $id asks with --sharp=wait,rails=1."
    run -1 why "${id}_9"
    in_lab scancel "$id"
    wait_for 10 why_says "$id" 'It ended before it had nodes'

    id=$(submit --begin=now+1hour -N1 : -N2 --sharp=llt --wrap true)
    run -0 why "$id+1"
    assert_contains "$output" "Slurm has job $id+1 as PENDING"
    assert_contains "$output" "Job $id+1 asks with --sharp=preferred,llt."
    assert_lacks "$output" "$id+0"
    in_lab scancel "$id"

    run -1 why 999999
    assert_contains "$output" 'neither sharp_am nor Slurm knows a job 999999'
}

@test "a refusal names a task as squeue does and has its end, also after a restart of the daemon" {
    local array id
    lab_up --nodes 4
    array=$(submit --array=3 -t 30 --sharp -w 'n[1-2]' --wrap 'exec sleep 600')
    wait_for 20 why_says "${array}_3" granted
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    wait_for 20 why_says "${array}_3.batch" "Job $array asks with --sharp"
    id=$(submit --sharp=wait -w 'n[2-3]' --wrap true)
    wait_for 30 why_says "$id" "serves job ${array}_3"
    why_says "$id" 'expected to end by'
    why_says "$id" "Job $id asks with --sharp=wait"
}

@test "a job that PrivateData hides is not told of" {
    local id
    need_other_user
    lab_up --nodes 4 --slurm PrivateData=jobs
    id=$(submit --hold -N2 --wrap true)
    why "$id"
    run -1 as_nobody sharp_cmd why --job "$id"
    assert_lacks "$output" JobHeldUser
}

@test "slurmdbd tells of a job that was cancelled while it waited" {
    local id held
    lab_up --nodes 4 --accounting --set tenant_max_jobs=1 --set history_size=0 \
        --slurm MinJobAge=2
    start_job --sharp -w 'n[1-2]'
    held=$(submit --hold --sharp=required -N2 --wrap true)
    wait_for 30 why_says "$held" "asks with --sharp=required"
    id=$(submit --sharp=wait -w 'n[3-4]' --wrap true)
    wait_for 20 comment_has "$id" 'sharp={waiting'
    in_lab scancel "$id"
    wait_for 120 is_purged "$id"
    wait_for 30 why_says "$id" 'It ended while it waited for trees: tenant_limit'
    why_says "$id" "Job $id asks with --sharp=wait"
}

@test "tasks that the scheduler plugin keeps pending, a requeued job, and daemons that are down" {
    local first second array id
    need_steering
    lab_up --nodes 4 --steer --slurm MessageTimeout=2
    first=$(start_job --sharp -w 'n[1-2]')
    array=$(submit --array=0-5 --sharp=wait -w 'n[2-3]' --wrap true)
    wait_for 30 why_says "${array}_4" "It waits for trees: hca_limit: n2 mlx5_0 serves job $first"
    why_says "${array}_[0-5]" "Slurm has job ${array}_[0-5] as PENDING"
    in_lab scancel "$array"

    id=$(submit --sharp=wait -w 'n[2-3]' --wrap true)
    wait_for 30 why_says "$id" 'is waiting'
    in_lab scancel "$id"
    wait_for 30 why_says "$id" 'It ended while it waited for trees: hca_limit'

    in_lab scontrol requeuehold "$first"
    wait_for 30 why_says "$first" 'It was requeued'
    why_says "$first" 'It is held'

    second=$(start_job --sharp -w 'n[3-4]')
    wait_for 20 comment_has "$second" granted
    sharp_lab kill sharp_am
    run -1 why "$second"
    assert_contains "$output" 'Its record says: granted'
    sharp_lab start sharp_am
    wait_for 30 why_says "$first" 'It was requeued'
    sharp_lab kill --signal TERM slurmctld
    run -0 why "$first"
    assert_contains "$output" 'This may not be all, or not the latest: squeue'
    sharp_lab start slurmctld
}

@test "a job that waits for several is not said to have one holder" {
    local id
    lab_up --nodes 4
    start_job --sharp -t 30 -w 'n[1-2]'
    start_job --sharp -t 30 -w 'n[3-4]'
    id=$(submit --sharp=wait -w 'n[2-3]' --wrap true)
    wait_for 30 why_says "$id" 'enough of its holders are expected to end by'
}
