#!/usr/bin/env bats
# Rails follow a job's GPUs, by the nodes' own reports. Each node has four GPUs and two rails. Those
# of n1 and n2 are mlx5_0 and mlx5_1; those of n3 and n4 are mlx5_1 and mlx5_2. n5 has no adapter.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

reports_are_in() { in_lab sharp_cmd status --json | json_is '.nodes.reports == 5 and .nodes.in_effect'; }

setup_file() {
    local steer=()
    cd "$BATS_FILE_TMPDIR" || return
    ! has_steering || steer=(--steer)
    sharp_cmd generate fat-tree --hosts 4 --rails 3 >fabric
    lab_up --topology "$PWD/fabric" --hosts 'n[1-5]' --gpus 4 "${steer[@]}" --site watch_interval=1 \
        --storage 'n[1-2]/mlx5_2' --storage 'n[3-4]/mlx5_0'
    wait_for 20 reports_are_in
}

setup() { cd "$SHARP_LAB_DIR" || return; }
teardown() { end_all_jobs; }
teardown_file() { lab_down; }

each_task() { in_lab srun "${@:2}" sh -c "echo \$SLURMD_NODENAME $1" 2>said | sort -Vu | paste -sd' '; }
slurm_says() { [[ $(job_field "$1" system_comment) == *"$2"* ]]; }

@test "a share of the GPUs takes the rails beside them, on each kind of node, and leaves the rest" {
    start_job --sharp=required --gres=gpu:2 -w n1,n3
    assert_equal "$(each_task '$NCCL_IB_HCA' --sharp=wait --gres=gpu:2 -w n1,n3)" 'n1 =mlx5_1:1 n3 =mlx5_2:1'
    assert_contains "$(cat said)" 'on 1 of 2 rails; NCCL_IB_HCA confines'
}

@test "uneven GPU counts leave the fuller node all of its rails" {
    assert_equal "$(each_task '$SHARP_GRANT_HCAS' --sharp=required --gpus=5 -N2 -w 'n[1-2]')" \
        'n1 mlx5_0:1,mlx5_1:1 n2 mlx5_0:1,mlx5_1:1'
}

@test "NCCL is kept off the storage adapter, within the list in its own file" {
    local id
    id=$(submit --sharp --gres=gpu:4 -w 'n[3-4]' --wrap 'echo "script has $NCCL_IB_HCA."')
    wait_for 30 job_said "$id" 'script has =mlx5_1:1,mlx5_2:1.'
    assert_never_prints confines job_output "$id"
    run -0 in_lab salloc --sharp=wait -w 'n[1-2]' sh -c 'echo "shell has $NCCL_IB_HCA."'
    assert_contains "$output" 'shell has =mlx5_0:1,mlx5_1:1.'
    printf '%s\n' '#NCCL_IB_HCA=mlx5_0' 'NCCL_IB_HCA=^mlx5_0' NCCL_COLLNET_ENABLE=1 NCCL_IB_HCA=mlx5 >nccl.conf
    export NCCL_CONF_FILE=$PWD/nccl.conf SLURM_SHARP_UNSET=NCCL_COLLNET_ENABLE
    assert_equal "$(each_task '$NCCL_IB_HCA' --sharp=wait -w 'n[1-2]')" 'n1 =mlx5_1:1 n2 =mlx5_1:1'
    assert_contains "$(cat said)" 'nccl.conf) defeats SLURM_SHARP_UNSET'
}

@test "a list of the user's that misses one node's rails switches SHARP off on all" {
    export NCCL_IB_HCA=mlx5_0
    assert_equal "$(each_task '$NCCL_COLLNET_ENABLE' --sharp -w n1,n3)" 'n1 0 n3 0'
    assert_contains "$(cat said)" 'your own NCCL_IB_HCA=mlx5_0 stands'
}

@test "a wait job pends for trees, with all GPUs or with a share" {
    local id gpus
    need_steering
    start_job --sharp=required -w 'n[1-2]'
    for gpus in 4 1; do
        id=$(submit --sharp=wait --gres=gpu:$gpus -w 'n[1-2]' --wrap true)
        wait_for 20 slurm_says "$id" 'sharp: waiting: '
        job_is "$id" PENDING
        in_lab scancel "$id"
    done
}

@test "doctor does not miss a node that reports no InfiniBand" {
    run --separate-stderr in_lab sharp_cmd doctor --json
    json_is 'any(.findings[]; .check == "nodes" and .status == "ok")' <<<"$output"
}

@test "each node keeps its own adapters in an outage, and after the daemon has lost its state" {
    local id whole
    whole=$(submit --sharp=required -w 'n[3-4]' --wrap 'sleep 600')
    wait_for 20 comment_has "$whole" 'other_ports=1'
    start_job --gres=gpu:2 -w n1
    id=$(submit --sharp=required --gres=gpu:2 -w 'n[1-2]' --wrap "echo started
        until [ -e $PWD/go ]; do sleep 0.1; done
        srun sh -c 'echo \$SLURMD_NODENAME \$NCCL_IB_HCA' | sort | paste -sd' '; sleep 600")
    wait_for 30 job_said "$id" started
    wait_for 20 comment_has "$id" 'host_hcas=n1=mlx5_1:1;n2=mlx5_0:1;'
    sharp_lab kill sharp_am
    touch go
    wait_for 30 job_said "$id" 'n1 =mlx5_1:1 n2 =mlx5_0:1'
    rm -r state/sharp_am
    sharp_lab start sharp_am
    wait_for 20 is_granted "$id"
    wait_for 20 is_granted "$whole"
    assert_equal "$(each_task '$NCCL_IB_HCA' --jobid "$whole" --overlap --sharp -N2)" \
        'n3 =mlx5_1:1,mlx5_2:1 n4 =mlx5_1:1,mlx5_2:1'
    run -0 in_lab srun --jobid "$id" --overlap --sharp -N2 sh -c 'echo "$SLURMD_NODENAME $SHARP_GRANT_HCAS"'
    assert_contains "$output" 'n1 mlx5_1:1'
    assert_contains "$output" 'n2 mlx5_0:1'
}
