#!/usr/bin/env bats
# Clients that are slow, silent or flood the daemon do not keep Slurm out, or use up what it needs.
load ../helpers/daemon
load ../helpers/wire

setup() {
    FLOODS=()
    [[ -x ${BUILD_DIR-}/bin/flood ]] || skip "flood is not built: it needs cmocka, and make check"
    ! ldd "$(command -v sharp_am)" | grep -q libasan || skip "ASan's own memory hides the daemon's"
    command -v munged >/dev/null || skip "munged is not installed"
    daemon_prepare
    chmod 755 .
    head -c 128 /dev/urandom >munge.key
    chmod 600 munge.key
    munged -F -f --key-file="$PWD/munge.key" --socket="$PWD/munge.sock" --pid-file="$PWD/munge.pid" \
        --seed-file="$PWD/munge.seed" &>munge.log 3>&- &
    MUNGED=$!
    wait_for 20 munge -S munge.sock -n -o /dev/null 2>/dev/null
    JOB=0
}

munged_stop() { [[ -z ${MUNGED-} ]] || { kill -KILL "$MUNGED" && wait "$MUNGED"; } 2>/dev/null || true; }
teardown() { all_of flood_stop munged_stop daemon_stop; }

# start_with OPEN_FILES: on a port that is free.
start_with() {
    # shellcheck disable=SC2016,SC2034
    AM=(bash -c 'ulimit -n "$0" && exec "$@"' "$1" sharp_am -O am.cfg)
    daemon_start_on_port smx_sock_port --smx_sock_address 127.0.0.1 --munge_socket "$PWD/munge.sock"
}

need_users() { ((EUID == 0)) || skip "only root can connect as other users"; }

# flood tcp|one|many KIND CLIENTS: over TCP, or on the socket as one user or as many.
flood() {
    local address=./am.sock users=1 out=flood.${#FLOODS[@]}
    [[ $1 != many ]] || users=$3
    [[ $1 != tcp ]] || address=127.0.0.1:$PORT users=0
    : >"$out"
    "$BUILD_DIR/bin/flood" "$address" "$2" "$3" 60 "$users" >"$out" 3>&- &
    FLOODS+=($!)
    wait_for 50 test -s "$out"
}

flood_stop() {
    ((${#FLOODS[@]})) || return 0
    kill "${FLOODS[@]}" || true
    wait "${FLOODS[@]}" || true
    FLOODS=()
}

ask_over_tcp() { MUNGE_SOCKET=munge.sock ask_sealed "$1"; }

# A reserve and its release, at ten seconds each: the flood lasts for sixty.
slurm_is_served() {
    local asker started request='"v":1,"cluster":"c","stamp":1,"uid":1,"user":"u","hosts":"n[1-2]"'
    for asker in "${@:-ask}"; do
        started=$SECONDS JOB=$((JOB + 1))
        assert_contains "$("$asker" "{$request,\"op\":\"reserve\",\"job\":\"$JOB\"}")" '"granted"'
        assert_contains "$("$asker" "{$request,\"op\":\"release\",\"job\":\"$JOB\"}")" '"saved":true'
        ((SECONDS - started < 20)) || fail "that took $((SECONDS - started)) s"
    done
}

peak_is_below_mib() {
    local peak
    peak=$(awk '/^VmHWM/ { print int($2 / 1024) }' "/proc/$DAEMON/status")
    ((peak < $1)) || fail "the daemon grew to $peak MiB"
}

# withstands FROM CLIENTS KIND...
withstands() {
    local kind
    for kind in "${@:3}"; do
        echo "$1: $kind"
        flood "$1" "$kind" "$2"
        slurm_is_served ask ask_over_tcp
        peak_is_below_mib 140
        flood_stop
    done
}

@test "more silent and slow clients than there are descriptors, over TCP" {
    start_with 128
    withstands tcp 400 silent slow
}

@test "more silent and slow clients than there are descriptors, of one user and of many" {
    need_users
    start_with 128
    withstands one 300 silent
    withstands many 300 slow
}

@test "clients that do nothing but connect and hang up" {
    start_with 1024
    flood tcp churning 100
    ((EUID != 0)) || flood many churning 100
    slurm_is_served ask ask_over_tcp
}

@test "large requests, and large replies that are never read, over TCP" {
    start_with 1024
    withstands tcp 160 endless echo
    withstands tcp 8 objects
    withstands tcp 40 deaf
}

@test "large requests, and replies that are never read, of many users" {
    need_users
    start_with 1024
    withstands many 48 echo
    withstands many 40 deaf
}

@test "users' large requests that wait for a job" {
    need_users
    start_with 1024
    assert_equal "$(status_of reserve holder 1 'hosts: "n[7-8]", account: "b"')" granted
    message reserve awaited 1 'hosts: "n[7-8]", wait_ms: 50000, timeout_ms: 55000' >queued
    socat -u OPEN:queued,ignoreeof UNIX-CONNECT:am.sock 3>&- &
    FLOODS+=($!)
    wait_for 10 eval "ask '{\"v\":1,\"op\":\"held\"}' | grep -q awaited"
    withstands many 100 waiting
}

@test "credentials that pile up while munged hangs" {
    start_with 128
    kill -STOP "$MUNGED"
    flood tcp sealed 400
    slurm_is_served ask
    peak_is_below_mib 140
    kill -CONT "$MUNGED"
    slurm_is_served ask_over_tcp
}
