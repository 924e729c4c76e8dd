#!/usr/bin/env bats
# sharp_am without Slurm: its settings, its protocol, and its state.
# sanitizers: yes
# shellcheck disable=SC2016,SC2154
load ../helpers/daemon

setup() { daemon_prepare; }
teardown() { daemon_stop; }

key_of() { ask "$(message verdict "$1" 1 'with_key: true')" | jq -r .key; }

@test "-c writes every setting, in a file that reads back the same" {
    sharp_am --tenant_max_jobs.a 4 --topology_file 'a #1' -c first.cfg
    assert_equal "$(sharp_am -O first.cfg -c -)" "$(cat first.cfg)"
    grep -qx 'tenant_max_jobs.a 4' first.cfg
    grep -qx 'reservation_max_jobs_per_hca 1' first.cfg
    assert_equal "$(sharp_am -O -absent.cfg -c -)" "$(sharp_am -c -)"
    run -2 sharp_am -O absent.cfg --check
    assert_contains "$output" 'cannot read absent.cfg: No such file'
}

@test "a bad value stops it, naming file, line and range; one of NVIDIA's keys gets one warning" {
    printf '%s\n' 'ib_mad_timeout 500' 'ib_mad_timeout = 600' 'tenant_max_jobs 2' >>am.cfg
    run -0 sharp_am -O am.cfg --check
    assert_equal "$(grep -c ib_mad_timeout <<<"$output")" 1
    echo 'reservation_max_jobs_per_hca 512' >>am.cfg
    run -2 sharp_am -O am.cfg
    assert_contains "$output" 'am.cfg:9: reservation_max_jobs_per_hca must be a number from 0 to 511'
    [[ ! -e state ]]
}

@test "a misspelt setting of ours fails the check, the start and a reload" {
    local key
    cp am.cfg good.cfg
    for key in tenant_entitle tenant_max_trees app_resources_default_limits.a mdoe topology default-type; do
        cat good.cfg - <<<"$key 0" >am.cfg
        run -2 sharp_am -O am.cfg --check
        assert_contains "$output" "am.cfg:6: unknown setting \"$key\""
        run -2 timeout 20 sharp_am -O good.cfg "--$key" 0
        assert_contains "$output" "on the command line: unknown setting \"$key\""
    done
    run -2 timeout 20 sharp_am -O am.cfg
    assert_contains "$output" 'did you mean default_type?'
    cp good.cfg am.cfg
    daemon_start
    printf '%s\n' 'mode observe' 'tenant_entitle 0' >>am.cfg
    kill -HUP "$DAEMON"
    wait_for 10 am_said 'the old settings stay in force: am.cfg:7: unknown setting'
    assert_equal "$(sharp_cmd mode)" enforce
}

