#!/usr/bin/env bats
# The history and the accounting of tree-hours, in a running daemon.
# shellcheck disable=SC2016,SC2154
load ../helpers/monitoring

setup() { am_prepare; }
teardown() { am_down; }

used() { sharp_cmd history --tree-hours --json | jq -c ".usage[] | select(.tenant == \"$1\") | $2"; }
has_used() { (($(used "$1" .tree_ms) >= $2)); }

@test "tree-hours count running jobs, and outlast the history and a crash" {
    am_up --history_size 2
    local before after final
    before=$(now_ms)
    assert_equal "$(verdict 1 'n[1-2]' '' a)" granted
    after=$(now_ms)
    wait_for 5 has_used a 200
    am_kill
    am_up --history_size 2
    local least=$((2 * ($(now_ms) - after - 1)))
    release 1
    final=$(used a .tree_ms)
    ((final >= least && final <= 2 * ($(now_ms) - before + 1)))
    for job in 2 3 4; do verdict "$job" 'n[1-2]' '' b; release "$job"; done
    am_kill
    am_up --history_size 2
    assert_equal "$(sharp_cmd history --json | jq -c '[.events[].job]')" '["4","4"]'
    assert_equal "$(used a '[.tree_ms, .grants, .jobs, .trees]')" "[$final,1,0,0]"
    assert_equal "$(used b .grants)" 3
}

@test "observed jobs are kept apart, and a tenant is one however it is spelt" {
    am_up --mode observe --enforce_accounts a,A
    verdict 1 'n[1-2]' '' a
    verdict 2 'n[3-4]' '' A
    verdict 3 'n[3-4]' '' a
    sharp_cmd mode enforce
    verdict 4 'n[5-6]' '' b
    sharp_cmd mode observe
    verdict 5 'n[7-8]' rails=1 b
    assert_equal "$(used a '[.observed, .grants, .refusals, .trees]')" '[false,2,1,4]'
    assert_equal "$(used b '[.observed, .trees]' | paste -sd ' ')" '[false,2] [true,1]'
    run -0 sharp_cmd history --tree-hours
    [[ ${lines[3]} =~ ^b\ +observed\ +0.00\ +1\ +0\ +1\ +1\  ]]
}

@test "why --job tells a job's whole life after it has ended" {
    am_up
    verdict 1 'n[1-4]' groups=2 a
    ask "$(job_request drop_hosts 1 ',"hosts":"n4"')"
    release 1
    run -0 sharp_cmd why --job 1
    assert_contains "${lines[1]}" '4 sat trees on n[1-4]'
    assert_contains "${lines[2]}" 'gave up nodes: 1; trees left: 2 of 4'
    assert_contains "${lines[3]}" 'released by request'
    assert_contains "${lines[4]}" 'Job 1 asks with --sharp=preferred,sat,groups=2'
    assert_equal "$(sharp_cmd why --job 1.0)" "$output"
    run -1 env PATH=/nonexistent "$(command -v sharp_cmd)" why --job 2
    assert_contains "$output" 'cannot run squeue'
    assert_contains "$output" 'sharp_am knows nothing of job 2'
}

# slurm_has NAME RAW_ID STATE REASON SUBMITTED: what a stand-in for squeue prints. sacct's has an older job 1.
slurm_has() {
    local bin=$BATS_TEST_TMPDIR/bin
    mkdir -p "$bin"
    printf '%s\x1f' "$1" "$2" c "$3" "$4" '' "$5" '' '' >"$bin/line"
    printf '#!/bin/sh\ncat "%s"\n' "$bin/line" >"$bin/squeue"
    printf '#!/bin/sh\nprintf "%s"\n' '1\0371\037c\037COMPLETED\037\037n1\0375\037\037\037sbatch --sharp' >"$bin/sacct"
    chmod +x "$bin/squeue" "$bin/sacct"
    ln -sf /bin/true "$bin/scontrol"
    PATH=$bin:$PATH
}

