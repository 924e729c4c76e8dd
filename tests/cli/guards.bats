#!/usr/bin/env bats
# The helpers' own checks can fail: each is shown a planted fault.
# shellcheck disable=SC2016,SC2154
load ../helpers/daemon
load ../helpers/planted

# with HELPER BODY: under the setup and teardown that the users of that helper have.
with() {
    local -A around=(
        [daemon]='setup() { daemon_prepare; daemon_start; }; teardown() { daemon_stop; }'
        [tenants]='setup() { am_prepare; rest_up; }; teardown() { am_down; }'
        [ufm]='setup() { ufm_setup; ufm_start; am_start; }; teardown() { ufm_teardown; }'
    )
    planted "$1" "${around[$1]}" "$(planted_test "$2")"
}

@test "with no fault planted, each daemon's teardown passes" {
    for helper in daemon tenants ufm; do
        with $helper true
        assert_status 0
    done
}

@test "a daemon that crashed, or ended by itself, fails its test" {
    for helper in daemon tenants ufm; do
        with $helper 'kill -KILL $DAEMON; wait_for 10 daemon_has_ended'
        was_caught 'sharp_am ended badly: expected status 0, got 137'
    done
    with daemon 'kill $DAEMON; wait_for 10 daemon_has_ended'
    was_caught 'got an end before it was told to'
}

@test "a daemon that exits badly when it is stopped fails its test" {
    with ufm 'daemon_stop
        (trap "exit 3" TERM; touch ready; while :; do sleep 0.05; done) 3>&- &
        DAEMON=$!
        wait_for 10 test -e ready'
    was_caught 'expected status 0, got 3'
}

@test "a token or a password in the log fails its test, also after a crash" {
    with ufm 'echo "sent $TOKEN" >>am.log'
    was_caught 'am.log:sent s3cretT0ken'
    for secret in '$ADMIN' '$READER' a-password; do
        with tenants "echo shown $secret >>am.log; am_kill"
        was_caught 'am.log:shown '
    done
}

@test "a sanitizer's report fails its test" {
    with daemon 'echo "a.c:1: runtime error: planted" >>am.log'
    was_caught 'am.log:a.c:1: runtime error'
    with ufm 'echo "ERROR: AddressSanitizer: planted" >>ufm.log'
    was_caught 'ufm.log:ERROR: AddressSanitizer'
}

@test "all_of runs every step, and fails if any does" {
    last() { echo last; }
    run -1 all_of false last
    assert_equal "$output" last
    run -0 all_of true last
}

@test "a program that fails has not shown that its output is empty, or lacks a text" {
    fails_early() { false | cat; }
    run -0 assert_prints_nothing true
    run -1 assert_prints_nothing echo text
    run -1 assert_prints_nothing fails_early
    run -0 assert_never_prints secret echo text
    run -1 assert_never_prints secret echo a secret
    run -1 assert_never_prints secret fails_early
    run -0 assert_no_match secret /dev/null
    run -1 assert_no_match secret <<<'a secret'
    run -1 assert_no_match secret "$BATS_TEST_TMPDIR/absent"
}

@test "a daemon that is down confirms nothing" {
    daemon_prepare
    run ! am_is true
    run ! ask '{"v":1,"op":"status"}'
    run ! release 1
    run ! daemon_start --topology_file absent
    assert_contains "$output" 'sharp_am did not start'
}

# Prints the lines in which a failure would go unheeded: in a teardown of several commands, after a
# lone !, before &&, and in a substitution whose output may be empty.
unheeded() {
    awk 'FNR == 1 { inside = 0 }
        inside && /^}/ { inside = 0 }
        inside && !/^ *(#|$)/ && commands++ ||
        /^teardown(_file)?\(\) *\{.*;.*;/ ||
        /^ +assert_lacks "\$\(/ || /^ +assert_equal "\$\(.*\)" (""|\047\047)$/ ||
        /^ +! / && !/\|\||\\$/ ||
        /^ +(assert_[a-z]+|run|wait_for) [^"\047]*(("[^"]*"|\047[^\047]*\047)[^"\047]*)* && (assert_|run |wait_for )/ &&
            !/\|\|/ { print FILENAME ":" FNR ":" $0 }
        /^teardown(_file)?\(\) *\{$/ { inside = 1; commands = 0 }' "$@"
}

# shellcheck disable=SC2016
@test "no test has a form in which bats would miss a failure" {
    cd "$BATS_TEST_TMPDIR"
    printf '%s\n' 'teardown() {' '    one' '    two' '}' 'teardown_file() { one; two; }' \
        'f() {' '    ! grep x y' '    assert_equal "a b" c &''& assert_equal d e' '}' \
        'teardown() { all_of one two; }' '    assert_lacks "$(a)" b' '    assert_equal "$(a)" ""' >bad.bats
    assert_equal "$(unheeded bad.bats | cut -d: -f2 | xargs)" '3 5 7 8 11 12'
    run -0 unheeded "$SOURCE_DIR"/tests/*/*.bats
    assert_equal "$output" ''
}
