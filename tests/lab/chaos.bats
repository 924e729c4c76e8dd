#!/usr/bin/env bats
# The short form of tests/long/chaos.
# shellcheck disable=SC2154
load ../helpers/common

@test "60 jobs end in random ways while daemons are killed" {
    run -0 "$SOURCE_DIR/tests/long/chaos" 60
    assert_contains "$output" '0 leaked, 0 drained, 0 wrongly released'
}
