#!/usr/bin/env bats
# What real Slurm tells the accounts. Run: scripts/test tests/long/charges.bats
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

teardown() { lab_down; }

totals() {
    in_lab socat -t 20 - UNIX-CONNECT:/run/sharp-lab/sharp_am.sock <<<'{"v":1,"op":"report"}' |
        jq -e "select(.ok) | .totals | $1"
}

@test "a job that ends while sharp_am is down is billed until its end" {
    local id ended granted
    lab_up
    id=$(start_job --sharp -N2)
    granted=$(in_lab sharp_cmd jobs --json | jq '.jobs[0].since')
    sleep 2
    sharp_lab kill sharp_am
    in_lab scancel "$id"
    ended=$(date +%s)
    # The outage is what is measured.
    sleep 10
    sharp_lab start sharp_am
    wait_for 30 holders_are ''
    totals ".grants == 1 and .tree_ms >= 2000 and .tree_ms <= 2000 * ($ended - $granted + 1)"
}

@test "a job that shrinks and then ends in an outage is billed for each part by Slurm's times" {
    local id granted shrunk ended
    lab_up --nodes 8 --accounting
    id=$(start_job --sharp=groups=4 -N8)
    granted=$(in_lab sharp_cmd jobs --json | jq '.jobs[0].since')
    sharp_lab kill sharp_am
    in_lab scontrol update jobid="$id" nodelist='n[1-2]'
    shrunk=$(date +%s)
    # These times are what is measured.
    sleep 10
    in_lab scancel "$id"
    ended=$(date +%s)
    sleep 5
    sharp_lab start sharp_am
    wait_for 30 holders_are ''
    totals ".grants == 1 and .tree_ms >= 18000
        and .tree_ms <= 6000 * ($shrunk - $granted + 1) + 2000 * ($ended - $granted + 1)"
}

@test "a job that the scheduler plugin keeps pending counts with the nodes that it asked for" {
    lab_up --steer
    in_lab sharp_cmd tenants --max-jobs 1
    start_job --sharp -N2
    submit --sharp=wait -N2 --wrap true
    wait_for 60 totals '.pending_node_ms >= 4000 and .wait_node_ms == 0'
}
