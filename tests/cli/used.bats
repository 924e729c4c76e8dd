#!/usr/bin/env bats
# sharp_cmd used, on logs alone.
# sanitizers: long
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154
load ../helpers/common
load ../helpers/nccl_log

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    unset SLURM_JOB_ID
}

# expect 'OUTCOME CAUSE...': of the file "log", with the exit status that goes with it.
expect() {
    run sharp_cmd used --json log
    assert_equal "$(jq -r '[.outcome, .causes[].cause] | join(" ")' <<<"$output")" "$1"
    if [[ $1 =~ ^(used|connected) ]]; then assert_status 0; else assert_status 1; fi
}
field() { jq -cr "$1" <<<"$output"; }
ucc() { echo "[1767225600.123456] [cpu$1:812  :0] $2"; }
coll_init() { ucc 1 "     ucc_coll.c:301  UCC_COLL INFO  coll_init: Allreduce sum: src={0x1, 8, int32, Host}; $1, team_id 1"; }

@test "it names the hosts and adapters, and counts the collectives" {
    job_that_used_sharp >log
    run -0 sharp_cmd used log
    assert_equal "$output" 'used: SHARP carried collectives.
Set up on gpu[01-02]: mlx5_0, mlx5_1
Collectives in the logs: 2 on SHARP, 1 not'
    expect used
    assert_equal "$(field .adapters)" '{"gpu01":["mlx5_0","mlx5_1"],"gpu02":["mlx5_0","mlx5_1"]}'
}

@test "each wording from NCCL 2.14 on gives the same answers" {
    for MINOR in 14 20 21 22 23 24 26 30; do
        job_that_used_sharp >log
        if ((MINOR < 20)); then
            expect connected
            assert_contains "$(field .set.nccl)" NCCL_SHARP_COLL_TRACE=1
            as_rank_0 info 'Allreduce count:262144, op:0 dtype:4 ' >>log
        fi
        expect used
        assert_equal "$(field '[.hosts, .adapters.gpu02[], .nccl_version] | join(" ")')" "gpu[01-02] mlx5_0 mlx5_1 2.$MINOR.3"
        each_rank rank_refused >log
        expect 'fell_back job_refused'
        assert_equal "$(field '[.hosts, .adapters, .fell_back_hosts, .causes[0].hosts]')" '[null,{},"gpu[01-02]","gpu[01-02]"]'
        each_rank rank_without_sharp >log
        expect 'off not_enabled'
    done
}

@test "a set-up is not use, and the missing variables are named" {
    each_rank rank_with_sharp >log
    expect connected
    assert_contains "$(field .set.nccl)" TUNING
    as_rank_0 choose NVLS_TREE >>log
    expect 'connected not_chosen'
    assert_equal "$(field .set)" '{}'
    as_rank_0 info 'NCCL_ALGO set by environment to Ring' >>log
    expect 'connected algorithm_forced'
}

@test "an opened adapter counts once NCCL has finished without a failure" {
    as_rank_0 first_channel >log
    expect unknown
    as_rank_0 open_adapter mlx5_0:1,mlx5_10 >>log
    expect 'unknown log_ends_in_setup'
    as_rank_0 finish >>log
    expect connected
    assert_equal "$(field .adapters)" '{"gpu01":["mlx5_0","mlx5_10"]}'
}

@test "NVLS is SHARP only on a communicator that leaves the node" {
    { as_rank_0 begin 0x7700 0 1 && as_rank_0 finish && as_rank_0 choose NVLS; } >log
    expect 'off one_node'
    { each_rank rank_with_sharp && as_rank_0 choose NVLS; } >log
    expect used
    { each_rank rank_with_sharp && as_rank_0 begin 0x7700 0 1 && as_rank_0 choose NVLS; } >log
    expect 'connected nvls_undecided'
    assert_contains "$(field .set.nccl)" COLL
    { as_rank_0 call 0x7700 && HOST=gpu02 PID=4100 call 0x5500 && as_rank_0 choose NVLS; } >>log
    expect 'connected nvls_undecided'
    assert_equal "$(field .collectives)" '{"sharp":0,"other":1,"undecided":1}'
    { as_rank_0 call 0x5500 && HOST=gpu01 PID=4101 call 0x7700 && as_rank_0 choose NVLS; } >>log
    expect used
}

