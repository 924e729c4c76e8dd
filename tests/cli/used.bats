#!/usr/bin/env bats
# sharp_cmd used, on excerpts of what NCCL wrote in the lab; see tests/fixtures/nccl/README.
# sanitizers: long
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    unset SLURM_JOB_ID
}

real() { cat "$SOURCE_DIR/tests/fixtures/nccl/$1.txt"; }

# expect STATUS 'OUTCOME CAUSE...': of the file "log".
expect() {
    run sharp_cmd used --json log
    assert_equal "$status $(jq -r '[.outcome, .causes[].cause] | join(" ")' <<<"$output")" "$1 $2"
}
field() { jq -cr "$1" <<<"$output"; }

# For lines that the lab does not produce. These follow NCCL's format strings, as rank 0 of granted-lazy.
info() { echo "n1:1678:1678 [0] NCCL INFO $*"; }
warn() { echo "n1:1678:1678 [0] transport.cc:464 NCCL WARN $*"; }
finish() { info 'ncclCommInitRank comm 0x7700 rank 0 nranks 8 cudaDev 0 busId 13000 - Init COMPLETE'; }
choose() { info "AllReduce: 4194304 Bytes -> Algo $1 proto SIMPLE channel{Lo..Hi}={0..15}"; }
call() { info "AllReduce: opCount 1f sendbuff 0x7f10 recvbuff 0x7f10 count 1048576 datatype 7 op 0 root 0 comm $1 [nranks=8] stream 0x55"; }
set_up() { real granted-lazy-2.30.7 | sed '/Algo TREE/,$d'; }
ucc() { echo "[1767225600.123456] [cpu$1:812  :0] $2"; }
coll_init() { ucc 1 "     ucc_coll.c:301  UCC_COLL INFO  coll_init: Allreduce sum: src={0x1, 8, int32, Host}; $1, team_id 1"; }

@test "it names the hosts and adapters, and counts the collectives" {
    real granted-lazy-2.30.7 >log
    run -0 sharp_cmd used log
    assert_equal "$output" 'used: SHARP carried collectives.
Set up on n[1-2]: mlx5_0, mlx5_1
Collectives in the logs: 1 on SHARP, 1 not'
    expect 0 used
    assert_equal "$(field .adapters)" '{"n1":["mlx5_0","mlx5_1"],"n2":["mlx5_0","mlx5_1"]}'
    assert_equal "$(field .sizes)" '[{"bytes":1024,"sharp":0,"other":1},{"bytes":268435456,"sharp":1,"other":0}]'
}

@test "each log gives its outcome, where SHARP was set up, and whether the manager answered" {
    while IFS='|' read -r name code expected found; do
        real "$name" >log
        expect "$code" "$expected"
        assert_equal "$name $(field '"\(.hosts) \(.manager)"')" "$name $found"
    done <<'END'
granted-2.14.3|0|connected|n[1-2] answered
granted-2.27.3|0|used|n[1-2] answered
split-shared-2.30.7|0|used|n[1-2] answered
not-chosen-2.30.7|1|connected not_chosen|n[1-2] answered
not-asked-2.27.3|1|off not_enabled|null unknown
refused-2.30.7|1|fell_back no_grant|null unknown
storage-adapter-2.27.3|1|fell_back adapter_not_granted|null answered
across-groups-2.30.7|1|fell_back across_groups|null answered
no-plugin-2.30.7|1|off no_plugin|null unknown
two-comms-2.30.7|1|used tree_locked|n[1-2] answered
split-2.30.7|1|fell_back split_without_sharp|n[1-2] answered
made-up/every-rail-refused|1|fell_back no_manager|null absent
made-up/hangs-before-any-answer|1|unknown log_ends_in_setup|null unknown
made-up/hpcx-plugin-nccl-2.27|1|off not_enabled|null unknown
made-up/libsharp-groups-only|0|connected|gpu01 answered
made-up/unknown-port|1|fell_back unknown_port|null answered
made-up/roce-only|1|off no_infiniband|null unknown
made-up/libfabric|1|off no_infiniband|null unknown
made-up/one-rank|1|off one_node|null unknown
made-up/hcoll-no-daemon|1|fell_back no_daemon|null unknown
END
}

@test "the refused adapters are named, also when one process has all of a host's GPUs" {
    real storage-adapter-2.27.3 >log
    run -1 sharp_cmd used log
    assert_contains "$output" 'Refused on n[1-2]: mlx5_2'$'\n'
    {
        real refused-2.30.7 | sed -E 's/(n[12]):[0-9]+:/\1:7:/; /\[0\] sharp_plugin/d; s/this job has no.*/Cannot create SHARP job(-11)/'
        real made-up/unknown-port | head -n 1
    } >log
    expect 1 'fell_back unknown_port'
    assert_equal "$(field '[.refused[][]] | join(" ")')" 'n1 mlx5_1 unknown_port n2 mlx5_1 unknown_port'
}

