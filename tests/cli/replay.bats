#!/usr/bin/env bats
# sharp_cmd replay, on two leaves of four hosts that one spine joins.
load ../helpers/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --leaves 2 --spines 1 >fabric
    cat >trace.csv <<'END'
job,submit_s,start_s,duration_s,nodes,tenant
2,0,100,3600,2,a
1,0,0,3600,2,a
3,0,200,7200,4,b
4,0,3600,3600,2,a
END
    cat >sacct.txt <<'END'
JobID|User|Account|Start|End|NodeList
1|ann|a|2024-03-01T10:00:00|2024-03-01T11:00:00|n[1,5]
1.batch||a|2024-03-01T10:00:00|2024-03-01T11:00:00|n1
1.0||a|2024-03-01T10:00:00|2024-03-01T11:00:00|n[1,5]
2|bob||2024-03-01T10:30:00|2024-03-01T12:30:00|n[2,6]
3_1|ann|a|2024-03-01T11:00:00|Unknown|n[3,7]
4|ann|a|2024-03-01T11:00:00|2024-03-01T12:00:00|n8
5|ann|a|None|2024-03-01T12:00:00|None assigned
6|ann|a|Unknown|Unknown|None assigned
7+0|ann|a|2024-03-01T11:00:00|2024-03-01T12:00:00|gone[1-2]
END
}

replay() { sharp_cmd replay --topology fabric "$@"; }
pick() { jq -r "$1" <<<"$output" | paste -sd ' '; }

@test "jobs and node-hours are added up, by reason and by tenant" {
    run replay trace.csv --json --nodes packed --set tenant_max_jobs=1
    assert_status 0
    assert_equal "$(pick '.runs[] | .jobs, .node_hours, .granted[]')" "4 14 3 12 0.75 0.8571"
    assert_equal "$(pick '.runs[].denied[] | .reason, .jobs, .node_hours')" "tenant_limit 1 2"
    assert_equal "$(pick '.runs[].tenants[] | .tenant, .jobs, .granted.jobs')" "a 3 2 b 1 1"
}

@test "a tenant that is switched off gets nothing" {
    run replay trace.csv --json --nodes packed --set tenant_entitled=0 --set tenant_entitled.b=1
    assert_equal "$(pick '.runs[].denied[] | .reason, .jobs')" "not_entitled 3"
}

@test "settings, requests and node choices are compared side by side" {
    run replay trace.csv --json --sharp sat --sharp llt \
        --compare 'tenant_max_jobs=1 per_prio_default_quota=100'
    assert_equal "$(pick '.runs[] | "\(.settings[:6])/\(.sharp)/\(.nodes)"')" "\
/sat/packed /sat/scattered /llt/packed /llt/scattered \
tenant/sat/packed tenant/sat/scattered tenant/llt/packed tenant/llt/scattered"
    assert_equal "$(pick '.runs[0, 2, 4] | .granted.jobs, .streaming.jobs')" "4 4 4 0 3 3"
}

@test "a comparison starts from the settings as given" {
    run replay trace.csv --json --nodes packed --set tenant_max_jobs.a=1 --compare tree_height_slack=1
    assert_equal "$(pick '.runs[].granted.jobs')" "3 3"
}

@test "scattered jobs run out of cables where packed ones do not" {
    { echo job,submit_s,duration_s,nodes && seq 0 199 | awk '{print $1 "," int($1 / 4) ",1,2"}'; } >busy
    run replay busy --json --sharp sat
    assert_equal "$(pick '.runs[] | .granted.jobs == 200, .denied[].reason')" "true false no_links"
    first=$output
    run replay busy --json --sharp sat
    assert_equal "$output" "$first"
    run replay busy --json --sharp sat --seed 2
    [[ $output != "$first" ]]
}

@test "a job waits for nodes, and one that can never have them is counted apart" {
    run replay trace.csv --json --nodes packed --hosts 'n[1-3]'
    assert_equal "$(pick '.runs[] | .jobs, .delayed, .too_large')" "3 2 1"
}

@test "sacct's jobs run on their own nodes, without their steps" {
    run replay sacct.txt --json --sharp sat
    assert_status 0
    assert_equal "$(pick '.jobs, .one_node, .never_started, .runs[].nodes')" \
        "4 1 2 recorded packed scattered"
    assert_equal "$(pick '.runs[0].denied[] | .reason, .node_hours')" "unknown_host 2 no_links 4"
    assert_equal "$(pick '.runs[0].tenants[] | .tenant, .granted.jobs')" "a 2 bob 0"
}

@test "sacct's elapsed times serve where there is no end" {
    printf '%s\n' 'JobID|Start|Elapsed|NodeList|' '1|2024-03-01T10:00:00|1-02:30:00|n[1-2]|' \
        '2|2024-03-01T10:00:00|30:00|n[3-4]|' >elapsed
    run replay elapsed --json --nodes recorded
    assert_equal "$(pick '.runs[].node_hours')" 54
}

