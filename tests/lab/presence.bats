#!/usr/bin/env bats
# Nodes that lack the plugin, and nodes that sleep. Each test goes on from the one before.
# shellcheck disable=SC2154,SC2016
load ../helpers/lab

setup_file() {
    lab_up --nodes 5 --hooks --no-plugin n1 --set driver=advisory \
        --slurm SuspendProgram=/bin/true --slurm ResumeProgram=/bin/true \
        --slurm SuspendTime=100000 --slurm SuspendTimeout=1 --slurm ResumeTimeout=600
    # n5 has reported, and comes back without the plugin.
    wait_for 10 status_is '.nodes.reports == 4'
    sharp_lab kill n5
    # Slurm tells two slurmd apart only by the second.
    wait_for 2 is_after "$EPOCHSECONDS"
    : >state/hardware/n5.plugstack
    sharp_lab start n5
    # Slurm takes its time over this, so it begins here.
    sharp_lab pull n4/mlx5_0
    wait_for 10 status_is '.nodes.ports_down.count == 1'
    sharp_lab kill n4
    in_lab scontrol update nodename=n4 state=power_down_force
}

teardown_file() { lab_down; }

is_after() { ((EPOCHSECONDS > $1)); }
status_is() { in_lab sharp_cmd status --json | json_is "$1"; }
node_state_has() { [[ $(in_lab scontrol show node "$1") == *"$2"* ]]; }
has_event() { [[ $(events "$1") == *"$2"* ]]; }

@test "a job that insists does not run on a node without the plugin, and ranks never disagree" {
    run -1 in_lab srun --sharp=required -w 'n[1-2]' echo ran
    assert_contains "$output" 'denied: no_plugin: slurmd on n1 has not loaded'
    run ! grep -x ran <<<"$output"
    run -1 in_lab salloc --sharp=required -w 'n[1-2]' true
    assert_contains "$output" 'no_plugin: slurmd on n1'
    run ! in_lab srun -w n3 true : --sharp=required -w 'n[1-2]' true
    assert_contains "$output" 'no_plugin: slurmd on n1'
    run -0 in_lab env NCCL_COLLNET_ENABLE=1 srun --sharp -w 'n[1-2]' printenv NCCL_COLLNET_ENABLE
    assert_equal "$(grep -cx 0 <<<"$output")" 2
    switches='echo "$SLURMD_NODENAME has $NCCL_COLLNET_ENABLE $UCC_TL_SHARP_TUNE"'
    run -0 in_lab env NCCL_COLLNET_ENABLE=1 srun -w n3 sh -c "$switches" : --sharp -w 'n[1-2]' sh -c "$switches"
    assert_equal "$(grep ' has [01] ' <<<"$output" | sort | paste -sd,)" 'n1 has 0 0,n2 has 0 0,n3 has 1 '
    assert_lacks "$output" 'one node'
    run -0 in_lab env NCCL_COLLNET_ENABLE=1 srun -w 'n[1-2]' sh -c "$switches" : -w n3 sh -c "$switches"
    assert_equal "$(grep ' has [01] ' <<<"$output" | sort | paste -sd,)" 'n1 has 0 0,n2 has 0 0,n3 has 1 '
    wait_for 15 status_is '.nodes.without_plugin.count == 2'
    run in_lab sharp_cmd doctor
    assert_contains "$output" 'without the plugin, so their jobs get no SHARP (2): n1, n5'
}

@test "a batch job that insists is kept off the node, or cancelled if it gets there" {
    id=$(submit --sharp=required -N2 --wrap 'echo "$SLURM_JOB_NODELIST $SHARP_GRANT"')
    wait_for 30 job_said "$id" 'granted'
    assert_equal "$(job_field "$id" NodeList)" 'n[2-3]'
    id=$(submit --hold --sharp=required -N2 --wrap 'sleep 600')
    in_lab scontrol update jobid="$id" excnodelist= reqnodelist='n[1-2]'
    in_lab scontrol release "$id"
    wait_for 30 job_is "$id" CANCELLED
    wait_for 10 comment_has "$id" no_plugin
    end_all_jobs
}

@test "a preferred batch job that starts on the node has SHARP off on every rank" {
    local script='srun sh -c "echo \$NCCL_COLLNET_ENABLE/\$UCC_TL_SHARP_TUNE" | paste -sd" "'
    id=$(NCCL_COLLNET_ENABLE=1 submit --sharp -w 'n[1-2]' --wrap "$script")
    wait_for 30 job_said "$id" '0/0 0/0'
    id=$(NCCL_COLLNET_ENABLE=1 submit -w 'n[1-2]' --wrap "$script")
    wait_for 30 job_said "$id" '0/0 0/0'
    id=$(submit --sharp -w 'n[2-3]' --wrap 'echo "is $NCCL_COLLNET_ENABLE."')
    wait_for 30 job_said "$id" 'is 1.'
    end_all_jobs
}

@test "a node that sleeps with its ports down is judged once it is up" {
    wait_for 30 node_state_has n4 POWERED_DOWN
    id=$(submit --sharp=required -w 'n[3-4]' --wrap 'echo ran')
    wait_for 30 has_event "$id" denied
    wait_for 30 node_state_has n4 POWERING_UP
    sharp_lab restore n4/mlx5_0
    # With -b, slurmd says that its node has just booted.
    in_lab sharp_lab inside spawn_node n4 slurmd -D -b -N n4
    wait_for 60 job_said "$id" ran
    assert_contains "$(job_output "$id")" granted
    status_is '.nodes.without_plugin.count == 2'
}
