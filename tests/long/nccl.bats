#!/usr/bin/env bats
# What real NCCL opens is what was granted. To run it: tests/long/nccl
load ../helpers/nccl

teardown() { lab_down; }

TWO_NODES=(-N2 -w 'n[1-2]' --ntasks-per-node=2)

# assert_opened HOST/ADAPTER...: in $output, and that NCCL tried nothing else.
assert_opened() {
    assert_prints_nothing failures <<<"$output"
    assert_equal "$(opened <<<"$output")" "$*"
}

@test "with all rails, NCCL opens a group on each, with shared memory that ends with the lab" {
    nccl_lab_up
    run -0 train --sharp -N4 --ntasks-per-node=2 -- world
    assert_opened n{1..4}/mlx5_{0,1}
    run -0 in_lab srun -N1 stat --format=%d /dev/shm
    [[ $output != "$(stat --format=%d /dev/shm)" ]]
}

@test "with some rails, NCCL opens those and tries no other" {
    nccl_lab_up
    run -0 train --sharp=hcas=mlx5_1 "${TWO_NODES[@]}" -- world
    assert_opened n{1,2}/mlx5_1
    run -0 train --sharp=rails=1 "${TWO_NODES[@]}" -- world
    assert_opened n{1,2}/mlx5_0
}

@test "with groups, each block's communicator opens the trees of its block" {
    nccl_lab_up
    run -0 train --sharp=groups=2 -N4 --ntasks-per-node=2 -- block=2
    assert_contains "$output" 'sharp: granted: 4 streaming trees'
    assert_opened n{1..4}/mlx5_{0,1}
}

@test "a job that is refused runs, and NCCL tries no group even if the user switched it on" {
    nccl_lab_up --set tenant_max_jobs=1
    start_job --sharp -N2 -w 'n[3-4]'
    NCCL_COLLNET_ENABLE=1 run -0 train --sharp=preferred "${TWO_NODES[@]}" -- world
    assert_contains "$output" 'sharp: denied'
    assert_opened
}

@test "low-latency trees are not offered to NCCL" {
    nccl_lab_up
    run -0 train --sharp=llt "${TWO_NODES[@]}" -- world
    assert_contains "$output" 'sharp: granted'
    assert_opened
}

# put_beside_second_gpu NODE ADAPTER: in the slot before the rail's, so that NCCL would prefer it.
put_beside_second_gpu() {
    local sys=state/hardware/$1
    local device=devices/pci0001:00/0001:00:01.0/0001:01:00.0/0001:02:00.0/0001:03:00.0
    mkdir -p "$sys/$device"
    ln -sfn "/run/sharp-lab/$sys/$device" "$sys/class/infiniband/$2/device"
}

@test "NCCL leaves alone a storage adapter that lies beside a GPU" {
    lab_up --nodes 2 --gpus 2 --node CPUs=8 --storage 'n[1-2]/mlx4_0'
    put_beside_second_gpu n1 mlx4_0
    put_beside_second_gpu n2 mlx4_0
    prepare_nodes
    run -0 train --sharp "${TWO_NODES[@]}" -- world
    assert_opened n{1,2}/mlx5_{0,1}
}

ports_in_use() { sed -n 's,.*NET/IB : Using \(.*/IB\) .*,\1,p' | sort -u; }

@test "NCCL's own InfiniBand transport reads our NCCL_IB_HCA as meant" {
    nccl_lab_up --nodes 2 --storage 'n[1-2]/mlx5_10'
    run -0 train --sharp -N2 -- setenv=NCCL_NET_PLUGIN=none world
    assert_equal "$(ports_in_use <<<"$output")" '[0]mlx5_0:1/IB [1]mlx5_1:1/IB'
    run -0 train --sharp=hcas=mlx5_1 -N2 -- setenv=NCCL_NET_PLUGIN=none world
    assert_equal "$(ports_in_use <<<"$output")" '[0]mlx5_1:1/IB'
}

@test "across NVLink domains, NCCL opens a group for each adapter of a domain" {
    need_nccl 2.30
    nccl_lab_up --nvlink 2
    NCCL_MAX_NCHANNELS=4 NCCL_NVLS_NCHANNELS=2 run -0 train --sharp -N4 --ntasks-per-node=2 -- world
    assert_contains "$output" 'nNodes 2 localRanks 4'
    assert_opened n{1..4}/mlx5_{0,1}
}
