#!/usr/bin/env bats
# /metrics, and what the status page is made of. tests/long/browser adds promtool and Chromium.
# sanitizers: yes
# shellcheck disable=SC2016,SC2154,SC2034
load ../helpers/monitoring

setup() { am_prepare; }
teardown() { am_down; }

has_sample() { grep -qxF "sharp_am_$1" <<<"$body" || fail "no sharp_am_$1 in:" "$body"; }
header_of() { curl -sS --noproxy '*' -o /dev/null -D - -H "Authorization: Bearer $READER" "http://127.0.0.1:$PORT$1"; }

@test "the page's files need no token, and every datum does" {
    rest_up
    for file in style.css common.js map.js status.js; do
        AUTH='' expect 200 GET "/$file"
        assert_equal "$body" "$(<"$SOURCE_DIR/pages/$file")"
    done
    AUTH='' expect 200 GET /
    assert_equal "$body" "$(<"$SOURCE_DIR/pages/status.html")"
    assert_contains "$(header_of /)" "Content-Security-Policy: default-src 'none'; script-src 'self';"
    assert_contains "$(header_of /metrics)" 'Content-Type: text/plain; version=0.0.4'
    for path in /metrics /api/v1/{switches,telemetry,usage} /report.js; do AUTH='' expect 401 GET "$path"; done
    AUTH='' expect 401 POST /
}

@test "no page ever turns a text into markup" {
    run -1 grep -E 'innerHTML|outerHTML|insertAdjacentHTML|document\.write|eval\(' "$SOURCE_DIR"/pages/*.js
}

@test "/metrics has the telemetry's numbers, and names stay within their labels" {
    rest_up --tenant_max_jobs.a 1
    verdict 1 'n[1-2]' '' A
    verdict 2 'n[3-4]' '' a
    verdict_for "$HOSTILE" 3 'n[3-4]' llt,rails=1
    expect 400 POST /ufmRest/app/sharp/resources '{"app_id":"r","hosts_names":"nowhere"}'
    AUTH="Bearer $READER" expect 200 GET /metrics
    has_sample 'active_jobs 2'
    has_sample 'active_sat_jobs 1'
    has_sample 'active_jobs_by_hcas{up_to="4"} 1'
    has_sample 'saving 1'
    has_sample 'denied_reservations_total 1'
    has_sample 'refusals_total{reason="tenant_limit",mode="enforced"} 1'
    has_sample 'time_to_grant_seconds_bucket{le="600"} 2'
    has_sample 'tenant_trees{tenant="a"} 2'
    has_sample 'tenant_refusals_total{tenant="a",mode="enforced"} 1'
    assert_equal "$(grep ^sharp_am_tenant_max <<<"$body")" 'sharp_am_tenant_max_jobs{tenant="a"} 1'
    assert_contains "$body" 'sharp_am_tenant_jobs{tenant="=1+1\",\\n\\\"} 9\n'
    assert_no_match -aEv '^(# (HELP|TYPE) |sharp_am_[a-z_]+(\{.*\})? [0-9.]+$)' <<<"$body"
}

@test "the installed alert rules and the manual name only metrics that exist" {
    rest_up
    expect 200 GET /metrics
    local rules known
    rules=$(dirname "$(command -v sharp_cmd)")/../share/slurm-sharp/alerts.yml
    known=$(sed -n 's/^# TYPE \([a-z_]*\) .*/\1/p' <<<"$body")
    grep -q sharp_am_saving "$rules"
    named=$(grep -oh 'sharp_am_[a-z_]\+' "$rules" "$SOURCE_DIR/docs/monitoring.md")
    assert_no_match -vxF "$known" <<<"$named"
}

@test "each switch has its level and rail, and is as full as its scarcest resource" {
    uses() { expect 200 GET /api/v1/switches && field '[.switches[] | select(.trees > 0) | [.level, .rail, .use]] | sort'; }
    use_small_leaves
    rest_up
    expect 200 GET /api/v1/switches
    assert_equal "$(field '[.rails, ([.switches[] | [.level, .rail, .use]] | unique)]')" \
        '[["mlx5_0","mlx5_1"],[[0,0,0],[0,1,0],[1,null,0]]]'
    verdict 1 'n[1-2]' llt,hcas=mlx5_1
    assert_equal "$(uses)" '[[0,1,20]]'
    verdict 2 'n[3-6]' sat,hcas=mlx5_0
    assert_equal "$(uses)" '[[0,0,50],[0,0,50],[0,1,20],[1,null,25]]'
    am_down
    rest_up --switch_capacities 0xd2f2:63:1
    assert_equal "$(uses)" '[[0,0,100],[0,0,100],[0,1,20],[1,null,100]]'
}
