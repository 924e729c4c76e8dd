#!/usr/bin/env bats
# A user sees no more of other users' jobs than Slurm's PrivateData shows.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup_file() {
    need_other_user
    lab_up --nodes 4
    HOLDER=$(start_job -A physics --sharp -w 'n[1-2]')
    export HOLDER
}
teardown_file() { lab_down; }

shows() { as_nobody sharp_cmd "${@:2}" --json | json_is "$1"; }

set_private_data() {
    sed -i '/^PrivateData=/d' "$SHARP_LAB_DIR/etc/slurm.conf"
    echo "PrivateData=$1" >>"$SHARP_LAB_DIR/etc/slurm.conf"
    in_lab scontrol reconfigure
}

@test "a refused job opens no tenant's past, and a granted one does" {
    run -1 as_nobody srun -A physics --sharp=required -w 'n[2-3]' true
    wait_for 10 shows '.jobs | length == 1' jobs
    shows '[.events[].uid] | unique == [65534]' history
    as_nobody srun -A physics --sharp=required -w 'n[3-4]' true
    shows '[.events[].uid] | unique == [0, 65534]' history
    run -1 as_nobody srun -A physics --sharp=required -w 'n[2-3]' true
    assert_contains "$output" "serves job $HOLDER"
}

@test "under PrivateData=jobs no view and no refusal tells of a colleague's job" {
    set_private_data jobs
    wait_for 20 shows '. == {"jobs": []}' jobs
    assert_prints_nothing as_nobody squeue -h -u root
    shows '[.events[].uid] | unique == [65534]' history
    shows '.tenants[0] | .tenant == "physics" and (has("jobs") or has("trees") | not)' tenants
    run ! as_nobody sharp_cmd draw "$HOLDER"
    run -0 as_nobody socat -t 20 - UNIX-CONNECT:/run/sharp-lab/sharp_am.sock <<<'{"v":1,"op":"usage"}'
    assert_lacks "$output" physics
    run -1 as_nobody sharp_cmd why 'n[1-2]' --json
    assert_equal "$(jq -c '[.reason, .holder_jobs]' <<<"$output")" '["hca_limit",[]]'
    run -1 as_nobody srun -A physics --sharp=required -w 'n[2-3]' true
    assert_contains "$output" 'serves another job'
    in_lab socat -t 20 - UNIX-CONNECT:/run/sharp-lab/sharp_am.sock \
        <<<'{"v":1,"op":"set_tenant","tenant":"physics","changes":{"max_jobs":1}}'
    run -1 as_nobody srun -A physics --sharp=required -w 'n[3-4]' true
    assert_contains "$output" 'tenant_limit: a limit that this job shares with others'
}

@test "under PrivateData=nodes a user is not shown the fabric" {
    as_nobody sharp_cmd fabric
    set_private_data nodes
    wait_for 20 shows '.jobs | length == 1' jobs
    run ! as_nobody sharp_cmd fabric
    assert_contains "$output" PrivateData=nodes
    run ! as_nobody sharp_cmd why 'n[1-2]'
    assert_contains "$output" PrivateData=nodes
    run -0 as_nobody srun -w n4 sharp_hello
    assert_contains "$output" 'you may not see the fabric'
    run as_nobody sharp_cmd doctor
    assert_lacks "$output" 'check their cables'
}

@test "a daemon that no watcher has told keeps everything private" {
    set_private_data jobs
    sharp_lab kill watch
    sharp_lab kill sharp_am
    sharp_lab start sharp_am
    shows '. == {"jobs": []}' jobs
    run as_nobody sharp_cmd doctor
    assert_contains "$output" 'not checked: '
}