@test "a trace is read as a spreadsheet saves it" {
    expected=$(replay trace.csv --json)
    sed 's/,/;/g; s/$/\r/; 1s/^/\xef\xbb\xbf/' trace.csv >semicolons
    sed 's/[^,]*/"&"/g' trace.csv >quoted
    tr ',' '\t' <trace.csv >tabbed
    { echo 'Jobs, March,,,,' && sed '1s/.*/\U&/; s/3600/3600.0/' trace.csv && echo ,,,,,; } >titled
    { sed 's|^3,|#N/A,|' trace.csv && echo '# the end, at last'; } >hashes
    for file in semicolons quoted tabbed titled hashes; do
        run replay "$file" --json
        assert_equal "$output" "$expected"
    done
}

@test "a damaged trace is refused, naming the line" {
    while IFS='|' read -r row message; do
        { cat trace.csv && echo "$row"; } >damaged
        run replay damaged
        assert_status 2
        assert_contains "$output" "damaged:6: $message"
    done <<'END'
5,0,0,10|4 fields, where the header has 6
5,0,0,-10,2,a|"-10" is no duration
5,0,0,1.000,2,a|"1.000" is no duration
5,0,01/02/2024,10,2,a|the date in "01/02/2024" is ambiguous
5,0,2024-02-31T00:00:00,10,2,a|"2024-02-31T00:00:00" is no time
5,0,0,10,0,a|"0" is no number of nodes
5,0,0,10,2,"a|a quotation mark is out of place
END
}

@test "sacct's default columns are refused with the command to run" {
    printf '%s\n' 'JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode' '1|x|p|a|4|FAILED|1:0' >short
    run replay short
    assert_status 2
    assert_contains "$output" "run sacct -a -X -P -o JobID,Account,Start,End,NodeList"
}

@test "bad options are named" {
    while IFS='|' read -r option value message; do
        run replay trace.csv "$option" "$value"
        assert_status 2
        assert_contains "$output" "$message"
    done <<'END'
--nodes|recorded|trace.csv records no node lists
--nodes|tight|must be recorded, packed, scattered or steered
--sharp|required|takes neither required nor off
--compare|tenant_max_job=1|did you mean tenant_max_jobs
--hosts|n[8-9]|n9 is not in the fabric
END
}

@test "people get tables, and a progress bar only on a terminal" {
    run -0 --separate-stderr replay trace.csv --nodes packed --set tenant_max_jobs=1
    # shellcheck disable=SC2154  # bats sets $stderr
    assert_equal "$stderr" ""
    assert_contains "$(tr -s ' ' <<<"$output")" "1 tenant_max_jobs=1 sat packed 4 75.0% 75.0% 75.0% 14 85.7% 85.7% 85.7%"
    assert_contains "$(tr -s ' ' <<<"$output")" "1 tenant_limit 1 25.0% 2 14.3%"
    command -v script >/dev/null || skip "script, which gives a command a terminal, is not installed"
    run script -qec 'sharp_cmd replay --topology fabric trace.csv >report' /dev/null </dev/null
    assert_contains "$output" "#] 100%"
    assert_never_prints "#" cat report
}

@test "every public trace replays on Selene" {
    need_data
    for entry in philly:289 alcf-thetagpu:3759 alcf-theta:12025; do
        run sharp_cmd replay "$DATA/traces/${entry%:*}.csv" --json --nodes packed --sharp rails=1 \
            --topology "$DATA/fabrics/selene-compute.ibnetdiscover"
        assert_status 0
        assert_equal "$(pick '.runs[] | .too_large + .granted.jobs + ([.denied[].jobs] | add // 0)')" \
            "${entry#*:}"
    done
}

@test "steering gets trees that packing misses, wait gets them all, and the report says of what" {
    sharp_cmd generate fat-tree --hosts 8 --hosts-per-leaf 4 --spines 1 --switch=quantum >quantum
    printf '%s\n' job,submit_s,duration_s,nodes 1,0,100,2 2,1,100,2 3,2,100,2 4,3,3600,1 5,4,3600,9 >jobs.csv
    run -0 sharp_cmd replay jobs.csv --topology quantum --nodes packed --nodes steered --sharp any --sharp wait,sat --json
    assert_equal "$(jq -c '[.runs[] | [.streaming_on_all_rails.jobs, .delayed]]' <<<"$output")" '[[2,0],[2,0],[3,1],[3,1]]'
    json_is '.runs[0] | .fell_back[0].reason == "switch_full" and .hosts == 8 and .node_hours_left_out == 10' <<<"$output"
    sed -i '/^3,/d' jobs.csv
    run -0 sharp_cmd replay jobs.csv --topology quantum --nodes packed --nodes steered --set tenant_max_jobs=9
    [[ $output == *'tenant_max_jobs=9  sat    packed   2     50.0%'*'steered  2     100.0%'* ]] || fail "$output"
}

