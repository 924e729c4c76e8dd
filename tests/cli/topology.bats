#!/usr/bin/env bats
# sharp_cmd topology.
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 4 --rails 2 --hosts-per-leaf 2 >fabric
}

@test "each host is on one switch, with the hosts that share its leaves" {
    run -0 sharp_cmd topology --topology fabric
    assert_equal "$output" 'SwitchName=ibsw1 Nodes=n[1-2]
SwitchName=ibsw2 Nodes=n[3-4]
SwitchName=ibsw3 Switches=ibsw[1-2]'
}

@test "--hosts keeps out the hosts that Slurm does not know" {
    run -0 sharp_cmd topology --topology fabric --hosts 'n[3-4]' --json
    assert_equal "$output" '{"switches":[{"name":"ibsw1","nodes":"n[3-4]"}],"missing":"","unnamed":0}'
}

@test "a host that the fabric lacks is refused, or warned of with --allow-missing" {
    run -2 sharp_cmd topology --topology fabric --hosts 'n[4-5]' --topology_file out
    assert_contains "$output" "not in the fabric"
    [[ ! -e out ]]
    run -0 sharp_cmd topology --topology fabric --hosts 'n[4-5]' --topology_file out --allow-missing
    assert_contains "$output" "on a switch of their own: n5"
    assert_contains "$(<out)" "SwitchName=ibsw2 Nodes=n5"
}

@test "unnamed adapters are counted aloud" {
    run -0 sharp_cmd topology --topology "$SOURCE_DIR/tests/fixtures/odd.ibnetdiscover-g" \
        --topology_file out
    assert_contains "$output" "name no host are left out (3)"
}

@test "NVIDIA's command line works, with no such device on this host" {
    printf '0x200000100003001\r\nn1: 0x200000100001001\r\n0x0200000100002011\r\n' >guids
    run -0 sharp_cmd topology --topology fabric --ib-dev mlx5_99:1 --guids_file guids \
        --topology_file out
    assert_equal "$output" ""
    assert_equal "$(<out)" 'SwitchName=ibsw1 Nodes=0x200000100001001
SwitchName=ibsw2 Nodes=0x200000100003001
SwitchName=ibsw3 Nodes=0x0200000100002011
SwitchName=ibsw4 Switches=ibsw[1-3]'
}

@test "a bad or empty GUID file is bad input" {
    printf '0x1\nPort one\n' >guids
    run -2 sharp_cmd topology --topology fabric --guids_file guids
    assert_contains "$output" "guids:2: expected a GUID"
    run -2 sharp_cmd topology --topology fabric --guids_file /dev/null
    assert_contains "$output" "lists no GUIDs"
}

@test "the output never replaces the input" {
    run -2 sharp_cmd topology --topology fabric --topology_file ./fabric
    assert_contains "$output" "names the output"
    echo '0x0200000100001001 gpu1' >map
    run -2 sharp_cmd topology --topology fabric --set host_map_file=map --topology_file map
    run -2 sharp_cmd topology --am "$PWD/no.sock" --topology_file fabric
    assert_contains "$output" "fabric is a fabric; give that as --topology"
    grep -q '^Switch\s' fabric
}

@test "an output that cannot be written is a failure" {
    run -1 sharp_cmd topology --topology fabric --topology_file /dev/full
    assert_contains "$output" "cannot write /dev/full: No space"
}

@test "with no file the daemon is asked" {
    run -1 sharp_cmd topology --am "$PWD/no.sock"
    assert_contains "$output" "$PWD/no.sock"
}
