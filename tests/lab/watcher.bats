#!/usr/bin/env bats
# What lost epilogs leave behind.
# sanitizers: long
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup() { lab_up --set reservation_max_jobs_per_hca=0 --set per_prio_default_quota=1; }
teardown() { lab_down; }

# A grant for a job that Slurm does not run, so that no node's epilog touches it either.
ghost() {
    wire "$(jq -cn --arg job "$1" --arg cluster "${2:-lab}" --arg words "${3:-llt}" '{v: 1, op: "reserve", $cluster, $job,
        $words, stamp: (now * 1e6 | floor), uid: 0, user: "root", account: "a", hosts: "n[1-2]"}')" >/dev/null
}

logged() { grep -qF "$1" log/sharp_slurm.log; }

@test "a job whose epilogs are all lost is released within 10 s" {
    local id
    id=$(start_job --sharp --no-requeue -w 'n[1-2]')
    sharp_lab kill n1
    sharp_lab kill n2
    in_lab scancel "$id"
    wait_for 10 pool_is_full
}

@test "a job that ends slowly is no leak, and one that Slurm has forgotten is" {
    local id
    leaks() { wire '{"v":1,"op":"telemetry"}' | jq .history_reclaimed_leaks; }
    id=$(start_job --sharp -w 'n[1-2]')
    sharp_lab kill --signal STOP n1
    sharp_lab kill --signal STOP n2
    in_lab scancel "$id"
    in_lab sharp_slurm watch --once
    sharp_lab kill --signal CONT n1
    sharp_lab kill --signal CONT n2
    holders_are ''
    assert_equal "$(leaks)" 0
    ghost 9001
    in_lab sharp_slurm watch --once
    assert_equal "$(leaks)" 1
}

@test "a record is true after a requeue that happens while no watcher runs" {
    local id
    id=$(start_job --sharp -w 'n[1-2]')
    sharp_lab kill watch
    in_lab scontrol requeue "$id"
    wait_for 20 job_is "$id" PENDING
    sharp_lab start watch
    wait_for 10 comment_has "$id" 'sharp={requeued, and its trees released}'
}

@test "it is true too if the job has started again by then, with no verdict" {
    local id
    id=$(start_job --sharp -w 'n[1-2]')
    sharp_lab kill sharp_am
    sharp_lab kill watch
    in_lab scontrol requeue "$id"
    release_requeued "$id"
    wait_for 60 job_said "$id" 'running without SHARP'
    sharp_lab start sharp_am
    sharp_lab start watch
    wait_for 20 comment_has "$id" 'sharp={requeued, and its trees released}'
    wait_for 20 holders_are ''
    run -0 in_lab sharp_cmd why --job "$id"
    assert_contains "$output" 'It was requeued, and this run has no verdict'
}

@test "all dead jobs go in one pass; live ones and another cluster's stay" {
    local live id
    live=$(start_job --sharp=llt -w 'n[1-2]')
    sharp_lab kill watch
    for id in $(seq 9001 9020); do ghost "$id"; done
    ghost 9001 elsewhere
    assert_equal "$(holders | wc -w)" 22
    in_lab sharp_slurm watch --once
    assert_equal "$(in_lab sharp_cmd jobs --json | jq -c '[.jobs[] | .cluster + "/" + .job]')" \
        "[\"lab/$live\",\"elsewhere/9001\"]"
}

@test "a job is never refused because of one that has ended" {
    echo 'watch_interval 3600' >>etc/sharp_slurm.conf
    sharp_lab kill watch
    sharp_lab start watch
    in_lab srun --sharp=required -w 'n[3-4]' true
    wait_for 10 pool_is_full
    ghost 9001 lab sat
    holders_are 9001
    in_lab srun --sharp=required,sat -w 'n[1-2]' true
}

@test "nothing is released while slurmctld is down, and running jobs outlast its death" {
    local id before
    id=$(start_job --sharp -w 'n[1-2]')
    before=$(job_json "$id")
    # Slurm itself must have the job on disk.
    sharp_lab kill --signal TERM slurmctld
    sharp_lab start slurmctld
    sharp_lab kill slurmctld
    wait_for 30 logged 'releasing nothing for now: slurmctld'
    assert_equal "$(job_json "$id")" "$before"
    sharp_lab start slurmctld
    wait_for 30 logged 'watching again'
    assert_equal "$(job_json "$id")" "$before"
}

@test "the watcher takes back the nodes that a job dropped while their epilogs were lost" {
    local id
    id=$(start_job --sharp -w 'n[1-4]')
    sharp_lab kill n4
    in_lab scontrol update jobid="$id" nodelist='n[1-3]'
    in_lab sharp_slurm watch --once
    assert_equal "$(job_json "$id" | jq -c '[.hosts, (.trees[].members | length)]')" '["n[1-3]",3,3]'
}

@test "a watcher that Slurm may hide jobs from refuses to run" {
    need_other_user
    run -1 as_nobody sharp_slurm watch --once
    assert_contains "$output" 'run the watcher as root or SlurmUser'
}

@test "under admin_comment no, the watcher itself remembers the grants for a daemon that loses them" {
    local id
    echo 'admin_comment no' >>etc/sharp_slurm.conf
    sharp_lab kill watch
    sharp_lab start watch
    id=$(start_job --sharp=required -w 'n[1-2]')
    sharp_lab kill sharp_am
    rm -r state/sharp_am
    sharp_lab start sharp_am
    wait_for 10 is_granted "$id"
    assert_never_prints sharp= job_field "$id" admin_comment
}

@test "a running job that was released by hand stays released, with the state or without" {
    local id other
    id=$(start_job --sharp=llt -w 'n[1-2]')
    other=$(start_job --sharp=llt -w 'n[3-4]')
    sharp_lab kill watch
    in_lab sharp_cmd release "$id"
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    in_lab sharp_slurm watch --once
    holders_are "$other"
    sharp_lab start watch
    wait_for 10 comment_has "$id" 'sharp={its trees were released while it ran}'
    sharp_lab kill sharp_am
    rm -r state/sharp_am
    sharp_lab start sharp_am
    in_lab sharp_slurm watch --once
    holders_are "$other"
}
