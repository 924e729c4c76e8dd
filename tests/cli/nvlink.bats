#!/usr/bin/env bats
# The daemon books the groups that NCCL opens across NVLink domains.
# sanitizers: yes
# shellcheck disable=SC2034
load ../helpers/daemon

setup() { daemon_prepare; }
teardown() { daemon_stop; }

# racks LETTERS: a host with four rails and four GPUs for each letter, which is its domain, or - for none.
racks() {
    local request
    sharp_cmd generate fat-tree --hosts "${#1}" --rails 4 >fabric
    daemon_start
    while read -r request; do
        assert_contains "$(ask "$request")" '"ok":true'
    done < <(awk '/^Ca/ { split($0, quoted, "\""); name = quoted[4] }
        name ~ /^n[0-9]/ && /^\[1\]\(/ { split($1, part, /[()]/); print name, part[2]; name = "" }' fabric |
        jq -Rnc --arg domains "$1" '[inputs | split(" ")] | group_by(.[0])[] | .[0][0] as $node
            | ($node[1:] | tonumber) as $n | $domains[$n - 1:$n] as $domain
            | {v: 1, op: "report_node", cluster: "c", $node, facts: ({plugin: "0", started: 1,
                ports: map({name: .[1], port: 1, guid: .[2], link_layer: "InfiniBand", active: true, rate: 400}),
                gpus: map({ports: [.[1] + ":1"]})} + if $domain == "-" then {} else {nvlink_domain: $domain} end)}')
    wait_for 10 am_is .nodes.in_effect
}

# The number of trees and the hosts of each group, or the reason.
booked() {
    { sharp_cmd why "$1" --sharp "$2" --json || true; } |
        jq -r '.reason // ([.trees | length] + (.group_hosts // []) | join(" "))'
}
on_host() { ask "$(message verdict 1 1 "host: \"$1\"")" | jq -r '[.status, .trees, .groups, .group, .hcas] | join(" ")'; }
lose() { ask "$(message drop_hosts 1 2 "hosts: \"$1\"")" | json_is '.dropped == 1'; }
on_host_is() { [[ $(on_host "$1") == "$2" ]]; }

@test "the trees are the groups that NCCL opens" {
    racks AAABBBCC-
    assert_equal "$(booked 'n[1-3]' required)" not_needed
    assert_equal "$(booked 'n[1-6]' sat)" '12 n[1,4] n[2,5] n[3,6]'
    assert_equal "$(booked 'n[1-8]' sat)" '8 n[1,4,7] n[2,5,8]'
    assert_equal "$(booked 'n[1-4]' sat)" '4 n[1,4]'
    assert_equal "$(booked n1,n4 sat)" 4
    assert_equal "$(booked 'n[1-2,9]' sat)" 4
    assert_equal "$(booked 'n[2-5]' rails=1)" '2 n[2,4] n[3,5]'
    assert_equal "$(booked 'n[1-4]' spare=1)" not_needed
    assert_equal "$(booked 'n[1-6]' groups=2)" not_needed
    assert_equal "$(booked 'n[1-6]' groups=3:cyclic)" '12 n[1,4] n[2,5] n[3,6]'
    assert_equal "$(booked 'n[1-8]' groups=2)" '12 n[1,4] n[5,7] n[6,8]'
    for words in llt any mnnvl=off; do
        assert_equal "$(booked 'n[1-3]' "$words")" 4
    done

    run -0 sharp_cmd topology --blocks
    assert_contains "$output" 'in no block: n9'
    assert_contains "$output" $'BlockName=nvl1 Nodes=n[1-3]\nBlockName=nvl2 Nodes=n[4-6]\nBlockName=nvl3 Nodes=n[7-8]\nBlockSizes=2'
    run -0 sharp_cmd topology --blocks --format yaml --hosts 'n[1-3]'
    assert_contains "$output" $'block_sizes:\n      - 3\n    blocks:\n      - block: nvl1\n        nodes: "n[1-3]"'
    run -2 sharp_cmd topology --blocks --topology fabric
    assert_contains "$output" 'has reported an NVLink domain'
}

@test "no more than 32 adapters of a domain lead a group" {
    racks AAAAAAAAABBBBBBBBB
    assert_contains "$(booked 'n[1-18]' sat)" '32 n[1,10] '
}

@test "a host in no tree is told the same, also after a crash, and takes a lost member's place" {
    racks AAAAB
    assert_equal "$(status_of reserve 1 1 'hosts: "n[1-5]", words: "required,hcas=mlx5_1+mlx5_2"')" granted
    daemon_kill
    daemon_start
    assert_equal "$(on_host n1)" 'granted 2 1 0 mlx5_1:1,mlx5_2:1'
    assert_equal "$(on_host n3)" 'granted 2 1 0 mlx5_1:1,mlx5_2:1'
    lose n2
    assert_equal "$(on_host n4)" 'granted 2 1 0 mlx5_1:1,mlx5_2:1'
    lose n1
    wait_for 10 on_host_is n4 'granted 2 1 0 mlx5_1:1,mlx5_2:1'
    assert_equal "$(booked n3,n5 hcas=mlx5_1)" hca_limit
    assert_contains "$(sharp_cmd history)" "changes NCCL's groups"
}