@test "a log that is cut during a set-up never passes, whatever came before" {
    for name in refused-2.30.7 storage-adapter-2.27.3; do
        real "$name" >whole
        for ((lines = $(grep -c '' whole); lines > 15; lines--)); do
            head -n "$lines" whole >log
            if sharp_cmd used log >said; then fail "$name passes at line $lines"; fi
            if grep 'Set up' said; then fail "$name is set up at line $lines"; fi
        done
    done
    real two-comms-2.30.7 | sed '/WARN/,$d' >log
    expect 1 'used log_ends_in_setup'
    set_up | sed '/^n2.*Init COMPLETE/d' >log
    expect 1 'connected log_ends_in_setup'
    assert_equal "$(field '[.hosts, .causes[0].hosts, .set]')" '["n1","n2",{}]'
}

@test "a rank's own success is no proof, but its second channel is" {
    real storage-adapter-2.27.3 | sed 's/localRank 0/localRank 1/' | grep -v WARN | grep n1:12386: >log
    expect 1 'unknown setup_unproven'
    set_up | grep n1:1679: >log
    expect 0 connected
    real two-comms-2.30.7 | grep -v 'Connected\|Algo' >log
    expect 1 'fell_back tree_locked'
    assert_equal "$(field .adapters.n2)" '["mlx5_0","mlx5_1"]'
}

@test "a split communicator has SHARP only if it shares, or its parent has none" {
    real split-2.30.7 | sed 's/Algo TREE/Algo COLLNET_CHAIN/' >log
    expect 1 'used split_without_sharp'
    assert_contains "$(field '.causes[0].advice')" PyTorch
    # By default NCCL connects late, and then only its variables tell the two apart.
    real split-2.30.7 | grep -v Connected >log
    expect 1 'fell_back split_without_sharp'
    real split-shared-2.30.7 | grep -v Connected >log
    expect 0 used
    real split-shared-2.30.7 | grep -v 'Connected\|set by environment' >log
    expect 0 'used split_undecided'
    real split-2.30.7 | sed 's/nRanks 4 nNodes 4/nRanks 2 nNodes 1/' >log
    expect 1 'connected not_chosen'
    real split-2.30.7 | grep -v 'Connected\|COLLNET\|SHARP rank' >log
    expect 1 'off not_enabled'
}

@test "a step that used SHARP does not speak for the others" {
    beside() { cat - <(real granted-lazy-2.30.7) >log; }
    for without in not-asked-2.27.3 no-plugin-2.30.7; do
        real "$without" | beside
        expect 1 'used run_without_sharp'
        assert_equal "$(field '.causes[0].hosts')" 'n[1-2]'
        assert_contains "$(real "$without")" "$(field '.causes[0].line')"
    done
    # In a granted job every step has the variable, and in containers two may have one process id.
    real not-asked-2.27.3 | sed 's/Using network .*/NCCL_COLLNET_ENABLE set by environment to 1./' | beside
    expect 1 'used run_without_sharp'
    real not-asked-2.27.3 | sed 's/^n1:8227:/n1:1678:/' | beside
    expect 1 'used run_without_sharp'
    real not-chosen-2.30.7 | beside
    expect 1 'used run_not_chosen'
    { set_up && real not-asked-2.27.3; } >log
    expect 1 'connected run_without_sharp'

    real granted-2.27.3 | beside
    expect 0 used
    real not-chosen-2.30.7 | sed 's/1073741824 Bytes/4 Bytes/' | beside
    expect 0 used
    real not-asked-2.27.3 | sed 's/nNodes 4/nNodes 1/' | beside
    expect 0 used
    # One program makes its world without SHARP, and then switches it on for the group that reduces.
    real not-asked-2.27.3 | sed 's/^n1:8227:/n1:1678:/; s/^n1:8228:/n1:1679:/' >log
    real granted-lazy-2.30.7 | grep ^n1: | grep -v 'NCCL version' >>log
    expect 0 used
    # Rank 0 need not be beside a rail.
    set_up | grep -v '^n1:1678:.*\(via COLLNET\|SHARP rank\|Connected\)' >log
    expect 0 connected
}

@test "the end of a set-up alone does not show that SHARP was not tried" {
    real granted-2.27.3 | grep 'Init COMPLETE' >log
    expect 1 unknown
}

