#!/usr/bin/env bats
# Tenants by PKey from partitions.conf, entitlements, and sharp_cmd tenants.
load ../helpers/tenants

setup() {
    am_prepare
    cat >partitions.conf <<END
Default=0x7fff, ipoib: ALL=full;
red=0x805a, defmember=full: $(guids 1 2 3 4);
blue=0x5b, defmember=full: $(guids 5 6), $(guid 7 0)=limited, $(guid 7 1)=limited;
END
}
teardown() { am_down; }

pkeys_up() { am_up --tenant_source pkey --partitions_file partitions.conf "$@"; }
would_get() { sharp_cmd why "$@" >/dev/null; }
logged() { grep -q "$1" log; }

@test "a job's tenant is its hosts' PKey; with none, or two, it is not entitled" {
    pkeys_up
    assert_equal "$(verdict 1 'n[1-2]' '' physics)" granted
    assert_equal "$(sharp_cmd jobs --json | jq -r '.jobs[].tenant')" 0x5a
    assert_equal "$(verdict 2 'n[6-7]')" \
        'not_entitled: n7 mlx5_0 is a full member of no PKey, the default one aside; waiting will not help'
    assert_equal "$(verdict 3 'n[4-5]')" \
        'not_entitled: n4 mlx5_0 and n5 mlx5_0 are in different PKeys, and no grant spans two; waiting will not help'
    assert_contains "$(sharp_cmd why --job 3)" 'n4 mlx5_0 is in PKey 0x5a and n5 mlx5_0 in 0x5b'
    assert_equal "$(sharp_cmd tenants | tr -s ' ')" "\
TENANT JOBS MAX_JOBS TREES MAX_TREES ENTITLED PORTS PARTITION
0x5a 1 none 2 none yes 8 red
0x5b 0 none 0 none yes 4 blue
(others) - none - none yes - -"
}

@test "not_entitled comes after the request's own faults, and before the limits" {
    pkeys_up --tenant_max_jobs 1
    assert_contains "$(verdict 1 'n[7-9]')" unknown_host:
    assert_contains "$(verdict 2 n8)" too_few_hcas:
    assert_contains "$(verdict 3 'n[7-8]' rails=3)" too_few_hcas:
    assert_equal "$(verdict 4 'n[1-2]')" granted
    assert_contains "$(verdict 5 'n[1-2]')" tenant_limit:
    sharp_cmd tenants 0x5a --entitled no
    assert_equal "$(verdict 6 'n[1-2]')" 'not_entitled: SHARP is switched off for PKey 0x5a; waiting will not help'
}

@test "a PKey's limit holds however it is spelt, is changed durably, and ends no grant" {
    pkeys_up --tenant_max_jobs.0x805A 1
    assert_equal "$(verdict 1 'n[1-2]')" granted
    assert_equal "$(verdict 2 'n[3-4]')" 'tenant_limit: 0x5a holds 1 job (limit 1)'
    assert_equal "$(verdict 3 'n[5-6]')" granted
    sharp_cmd tenants 0x005A --max-jobs 3
    assert_equal "$(verdict 4 'n[3-4]')" granted
    sharp_cmd tenants 0x805a --max-jobs 2 --max-trees 1
    sharp_cmd tenants 0x805B --entitled no
    am_kill
    pkeys_up --tenant_max_jobs.0x805A 1
    assert_equal "$(tenant 0x5a '[.jobs, .max_jobs, .trees, .max_trees, .entitled]')" '[2,2,4,1,true]'
    assert_equal "$(tenant 0x5b '[.jobs, .entitled]')" '[1,false]'
    release 4
    assert_contains "$(verdict 5 'n[3-4]' rails=1)" 'tenant_limit: 0x5a holds 2 trees (limit 1)'
}

@test "a bad change is refused whole" {
    pkeys_up
    run sharp_cmd tenants 5a --max-jobs 1
    assert_status 2
    assert_contains "$output" 'tenants are PKeys here'
    run sharp_cmd tenants 0x5a --max-jobs 1 --entitled perhaps
    assert_status 2
    assert_equal "$(tenant 0x5a .max_jobs)" 0
}

