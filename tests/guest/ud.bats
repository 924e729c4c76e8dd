#!/usr/bin/env bats
# The management queue pair and its QKey, on real verbs.
load guest

echo_stop() { [[ -z ${echo_pid-} ]] || kill "$echo_pid"; }
forbid_privileged_qkey() { rdma_probe privileged-qkey off; }
teardown() { all_of echo_stop forbid_privileged_qkey; }

# start_echo USER_QKEY: sets $peer.
start_echo() {
    SHARP_USE_USER_QKEY=$1 rdma_probe echo rxe0 >"$BATS_TEST_TMPDIR/echo" 3>&- &
    echo_pid=$!
    wait_for 30 test -s "$BATS_TEST_TMPDIR/echo"
    read -r _ peer <"$BATS_TEST_TMPDIR/echo"
}

@test "the privileged QKey is refused to a user, naming the variable, until root allows it" {
    start_echo FALSE
    [[ $(unprivileged rdma_probe node) == "device=1 privileged_qkey=0" ]]
    run -1 unprivileged rdma_probe open rxe0 "$peer"
    [[ $output == *"forbids"*"SHARP_USE_USER_QKEY=TRUE"* ]]
    rdma_probe privileged-qkey on
    [[ $(unprivileged rdma_probe node) == "device=1 privileged_qkey=1" ]]
    run -0 unprivileged rdma_probe open rxe0 "$peer"
    [[ ${lines[1]} == "100 round trips" ]]
}

@test "the user QKey needs no privilege, and is another key on the wire" {
    start_echo TRUE
    for word in TRUE true 1 yes; do
        SHARP_USE_USER_QKEY=$word run -0 unprivileged rdma_probe open rxe0 "$peer"
    done
    SHARP_USE_USER_QKEY=FALSE run -1 rdma_probe open rxe0 "$peer"
    [[ ${lines[1]} == "no answer" ]]
}

@test "the adapter asked for is the adapter used, or it is an error" {
    [[ $(rdma_probe open rxe1) == "rxe1:1 ::ffff:198.51.100.1/"* ]]
    [[ $(rdma_probe open rxe0:1) == "rxe0:1 ::ffff:192.0.2.1/"* ]]
    run -1 rdma_probe open mlx5_0
    [[ $output == "no active RDMA port mlx5_0: this node has "*rxe1* ]]
    run -1 rdma_probe open rxe0:2
}

@test "nothing is sent to the fabric's own queue pairs" {
    run -1 rdma_probe open rxe0 ::ffff:192.0.2.1/1
    assert_contains "$output" 'nothing is sent to it'
}

@test "the plugin's auto exports what works for a user, in both states of the kernel" {
    local -a exported
    read -ra exported < <(unprivileged rdma_probe policy soft)
    assert_equal "${exported[*]}" 'SHARP_USE_USER_QKEY=TRUE SHARP_SR_QUERY_SOURCE=1'
    unprivileged env "${exported[@]}" rdma_probe open rxe0
    # The plugin runs as root, and must answer for the user all the same.
    assert_equal "$(rdma_probe policy advisory)" 'SHARP_USE_USER_QKEY=TRUE SHARP_SR_QUERY_SOURCE=2'
    rdma_probe privileged-qkey on
    read -ra exported < <(unprivileged rdma_probe policy soft)
    assert_equal "${exported[*]}" 'SHARP_USE_USER_QKEY=FALSE SHARP_SR_QUERY_SOURCE=2'
    unprivileged env "${exported[@]}" rdma_probe open rxe0
}
