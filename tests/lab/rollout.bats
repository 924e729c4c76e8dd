#!/usr/bin/env bats
# Switching it on, step by step, on a cluster that is in use.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

VARIABLES='env | grep -E "^(SLURM_)?(SHARP|NCCL)"; true'
GPU_PARTITION='PartitionName=gpu Nodes=ALL'

teardown() { lab_down; }

verdict_of() { in_lab srun "$@" sh -c 'echo "[$SHARP_GRANT]"' 2>/dev/null | sort -u; }

@test "mode observe records every verdict, and no job notices" {
    local holder
    lab_up --set mode=observe --set tenant_max_jobs=1
    holder=$(start_job --sharp=required -w 'n[1-2]')
    assert_equal "$(job_output "$holder" | grep -v 'nothing was reserved')" 'started  '
    run -0 in_lab srun --sharp -w 'n[3-4]' sh -c "$VARIABLES"
    assert_equal "$output" ''
    run -0 in_lab scontrol show job
    assert_lacks "$output" AdminComment=
    assert_equal "$(job_json "$holder" | jq .observed)" true
    assert_contains "$(in_lab sharp_cmd history --refused)" 'denied (observed)  tenant_limit'
    sharp_lab kill watch
    run -0 in_lab env NCCL_COLLNET_ENABLE=1 srun -w 'n[3-4]' sh -c "$VARIABLES"
    assert_equal "$(sort -u <<<"$output")" NCCL_COLLNET_ENABLE=1
    in_lab srun --sharp=required -w 'n[3-4]' true
}

@test "then it is enforced by partition or account, at once and across a restart" {
    lab_up --set mode=observe --slurm "$GPU_PARTITION"
    in_lab sharp_cmd mode observe --partitions gpu --accounts pilot
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    assert_equal "$(verdict_of --sharp -N2)" '[]'
    assert_equal "$(verdict_of --sharp -N2 -p gpu)" '[granted]'
    assert_equal "$(verdict_of --sharp -N2 -A pilot)" '[granted]'
    sharp_lab kill watch
    assert_equal "$(verdict_of --sharp -N2)" '[]'
    assert_equal "$(verdict_of --sharp -N2 -p gpu)" '[unavailable]'
}

@test "with admin_comment no, a grant leaves no comment, and a refused salloc still ends" {
    lab_up --site admin_comment=no
    assert_equal "$(verdict_of --sharp=required -N2)" '[granted]'
    assert_never_prints sharp job_field 1 admin_comment
    run ! in_lab salloc --sharp=required -N1 echo the command ran
    assert_lacks "$output" 'the command ran'
}

@test "mode off decides nothing, and running jobs keep their grants" {
    local holder
    lab_up
    holder=$(start_job --sharp -w 'n[1-2]')
    in_lab sharp_cmd mode off
    run -0 in_lab srun --sharp=required -w 'n[1-2]' sh -c "$VARIABLES"
    assert_equal "$output" 'sharp: nothing was reserved: the site does not enforce SHARP for this job'
    assert_equal "$(verdict_of --jobid="$holder" --overlap --sharp -N2)" '[granted]'
    assert_equal "$(in_lab sharp_cmd history --json | jq '.events | length')" 1
    in_lab scancel "$holder"
    wait_for 5 pool_is_full
}

