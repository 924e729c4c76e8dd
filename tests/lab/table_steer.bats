#!/usr/bin/env bats
# The table of jobs with the scheduler plugin.
load ../helpers/table

setup_file() { ! has_steering || table_lab_up --steer; }
setup() { need_steering; }
teardown_file() { lab_down; }

@test "steer: each word" { check_enforced_rows words; }
@test "steer: inherited variables" { check_enforced_rows variables; }
@test "steer: components" { check_enforced_rows components; }
@test "steer: observe" { check_observed_rows; }
@test "steer: an outage" { check_outage_rows; }
