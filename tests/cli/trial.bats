#!/usr/bin/env bats
# sharp_cmd trial --read, the alerts, and the drain of the whole fabric. tests/long/trial.bats has Slurm.
# sanitizers: yes
# shellcheck disable=SC2016,SC2094,SC2154
load ../helpers/daemon

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    TABLES=$BATS_TEST_DIRNAME/../fixtures/trial
}
teardown() { daemon_stop; }

judged() { { sharp_cmd trial --json --read "${@:2}" || true; } | json_is "$1"; }
# log_of SITE COLLNET [ALGORITHM]
log_of() { HOSTS=n1,n2 SITE=$1 NCCL_COLLNET_ENABLE=$2 NCCL_ALGO=${3-} "$BATS_TEST_DIRNAME/../helpers/all_reduce_perf"; }
no_speedup='.best_speedup == null and ([.sizes[] | .on.speedup // empty] == [])'

@test "tables are read whole, torn, labelled, and of an older release" {
    judged '.verdict == "pays" and .proven == false and .ranks == 4 and (.sizes | length) == 5' "$TABLES"/{off,on}.log
    run -1 sharp_cmd trial --read "$TABLES"/{off,on}.log
    assert_contains "$output" 'pays: if the later run used SHARP'
    sed 's/^/ 0: /; s/$/\r/' "$TABLES"/{off-2.13,on}.log >both
    judged '.verdict == "pays" and (.sizes | length) == 5' both
    for label in '[1,0]<stdout>:' '[default0]:' 'n1: ' '[0] ' '[Thu Dec 31 10:00:00 2026][1,0]<stdout>:' '2026-03-01 10:00:00 ' \
        '2026-03-01T10:00:00.5Z ' '2026-03-01T10:00:00Z  3: [rank3]:'; do
        sed "s/^/$label/" "$TABLES"/{off,on}.log >both
        judged '.verdict == "pays" and (.sizes | length) == 5' both
    done
    log_of shy 0 >off && log_of shy 1 >on && log_of shy 1 CollNetChain >forced
    judged '.proven and .pays_from == 4194304 and .nccl_chooses == "no" and (.set | test("^NCCL_ALGO=allreduce:"))
        and (.sizes | length == 5 and all(.on.speedup == null and .forced.speedup > 0))' off on forced
    cat off on forced | judged '.proven and .nccl_chooses == "no"' -
    run -0 sharp_cmd trial --read off on forced
    assert_contains "$output" 'SHARP pays from 4 MiB'
}

@test "no speed-up is given without SHARP, without MPI, or with wrong sums" {
    log_of shy 0 >off && log_of shy 1 >shy && log_of good 1 >on && log_of dead 1 >dead && log_of n2/mlx5_1 1 >port
    judged ".verdict == \"not_used\" and $no_speedup" off shy
    judged ".verdict == \"not_used\" and $no_speedup" off off
    judged ".verdict == \"failed\" and $no_speedup" on on
    judged ".verdict == \"no_manager\" and .refused == [] and $no_speedup" off dead
    judged ".verdict == \"refused\" and [.refused[].adapter] == [\"mlx5_1\", \"mlx5_1\"] and $no_speedup" off port
    judged ".verdict == \"wrong_results\" and $no_speedup" off "$TABLES/wrong.log"
    judged "(.runs[1].flaw | test(\"MPI=1\")) and $no_speedup" off "$TABLES/alone.log"
    echo 'Begin job id: 1 failed with status: Unknown port' | cat - <(grep -m1 'init error' port) | judged '.verdict == "refused"' -
    judged '.verdict == "not_used" and .refused == []' off "$TABLES/no-grant.log"
    head -n -6 on >short
    judged ".runs[1].flaw == \"it did not finish\" and $no_speedup" off short
    run -2 sharp_cmd trial --read off on on on
    run -2 sharp_cmd trial --read off missing
    run -2 sharp_cmd trial n1
    assert_contains "$output" 'two or more'
}

