#!/usr/bin/env bats
# Two daemons on three real members of etcd.
# sanitizers: long
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup_file() { lab_up --nodes 6 --standby; }
setup() { cd "$SHARP_LAB_DIR" || return; }
teardown() { end_all_jobs; }
teardown_file() { lab_down; }

is_active() { in_lab sharp_cmd status --am "/run/sharp-lab/$1.sock" &>/dev/null; }
stands_by() { [[ $(in_lab sharp_cmd status --am "/run/sharp-lab/$1.sock" 2>&1) == *'is the standby'* ]]; }
books() { in_lab sh -c 'sharp_cmd jobs --json; sharp_cmd tenants --json; sharp_cmd history --json' | jq -cS 'del(.nonce)'; }

@test "the standby takes over with the same books, and a job that insists meanwhile runs" {
    is_active sharp_am
    stands_by sharp_am2
    in_lab sharp_cmd tenants physics --max-jobs 3
    id=$(start_job --sharp=required -w 'n[1-2]')
    before=$(books)
    sharp_lab kill sharp_am
    wait_for 10 is_active sharp_am2
    assert_equal "$(books)" "$before"
    in_lab srun --jobid "$id" --overlap --sharp=required sh -c 'echo "started $SHARP_GRANT $SHARP_GRANT_KEY"; sharp_hello' >step
    grep -qF "$(job_output "$id" | grep started)" step
    sharp_lab start sharp_am
    wait_for 10 stands_by sharp_am
    assert_contains "$(in_lab sharp_cmd status)" 'localhost:6146 is active'
    sharp_lab kill sharp_am2
    in_lab srun --sharp=required -w 'n[3-4]' sharp_hello
    sharp_lab start sharp_am2
}

@test "a leader that was paused, or cut off from etcd, grants nothing and stands by" {
    sharp_lab kill --signal STOP sharp_am
    wait_for 10 is_active sharp_am2
    id=$(start_job --sharp=required -w 'n[1-2]')
    sharp_lab kill --signal CONT sharp_am
    wait_for 10 stands_by sharp_am
    sharp_lab kill --signal STOP relay2
    wait_for 10 is_active sharp_am
    run ! is_active sharp_am2
    sharp_lab kill --signal CONT relay2
    wait_for 10 stands_by sharp_am2
    is_granted "$id"
}

@test "one member of etcd may go; without a quorum, jobs keep their grants and new ones are told why" {
    id=$(start_job --sharp=required -w 'n[1-2]')
    sharp_lab kill etcd1
    in_lab srun --sharp=required -w 'n[3-4]' true
    sharp_lab kill etcd2
    is_told() { [[ $(in_lab srun --sharp -w 'n[3-4]' true 2>&1) == *'without a quorum of etcd'* ]]; }
    wait_for 20 is_told
    assert_contains "$(in_lab srun --jobid "$id" --overlap --sharp printenv SHARP_GRANT)" granted
    sharp_lab start etcd1
    sharp_lab start etcd2
    wait_for 20 is_granted "$id"
}