@test "a communicator that is locked out shows beside one that has SHARP" {
    { each_rank rank_with_sharp && each_rank rank_locked_out; } >log
    expect 'fell_back tree_locked'
    assert_contains "$(field .message)" 'Another got it'
    as_rank_0 choose COLLNET_DIRECT >>log
    expect 'used tree_locked'
    assert_contains "$(field .message)" 'some communicators went without'
}

@test "an operation that failed is no proof" {
    { each_rank rank_with_sharp && as_rank_0 info 'Allreduce count:8, op:0 dtype:4 '; } >log
    as_rank_0 warn 'SHARP allreduce failed' >>log
    expect 'fell_back collective_failed'
}

@test "libsharp's own words give the reason for a refusal, and mean nothing without one" {
    { each_rank rank_with_sharp && echo 'dataloader: No resource'; } >log
    expect connected
    while IFS='|' read -r words cause; do
        { echo "[gpu01][error] - $words" && each_rank rank_refused; } >log
        expect "fell_back $cause job_refused"
    done <<'END'
job refused: No resource|no_resource
job refused: No reservation|no_reservation
port is used by SM|sm_port
END
}

@test "each reason not to try is named" {
    while IFS='|' read -r level line expected; do
        { as_rank_0 "$level" "$line" && as_rank_0 finish; } >log
        expect "$expected"
    done <<'END'
info|NCCL_COLLNET_ENABLE set by environment to 0.|off collnet_off
info|NCCL_COLLNET_ENABLE set by environment to 1.|off not_tried
info|NET/Plugin : No plugin found (libnccl-net.so), using internal implementation|off no_plugin
info|NET/Plugin: Could not find: libnccl-net.so.|off no_plugin
info|Using network IB|off no_plugin
info|Using network Socket|off no_infiniband
info|NET/Plugin: Loaded collnet plugin Example (v9)|off other_plugin
info|Communicator has 2 nodes which is less than CollNet node threshold 4, disabling CollNet|off too_few_nodes
warn|CollNet currently only supports up to 8 GPUs per node, disabling CollNet|off too_many_gpus
warn|Error : no algorithm/protocol available|off no_algorithm
warn|Detected mixed local CollNet device counts across ranks (min 7, max 8). Set|off uneven_adapters
warn|Child comms (nRanks 2) fails to share parent comms (nRanks 16) sharp resources|fell_back split_not_shared
warn|SHARP group create failed: No memory(-3)|fell_back group_failed
END
    { as_rank_0 info 'SHARP: Set to disable on this communicator' && as_rank_0 give_up; } >log
    expect 'off sharp_disabled'
    as_rank_0 give_up >log
    expect 'fell_back collnet_failed'
    assert_contains "$(field .set.nccl)" NCCL_DEBUG=INFO
}

@test "a log that says nothing gets the variables to set" {
    printf '%s\n' '+ export NCCL_COLLNET_ENABLE=1' 'sharp: granted' 'Algo COLLNET_DIRECT is SHARP' >log
    run -1 sharp_cmd used log
    assert_contains "$output" 'unknown: '
    assert_contains "$output" 'for NCCL: NCCL_DEBUG=INFO'
    assert_contains "$output" 'for UCC:  UCC_COLL_TRACE=info'
}

@test "UCC: a context is nothing, a team is set up, and a collective is use" {
    ucc 1 'tl_sharp_context.c:420  TL_SHARP DEBUG initialized tl context: 0x55' >log
    expect unknown
    coll_init 'CL_BASIC {TL_UCP}' >>log
    expect 'off ucc_not_chosen'
    ucc 1 '       ucc_tl.c:294  TL_SHARP DEBUG team size 2 is too small, min supported 4' >>log
    expect 'off ucc_small_team'
    ucc 2 $'ucc_coll_score_map.c:201  UCC  INFO  \tHost: {0..inf}:TL_SHARP:30 ' >>log
    ucc 1 'tl_sharp_team.c:180  TL_SHARP DEBUG initialized tl team: 0x55 size:4' >>log
    expect 'connected not_chosen'
    assert_equal "$(field .hosts)" 'cpu[1-2]'
    coll_init 'CL_HIER {TL_UCP, TL_SHARP}' >>log
    coll_init 'CL_BASIC {TL_SHARP}' >>log
    expect used
    assert_equal "$(field .collectives.sharp)" 2
    ucc 3 'tl_sharp_context.c:340  TL_SHARP DEBUG failed to initialize SHARP collectives:Cannot create SHARP job(-11) job ID:7' >log
    expect 'fell_back job_refused'
    assert_equal "$(field .fell_back_hosts)" cpu3
}

