#!/usr/bin/env bats
# Measured counts on etcd, under driver ufm, and in a flood. Run: scripts/test tests/long/measure_daemon.bats
# shellcheck disable=SC2119
load ../helpers/ufm
load ../helpers/measure

etcd_stop() { [[ -z ${ETCD-} ]] || { kill "$ETCD" && { wait "$ETCD" || true; }; }; }
teardown() { all_of daemon_stop ufm_stop etcd_stop; }

THREE='"sharp_collectives":3,"sharp_bytes":24'

@test "counts in etcd are kept across a restart, and count once" {
    daemon_prepare
    local url=http://127.0.0.1:$((32000 + SRANDOM % 700))
    no_proxy='*' etcd --data-dir etcd.data --listen-client-urls "$url" --advertise-client-urls "$url" \
        --listen-peer-urls http://127.0.0.1:0 &>etcd.log 3>&- &
    ETCD=$!
    printf '%s\n' 'store etcd' "etcd_endpoints $url" >>am.cfg
    daemon_start
    grant_measured 1 10
    wait_for 20 is_saved "$GRANT" "$KEY" 1 "$THREE"
    daemon_stop
    daemon_start
    is_saved "$GRANT" "$KEY" 1 "$THREE"
    assert_equal "$(counts 1)" '3 24 0 0 reported'
}

@test "under driver ufm, counts land after the grant has left UFM" {
    ufm_setup
    ufm_start
    am_start
    grant_measured 1 10
    release 1
    wait_for 20 all_is_returned
    wait_for 20 is_saved "$GRANT" "$KEY" 1 "$THREE"
    assert_equal "$(counts 1)" '3 24 0 0 reported'
}

@test "5,000 sources make one entry in the history and a bounded record" {
    daemon_prepare
    daemon_start
    grant_measured 1 10
    seq 0 4999 | sed 's/.*/{"v":1,"op":"measured","grant":"'"$GRANT"'","key":"'"$KEY"'","source":&,"evidence":'\
'{"reported":true,"sharp_collectives":1,"sharp_bytes":9223372036854775807}}/' >requests
    socat -t 30 - "UNIX-CONNECT:$SHARP_AM_ADDRESS" <requests >replies
    assert_equal "$(grep -c '"saved":false' replies)" 5000
    has_counted() { [[ $(counts 1) == "$1 92233720368547"*" 0 0 reported${2-}" ]]; }
    wait_for 20 has_counted 1024 ' partial'
    assert_equal "$(status_of reserve 2 10 'hosts: "n[3-4]"')" granted
    # Those that found no room are taken when the others have settled.
    wait_for 90 is_saved "$GRANT" "$KEY" 4999 '"sharp_collectives":1'
    wait_for 90 has_counted 1025
    daemon_stop
    (($(sqlite3 state/of/am/state.db .dump | wc -c) < 256 * 1024))
}

@test "a grant counts as unused only if its whole counts say so" {
    daemon_prepare
    daemon_start
    grant_measured 1 10
    wait_for 20 is_saved "$GRANT" "$KEY" 1 '"partial":true,"other_collectives":1'
    release 1
    grant_measured 2 10 'hosts: "n[3-4]"'
    wait_for 20 is_saved "$GRANT" "$KEY" 1 '"other_collectives":1'
    release 2
    wait_for 90 uses_are 0 1
}