@test "logs that are swapped, forced, cut or packed claim nothing that they do not show" {
    log_of good 0 >off && log_of good 1 >on && log_of shy 1 >shy
    variable() { echo "n1:100:100 [0] NCCL INFO $1 set by environment to $2"; }
    judged '.verdict == "failed" and .nccl_chooses == "unknown" and (.runs[0].flaw | test("without SHARP first"))' on off
    judged '.nccl_chooses == "unknown"' "$TABLES"/{on,off}-logged.log
    variable NCCL_ALGO CollNetChain | cat on - >forced
    judged '.verdict == "pays" and .nccl_chooses == "unknown"' off forced on
    variable NCCL_IB_HCA mlx5 | cat on - | judged '.nccl_chooses == "yes" and .adapters.n2 == ["mlx5_0", "mlx5_1"]' off -
    sed 's/: 0 OK.*//' on | judged '.verdict == "failed" and .runs[1].flaw == "it did not finish"' off -
    sed 's/AllReduce: 16777216 Bytes.*//' on | judged '.proven == false and .sizes[-1].on.sharp == null' off -
    { echo 'NCCL version 2.14.3+cuda11.7' && cat "$TABLES/on.log"; } | judged '.prove_with | test("COLL_TRACE")' "$TABLES/off.log" -
    HOSTS=n3,n4 SITE=good NCCL_COLLNET_ENABLE=1 "$BATS_TEST_DIRNAME/../helpers/all_reduce_perf" |
        judged '.runs[1].other_hosts == "n[3-4]"' off -
    grep '^n1:' off >off.n1
    judged '.verdict == "pays" and (.runs | length) == 2' off off.n1 off.n1 on
    sed '1s/^/\xef\xbb\xbf/' off | judged '.verdict == "pays"' - on
    sed 's/.*/\x1b[1;32m&\x1b[0m/' on | judged '.verdict == "pays" and .proven' off -
    gzip forced
    run -2 sharp_cmd trial --read off shy forced.gz
    assert_contains "$output" 'zcat FILE'
}

