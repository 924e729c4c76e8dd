#!/usr/bin/env bats
# The word measure under real Slurm, with a stand-in for NCCL. Run: scripts/test tests/long/measure.bats
# shellcheck disable=SC2016,SC2154
load ../helpers/lab
load ../helpers/measure

setup() {
    export PROFILED=$BATS_TEST_TMPDIR/profiled
    build_profiled "$PROFILED"
    # Three collectives on SHARP and one off it, as each task of a step sees them.
    export WORK="$PROFILED nodes=2,rank=\$SLURM_PROCID 3,COLLNET_DIRECT,256,ncclFloat32 1,RING,2,ncclFloat32"
}
teardown() { lab_down; }

last_job() { in_lab sharp_cmd history --json | jq '[.events[].job // empty | tonumber] | max'; }
has_no_notes() { ! compgen -G "$SHARP_LAB_DIR/state/nodes/*.tally" >/dev/null; }

@test "steps and the batch script add up, ranks do not multiply, and nothing is left behind" {
    lab_up
    id=$(submit --sharp=measure -N2 --wrap 'srun sh -c "$WORK"; srun --sharp=required sh -c "$WORK"; sh -c "$WORK"')
    await_counts "$id" '9 9216 3 24 reported'
    assert_contains "$(in_lab sharp_cmd why --job "$id")" '9 collectives (9 KiB) went to SHARP, and 3 collectives (24 B) did not'
    wait_for 30 has_no_notes

    # It is opt-in, and one step may opt in.
    id=$(submit --sharp -N2 --wrap 'srun sh -c "echo [\$NCCL_PROFILER_PLUGIN]"; srun --sharp=measure sh -c "$WORK"')
    await_counts "$id" '3 3072 1 8 reported'
    assert_equal "$(job_output "$id" | grep -cF '[]')" 2
}

@test "a killed task, a cancelled job and a requeue keep their counts, and a running job shows them" {
    lab_up
    run in_lab srun --sharp=measure -N2 sh -c "exec $WORK kill"
    await_counts "$(last_job)" '3 3072 1 8 reported'

    id=$(submit --sharp=measure -N2 --requeue --wrap 'srun sh -c "exec $WORK pause"')
    await_counts "$id" '3 3072 1 8 reported partial'
    in_lab scontrol requeue "$id"
    release_requeued "$id"
    has_paused_again() { (($(job_output "$id" | grep -c paused) == 4)); }
    wait_for 60 has_paused_again
    in_lab scancel --signal=KILL "$id"
    await_counts "$id" '3 3072 1 8 reported; 3 3072 1 8 reported'
    assert_contains "$(in_lab sharp_cmd why --job "$id")" '6 collectives (6 KiB) went to SHARP'
}

@test "a step ends while the daemon hangs, and its counts come afterwards" {
    lab_up
    id=$(submit --sharp=measure -N2 --wrap \
        'srun sh -c "echo ready; until [ -e go ]; do sleep 0.1; done; $WORK"; echo finished')
    both_are_ready() { (($(job_output "$id" | grep -c ready) == 2)); }
    wait_for 30 both_are_ready
    sharp_lab kill --signal STOP sharp_am
    touch go
    wait_for 30 job_said "$id" finished
    wait_for 60 queue_is_empty
    sharp_lab kill --signal CONT sharp_am
    await_counts "$id" '3 3072 1 8 reported'
}

@test "measure_use measures every grant, stands aside for the user's profiler, and tells silence from no use" {
    lab_up --set driver=advisory --site measure_use=yes
    in_lab srun --sharp -N2 sh -c "$WORK"
    await_counts "$(last_job)" '3 3072 1 8 reported'
    assert_equal "$(in_lab srun -N2 sh -c 'echo "[$NCCL_PROFILER_PLUGIN]"' | sort -u)" '[]'

    mkdir own
    touch own/libnccl-profiler.so
    echo NCCL_PROFILER_PLUGIN=mine >own/nccl.conf
    for own in NCCL_PROFILER_PLUGIN=mine "NCCL_CONF_FILE=$PWD/own/nccl.conf" "LD_LIBRARY_PATH=$PWD/own"; do
        run -0 in_lab env "$own" srun --sharp -N2 sh -c 'echo "[$NCCL_PROFILER_PLUGIN]"'
        assert_lacks "$output" libnccl-profiler-slurm-sharp
        assert_contains "$output" 'sharp: not measured: NCCL loads one profiler, and your'
        await_counts "$(last_job)" '0 0 0 0 stood_aside'
    done
    # The script's own variables must not pass for the user's, nor hide what it sets later.
    id=$(submit --sharp -N2 --wrap 'LD_LIBRARY_PATH=$PWD/own srun true; srun sh -c "$WORK"')
    await_counts "$id" '3 3072 1 8 reported stood_aside'

    in_lab srun --sharp -N2 true
    await_counts "$(last_job)" '0 0 0 0'
    assert_contains "$(in_lab sharp_cmd history --uses)" 'not measured: no report came'
}

