#!/usr/bin/env bats
# sharp_cmd replay --repaired. SHARP_TEST_SEED and SHARP_TEST_ROUNDS vary and lengthen the first test.
# sanitizers: yes
# shellcheck disable=SC2016,SC2154
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --leaves 8 --spines 4 --hosts-per-leaf 6 --rails 2 >fabric
    awk 'BEGIN { print "job,submit_s,duration_s,nodes,tenant"
                 for (i = 1; i <= 60; i++) print i "," 60 * i "," 300 + i * 7919 % 900 "," 2 + i * 31 % 9 ",t" i % 3 }' >trace
}

replay() { sharp_cmd replay trace --topology fabric --sharp sat "$@"; }

# Prints --without for an uplink of each of two leaves, and for an adapter, at random.
damage() {
    awk -v seed="$1" '/^Switch/ { split($0, quoted, "\""); name = quoted[4] }
        /^Ca/ { split($0, quoted, "\""); name = ""
                if (sub(/ mlx5/, "/mlx5", quoted[4])) adapters[adapter_count++] = quoted[4] }
        name ~ /^leaf/ && /"spine/ { uplinks[count++] = name ":" substr($1, 2) + 0 }
        END { srand(seed); half = count / 2
              print "--without=" uplinks[int(rand() * half)] "\n--without=" uplinks[half + int(rand() * half)]
              print "--without=" adapters[int(rand() * adapter_count)] }' fabric
}

@test "a whole fabric that loses cables and is repaired replays as the whole one" {
    local seed=${SHARP_TEST_SEED-1} sums='map(del(.given, .unrepaired_run))' whole
    whole=$(replay --json | jq -c ".runs | $sums")
    for ((round = seed; round < seed + ${SHARP_TEST_ROUNDS-3}; round++)); do
        mapfile -t places < <(damage $round)
        echo "seed $round: ${places[*]}"
        replay --json --repaired "${places[@]}" >result
        json_is '.repairs | length == 3 and all(.modelled)' <result
        assert_equal "$(jq -c ".runs[2:] | $sums" result)" "$whole"
        [[ $(jq -c ".runs[:2] | $sums" result) != "$whole" ]]
    done
}

@test "the gain is each repaired run less its own unrepaired one, in text and JSON" {
    local options=(--repaired --without n1/mlx5_1 --hosts 'n[1-24]' --compare tenant_max_jobs=1)
    replay --json "${options[@]}" >result
    assert_equal "$(jq -c '[.worth[] | [.run, .unrepaired_run]]' result)" '[[3,1],[4,2],[7,5],[8,6]]'
    json_is '.repairs | length == 1' <result
    gain=$(jq '.runs[2].streaming_on_all_rails.jobs - .runs[0].streaming_on_all_rails.jobs' result)
    ((gain > 0))
    assert_equal "$(jq '.worth[0].streaming_on_all_rails.jobs' result)" "$gain"
    run -0 replay "${options[@]}"
    assert_contains "$(tr -s ' ' <<<"$output")" $'\n'"3 1 +$gain "
    assert_contains "$output" 'without n1/mlx5_1 repaired tenant_max_jobs=1'
    assert_contains "$output" $'Repairs that were modelled (1):\n  n1 lacks 1 of its 2 rails'
}

@test "it says when there is nothing to repair, and what it cannot model" {
    run -0 replay --repaired --nodes packed
    assert_contains "$output" 'shows nothing to repair'
    assert_lacks "$output" 'repaired'

    run -0 replay --repaired --nodes packed --without spine2
    assert_contains "$output" 'so there is no repaired run'
    assert_contains "$output" $'Repairs that were not modelled (1):\n  A whole spine seems to be missing'
}

@test "real fabrics that lose more cables are repaired to the same fabric" {
    need_data
    local name places sums='.runs[1] | del(.given)'
    head -n 1500 "$DATA/traces/alcf-thetagpu.csv" >trace
    for name in selene-compute ndr-dgx; do
        cp "$DATA/fabrics/$name.ibnetdiscover" fabric
        replay --nodes scattered --load 90 --repaired --json >first
        json_is '.repairs | map(select(.kind == "missing_cables")) | length > 10 and all(.modelled)' <first
        # Every 397th cable between switches.
        mapfile -t places < <(awk '/^(Switch|Ca)/ { guid = /^Switch/ ? substr($3, 4, 16) : "" }
            guid && /^\[.*"S-/ && ++seen % 397 == 1 { print "--without=0x" guid ":" substr($1, 2) + 0 }' fabric)
        ((${#places[@]} > 0))
        replay --nodes scattered --load 90 --repaired --json "${places[@]}" >second
        assert_equal "$(jq -c "$sums" second)" "$(jq -c "$sums" first)"
    done
    json_is '.worth[0].granted.jobs > 0' <first
}
