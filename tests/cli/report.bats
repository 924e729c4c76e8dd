#!/usr/bin/env bats
# sharp_cmd replay --report. tests/long/browser looks at the page itself.
# shellcheck disable=SC2016,SC2154
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 8 --rails 2 >fabric
    printf '%s\n' job,start_s,duration_s,nodes,tenant 1,1000,480,2,a 2,1101,100,4,a \
        '3,1300,0,2,</script><!--<b>' 4,1000,10,9,a >trace
}

replay() { sharp_cmd replay trace --topology fabric --nodes packed "$@"; }
carried() { sed -n '/^<script id="data"/{n;p}' report.html | jq -c "$1"; }

@test "the page carries the sums that are printed, and each run over time" {
    replay --compare tenant_max_jobs=1 --report report.html --json >printed
    # The page has every digit, and its seed as a text.
    assert_equal "$(carried '.seed |= tonumber | (.. | numbers) |= (. * 10000 | round) / 10000')" "$(jq -c . printed)"
    assert_equal "$(carried '.runs[0].timeline | [.step_s, (.trees | length)]')" '[2,240]'
    assert_equal "$(carried '.runs[0].timeline.streaming_nodes | .[49:52] + .[99:102]')" '[2,4,6,6,4,2]'
    assert_equal "$(carried '.runs[0].timeline | (.trees | add) * .step_s')" $((2 * 480 + 2 * 100))
    assert_equal "$(carried '.runs[1].timeline | [(.denied_nodes | add) * .step_s, (.denied_jobs | index(1), add)]')" '[400,50,1]'
    assert_equal "$(replay --report report.html)" "$(replay)"
}

@test "it is one file, and names cannot leave its data" {
    replay --report report.html
    assert_equal "$(carried '.runs[0].tenants[0].tenant')" '"</script><!--<b>"'
    assert_equal "$(grep -c '</script' report.html)" 2
    run -1 grep -E '<!--|<link|src=|@import|fetch\(' report.html
}

@test "a trace in which no job runs still has a page" {
    sed -i '/^[123],/d' trace
    replay --report report.html
    assert_equal "$(carried '.runs[0] | [.too_large, .timeline.trees]')" '[1,[0]]'
}

@test "no input is written over, a failed replay keeps the old page, and a failed page the sums" {
    run -2 replay --report ./trace
    assert_contains "$output" 'which is an input'
    run -2 replay --report fabric
    echo old >report.html
    run -2 replay --report report.html --sharp fast
    assert_equal "$(<report.html)" old
    run -1 replay --report absent/report.html
    assert_contains "$output" 'cannot write absent/report.html: No such file'
    assert_contains "$output" 'NODE-HOURS'
}