@test "why --job does not pass an earlier run or job off as this one, and answers without the daemon" {
    am_up
    verdict 1 'n[1-2]' sat a
    release 1
    slurm_has 1 1 PENDING BeginTime "$EPOCHSECONDS"
    assert_never_prints Slurm sharp_cmd why --job 1
    ask '{"v":1,"op":"await_lookups","cluster":"c","wait_ms":1}'
    assert_contains "$(sharp_cmd why --job 1)" 'It was requeued'
    slurm_has 1 1 PENDING Dependency $((EPOCHSECONDS + 3600))
    run -0 sharp_cmd why --job '1_[2-5%2]'
    assert_contains "$output" 'The events before that are of an earlier job'
    assert_lacks "$output" 'asks with'
    sharp_cmd mode off
    assert_contains "$(sharp_cmd why --job 1)" 'mode is off now'
    run -1 sharp_cmd why --job 4294967297
    assert_lacks "$output" PENDING
    run -2 sharp_cmd why --job ''
    run -2 sharp_cmd history --job ''
    run -1 env SHARP_AM_ADDRESS="$BATS_TEST_TMPDIR/none.sock" sharp_cmd why --job 1
    assert_contains "$output" 'Slurm has job 1 as PENDING (Dependency)'
}

@test "--cluster tells two clusters' jobs and accounts of one name apart" {
    am_up --tenant_max_jobs 1
    assert_equal "$(status_of reserve 1 1 'cluster: "east", partition: "a\u009bb"')" granted
    assert_equal "$(status_of reserve 1 1 'cluster: "west", hosts: "n[3-4]"')" granted
    assert_equal "$(sharp_cmd history --cluster west --json | jq -c '[.events[].hosts]')" '["n[3-4]"]'
    assert_never_prints east sharp_cmd why --job 1 --cluster west
    run -1 sharp_cmd why --tenant a --cluster west 'n[5-6]'
    sharp_cmd why --tenant a --cluster north 'n[5-6]'
    assert_contains "$(sharp_cmd history --csv)" '"a?b"'
}

@test "names stay text in CSV, tables and the log" {
    am_up
    assert_equal "$(verdict_for "$HOSTILE" 1 'n[1-2]')" granted
    verdict_for ' @SUM(1)' 2 'n[1-2]'
    local cell=$'"\'=1+1"",\\N\\""} 9??[2J</script></title><img src=x onerror=alert(1)>&amp;\xef\xbf\xbf\\"'
    run -0 sharp_cmd history --csv
    assert_equal "${#lines[@]}" 3
    assert_equal "${lines[0]}" time,event,cluster,job,tenant,uid,partition,hosts,observed,type,trees,tree_seconds,reason,message
    assert_equal "${lines[1]#*,}" "\"granted\",\"c\",\"1\",$cell,1000,\"\",\"n[1-2]\",false,\"sat\",2,,,"
    assert_contains "${lines[2]}" "\"' @SUM(1)\""
    run -0 sharp_cmd history --tree-hours --csv
    assert_contains "${lines[2]}" "$cell,false,0.0"
    assert_never_prints $'\e' sharp_cmd history
    assert_never_prints $'\e' sharp_cmd history --tree-hours
    assert_never_prints $'\e' cat log
    assert_equal "$(grep -vc '^20[0-9-]*T' log)" 0
}

@test "options that do not go together are refused" {
    run -2 sharp_cmd history --csv --json
    assert_contains "$output" 'not both'
    run -2 sharp_cmd history --refused --uses
    assert_contains "$output" 'not both'
    run -2 sharp_cmd history --tree-hours --job 1
    assert_contains "$output" 'takes none of'
}

@test "a user sees the tree-hours and the trees of their own tenants only, and no telemetry" {
    ((EUID == 0)) || skip "only root can call as another user"
    am_up
    verdict 1 'n[1-2]' '' mine
    ask "$(job_request reserve 2 ',"uid":1001,"user":"bob","account":"theirs","hosts":"n[3-4]"')"
    ask '{"v":1,"op":"set_privacy","cluster":"c","private_data":"none"}' | json_is .ok
    chmod a+x .
    as_ann() { echo "{\"v\":1,$1}" | setpriv --reuid 1000 socat -t 10 - UNIX-CONNECT:am.sock | jq -c "$2"; }
    assert_equal "$(as_ann '"op":"usage"' '[.usage[].tenant]')" '["mine"]'
    assert_equal "$(as_ann '"op":"drawing","job":"1"' '[.drawings[].job]')" '["1"]'
    assert_equal "$(as_ann '"op":"drawing","job":"2"' .drawings)" '[]'
    assert_equal "$(as_ann '"op":"telemetry"' .error)" '"forbidden"'
}
