#!/usr/bin/env bats
# sharp_cmd generate.
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() { [[ -z ${simulator:-} ]] || kill "$simulator"; }

report() { sharp_cmd generate "$@" | sharp_cmd fabric --topology /dev/stdin --json; }

@test "a fat tree is rail-optimised, with an uplink for each host" {
    run -0 report fat-tree --hosts 8 --rails 2 --hosts-per-leaf 2 --switch quantum2
    assert_contains "$output" '"adapters":16,"links":16,"hosts":8,'
    assert_contains "$output" '[8,2],"switches_by_kind":{"quantum2":10},"rails":2,"rail_optimised":true'
}

@test "each option reaches the fabric" {
    run -0 report fat-tree --leaves 6 --levels 3 --leaves-per-pod 2 --spines 3 --cores 4 \
        --parallel 2 --switch switch-ib2 --missing-cables 1 --missing-ans 2 --seed 7
    assert_contains "$output" '"switches":27,"aggregation_nodes":25,"adapters":24,"links":107,'
    assert_contains "$output" '[6,9,12],"switches_by_kind":{"switch-ib2":27}'
    assert_contains "$(report hypercube --dimensions 5 --rails 2 --shared-leaves)" \
        '"adapters":256,"links":80,"hosts":128,'
    assert_contains "$(report dragonfly+ --hosts 48)" '"shape":"dragonfly+"'
    assert_contains "$(report quasi-fat-tree --hosts 64)" '"switches_by_level":[16,8,16]'
    assert_contains "$(report superpod --hosts 128)" '"switches_by_level":[32,16]'
}

@test "the seed chooses the damage" {
    for seed in 1 2; do sharp_cmd generate fat-tree --missing-cables 8 --seed $seed >"seed$seed"; done
    sharp_cmd generate fat-tree --missing-cables 8 --seed 1 | cmp - seed1
    run -1 cmp seed1 seed2
}

@test "--json holds the same text" {
    run -0 sharp_cmd generate fat-tree --hosts 1 --json
    assert_contains "$output" '{"shape":"fat-tree","text":"#\n# Topology file'
    assert_contains "$output" '\"n1 mlx5_0\"'
}

@test "bad usage names the cause" {
    run -2 sharp_cmd generate torus
    assert_contains "$output" 'dragonfly+ or hypercube, not "torus"'
    run -2 sharp_cmd generate fat-tree --switch quantum9
    assert_contains "$output" 'quantum2 or quantum3, not "quantum9"'
    run -2 sharp_cmd generate fat-tree --hosts 0
    assert_contains "$output" "--hosts must be a number from 1"
    run -2 sharp_cmd generate hypercube --spines 2
    assert_contains "$output" "spines cannot be chosen for a hypercube"
}

@test "ibsim loads the text, and ibnetdiscover finds the same fabric there" {
    PATH=$PATH:/usr/sbin
    preload=$(find /usr/lib /usr/lib64 -maxdepth 3 -name libumad2sim.so -print -quit 2>/dev/null || true)
    if [[ -z $preload ]] || ! hash ibsim ibnetdiscover; then
        skip "needs ibsim, libumad2sim and ibnetdiscover"
    fi
    export IBSIM_SOCKNAME=sharp-generate-$$
    sharp_cmd generate superpod --hosts 40 --missing-cables 9 --missing-ans 1 >generated
    ibsim -s -n generated </dev/null >ibsim.log 2>&1 3>&- &
    simulator=$!
    wait_for 10 grep -q "@$IBSIM_SOCKNAME:out9" /proc/net/unix
    for form in "" -g -p; do
        timeout 20 env SIM_HOST=H-0200000100001000 LD_PRELOAD="$preload" ibnetdiscover $form >found
        assert_equal "$(sharp_cmd fabric --topology found --set default_switch_kind=quantum2 --json)" \
            "$(sharp_cmd fabric --topology generated --json)"
    done
}
