#!/usr/bin/env bats
# sharp_cmd fabric, on the project's own fixtures.
load ../helpers/common

setup() {
    FIXTURES=$SOURCE_DIR/tests/fixtures
    cd "$BATS_TEST_TMPDIR" || return
}

@test "the report starts with the six counts" {
    run -0 sharp_cmd fabric --topology "$FIXTURES/small.ibnetdiscover" --json
    assert_contains "$output" \
        '{"switches":3,"aggregation_nodes":3,"adapters":8,"links":4,"hosts":4,"unnamed":0,'
}

@test "people are told the shape, the rails and what is odd" {
    run -0 sharp_cmd fabric --topology "$FIXTURES/odd.ibnetdiscover-g"
    assert_contains "$output" "Shape:    irregular"
    assert_contains "$output" "ibp2s0,ibp11s0f0,ibp11s0f0:2"
    assert_contains "$output" "name them in host_map_file (3):"
    assert_contains "$output" "0x0200000000000020 director L01"
}

@test "every format is read as Windows saves it" {
    for file in "$FIXTURES"/{small,odd}.*; do
        expected=$(sharp_cmd fabric --topology "$file" --json)
        { printf '\xef\xbb\xbf' && sed 's/$/\r/' "$file"; } >saved
        assert_equal "$(sharp_cmd fabric --topology saved --json)" "$expected"
    done
}

@test "the settings file and --set name the fabric and its host map" {
    echo 'H-0200000000000200 cpu1' >map
    printf 'topology_file %s\nhost_map_file map\n' "$FIXTURES/odd.ibnetdiscover-g" >settings
    run -0 sharp_cmd fabric -O settings --json
    assert_contains "$output" '"hosts":3,"unnamed":2'
    run -0 sharp_cmd fabric --set topology_file="$FIXTURES/odd.ibnetdiscover-g" \
        --set assume_aggregation_nodes=quantum --json
    assert_contains "$output" '"aggregation_nodes":2'
}

@test "a line of the host map that names no host is reported" {
    sharp_cmd generate fat-tree --hosts 4 >fabric
    printf '0x0200000100001001,,mlx5_0\n0x0200000100002001,mlx5_0,gpu2\n0x0200000100003001,r1/gpu3\n' >map
    run -0 sharp_cmd fabric --topology fabric --set host_map_file=map --json
    assert_equal "$(jq -c '[.hosts, (.oddities[] | .kind, .count)]' <<<"$output")" '[4,"misnamed_adapters",3]'
}

@test "a file that is cut short is bad input, and the line is named" {
    head -n 31 "$FIXTURES/odd.ibnetdiscover-g" >short
    run -2 sharp_cmd fabric --topology short
    assert_contains "$output" "short:17: port 7 of 0x0200000000000010 leads to"
    assert_contains "$output" "cut short"
}

@test "a file that is absent, or no fabric, is bad input" {
    run -2 sharp_cmd fabric --topology absent
    assert_contains "$output" "cannot read absent"
    echo 'SwitchName=s1 Nodes=n[1-4]' >topology.conf
    run -2 sharp_cmd fabric --topology topology.conf
    assert_contains "$output" "expected the output of ibnetdiscover"
}

@test "with no file the daemon is asked" {
    run -1 sharp_cmd fabric --am "$PWD/no.sock"
    assert_contains "$output" "$PWD/no.sock"
}

@test "--set with no file is refused, since the daemon would pass it over" {
    run -2 sharp_cmd fabric --am "$PWD/no.sock" --set rail_adapters=mlx5_0
    assert_contains "$output" "topology_file is not set"
}
