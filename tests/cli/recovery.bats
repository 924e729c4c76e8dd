#!/usr/bin/env bats
# Backups, a state that is taken away, a log that nobody reads, and a clock that steps.
# shellcheck disable=SC2154
load ../helpers/daemon
load ../helpers/agreement

setup() { daemon_prepare; }
teardown() { daemon_stop; }

grant() { am_call reserve "$1" "\"uid\":1,\"user\":\"u\",\"account\":\"a\",\"hosts\":\"$2\"${3:+,$3}" | json_is '.status == "granted"'; }
# shellcheck disable=SC2016
holders_are() { sharp_cmd jobs --json | json_is '[.jobs[].job] | sort | join(" ") == $want' --arg want "$1"; }

@test "a backup is private, and has the state as it was, with the files beside it" {
    daemon_start
    echo east >state/of/am/ufm_id_prefix
    grant 1 'n[1-2]'
    sharp_cmd backup copy
    assert_equal "$(stat -c %a copy)" 600
    grant 2 'n[3-4]'
    daemon_stop
    rm state/of/am/{state.db,ufm_id_prefix}
    cp copy state/of/am/state.db
    daemon_start
    holders_are 1
    assert_equal "$(<state/of/am/ufm_id_prefix)" east
}

@test "a state directory that is removed is made again, and a file that is replaced is left alone" {
    daemon_start
    grant 1 'n[1-2]'
    rm -r state
    wait_for 10 am_said 'the state file had been removed, and is made again'
    grant 2 'n[3-4]'
    daemon_kill
    daemon_start
    holders_are '1 2'
    echo other >other
    mv other state/of/am/state.db
    wait_for 10 am_is '.saving == false'
    am_said 'state.db has been replaced'
    assert_equal "$(<state/of/am/state.db)" other
}

@test "a log that nobody reads loses lines, counts them, and stops nothing" {
    local reader long
    mkfifo pipe
    exec {reader}<>pipe
    daemon_start --log_file pipe --log_verbosity 4
    long=$(printf 'x%.0s' {1..60})
    yes "{\"v\":1,\"op\":\"$long\"}" | head -n 12000 | socat -t 30 - "UNIX-CONNECT:$SHARP_AM_ADDRESS" >/dev/null
    am_is '.log_lines_dropped > 0'
    grant 1 'n[1-2]'
    timeout 20 grep -qm1 'lines were dropped' <&"$reader"
    exec {reader}<&-
}

# The daemon's clock is that of the file `clock`.
start_with_clock() {
    echo +0 >clock
    AM=(env "LD_PRELOAD=$(faketime -m -f +0 printenv LD_PRELOAD)" "FAKETIME_TIMESTAMP_FILE=$PWD/clock"
        FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 "${AM[@]}")
    daemon_start
}

# at SECONDS OP JOB [MEMBERS]: from a hook whose clock is that far off.
at() { ask "$(message "$2" "$3" $((${EPOCHREALTIME/[.,]/} + $1 * 1000000)) "${4-}")" | jq -r '.status // .error'; }

@test "after the clock is put back 25 hours, an epilog and sharp_cmd release still free the trees" {
    start_with_clock
    grant 1 'n[1-2]'
    grant 2 'n[3-4]'
    echo -25h >clock
    assert_equal "$(at -90000 release 1)" released
    sharp_cmd release 2
    wait_for 10 am_is .ledger_empty
}

@test "after the clock is put back ten minutes, a requeued job is granted again" {
    start_with_clock
    grant 1 'n[1-2]'
    release 1
    echo -10m >clock
    assert_equal "$(at -600 reserve 1 'restart: 1, words: "required"')" granted
}

@test "a requeued job's two prologs may arrive in either order, after the clock is put back" {
    start_with_clock
    grant 1 'n[1-2]'
    echo -10m >clock
    assert_equal "$(at -600 reserve 1 'restart: 1, submitted: 5')" granted
    assert_equal "$(at -602 reserve 1 'restart: 1, submitted: 5')" granted
}

@test "a release from before the clock was put back does not undo a later one" {
    start_with_clock
    echo -10m >clock
    assert_equal "$(at -600 release 1 'restart: 1')" released
    assert_equal "$(at -5 release 1 'restart: 0')" released
    assert_never_prints granted at -603 reserve 1 'restart: 1'
    am_is .ledger_empty
}

@test "a job that gets a used id is granted, also if it was requeued less often than the old one" {
    daemon_start
    assert_equal "$(at -2 reserve 1 'restart: 2, submitted: 5')" granted
    assert_equal "$(at 0 reserve 1 'restart: 1, submitted: 9, hosts: "n[3-4]"')" granted
    sharp_cmd jobs --json | json_is '[.jobs[].hosts] == ["n[3-4]"]'
}

@test "an account of 300 characters is a bad request, and no name reaches the log raw" {
    daemon_start
    assert_equal "$(at 0 reserve 1 "account: \"$(printf 'a%.0s' {1..300})\"")" bad_request
    assert_equal "$(at 0 reserve 2 'account: "a\u001b[31m\u202eb"')" granted
    assert_never_prints $'\e' sharp_cmd jobs
    assert_never_prints $'\e' sharp_cmd history
    assert_never_prints $'\e' am_log
    assert_never_prints $'\xe2\x80\xae' sharp_cmd jobs
    assert_never_prints $'\xe2\x80\xae' sharp_cmd history
    assert_never_prints $'\xe2\x80\xae' am_log
}

@test "new jobs wait for their own cluster's watcher, and for a few seconds for one that is gone" {
    daemon_start
    agree c
    agree gone
    wait_for 5 grant 1 'n[1-2]' '"can_relearn":true'
    local start
    start=$(ask '{"v":1,"op":"agree","cluster":"c"}' | jq .start)
    daemon_kill
    daemon_start
    ask "{\"v\":1,\"op\":\"agree\",\"cluster\":\"c\",\"start\":$start}" | json_is '.agreed == false'
    assert_equal "$(status_of reserve 2 5 'can_relearn: true')" relearn
    agree c
    assert_equal "$(status_of reserve 2 5 'can_relearn: true')" relearn
    grant 3 'n[5-6]' # a caller with no watcher
    wait_for 10 grant 2 'n[3-4]' '"can_relearn":true'
    run sharp_cmd status
    assert_contains "$output" 'cluster gone has not reported its running jobs'
}

@test "a grant whose event was not saved before a crash gets it, once" {
    daemon_start --history_size 0
    grant 1 'n[1-2]'
    for _ in 1 2; do
        daemon_stop
        daemon_start
        sharp_cmd history --json | json_is '[.events[] | .event + .job] == ["granted1"]'
    done
}

@test "a node that was switched off does not contradict the fabric that it has left" {
    local report='{"v":1,"op":"report_node","cluster":"c","node":"n9","facts":{"plugin":"0","started":1,'
    report+='"ports":[{"name":"mlx5_0","port":1,"guid":"0x77","link_layer":"InfiniBand","active":true}],'
    report+='"gpus":[{"ports":["mlx5_0:1"]}]}}'
    start_with_clock
    ask "$report" | json_is .ok
    wait_for 10 am_is '.nodes.ports_not_in_fabric.count == 1'
    echo +200 >clock
    am_is '.nodes.ports_not_in_fabric.count == 0'
    ask "$report" | json_is .ok
    am_is '.nodes.ports_not_in_fabric.count == 1'
}