@test "advice suits the machine" {
    real not-chosen-2.30.7 >log
    expect 1 'connected not_chosen'
    assert_contains "$(field '.causes[0].advice')" '-b 1M -e 1G -f 2'
    for name in one-rank roce-only libfabric; do
        { real "made-up/$name" && info 'NCCL_COLLNET_ENABLE set by environment to 0.'; } >log
        run -1 sharp_cmd used --json log
        assert_equal "$(field '.causes | length')" 1
    done
    real not-asked-2.27.3 | sed '/^n2/s/Loaded collnet.*/Could not find: libnccl-net.so./' >log
    expect 1 'off no_plugin'
    assert_equal "$(field '.causes[0].hosts')" n2
    real not-asked-2.27.3 | sed 's/nNodes 4/nNodes 1/; s/MNNVL 0/MNNVL 1/' >log
    expect 1 'off one_nvlink_domain'
}

@test "a set-up is not use, and each release's wording of a choice is read" {
    real granted-2.14.3 >log
    expect 0 connected
    assert_contains "$(field .set.nccl)" NCCL_SHARP_COLL_TRACE=1
    set_up >log
    expect 0 connected
    assert_contains "$(field .set.nccl)" TUNING
    for line in 'Allreduce count:262144, op:0 dtype:4 ' {,'AllReduce: '}'4194304 Bytes -> Algo 2 proto 2 time 61.5'; do
        { set_up && info "$line"; } >log
        expect 0 used
    done
    { set_up && choose RING && info 'NCCL_ALGO set by environment to Ring'; } >log
    expect 1 'connected algorithm_forced'
}

@test "NVLS is SHARP only on a communicator that leaves the node" {
    within_node() { info 'comm 0x7700 rank 0 nRanks 8 nNodes 1 localRanks 8 localRank 0 MNNVL 0' && finish; }
    { within_node && choose NVLS; } >log
    expect 1 'off one_node'
    { set_up && choose NVLS; } >log
    expect 0 used
    { set_up && within_node && choose NVLS; } >log
    expect 0 'connected nvls_undecided'
    assert_contains "$(field .set.nccl)" COLL
    { call 0x7700 && call 0x7f794d6da010 | sed s/n1/n2/ && choose NVLS; } >>log
    expect 0 'connected nvls_undecided'
    assert_equal "$(field .collectives)" '{"sharp":0,"other":1,"undecided":1}'
    { call 0x7f794d6da010 && call 0x7700 | sed s/1678/1679/ && choose NVLS; } >>log
    expect 0 used
}

@test "an operation that failed is no proof" {
    { set_up && info 'Allreduce count:8, op:0 dtype:4 ' && warn 'SHARP allreduce failed'; } >log
    expect 1 'fell_back collective_failed'
}

@test "libsharp's own words give the reason for a refusal, and mean nothing without one" {
    { set_up && echo 'dataloader: No resource; Unknown port'; } >log
    expect 0 connected
    while IFS='|' read -r words cause; do
        real made-up/unknown-port | sed "s/Unknown port/$words/" >log
        expect 1 "fell_back $cause"
    done <<'END'
No resource|no_resource
No reservation|no_reservation
port is used by SM|sm_port
Something new|job_refused
END
    { real made-up/libsharp-groups-only && real made-up/unknown-port | head -n 1; } >log
    expect 1 'fell_back unknown_port'
}

@test "each reason not to try is named" {
    while IFS='|' read -r level line expected; do
        { echo 'NCCL version 2.30.7+cuda12.9' && "$level" "$line" && finish; } >log
        expect 1 "$expected"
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
    { info 'SHARP: Set to disable on this communicator' && warn 'Cannot initialize CollNet, using point-to-point network instead'; } >log
    expect 1 'off sharp_disabled'
    warn 'Cannot initialize CollNet, using point-to-point network instead' >log
    expect 1 'fell_back collnet_failed'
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
    expect 1 unknown
    coll_init 'CL_BASIC {TL_UCP}' >>log
    expect 1 'off ucc_not_chosen'
    ucc 1 '       ucc_tl.c:294  TL_SHARP DEBUG team size 2 is too small, min supported 4' >>log
    expect 1 'off ucc_small_team'
    ucc 2 $'ucc_coll_score_map.c:201  UCC  INFO  \tHost: {0..inf}:TL_SHARP:30 ' >>log
    ucc 1 'tl_sharp_team.c:180  TL_SHARP DEBUG initialized tl team: 0x55 size:4' >>log
    expect 1 'connected not_chosen'
    assert_equal "$(field .hosts)" 'cpu[1-2]'
    coll_init 'CL_HIER {TL_UCP, TL_SHARP}' >>log
    coll_init 'CL_BASIC {TL_SHARP}' >>log
    expect 0 used
    assert_equal "$(field .collectives.sharp)" 2
    ucc 3 'tl_sharp_context.c:340  TL_SHARP DEBUG failed to initialize SHARP collectives:Cannot create SHARP job(-11) job ID:7' >log
    expect 1 'fell_back job_refused'
    assert_equal "$(field .fell_back_hosts)" cpu3
}

