#!/usr/bin/env bats
# Host maps and traces that have been through a spreadsheet are read right, or refused with the cause.
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 2 >fabric
}

@test "a host map may have a heading, columns and empty rows, but no title" {
    printf '%s\r\n' 'Port GUID;Host;Adapter' '0x0200000100001001;a1;mlx5_0' ';;' '0x0200000100002001,a2,mlx5_0,' >map
    run -0 sharp_cmd topology --topology fabric --set host_map_file=map
    assert_contains "$output" 'Nodes=a[1-2]'
    sed -i '1i Hosts of hall 2' map
    run -2 sharp_cmd topology --topology fabric --set host_map_file=map
    assert_contains "$output" 'map:1: expected a GUID and a name'
}

@test "a trace's row of totals is not a job, and ids that became 1.0 are named as the cause" {
    printf '%s\n' JobID,Submit,Elapsed,NNodes 1,0,60,2 Total,0,60,2 >trace
    run -2 sharp_cmd replay trace --topology fabric
    assert_contains "$output" 'trace:3: "Total" is a row of totals'
    printf '%s\n' JobID,Submit,Elapsed,NodeList '1.0,0,60,n[1-2]' >trace
    run -2 sharp_cmd replay trace --topology fabric
    assert_contains "$output" 'trace has only steps'
}
