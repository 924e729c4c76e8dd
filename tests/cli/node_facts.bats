#!/usr/bin/env bats
# The daemon's fabric follows what the nodes report.
# sanitizers: yes
load ../helpers/daemon

# Four hosts with three adapters, and a leaf for each adapter.
setup() {
    daemon_prepare
    sharp_cmd generate fat-tree --hosts 4 --rails 3 >fabric.whole
    cp fabric.whole fabric
}
teardown() { daemon_stop; }

# send NODE HOST [FILTER]: the node has that host's ports, and a GPU beside each of the first two.
send() {
    ask "$(awk -v host="\"$2 " '/^Ca/ { mine = index($0, host) }
        mine && /^\[1\]\(/ { split($1, part, /[()]/); print part[2]; mine = 0 }' fabric.whole | sort |
        jq -Rnc --arg node "$1" '{v: 1, op: "report_node", cluster: "c", $node, facts: ({
            plugin: "0", started: 1,
            ports: [[inputs] | to_entries[] | {name: "mlx5_\(.key)", port: 1, guid: .value,
                link_layer: "InfiniBand", active: true, rate: 400}],
            gpus: [{ports: ["mlx5_0:1"]}, {ports: ["mlx5_1:1"]}]} | '"${3-.})}")"
}
report() { send "$@" | json_is .ok && wait_for 10 am_is .nodes.in_effect; }
rails() { { sharp_cmd why "$1" --sharp "$2" --json || true; } | jq -r '.rails // .reason'; }
hcas() { ask "$(message reserve "$1" 1 "hosts: \"$2\"")" | jq -r '.reason // .hcas'; }

@test "reports name factory adapters and choose the rails, also after a crash" {
    sed -i -E 's/"n[0-9] mlx5_[0-9]"/"MT4129 ConnectX7   Mellanox Technologies"/' fabric
    daemon_start
    assert_equal "$(rails 'gpu[1-2]' required)" unknown_host
    report gpu1 n1
    report gpu2 n2
    assert_equal "$(hcas 1 'gpu[1-2]')" mlx5_0:1,mlx5_1:1
    report cpu3 n3 '.gpus = []'
    report cpu4 n4 '.gpus = []'
    report login none '.gpus = []'
    daemon_kill
    daemon_start
    assert_equal "$(rails 'cpu[3-4]' required)" 3
    am_is '.nodes | .reports == 5 and .ports_down.count + .ports_not_in_fabric.count == 0'
    assert_contains "$(sharp_cmd topology)" 'gpu[1-2]'
    # The adapters move to another node.
    report cpu5 n4 '.gpus = []'
    assert_equal "$(rails 'cpu[3-4]' required) $(rails 'cpu[3,5]' required)" 'unknown_host 3'
}

@test "a port that is down on its node is lost to jobs, and status names it" {
    daemon_start
    report n1 n1
    report n2 n2
    assert_equal "$(hcas 1 'n[1-2]')" mlx5_0:1,mlx5_1:1
    report n2 n2 '.ports[1].active = false'
    assert_equal "$(hcas 1 'n[1-2]')" mlx5_0:1
    release 1
    run -1 sharp_cmd why 'n[1-2]' --sharp required
    assert_contains "$output" 'n2 has 1 of its usual 2 rails'
    assert_contains "$output" 'the node reports that mlx5_1 is down'
    assert_contains "$(sharp_cmd status)" "up in the fabric's source (1): n2 mlx5_1:1"
    am_said 'n2 reports that mlx5_1 is down'
    report n2 n2
    assert_equal "$(rails 'n[1-2]' required)" 2
    report n2 n2 '.ports[1].guid = "0x77"'
    assert_contains "$(sharp_cmd status)" "not in the fabric's source (1): n2 mlx5_1:1"
    assert_equal "$(rails 'n[1-2]' required)" too_few_hcas
}

@test "a card's second port with no cable is no rail, but one that had a cable is" {
    local shared='.gpus = [{ports: ["mlx5_0:1", "mlx5_1:1", "mlx5_2:1"]}] | .ports[2].active = false'
    without 'n[12] mlx5_2' >fabric
    daemon_start
    report n1 n1 "$shared"
    report n2 n2 "$shared"
    assert_equal "$(rails 'n[1-2]' required)" 2
    without 'n[12] mlx5_2' 'n2 mlx5_1' >fabric
    report n2 n2 "$shared | .ports[1].active = false"
    daemon_stop
    daemon_start
    assert_equal "$(rails 'n[1-2]' required)" too_few_hcas
    report n2 n2 "$shared | .ports[1].active = false | .started = 2"
    assert_equal "$(rails 'n[1-2]' required)" 1
}

