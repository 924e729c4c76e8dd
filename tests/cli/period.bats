#!/usr/bin/env bats
# sharp_cmd report against a real daemon, and foreign text in all that sharp_cmd prints.
# sanitizers: yes
# shellcheck disable=SC2016,SC2034,SC2154
load ../helpers/monitoring

setup() { daemon_prepare; }
teardown() { daemon_stop; }

# reserve JOB TENANT USER HOSTS [WORDS]: prints the status.
reserve() {
    ask "$(jq -cn --arg job "$1" --arg account "$2" --arg user "$3" --arg hosts "$4" --arg words "${5-sat}" \
        '{v: 1, op: "reserve", cluster: "c", stamp: 1, uid: 1000, $job, $account, $user, $hosts, $words}')" | jq -r .status
}
found() { ask "$(message used "$1" 1 "outcome: \"$2\", message: \"seen\"")" | json_is .ok; }
has_line() { assert_contains "$(tr -s ' ' <<<"$output")" $'\n'"$1"; }
column_sum() { sqlite3 :memory: '.import --csv report.csv r' "select round(total($1), 4) from r"; }

@test "text, JSON, CSV and the page tell the same of users, refusals, evidence and the trial" {
    daemon_start --tenant_max_jobs 2 --assume_aggregation_nodes quantum
    run -0 sharp_cmd report
    assert_contains "$output" $'No job was given SHARP.\nNo job was refused.'
    assert_contains "$output" 'No speed test is on record'

    assert_equal "$(reserve 1 ml ann 'n[1,3]') $(reserve 2 ML bob 'n[5-6]') $(reserve 3 bio cy 'n[7-8]')" 'granted granted granted'
    assert_equal "$(reserve 4 ml ann 'n[2,4]') $(reserve 5 ml ann 'n[2,4]') $(reserve 6 bio cy 'n[2,4]')" 'denied denied denied'
    found 1 used
    found 2 fell_back
    ask "$(message set_trial 1 0 'verdict: "pays", manager: "answered", best_speedup_percent: 163, best_size: 1024')" | json_is .ok
    for job in 1 2 3; do release $job; done

    sharp_cmd report --json >report.json
    json_is '.tenants | map([(.tenant | ascii_downcase), .grants, .refusals]) | sort == [["bio", 1, 1], ["ml", 2, 2]]' <report.json
    json_is '(.tenants | map(.tree_ms) | add) == .totals.tree_ms and (.users | map(-.tree_ms) | . == sort)' <report.json
    run -0 sharp_cmd report --html report.html
    assert_contains "$output" 'SHARP was given to 3 jobs.'
    assert_contains "$output" 'refused to 3 jobs, 50% of the requests. For 2 of them, the tenant or user was at a limit.'
    assert_contains "$output" 'Of the 2 jobs with evidence, 1 (50%) really sent data through SHARP. There is no evidence for 1 job.'
    assert_contains "$(sharp_cmd why --job 4)" 'would have helped job 4 under the limit: 1'
    assert_contains "$output" 'at best 1.63 times as fast'
    has_line '2 ann ml c tenant_limit -'
    has_line "1 $(jq -r '.switches[0].switch' report.json)"
    has_line "1 cy bio c switch_full 1 at $(jq -r '.switches[0].switch' report.json)"
    json_is '.switches[0].switch | test("leaf|spine")' <report.json
    assert_equal "$(sed -n '/id="data"/{n;p}' report.html | jq -c .summary)" "$(jq -c .summary report.json)"
    assert_no_match -E '<link|src=|@import|fetch\(' report.html

    sharp_cmd report --csv >report.csv
    assert_equal "$(column_sum grants) $(column_sum refusals) $(column_sum used) $(column_sum no_evidence)" '3.0 3.0 1.0 1.0'
    sharp_cmd report --user cy --json | json_is '.totals.grants == 1 and (.title | endswith("only user cy"))'
}

@test "a log whose collectives all went another way shows that the trees went unused" {
    local logs=$SOURCE_DIR/tests/fixtures/nccl
    evidence() { sharp_cmd report --json | jq -c '.totals | [.used, .unused, .no_evidence]'; }
    daemon_start
    assert_equal "$(reserve 1 ml ann 'n[1-2]')" granted
    run -0 sharp_cmd used --job 1 "$logs/granted-2.14.3.txt"
    assert_equal "$(evidence)" '[0,0,1]'
    run -1 sharp_cmd used --job 1 "$logs/not-chosen-2.30.7.txt"
    assert_equal "$(evidence)" '[0,1,0]'
    run -0 sharp_cmd used --job 1 "$logs/granted-2.27.3.txt"
    assert_equal "$(evidence)" '[1,0,0]'
}

@test "a period from before the records says so in every form, and bad options are named" {
    daemon_start
    note=$(sharp_cmd report --since 2001-01-01 --json | jq -er '.notes[0]')
    assert_contains "$(sharp_cmd report --since 2001-01-01 --html report.html)" "Note: $note"
    assert_contains "$(<report.html)" "$note"
    run -0 --separate-stderr sharp_cmd report --since 2001-01-01 --csv
    assert_contains "$stderr" "$note"
    assert_equal "${#lines[@]}" 1

    run -2 sharp_cmd report --since 2001-01-01 --until 2001-01-01
    assert_contains "$output" '--until must be later than --since'
    run -2 sharp_cmd report --since 2999-01-01
    assert_contains "$output" 'in the future'
    run -2 sharp_cmd report --until yesterday
    assert_contains "$output" '--until: "yesterday" is no time'
    run -2 sharp_cmd report --csv --json
    run -1 sharp_cmd report --html missing/report.html
    assert_contains "$output" 'No job was given SHARP.'
    assert_contains "$output" 'missing/report.html'
}

@test "controls and direction marks reach no terminal, CSV or page, and JSON stays exact" {
    # U+009B starts a terminal's command, U+202E and U+2067 reverse text, and U+2028 ends a line.
    local name=$'=a\xc2\x9b2J\xe2\x80\xaeb\xe2\x81\xa7\xe2\x80\xa8\x7f\e</script>' verb
    daemon_start
    assert_equal "$(reserve 1 "$name" "$name" 'n[1-2]') $(reserve 2 "$name" "$name" 'n[1-2]')" 'granted denied'
    for verb in 'report --html report.html' history 'history --tree-hours' jobs tenants 'why --job 2' status 'draw 1'; do
        # shellcheck disable=SC2086
        sharp_cmd $verb && sharp_cmd $verb --json
    done >>all
    for verb in report history 'history --tree-hours'; do
        # shellcheck disable=SC2086
        sharp_cmd $verb --csv | tee -a all >csv
        assert_contains "$(<csv)" "\"'=a?2"
    done
    LC_ALL=C assert_no_match -aP '[\x00-\x09\x0b-\x1f\x7f]|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]' all report.html
    assert_equal "$(grep -c '</script' report.html)" 2
    assert_equal "$(sharp_cmd report --json | jq -r '.users[0].user')" "$name"
}

@test "a table's columns line up under wide characters" {
    daemon_start
    assert_equal "$(reserve 1 物理学部 ann 'n[1-2]')" granted
    assert_contains "$(sharp_cmd report)" $'TENANT    CLUSTER  TREE'
    assert_contains "$(sharp_cmd report)" $'\n物理学部  c  '
}
