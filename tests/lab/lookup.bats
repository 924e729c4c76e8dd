#!/usr/bin/env bats
# The default path: the job's first process has the watcher reserve, and the nodes' epilogs release.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup() { lab_up --nodes 8 --site watch_interval=3600 --set tenant_max_jobs=1; }
teardown() { lab_down; }

job_queries() {
    in_lab sdiag | awk '$1 == "REQUEST_JOB_INFO_SINGLE" { sub(/.*count:/, ""); count = $1 } END { print count + 0 }'
}

@test "slurmctld is asked once to reserve and once to record, however many nodes there are" {
    # In the daemon's first second a job waits for other clusters' watchers, and is looked up again.
    in_lab srun --sharp=required -N2 true
    wait_for 10 pool_is_full
    in_lab sdiag --reset
    run -0 --separate-stderr in_lab srun --sharp=required -N8 sh -c 'echo $SHARP_GRANT $SHARP_GRANT_KEY'
    assert_equal "${#lines[@]} $(sort -u <<<"$output" | wc -l)" '8 1'
    assert_equal "$stderr" 'sharp: granted: 2 streaming trees (sat) on 2 rails'
    assert_equal "$(job_queries)" 2
    wait_for 10 pool_is_full
}

@test "back-to-back jobs are granted, and a refused srun is one line" {
    run -0 in_lab sh -c 'for i in 1 2 3 4 5; do srun -A a --sharp=required -N8 true || exit; done'
    start_job -A a --sharp -N2
    run -1 in_lab srun -A a --sharp=required -N6 echo the task ran
    assert_equal "${#lines[@]}" 1
    assert_contains "$output" 'tenant_limit: a holds 1 job'
    run -1 in_lab salloc -A a -N2 sh -c 'srun --sharp true; srun --sharp=wait true'
    assert_equal "$(grep -c 'when this job first asked' <<<"$output")" 1
}

@test "with no watcher a job is told so, and a batch job that insists runs once there is one" {
    local id
    sharp_lab kill watch
    run -0 in_lab srun --sharp -N2 true
    assert_contains "$output" 'unavailable: no_answer: the watcher of cluster lab (slurm-sharp-watch) does not answer'
    id=$(submit --sharp=required -N2 --wrap 'echo ran $SHARP_GRANT')
    wait_for 30 has_restarts "$id" 1
    sharp_lab start watch
    release_requeued "$id"
    wait_for 30 job_said "$id" 'ran granted'
}

@test "the tenant, the nodes and the cluster are Slurm's word, whatever the job's variables say" {
    local id
    id=$(submit -A a -w 'n[1-2]' --wrap "SLURM_JOB_ACCOUNT=rich srun --sharp \
        --export=ALL,SLURM_JOB_ACCOUNT=rich,SLURM_CLUSTER_NAME=other,SLURM_JOB_NODELIST=n7 echo stepped; sleep 600")
    wait_for 30 job_said "$id" stepped
    assert_equal "$(in_lab sharp_cmd jobs --json | jq -c '[.jobs[] | .cluster, .tenant, .hosts]')" '["lab","a","n[1-2]"]'
}

@test "the last node's epilog releases the job, in one event" {
    in_lab srun --sharp=required -N8 true
    wait_for 10 events_are 1 'granted released'
    assert_contains "$(in_lab sharp_cmd why --job 1)" 'the job ended'
    assert_equal "$(wire '{"v":1,"op":"held"}' | jq -c .jobs)" '[]'
}
