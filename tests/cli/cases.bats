#!/usr/bin/env bats
# sanitizers: yes
# Files as people bring them, each after a real file or report.
load ../helpers/daemon

F=(--topology four-hosts.ibnetdiscover)

setup() { cp "$SOURCE_DIR"/tests/fixtures/cases/* "$BATS_TEST_TMPDIR" && cd "$BATS_TEST_TMPDIR" || return; }
teardown() { daemon_stop; }

fabric_is() { sharp_cmd fabric --json "${@:2}" | json_is "$1" || fail "$(sharp_cmd fabric --json "${@:2}" 2>&1)"; }
replay_is() { sharp_cmd replay --json "${F[@]}" "$1" | json_is "$2" || fail "$(sharp_cmd replay --json "${F[@]}" "$1" 2>&1)"; }

@test "XDR's four planes are one adapter, whether they share a GUID or not" {
    local file
    for file in xdr-one-guid xdr-four-guids; do
        fabric_is '[.hosts, .rails, .switches] == [2, 1, 1]' --topology $file.ibnetdiscover
        run sharp_cmd plan --json --topology $file.ibnetdiscover < <(jq -cn \
            '{op: "reserve", job: ("1", "2"), tenant: "a", hosts: $hosts}' \
            --arg hosts "$(sharp_cmd topology --topology $file.ibnetdiscover | sed -n 's/.*Nodes=//p')")
        assert_equal "$(jq -rs 'map(.reason // .status) | join(" ")' <<<"$output")" 'granted hca_limit'
    done
}

@test "iblinkinfo is read, and the kind of switch that was assumed is named" {
    fabric_is '[.switches, .adapters, .aggregation_nodes, .switches_of_assumed_kind] == [1, 2, 1, 1]' \
        --topology one-switch.iblinkinfo
    run -0 sharp_cmd fabric --topology one-switch.iblinkinfo
    [[ ${output,,} == *assumed* ]]
}

@test "a dump from a port with no link says so" {
    run -2 sharp_cmd fabric --topology port-down.ibnetdiscover
    assert_contains "$output" "this host's port has no link"
}

@test "a host map may lack a name, or have other columns; no GUID of an ignore list is dropped" {
    fabric_is '.hosts == 4' "${F[@]}" --set host_map_file=map-without-name.txt
    assert_contains "$(sharp_cmd topology "${F[@]}" --set host_map_file=map-with-racks.csv)" Nodes=gpu01,
    fabric_is '.ignored == 4' "${F[@]}" --set ignore_host_guids_file=ignore-two-a-line.txt
    fabric_is '.ignored == 1' "${F[@]}" --set ignore_host_guids_file=ignore-with-colons.txt
}

@test "sacct's free text, its steps, zones and the Standard Workload Format are read" {
    replay_is sacct-bar-in-name.psv '.jobs == 2'
    replay_is sacct-or-constraint.psv '.jobs == 1'
    replay_is sacct-two-line-field.psv '.jobs == 2'
    replay_is sacct-with-steps.psv '[.jobs, .runs[0].node_hours] == [1, 2]'
    replay_is zone-offset.csv '[.jobs, .runs[0].node_hours] == [1, 2]'
    replay_is two-jobs.swf '[.jobs, .runs[0].node_hours] == [2, 3]'
    replay_is extra-columns.swf '[.jobs, .runs[0].node_hours] == [2, 4]'
    run -2 sharp_cmd replay "${F[@]}" short-year.csv
    assert_contains "$output" 'is ambiguous'
}

@test "a limit on a name that no tenant can have fails the check and the start, but may be in the state" {
    local line
    daemon_prepare
    cp am.cfg good.cfg
    for line in 'tenant_max_jobs.physics,ml 1' 'tenant_max_jobs."physics" 1' 'tenant_entitled.phys* 0'; do
        cat good.cfg - <<<"$line" >am.cfg
        run -2 sharp_am -O am.cfg --check
        assert_contains "$output" "${line% *} limits nobody"
    done
    run -2 timeout 20 sharp_am -O am.cfg
    assert_contains "$output" 'tenant_entitled.phys* limits nobody'
    cp good.cfg am.cfg
    daemon_start
    sharp_cmd tenants 'phys*' --max-jobs 1
    daemon_stop
    daemon_start
}

@test "a key that is given twice is warned of, also under two spellings" {
    daemon_prepare
    printf '%s\n' 'tenant_max_jobs.0x5a 1' 'TENANT_MAX_JOBS.0x805A 2' >>am.cfg
    run -0 sharp_am -O am.cfg --check
    assert_contains "$output" 'am.cfg:7: tenant_max_jobs.0x5a is also on line 6'
}

@test "a limit that was changed under two spellings of a PKey keeps its last value after a restart" {
    daemon_prepare
    daemon_start --tenant_source pkey
    sharp_cmd tenants 0x805a --max-jobs 5
    sharp_cmd tenants 0x005A --max-jobs 2
    daemon_stop
    daemon_start --tenant_source pkey
    sharp_cmd tenants --json | json_is '[.tenants[] | [.tenant, .max_jobs]] == [["0x5a", 2]]'
}

@test "ALL_VCAS in partitions.conf stops nothing" {
    daemon_prepare
    echo 'Default=0x7fff : ALL=full, ALL_VCAS=full;' >partitions.conf
    daemon_start --tenant_source pkey --partitions_file partitions.conf
}
