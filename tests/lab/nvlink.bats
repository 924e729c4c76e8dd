#!/usr/bin/env bats
# Jobs on two NVLink domains of two nodes each.
# shellcheck disable=SC2016
load ../helpers/lab

have_reported() { in_lab sharp_cmd status --json | json_is '.nodes | .reports == 4 and .in_effect'; }

setup_file() {
    local steer=()
    ! has_steering || steer=(--steer)
    lab_up --nodes 4 --gpus 2 --nvlink 2 --set driver=advisory --set app_resources_default_limit=2 "${steer[@]}"
    wait_for 20 have_reported
}
setup() { cd "$SHARP_LAB_DIR" || return; }
teardown() { end_all_jobs; }
teardown_file() { lab_down; }

@test "a job within one domain runs without trees, unless it wants them for something else" {
    run -0 in_lab srun --sharp=required -w 'n[1-2]' sh -c 'echo "$SHARP_GRANT $NCCL_COLLNET_ENABLE"'
    assert_contains "$output" 'no trees are needed: the job is within one NVLink domain'
    assert_contains "$output" 'not_needed 0'
    assert_contains "$(in_lab sharp_cmd history)" not_needed
    assert_never_prints NVLink in_lab sharp_cmd history --refused
    run in_lab salloc --sharp=required -w 'n[1-2]' srun --sharp=required,llt echo ran
    assert_contains "$output" 'not running, since SHARP is required'
    run -0 in_lab env NCCL_MNNVL_ENABLE=0 srun --sharp=required -w 'n[1-2]' printenv SHARP_GRANT
    assert_contains "$output" 'granted: 2 streaming trees'
}

@test "across domains every node gets the same variables" {
    run -0 in_lab srun --sharp=required,hcas=mlx5_1 -w 'n[1-3]' sh -c 'echo "is $NCCL_COLLNET_ENABLE $NCCL_IB_HCA"'
    assert_equal "$(grep -cx 'is 1 =mlx5_1:1' <<<"$output")" 3
}

@test "sharp_hello passes on hosts that need no tree" {
    run -0 in_lab srun --sharp=wait -w 'n[1-3]' sharp_hello
    assert_contains "$output" "n2 has the job's key, and is in no tree"
    run -0 in_lab srun --sharp=wait -w 'n[1-2]' sharp_hello
    assert_contains "$output" 'no trees to test'
}

@test "a job that fits in a domain does not wait at its tenant's limit" {
    need_steering
    start_job --sharp=required -w n1,n3
    # With n1 full, Slurm's own choice would span both domains.
    start_job -w n1
    run -0 in_lab timeout 15 srun --sharp=wait -N2 printenv SLURM_JOB_NODELIST
    assert_contains "$output" 'n[3-4]'
    assert_contains "$output" 'no trees are needed'
}

@test "a job within one domain starts its steps in an outage, and after the daemon has lost its state" {
    local id
    id=$(submit --sharp=required -w 'n[1-2]' --wrap "echo started
        until [ -e $PWD/go ]; do sleep 0.1; done
        srun printenv SHARP_GRANT | paste -sd' '; sleep 600")
    wait_for 30 job_said "$id" started
    wait_for 20 comment_has "$id" 'not_needed run=0'
    sharp_lab kill sharp_am
    touch go
    wait_for 30 job_said "$id" 'not_needed not_needed'
    rm -r state/sharp_am
    sharp_lab start sharp_am
    run -0 in_lab srun --jobid "$id" --overlap --sharp=required -N2 printenv SHARP_GRANT
    assert_contains "$output" 'record says that NVLink joins'
}
