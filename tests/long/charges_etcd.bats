#!/usr/bin/env bats
# The charges in a real etcd. Run: scripts/test tests/long/charges_etcd.bats
# shellcheck disable=SC2154
load ../helpers/daemon
load ../helpers/charges

ctl() { ETCDCTL_API=3 no_proxy='*' etcdctl --endpoints "$URL" "$@"; }
keys() { ctl get --prefix --keys-only "/slurm-sharp/$1" | grep -ac . || true; }

setup() {
    daemon_prepare
    URL=http://127.0.0.1:$((32000 + SRANDOM % 700))
    echo "etcd_endpoints $URL" >>am.cfg
    no_proxy='*' etcd --data-dir etcd.data --listen-client-urls "$URL" --advertise-client-urls "$URL" \
        --listen-peer-urls http://127.0.0.1:0 &>etcd.log 3>&- &
    ETCD=$!
    wait_for 20 ctl endpoint health &>/dev/null
}

etcd_stop() { kill "$ETCD" && { wait "$ETCD" || true; }; }
teardown() { all_of daemon_stop etcd_stop; }

@test "charges keep their sums when they move, are folded and are backed up, and a cut day says so" {
    cp "$SOURCE_DIR/tests/compat/fabric.ibnetdiscover" fabric
    install -D -m 600 "$SOURCE_DIR/tests/compat/state-2.db" state/of/am/state.db
    use_clock '2026-12-31 00:00:00'
    # It is a backup, and its restore would leave a gap.
    sqlite3 state/of/am/state.db "delete from records where kind = 'books' and name = 'backup'"
    sums_hold() {
        totals_are '4 0 0 0 0 true' 2026-12-02 2026-12-03
        totals_are '42 4 2 2 1 false' 2026-12-01 2026-12-31
    }
    "${AM[@]}" --move-state etcd
    assert_equal "$(keys books/day)" 2
    set_clock '2027-02-01 00:00:00'
    daemon_start --store etcd
    is_folded() { [[ $(keys books/charge) == 0 ]]; }
    wait_for 20 is_folded
    sums_hold
    report '2026-12-02 12:00' 2026-12-03 | json_is '(.is_whole | not) and (.notes[0] | test("cuts the day"))'
    sharp_cmd backup "$PWD/copy.db"
    daemon_stop
    "${AM[@]}" --move-state sqlite
    assert_equal "$(keys books)" 0
    assert_equal "$(sqlite3 copy.db 'select * from charges')" "$(sqlite3 state/of/am/state.db 'select * from charges')"
    daemon_start
    sums_hold
    daemon_stop
    "${AM[@]}" --move-state etcd
    set_clock '2028-03-01 00:00:00'
    daemon_start --store etcd
    # The clock alone expires nothing: a day must be folded that is 400 days later.
    totals_hold() { report 2026-12-02 2026-12-03 | json_is '.totals.tree_ms == 4 * 3600000'; }
    # It tidies once a second, and leaves no sign of having found nothing to do.
    sleep 3
    totals_hold
    assert_equal "$(status_of reserve 99 10 'hosts: "nowhere[1-2]"')" denied
    daemon_stop
    set_clock '2028-03-20 00:00:00'
    daemon_start --store etcd
    has_expired() { ! totals_hold && [[ $(keys books/day) == 1 ]]; }
    wait_for 20 has_expired
}
