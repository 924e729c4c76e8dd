#!/usr/bin/env bats
# sanitizers: yes
# The routes that stand in for UFM's: reservations and PKeys.
# shellcheck disable=SC2154
load ../helpers/tenants

SHARP=/ufmRestV3/app/sharp/resources PKEYS=/ufmRest/resources/pkeys

setup() { am_prepare; }
teardown() { am_down; }

members() {
    expect 200 GET "$PKEYS/$1?guids_data=True" || return
    field '[.guids[].guid | select(test("^[0-9a-f]{16}$")) | "0x" + .] | join(",")'
}

@test "the calls of a prolog and an epilog work, as UFM's scripts write them" {
    rest_up --tenant_source pkey --reservation_mode TRUE
    expect 200 POST $PKEYS/hosts '{"hosts_names":"n[1-2,4]","ip_over_ib":"true","index0":"False","pkey":"0x5a"}'
    assert_equal "$(verdict 1 'n[1-2]')" 'not_entitled: n1 mlx5_0 is in no reservation; waiting will not help'
    expect 202 POST "$SHARP?partially_alloc=True" \
        '{"app_id":7,"hosts_names":"n[1-2,4]","app_resources_limit":"-1","pkey":"0x805A"}'
    expect 200 GET /ufmRest/app/SHARP/allocate_resources/7
    assert_equal "$(field '.["7"] | [.pkey] + .guids | join(",")')" "0x5a,$(guids 1 2 4)"
    assert_equal "$(verdict 2 'n[1,4]')" granted
    expect 200 DELETE $PKEYS/0x5a/hosts/n%5B1-2,4%5D
    assert_prints_nothing members 0x805a
    expect 204 DELETE $SHARP/7
    assert_equal "$body" ''
    expect 404 DELETE $SHARP/7
    expect 404 GET $SHARP/7
    assert_equal "$(tenant 0x5a .jobs)" 1
}

@test "unknown hosts: 206 for some, 400 for all, and each is named" {
    rest_up --tenant_source pkey
    expect 400 POST $SHARP '{"app_id":"a","hosts_names":"x[1-2]"}'
    assert_equal "$(field .error)" 'not in the fabric: x1, x2'
    expect 400 POST $PKEYS/hosts '{"pkey":"0x1","hosts_names":"x[1-2]"}'
    assert_equal "$(field .error)" 'not in the fabric: x1, x2'
    expect 404 GET $PKEYS/0x1
    expect 400 POST "$SHARP?partially_alloc=false" '{"app_id":"a","hosts_names":"n[8-9]"}'
    expect 404 GET $SHARP/a
    expect 206 POST /ufmRest/app/sharp/allocate_resources '{"app_id":"a","nodes":["n8","n9"]}'
    assert_equal "$(field .unknown_hosts)" '["n9"]'
    for text in '{"hosts_names":"n1"}' '{"app_id":"b"}' '{"app_id":"b","hosts_names":""}' \
        '{"app_id":"b\n","hosts_names":"n1"}' '{"app_id":"b","hosts_names":"n1","pkey":"0x8000"}' \
        '{"app_id":"b","hosts_names":"n1","app_resources_limit":1.5}'; do
        expect 400 POST $SHARP "$text"
    done
    expect 200 GET $SHARP
    assert_equal "$(field keys)" '["a"]'
}

@test "a reservation by GUIDs takes a virtual port for its physical one, and needs a known port" {
    printf '%s\n' START_VPORTS 'PortGUID, Index, VPortGUID, VNodeGUID, VPortNum, State' \
        "$(guid 1 0), 1, 0x0300000000000001, 0x0300000000000001, 1, ACTIVE" END_VPORTS >virtual
    rest_up --fabric_virt_file virtual
    expect 400 POST $SHARP '{"app_id":"a","guids":["0x99"]}'
    assert_equal "$(field .error)" 'not in the fabric: 0x0000000000000099'
    expect 202 POST $SHARP '{"app_id":"a","guids":["0x99","0x0300000000000001"]}'
    expect 200 GET $SHARP/a
    assert_equal "$(field '.a.guids | join(",")')" "0x0000000000000099,$(guid 1 0)"
}