@test "NVIDIA's keys only warn, also one from a release that we have not seen" {
    local keys=(reservation_auto_by_pkeys reservation_stop_jobs_upon_scale_in load_reservation_files ib_qpc_pkey
        ib_mad_timeout ib_qpc_local_ack_timeout ib_sat_qpc_local_ack_timeout smx_enabled_protocols smx_protocol
        smx_sock_interface smx_ucx_interface smx_keepalive_refresh_interval
        smx_keepalive_min_time_before_connection_refresh
        smx_keepalive_min_percentage_of_connections_to_refresh_at_iteration log_categories_file dump_dir
        recovery_retry_interval enable_seamless_restart seamless_restart_trees_file seamless_restart_max_retries
        ftree_ca_order_file enable_sat ib_qpc_sl ib_sharp_sl lst_file_timeout lst_file_retries tree_radix
        topology_api_enabled root_guids_file fabric_lst_file fabric_smdb_file per_prio_max_quota smx_not_yet_invented)
    printf '%s 1\n' "${keys[@]}" >>am.cfg
    run -0 sharp_am -O am.cfg --check --ib_qpc_sl 1
    assert_equal "$(grep -c 'ignoring the unknown setting' <<<"$output")" $((${#keys[@]} + 1))
}

@test "sharp_cmd reads all of the daemon's file in silence, and fails on a misspelt key that it uses" {
    local key
    sharp_am -O am.cfg -c all.cfg
    echo 'smx_not_yet_invented 1' >>all.cfg
    run -0 --separate-stderr sharp_cmd topology -O all.cfg
    assert_equal "$stderr" ''
    for key in tenant_max_trees app_resources_default_limits.a mdoe topology; do
        cat am.cfg - <<<"$key 0" >bad.cfg
        run -2 sharp_cmd topology -O bad.cfg
        assert_contains "$output" "bad.cfg:6: unknown setting \"$key\""
    done
    run -2 sharp_cmd topology -O am.cfg --set rest_port=1
    assert_contains "$output" 'unknown setting "rest_port"'
}

@test "--check finds a log or a state directory that cannot be written, and makes neither" {
    run -0 sharp_am -O am.cfg --check --log_file new.log
    [[ ! -e new.log && ! -e state ]]
    run -2 sharp_am -O am.cfg --check --log_file absent/new.log
    assert_contains "$output" 'cannot write the log absent/new.log: No such file'
    run -2 sharp_am -O am.cfg --check --log_file .
    assert_contains "$output" 'Is a directory'
    run -2 sharp_am -O am.cfg --check --persistent_dir fabric/state
    assert_contains "$output" 'cannot use persistent_dir fabric/state: Not a directory'
}

@test "an unreadable topology or state directory stops it, with the cause" {
    run ! sharp_am -O am.cfg --topology_file absent
    assert_contains "$output" 'cannot read absent'
    [[ ! -e state ]]
    run ! sharp_am -O am.cfg --persistent_dir fabric/state
    assert_contains "$output" 'Not a directory'
    run ! sharp_am -O am.cfg --persistent_dir '(null)'
    assert_contains "$output" 'never runs without saving'
}

@test "a second daemon takes neither the state nor the socket" {
    daemon_start
    run -1 sharp_am -O am.cfg
    assert_contains "$output" 'another sharp_am is using persistent_dir'
    run -1 sharp_am -O am.cfg --persistent_dir other
    assert_contains "$output" 'another sharp_am is listening'
    daemon_answers
}

@test "a bad message gets an error that names the cause, and changes nothing" {
    daemon_start
    assert_contains "$(ask 'hello')" '"error":"malformed"'
    assert_contains "$(ask '[1]')" '"error":"malformed"'
    assert_contains "$(ask '{"v":1,"op":"jobs"} x')" '"error":"malformed"'
    assert_contains "$(ask "$(printf '{"a":%.0s' {1..5000})")" 'nesting too deep'
    assert_contains "$(ask '{"v":2,"op":"jobs"}')" '"error":"version"'
    assert_contains "$(ask '{"v":1,"op":"dance"}')" 'no operation \"dance\"'
    assert_contains "$(ask "$(message reserve 1 1 'uid: "0"')")" '\"uid\" must be a whole number'
    assert_contains "$(ask "$(message reserve 'a b' 1)")" '\"job\" must be printable'
    assert_contains "$(ask "$(message reserve 1 1 'words: "fast"')")" 'valid words'
    assert_contains "$(ask "$(message release 1 1 'stamp: 4000000000000000')")" '\"stamp\" must be'
    assert_contains "$(head -c 3000000 /dev/zero | tr '\0' x | socat -t 20 - UNIX-CONNECT:am.sock)" '"error":"too_large"'
    assert_equal "$(ask '{"v":1,"op":"held"}' | jq -c .jobs)$(sharp_cmd history --json)" '[]{"events":[]}'
    assert_contains "$(ask "$(message reserve 1 1 'hosts: "n[1-4000000000]"')")" 'more than 65536 hosts'
}

@test "requests on one connection are answered in order" {
    daemon_start
    run socat -t 20 - UNIX-CONNECT:am.sock <<<$'{"v":1,"op":"jobs"}\r\nnonsense\n{"v":1,"op":"tenants"}'
    assert_equal "$(jq -c 'select(.working | not) | [.ok, has("jobs"), has("tenants")]' <<<"$output" | paste -sd' ')" \
        '[true,true,false] [false,false,false] [true,false,true]'
}

@test "a repeated reserve gets the same grant, and a differing one is refused" {
    daemon_start
    local first
    first=$(ask "$(message reserve 1 10)")
    assert_equal "$(jq -r .status <<<"$first")" granted
    assert_equal "$(ask "$(message reserve 1 11)")" "$first"
    assert_equal "$(ask "$(message reserve 1 12 'hosts: "n[3-4]"')" | jq -r .reason)" bad_request
    assert_equal "$(sharp_cmd jobs --json | jq -c '[.jobs[].hosts]')" '["n[1-2]"]'
}

@test "a reserve that arrives after its release stays dead, also across a crash" {
    daemon_start
    assert_equal "$(status_of release 1 20)" released
    daemon_kill
    daemon_start
    assert_equal "$(status_of reserve 1 10)" ended
    assert_equal "$(sharp_cmd jobs --json)" '{"jobs":[]}'
}

@test "a requeued run replaces the grant and its key, and a late release spares it" {
    daemon_start
    status_of reserve 1 10
    local old
    old=$(key_of 1)
    assert_equal "$(status_of reserve 1 30 'restart: 1')" granted
    [[ $(key_of 1) =~ ^[0-9a-f]{32}$ ]]
    assert_never_prints "$old" key_of 1
    assert_equal "$(status_of release 1 20)" released
    assert_equal "$(status_of reserve 1 10)" ended
    assert_equal "$(ask "$(message drop_hosts 1 20 'hosts: "n1"')" | jq .dropped)" 0
    assert_equal "$(sharp_cmd jobs --json | jq -c '[.jobs[].status]')" '["granted"]'
}

@test "grants, keys and refusals survive kill -9" {
    daemon_start
    status_of reserve 1 10
    local jobs key refusal
    refusal=$(ask "$(message reserve 2 10)")
    assert_equal "$(jq -r .reason <<<"$refusal")" hca_limit
    jobs=$(sharp_cmd jobs --json) key=$(key_of 1)
    daemon_kill
    daemon_start
    assert_equal "$(sharp_cmd jobs --json) $(key_of 1)" "$jobs $key"
    status_of release 1 20
    assert_equal "$(ask "$(message verdict 2 1)")" "$refusal"
    assert_equal "$(stat -c %a state/of/am state/of/am/state.db | xargs)" '700 600'
}

@test "a damaged state file is reported and kept" {
    daemon_start
    status_of reserve 1 10
    local key file=state/of/am/state.db damage
    key=$(key_of 1)
    daemon_stop
    cp "$file" good.db
    for damage in 'truncate -s 0' 'truncate -s 5000' 'cp fabric' "sed -i s/$key/${key//?/0}/"; do
        cp good.db "$file"
        $damage "$file"
        cp "$file" damaged.db
        run -1 sharp_am -O am.cfg
        assert_contains "$output" "cannot use the state file $file"
        cmp "$file" damaged.db
    done
    cp good.db "$file"
    sqlite3 "$file" 'PRAGMA user_version = 3'
    run -1 sharp_am -O am.cfg
    assert_contains "$output" 'it has format 3, and this release reads formats up to 2'
}

@test "a limit changed while running lasts, ends no grant, and gives way to a later edit of the file" {
    daemon_start
    status_of reserve 1 10
    status_of reserve 2 10 'hosts: "n[3-4]"'
    sharp_cmd tenants a --max-jobs 1
    daemon_kill
    daemon_start
    assert_equal "$(sharp_cmd jobs --json | jq '.jobs | length')" 2
    assert_equal "$(status_of reserve 3 10 'hosts: "n[5-6]"')" denied
    run -2 sharp_cmd tenants a --max-jobs 9 --max-trees lots
    run -2 sharp_cmd mode sometimes
    daemon_stop
    daemon_start --tenant_max_jobs.a 3
    assert_equal "$(status_of reserve 4 10 'hosts: "n[5-6]"')" granted
}

@test "the history is bounded, and names stay text in it and in the log" {
    daemon_start --history_size 3
    for job in 1 2 3 4; do status_of reserve "$job" 10 'hosts: "n1", account: "x\n\u001b[31m\"y"'; done
    daemon_kill
    daemon_start --history_size 3
    assert_equal "$(sharp_cmd history --json | jq -c '[.events[].job], .events[0].tenant' | paste -sd' ')" \
        '["4","3","2"] "x\n\u001b[31m\"y"'
    assert_equal "$(sharp_cmd history | wc -l)" 4
    assert_never_prints $'\e' sharp_cmd history
    assert_never_prints $'\e' cat am.log
}
