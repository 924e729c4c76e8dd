#!/usr/bin/env bats
# One round of the generated test of the scheduler plugin. tests/long/scheduler runs many.
load ../helpers/lab

setup() { need_steering; }

# This seed's cluster cancels its victims, and has weights and nodes outside the fabric.
@test "the scheduler plugin keeps its invariants for generated jobs" {
    timeout -k 20 400 "$SOURCE_DIR/tests/helpers/generated/run" "$BATS_TEST_TMPDIR/lab" 1 13 3>&-
}
