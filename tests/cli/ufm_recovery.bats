#!/usr/bin/env bats
# driver ufm after its state is lost or restored, against the stand-in.
# sanitizers: yes
# shellcheck disable=SC2119
load ../helpers/ufm
load ../helpers/agreement

setup() {
    ufm_setup
    ufm_start
}
teardown() { ufm_teardown; }

grant_of() { am_call verdict "$1" | jq -r .grant; }
# relearn JOB HOSTS GRANT
relearn() {
    am_call reserve "$1" "\"uid\":1,\"user\":\"u\",\"hosts\":\"$2\",\"relearned\":true,\"grant\":\"$3\"" |
        json_is '.status == "granted"'
}

# survives_loss reservations|pkeys [--KEY VALUE]...: job 1 runs on, and job 2 ends meanwhile.
survives_loss() {
    local grant
    am_start "${@:2}"
    agree c
    assert_granted 2 'n[3-4]'
    assert_granted 1 'n[1-2]'
    grant=$(grant_of 1)
    am_crash
    rm -r state
    : >ufm/requests
    am_start "${@:2}" --ufm_check_interval 1
    meet c
    await_audit
    relearn 1 'n[1-2]' "$grant"
    ufm_changes_are ''
    agree c
    wait_for 10 ufm_holds "$1" n1+n2
    ufm_changes_are DELETE
    release 1
    wait_for 10 all_is_returned
}

@test "with no state, a running job's reservation is adopted, and an ended one's goes once Slurm agrees" {
    survives_loss reservations
}

@test "the same holds for PKeys" {
    ufm_edit '.quirks.auto_by_pkeys = true'
    survives_loss pkeys --ufm_pkey_pool 0x70-0x72 --ufm_flow pkey
}

@test "a restored job that has ended does not take away the PKey that another job has by now" {
    local grant options=(--ufm_flow pkey --ufm_pkey_pool 0x70)
    ufm_edit '.quirks.auto_by_pkeys = true'
    am_start "${options[@]}"
    agree c
    assert_granted 1 'n[1-2]'
    sharp_cmd backup copy
    release 1
    assert_granted 2 'n[1-2]'
    grant=$(grant_of 2)
    am_stop
    rm state/state.db*
    cp copy state/state.db
    : >ufm/requests
    am_start "${options[@]}"
    wait_for 10 am_is .ufm.answers
    meet c
    release 1
    relearn 2 'n[1-2]' "$grant"
    agree c
    ufm_changes_are ''
    release 2
    wait_for 10 all_is_returned
}

@test "the daemon of another cluster of the same name removes nothing" {
    am_start
    agree c east
    assert_granted 1 'n[1-2]'
    am_stop
    am_start --persistent_dir "$PWD/other" --ufm_check_interval 1
    agree c west
    await_audit
    ufm_changes_are POST
}

@test "a running job is not refused for good because UFM is down when it is relearned" {
    ufm_stop
    am_start
    run ! relearn 1 'n[1-2]' c-1-0123abcd
    ufm_start
    wait_for 10 relearn 1 'n[1-2]' c-1-0123abcd
}