@test "a real site's runs give what that site found" {
    local runs=${SHARP_TEST_DATA-}/aicr-benchmarks/Benchmark_WG/nccl-tests/out-2node
    [[ -d $runs ]] || skip "SHARP_TEST_DATA has no aicr-benchmarks, a clone of github.com/mghpcc/aicr-benchmarks"
    judged '.verdict == "pays" and .largest_speedup == 2.2 and .pays_from == 4194304' "$runs"/*-36311
    judged '.verdict == "refused" and .refused[0].cause == "unknown_port"' "$runs/../debug-sharp.md"
    run sharp_cmd trial --read "$runs"/*-36306
    assert_contains "$output" 'At 16 GiB it is 9% slower'
}

@test "a log raises an alert whose drain works, and the last trial outlasts a restart" {
    daemon_prepare
    daemon_start
    log_of dead 1 >dead && log_of n2/mlx5_1 1 >port
    assert_equal "$(status_of reserve 1 1 'words: "hcas=mlx5_0"') $(status_of reserve 2 1 'hosts: "n[3-4]"')" 'granted granted'
    run -1 sharp_cmd used --job 1 port
    assert_contains "$output" 'job 1 had no grant on n1/mlx5_1'
    release 1 && release 2
    assert_equal "$(status_of reserve 3 1)" granted
    release 3
    run -1 sharp_cmd used --job 3 port
    assert_contains "$output" 'Told sharp_am, which alerts the administrators to n2/mlx5_1'
    run -1 sharp_cmd used --job 3 dead
    ask "$(message set_trial 0 0 'hosts: "n[1,3]", verdict: "pays", manager: "unknown", pays_from: 4194304,
        best_speedup_percent: 220, best_size: 1073741824, working: ["n1/mlx5_1"]')" | json_is .ok
    run -1 sharp_cmd used --job 3 port
    assert_contains "$output" 'n1/mlx5_1 has passed a trial'
    daemon_stop
    daemon_start
    run -0 sharp_cmd status
    assert_contains "$output" 'on n[1,3]: SHARP pays from 4 MiB; at best 2.20 times as fast, at 1 GiB.'
    am_is '[.reported_faults[].place] == ["n2/mlx5_1", "all"]'
    sharp_cmd why 'n[1-2]' --json | json_is '.rails == 2'
    grep -o 'sharp_cmd drain .*' <<<"$output" | bash -e
    assert_contains "$(sharp_cmd why 'n[3-4]' || true)" 'no_aggregation_node: the whole fabric is drained (no answer'
    daemon_stop
    daemon_start
    assert_equal "$(status_of reserve 4 1 'hosts: "n[3-4]"')" denied
    sharp_cmd resume all
    sharp_cmd why 'n[1-2]' --json | json_is '.rails == 1'
    am_is '.reported_faults == null'

    assert_equal "$(status_of reserve 5 1 'hosts: "n[3-4]"')" granted
    sharp_cmd drain all --reason test
    sharp_cmd resume all
    run -1 sharp_cmd used --job 5 dead
    assert_contains "$output" 'drained and resumed, since job 5 began'
}

@test "a heterogeneous job's log raises alerts for all its components" {
    daemon_prepare
    daemon_start
    assert_equal "$(status_of reserve 1 1 'alias: "1+0"') $(status_of reserve 2 1 'alias: "1+1", hosts: "n[3-4]"')" 'granted granted'
    ask "$(message report_faults 1 0 'places: ["n1/mlx5_0", "n4/mlx5_1"]')" | json_is '.accepted | length == 2'
    ask "$(message report_faults 2 0 'places: ["n2/mlx5_0"]')" | json_is '.accepted == []'
}

@test "an alert ends after a day, and an old log does not bring it back" {
    command -v faketime >/dev/null || skip "it needs faketime"
    [[ $(ldd "$(command -v sharp_am)") != *libasan* ]] || skip "ASan does not run under faketime"
    daemon_prepare
    echo +0 >clock
    AM=(env "LD_PRELOAD=$(faketime -m -f +0 printenv LD_PRELOAD)" "FAKETIME_TIMESTAMP_FILE=$PWD/clock"
        FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 "${AM[@]}")
    daemon_start
    assert_equal "$(status_of reserve 1 1)" granted
    release 1
    ask "$(message report_faults 1 0 'places: ["all"]')" | json_is '.accepted == ["all"]'
    echo +25h >clock
    ask "$(message report_faults 1 0 'places: ["all"]')" | json_is '.declined | test("more than a day")'
    am_is '.reported_faults == null'
}

@test "each fault fires its rule in Prometheus" {
    command -v promtool >/dev/null || skip "it needs promtool"
    daemon_prepare
    (umask 077 && echo 'read-only reader-token-0123456789abcdef' >tokens)
    daemon_start_on_port rest_port --rest_tokens_file tokens
    ask "$(message report_faults 1 0 'trial: true, places: ["all", "n2/mlx5_1"]')" | json_is '.accepted | length == 2'
    curl -fsS --noproxy '*' -H "Authorization: Bearer reader-token-0123456789abcdef" "http://127.0.0.1:$PORT/metrics" >metrics
    {
        echo "rule_files: [$BATS_TEST_DIRNAME/../../am/report/alerts.yml]"
        printf 'tests:\n- interval: 1m\n  input_series:\n'
        sed -nE "s/^(sharp_am_reported_fault.*) (.*)/  - {series: '\\1', values: \\2x2}/p" metrics
        printf '  promql_expr_test:\n  - expr: count by (alertname, place) (ALERTS)\n    eval_time: 1m\n    exp_samples:\n'
        printf "    - {labels: '{alertname=\"%s\",place=\"%s\"}', value: 1}\n" SharpManagerSilent all SharpAdapterRefused n2/mlx5_1
    } >alerts.test.yml
    promtool test rules alerts.test.yml
}

@test "a user can report only on their own job" {
    ((EUID == 0)) || skip "only root can act as another user"
    daemon_prepare
    daemon_start
    chmod 755 .
    as() { echo "{\"v\":1,$2}" | setpriv --reuid "$1" socat -t 10 - UNIX-CONNECT:am.sock | json_is "$3"; }
    local report='"op":"report_faults","job":"1","trial":true,"places":["n1/mlx5_0","n3/mlx5_0"]'
    assert_equal "$(status_of reserve 1 1)" granted
    as 1001 "$report" '.accepted == [] and (.declined | test("another user"))'
    as 1000 "$report" '.accepted == ["n1/mlx5_0"]'
    as 1000 '"op":"set_trial"' '.error == "forbidden"'
    as 1001 '"op":"status"' '.reported_faults | length == 1 and (.[0] | keys == ["time", "trial"] and .trial == false)'
    ask '{"v":1,"op":"telemetry"}' | json_is '.reported_faults[0].place == "n1/mlx5_0"'
}
