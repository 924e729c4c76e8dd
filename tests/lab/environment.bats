#!/usr/bin/env bats
# The environment matches the grant, and the trees match the job.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

teardown() { lab_down; }

# each_task VARIABLES SRUN_OPTION...: a sorted line for each task, joined by commas.
each_task() { in_lab srun "${@:2}" sh -c "echo \$SLURMD_NODENAME $1" 2>"$SHARP_LAB_DIR/said" | sort -V | paste -sd,; }
said() { cat "$SHARP_LAB_DIR/said"; }
groups_are() { [[ $(job_json "$1" | jq -c '[.group_hosts, .spares]') == "$2" ]]; }

quantum_lab() {
    sharp_cmd generate fat-tree --hosts 8 --hosts-per-leaf 4 --switch quantum >"$BATS_TEST_TMPDIR/fabric"
    lab_up --topology "$BATS_TEST_TMPDIR/fabric" --hosts 'n[1-8]'
}

@test "a job that names no type streams or is refused, and one that takes any is told what it got" {
    quantum_lab
    start_job --sharp -w 'n[1-2]'
    run -1 in_lab srun --sharp=required -w 'n[3-4]' true
    assert_contains "$output" 'denied: switch_full'
    run -1 in_lab sharp_cmd why 'n[3-4]'
    assert_equal "$(each_task '$SHARP_GRANT_TYPE $NCCL_COLLNET_ENABLE $HCOLL_ENABLE_SHARP' --sharp=required,any -w 'n[3-4]')" \
        'n3 llt 0 1,n4 llt 0 1'
    assert_contains "$(said)" 'NCCL will not use these trees; streaming was missed: switch_full: switch leaf1'
    run -1 in_lab srun --sharp=required,groups=2 -w 'n[5-8]' true
    assert_contains "$output" 'groups 0 and 1 of this job share switch leaf2'
    assert_contains "$output" 'waiting will not help; llt would fit; groups=1 would fit'
}

@test "a grant on fewer rails names its adapters to NCCL and UCC, and a verdict switches MPI too" {
    lab_up
    assert_equal "$(each_task '$NCCL_IB_HCA $UCC_TL_SHARP_DEVICES' --sharp=hcas=mlx5_1 -w 'n[1-2]')" \
        'n1 =mlx5_1:1 mlx5_1:1,n2 =mlx5_1:1 mlx5_1:1'
    assert_contains "$(said)" "on 1 of 2 rails; NCCL_IB_HCA confines the job's NCCL traffic"
    assert_equal "$(each_task '[$NCCL_IB_HCA] $HCOLL_ENABLE_SHARP $UCC_TL_SHARP_TUNE' --sharp=any -w 'n[1-2]')" 'n1 [] 1 inf,n2 [] 1 inf'
    assert_equal "$(each_task '$NCCL_COLLNET_ENABLE $HCOLL_ENABLE_SHARP $UCC_TL_SHARP_TUNE' --sharp -w n1)" 'n1 0 0 0'
}

@test "a user's value that disagrees with the grant gets one line, and one that agrees gets none" {
    lab_up
    assert_equal "$(NCCL_COLLNET_ENABLE=0 each_task '$NCCL_COLLNET_ENABLE' --sharp -w 'n[1-2]')" 'n1 0,n2 0'
    assert_equal "$(said | grep -c 'your own NCCL_COLLNET_ENABLE=0 stands')" 1
    assert_equal "$(NCCL_NET_PLUGIN=none each_task '[$NCCL_NET_PLUGIN]' --sharp=required -w 'n[1-2]')" 'n1 [],n2 []'
    assert_equal "$(said | grep -c 'overrules your NCCL_NET_PLUGIN=none')" 1
    NCCL_COLLNET_ENABLE=1 NCCL_IB_HCA=mlx5_0 each_task '' --sharp=hcas=mlx5_0 -w 'n[1-2]'
    assert_never_prints your said
}

@test "a component that did not ask may meet the other's ranks, and is left alone where none asks or it is observed" {
    lab_up
    local show='echo "$SLURMD_NODENAME=$NCCL_IGNORE_COLLNET_MISMATCH."'
    run -0 in_lab srun -w n3 sh -c "$show" : --sharp -w 'n[1-2]' true
    assert_contains "$output" 'n3=1.'
    run -0 in_lab srun -w n3 sh -c "$show" : -w 'n[1-2]' true
    assert_contains "$output" 'n3=.'
    in_lab sharp_cmd mode observe
    run -0 in_lab srun -w n3 sh -c "$show" : --sharp -w 'n[1-2]' true
    assert_contains "$output" 'n3=.'
}

@test "a program may choose its own communicator, but only under a streaming grant" {
    lab_up
    export SLURM_SHARP_UNSET=NCCL_COLLNET_ENABLE
    assert_equal "$(each_task '${NCCL_COLLNET_ENABLE-unset}' --sharp -w 'n[1-2]')" 'n1 unset,n2 unset'
    assert_equal "$(each_task '${NCCL_COLLNET_ENABLE-unset}' --sharp -w n1)" 'n1 0'
}

