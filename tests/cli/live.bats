#!/usr/bin/env bats
# sharp_am follows a file that changes, and outlives a discovery that goes wrong.
# sanitizers: yes
# shellcheck disable=SC2016,SC2154
load ../helpers/daemon

setup() { daemon_prepare; }
teardown() { daemon_stop; }

refresh() { sharp_cmd fabric --refresh --json | jq -c "$1"; }
trees_of() { sharp_cmd jobs --json | jq -c --arg id "$1" '.jobs[] | select(.job == $id) | .trees'; }
reserve() { ask "$(message reserve "$1" 1 "hosts: \"$2\"${3:+, $3}")" | jq -r '.reason // .status'; }
fabric_has() { sharp_cmd fabric --json | json_is "$1"; }

# The daemon discovers, with a stand-in for the helper that runs the script ./scan.
start_discovering() {
    printf '#!/bin/sh\n[ "$1" = scan ] && exec sh ./scan\n' >helper
    chmod +x helper
    echo 'cat fabric; echo "#sharp end"' >scan
    cp fabric fabric.whole
    daemon_start --topology_file '(null)' --discovery_helper ./helper --fabric_update_interval 0 "$@"
}

@test "a file is read again by itself when it changes, and only the trees on what is lost are touched" {
    cp fabric fabric.whole
    daemon_start --fabric_update_interval 1
    assert_equal "$(reserve 1 'n[1,3]') $(reserve 2 'n[5-6]')" 'granted granted'
    local other spine
    other=$(trees_of 2)
    spine=$(trees_of 1 | jq -r '.[0].root')
    without "$(sed -n "s/^Switch.*S-${spine#0x}.*# \"\([^\"]*\)\".*/\1/p" fabric.whole)" 'n3 mlx5_1' >fabric
    wait_for 10 fabric_has '.adapters == 15'
    assert_equal "$(trees_of 2)" "$other"
    assert_equal "$(trees_of 1 | jq length)" 1
    assert_never_prints "$spine" trees_of 1
    assert_equal "$(grep -c 'the fabric changed: lost 1 switch (spine.), .* 1 adapter (n3 mlx5_1)$' am.log)" 1
    grep -q 'job c/1: the fabric changed: trees rebuilt 1, lost 1' am.log
}

@test "a file that is half written, empty or gone is not believed" {
    cp fabric fabric.whole
    daemon_start
    assert_equal "$(reserve 1 'n[1-8]')" granted
    local before damage
    before=$(trees_of 1)
    for damage in 'head -c 5000 fabric.whole >fabric' ': >fabric' 'rm fabric'; do
        eval "$damage"
        run -1 sharp_cmd fabric --refresh
        assert_contains "$(sharp_cmd status --json | jq -r .fabric_source.error)" fabric
    done
    assert_equal "$(grep -c 'keeping the fabric as it was' am.log)" 3
    cp fabric.whole fabric
    assert_equal "$(refresh .adapters)" 16
    assert_equal "$(trees_of 1)" "$before"
    assert_equal "$(grep -c 'the fabric changed' am.log)" 0
}

@test "required asks for every rail that the site configured, and preferred for those that are up" {
    cp fabric fabric.whole
    without 'n1 mlx5_1' >fabric
    daemon_start --rail_adapters 'mlx5_[0-1]'
    assert_equal "$(reserve 1 'n[1-2]' 'words: "required"')" too_few_hcas
    assert_equal "$(reserve 2 'n[1-2]' 'words: "preferred"')" granted
    assert_equal "$(reserve 3 'n[3-4]' 'words: "required"')" granted
}

@test "a discovery that crashes, hangs, fails or is cut short changes nothing, and holds up no request" {
    start_discovering --discovery_timeout 2
    assert_equal "$(reserve 1 'n[1-4]')" granted
    local before script
    before=$(trees_of 1)
    for script in 'kill -SEGV $$=died of signal 11' 'cat fabric=cut short' 'true=cut short' \
        'echo; echo "#sharp end"=no fabric in it' 'echo "sharp_discover: no link" >&2; exit 1=: no link'; do
        echo "${script%=*}" >scan
        run -1 sharp_cmd fabric --refresh
        assert_contains "$output" "${script##*=}"
    done
    echo 'echo $$ >hanging; exec sleep 600' >scan
    sharp_cmd fabric --refresh 2>refused 3>&- &
    wait_for 10 test -s hanging
    assert_equal "$(reserve 2 'n[5-6]')" granted
    wait $! && false
    assert_contains "$(<refused)" 'did not finish within 2 s'
    [[ ! -e /proc/$(<hanging) ]]
    assert_equal "$(trees_of 1)" "$before"
}

@test "stopping does not wait for a discovery" {
    start_discovering
    echo 'echo $$ >hanging; exec sleep 600' >scan
    sharp_cmd fabric --refresh &>/dev/null 3>&- &
    wait_for 10 test -s hanging
    daemon_stop
    [[ ! -e /proc/$(<hanging) ]]
}

@test "one discovery that misses a part costs no tree, not even at start" {
    start_discovering
    assert_equal "$(reserve 1 'n[1-4]')" granted
    local before
    before=$(trees_of 1)
    echo 'cat once 2>/dev/null || cat fabric; rm -f once; echo "#sharp end"' >scan
    without 'n1 mlx5_0' spine1 >once
    assert_equal "$(refresh .adapters)" 16
    daemon_stop
    without 'n2 mlx5_0' spine2 >once
    daemon_start --topology_file '(null)' --discovery_helper ./helper
    [[ ! -e once ]]
    assert_equal "$(trees_of 1)" "$before"
    assert_equal "$(grep -c 'the fabric changed' am.log)" 0
}

@test "a virtual port counts as its physical port, also when it is made again" {
    need_data
    local physical=0xb88303ffff6b9208 virtual=0xb88303ffff6b920a
    cp "$DATA/fabrics/sriov-lab.ibnetdiscover" fabric
    cat "$DATA/fabrics/sriov-lab.opensm-virtualization.dump" >virtual
    run -0 sharp_cmd plan --topology fabric --set fabric_virt_file=virtual --json <<END
{"op":"reserve","job":"1","tenant":"a","type":"llt","guids":["$virtual","0xfa163e000062a357"]}
{"op":"reserve","job":"2","tenant":"a","type":"llt","guids":["$physical","0x040973ffffc75124"]}
END
    assert_contains "$(jq -c '.trees[0].members' <<<"${lines[0]}")" "$physical"
    assert_equal "$(jq -r .reason <<<"${lines[1]}")" hca_limit
    daemon_start --fabric_virt_file virtual
    sed -i "s/$virtual/0x00000000000000aa/g" virtual
    assert_equal "$(refresh .virtual_ports)" 3
    grep -q "lost 1 virtual port ($virtual); gained 1 virtual port (0x00000000000000aa)" am.log
}

@test "with no fabric to discover, or a wrong setting, it says so before it starts" {
    run -2 sharp_am -O am.cfg --check --topology_file '(null)' --discovery_helper ./absent
    assert_contains "$output" 'topology_file is not set, and the fabric has no other source. Discovery: cannot run ./absent'
    assert_contains "$output" "UFM: ufm_url is not set. OpenSM's file: "
    run -2 sharp_am -O am.cfg --check --ib_port_guid mlx5_0
    assert_contains "$output" 'ib_port_guid'
    run -2 sharp_am -O am.cfg --check --service_address /run/socket
    assert_contains "$output" 'service_address cannot be "/run/socket"'
    run -2 sharp_cmd fabric --discover --topology fabric
}

@test "nothing that is installed links rdma-core" {
    local prefix file
    prefix=$(dirname "$(command -v sharp_cmd)")/..
    for file in "$prefix"/{bin/sharp_{cmd,hello},sbin/sharp_*,lib/*.so,lib/slurm-sharp/*/*.so}; do
        run -0 readelf -d "$file"
        [[ ! $output =~ lib(ib|rdmacm) ]] || fail "$file links ${BASH_REMATCH[0]}"
    done
}
