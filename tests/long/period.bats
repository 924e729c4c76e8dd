#!/usr/bin/env bats
# sharp_cmd report against sacct, under real Slurm and slurmdbd. Run: scripts/test tests/long/period.bats
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

teardown() { lab_down; }

# seconds JOB FIELD
seconds() { in_lab env SLURM_TIME_FORMAT=%s sacct -nXP -j "$1" -o "$2"; }
has_end() { [[ $(seconds "$1" End) =~ ^[0-9]+$ ]]; }
total() { in_lab sharp_cmd report --json "${@:2}" | jq ".totals.$1"; }
has_waited() { (($(total wait_node_ms) >= $1)); }

# is_near WHAT MILLISECONDS SECONDS SLACK_SECONDS
is_near() {
    echo "# $1: $2 ms in the report, and $3 s by sacct" >&3
    (($2 >= ($3 - $4) * 1000 && $2 <= ($3 + $4) * 1000))
}

@test "tree-hours and waits agree with sacct's times, and two halves add up to the whole" {
    lab_up --accounting --nodes 6 --set tenant_max_jobs=1
    first=$(submit --sharp -N2 --wrap "until [ -e $SHARP_LAB_DIR/go ]; do sleep 0.2; done")
    wait_for 60 is_granted "$first"
    trees=$(total trees)
    in_lab srun --sharp -N2 true
    second=$(submit --sharp=wait -N2 --wrap 'sleep 10')
    wait_for 90 has_waited 40000
    touch "$SHARP_LAB_DIR/go"
    wait_for 90 has_end "$second"
    wait_for 60 pool_is_full
    assert_equal "$(total grants) $(total refusals) $(total no_evidence)" '2 1 2'

    # Trees pass from the first job to the second. A grant follows its job's start, and a release its end.
    start=$(seconds "$first" Start) handover=$(seconds "$first" End) end=$(seconds "$second" End)
    is_near 'each tree' $(($(total tree_ms) / trees)) $((end - start)) 4
    is_near 'each waiting node' $(($(total wait_node_ms) / 2)) $((handover - $(seconds "$second" Start))) 4
    # In the middle of a job, nothing depends on how fast Slurm is.
    assert_equal "$(total tree_ms --since $((handover - 10)) --until $((handover - 5)))" $((5000 * trees))
    for key in tree_ms wait_node_ms grants refusals; do
        assert_equal $(($(total $key --until $((handover - 5))) + $(total $key --since $((handover - 5))))) "$(total $key)"
    done
}
