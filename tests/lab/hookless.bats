#!/usr/bin/env bats
# A site without PrologSlurmctld and EpilogSlurmctld: the grant is made at the first step.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup() { lab_up --no-hooks --nodes 8 --site watch_interval=3600 --set tenant_max_jobs=1; }
teardown() { lab_down; }

job_queries() {
    in_lab sdiag | awk '$1 == "REQUEST_JOB_INFO_SINGLE" { sub(/.*count:/, ""); count = $1 } END { print count + 0 }'
}

granted_with_one_query() {
    run -0 --separate-stderr in_lab srun --sharp=required -N8 sh -c 'echo $SHARP_GRANT $SHARP_GRANT_KEY'
    assert_equal "${#lines[@]} $(sort -u <<<"$output" | wc -l)" '8 1'
    assert_equal "$stderr" 'sharp: granted: 2 streaming trees (sat) on 2 rails'
    assert_equal "$(job_queries)" 1
    wait_for 10 pool_is_full
}

@test "the watcher looks the job up for srun, once" {
    granted_with_one_query
}

@test "with no watcher, one node asks slurmctld while the others wait" {
    sharp_lab kill watch
    granted_with_one_query
}

@test "back-to-back jobs are granted, and a refused srun is one line" {
    run -0 in_lab sh -c 'for i in 1 2 3 4 5; do srun -A a --sharp=required -N8 true || exit; done'
    start_job -A a --sharp -N2
    run -1 in_lab srun -A a --sharp=required -N6 echo the task ran
    assert_equal "${#lines[@]}" 1
    assert_contains "$output" 'tenant_limit: a holds 1 job'
}

@test "with no watcher, a refusal still stops every task" {
    sharp_lab kill watch
    run -1 in_lab srun --sharp=required,rails=3 -N4 echo the task ran
    assert_equal "$(grep -c '^sharp: denied: too_few_hcas' <<<"$output")" 1
    assert_lacks "$output" 'the task ran'
}

@test "the tenant, the nodes and the cluster are Slurm's word, whatever the job's variables say" {
    local id
    sharp_lab kill watch
    id=$(submit -A a -w 'n[1-2]' --wrap "SLURM_JOB_ACCOUNT=rich srun --sharp \
        --export=ALL,SLURM_JOB_ACCOUNT=rich,SLURM_CLUSTER_NAME=other,SLURM_JOB_NODELIST=n7 echo stepped; sleep 600")
    wait_for 30 job_said "$id" stepped
    assert_equal "$(in_lab sharp_cmd jobs --json | jq -c '[.jobs[] | .cluster, .tenant, .hosts]')" '["lab","a","n[1-2]"]'
}

@test "a required batch job is requeued by its node while sharp_am is down" {
    local id
    sharp_lab kill sharp_am
    id=$(submit --sharp=required -N2 --wrap 'echo ran $SHARP_GRANT')
    wait_for 30 has_restarts "$id" 1
    sharp_lab start sharp_am
    release_requeued "$id"
    wait_for 30 job_is "$id" COMPLETED
    assert_equal "$(job_output "$id" | grep ^ran)" 'ran granted'
}

@test "nodes that finish one by one do not flood the history" {
    in_lab srun --sharp=required -N8 true
    wait_for 10 pool_is_full
    (($(in_lab sharp_cmd history --json | jq '.events | length') <= 4))
}