@test "in reservation mode a job stays within one reservation and its limit, also after a crash" {
    rest_up --reservation_mode TRUE
    expect 202 POST $SHARP '{"app_id":"a","hosts_names":"n[1-4]","app_resources_limit":3}'
    expect 202 POST $SHARP '{"app_id":"b/é","hosts_names":"n[5-6]"}'
    expect 202 POST $SHARP '{"app_id":"gone","hosts_names":"n[7-8]"}'
    assert_equal "$(verdict 1 'n[1-2]' '' x)" granted
    expect 204 DELETE $SHARP/gone
    am_kill
    rest_up --reservation_mode TRUE
    expect 200 GET $SHARP/b%2F%C3%A9
    assert_equal "$(verdict 2 'n[7-8]')" 'not_entitled: n7 mlx5_0 is in no reservation; waiting will not help'
    assert_contains "$(verdict 3 'n[4-5]')" 'not_entitled: n4 mlx5_0 and n5 mlx5_0 are in different reservations, and no grant spans two; waiting will not help'
    assert_contains "$(verdict 4 'n[3-4]' '' y)" \
        "tenant_limit: the hosts' reservation holds 2 trees (limit 3), and this job needs 2"
    assert_contains "$(verdict 5 'n[2-3]' '' y)" tenant_limit:
    assert_equal "$(verdict 7 'n[3-4]' rails=1 y)" granted
    assert_equal "$(verdict 8 'n[5-6]' '' y)" granted
    expect 200 GET /api/v1/reservations
    assert_equal "$(field '[.reservations[] | [.id, .trees, .max_trees]]')" '[["a",3,3],["b/é",2,0]]'
}

@test "a reservation is replaced by its own id, and by another only if forced" {
    rest_up
    expect 202 POST $SHARP '{"app_id":"a","hosts_names":"n[1-2]"}'
    expect 202 POST $SHARP '{"app_id":"a","hosts_names":"n[2-3],n3"}'
    expect 400 POST $SHARP '{"app_id":"b","hosts_names":"n[1-4]"}'
    assert_equal "$(field .error)" 'reserved already: n2 by a, n3 by a'
    expect 200 GET $SHARP
    assert_equal "$(field '.[].guids | join(",")')" "$(guids 2 3)"
    assert_equal "$(verdict 1 'n[7-8]')" granted # reservation_mode is off
    am_down
    rest_up --reservation_force_guid_assignment TRUE
    expect 202 POST $SHARP '{"app_id":"b","hosts_names":"n[3-4]"}'
    expect 200 GET $SHARP
    assert_equal "$(field keys)" '["b"]'
}