@test "on shared nodes each node gets the adapters beside its own GPUs" {
    local first second show='$SHARP_GRANT $SHARP_GRANT_HCAS'
    printf 'Name=gpu File=/dev/%s\n' null zero >"$BATS_TEST_TMPDIR/gres.conf"
    lab_up --nodes 2 --node Gres=gpu:2 --slurm GresTypes=gpu --file "$BATS_TEST_TMPDIR/gres.conf" --site gpu_hcas=mlx5_0,mlx5_1
    assert_equal "$(each_task '$SHARP_GRANT' --sharp -N2)" 'n1 denied,n2 denied'
    assert_contains "$(said)" 'the job has no GPU on n1'
    assert_equal "$(each_task "$show" --sharp=hcas=mlx5_0 -N2)" 'n1 granted mlx5_0:1,n2 granted mlx5_0:1'
    first=$(start_job --gres=gpu:1 -w n1)
    second=$(submit --sharp=required --gres=gpu:1 -N2 --wrap "srun sh -c 'echo \$SLURMD_NODENAME $show' | sort | paste -sd,; sleep 600")
    wait_for 30 job_said "$second" 'n1 granted mlx5_1:1,n2 granted mlx5_0:1'
    in_lab scancel "$first"
    assert_equal "$(each_task "$show" --sharp=required --gres=gpu:1 -N2)" 'n1 granted mlx5_0:1,n2 granted mlx5_1:1'
}

@test "groups may be cyclic, and a spare takes part when a node is lost" {
    local id show='echo $SLURMD_NODENAME:${SHARP_GRANT_GROUP-spare}:$NCCL_COLLNET_ENABLE'
    lab_up --accounting --nodes 5
    id=$(submit --no-kill --sharp=required,groups=2:cyclic,spare=1 -N5 --wrap "
        srun sh -c '$show' | sort | paste -sd,
        until [ -e $PWD/go ]; do sleep 0.1; done
        srun -N4 -n4 -x n2 sh -c '$show' | sort | paste -sd,; sleep 600")
    wait_for 30 job_said "$id" n1:0:1,n2:1:1,n3:0:1,n4:1:1,n5:spare:0
    groups_are "$id" '[["n[1,3]","n[2,4]"],"n5"]'
    in_lab scontrol update nodename=n2 state=down reason=test
    wait_for 20 groups_are "$id" '[["n[1,4]","n[3,5]"],null]'
    touch go
    wait_for 30 job_said "$id" n1:0:1,n3:1:1,n4:0:1,n5:1:1
    events_are "$id" 'granted shrunk released granted'
    assert_contains "$(in_lab sharp_cmd why --job "$id")" 'lost: n2'
    wait_for 20 comment_has "$id" "id=$(job_json "$id" | jq -r .grant)"
    wait_for 20 comment_has "$id" spares_used=1
    sharp_lab kill sharp_am
    rm -r "$SHARP_LAB_DIR"/state/sharp_am
    sharp_lab start sharp_am
    wait_for 20 groups_are "$id" '[["n[1,4]","n[3,5]"],null]'
}

@test "groups follow Slurm's order of ranks, which from 26.05 is the topology's" {
    printf '%s\n' 'SwitchName=a Nodes=n1,n3' 'SwitchName=b Nodes=n2,n4' 'SwitchName=top Switches=a,b' >"$BATS_TEST_TMPDIR/topology.conf"
    lab_up --slurm TopologyPlugin=topology/tree --file "$BATS_TEST_TMPDIR/topology.conf"
    run -0 --separate-stderr in_lab srun --sharp=required,groups=2 -N4 -m block sh -c 'echo $SLURM_PROCID $SHARP_GRANT_GROUP'
    assert_equal "$(sort <<<"$output" | paste -sd,)" '0 0,1 0,2 1,3 1'
}

@test "what can never be granted is refused at submission, where it would be enforced" {
    lab_up
    run ! in_lab srun --sharp=required -N1 true
    assert_contains "$output" 'too_few_hcas: a tree needs two members, and the job has one node; this can never be granted'
    printf '#!/bin/sh\n#SBATCH -N4 --sharp=wait,groups=3\ntrue\n' >job.sh
    run ! submit job.sh
    assert_contains "$output" '4 nodes cannot form 3 equal groups'
    run ! in_lab salloc --sharp=required,spare=1 -N2 true
    assert_prints_nothing in_lab squeue --noheader --states=all
    in_lab srun --sharp -N1 true
    in_lab sbatch --test-only -N3-4 --sharp=required,groups=2 --wrap true
    in_lab sharp_cmd mode observe
    run -0 in_lab srun --sharp=required -N1 true
    assert_contains "$output" 'nothing was reserved'
    in_lab sharp_cmd mode observe --partitions main
    run ! in_lab sbatch -p main --sharp=required -N1 --wrap true
}

@test "a step that names other trees keeps its job's required" {
    local id
    lab_up
    id=$(submit --sharp=required -N2 --wrap 'srun --sharp=llt echo kept running; echo status $?; srun --sharp=preferred,llt echo chose to')
    wait_for 30 job_said "$id" 'chose to'
    job_said "$id" 'status 1'
    assert_never_prints 'kept running' job_output "$id"
}
