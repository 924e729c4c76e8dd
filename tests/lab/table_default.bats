#!/usr/bin/env bats
# The table of jobs in the default set-up.
load ../helpers/table

setup_file() { table_lab_up; }
teardown_file() { lab_down; }

@test "default: each word" { check_enforced_rows words; }
@test "default: inherited variables" { check_enforced_rows variables; }
@test "default: components" { check_enforced_rows components; }
@test "default: observe" { check_observed_rows; }
@test "default: an outage" { check_outage_rows; }
