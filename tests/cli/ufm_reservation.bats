#!/usr/bin/env bats
# driver ufm with ufm_flow reservation, against the stand-in.
# sanitizers: long
# shellcheck disable=SC2119
load ../helpers/ufm

setup() {
    ufm_setup
    ufm_start
}
teardown() { ufm_teardown; }

has_asked() { [[ $(am_call held 0) == *"\"job\":\"$1\""* ]]; }

@test "a grant is a reservation, held to its own trees and not to its tenant's limit" {
    am_start --app_resources_default_limit.b 6
    assert_granted 1 'n[1-2]'
    assert_equal "$(ufm_post '.body | del(.app_id)')" '{"hosts_names":"n1,n2","app_resources_limit":2}'
    assert_granted 2 'n[3-5]' rails=1 b
    assert_equal "$(ufm_post .body.app_resources_limit)" 1
    ufm_holds reservations 'n1+n2 n3+n4+n5'
    release 1
    release 2
    wait_for 10 all_is_returned
    ufm_changes_are 'POST POST DELETE DELETE'
}

@test "a tenant's PKey comes from UFM, and is sent with its membership bit" {
    ufm_add_pkey 0x5a physics '.n1[], .n2[]'
    am_start --tenant_source pkey
    wait_for 10 am_said 'GET /resources/pkeys'
    assert_granted 1 'n[1-2]'
    assert_equal "$(ufm_post .body.pkey)" '"0x805a"'
    assert_contains "$(reserve 2 'n[3-4]')" not_entitled
}

@test "a create that UFM ignores is refused, naming the setting" {
    ufm_edit '.quirks.auto_by_pkeys = true'
    am_start --ufm_flow reservation
    run reserve 1 'n[1-2]'
    assert_contains "$output" 'driver_error: UFM accepted the reservation but does not list it'
    assert_contains "$output" reservation_auto_by_pkeys
    wait_for 10 all_is_returned
}

@test "an error, a partial allocation and a lost reply are undone, and never sent twice" {
    am_start
    echo 'status 500' >ufm/POST.once
    assert_contains "$(reserve 1 'n[1-2]')" 'driver_error: UFM answered HTTP 500'
    echo lose >ufm/POST.once
    assert_contains "$(reserve 2 'n[1-2]')" "driver_error: UFM's reply was lost"
    ufm_edit 'del(.hosts.n2) | .quirks.always_partial = true'
    assert_contains "$(reserve 3 'n[1-2]')" 'HTTP 206 when asked to create a reservation, a partial'
    wait_for 10 all_is_returned
    ufm_changes_are 'POST DELETE POST DELETE POST DELETE'
}

@test "a slow UFM stalls nobody else, and a create that lands after its delete is removed" {
    am_start --ufm_timeout 2
    echo hold >ufm/POST.once
    reserve 1 'n[1-2]' >slow &
    wait_for 10 ufm_changes_are POST
    assert_granted 2 'n[3-4]'
    [[ ! -s slow ]]
    wait $!
    assert_contains "$(<slow)" 'driver_error: UFM did not answer within 2 s'
    wait_for 10 ufm_changes_are 'POST POST DELETE'
    touch ufm/go
    wait_for 10 am_is '.ufm.orphans_removed == 1'
    ufm_holds reservations n3+n4
}

@test "an overlap is foreseen, is refused before UFM is called, and can be waited for" {
    am_start
    assert_granted 4711 'n[1-2]' hcas=mlx5_0
    run -1 sharp_cmd why n2,n3 --sharp hcas=mlx5_1
    assert_contains "$output" 'hca_limit: n2 serves job 4711 (UFM entitles whole hosts)'
    assert_equal "$(reserve 2 'N2,n3' hcas=mlx5_1 b)" 'hca_limit: n2 serves another tenant (UFM entitles whole hosts)'
    am_call reserve 3 '"uid":1,"user":"u","hosts":"n[2-3]","words":"wait,hcas=mlx5_1","wait_ms":20000' >waited &
    wait_for 10 has_asked 3
    ufm_changes_are POST
    release 4711
    wait $!
    assert_contains "$(<waited)" '"granted"'
}

@test "a host with no tree left is still its job's, and so is one that UFM will not let go" {
    am_start --ufm_retries 0
    assert_granted 1 'n[1-4]' groups=2
    echo 'status 503' >ufm/DELETE
    drop_hosts 1 n1
    assert_equal "$(reserve 2 n2,n5)" 'hca_limit: n2 has a grant for another job, and UFM entitles whole hosts'
    assert_contains "$(reserve 3 n1,n5)" 'driver_error: UFM still has n1'
}

