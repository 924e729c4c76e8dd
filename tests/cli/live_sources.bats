#!/usr/bin/env bats
# Where the fabric comes from, how old it is, what is slow in it, and the alerts about it.
# sanitizers: yes
# shellcheck disable=SC2016,SC2154,SC2153
load ../helpers/ufm

setup() { daemon_prepare && cp fabric fabric.whole; }
teardown() { all_of daemon_stop ufm_stop; }

NO_DISCOVERY=(--topology_file '(null)' --discovery_helper ./absent --fabric_update_interval 0)

refresh() { sharp_cmd fabric --refresh --json | jq -c "$1"; }
slow_links() { sharp_cmd fabric --json "$@" | jq -r '.repairs[] | select(.kind == "slow_link").message'; }

# Each end of each cable in the file `fabric`, as JSON.
cable_ends() {
    jq -Rn 'def guid: ("0" * 16 + .)[-16:];
        [foreach inputs as $line ({};
            ($line | capture("^(Switch|Ca).*\"(?<kind>.)-(?<node>\\w+)\".*# \"(?<text>.*)\"")) // .;
            . + ($line | capture("^\\[(?<port>\\d+)\\](\\((?<guid>\\w+)\\))?\\s*\".-(?<far>\\w+)\"\\[(?<far_port>\\d+)\\].* (?<width>\\d+x)(?<speed>\\w+)$")))
        | .guid = (.guid // .node | guid)] | INDEX("\(.node)_\(.port)") as $ends
        | map(.peer = $ends["\(.far)_\(.far_port)"])' fabric
}

tell_ufm() {
    cable_ends | jq 'def is_host: .text | test("Aggregation") | not;
        {ports: map(select(is_host) | {name: "\(.guid)_\(.port)", guid, systemID: .node,
            peer: "\(.peer.guid)_\(.peer.port)", logical_state: "Active", active_width: .width, active_speed: .speed}
            + if .kind == "S" then {description: "Switch IB Port", system_name: .text, node_description: "\(.text):\(.port)"}
              else {description: "Computer IB Port", node_description: .text} end),
         links: map(select(.node < .far) | {source_guid: .node, source_port: .port, source_port_node_description: .text,
            destination_guid: .far, destination_port: .far_port, destination_port_node_description: .peer.text})}' >lists
    ufm_edit ". + $(jq -c . lists)"
}

write_subnet_list() {
    cable_ends | jq -r 'def hex: tonumber | [(. / 16 | floor), . % 16] | map("0123456789ABCDEF"[.:. + 1]) | add;
        def side: "{ \(if .kind == "S" then "SW Ports:41" else "CA Ports:01" end) SystemGUID:\(.node) NodeGUID:\(.node)"
            + " PortGUID:\(.guid) VenID:0002C9 DevID:0000 Rev:00 {\(.text)} LID:0001 PN:\(.port | hex) }";
        .[] | "\(side) \(.peer | side) PHY=\(.width) LOG=ACT SPD=\({HDR: 50, SDR: 2.5}[.speed])"'
}

# One leaf, on which n1's link has fallen to one slow lane.
make_slow_fabric() {
    sharp_cmd generate fat-tree --hosts 4 --rails 1 |
        sed -E '/^\[1\].*200000100001001/s/4xHDR/1xSDR/' >fabric
    SLOW='A link of n1 runs at 1xSDR, and most like it at 4xHDR'
}

scrape() { curl -fsS --noproxy '*' -H "Authorization: Bearer reader-token-0123456789abcdef" "http://127.0.0.1:$PORT/metrics"; }

# The alerts that promtool fires once the daemon's metrics go from the file `before` to what they
# are now.
assert_alerts() {
    local name value
    scrape >after
    {
        echo "rule_files: [$SOURCE_DIR/am/report/alerts.yml]"
        printf 'tests:\n- interval: 1m\n  input_series:\n'
        grep -E '^sharp_am_(fabric_|lost_leaves|trees_lost)' before | while read -r name value; do
            echo "  - {series: $name, values: ${value}x4 $(sed -n "s/^$name //p" after)x20}"
        done
        printf '  promql_expr_test:\n  - expr: count by (alertname) (ALERTS{alertstate="firing"})\n'
        printf '    eval_time: 16m\n    exp_samples: [\n'
        for name; do echo "      {labels: '{alertname=\"$name\"}', value: 1},"; done
        echo '      ]'
    } >alerts.test.yml
    promtool test rules alerts.test.yml
}

@test "a lost leaf, a lost tree, an old file and a damaged one each fire an alert" {
    (umask 077 && echo 'read-only reader-token-0123456789abcdef' >tokens)
    daemon_start_on_port rest_port --rest_tokens_file tokens
    assert_granted 1 'n[1-2]'
    scrape >before
    assert_alerts
    without leaf1 >fabric
    refresh .switches
    assert_alerts SharpLeafLost SharpTreeLost
    sharp_cmd history --json | json_is '[.events[] | select(.lost).event] == ["tree_lost"]'
    cp fabric.whole fabric
    touch -d '3 days ago 1 hour ago' fabric
    refresh .switches
    assert_contains "$(sharp_cmd status)" 'The fabric is from topology_file, written 3 days ago.'
    touch -d '400 days ago 1 hour ago' fabric
    scrape >before
    refresh .switches
    am_is '.fabric_source | .source == "file" and (.age / 86400 | floor) == 400'
    assert_contains "$(sharp_cmd status)" 'the fabric is stale: it is 400 days old'
    assert_alerts SharpFabricStale
    head -c 5000 fabric.whole >fabric
    run -1 sharp_cmd fabric --refresh
    assert_alerts SharpFabricStale SharpFabricUnreadable
}

@test "without discovery the fabric comes from UFM, and outlasts its bad answers" {
    make_slow_fabric
    cp fabric fabric.whole
    ufm_prepare fabric
    tell_ufm
    ufm_start
    daemon_start "${NO_DISCOVERY[@]}" --ufm_url "$UFM_URL" --ufm_token_file token
    am_is '.fabric_source | .source == "ufm" and (.why | test("discovery failed: cannot run"))'
    local counts='[.switches, .aggregation_nodes, .hosts, .adapters, .links]' damage
    assert_equal "$(refresh "$counts")" "$(sharp_cmd fabric --topology fabric --json | jq -c "$counts")"
    assert_equal "$(slow_links)" "$SLOW"
    assert_granted 1 'n[1-2]'
    for damage in '.links = []' '.ports = []' '.ports = {}'; do
        ufm_edit "$damage"
        run -1 sharp_cmd fabric --refresh
        assert_contains "$output" UFM
    done
    sed -i s/1xSDR/4xHDR/ fabric
    tell_ufm
    assert_equal "$(refresh .repairs)" '[]'
    without 'n4 mlx5_0' >fabric
    tell_ufm
    assert_equal "$(refresh .adapters)" 3
}

@test "OpenSM's file is used only beside the master, and is not stale for being old" {
    unshare -rm true || skip 'needs user namespaces'
    local port=class/infiniband/mlx5_0/ports/1
    make_slow_fabric
    mkdir -p log "$port"
    write_subnet_list >log/opensm-subnet.lst
    touch -d '400 days ago' log/opensm-subnet.lst
    echo '4: ACTIVE' >"$port/state"
    echo 0xa651e84a >"$port/cap_mask"
    echo 0x1 >"$port/lid"
    echo 0x2 >"$port/sm_lid"
    AM=(unshare -rm sh -c 'mount --bind class /sys/class && mount --bind log /var/log && exec "$@"' - "${AM[@]}")
    run -1 timeout 10 "${AM[@]}" "${NO_DISCOVERY[@]}"
    assert_contains "$output" 'the master subnet manager does not run on this host'
    echo 0x1 >"$port/sm_lid"
    daemon_start "${NO_DISCOVERY[@]}"
    am_said "the fabric is read from OpenSM's /var/log/opensm-subnet.lst, since discovery failed"
    am_is '.fabric_source | .source == "opensm" and .age > 3e7 and .stale == null'
    assert_equal "$(slow_links)" "$SLOW"
    echo 0xa651e848 >"$port/cap_mask"
    refresh .switches
    am_is '.fabric_source.stale | test("has left this host")'
}

@test "a link that slows down joins the repairs, in every format" {
    sharp_cmd generate fat-tree --hosts 4 --rails 1 >fabric
    daemon_start
    sharp_cmd fabric --json | json_is '.repairs == []'
    make_slow_fabric
    refresh .switches
    assert_equal "$(slow_links)" "$SLOW"
    cable_ends | jq -r 'def side: "\(if .kind == "S" then "SW" else "CA" end) 1 \(.port) 0x\(.guid)";
        .[] | "\(side) \(.width) \(.speed) - \(.peer | side) ( \u0027\(.text)\u0027 - \u0027\(.peer.text)\u0027 )"' >ports
    assert_equal "$(slow_links --topology ports)" "$SLOW"
    cable_ends | jq -r '.[] | "0x\(.guid) \"\(.text)\" 1 \(.port)[  ] ==( \(.width | ascii_upcase) \({HDR: 53.125, SDR: 2.5}[.speed])"
        + " Gbps Active/ LinkUp)==> 0x\(.peer.guid) 1 \(.peer.port)[  ] \"\(.peer.text)\" ( )"' >links
    assert_equal "$(slow_links --topology links)" "$SLOW"
    sed -E '/"(spine1|leaf1)" lid/{/^\[5\]|^\[1\]\s"S-.*\[5\]/s/4xHDR/2xHDR/}; s/1xSDR/4xHDR/' fabric >narrow
    assert_equal "$(slow_links --topology narrow)" 'A link of leaf1 runs at 2xHDR, and most like it at 4xHDR'
}

@test "a refusal that rests on a guessed switch says so, until the site gives its limits" {
    sharp_cmd generate fat-tree --hosts 4 --rails 1 | sed 's/^devid=0xd2f2/devid=0xd2f6/' >fabric
    daemon_start
    assert_granted 1 'n[1-2]'
    assert_contains "$(reserve 2 'n[3-4]')" 'a switch of unknown kind (device 0xd2f6) is taken for a Quantum'
    daemon_stop
    daemon_start --switch_capacities 0xd2f6:63:1
    run -0 reserve 3 'n[3-4]'
    assert_contains "$output" '(limit 1)'
    assert_equal "$(grep -c guess <<<"$output")" 0
}
