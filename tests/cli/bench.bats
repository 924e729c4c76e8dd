#!/usr/bin/env bats
# bench/run, on commands that stand in for the benchmarks.
# shellcheck disable=SC2154
load ../helpers/common

@test "every benchmark runs, and a missed target or a failure is listed at the end and fails the run" {
    run -0 "$SOURCE_DIR/bench/run" 'echo "a: 1 (target 2)"'
    assert_equal "${lines[-1]}" 'No target was missed.'
    run -1 "$SOURCE_DIR/bench/run" 'echo "a: 3 (target 2, MISSED)"' 'echo b'
    assert_equal "${lines[1]}" b
    assert_equal "${lines[-1]}" '  a: 3 (target 2, MISSED)'
    run -1 "$SOURCE_DIR/bench/run" 'exit 3' 'echo b'
    assert_equal "${lines[0]}" b
    assert_equal "${lines[-1]}" '  exit 3: FAILED with status 3'
}