@test "another user's job is measured" {
    lab_up
    need_other_user
    cp "$PROFILED" "$SHARP_LAB_DIR/profiled"
    as_nobody srun --sharp=measure -N2 sh -c "${WORK/$PROFILED//run/sharp-lab/profiled}"
    await_counts "$(last_job)" '3 3072 1 8 reported'
}

@test "a killed slurmstepd makes the counts partial, and leaves no segment or note" {
    lab_up
    id=$(submit --sharp=measure -N2 --wrap 'srun sh -c "$WORK"
        srun -t1 -N1 sh -c "echo \$SHARP_GRANT_TALLY >segment; kill -KILL \$PPID"')
    await_counts "$id" '3 3072 1 8 reported partial'
    in_lab scancel "$id"
    assert_no_match -E "^ *0 +$(<segment) " <(in_lab srun -w n4 cat /proc/sysvipc/shm)
    wait_for 60 has_no_notes
}

@test "a step that overwrites its tally's grant and key is still counted" {
    lab_up
    export SCRIBBLE='shmwrite($ENV{SHARP_GRANT_TALLY}, "\xff" x 240, 0, 240) or die'
    in_lab srun --sharp=measure -N2 sh -c "$WORK"'; perl -e "$SCRIBBLE"'
    await_counts "$(last_job)" '3 3072 1 8 reported'
    wait_for 30 has_no_notes
}

@test "array tasks, components and overlapping steps are counted apart, and other jobs get nothing" {
    lab_up --site measure_use=yes
    id=$(submit --sharp -N2 --exclusive --array=0-1 --wrap 'srun --overlap sh -c "$WORK" & srun --overlap sh -c "$WORK"; wait')
    await_counts "${id}_0" '6 6144 2 16 reported'
    await_counts "${id}_1" '6 6144 2 16 reported'

    printf '%s\n' '#!/bin/sh' '#SBATCH -N2 --exclusive --sharp' '#SBATCH hetjob' '#SBATCH -N2 --exclusive --sharp' \
        'srun --het-group=0,1 sh -c "$WORK"' 'srun --het-group=1 sh -c "$WORK"' 'srun --het-group=1 sh -c "$WORK"' >both
    id=$(submit both)
    await_counts "$id+0" '3 3072 1 8 reported'
    await_counts "$id+1" '6 6144 2 16 reported'

    in_lab salloc --sharp -N2 srun sh -c "$WORK"
    await_counts "$(last_job)" '3 3072 1 8 reported'
    wait_for 30 has_no_notes
    id=$(submit --sharp=off -N2 --wrap 'echo "[$NCCL_PROFILER_PLUGIN]"; sleep 600')
    wait_for 30 job_said "$id" '[]'
    has_no_notes
}

@test "a step with its own IPC namespace runs and is not taken for unused, and one that needs no trees gets nothing" {
    lab_up
    run -0 in_lab srun --sharp=measure -N1 sh -c 'echo "[$NCCL_PROFILER_PLUGIN]"'
    assert_contains "$output" '[]'
    in_lab srun -N1 unshare -i true || skip "tasks cannot have namespaces here"
    in_lab srun --sharp=measure -N2 unshare -i sh -c "$WORK"
    await_counts "$(last_job)" '0 0 0 0'
    assert_contains "$(in_lab sharp_cmd why --job "$(last_job)")" 'IPC namespace'
    wait_for 30 has_no_notes
}

@test "counts outlast restarts of slurmd and the daemon, and a preemption" {
    lab_up --nodes 2 --slurm PreemptType=preempt/partition_prio --slurm PreemptMode=CANCEL
    in_lab scontrol create PartitionName=urgent Nodes=ALL PriorityTier=9
    id=$(submit --sharp=measure -N2 --exclusive --wrap 'srun sh -c "exec $WORK pause"')
    await_counts "$id" '3 3072 1 8 reported partial'
    for name in n1 sharp_am; do
        sharp_lab kill "$name"
        sharp_lab start "$name"
    done
    in_lab srun -p urgent -N2 --exclusive true
    await_counts "$id" '3 3072 1 8 reported'
    wait_for 30 has_no_notes
}
