#!/usr/bin/env bats
# The word measure with real NCCL. Run: tests/long/nccl tests/long/nccl_measure.bats
# shellcheck disable=SC2016,SC2154
load ../helpers/nccl
load ../helpers/measure

setup_file() { nccl_lab_up --gpus 4; }
teardown_file() { lab_down; }

MIB=1048576
# train_measured STEP...: on each GPU of four nodes.
train_measured() { train --sharp=measure -N4 --ntasks-per-node=4 -- "$@"; }
last_job() { in_lab sharp_cmd history --json | jq '[.events[] | select(.event == "granted").job | tonumber] | max'; }
last_use() { in_lab sharp_cmd why --job "$(last_job)"; }
# Earlier releases have no profiler interface that tells whether a communicator spans nodes.
need_profiler() { need_nccl 2.27; }

@test "the counts are those of NCCL's own log, once for all ranks" {
    need_profiler
    run -0 train_measured world sum=$((32 * MIB)) sum=$((32 * MIB)) sum=8
    assert_equal "$(grep -cE 'AllReduce: .* -> Algo COLLNET' <<<"$output")" 2
    assert_equal "$(grep -cE 'AllReduce: .* -> Algo (RING|TREE)' <<<"$output")" 1
    await_counts "$(last_job)" "2 $((64 * MIB)) 1 8 reported"
}

@test "communicators add up, also across an unloading, and one within a node does not count" {
    need_profiler
    NCCL_ALGO=Ring run -0 train_measured node destroy world sum=1024 rail sum=64 node sum=4096 exit
    await_counts "$(last_job)" '0 0 5 1280 reported'
    assert_contains "$(last_use)" 'nothing went to SHARP'
}

@test "NVLS across nodes is SHARP, and NVLS_TREE is not" {
    need_profiler
    for algorithm in NVLS NVLSTree; do
        MOCK_NVLS=1 NCCL_ALGO=$algorithm run -0 train --sharp=measure -N2 --ntasks-per-node=4 -- world sum=$MIB
        if [[ $algorithm == NVLS ]]; then
            assert_contains "$(opened <<<"$output")" n1/mlx5_0
            await_counts "$(last_job)" "1 $MIB 0 0 reported"
        else
            await_counts "$(last_job)" "0 0 1 $MIB reported"
        fi
    done
}

@test "NCCL loads the user's default profiler from a directory that only the task adds" {
    need_profiler
    cc -shared -fPIC -o "$SHARP_LAB_DIR/libnccl-profiler.so" -xc - <<<'static int succeed(void) { return 0; }
        void *ncclProfiler_v5[] = {"users-own", succeed, succeed, succeed, succeed, succeed};'
    NCCL_DEBUG=INFO run -0 in_lab srun --sharp=measure -N2 env LD_LIBRARY_PATH="$SHARP_LAB_DIR" \
        "$NCCL_STANDINS/with-standins" "$NCCL_STANDINS/train" world sum=8
    assert_contains "$output" users-own
    await_counts "$(last_job)" '0 0 0 0 stood_aside'
}

@test "an NCCL before 2.27 runs unharmed, and the history says that no report came" {
    if nccl_is_at_least 2.27; then skip "it needs an NCCL before 2.27 in NCCL_HOME"; fi
    run -0 train_measured world sum=$((32 * MIB))
    assert_contains "$(opened <<<"$output")" n1/mlx5_0
    await_counts "$(last_job)" '0 0 0 0'
    assert_contains "$(last_use)" 'no report came'
}