@test "rails outside the job's PKey are left out" {
    echo "a=1,defmember=full: $(guid 1 1),$(guid 2 1); b=2,defmember=full: $(guid 1 0);" >partitions.conf
    pkeys_up
    assert_equal "$(verdict 1 'n[1-2]' rails=2)" 'not_entitled: the hosts have 1 rail in one PKey, not 2; waiting will not help'
    assert_contains "$(verdict 2 'n[1-2]' hcas=mlx5_0)" 'not_entitled: n2 mlx5_0'
    assert_equal "$(verdict 3 'n[1-2]')" granted
    assert_equal "$(sharp_cmd jobs --json | jq -r '.jobs[] | [.tenant, .trees[].members[]] | join(" ")')" \
        "0x1 $(guid 1 1) $(guid 2 1)"
}

@test "partitions.conf is followed; a bad one changes nothing; several PKeys are warned of once" {
    echo "all=0x10: ALL=full;" >>partitions.conf
    pkeys_up
    assert_equal "$(sharp_cmd tenants --json | jq -c '[.tenants[] | [.tenant, .ports]]')" \
        '[["0x10",4],["0x5a",8],["0x5b",4]]'
    run ! would_get 'n[6-7]'
    echo "blue=0x5b: $(guid 7 0)=full;" >>partitions.conf
    wait_for 20 would_get 'n[6-7]'
    echo 'blue=0x5b: n8;' >>partitions.conf
    wait_for 20 logged 'partitions.conf:6: "n8" is not a port GUID.*stays in force'
    would_get 'n[6-7]'
    assert_equal "$(grep -o 'port 0x.*several PKeys.*' log)" "\
port $(guid 1 0) (n1 mlx5_0) is a full member of several PKeys, and counts in 0x5a; the same rule settles 11 more
port $(guid 7 0) (n7 mlx5_0) is a full member of several PKeys, and counts in 0x5b"
    run "${AM[@]}" --partitions_file partitions.conf --check
    assert_contains "$status $output" 'partitions.conf:6: "n8" is not a port GUID'
    ((status != 0))
}

@test "accounts can be entitled one by one, and a raised limit serves the job that waits" {
    am_up --tenant_entitled 0 --tenant_entitled.physics 1 --tenant_max_jobs 1
    assert_equal "$(verdict 1 'n[1-2]' '' biology)" 'not_entitled: SHARP is switched off for biology; waiting will not help'
    assert_equal "$(verdict 2 'n[1-2]' '' Physics)" granted
    verdict 3 'n[3-4]' wait physics 15000 >waited 3>&- &
    is_known() { [[ $(ask '{"v":1,"op":"held","cluster":"c"}') == *'"job":"3"'* ]]; }
    wait_for 10 is_known
    sharp_cmd tenants physics --max-jobs 2
    wait $!
    assert_equal "$(cat waited)" granted
}

@test "OpenSM's own examples and a site's file are read" {
    need_data
    pkeys_up --partitions_file "$DATA/fabrics/five-pkeys.partitions.conf"
    assert_equal "$(sharp_cmd tenants --json | jq -c '[.tenants[] | [.tenant, .ports]]')" \
        '[["0x1",16],["0x2",0],["0x3",0],["0x1000",0]]'
    am_down
    pkeys_up --partitions_file "$DATA/fabrics/opensm-doc-examples.partitions.conf"
    assert_equal "$(sharp_cmd tenants --json | jq -r '[.tenants[].partition] | join(" ")')" \
        'NewPartition ShareIO YetAnotherOne'
}

@test "a reload takes the file's entitlements, and keeps one that was changed while running" {
    : >settings
    pkeys_up -O settings
    sharp_cmd tenants 0x5a --entitled no
    echo 'tenant_entitled.0x805B 0' >settings
    kill -HUP "$AM_PID"
    wait_for 10 logged 'changed: tenant_entitled'
    assert_equal "$(tenant 0x5a .entitled) $(tenant 0x5b .entitled)" 'false false'
}
