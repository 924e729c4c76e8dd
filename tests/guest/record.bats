#!/usr/bin/env bats
# The service record over real librdmacm. RoCE has no subnet administrator.
# shellcheck disable=SC2154
load guest
load ../helpers/daemon

start_with_job() {
    local verdict
    daemon_prepare
    daemon_start --smx_sock_port 6136 "$@"
    assert_equal "$(status_of reserve 1 1)" granted
    verdict=$(ask "$(message verdict 1 1 'with_key: true')")
    read -r SHARP_GRANT_ID SHARP_GRANT_KEY < <(jq -r '"\(.grant) \(.key)"' <<<"$verdict")
    export SHARP_GRANT_ID SHARP_GRANT_KEY SLURMD_NODENAME=n1
}

teardown() { daemon_stop; }

# hello SOURCE ADDRESS [COMMAND...]
hello() { unprivileged env SHARP_SR_QUERY_SOURCE="$1" SHARP_AM_ADDRESS="$2" "${@:3}" sharp_hello; }
answers() { sharp_cmd status --json | jq .service_record.rdmacm_answers; }

@test "a user finds the daemon over rdmacm, by IPv4 and IPv6" {
    start_with_job --service_address 127.0.0.1:6136
    hello 1 192.0.2.1:6136
    hello 1 '[2001:db8::1]:6136'
    hello 2 198.51.100.1:6136
    assert_equal "$(answers)" 3
    run -1 hello 0 192.0.2.1:6136
    assert_contains "$output" 'the SA alone (SHARP_SR_QUERY_SOURCE=0): this host has no InfiniBand port'
    # Without the libraries, or with no device that leads there, the socket serves.
    hello 1 192.0.2.1:6136 env SHARP_RDMA_LIBDIR=/nowhere
    hello 1 127.0.0.1:6136
    assert_equal "$(answers)" 3
}

@test "without rdma_sr_enable, source 1 fails and says so, and source 2 takes the socket" {
    start_with_job --rdma_sr_enable FALSE
    run -1 hello 1 192.0.2.1:6136 env SHARP_TIMEOUT_MS=2000
    assert_contains "$output" 'rdmacm alone (SHARP_SR_QUERY_SOURCE=1) to 192.0.2.1:6136: '
    assert_contains "$output" 'with rdma_sr_enable?'
    hello 2 192.0.2.1:6136
    daemon_stop
    run -1 hello 2 192.0.2.1:6136 env SHARP_TIMEOUT_MS=2000
    assert_contains "$output" 'rdmacm to 192.0.2.1:6136: '
    assert_contains "$output" '; then sharp_am at 192.0.2.1:6136: '
}