@test "launchers' prefixes, colour, line ends and encodings change nothing" {
    { job_that_used_sharp && each_rank rank_locked_out; } >clean
    expected=$(sharp_cmd used --json <clean)
    same() { assert_equal "$("$@" <clean | sharp_cmd used --json -)" "$expected"; }
    same sed 's/^/ 12: /'
    same sed 's/^/[default3]:/'
    same sed 's/^/[1,13]<stdout>:/'
    same sed 's/^/3: [rank3]:2026-03-01T10:00:00.5Z /'
    same sed 's/^/\x1b[36m(Worker pid=77, ip=10.0.0.2)\x1b[0m /'
    same sed -E 's/SHARP|WARN|gpu0/\x1b[01;31m\x1b[K&\x1b[m\x1b[K/g'
    same sed 's/$/\r/'
    same tr '\n' '\r'
    same sed 's/^/ 40%|\xe2\x96\x88\xff| 4\/10 [00:01<00:02,  3.1it\/s]/'
    same sed 's/^/\x00\x00\x00/'
    same head -c -1
    same dd bs=7 status=none
}

@test "files of single ranks may come in any order" {
    { job_that_used_sharp && each_rank rank_locked_out; } >all
    for rank in gpu0{1,2}:410{0,1}; do grep "$rank" all >"rank.$rank"; done
    expected=$(sharp_cmd used --json all | jq -c '[.outcome, .adapters, .collectives, .fell_back_hosts]')
    run -0 sharp_cmd used --json rank.gpu02:4101 rank.gpu02:4100 rank.gpu01:4101 rank.gpu01:4100
    assert_equal "$(field '[.outcome, .adapters, .collectives, .fell_back_hosts]')" "$expected"
}

@test "a line torn at any byte invents no use, host or adapter" {
    each_rank rank_with_sharp >log
    other=$(HOST=gpu02 PID=4100 info 'CollNet 02/0 : 0 [send] via COLLNET/SHARP/0')
    for line in "$(as_rank_0 choose NVLS_TREE)" "$(as_rank_0 open_adapter mlx5_0)"; do
        for ((at = 1; at < ${#line}; at++)); do
            printf '%s\n' "${line:0:at}$other" "${line:at}"
        done
    done >>log
    expect 'connected not_chosen'
    assert_equal "$(field .adapters)" '{"gpu01":["mlx5_0","mlx5_1"],"gpu02":["mlx5_0","mlx5_1"]}'
}

@test "a failure counts without its header, and two messages may share a line" {
    echo 'IB : SHARP coll init error: Cannot create SHARP job(-11)' >log
    expect 'fell_back job_refused'
    job_that_used_sharp | sed '/Algo RING/{N;s/\n//}' >log
    expect used
    assert_equal "$(field '[.hosts, .collectives.sharp]')" '["gpu[01-02]",2]'
}

@test "no line is lost at the edge of a block, and a line of 300 MB takes no memory" {
    yes "$(as_rank_0 choose COLLNET_DIRECT)" | head -n 200000 >log
    expect used
    assert_equal "$(field .collectives.sharp)" 200000
    [[ $BUILD_DIR != *sanitizers ]] || return 0
    output=$({ yes 'loss 0.1 ' | tr -d '\n' | head -c 300M && job_that_used_sharp; } |
        (ulimit -v 100000 && sharp_cmd used --json))
    assert_equal "$(field .outcome)" used
}

@test "endless hosts are counted, and said not to be listed" {
    seq -f 'h%gx:1:1 [0] NCCL INFO 8 Bytes -> Algo 2 proto 2 time 1' 20000 >log
    expect used
    assert_equal "$(field '[.collectives.sharp, .hosts_complete]')" '[20000,false]'
}

@test "its own report in the job's log does not change the answer" {
    for job in rank_with_sharp rank_refused rank_without_sharp; do
        each_rank "$job" >log
        report=$(sharp_cmd used log) || true
        echo "$report" >>log
        assert_equal "$(sharp_cmd used log)" "$report"
    done
}

@test "a file that cannot be read is bad input, and is named" {
    job_that_used_sharp >log
    run -2 sharp_cmd used log missing
    assert_contains "$output" 'cannot open missing: No such file'
    run -2 sharp_cmd used .
    assert_contains "$output" 'cannot read .: Is a directory'
    gzip log
    run -2 sharp_cmd used log.gz
    assert_contains "$output" 'log.gz is not a text file; run: zcat'
}
