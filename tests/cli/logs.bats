#!/usr/bin/env bats
# threads: yes
# sharp_am as a service: reloading, its log, and what it tells systemd.
# sanitizers: yes
# shellcheck disable=SC2016,SC2154
load ../helpers/daemon

setup() { daemon_prepare; }
listener_stop() { [[ -z ${LISTENER-} ]] || kill "$LISTENER"; }
teardown() { all_of daemon_stop listener_stop; }

count_is() { [[ $(grep -c -- "$2" "$3") == "$1" ]]; }
reload() {
    local before
    before=$(grep -cE 'reloaded the|stay in force' am.log || true)
    kill -HUP "$DAEMON"
    wait_for 10 count_is $((before + 1)) 'reloaded the\|stay in force' am.log
}

@test "SIGHUP takes what can be reloaded, and names what needs a restart" {
    daemon_start
    printf '%s\n' 'tenant_max_jobs.a 1' 'tree_height_slack 1' >>am.cfg
    reload
    grep -q 'reloaded the settings; changed: tenant_max_jobs$' am.log
    grep -q 'not in force until a restart: tree_height_slack$' am.log
    assert_equal "$(status_of reserve 1 10) $(status_of reserve 2 10 'hosts: "n[3-4]"')" 'granted denied'
}

@test "a bad file leaves all the old settings in force" {
    daemon_start
    printf '%s\n' 'mode off' 'tenant_max_jobs many' >>am.cfg
    reload
    grep -q 'the old settings stay in force: am.cfg:7: tenant_max_jobs must be' am.log
    assert_equal "$(sharp_cmd mode)" enforce
}

@test "what sharp_cmd set outlasts a reload, until the file changes that setting" {
    daemon_start
    sharp_cmd mode off
    reload
    assert_equal "$(sharp_cmd mode)" off
    echo 'mode observe' >>am.cfg
    reload
    assert_equal "$(sharp_cmd mode)" observe
    daemon_stop
    daemon_start
    assert_equal "$(sharp_cmd mode)" observe
}

@test "the log is appended to, reopened on SIGHUP, and says truly when it starts and stops" {
    echo 'an earlier line' >daemon.log
    daemon_start --log_file daemon.log
    assert_never_prints stopping cat daemon.log
    mv daemon.log rotated.log
    kill -HUP "$DAEMON"
    wait_for 10 grep -qs reloaded daemon.log
    daemon_stop
    assert_equal "$(head -n 1 rotated.log)" 'an earlier line'
    assert_contains "$(cat rotated.log)" 'is serving 8 hosts'
    assert_contains "$(tail -n 1 daemon.log)" 'stopping on SIGTERM'
}

@test "syslog's level is apart from the file's" {
    ((EUID == 0)) || skip "only root can give it a /dev/log of its own"
    socat -u UNIX-RECV:syslog.sock OPEN:syslog,creat 3>&- &
    LISTENER=$!
    wait_for 10 test -S syslog.sock
    unshare --mount sh -c 'mount -t tmpfs tmpfs /dev && ln -s "$PWD/syslog.sock" /dev/log &&
        exec sharp_am -O am.cfg --log_verbosity 1 --syslog_verbosity 3' >am.log 2>&1 3>&- &
    # shellcheck disable=SC2034
    DAEMON=$!
    wait_for 20 grep -qs 'is serving' syslog
    assert_prints_nothing cat am.log
}

@test "systemd hears READY only once it serves, and then the watchdog's beat" {
    socat -u UNIX-RECV:notify.sock OPEN:heard,creat 3>&- &
    LISTENER=$!
    wait_for 10 test -S notify.sock
    export NOTIFY_SOCKET=$PWD/notify.sock WATCHDOG_USEC=100000
    run -1 sharp_am -O am.cfg --topology_file absent
    daemon_start
    wait_for 10 grep -qs '^READY=1WATCHDOG=1WATCHDOG=1' heard
}
