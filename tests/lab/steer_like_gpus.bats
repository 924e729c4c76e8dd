#!/usr/bin/env bats
# What Slurm does for a GPU, the scheduler plugin does for a tree. The fabric has two Quantum leaves
# of four nodes, each of which carries one streaming tree, and one spine. The node e1 is not in it.
# shellcheck disable=SC2016,SC2154
load ../helpers/lab

setup_file() {
    has_steering || return 0
    cd "$BATS_FILE_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 8 --hosts-per-leaf 4 --spines 1 --switch quantum >fabric
    cp fabric whole
    printf 'Name=gpu File=/dev/%s\n' null zero >gres.conf
    lab_up --topology "$PWD/fabric" --hosts 'e1,n[1-8]' --steer --set driver=advisory --site watch_interval=1 \
        --slurm PreemptType=preempt/partition_prio --slurm PreemptMode=CANCEL --slurm Licenses=sharp:100 \
        --set fabric_loss_grace=0 --set fabric_update_interval=1 \
        --node Gres=gpu:2 --slurm GresTypes=gpu --file "$PWD/gres.conf" \
        --slurm 'PartitionName=urgent Nodes=ALL PriorityTier=2'
}

setup() { need_steering && cd "$SHARP_LAB_DIR" || return; }
teardown() { ! has_steering || end_all_jobs; }
teardown_file() { lab_down; }

hold() { start_job --exclusive --sharp=required -t 30 "$@"; }
occupy() { start_job --exclusive -t 30 "$@"; }
ask() { submit --exclusive "$@" --wrap 'echo "is $SHARP_GRANT on $SLURM_JOB_NODELIST"'; }
would_start_at() { [[ $(in_lab sbatch --test-only "${@:2}" --wrap true 2>&1) == *"to start at $1"* ]]; }
srun_is_denied() {
    local said
    if said=$(LAB_TIMEOUT=30 in_lab srun "$@" true 2>&1); then return 1; fi
    [[ $said == *'sharp: denied: '* ]]
}
slurm_says() { [[ $(job_field "$1" system_comment) == *"$2"* ]]; }

@test "an urgent job preempts the job that has both the nodes and the tree" {
    local bystanders=() holder id
    holder=$(hold -w 'n[3-4]')
    bystanders+=("$(occupy -w 'n[1-2]')" "$(occupy -w e1)" "$(occupy -p urgent -w 'n[5-8]')")
    id=$(ask -p urgent --sharp=wait -N2)
    wait_for 30 job_said "$id" 'is granted on n[3-4]'
    run ! job_is "$holder" RUNNING
    for id in "${bystanders[@]}"; do job_is "$id" RUNNING; done
}

@test "a required job that would preempt in vain is refused, and its srun is told why" {
    local bystander id
    hold -p urgent -w 'n[1-2,5-6]'
    bystander=$(occupy -w 'e1,n[3-4,7-8]')
    id=$(ask -p urgent --sharp=required -N2)
    wait_for 20 job_is "$id" CANCELLED
    slurm_says "$id" 'sharp: denied: '
    # On a busy machine the cancellation may overtake the message.
    wait_for 30 srun_is_denied -p urgent --exclusive --sharp=required -N2
    job_is "$bystander" RUNNING
}

@test "with idle nodes, a job preempts for a tree only under preempt_for_trees" {
    local holder id
    holder=$(hold -w 'n[1-2,5-6]')
    id=$(ask -p urgent --sharp=wait -N2 -x e1)
    wait_for 20 slurm_says "$id" switch_full
    job_is "$holder" RUNNING
    echo 'preempt_for_trees yes' >>etc/sharp_slurm.conf
    wait_for 30 job_said "$id" 'is granted'
    sed -i '$d' etc/sharp_slurm.conf
    run ! job_is "$holder" RUNNING
}

@test "a required job pends for nodes that can have trees" {
    local busy id
    busy=$(occupy -w 'n[2-8]')
    id=$(ask --sharp=required -N2)
    wait_for 20 slurm_says "$id" 'e1 is not in the fabric; other nodes can have trees'
    in_lab scancel "$busy"
    wait_for 20 job_said "$id" 'is granted'
}

@test "a reservation with the licence keeps its trees from jobs that would outlast its start" {
    local lengthy short
    in_lab scontrol create reservation reservationname=kept users=root nodes='n[1-2]' licenses=sharp:1 \
        starttime=now+10minutes duration=30
    short=$(ask --sharp -w 'n[3-4]' -t 5)
    wait_for 20 job_said "$short" 'is granted'
    lengthy=$(ask --sharp -w 'n[3-4]' -t 60)
    wait_for 20 job_said "$lengthy" 'is denied'
    in_lab scontrol delete reservationname=kept
}

