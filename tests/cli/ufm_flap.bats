#!/usr/bin/env bats
# threads: yes
# A changing fabric alters nothing in UFM.
# shellcheck disable=SC2119
load ../helpers/ufm

setup() {
    ufm_setup
    ufm_start
    cp fabric whole
}
teardown() { ufm_teardown; }

# The whole fabric without the adapters whose descriptions match.
unplug() {
    awk -v RS= -v ORS='\n\n' -v gone="# \"$1" '!($0 ~ /\nCa/ && $0 ~ gone)' whole |
        grep -vE "# \"$1" >changed
    mv changed fabric
}

trees_are() { [[ $(sharp_cmd jobs --json | jq '.jobs[0].trees | length') == "$1" ]]; }

survives_restarts() {
    am_start --ufm_check_interval 1 "$@"
    assert_granted 1 'n[1-3]'
    for gone in 'n1 mlx5_0' 'n2 '; do
        am_stop
        unplug "$gone"
        am_start --ufm_check_interval 1 "$@"
        trees_are 1
    done
    am_said 'none of its trees is whole; it keeps its grant'
    await_audit
    ufm_changes_are POST
    release 1
    wait_for 10 all_is_returned
}

@test "a job that loses a rail, and then its last, keeps its reservation" {
    survives_restarts
}

@test "a job that loses a rail, and then its last, keeps its PKey" {
    ufm_edit '.quirks.auto_by_pkeys = true'
    survives_restarts --ufm_flow pkey --ufm_pkey_pool 0x70
}

adapters_are() { [[ $(sharp_cmd fabric --json | jq .adapters) == "$1" ]]; }

@test "a host that goes and comes back while the daemon runs alters nothing" {
    am_start --fabric_update_interval 1 --ufm_check_interval 1
    assert_granted 1 'n[1-3]'
    unplug 'n2 '
    wait_for 15 adapters_are 14
    am_said 'it keeps its grant'
    cp whole changed
    mv changed fabric
    wait_for 15 adapters_are 16
    trees_are 2
    await_audit
    ufm_changes_are POST
}
