#!/usr/bin/env bats
# sharp_cmd fabric and topology, on dumps of real fabrics. The figures were counted independently.
load ../helpers/common

# File, switches, aggregation nodes, adapters, links, hosts, unnamed.
COUNTS='selene-compute.ibnetdiscover 666 666 3675 8511 469 0
ndr-dgx.ibnetdiscover 40 40 542 532 121 72
ufm-lab.ibnetdiscover 2 1 12 3 5 0
sriov-lab.ibnetdiscover 1 1 6 0 0 6
psmn-x5.ibnetdiscover 11 0 89 70 0 89
manpage-grouped.ibnetdiscover 2 0 5 2 0 5
avakas.ibnetdiscover-p 25 0 281 288 281 0
ibutils-lab.subnet.lst 62 0 3 169 2 1'

setup() {
    need_data
    FABRICS=$(cd "$DATA/fabrics" && pwd)
    cd "$BATS_TEST_TMPDIR" || return
}

# assert_counts FILTER...: every fabric has its counts after passing through the filter.
assert_counts() {
    local file counts expected
    while read -r file counts; do
        "$@" <"$FABRICS/$file" >"$file"
        # shellcheck disable=SC2086  # one argument for each count
        printf -v expected \
            '"switches":%d,"aggregation_nodes":%d,"adapters":%d,"links":%d,"hosts":%d,"unnamed":%d,' \
            $counts
        assert_contains "$(sharp_cmd fabric --topology "$file" --json)" "$expected"
    done <<<"$COUNTS"
}

as_captured() {
    printf 'Welcome to node1\r\n[root@node1 ~]# ibnetdiscover\r\nibwarn: [42] mad_rpc: failed\r\n'
    sed "s/\t/$1/g; s/\$/\r/"
    printf '[root@node1 ~]# '
}

as_windows_saves() { printf '\xef\xbb\xbf' && sed 's/$/\r/'; }

@test "real fabrics have their counts" {
    assert_counts cat
}

@test "real fabrics have their counts as terminal captures" {
    assert_counts as_captured '    '
    assert_counts as_captured ''
}

@test "real fabrics have their counts as Windows saves them" {
    assert_counts as_windows_saves
}

@test "real fabrics that are cut short are refused" {
    while read -r file _; do
        length=$(wc -l <"$FABRICS/$file")
        for kept in $((length / 2)) $((length - 2)); do
            head -n $kept "$FABRICS/$file" >short
            run -2 sharp_cmd fabric --topology short
            assert_contains "$output" "cut short"
        done
    done <<<"$COUNTS"
}

@test "sample lines are no fabric" {
    run -2 sharp_cmd fabric --topology "$FABRICS/hdr-split-ports.ibnetdiscover-p"
    assert_contains "$output" "hdr-split-ports.ibnetdiscover-p:1: "
}

@test "Selene has three levels, and 14 of its 140 cores miss leaves" {
    run -0 sharp_cmd fabric --topology "$FABRICS/selene-compute.ibnetdiscover" --json
    assert_contains "$output" '"switches_by_level":[204,322,140]'
    assert_contains "$output" '"rails":8,"rail_optimised":true,"rail_sets":[{"hosts":458,'
    assert_contains "$output" '"kind":"roots_missing_leaves","count":14,'
}

@test "5 of the NDR fabric's 9 spines miss leaves" {
    run -0 sharp_cmd fabric --topology "$FABRICS/ndr-dgx.ibnetdiscover" --json
    assert_contains "$output" '"switches_by_level":[31,9]'
    assert_contains "$output" '"kind":"roots_missing_leaves","count":5,'
}

@test "Selene's hosts are on one Slurm switch each, 20 to a leaf" {
    run -0 sharp_cmd topology --topology "$FABRICS/selene-compute.ibnetdiscover"
    assert_equal "${lines[0]}" 'SwitchName=ibsw1 Nodes=luna-[0001-0020]'
    assert_equal "$(grep -c Nodes=luna <<<"$output")" 25
}

@test "a site's own map gives the leaves of its own topology.conf" {
    options=(--topology "$FABRICS/psmn-x5.ibnetdiscover" --set host_map_file="$FABRICS/psmn-x5.guid-map")
    run -0 sharp_cmd fabric "${options[@]}" --json
    assert_contains "$output" '"hosts":86,"unnamed":3,'
    sed -n 's/H-[0-9a-f]*,//g; s/.* Nodes=//p' "$FABRICS/psmn-x5.topology.conf" | sort >expected
    sharp_cmd topology "${options[@]}" | sed -n 's/.* Nodes=//p' | sort >written
    diff expected written
}

@test "the DGX fabric's missing uplinks and its missing leaf are named" {
    run -0 sharp_cmd fabric --topology "$FABRICS/ndr-dgx.ibnetdiscover" --json
    json_is '[.repairs[] | select(.kind == "missing_cables")] | length == 12 and (map(.missing) | add) == 26' <<<"$output"
    json_is '.repairs[0].kind == "missing_switch"' <<<"$output"
}