@test "a reservation keeps its trees for a pending job that insists" {
    local inside outside
    in_lab scontrol create reservation reservationname=kept users=root nodes='n[1-2]' \
        starttime=now+10minutes duration=30
    inside=$(ask --sharp=required --reservation=kept -N2 -t 5)
    outside=$(submit --sharp -w 'n[3-4]' -t 60 --wrap 'echo "is $SHARP_GRANT"; sleep 600')
    wait_for 20 job_said "$outside" 'is denied'
    in_lab scontrol update reservationname=kept starttime=now
    wait_for 30 job_said "$inside" 'is granted'
    wait_for 20 job_is "$inside" COMPLETED
    in_lab scontrol delete reservationname=kept
}

@test "jobs at their limit hold nobody up, and keep their own begin time" {
    local holder plain array eligible
    in_lab sharp_cmd tenants --max-jobs 1
    holder=$(hold -A a -N2)
    wait_for 10 would_start_at "$(job_field "$holder" EndTime)" -A a --sharp=wait -N2
    array=$(submit -A a --array=1-2 --exclusive --sharp=wait -N6 -t 60 --wrap 'echo "is $SHARP_GRANT" >>verdicts')
    wait_for 20 slurm_says "$array" tenant_limit
    # It is too long for backfill to run it before the array, if the array kept nodes.
    plain=$(ask -A b -N6 -t 600)
    wait_for 20 job_is "$plain" COMPLETED
    eligible=$(date +%FT%T)
    in_lab scancel "$holder"
    wait_for 30 queue_is_empty
    in_lab sharp_cmd tenants --max-jobs 0
    assert_equal "$(cat verdicts)" $'is granted\nis granted'
    [[ ! $(job_field "${array}_2" EligibleTime) > $eligible ]]
}

@test "a heterogeneous job whose parts cannot have trees together ends, and one whose parts can runs" {
    local id
    printf '%s\n' '#!/bin/sh' '#SBATCH -N2 --exclusive --sharp=wait' '#SBATCH hetjob' '#SBATCH -N2 --exclusive --sharp=wait' 'echo ran' >two
    sed 's/-N2/-N3/; s/^echo ran/#SBATCH hetjob\n#SBATCH -N2 --exclusive --sharp=wait\n&/' two >three
    id=$(submit two)
    wait_for 30 job_said "$id" ran
    id=$(submit three)
    wait_for 30 job_said "$id" 'not running, since SHARP is required'
}

@test "groups are found for -n, --contiguous and a range" {
    in_lab srun --exclusive -x e1 --sharp=required,groups=2 -n4 --ntasks-per-node=1 true
    in_lab srun --exclusive --sharp=required,groups=2 -N4 --contiguous true
    run -0 in_lab srun --exclusive --sharp=required,groups=2 -N4-7 sh -c 'echo $SLURM_JOB_NUM_NODES'
    assert_contains "$output" $'\n6'
}

@test "a job that takes all GPUs of its nodes pends, however it asks for them" {
    local ids=() id
    hold -w 'n[1-2,5-6]'
    echo 'gpu_hcas mlx5_0,mlx5_0' >>etc/sharp_slurm.conf
    # The plugin has read the file once a job with a share of the GPUs is no longer kept pending.
    id=$(submit --sharp=wait -N2 -x e1 --gres=gpu:1 --wrap true)
    wait_for 20 job_is "$id" RUNNING
    in_lab scancel "$id"
    for gpus in --gres=gpu:2 --gpus=4 --gpus-per-node=2 '--gpus-per-task=1 -n4'; do
        # shellcheck disable=SC2086
        ids+=("$(submit --sharp=wait -N2 -x e1 -t 5 $gpus --wrap true)")
    done
    for id in "${ids[@]}"; do wait_for 20 slurm_says "$id" 'sharp: waiting: '; done
    sed -i '$d' etc/sharp_slurm.conf
}

@test "a wait job pends for a repair" {
    local id
    has_no_trees_for_six() { ! in_lab sbatch --test-only --sharp=wait -N6 --wrap true; }
    sharp_cmd generate fat-tree --hosts 4 --hosts-per-leaf 4 --spines 1 --switch quantum >../fabric
    wait_for 20 grep -q 'the fabric changed' log/sharp_am.out
    # The job is not to start before the plugin has the new fabric.
    wait_for 20 has_no_trees_for_six
    id=$(ask --sharp=wait -N6)
    wait_for 20 slurm_says "$id" 'once the fabric is repaired'
    cp ../whole ../fabric
    wait_for 60 job_said "$id" 'is granted'
}

# It changes how Slurm preempts, so it comes last.
@test "under gang scheduling too, a victim frees its nodes and its tree" {
    local holder id
    sed -i 's/^PreemptMode=.*/PreemptMode=SUSPEND,GANG/; s/^PartitionName=main .*/& PreemptMode=CANCEL/' etc/slurm.conf
    sharp_lab kill --signal TERM slurmctld
    sharp_lab start slurmctld
    wait_for 20 eval 'in_lab sharp_cmd status --json | json_is ".steering[0].plugin.begun.calls == 0 and .steering[0].plugin.current"'
    holder=$(hold -w 'n[1-2,5-6]')
    occupy -p urgent -w 'e1,n[3-4,7-8]'
    id=$(ask -p urgent --sharp=required -N2)
    wait_for 30 job_said "$id" 'is granted'
    run ! job_is "$holder" RUNNING
}
