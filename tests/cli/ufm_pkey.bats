#!/usr/bin/env bats
# driver ufm with ufm_flow pkey, against the stand-in.
# shellcheck disable=SC2119
load ../helpers/ufm

setup() {
    ufm_setup
    ufm_edit '.quirks.auto_by_pkeys = true'
    ufm_start
}
teardown() { ufm_teardown; }

start() { am_start --ufm_flow pkey --ufm_pkey_pool 0x70-0x72 "$@"; }
pkeys() { ufm_state '.pkeys | keys | join(" ")'; }
pkeys_are() { [[ $(pkeys) == "$1" ]]; }

@test "each job gets a PKey of its own from the pool, and returns it" {
    ufm_add_pkey 0x7fff management '.[][]'
    ufm_add_pkey 0x71 theirs '"0x0000000000000001"'
    ufm_add_pkey 0x9 storage '.[][]' limited
    start
    assert_granted 1 'n[1-2]' rails=1
    assert_equal "$(ufm_post '.body | [.pkey, .membership, .index0, (.guids | length)]')" '["0x0070","full",false,4]'
    assert_granted 2 'n[3-4]'
    assert_contains "$(reserve 3 'n[5-6]')" 'driver_error: every PKey of ufm_pkey_pool'
    pkeys_are '0x70 0x71 0x72 0x7fff 0x9'
    release 1
    assert_granted 4 'n[1-2]'
    release 2
    release 4
    wait_for 10 pkeys_are '0x71 0x7fff 0x9'
}

@test "hosts use their tenant's PKey if it is entitled, and never get a second" {
    ufm_add_pkey 0x5a a '.n1[], .n2[], .n7[1]'
    ufm_add_pkey 0x5b b '.n3[], .n4[]'
    ufm_add_pkey 0x70 in_the_pool '.n5[]'
    ufm_edit '.pkeys["0x5b"].sharp_enabled = false'
    start
    assert_granted 1 'n[1-2]'
    release 1
    assert_equal "$(reserve 2 'n[3-4]')" 'not_entitled: SHARP is switched off for PKey 0x005b in UFM'
    assert_contains "$(reserve 3 'n[2-3]')" 'not_entitled: n3 is in PKey 0x005b, but n2 is not'
    assert_contains "$(reserve 4 'n2,n8')" 'not_entitled: n2 is in PKey 0x005a, but n8 is not'
    assert_contains "$(reserve 5 'n[7-8]' hcas=mlx5_0)" 'not_entitled: n7 is in PKey 0x005a'
    assert_contains "$(reserve 6 'n[5-6]')" 'n5 is a full member of PKey 0x0070, and gets no second'
    wait_for 10 am_is .ledger_empty
    ufm_changes_are ''
}

@test "with no pool, hosts in no PKey are told of the setting" {
    am_start --ufm_flow pkey
    assert_contains "$(reserve 1 'n[1-2]')" 'not_entitled: the job'"'"'s hosts are in no PKey, and the site has set no ufm_pkey_pool'
}

@test "tenants follow UFM's PKeys, but a job's PKey is no tenant" {
    start
    assert_granted 1 'n[1-2]'
    am_stop
    start --tenant_source pkey --ufm_check_interval 1 --ufm_pkey_pool 0x100
    ufm_add_pkey 0x5a a '.n3[], .n4[]'
    await_audit
    assert_granted 2 'n[3-4]'
    assert_contains "$(reserve 3 'n[1-2]')" not_entitled
    ufm_changes_are POST
}

@test "a UFM that takes no name, or starts a PKey with SHARP off, still serves" {
    ufm_edit '.quirks += {no_names: true, sharp_off: true}'
    start
    assert_granted 1 'n[1-2]'
    ufm_is '.pkeys["0x70"].sharp_enabled'
    release 1
    wait_for 10 all_is_returned
    ufm_changes_are 'POST POST PUT DELETE'
}

@test "a PKey that may yet land goes to no other job, and is removed when it does" {
    ufm_edit '.quirks.ignores_names = true'
    start --ufm_timeout 2 --ufm_pkey_pool 0x70-0x71
    echo hold >ufm/POST.once
    assert_contains "$(reserve 1 'n[1-2]')" 'driver_error: UFM did not answer'
    assert_granted 2 'n[1-2]'
    assert_contains "$(reserve 3 'n[3-4]')" 'every PKey of ufm_pkey_pool'
    touch ufm/go
    wait_for 10 am_is '.ufm.orphans_removed == 1'
    pkeys_are 0x71
    assert_granted 4 'n[3-4]'
}

@test "a job that shrinks keeps its PKey, and what UFM loses is put back" {
    start --ufm_check_interval 1
    assert_granted 1 'n[1-4]'
    drop_hosts 1 'n[3-4]'
    assert_granted 2 'n[3-4]'
    ufm_holds pkeys 'n1+n2 n3+n4'
    ufm_changes_are 'POST DELETE POST'
    ufm_edit '.pkeys = {}'
    wait_for 10 ufm_holds pkeys 'n1+n2 n3+n4'
    pkeys_are '0x70 0x71'
}

@test "a lost PKey is not put back over another, and one that someone has taken over stays" {
    start --ufm_check_interval 1
    assert_granted 1 'n[1-2]'
    assert_granted 2 'n[3-4]'
    ufm_edit '.pkeys["0x5a"] = (.pkeys["0x70"] | .partition = "a") | del(.pkeys["0x70"])
        | .pkeys["0x71"] |= (.partition = "b" | .guids += [{guid: "0000000000000001"}])'
    wait_for 10 am_is '.ufm.unmended == 1'
    release 1
    release 2
    wait_for 10 am_is .ledger_empty
    pkeys_are '0x5a 0x71'
    assert_equal "$(ufm_state '.pkeys["0x71"].guids')" '[{"guid":"0000000000000001"}]'
}

@test "after a crash a pending PKey and an orphan go, and grants keep the flow that made them" {
    start --ufm_id_prefix east
    assert_granted 1 'n[1-2]'
    ufm_edit '.quirks.ignores_names = true'
    echo stall >ufm/POST.once
    reserve 2 'n[3-4]' >/dev/null &
    wait_for 10 pkeys_are '0x70 0x71'
    am_crash
    ufm_add_pkey 0x72 east_0072 '.n5[]'
    ufm_add_pkey 0x73 west_0073 '.n6[]'
    ufm_edit '.quirks.auto_by_pkeys = false'
    am_start --ufm_id_prefix east
    wait_for 10 pkeys_are '0x70 0x73'
    release 1
    assert_granted 3 'n[1-2]'
    pkeys_are 0x73
    ufm_holds reservations n1+n2
}