@test "a trace can be scaled to the machine, and only a share of its jobs ask" {
    sharp_cmd generate fat-tree --hosts 16 >sixteen
    { echo job,submit_s,duration_s,nodes && seq 1000 | awk '{ print $1 "," 1000 * $1 ",60,2" }'; } >jobs.csv
    sharp_cmd replay jobs.csv --topology sixteen --nodes packed --scale 200 --load 50 --asking 30 --json |
        json_is '.runs[0] | (.load - 0.5 | fabs) < 0.01 and (.jobs - 300 | fabs) < 50 and (.node_hours / .jobs * 15 - 1 | fabs) < 0.01'
}

# waits TRACE [OPTION]...: prints how many jobs were delayed, and the sum of their waits.
waits() { replay "$@" --json | jq -r '.runs[] | "\(.delayed) \(.mean_wait_s * .jobs | round)"'; }

@test "backfill starts a later job only if that delays no job ahead" {
    printf '%s\n' job,submit_s,duration_s,nodes 1,0,100,6 2,1,100,8 short,2,50,2 long,60,500,2 >jobs.csv
    assert_equal "$(waits jobs.csv --nodes packed --sharp llt)" "2 $((99 + 140))"
}

@test "backfill goes by time limits, and plans again when a job ends early" {
    printf '%s\n' job,submit_s,duration_s,nodes,Timelimit 1,0,100,6,Partition_Limit 2,1,100,8,UNLIMITED 3,2,50,2,10:00 >clock
    printf '%s\n' job,submit_s,duration_s,nodes,TimelimitRaw 1,0,100,6, 2,1,100,8,60 3,2,50,2,10 >minutes
    printf '%s -1 -1 -1 -1 -1 -1 -1 -1 -1\n' '1 0 0 100 6 -1 -1 6 -1' '2 1 0 100 8 -1 -1 8 900' '3 2 0 50 2 -1 -1 2 600' >swf
    for file in clock minutes swf; do
        assert_equal "$(waits "$file" --nodes packed --sharp llt)" "2 $((99 + 198))"
    done
    echo 4,3,50,2,soon >>clock
    run -2 replay clock
    assert_contains "$output" 'clock:5: "soon" is no time limit'
}

@test "a steered job that waits is promised its trees, though nodes are to spare" {
    sharp_cmd generate fat-tree --leaves 2 --spines 1 --switch=quantum >fabric
    printf '%s\n' job,submit_s,duration_s,nodes 1,0,100,2 wide,1,100,5 short,2,50,2 long,60,500,2 >jobs.csv
    assert_equal "$(waits jobs.csv --nodes steered --sharp wait,sat)" "2 $((99 + 140))"
}

@test "a steered job that waits at its tenant's limit keeps nothing from others" {
    printf '%s\n' job,submit_s,duration_s,nodes,tenant 1,0,100,2,a 2,1,100,8,a 3,2,500,2,b >jobs.csv
    assert_equal "$(waits jobs.csv --nodes steered --sharp wait,llt --set tenant_max_jobs=1)" "1 501"
}

@test "a wait for trees is counted apart from a wait for nodes" {
    split() { replay jobs.csv "$@" --json | jq -r '.runs[] | "\(.waited_for_nodes) \(.waited_for_trees) \(.mean_tree_wait_s * .jobs | round)"'; }
    sharp_cmd generate fat-tree --leaves 1 --spines 1 --hosts-per-leaf 8 --switch=quantum >fabric
    # The leaf streams for one job. Job 3 has nodes from 100 s on, and its tree at 200 s.
    printf '%s\n' job,submit_s,duration_s,nodes 1,0,100,8 2,1,100,2 3,2,100,2 >jobs.csv
    for nodes in packed steered; do
        assert_equal "$(split --nodes $nodes --sharp wait,sat)" "2 1 100"
        assert_equal "$(split --nodes $nodes --sharp sat)" "2 0 0"
    done
    printf '%s\n' job,submit_s,duration_s,nodes 1,0,36000,2 2,0,100,2 >jobs.csv
    for nodes in packed steered; do
        assert_equal "$(split --nodes $nodes --sharp wait,llt --set tenant_max_jobs=1)" "0 1 36000"
    done
    run -0 replay jobs.csv --nodes packed --sharp wait,sat
    assert_contains "$(tr -s ' ' <<<"$output")" '1 1 0 1 5.0 h 5.0 h'
}

@test "a delayed job that prefers trees is steered when it starts" {
    sharp_cmd generate fat-tree --leaves 2 --spines 1 --switch=quantum >fabric
    printf '%s\n' job,submit_s,duration_s,nodes 1,0,100,6 2,1,100,8 3,2,500,2 4,3,500,2 5,4,10,2 >jobs.csv
    replay jobs.csv --nodes packed --nodes steered --sharp sat --json |
        json_is '[.runs[].streaming.node_hours * 3600 | round] | . == [2400, 3400]'
}

@test "the load is reached although the longest job outlasts the arrivals" {
    sharp_cmd generate fat-tree --hosts 64 >fabric
    { echo job,submit_s,duration_s,nodes && echo 0,0,10000,2 && seq 100 | sed 's/.*/&,&,100,2/'; } >jobs.csv
    replay jobs.csv --nodes packed --sharp llt --load 80 --json |
        json_is '.runs[0] | (.load - 0.8 | fabs) < 0.01 and .jobs == 101'
}
