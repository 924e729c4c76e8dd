#!/usr/bin/env bats
# The table of jobs with the controller hooks.
load ../helpers/table

setup_file() { table_lab_up --hooks; }
teardown_file() { lab_down; }

@test "hooks: each word" { check_enforced_rows words; }
@test "hooks: inherited variables" { check_enforced_rows variables; }
@test "hooks: components" { check_enforced_rows components; }
@test "hooks: observe" { check_observed_rows; }
@test "hooks: an outage" { check_outage_rows; }
