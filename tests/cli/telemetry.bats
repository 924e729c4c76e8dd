#!/usr/bin/env bats
# The telemetry file and what it counts.
# shellcheck disable=SC2016,SC2154
load ../helpers/monitoring

setup() { am_prepare; }
nodes_stop() { [[ -z ${NODES-} ]] || kill "${NODES[@]}"; }
teardown() { all_of nodes_stop am_down; }

file_says() { [[ $(jq -c "$1" telemetry.json 2>/dev/null) == "$2" ]]; }
telemetry_says() { [[ $(telemetry "$1") == "$2" ]]; }
status_says() { [[ $(sharp_cmd status --json | jq -r "$1") == *"$2"* ]]; }

@test "the interval is 0, or 10 to 3600; with 0 or no path nothing is written" {
    for seconds in 9 3601 -1 soon; do
        run -2 "${AM[@]}" --telemetry_interval "$seconds" --check
        assert_contains "$output" '0, or a number from 10 to 3600'
    done
    for seconds in 0 10 3600; do "${AM[@]}" --telemetry_interval "$seconds" --check; done
    sharp_am -c - | grep -qx 'telemetry_interval 60'
    am_up --telemetry_interval 0 --telemetry_file_path telemetry.json
    status_says .telemetry null
    am_down
    am_up --telemetry_file_path '(null)'
    status_says .telemetry null
    am_down
    [[ ! -e telemetry.json && ! -e '(null)' ]]
}

@test "the file is written at once, and replaced whole after each interval" {
    am_up --telemetry_interval 10 --telemetry_file_path telemetry.json
    wait_for 5 file_says .active_jobs 0
    assert_equal "$(stat -c %a telemetry.json)" 640
    chmod 644 telemetry.json
    ln telemetry.json first.json
    verdict_for "$HOSTILE" 1 'n[1-2]'
    wait_for 20 file_says .active_jobs 1
    assert_equal "$(jq .active_jobs first.json)" 0
    (($(jq .timestamp telemetry.json) - $(jq .timestamp first.json) >= 9500))
    assert_equal "$(stat -c %a telemetry.json)" 644
    assert_equal "$(echo telemetry.json*)" telemetry.json
    assert_equal "$(jq -r '.tenants[0].tenant' telemetry.json)" "$HOSTILE"
    assert_equal "$(jq -r .metadata_host telemetry.json)" "$(uname -n)"
    local key
    key=$(ask "$(job_request verdict 1 ',"with_key":true')" | jq -enr input.key)
    assert_never_prints "$key" cat telemetry.json
}

@test "SIGHUP moves the file, and turns it off" {
    echo 'telemetry_file_path first.json' >am.cfg
    am_up -O am.cfg
    wait_for 5 test -s first.json
    echo 'telemetry_file_path telemetry.json' >am.cfg
    kill -HUP "$AM_PID"
    wait_for 10 file_says .active_jobs 0
    echo 'telemetry_interval 0' >>am.cfg
    kill -HUP "$AM_PID"
    wait_for 10 status_says .telemetry null
}

@test "a file that cannot be written is reported, and harms nothing" {
    mkfifo pipe
    am_up --telemetry_file_path pipe
    wait_for 5 status_says .telemetry.error 'cannot replace pipe: it is not a plain file'
    assert_contains "$(sharp_cmd status)" 'cannot replace pipe'
    [[ -p pipe ]]
    am_down
    am_up --telemetry_file_path absent/telemetry.json
    wait_for 5 grep -q 'telemetry: cannot write absent/telemetry.json: No such file' log
    assert_equal "$(verdict 1 'n[1-2]')" granted
}

