#!/usr/bin/env bats
# sanitizers: long
# Which flow is used with each generation of UFM, and what makes a grant true under PKeys.
load ../helpers/ufm

setup() { ufm_setup && ufm_start; }
teardown() { ufm_teardown; }

@test "auto uses reservations where UFM takes them, each held to its grant's trees" {
    am_start --ufm_pkey_pool 0x70-0x72 --app_resources_default_limit 64
    assert_granted 1 'n[1-4]' groups=2
    assert_equal "$(ufm_post .body.app_resources_limit)" 4
    ufm_holds reservations n1+n2+n3+n4
    ufm_is '.pkeys == {}'
    am_is '.ufm.flow == "reservation"'
}

@test "auto turns to PKeys where UFM ignores reservations, or has withdrawn them" {
    local quirks job=0
    for quirks in '{auto_by_pkeys: true, mirror_ms: 300}' '{auto_by_pkeys: true, withdrawn: true}'; do
        ufm_edit ".quirks = $quirks"
        am_start --ufm_pkey_pool 0x70-0x72
        assert_granted $((++job)) 'n[1-2]'
        : >ufm/requests
        assert_granted $((++job)) 'n[3-4]'
        ufm_changes_are POST
        ufm_holds pkeys 'n1+n2 n3+n4'
        am_is '.ufm.flow == "pkey"'
        assert_contains "$(sharp_cmd status)" 'so jobs get PKeys'
        release $((job - 1))
        release $job
        wait_for 10 all_is_returned
        am_stop
    done
}

@test "auto uses the tenant's PKey of hosts that UFM has mirrored" {
    ufm_edit '.quirks.auto_by_pkeys = true'
    ufm_add_pkey 0x5a a '.n1[], .n2[]'
    am_start
    assert_granted 1 'n[1-2]'
    ufm_changes_are ''
}

@test "a withdrawn route is named with its cure, to the job and in status" {
    ufm_edit '.quirks = {auto_by_pkeys: true, withdrawn: true}'
    am_start --ufm_flow reservation
    assert_contains "$(reserve 1 'n[1-2]')" 'withdrawn the route that creates reservations (HTTP 404); set ufm_flow to auto or pkey'
    assert_contains "$(sharp_cmd status)" 'fault    ufm_flow'
    wait_for 10 all_is_returned
    am_stop
    am_start
    assert_contains "$(reserve 2 'n[1-2]')" 'UFM takes no reservations, the job'"'"'s hosts are in no PKey, and the site has set no ufm_pkey_pool'
    assert_contains "$(sharp_cmd status)" 'set ufm_pkey_pool'
}

@test "a PKey that UFM never mirrors is no grant, and is removed" {
    ufm_add_pkey 0x5a a '.n3[], .n4[]'
    am_start --ufm_flow pkey --ufm_pkey_pool 0x70-0x72 --ufm_mirror_timeout 1
    assert_contains "$(reserve 1 'n[1-2]')" 'no SHARP reservation for n1 under PKey 0x0070; is its reservation_auto_by_pkeys TRUE?'
    assert_contains "$(reserve 2 'n[3-4]')" 'no SHARP reservation for n3 under PKey 0x005a'
    wait_for 10 ufm_holds pkeys n3+n4
    wait_for 10 am_is .ledger_empty
}

@test "a job is granted only once the mirror is there" {
    ufm_edit '.quirks = {auto_by_pkeys: true, mirror_ms: 3600000}'
    am_start --ufm_flow pkey --ufm_pkey_pool 0x70-0x72
    reserve 1 'n[1-2]' >verdict 3>&- &
    wait_for 10 ufm_holds pkeys n1+n2
    wait_for 10 ufm_reads_reach $(($(ufm_reads) + 9))
    [[ ! -s verdict ]]
    ufm_edit '.quirks.mirror_ms = 0'
    wait $!
    assert_equal "$(<verdict)" granted
}

@test "a list of PKeys without members is an error, and no PKey is made" {
    ufm_edit '.quirks = {auto_by_pkeys: true, no_members: true}'
    ufm_add_pkey 0x5a a '.n1[], .n2[]'
    am_start --ufm_flow pkey --ufm_pkey_pool 0x70-0x72
    assert_contains "$(reserve 1 'n[1-2]')" 'PKey 0x005a comes without "guids"'
    ufm_changes_are ''
}

@test "jobs that come while a list is on its way share the next" {
    local job pids=()
    am_start --ufm_check_interval 3600
    wait_for 10 am_is .ufm.answers
    echo hold >ufm/GET.once
    : >ufm/requests
    for job in 1 3 5 7; do
        reserve $job "n[$job-$((job + 1))]" >verdict$job 3>&- &
        pids+=($!)
    done
    all_are_pending() { sharp_cmd jobs --json | json_is '.jobs | length == 4'; }
    wait_for 10 all_are_pending
    assert_equal "$(ufm_reads)" 1
    touch ufm/go
    wait "${pids[@]}"
    assert_equal "$(sort -u verdict?)" granted
    (($(ufm_reads) < 12))
}