@test "a job waits for the removal of the one before it, and has a failed one tried again" {
    am_start --ufm_retries 0
    assert_granted 1 'n[1-2]' hcas=mlx5_0
    echo hold >ufm/DELETE.once
    release 1
    reserve 2 'n[2-3]' hcas=mlx5_1 >second &
    wait_for 10 has_asked 2
    wait_for 10 ufm_changes_are 'POST DELETE'
    touch ufm/go
    wait $!
    assert_equal "$(<second)" granted

    echo 'status 503' >ufm/DELETE
    release 2
    wait_for 10 am_said 'will keep trying'
    assert_contains "$(reserve 3 'n[3-4]' hcas=mlx5_0)" 'not removed yet: UFM answered HTTP 503'
    rm ufm/DELETE
    assert_granted 4 'n[3-4]' hcas=mlx5_0
    ufm_holds reservations n3+n4
}

@test "a job that ends node by node costs one delete; one that shrinks frees its hosts" {
    am_start
    assert_granted 1 'n[1-6]'
    for host in n1 n2 n3 n4 n5 n6; do drop_hosts 1 $host; done
    release 1
    wait_for 10 all_is_returned
    ufm_changes_are 'POST DELETE'

    assert_granted 2 'n[1-6]'
    drop_hosts 2 'n[5-6]'
    assert_granted 3 'n[5-8]'
    ufm_holds reservations 'n1+n2+n3+n4 n5+n6+n7+n8'
    drop_hosts 3 n8
    wait_for 10 ufm_holds reservations 'n1+n2+n3+n4 n5+n6+n7'
}

@test "it starts while UFM is down, says so, and serves the first job after the outage" {
    ufm_stop
    am_start --ufm_check_interval 3600
    wait_for 10 am_said "UFM at $UFM_URL is not available"
    am_is '.ufm | (.answers | not) and (.last_error | startswith("cannot reach UFM"))'
    assert_contains "$(reserve 1 'n[1-2]')" 'driver_error: cannot reach UFM'
    ufm_start
    assert_granted 2 'n[1-2]'
    am_is .ufm.answers
}

@test "what UFM lost in a restart is restored, and a delete that it missed is made up" {
    am_start --ufm_check_interval 3600
    assert_granted 1 'n[1-2]'
    assert_granted 2 'n[3-4]'
    local first
    first=$(ufm_state '.reservations | keys[0]')
    ufm_stop
    release 2
    wait_for 10 am_is '.ufm.answers | not'
    ufm_edit "del(.reservations[\"$first\"])"
    ufm_start
    wait_for 15 ufm_holds reservations n1+n2
    assert_equal "$(ufm_state '.reservations | keys[0]')" "$first"
    wait_for 10 am_is '.ufm.restored == 1'
}

@test "after a crash a pending grant is undone, and a live one is left as it is" {
    am_start
    assert_granted 1 'n[1-4]'
    drop_hosts 1 n4
    assert_granted 2 'n[4-5]'
    echo stall >ufm/POST.once
    reserve 3 'n[6-7]' >/dev/null &
    wait_for 10 ufm_holds reservations 'n1+n2+n3 n4+n5 n6+n7'
    am_crash
    : >ufm/requests
    am_start --ufm_check_interval 1
    wait_for 10 ufm_holds reservations 'n1+n2+n3 n4+n5'
    await_audit
    assert_never_prints POST ufm_changes
    assert_equal "$(grep DELETE ufm/requests | grep -vc _c-3-)" 0
}

@test "only its own orphans go, and nobody else's reservation is forced out" {
    ufm_edit '.quirks.force_assignment = true | .reservations = {"east_c-9-0123abcd": {guids: .hosts.n1},
        "east-2_c-9-0123abcd": {guids: .hosts.n3}, "east_by-hand": {guids: .hosts.n4}, "4711": {guids: .hosts.n5}}'
    am_start --ufm_id_prefix east --ufm_check_interval 3600
    wait_for 10 ufm_holds reservations 'n3 n4 n5'
    run reserve 1 'n[5-6]'
    assert_contains "$output" 'driver_error: n5 is in another reservation'
    assert_lacks "$output" 4711
    am_said '(4711)'
    ufm_edit '.reservations["east_c-8-0123abcd"] = {guids: .hosts.n1}'
    assert_granted 2 'n[1-2]'
    ufm_holds reservations 'n1+n2 n3 n4 n5'
}

@test "a daemon with other state has another prefix, and another driver says what it leaves" {
    am_start
    assert_granted 1 'n[1-2]'
    am_stop
    am_start --persistent_dir "$PWD/other" --ufm_check_interval 1
    await_audit
    ufm_changes_are POST
    am_stop
    am_start --driver advisory
    am_said "driver advisory will not remove reservation $(ufm_state '.reservations | keys[0]')"
}
