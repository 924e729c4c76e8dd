#!/usr/bin/env bats
# sharp_cmd drain and resume.
# sanitizers: yes
# shellcheck disable=SC2016
load ../helpers/daemon

# Two rails. Each has four leaves of two hosts, and all leaves hang on two spines.
setup() {
    daemon_prepare
    sharp_cmd generate fat-tree --hosts 8 --rails 2 --hosts-per-leaf 2 --spines 2 >fabric.whole
    cp fabric.whole fabric
}
teardown() { daemon_stop; }

why() { sharp_cmd why "$1" --sharp "$2" --json || true; }
rails() { why "$@" | jq -r '.rails // .reason'; }
change_to() { without "$@" >fabric && sharp_cmd fabric --refresh >/dev/null; }
drain() { sharp_cmd drain "$1" --reason "${2-work}" >/dev/null; }
places() { sharp_cmd drain --json | jq -r '[.drains[].place] | join(" ")'; }
jobs_on() { sharp_cmd drain --json | jq -r --arg at "$1" '[.drains[] | select(.place == $at).jobs[].job] | join(" ")'; }
trees_of() { sharp_cmd jobs --json | jq -c --arg job "$1" '.jobs[] | select(.job == $job).trees'; }
# grant JOB HOSTS WORDS [MEMBERS]
grant() { assert_equal "$(status_of reserve "$1" 1 "hosts: \"$2\", words: \"$3\", ${4-}")" granted; }

@test "a drained adapter is as a rail that is down, and refusals give the reason" {
    daemon_start
    grant 1 'n[1-2]' required
    run -0 sharp_cmd drain n1/mlx5_1 --reason 'ticket 7: $(reboot) %s'
    assert_equal "$(jobs_on n1/mlx5_1) $(trees_of 1 | jq length)" '1 2'
    release 1
    assert_prints_nothing jobs_on n1/mlx5_1
    assert_equal "$(rails 'n[1-2]' preferred) $(rails 'n[1-2]' required,rails=1) $(rails 'n[2-3]' required)" '1 1 2'
    assert_contains "$(sharp_cmd why 'n[1-2]' --sharp preferred)" 'left out: adapter n1/mlx5_1 is drained (ticket 7'
    ask "$(message reserve 2 1)" | json_is '.rails == 1 and (.drained_rail | test("n1/mlx5_1 is drained"))'
    release 2
    why 'n[2-3]' preferred,rails=1 | json_is '.status == "granted" and .drained_rail == null'
    for words in required wait preferred,hcas=mlx5_1 preferred,rails=2; do
        run -1 sharp_cmd why 'n[1-2]' --sharp "$words"
        assert_contains "$output" 'too_few_hcas: adapter n1/mlx5_1 is drained (ticket 7: $(reboot) %s)'
    done
    assert_contains "$(why 'n[1-2]' required,rails=3)" 'n1 has 2 rails, not 3'
    assert_equal "$(sharp_cmd suggest -N 3 --from 'n[1-4]' --sharp required)" 'n[2-4]'
    assert_contains "$(sharp_cmd status)" 'Drained: adapter n1/mlx5_1'
    assert_contains "$(sharp_cmd fabric)" 'Drained: adapter n1/mlx5_1'
    assert_equal "$(ask '{"v":1,"op":"telemetry"}' | jq .drained_places)" 1
    sharp_cmd resume N1/mlx5_1
    assert_equal "$(rails 'n[1-2]' required) $(places)" '2 '
    assert_equal "$(sharp_cmd history --json | jq -r '[.events[] | select(.job | not).event] | join(" ")')" 'resumed drained'
    am_is .ledger_empty
}

@test "new trees go round a switch or cable, with dynamic and with static trees" {
    local dynamic words link guid
    for dynamic in TRUE FALSE; do
        daemon_start --dynamic_tree_allocation "$dynamic"
        for words in required,sat,rails=1 required,llt,rails=1; do
            link=$(why 'n[1,3]' "$words" | jq -c '.trees[0].links[0]')
            drain "$(jq -r '"\(.child):\(.child_port)"' <<<"$link")"
            why 'n[1,3]' "$words" | json_is ".trees[0].links | length == 2 and all(. != $link)"
            sharp_cmd resume "$(jq -r '"\(.parent):\(.parent_port)"' <<<"$link")"
            guid=$(jq -r .parent <<<"$link")
            drain "$guid"
            why 'n[1,3]' "$words" | json_is ".status == \"granted\" and .trees[0].root != \"$guid\""
            sharp_cmd resume "$guid"
        done
        run -0 sharp_cmd drain spine1 --reason firmware
        assert_contains "$output" "NVIDIA's manager"
        drain spine2 firmware
        assert_contains "$(why 'n[1,3]' preferred)" 'is drained (firmware)'
        assert_equal "$(rails 'n[1,3]' preferred) $(rails 'n[1-2]' required)" 'no_aggregation_node 2'
        sharp_cmd resume spine1 && sharp_cmd resume spine2
        daemon_stop
    done
}

@test "a running job keeps its trees across a restart, and a repair avoids drained places" {
    sharp_cmd generate fat-tree --hosts 12 --hosts-per-leaf 3 --spines 3 >fabric.whole
    cp fabric.whole fabric
    daemon_start
    grant 1 'n[1,4]' required
    local trees
    trees=$(trees_of 1)
    drain spine1 && drain spine2
    daemon_kill
    daemon_start
    assert_equal "$(trees_of 1) $(jobs_on spine1)" "$trees 1"
    change_to '[^"]*spine1[^"]*'
    assert_equal "$(trees_of 1 | jq length) $(jobs_on spine1)$(jobs_on spine2)" '1 '
}

@test "a drain outlasts its part's absence, and can be ended meanwhile" {
    daemon_start
    drain n1/mlx5_1 && drain n3/mlx5_1 && drain spine1
    change_to 'n[13] mlx5_1' '[^"]*spine1[^"]*'
    daemon_kill
    daemon_start
    assert_contains "$(sharp_cmd drain)" 'n1/mlx5_1 (absent)'
    drain n1/mlx5_1 'new reason'
    sharp_cmd resume n3/mlx5_1
    sharp_cmd resume spine1
    daemon_kill
    cp fabric.whole fabric
    daemon_start
    assert_equal "$(places) $(rails 'n[3-4]' required)" 'n1/mlx5_1 2'
    assert_contains "$(why 'n[1-2]' required)" 'drained (new reason)'
}

@test "a running job that is relearned is booked on a drained place" {
    daemon_start
    drain n1/mlx5_1
    grant 1 'n[1-2]' required 'relearned: true'
    assert_equal "$(jobs_on n1/mlx5_1)" 1
}

@test "bad input changes nothing, and says what is wrong" {
    daemon_start
    for place in spine9 n1 n1/mlx5_9 spine1:0 0x1; do
        run -2 sharp_cmd drain "$place" --reason work
        assert_contains "$output" "\"$place\": the fabric has no such switch, SWITCH:PORT or HOST/ADAPTER"
    done
    run -2 sharp_cmd drain spine1:60 --reason work
    assert_contains "$output" 'that port has no cable'
    run -2 sharp_cmd drain spine1
    for reason in '' $'two\nlines' "$(printf '%0201d' 0)"; do
        run -2 sharp_cmd drain spine1 --reason "$reason"
        assert_contains "$output" reason
    done
    run -2 sharp_cmd resume spine1
    assert_contains "$output" 'is not drained'
    assert_equal "$(sharp_cmd drain)" 'Nothing is drained.'
}
