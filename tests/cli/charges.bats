#!/usr/bin/env bats
# The charges in SQLite, and the operation that sums a period of them. etcd.bats has those in etcd.
# shellcheck disable=SC2016,SC2154
load ../helpers/daemon
load ../helpers/charges
load ../helpers/measure

setup() { daemon_prepare; }
teardown() { daemon_stop; }

@test "months add up, with late evidence, through a crash, a backup and the end of what is kept" {
    use_clock '2030-01-31 22:00:00'
    daemon_start
    grant_measured 1 10
    assert_equal "$(status_of reserve 2 10 'hosts: "n[3,5]"')" granted
    assert_equal "$(status_of reserve 3 10 'hosts: "n[7-8]", cluster: "d"')" granted
    assert_equal "$(status_of reserve 4 10 'hosts: "n[3,5]"')" denied
    set_clock '2030-02-01 01:00:00'
    status_of release 1 11
    status_of release 2 11
    ask "$(message used 2 0 'outcome: "fell_back"')" | json_is .ok
    wait_for 20 is_saved "$GRANT" "$KEY" 1 '"sharp_collectives":1'
    ask "$(message used 1 0 'outcome: "off"')" | json_is .ok
    daemon_kill
    daemon_start
    totals_are '12 3 1 1 1 true' '2030-01-31 22:00' 2030-02-01
    totals_are '6 0 0 0 0 true' 2030-02-01 2030-03-01
    totals_are '6 1 0 0 0 false' 2030-01-01 2030-03-01 '"cluster":"d"'
    run -0 --separate-stderr sharp_cmd history --tree-hours --since 2030-01-01 --json
    assert_contains "$stderr" 'whole only from 2030-01-31T22:00:00'
    assert_equal "$(jq -c '[.usage[] | [.cluster, .tree_ms, .grants]] | sort' <<<"$output")" \
        "$(sharp_cmd history --tree-hours --json | jq -c '[.usage[] | [.cluster, .tree_ms, .grants]]')"

    sharp_cmd backup "$PWD/copy.db"
    daemon_stop
    rm -r state/of/am/*
    cp copy.db state/of/am/state.db
    set_clock '2030-02-01 02:00:00'
    daemon_start
    totals_are '12 3 1 1 1 true' '2030-01-31 22:00' 2030-02-01
    report | json_is '.totals.tree_ms == 20 * 3600000 and (.notes[0] | test("restored from a backup"))'
    daemon_stop
    # Two weeks of later charges show that the time has really passed.
    add_charges 14 "$(date -ud 2031-03-15 +%s000) + i * 86400000" 0 "'a'" "'u'"
    set_clock '2031-04-01 00:00:00'
    daemon_start
    has_expired() { report 2030-01-01 2030-03-01 '"cluster":"c"' | json_is '.users == [] and (.is_whole | not)'; }
    wait_for 20 has_expired
    sharp_cmd history --tree-hours --json | json_is '.usage[0].tree_hours == 12'
}

@test "a deleted account's past stays in the sums above it, also after a restart" {
    set_parents() { ask "$(message set_accounts 0 0 "accounts: {parents: {$1}}")" | json_is .ok; }
    grants_below() { sharp_cmd report --tenant "$1" --json | jq .totals.grants; }
    daemon_start
    set_parents 'sci: "root", phys: "sci", optics: "phys", ml: "root"'
    status_of reserve 1 10 'account: "Optics"'
    set_parents 'sci: "root", ml: "root"'
    status_of release 1 11
    assert_equal "$(grants_below sci) $(grants_below phys) $(grants_below ml)" '1 1 0'
    daemon_kill
    daemon_start
    assert_equal "$(grants_below sci) $(grants_below phys) $(grants_below ml)" '1 1 0'
    set_parents 'sci: "root", ml: "root", phys: "ml", optics: "phys"'
    assert_equal "$(grants_below sci) $(grants_below ml)" '0 1'
    has_no_former() { [[ $(sqlite3 state/of/am/state.db .dump) != *former_account* ]]; }
    wait_for 20 has_no_former
}

@test "a job that shrinks in an outage is billed for the lost trees only until then" {
    use_clock '2030-01-01 00:00:00'
    daemon_start
    status_of reserve 1 10 'hosts: "n[1-4]", words: "sat,groups=2"'
    daemon_kill
    set_clock '2030-01-01 03:00:00'
    daemon_start
    ask "$(message drop_hosts 1 11 "hosts: \"n[3-4]\", resized: $(date -ud '2030-01-01 01:00' +%s)")" | json_is '.dropped == 2'
    status_of release 1 12
    # Four trees for one hour, and two for two more.
    totals_are '8 1 0 0 0 true'
}

@test "a clock that is years ahead, even at the first start, loses no charge" {
    use_clock '2035-01-01 00:00:00'
    daemon_start
    status_of reserve 1 10
    status_of release 1 11
    set_clock '2030-01-01 00:00:00'
    status_of reserve 2 10
    status_of release 2 11
    daemon_stop
    # This one is due, and its end shows that the daemon has tidied.
    add_charges 1 "$(date -ud 2020-01-01 +%s000)" 0 "'old'" "'u'"
    add_charges 14 "$(date -ud 2022-01-01 +%s000) + i * 86400000" 0 "'a'" "'u'"
    set_clock '2035-01-02 00:00:00'
    daemon_start
    has_tidied() { report 2020-01-01 2021-01-01 | json_is '.users == []'; }
    wait_for 20 has_tidied
    set_clock '2030-01-02 00:00:00'
    report 2030-01-01 2030-01-02 | json_is '.totals.grants == 1'
    report | json_is '.totals.grants == 1'
}

@test "a report of very many users is bounded and says so, and its sums stay exact" {
    # Bash reads a byte at a time, so slowly that the daemon might give this long reply up.
    ask() {
        REQUEST=$1 timeout 60 socat "UNIX-CONNECT:$SHARP_AM_ADDRESS" \
            SYSTEM:'printenv REQUEST; grep -m1 -v working >&2' 2>&1 3>&-
    }
    daemon_start
    daemon_stop
    since=$(date -d '1 hour ago' +%s000)
    add_charges 6000 "$since" 0 "'t' || i" "'u' || i"
    add_charges 600 "$since + 1" 0 "'big'" "'v' || i"
    add_charges 6000 "$since + 2" 3 "'big'" "'v' || (i % 599 + 1)" "'s' || (i % 10)"
    daemon_start
    report yesterday tomorrow | json_is '(.notes | map(select(test("others"))) | length == 2)
        and (.users | length < 5700 and (map(.tree_ms) | add) == 6600000 and (map(.refusals) | add) == 6000)
        and (.users | map(select(.tenant == "big").grants) | add) == 600
        and (.refusals | length < 5030 and (map(select(.switch == "s3").count) | add) == 600)'
    report yesterday tomorrow '"user":"u6000"' | json_is '[.users[].user] == ["u6000"]'
}

@test "a user's report has their own jobs, and their tenant's in that cluster unless Slurm hides them" {
    ((EUID == 0)) || skip "only root can call as another user"
    daemon_start
    status_of reserve 1 10
    status_of reserve 2 10 'hosts: "n[3-4]", uid: 1001, user: "colleague"'
    status_of reserve 3 10 'hosts: "n[5-6]", uid: 1002, user: "namesake", cluster: "d"'
    status_of reserve 4 10 'hosts: "n[7-8]", uid: 1003, user: "stranger", account: "b"'
    chmod a+x .
    set_privacy() { ask "$(message set_privacy 0 0 "cluster: \"$1\", private_data: \"$2\"")" | json_is .ok; }
    sees() {
        printf '{"v":1,"op":"report"}\n' | setpriv --reuid 1000 socat -t 20 - UNIX-CONNECT:am.sock |
            jq -r 'select(.ok) | [.users[].user] + [[.series[].grants] | add] | join(" ")' | grep -qx "$1"
    }
    set_privacy d none
    set_privacy c none
    wait_for 20 sees 'u colleague 2'
    set_privacy c usage
    wait_for 20 sees 'u 1'
    cp "$(command -v sharp_cmd)" .
    setpriv --reuid 1000 ./sharp_cmd history --tree-hours --json | json_is '[.usage[].grants] == [1]'
}
