#!/usr/bin/env bats
# A step whose words differ from its job's.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup() { lab_up; }
teardown() { lab_down; }

@test "while sharp_am is down, a step may repeat its job's hcas=, and may not name others" {
    local id
    id=$(start_job --sharp=hcas=mlx5_0 -N2)
    sharp_lab kill sharp_am
    run -0 in_lab srun --jobid="$id" --overlap --sharp=required,hcas=mlx5_0 -N2 true
    assert_contains "$output" 'as recorded earlier'
    run -1 in_lab srun --jobid="$id" --overlap --sharp=required,hcas=mlx5_1 -N2 echo the task ran
    assert_contains "$output" 'not running, since SHARP is required'
    assert_lacks "$output" 'the task ran'
}
