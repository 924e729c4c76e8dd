#!/usr/bin/env bats
# One round of the generated test of the scheduler plugin. tests/long/scheduler runs many.
load ../helpers/lab

setup() { need_steering; }

# This seed's cluster requeues its victims, and its round tells good choices from bad for each invariant.
@test "the scheduler plugin keeps its invariants for generated jobs" {
    timeout -k 20 400 "$SOURCE_DIR/tests/helpers/generated/run" "$BATS_TEST_TMPDIR/lab" 1 14 3>&-
}