@test "PKeys are made, changed, switched off and deleted, durably" {
    rest_up --tenant_source pkey
    expect 200 POST $PKEYS/add '{"pkey":"0x7","ip_over_ib":false,"mtu_limit":4}'
    expect 200 POST $PKEYS/add '{"pkey":"0x8"}'
    expect 200 POST $PKEYS/ "{\"pkey\":\"0x5a\",\"guids\":[\"$(guid 8 0)\"]}"
    expect 200 PUT $PKEYS "{\"pkey\":\"805a\",\"guids\":\"$(guids 1 2)\"}"
    expect 200 POST $PKEYS "{\"pkey\":\"0x5a\",\"guids\":[\"$(guid 3 0)\",\"$(guid 4 0)\"],\"memberships\":[\"limited\",\"full\"]}"
    expect 200 DELETE "$PKEYS/0x5a/guids/$(guid 1 1),$(guid 2 1)"
    expect 400 PUT $PKEYS "{\"pkey\":\"0x5a\",\"guids\":[\"$(guid 8 0)\",\"nonsense\"]}"
    expect 400 POST $PKEYS '{"pkey":"0x5a","guids":["0x1"],"membership":"some"}'
    expect 400 POST $PKEYS/add '{"pkey":"0xffff"}'
    expect 200 PUT $PKEYS/0x805a/sharp-reservation '{"action":"disable"}'
    expect 400 PUT $PKEYS/0x5a/sharp-reservation '{"action":"toggle"}'
    expect 404 PUT $PKEYS/0x99/sharp-reservation '{"action":"enable"}'
    expect 200 DELETE $PKEYS/0x8
    am_kill
    rest_up --tenant_source pkey
    expect 404 DELETE $PKEYS/0x8
    expect 200 GET $PKEYS
    assert_equal "$body" '["0x7","0x5a","0x7fff"]'
    expect 200 GET "$PKEYS?sharp_state=true"
    assert_equal "$(field 'map([.ip_over_ib, .sharp_enabled])')" '[[false,true],[true,false],[true,true]]'
    assert_equal "$(members 0x5a)" "$(guid 1 0),$(guid 2 0),$(guid 3 0),$(guid 4 0)"
    assert_equal "$(verdict 1 'n[1-2]')" 'not_entitled: SHARP is switched off for PKey 0x5a; waiting will not help'
    expect 200 PUT $PKEYS/0x5a/sharp-reservation '{"action":"enable"}'
    assert_contains "$(verdict 2 'n[2-3]')" 'not_entitled: n3 mlx5_0 is a full member of no PKey'
    assert_equal "$(verdict 3 'n[1,2,4]')" granted
}

@test "PKeys from a file are shown and can be switched off, but not changed" {
    echo 'all=0x5: ALL=full;' >partitions.conf
    rest_up --tenant_source pkey --partitions_file partitions.conf
    assert_equal "$(members 0x5)" "$(guids 1 2 3 4 5 6 7 8)"
    expect 409 DELETE $PKEYS/0x5
    expect 200 PUT $PKEYS/0x5/sharp-reservation '{"action":"disable"}'
    assert_equal "$(tenant 0x5 .entitled)" false
}

@test "a change to a PKey that would have no effect is refused, and none claims the fabric" {
    rest_up
    expect 409 POST $PKEYS/hosts '{"hosts_names":"n[1-2]","pkey":"0x5a"}'
    assert_contains "$body" 'tenant_source is not pkey'
    expect 409 PUT $PKEYS/0x7fff/sharp-reservation '{"action":"disable"}'
    expect 404 GET $PKEYS/0x5a
    am_down
    rest_up --tenant_source pkey
    expect 200 POST $PKEYS/hosts '{"hosts_names":"n[1-2]","pkey":"0x5a"}'
    assert_equal "$(field .fabric_configured)" false
}

@test "the calls of ib-kubernetes and ufmclient work" {
    local first second
    first=$(guid 1 0) second=$(guid 2 0)
    rest_up --tenant_source pkey
    expect 200 POST $PKEYS '{"pkey": "0x005A", "index0": true, "ip_over_ib": true, "membership": "full",
        "guids": ["'"${first#0x}"'", "'"${second#0x}"'"]}'
    expect 200 POST /ufmRest/actions/remove_guids_from_pkey '{"pkey": "0x005A", "guids": ["'"${first#0x}"'"]}'
    expect 200 GET "$PKEYS/?guids_data=true"
    assert_equal "$(field 'map_values([.guids[].guid])')" '{"0x5a":["'"${second#0x}"'"],"0x7fff":[]}'
    expect 200 GET "$PKEYS?qos_conf=true"
    assert_equal "$(field '.["0x5a"].qos_conf')" '{"mtu_limit":2,"service_level":0,"rate_limit":2.5}'
    expect 200 GET "$PKEYS/0x7fff?qos_conf=true"
    assert_equal "$(field '[.partition, .qos_conf.service_level]')" '["management",0]'
    expect 400 POST /ufmRest/actions/remove_guids_from_pkey '{"pkey": "0x77", "guids": ["'"${first#0x}"'"]}'
    expect 404 GET $PKEYS/0x77
    expect 400 GET '/api/v1/jobs?tennant=a'
    assert_contains "$body" tennant
}
