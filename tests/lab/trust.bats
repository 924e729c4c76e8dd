#!/usr/bin/env bats
# What a user who is neither root nor SlurmUser can and cannot get.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup_file() {
    need_other_user
    lab_up --nodes 6
    HOLDER=$(start_job -A rich --sharp -w 'n[1-2]')
    export HOLDER
}
teardown_file() { lab_down; }

over_socket() { as_nobody socat -t 20 - UNIX-CONNECT:/run/sharp-lab/sharp_am.sock <<<"$1" | grep -v '"working"'; }
over_tcp() { as_nobody socat -t 20 - TCP:127.0.0.1:6136 <<<"$1" | grep -v '"working"'; }
# sealed_as RUNNER REQUEST
sealed_as() {
    "$1" env MUNGE_SOCKET=/run/munge/munge.socket.2 PORT=6136 \
        bash -c "$(<"$BATS_TEST_DIRNAME/../helpers/wire.bash")"$'\n''ask_sealed "$0"' "$2"
}

@test "a user's job is granted, and proves its key" {
    run -0 as_nobody srun -A poor --sharp=required -w 'n[3-4]' sharp_hello
    assert_contains "$output" 'Test Passed.'
}

@test "a user cannot reserve, release, shrink or change settings, whatever uid the message claims" {
    local op request
    for op in reserve release drop_hosts held await_lookups lookup_failed await_records expect_plugin set drain resume drains; do
        request="{\"v\":1,\"op\":\"$op\",\"cluster\":\"lab\",\"job\":\"$HOLDER\",\"uid\":0,\"user\":\"root\",
            \"stamp\":$(date +%s)000000,\"hosts\":\"n1\",\"setting\":\"mode\",\"value\":\"off\"}"
        request=$(jq -c . <<<"$request")
        assert_equal "$(over_socket "$request" | jq -r .error)" forbidden
        assert_equal "$(over_tcp "$request" | jq -r .error)" unauthenticated
        assert_equal "$(sealed_as as_nobody "$request" | jq -r .error)" forbidden
    done
    is_granted "$HOLDER"
    assert_equal "$(in_lab sharp_cmd mode)" enforce
    run -1 as_nobody sharp_cmd release "$HOLDER"
    assert_contains "$output" 'only root and slurm_user may do that'
}

@test "a user cannot read another's key, by message or by variables" {
    local request="{\"v\":1,\"op\":\"verdict\",\"cluster\":\"lab\",\"job\":\"$HOLDER\",\"uid\":0,\"with_key\":true}"
    assert_equal "$(over_socket "$request" | jq -r .error)" forbidden
    run as_nobody env SLURM_CLUSTER_NAME=lab SLURM_JOB_ID="$HOLDER" SLURM_SHARP=preferred sharp_cmd env
    assert_contains "$output" 'belongs to another user'
    assert_lacks "$output" "$(job_output "$HOLDER" | awk '/^started/ { print $3 }')"
    run ! as_nobody ls /run/sharp-lab/state/nodes /run/sharp-lab/state/sharp_am
}

@test "a forged verdict in the environment is not believed" {
    local next=$(($(in_lab squeue -h -t all -o %i | sort -n | tail -n 1) + 1))
    run -1 as_nobody env SLURM_SHARP_VERDICTS="{\"$next\":{\"status\":\"granted\"}}" \
        srun -A poor --sharp=required -w 'n[2-3]' echo the task ran
    assert_contains "$output" 'hca_limit: n2 mlx5_0 serves another tenant'
}

@test "neither a job nor an application believes another user's program on the daemon's address" {
    local key
    key=$(sealed_as in_lab "{\"v\":1,\"op\":\"verdict\",\"cluster\":\"lab\",\"job\":\"$HOLDER\",\"with_key\":true}")
    attach() {
        in_lab env SHARP_GRANT=granted SHARP_GRANT_ID="$(jq -r .grant <<<"$key")" SHARP_AM_ADDRESS="$1" \
            SHARP_GRANT_KEY="$(jq -r .key <<<"$key")" SHARP_TIMEOUT_MS=1000 SLURMD_NODENAME=n1 sharp_hello
    }
    port_is_taken() { [[ $(in_lab ss -Hltn 'sport = 6136') ]]; }
    install -m 755 "$BATS_TEST_DIRNAME/../helpers/mock_daemon" "$SHARP_LAB_DIR/etc"
    sharp_lab kill sharp_am
    in_lab sh -c 'echo $$ >/run/mock.pid && exec setpriv --reuid=65534 --regid=65534 --clear-groups "$@"' - \
        socat TCP-LISTEN:6136,bind=127.0.0.1,fork,reuseaddr 'EXEC:/run/sharp-lab/etc/mock_daemon unsealed /dev/null' 3>&- &
    wait_for 10 port_is_taken
    run ! in_lab srun --sharp=required -w 'n[3-4]' echo the task ran
    assert_contains "$output" 'unauthenticated: sharp_am at 127.0.0.1:6136: cannot authenticate: what answers does not prove'
    run ! attach 127.0.0.1:6136
    assert_contains "$output" 'does not prove that it has the job key'
    in_lab sh -c 'kill "$(cat /run/mock.pid)"'
    wait $! || true
    sharp_lab start sharp_am
    attach 127.0.0.1:6136
}

counts_others_jobs() { as_nobody sharp_cmd jobs --json | json_is 'has("other_tenants_jobs")'; }

@test "a user sees only their own tenants' jobs" {
    # A daemon that has just started keeps everything private until the watcher has called.
    wait_for 20 counts_others_jobs
    run -0 as_nobody sharp_cmd jobs --json
    assert_equal "$output" '{"jobs":[],"other_tenants_jobs":1}'
    assert_never_prints rich as_nobody sharp_cmd tenants
    assert_never_prints rich as_nobody sharp_cmd history
    run -1 as_nobody sharp_cmd why 'n[1-2]' --json
    assert_equal "$(jq -c '[.reason, .holder_jobs]' <<<"$output")" '["hca_limit",[]]'
    run -2 as_nobody sharp_cmd why 'n[1-2]' --tenant rich
}

@test "a user cannot have trees reserved for another's job" {
    local id
    id=$(start_job -w 'n[5-6]')
    run over_socket "{\"v\":1,\"op\":\"verdict\",\"cluster\":\"lab\",\"job\":\"$id\",\"look_up\":true,\"timeout_ms\":1000}"
    assert_equal "$(jq -r .status <<<"$output")" unknown
    wait_for 10 grep -q "job $id belongs to another user" "$SHARP_LAB_DIR/log/sharp_slurm.log"
    holders_are "$HOLDER"
}

@test "a flood of silent clients does not keep Slurm out" {
    sharp_lab kill sharp_am
    (ulimit -n 128 && sharp_lab start sharp_am)
    run -0 in_lab bash -c 'for i in {1..400}; do exec {fd}<>/dev/tcp/127.0.0.1/6136; done
        srun --sharp=required -w "n[3-4]" sharp_hello'
}

@test "a user who floods the daemon with reports is told that it is busy, and jobs are granted" {
    run as_nobody sh -c 'yes "{\"v\":1,\"op\":\"why\",\"hosts\":\"x[1-60000]\"}" | head -n 300 |
        socat -t 20 - UNIX-CONNECT:/run/sharp-lab/sharp_am.sock'
    assert_contains "$output" '"error":"busy"'
    in_lab srun --sharp=required -w 'n[3-4]' true
    in_lab sharp_cmd jobs
}
