#!/usr/bin/env bats
# Joining a group over the management queue pair, where the QKey decides.
# shellcheck disable=SC2154
load guest

# start_daemon SED_SCRIPT RAILS: the script renames the fabric's adapters.
start_daemon() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 2 --rails "$2" --hosts-per-leaf 2 | sed "$1" >fabric
    sharp_am -O /dev/null --driver soft --topology_file fabric --persistent_dir state \
        --unix_socket /run/am.sock --smx_sock_address 127.0.0.1 --soft_an_timeout_ms 30000 2>am.log 3>&- &
    pids=($!)
    wait_for 60 grep -q 'is serving' am.log
}

daemons_stop() {
    kill "${pids[@]}" || return
    wait "${pids[@]}" || true
}
link_up() { ip link set d1 up; }
teardown() { all_of daemons_stop link_up; }

# A reserve is undone if its caller hangs up, so the connection stays open until the answer.
wire() {
    coproc LINK { exec socat -t 0 - UNIX-CONNECT:/run/am.sock 3>&-; }
    local reply=working input=${LINK[1]}
    echo "{\"v\":1,\"cluster\":\"c\",\"job\":\"1\",$1}" >&"$input"
    while [[ $reply == *working* ]]; do
        read -r reply <&"${LINK[0]}" || return
    done
    echo "$reply"
    exec {input}>&-
}

# start_nodes COMMAND_PREFIX...: and get a grant, as the hook and the plugin would.
start_nodes() {
    touch an.cfg
    "$@" sharp_an -O an.cfg 2>an.log 3>&- &
    pids+=($!)
    wait_for 60 grep -q 'is serving' an.log
    local verdict
    wire '"op":"reserve","uid":0,"user":"root","hosts":"n[1-2]","stamp":1,"timeout_ms":60000' | grep granted
    verdict=$(wire '"op":"verdict","host":"n1","with_key":true')
    SHARP_GRANT_ID=$(jq -r '.grant // empty' <<<"$verdict")
    SHARP_GRANT_KEY=$(jq -r '.key // empty' <<<"$verdict")
    export SHARP_GRANT_ID SHARP_GRANT_KEY SHARP_AM_ADDRESS=127.0.0.1 SLURMD_NODENAME=n1
}

@test "a user joins with the user QKey, and is told why not with the privileged one" {
    start_daemon '' 1
    start_nodes env
    grep 'with the user QKey or the privileged one' an.log
    SHARP_USE_USER_QKEY=FALSE run -1 unprivileged sharp_hello
    assert_contains "$output" SHARP_USE_USER_QKEY=TRUE
    SHARP_USE_USER_QKEY=TRUE run -0 unprivileged sharp_hello
    assert_contains "$output" 'joined over RDMA'
    SHARP_USE_USER_QKEY=FALSE run -0 sharp_hello
    assert_contains "$output" 'joined over RDMA'
}

@test "nodes that may not have the privileged QKey take only the user's" {
    start_daemon '' 1
    start_nodes setpriv --bounding-set=-net_raw
    SHARP_USE_USER_QKEY=FALSE run -1 sharp_hello
    assert_contains "$output" 'may not use the privileged QKey'
    SHARP_USE_USER_QKEY=TRUE run -0 sharp_hello
    assert_contains "$output" 'joined over RDMA'
}

@test "a rail that cannot reach the nodes' adapter still joins, and one whose adapter is down is left out" {
    start_daemon 's/mlx5_/rxe/' 2
    start_nodes env
    run -0 sharp_hello
    assert_contains "$output" 'joined over RDMA'
    ip link set d1 down
    run -1 sharp_hello
    assert_contains "$output" 'the tree of n1 rxe1:1 carries no data'
    run -0 sharp_benchmark -m 8 -i 2
    assert_contains "$output" '1 rank, 1 rail,'
}

@test "a rail joins on its own adapter, and no other stands in for it" {
    start_daemon 's/mlx5_0/rxe1/' 1
    echo 'rdma_device rxe1' >an.cfg
    start_nodes env
    run -0 sharp_hello
    assert_contains "$output" 'joined over RDMA'
    ip link set d1 down
    SHARP_TIMEOUT_MS=3000 run -1 sharp_hello
    assert_contains "$output" 'no active RDMA port rxe1:1'
}
