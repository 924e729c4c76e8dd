#!/usr/bin/env bats
# The lab helpers' own checks can fail: each is shown a planted fault.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab
load ../helpers/planted

teardown() { lab_down; }

@test "a node that Slurm drains for a failed Prolog fails its test" {
    planted lab 'teardown() { lab_down; }' "$(planted_test '
        is_drained() { [[ $(in_lab sinfo --noheader --format=%T) == drain* ]]; }
        lab_up --nodes 1 --slurm Prolog=/bin/false
        submit --wrap true
        wait_for 30 is_drained')"
    was_caught 'a log must not have /drain_nodes'
}

@test "a node that is drained by hand, in a lab that serves a whole file, fails that file" {
    planted lab 'setup_file() { lab_up --nodes 1; }' 'teardown_file() { lab_down; }' \
        "$(planted_test 'in_lab scontrol update nodename=n1 state=drain reason=planted')"
    was_caught 'a log must not have /drain_nodes'
}

@test "a sanitizer's report, a job that stays and a daemon that is down are each noticed" {
    lab_up --nodes 1
    # "|| false" turns errexit off, as bats does in a teardown.
    stuck() {
        # shellcheck disable=SC2317
        wait_for() { [[ $2 != queue_is_empty ]]; }
        end_all_jobs || false
    }
    run -1 stuck
    pool_is_full
    holders_are ''
    sharp_lab kill sharp_am
    run ! pool_is_full
    run ! holders_are ''
    echo 'ERROR: LeakSanitizer: planted' >log/planted
    run -1 lab_down
    assert_contains "$output" 'planted:ERROR: LeakSanitizer'
    run ! queue_is_empty
    rm log/planted
}

@test "a daemon that writes its file while the lab looks at it is not taken for dead" {
    # shellcheck source=lab/daemons.sh
    . "$SOURCE_DIR/lab/daemons.sh"
    INSIDE=$BATS_TEST_TMPDIR
    mkdir "$INSIDE/spool"
    # shellcheck disable=SC2317
    is_stopped() { echo '1 1' >"$INSIDE/spool/late.running"; }
    run -1 has_died late
    is_stopped
    has_died late
}

@test "an ibsim that dies at its start is named, with its last words" {
    cd "$BATS_TEST_TMPDIR"
    mkdir bin
    printf '#!/bin/sh\necho planted >&2; exit 1\n' >bin/ibsim
    chmod +x bin/ibsim
    PATH=$PWD/bin:$PATH run -1 sharp_lab up --dir lab --fabric ibsim
    assert_equal "$output" $'sharp_lab: ibsim did not start:\nplanted'
}