@test "rail_adapters and the host map override the reports" {
    sed -n 's/^Ca.*"H-\([0-9a-f]*\)".*"n2 \(mlx5_.\)"/0x\1 mapped/p' fabric >map
    daemon_start --rail_adapters mlx5_2 --host_map_file map
    report n1 n1
    report n2 n2
    assert_equal "$(hcas 1 n1,mapped)" mlx5_2:1
}

@test "a leaf that never aggregated has no rails, and one that stops has rails that are down" {
    lose_node() {
        awk -v leaf="\"$1\"" -v RS= -v ORS='\n\n' '/\nCa[^\n]*Aggregation Node/ && index($0, leaf) { next }
            $0 ~ "\nSwitch[^\n]*" leaf { sub(/\n[^\n]*Aggregation Node[^\n]*/, "") } 1' fabric >next
        mv next fabric
    }
    lose_node leaf3
    daemon_start
    assert_equal "$(rails 'n[1-4]' required)" 2
    report n1 n1 '.gpus[1].ports += ["mlx5_2:1"]'
    assert_equal "$(rails 'n[1-4]' required)" 2
    lose_node leaf2
    sharp_cmd fabric --refresh >/dev/null
    assert_equal "$(rails 'n[3-4]' required) $(rails 'n[1-4]' preferred)" 'too_few_hcas 1'
    assert_contains "$(sharp_cmd why 'n[3-4]' --sharp required)" 'the leaf of its mlx5_1 has no aggregation node'
    # Only the report can tell a new daemon that the leaf should aggregate.
    daemon_stop
    daemon_start
    report n2 n2
    assert_equal "$(rails 'n[1-2]' required)" too_few_hcas
}

@test "bad facts are refused with their cause, and a repeated report is not written" {
    daemon_start
    assert_contains "$(send n1 n1 '.ports[1].guid = "x"')" 'ports[1]: \"guid\" must be'
    assert_contains "$(send n1 n1 '.ports[1].name = "a,b"')" "must be a device's name"
    assert_contains "$(send n1 n1 '.ports[1].name = "mlx5_0"')" 'mlx5_0:1 is listed twice'
    assert_contains "$(send n1 n1 '.gpus[0].ports = ["ib9:1"]')" "ib9:1 is none of the node's ports"
    assert_contains "$(send n1 n1 '7')" 'must be an object'
    am_is '.nodes.reports == 0'
    report n1 n1
    before=$(cksum state/of/am/state.db*)
    send n1 n1 | json_is .ok
    am_is .nodes.in_effect
    assert_equal "$(cksum state/of/am/state.db*)" "$before"
}

@test "an adapter whose cable is out can be drained by its node's name for it" {
    without 'n2 mlx5_1' >fabric
    daemon_start
    report n2 n2 '.ports[1].active = false'
    sharp_cmd drain n2/mlx5_1 --reason flaps
    sharp_cmd drain n2/mlx5_1:1 --reason 'new cable'
    sharp_cmd drain --json | json_is '.drains | length == 1 and .[0].present == false'
    cp fabric.whole fabric
    sharp_cmd fabric --refresh >/dev/null
    report n1 n1
    report n2 n2
    assert_contains "$(sharp_cmd why 'n[1-2]' --sharp required)" 'n2/mlx5_1 is drained (new cable)'
}

@test "a drain follows its adapter to a new name, and the old name does not end it" {
    daemon_start
    sharp_cmd drain n1/mlx5_1 --reason flaps
    report n2 n1
    report n1 n2
    assert_contains "$(sharp_cmd status)" 'Drained: adapter n2/mlx5_1'
    assert_contains "$(sharp_cmd why 'n[1-2]' --sharp required)" 'n2/mlx5_1 is drained (flaps)'
    run -2 sharp_cmd resume n1/mlx5_1
    assert_equal "$(sharp_cmd resume n2/mlx5_1)" 'Resumed adapter n2/mlx5_1.'
}