@test "launchers' prefixes, colour, line ends and encodings change nothing" {
    real two-comms-2.30.7 >clean
    expected=$(sharp_cmd used --json <clean) || true
    same() { assert_equal "$("$@" <clean | sharp_cmd used --json -)" "$expected"; }
    same sed 's/^/ 12: /'
    same sed 's/^/[default3]:/'
    same sed 's/^/[1,13]<stdout>:/'
    same sed 's/^/3: [rank3]:2026-03-01T10:00:00.5Z /'
    same sed 's/^/\x1b[36m(Worker pid=77, ip=10.0.0.2)\x1b[0m /'
    same sed -E 's/SHARP|WARN|n1/\x1b[01;31m\x1b[K&\x1b[m\x1b[K/g'
    same sed 's/$/\r/'
    same tr '\n' '\r'
    same sed 's/^/ 40%|\xe2\x96\x88\xff| 4\/10 [00:01<00:02,  3.1it\/s]/'
    same sed 's/^/\x00\x00\x00/'
    same sed '1s/^/\xef\xbb\xbf/'
    same head -c -1
    same dd bs=7 status=none
}

@test "files of single ranks may come in any order" {
    real two-comms-2.30.7 >all
    grep -o '^n[12]:[0-9]*:' all | sort -u | while read -r rank; do grep "$rank" all >"rank.$rank"; done
    run -1 sharp_cmd used --json all
    expected=$(field '[.outcome, .adapters, .collectives, .refused]')
    run -1 sharp_cmd used --json rank.n2* rank.n1*
    assert_equal "$(field '[.outcome, .adapters, .collectives, .refused]')" "$expected"
}

@test "a line torn at any byte invents no use, host or adapter" {
    set_up >log
    other=$(grep -m 1 '^n2.*send' log)
    for line in "$(choose NVLS_TREE)" "$(grep -m 1 'n1.*SHARP rank' log)"; do
        for ((at = 1; at < ${#line}; at++)); do
            printf '%s\n' "${line:0:at}$other" "${line:at}"
        done
    done >torn
    { cat torn && finish; } >>log
    expect 1 'connected not_chosen'
    assert_equal "$(field .adapters)" '{"n1":["mlx5_0","mlx5_1"],"n2":["mlx5_0","mlx5_1"]}'
}

@test "a failure counts without its header, and two messages may share a line" {
    echo 'IB : SHARP coll init error: Cannot create SHARP job(-11)' >log
    expect 1 'fell_back job_refused'
    real granted-lazy-2.30.7 | sed '/Connected/{N;s/\n//}' >log
    expect 0 used
    assert_equal "$(field '[.hosts, .collectives.sharp]')" '["n[1-2]",1]'
}

@test "no line is lost at the edge of a block, and a line of 300 MB takes no memory" {
    yes "$(choose COLLNET_DIRECT)" | head -n 200000 >log
    expect 0 used
    assert_equal "$(field .collectives.sharp)" 200000
    [[ $BUILD_DIR != *sanitizers ]] || return 0
    output=$({ yes 'loss 0.1 ' | tr -d '\n' | head -c 300M && real granted-lazy-2.30.7; } |
        (ulimit -v 100000 && sharp_cmd used --json))
    assert_equal "$(field .outcome)" used
}

@test "endless hosts are counted, and said not to be listed" {
    seq -f 'h%gx:1:1 [0] NCCL INFO 8 Bytes -> Algo 2 proto 2 time 1' 20000 >log
    expect 0 used
    assert_equal "$(field '[.collectives.sharp, .hosts_complete]')" '[20000,false]'
}

@test "its own report in the job's log does not change the answer" {
    for job in granted-2.27.3 refused-2.30.7 not-asked-2.27.3 split-2.30.7 made-up/{every-rail-refused,unknown-port}; do
        real "$job" >log
        report=$(sharp_cmd used log) || true
        echo "$report" >>log
        assert_equal "$(sharp_cmd used log)" "$report"
    done
}

@test "a file that cannot be read is bad input, and is named" {
    real granted-lazy-2.30.7 >log
    run -2 sharp_cmd used log missing
    assert_contains "$output" 'cannot open missing: No such file'
    run -2 sharp_cmd used .
    assert_contains "$output" 'cannot read .: Is a directory'
    gzip log
    run -2 sharp_cmd used log.gz
    assert_contains "$output" 'log.gz is not a text file; run: zcat'
}
