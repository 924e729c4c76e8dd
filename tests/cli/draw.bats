#!/usr/bin/env bats
# sharp_cmd draw. tests/long/browser has Chromium and Graphviz read its pictures.
# sanitizers: yes
# shellcheck disable=SC2016,SC2154
load ../helpers/monitoring

setup() {
    am_prepare
    use_small_leaves
}
teardown() { am_down; }

@test "a job's picture has the cables and hosts of its trees, and no others" {
    am_up
    verdict 1 'n[1-2]' '' a
    verdict 2 'n[3-7]' '' b
    local booked
    booked=$(sharp_cmd jobs --json | jq -c '[.jobs[1].trees[] |
        [.root, (.links | map([.child, .child_port, .parent_port]) | sort)]]')
    assert_equal "$(sharp_cmd draw 2 --json | jq -c '[.trees[].switches |
        [.[0].guid, (.[1:] | map([.guid, .port, .parent_port]) | sort)]]')" "$booked"
    assert_equal "$(sharp_cmd draw 2 --json | jq -c '.trees[1] | [.height, (.switches[].members[] | .hosts, .hca)]')" \
        '[1,"n[3-4]","mlx5_1:1","n[5-6]","mlx5_1:1","n7","mlx5_1:1"]'
    run -0 sharp_cmd draw 2
    assert_contains "$output" '<title>Job 2 of b</title>'
    assert_contains "$output" 'own manager lays out the real ones'
    assert_equal "$(grep -c 'class="cable"' <<<"$output") $(grep -c 'class="members"' <<<"$output")" '6 6'
    run -0 sharp_cmd draw 2 --format dot
    assert_equal "$(grep -c '^    t[01]s0 -> t[01]s[123] \[label' <<<"$output")" 6
}

@test "with --hosts it needs no daemon, and says why there would be no trees" {
    run -0 sharp_cmd draw --topology fabric --hosts 'n[1-4]' --sharp llt,rails=1,groups=2
    assert_contains "$output" 'Rail 0, group 1: low-latency tree'
    assert_equal "$(grep -c 'class="switch root"' <<<"$output")" 2
    run -1 sharp_cmd draw --topology fabric --hosts n1,nowhere
    assert_contains "$output" 'unknown_host: '
}

@test "bad usage and unknown jobs are named" {
    refused() { run "-$1" sharp_cmd draw "${@:3}"; assert_contains "$output" "$2"; }
    am_up
    refused 2 'needs a JOB or --hosts'
    refused 2 'must be svg or dot' 1 --format png
    refused 2 'name the fabric' --hosts 'n[1-2]'
    refused 2 'go with --hosts' 1 --topology fabric
    refused 2 '--sharp: ' --topology fabric --hosts 'n[1-2]' --sharp fast
    refused 1 'job 1 holds no trees' 1
    verdict 1 'n[1-2]'
    ask "$(job_request reserve 1 ',"uid":1,"user":"u","hosts":"n[3-4]"' | sed 's/"c"/"d"/')"
    refused 2 '2 clusters have a job 1' 1
    assert_contains "$(sharp_cmd draw 1 --cluster d)" 'n[3-4]'
}

@test "names stay text in SVG and DOT" {
    name_switches_badly
    am_up
    verdict_for "$HOSTILE" 1 'n[1-4]'
    run -0 sharp_cmd draw 1
    assert_contains "$output" '9??[2J&#60;/script&#62;&#60;/title&#62;&#60;img src=x onerror=alert(1)&#62;&#38;amp;?&#92;</title>'
    assert_contains "$output" '&#60;b&#62;'
    assert_equal "$(grep -o '<[a-z]\+' <<<"$output" | sort -u | paste -sd ' ')" '<g <path <rect <style <svg <text <title'
    run -0 sharp_cmd draw 1 --format dot
    assert_contains "$output" 'label="Job 1 of =1+1&#34;,\\N\\&#34;} 9??[2J'
    assert_contains "$output" '&#38;amp;?\\\nNumbers'
}
