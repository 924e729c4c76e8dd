#!/usr/bin/env bats
# Real jobs, whose tenants a control plane sets through the REST API.
load ../helpers/lab

TOKEN=lab-token-0123456789

api() {
    in_lab curl -fsS --noproxy '*' -H "Authorization: Bearer $TOKEN" -X "$1" -d "$3" \
        "http://127.0.0.1:6180/ufmRestV3$2"
}

setup_file() {
    (umask 077 && echo "admin $TOKEN" >"$BATS_FILE_TMPDIR/tokens")
    lab_up --nodes 4 --set tenant_source=pkey --set rest_port=6180 \
        --set rest_tokens_file="$BATS_FILE_TMPDIR/tokens"
    api POST /resources/pkeys/hosts '{"pkey":"0x5a","hosts_names":"n[1-2]"}'
}
teardown_file() { lab_down; }

@test "a job gets SHARP once its hosts are in a PKey, and never across two" {
    run in_lab srun --sharp=required -w 'n[3-4]' true
    ((status != 0))
    assert_contains "$output" 'not_entitled: n3 mlx5_0 is a full member of no PKey'
    api POST /resources/pkeys/hosts '{"pkey":"0x5b","hosts_names":"n[3-4]"}'
    assert_equal "$(in_lab srun --sharp=required -w 'n[3-4]' printenv SHARP_GRANT)" $'granted\ngranted'
    run in_lab srun --sharp -w 'n[2-3]' printenv SHARP_GRANT_REASON
    assert_status 0
    assert_contains "$output" 'are in different PKeys'
    assert_lacks "$output" 0x5
}

@test "a user sees the jobs of their own PKey alone" {
    need_other_user
    api POST /resources/pkeys/hosts '{"pkey":"0x5b","hosts_names":"n[3-4]"}'
    start_job --sharp=required -w 'n[3-4]'
    as_nobody srun --sharp=required -w 'n[1-2]' true
    as_nobody srun --sharp -w 'n[2-3]' true
    assert_equal "$(as_nobody sharp_cmd tenants --json | jq -c '[.tenants[].tenant]')" '["0x5a"]'
    assert_equal "$(as_nobody sharp_cmd jobs --json | jq -c '[.jobs[] | select(.tenant != "0x5a")]')" '[]'
    assert_equal "$(as_nobody sharp_cmd history --json | jq -c '[.events[].uid] | unique')" '[65534]'
    assert_never_prints 0x5b as_nobody sharp_cmd history
    run as_nobody sharp_cmd why 'n[3-4]'
    assert_contains "$output" "no job of yours is known under these hosts' PKey"
    run as_nobody sharp_cmd tenants 0x5b --entitled no
    assert_contains "$output" 'only root and slurm_user'
    end_all_jobs
}
