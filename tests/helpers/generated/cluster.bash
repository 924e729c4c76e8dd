# shellcheck shell=bash disable=SC2034
# The cluster of a seed. Nodes n1 to n$IN_FABRIC are on Quantum leaves, each of which carries one
# streaming tree. The others, up to n$NODES, are outside the fabric.

PER_LEAF=4

choose_cluster() {
    local modes=(OFF CANCEL REQUEUE 'SUSPEND,GANG') topologies=(none tree) node
    seed_dice "$SEED"
    # Any four seeds in a row have every mode.
    PREEMPT_MODE=${modes[SEED % 4]}
    roll 3 4 && LEAVES=$ROLL
    roll 1 2 && SPINES=$ROLL
    IN_FABRIC=$((LEAVES * PER_LEAF))
    roll 0 2 && NODES=$((IN_FABRIC + ROLL))
    ! slurm_is_at_least 23.11 || topologies+=(block)
    pick "${topologies[@]}" && TOPOLOGY=$PICK
    pick yes no && PREEMPTS_FOR_TREES=$PICK
    pick yes no no && MAPS_GPUS=$PICK
    pick yes no && CAN_SLEEP=$PICK
    pick yes no no && HAS_LICENSE=$PICK
    HAS_SEGMENTS=no
    if [[ $TOPOLOGY == block ]] && slurm_is_at_least 24.05; then HAS_SEGMENTS=yes; fi
    pick 1 3 3
    local heaviest=$PICK
    WEIGHTS=()
    for ((node = 1; node <= NODES; node++)); do
        roll 1 "$heaviest" && WEIGHTS[node]=$ROLL
    done
}

describe_cluster() {
    echo "$LEAVES leaves of $PER_LEAF nodes, $SPINES spines, $((NODES - IN_FABRIC)) nodes outside;" \
        "PreemptMode=$PREEMPT_MODE, preempt_for_trees $PREEMPTS_FOR_TREES, topology $TOPOLOGY," \
        "gpu_hcas $MAPS_GPUS, power saving $CAN_SLEEP, licence $HAS_LICENSE; weights ${WEIGHTS[*]}"
}

print_topology() {
    local kind=Switch first last count=0
    [[ $TOPOLOGY != block ]] || kind=Block
    for ((first = 1; first <= NODES; first += PER_LEAF)); do
        last=$((first + PER_LEAF - 1))
        ((last <= NODES)) || last=$NODES
        echo "${kind}Name=s$((++count)) Nodes=n[$first-$last]"
    done
    [[ $TOPOLOGY == block ]] || echo "SwitchName=top Switches=s[1-$count]"
}

# With -b, slurmd says that its node has just booted. In a frozen state nodes stay asleep.
# slurmctld starts this program with signals blocked, which slurmd must not inherit.
print_resume_program() {
    cat <<END
#!/usr/bin/env bash
export PATH=${PATH@Q}:/usr/sbin SLURM_CONF=/run/sharp-lab/etc/slurm.conf
[[ ! -e /run/sharp-lab/frozen ]] || exit 0
for node in \$(scontrol show hostnames "\$1"); do
    sharp_lab inside is_running "\$node" ||
        env --default-signal sharp_lab inside spawn "\$node" slurmd -D -b -N "\$node"
done
END
}

# Makes its files in the current directory.
start_cluster() {
    local sharing='' options
    sharp_cmd generate fat-tree --hosts "$IN_FABRIC" --hosts-per-leaf "$PER_LEAF" --spines "$SPINES" \
        --switch quantum >fabric
    printf 'Name=gpu File=/dev/%s\n' null zero >gres.conf
    [[ $PREEMPT_MODE != SUSPEND* ]] || sharing=OverSubscribe=FORCE:1
    # With so few tests in a pass of backfill, a small pile of jobs can use them up. A requeued job
    # is held back until its credential has expired.
    options=(--steer --topology fabric --hosts "n[1-$NODES]" --set driver=advisory
        --site watch_interval=1 --site steer_stale_after=120 --site "preempt_for_trees=$PREEMPTS_FOR_TREES"
        --node Gres=gpu:2 --slurm GresTypes=gpu --file gres.conf
        --slurm "SchedulerParameters=batch_sched_delay=0,bf_interval=1,sched_min_interval=0,sched_interval=1,bf_max_job_test=$BACKFILL_TESTS"
        --slurm 'AuthInfo=socket=/run/munge/munge.socket.2,cred_expire=15'
        --slurm JobCompType=jobcomp/filetxt --slurm JobCompLoc=/run/sharp-lab/log/runs
        --slurm "PartitionName=main Nodes=ALL Default=YES PriorityTier=1 $sharing"
        --slurm "PartitionName=urgent Nodes=ALL PriorityTier=2 $sharing")
    [[ $PREEMPT_MODE == OFF ]] ||
        options+=(--slurm PreemptType=preempt/partition_prio --slurm "PreemptMode=$PREEMPT_MODE")
    [[ $MAPS_GPUS == no ]] || options+=(--site 'gpu_hcas=mlx5_0,mlx5_0')
    [[ $HAS_LICENSE == no ]] || options+=(--slurm Licenses=sharp:1000)
    if [[ $TOPOLOGY != none ]]; then
        print_topology >topology.conf
        options+=(--slurm "TopologyPlugin=topology/$TOPOLOGY" --file topology.conf)
    fi
    if [[ $CAN_SLEEP == yes ]]; then
        print_resume_program >resume
        chmod +x resume
        options+=(--slurm SuspendProgram=/bin/true --slurm ResumeProgram=/run/sharp-lab/resume
            --slurm SuspendTime=100000 --slurm SuspendTimeout=1 --slurm ResumeTimeout=600)
    fi
    sharp_lab up "${options[@]}"
}

# slurmctld forgets them when it restarts.
set_weights() {
    local node
    local -A by_weight=()
    for node in "${!WEIGHTS[@]}"; do by_weight[${WEIGHTS[node]}]+=n$node,; done
    for node in "${!by_weight[@]}"; do
        scontrol update nodename="${by_weight[$node]%,}" weight="$node"
    done
}
