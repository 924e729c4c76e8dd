#!/usr/bin/env bats
# NCCL's profiler plugin alone, and the daemon's books of its counts. tests/long/measure.bats joins them.
# shellcheck disable=SC2154
load ../helpers/daemon
load ../helpers/measure

setup_file() { build_profiled "$BATS_FILE_TMPDIR/profiled"; }
setup() { export NCCL_PROFILER_PLUGIN=$BUILD_DIR/prefix/lib/libnccl-profiler-slurm-sharp.so SHARP_GRANT_KEY=k; }
teardown() { daemon_stop; }

need_plain_build() {
    [[ $(readelf -d "$NCCL_PROFILER_PLUGIN") != *san.so* ]] || skip "the plugin is built with a sanitizer"
}
profiled() { "$BATS_FILE_TMPDIR/profiled" "$@"; }

@test "the plugin needs only libc, offers only interface 4, and calls nothing that can wait" {
    need_plain_build
    assert_equal "$(readelf -d "$NCCL_PROFILER_PLUGIN" | awk '/NEEDED/ && !/ld-linux|libdl/ { print $NF }')" '[libc.so.6]'
    assert_equal "$(profiled tally=k interfaces)" '4:slurm-sharp aside=0 0 0 0 0 0'
    assert_no_match -vE ' (w .*|U (__.*|getenv|dl(open|sym|error)|memcpy|shm(at|ctl|dt)|str[a-z]*)@.*)$' <(nm -D -u "$NCCL_PROFILER_PLUGIN")
}

@test "NCCL gets the interfaces of a default profiler that only the task can see, unless that is ours" {
    need_plain_build
    cd "$BATS_TEST_TMPDIR"
    cc -shared -fPIC -o libnccl-profiler.so -xc - <<<'const char *ncclProfiler_v2[] = {"own"}, *ncclProfiler_v5[] = {"own"};'
    assert_equal "$(LD_LIBRARY_PATH=$PWD profiled tally=k interfaces)" '2:own 5:own aside=1 0 0 0 0 0'
    ln -sf "$NCCL_PROFILER_PLUGIN" libnccl-profiler.so
    assert_equal "$(LD_LIBRARY_PATH=$PWD profiled tally=k interfaces)" '4:slurm-sharp aside=0 0 0 0 0 0'
}

@test "rank 0 counts what spans nodes, by algorithm and datatype" {
    need_plain_build
    assert_equal "$(profiled tally=k nodes=2,rank=0 1,COLLNET_DIRECT,10,ncclFloat32 1,COLLNET_CHAIN,100,ncclBfloat16 \
        1,NVLS,1000,ncclFloat8e4m3 1,NVLS_TREE,1,ncclInt64 1,RING,10,Unknown 1,NEW,100,ncclInt8 nameless)" '1 3 1240 4 119'
    assert_equal "$(profiled tally=k nodes=2,rank=0 1,NVLS,1,ncclInt8 nodes=1,rank=0 5,NVLS,1,ncclInt8 \
        nodes=2,rank=1 5,NVLS,1,ncclInt8 nodes=4,rank=0 2,TREE,1,ncclInt8)" '1 1 1 2 2'
}

@test "a fork, signals and unloading lose no count, and another job's tally gets none" {
    need_plain_build
    assert_equal "$(profiled tally=k nodes=2,rank=0 alarms fork 100000,NVLS,1,ncclInt8 close \
        nodes=2,rank=0 1,RING,1,ncclInt8)" '1 200000 200000 2 2'
    assert_equal "$(profiled tally=other nodes=2,rank=0 1,NVLS,1,ncclInt8)" '0 0 0 0 0'
    for id in '' x -1 2147483647 99999999999; do
        SHARP_GRANT_TALLY=$id assert_prints_nothing profiled nodes=2,rank=0 1,NVLS,1,ncclInt8 close
    done
}

@test "reports add up, count once, need the job's key, and outlast a release and a restart" {
    daemon_prepare
    daemon_start
    grant_measured 2 10 'hosts: "n[3-4]"'
    local others_key=$KEY
    grant_measured 1 10
    assert_equal "$(measured "$GRANT" "$others_key" 1 '"sharp_collectives":9')" wrong_key
    assert_equal "$(measured "$GRANT" "$KEY" 1 '"sharp_bytes":-1')" bad_request
    assert_equal "$(measured "$GRANT" "$KEY" 1 '"partial":true,"sharp_collectives":2,"sharp_bytes":1024')" false
    await_counts 1 '2 1024 0 0 reported partial'
    wait_for 20 is_saved "$GRANT" "$KEY" 1 '"sharp_collectives":3,"sharp_bytes":1536'
    ask '{"v":1,"op":"used","job":"1","outcome":"used"}' | jq -e .ok
    uses_are 1 0
    release 1
    daemon_kill
    daemon_start
    is_saved "$GRANT" "$KEY" 1 '"partial":true,"sharp_collectives":2,"sharp_bytes":1024'
    assert_equal "$(measured "$GRANT" "$others_key" 2 '"sharp_collectives":9')" wrong_key
    local first=("$GRANT" "$KEY")

    # The first run's last step reports only after the requeue.
    grant_measured 1 "${EPOCHREALTIME/[.,]/}" 'restart: 1'
    measured "${first[@]}" 2 '"other_collectives":1,"other_bytes":8'
    await_counts 1 '3 1536 1 8 reported'
    wait_for 20 is_saved "$GRANT" "$KEY" 1 '"other_collectives":4,"other_bytes":32'
    assert_equal "$(counts 1)" '3 1536 1 8 reported; 0 0 4 32 reported'
    run -0 sharp_cmd why --job 1
    assert_contains "$output" 'measured: nothing went to SHARP; 4 collectives (32 B) did not'
    assert_contains "$output" '2 grants that reported, measured: 3 collectives (1.5 KiB) went to SHARP, and 5 collectives (40 B)'
    assert_prints_nothing counts 2
}