@test "a site makes --sharp the default for a partition, from a node count up" {
    local id
    lab_up --slurm "$GPU_PARTITION" --site default_partitions=gpu --site default_min_nodes=3
    assert_equal "$(verdict_of -p gpu -N3)" '[granted]'
    assert_equal "$(verdict_of -p gpu -N2)" '[]'
    assert_equal "$(NCCL_COLLNET_ENABLE=0 verdict_of -p gpu -N3)" '[]'
    assert_equal "$(verdict_of -N3)" '[]'
    assert_equal "$(verdict_of -p gpu -N3 --sharp=off)" '[]'
    id=$(submit -p gpu -N3 --wrap 'echo script $SHARP_GRANT; srun -N2 -n2 sh -c "echo step \$SHARP_GRANT"')
    wait_for 20 job_is "$id" COMPLETED
    assert_equal "$(job_output "$id" | grep -v ^sharp: | paste -sd,)" 'script granted,step granted,step granted'
    echo 'default_words required' >>"$SHARP_LAB_DIR/etc/sharp_slurm.conf"
    run ! in_lab salloc -p gpu -N3 srun --sharp=llt true
    assert_contains "$output" 'not running, since SHARP is required'
    run -0 --separate-stderr in_lab salloc -p gpu -N3 env NCCL_COLLNET_ENABLE=0 srun printenv NCCL_COLLNET_ENABLE
    assert_equal "$(sort -u <<<"$output")" 1
    sed -i '$d' "$SHARP_LAB_DIR/etc/sharp_slurm.conf"
    sharp_lab kill sharp_am
    run -0 in_lab srun -p gpu -N3 sh -c 'echo "[$SHARP_GRANT] $NCCL_COLLNET_ENABLE"'
    assert_equal "$(sort -u <<<"$output")" '[] 0'
}

@test "plugstack.conf sets the QKey and the service record's source; a bad argument stops no job" {
    lab_up --plugin user_qkey=yes --plugin sr_query_source=1 --plugin silence_ms=soon
    run -0 in_lab srun --sharp -N2 sh -c 'echo $SHARP_GRANT $SHARP_USE_USER_QKEY $SHARP_SR_QUERY_SOURCE'
    assert_contains "${lines[0]}" 'plugstack.conf: silence_ms must be a number from 400'
    assert_equal "${lines[2]}" 'granted TRUE 1'
    run -0 in_lab srun -N2 true
    assert_equal "$output" ''
}

@test "two four-GPU jobs on the same nodes each get the rail beside their GPUs" {
    local first second gpu
    ((EUID == 0)) || skip "only root can make stand-in device files"
    for gpu in 0 1 2 3 4 5 6 7; do mknod "$BATS_TEST_TMPDIR/gpu$gpu" c 1 3; done
    echo "Name=gpu File=$BATS_TEST_TMPDIR/gpu[0-7]" >"$BATS_TEST_TMPDIR/gres.conf"
    lab_up --nodes 2 --slurm GresTypes=gpu --node Gres=gpu:8 --file "$BATS_TEST_TMPDIR/gres.conf" \
        --site gpu_hcas=mlx5_0,mlx5_0,mlx5_0,mlx5_0,mlx5_1,mlx5_1,mlx5_1,mlx5_1
    local show='echo $CUDA_VISIBLE_DEVICES $SHARP_GRANT_HCAS'
    assert_contains "$(in_lab srun --sharp -N2 --gres=gpu:8 sh -c "$show")" '0,1,2,3,4,5,6,7 mlx5_0:1,mlx5_1:1'
    first=$(submit --sharp=required -N2 --gres=gpu:4 --wrap "$show; exec sleep 600")
    wait_for 20 job_said "$first" '0,1,2,3 mlx5_0:1'
    second=$(submit --sharp=required -N2 --gres=gpu:4 --wrap "$show; exec sleep 600")
    wait_for 20 job_said "$second" '4,5,6,7 mlx5_1:1'
    holders_are "$first $second"
}

@test "hcas= picks adapters, and groups= gives each block of nodes its own trees" {
    local id
    lab_up --nodes 8 --set app_resources_default_limit=8
    assert_contains "$(in_lab srun --sharp=hcas=mlx5_1 -N2 printenv SHARP_GRANT_HCAS)" mlx5_1:1
    run -1 in_lab srun --sharp=required,hcas=mlx5_9 -N2 true
    assert_contains "$output" too_few_hcas
    run -1 in_lab srun --sharp=required,groups=3 -N8 true
    assert_contains "$output" bad_request
    assert_equal "$(in_lab sharp_cmd why 'n[1-8]' --sharp groups=4 --json | jq '.trees | length')" 8
    id=$(start_job --sharp=groups=4 -N8)
    job_said "$id" 'granted: 8 streaming trees (sat) on 2 rails for 4 groups'
    assert_equal "$(job_json "$id" | jq -c '[.trees[].members | length]')" '[2,2,2,2,2,2,2,2]'
    run -0 in_lab srun --jobid="$id" --overlap --sharp -N8 sharp_hello
}
