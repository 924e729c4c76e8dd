#!/usr/bin/env bats
# Real NCCL judges what jobs of less usual shapes are given, on nodes whose other adapters are
# faster than their rails: a storage adapter under the same CPU, and RoCE beside the first GPU.
# shellcheck disable=SC2030,SC2031,SC2154
load ../helpers/nccl

TWO_NODES=(-N2 -w 'n[1-2]' --ntasks-per-node=2)
# A component with no trees is not confined to the rails, and RoCE cannot connect to InfiniBand.
NO_ROCE=^roce0

ports_down_are() { in_lab sharp_cmd status --json | json_is ".nodes | .ports_down.count == $1 and .in_effect"; }

setup_file() {
    MOCK_RAIL_GBPS=200 nccl_lab_up --storage 'n[1-4]/mlx5_9' --ethernet 'n[1-4]/roce0'
    # A change of a port makes each node report at once, and so with the widths of its links.
    sharp_lab pull n{1..4}/mlx5_1
    wait_for 30 ports_down_are 4
    sharp_lab restore n{1..4}/mlx5_1
    wait_for 30 ports_down_are 0
}
teardown() { end_all_jobs; }
teardown_file() { lab_down; }

# assert_opened HOST/ADAPTER...: in $output, and that NCCL tried nothing else.
assert_opened() {
    assert_prints_nothing failures <<<"$output"
    assert_equal "$(opened <<<"$output")" "$*"
}

@test "faster adapters for other traffic do not hide the rails" {
    run -0 train --sharp=required "${TWO_NODES[@]}" -- world
    assert_opened n{1,2}/mlx5_{0,1}
}

@test "two jobs that share nodes each open the rail beside their own GPU" {
    start_job --sharp=required -N2 -w 'n[1-2]' --gres=gpu:1
    run -0 train --sharp=required -N2 -w 'n[1-2]' --gres=gpu:1 -- world
    assert_opened n{1,2}/mlx5_1
}

@test "a job that has the first GPU on one node and the second on another opens one tree" {
    start_job -N1 -w n1 --gres=gpu:1
    run -0 train --sharp=required -N2 -w 'n[1-2]' --gres=gpu:1 -- world
    assert_opened n1/mlx5_1 n2/mlx5_0
}

@test "a job opens the rail that it names, though its GPU is beside another" {
    run -0 train --sharp=required,hcas=mlx5_1 -N2 -w 'n[1-2]' --gres=gpu:1 -- world
    assert_opened n{1,2}/mlx5_1
}

@test "cyclic groups open their trees" {
    run -0 train --sharp=required,groups=2:cyclic -N4 --ntasks-per-node=2 -- cyclic=2
    assert_opened n{1..4}/mlx5_{0,1}
}

@test "a communicator across two groups is refused on every rank, and leaves the trees to the groups" {
    run -0 train --sharp=required,groups=2 -N4 --ntasks-per-node=2 -- world block=2
    assert_contains "$output" "no tree joins these ranks' hosts"
    assert_lacks "$output" 'have joined within'
    [[ -n ${NCCL_PLUGIN_PATH-} ]] || assert_equal "$(opened <<<"$output")" "$(echo n{1..4}/mlx5_{0,1})"
}

@test "a rank that waits in vain in a job with groups is told which hosts its trees join" {
    run ! in_lab salloc --sharp=required,groups=2 -N4 srun -N1 -w n1 env SHARP_GROUP_TIMEOUT_MS=5000 \
        TORCHELASTIC_RUN_ID=alone WORLD_SIZE=2 RANK=0 LOCAL_WORLD_SIZE=1 LOCAL_RANK=0 sharp_benchmark
    assert_contains "$output" "this host's trees join only ranks on n[1-2]"
}

@test "a communicator with a spare goes without SHARP, and one without it has the trees" {
    run -0 train --sharp=required,spare=2 -N4 --ntasks-per-node=2 -- world block=2
    assert_opened n{1,2}/mlx5_{0,1}
}

# two_components OPTION OPTION: each on two nodes. They make their world, and then one communicator each.
two_components() {
    local -a task=(env SLURM_SRUN_COMM_PORT=0 "$NCCL_STANDINS/with-standins" "$NCCL_STANDINS/train" world block=2)
    NCCL_IB_HCA=$NO_ROCE NCCL_DEBUG=INFO run -0 in_lab srun --kill-on-bad-exit "$1" "${TWO_NODES[@]}" "${task[@]}" : \
        "$2" -N2 -w 'n[3-4]' --ntasks-per-node=2 "${task[@]}"
    assert_lacks "$output" 'have joined within'
}

@test "each component of a heterogeneous job opens its own trees, and their world none" {
    two_components --sharp=required --sharp=required
    [[ -n ${NCCL_PLUGIN_PATH-} ]] || assert_equal "$(opened <<<"$output")" "$(echo n{1..4}/mlx5_{0,1})"
}

@test "components that are confined to unequal numbers of adapters still make their world" {
    two_components --sharp=required,rails=1 --sharp=required
    [[ -n ${NCCL_PLUGIN_PATH-} ]] || assert_equal "$(opened <<<"$output")" "$(echo n{1,2}/mlx5_0 n{3,4}/mlx5_{0,1})"
    two_components --sharp=off --sharp=required
    assert_opened n{3,4}/mlx5_{0,1}
}

@test "a first component that does not ask still makes its world with one that has trees" {
    two_components --job-name=plain --sharp=required
    assert_opened n{3,4}/mlx5_{0,1}
}

@test "a site's nccl.conf narrows the rails, and does not overrule the verdict" {
    printf 'NCCL_IB_HCA=mlx5_1,mlx5_9\nNCCL_COLLNET_ENABLE=0\n' >"$SHARP_LAB_DIR/nccl/site.conf"
    NCCL_CONF_FILE=/run/sharp-lab/nccl/site.conf run -0 train --sharp=required "${TWO_NODES[@]}" -- world
    assert_opened n{1,2}/mlx5_1
}

@test "inherited variables that name other adapters, or switch SHARP off, yield to a job that insists" {
    NCCL_IB_HCA=^mlx5_0 run -0 train --sharp=required "${TWO_NODES[@]}" -- world
    assert_opened n{1,2}/mlx5_1
    NCCL_IB_HCA=roce0 NCCL_COLLNET_ENABLE=0 run -0 train --sharp=required "${TWO_NODES[@]}" -- world
    assert_opened n{1,2}/mlx5_{0,1}
}

@test "with a port pulled on one node, every node opens only the other rail" {
    sharp_lab pull n1/mlx5_0
    wait_for 30 ports_down_are 1
    run -0 train --sharp=preferred "${TWO_NODES[@]}" -- world
    sharp_lab restore n1/mlx5_0
    assert_opened n{1,2}/mlx5_1
}