@test "it counts jobs, refusals, leaks and the time to grant, under NVIDIA's names and ours" {
    use_small_leaves
    am_up --tenant_max_jobs.a 1 --tenant_entitled.barred 0
    verdict 1 'n[1-2]' sat,rails=1 a
    verdict 2 'n[3-5]' llt b
    verdict 3 'n[7-8]' '' a
    verdict 4 'n[3-4]' '' c
    verdict 5 'n[7-8]' '' barred
    verdict 6 'n[7-8]' '' d
    ask "$(job_request release 6 ',"cause":"Slurm no longer runs it"')"
    verdict 7 'n[7-8]' '' d
    release 7
    sharp_cmd mode observe
    verdict 8 'n[7-8]' '' e
    verdict 9 nowhere,n1 '' e
    assert_equal "$(telemetry '[.active_jobs, .active_sat_jobs, .active_trees, .observed_jobs]')" '[2,1,3,1]'
    assert_equal "$(telemetry 'with_entries(select((.key | test("bucket")) and .value > 0))')" \
        '{"active_jobs_num_hcas_histogram_bucket_2":1,"active_jobs_num_hcas_histogram_bucket_8":1,"trees_level_histogram_bucket_0":1,"trees_level_histogram_bucket_1":1}'
    assert_equal "$(telemetry '[.history_refusals, .history_observed_refusals] | map(with_entries(select(.value > 0)))')" \
        '[{"not_entitled":1,"tenant_limit":1,"hca_limit":1},{"unknown_host":1}]'
    assert_equal "$(telemetry '[.history_denied_jobs_by_reservations, .history_denied_jobs_by_resource_limit]')" '[1,2]'
    assert_equal "$(telemetry '[.history_grants, .history_releases, .history_reclaimed_leaks]')" '[4,2,1]'
    assert_equal "$(telemetry '.time_to_grant | [.count, .buckets[-1].count]')" '[4,4]'
    assert_equal "$(telemetry '.tenants[] | select(.tenant == "a") | [.jobs, .max_jobs, .trees]')" '[1,1,1]'
    assert_equal "$(telemetry '[.agg_nodes_in_invalid_state, has("history_key_violations")]')" '[0,false]'
}

@test "the time to grant includes a wait for trees" {
    am_up
    verdict 1 'n[1-2]'
    verdict 2 'n[1-2]' wait '' 20000 >second 3>&- &
    local waiter=$! since
    wait_for 10 telemetry_says .waiting_jobs 1
    since=$(now_ms)
    has_waited() { (($(now_ms) - since > 300)); }
    wait_for 5 has_waited
    release 1
    wait "$waiter"
    assert_equal "$(<second)" granted
    assert_equal "$(telemetry '.time_to_grant | [.count, .sum_ms >= 300,
        (.buckets[] | select(.within_ms == 250) | .count < 2)]')" '[2,true,true]'
}

@test "under driver soft it counts wrong keys, and nodes that are set aside" {
    local port=$((20000 + SRANDOM % 12000)) address
    echo 'am_key 0x5ec12e7' >right
    echo 'am_key 0xbad' >wrong
    chmod 600 right wrong
    local soft=(--driver soft --soft_an_addresses "127.0.0.1:$port,127.0.0.2:$port" --soft_an_timeout_ms 1000)
    for address in 127.0.0.{1,2}:"$port"; do
        sharp_an -O right --address "$address" >>an.log 2>&1 3>&- &
        NODES+=($!)
    done
    am_up -O right "${soft[@]}" --soft_an_grace_ms 1000
    wait_for 20 telemetry_says '[.driver_answers, .history_key_violations, .agg_nodes_in_invalid_state]' '[true,0,0]'
    run -1 "${AM[@]}" -O wrong "${soft[@]}" --clean_and_exit TRUE --unix_socket ./other.sock --persistent_dir other
    wait_for 20 telemetry_says '.history_key_violations > 0' true
    kill "${NODES[1]}"
    unset 'NODES[1]'
    wait_for 20 telemetry_says '[.driver_answers, .agg_nodes_in_invalid_state > 0]' '[false,true]'
    assert_contains "$(sharp_cmd status)" "127.0.0.2:$port is "
}
