# shellcheck shell=bash disable=SC2034,SC2153
# A frozen state of running jobs, and probes that are submitted into it. A probe without --sharp
# goes straight to Slurm's own plugin, so its outcome is the reference.

choose_frozen_state() {
    local node=1 last options
    FROZEN=() SLEEPERS=()
    pick 25 40 60 95
    local busy=$PICK
    while ((node <= NODES)); do
        roll 1 2 && last=$((node + ROLL))
        # Slurm refuses a small job whose nodes lie in two blocks.
        if [[ $TOPOLOGY == block ]] && (((node - 1) / PER_LEAF != (last - 1) / PER_LEAF)); then
            last=$((NODES + 1))
        fi
        if ((last <= NODES)) && chance "$busy"; then
            pick --exclusive --exclusive --exclusive --ntasks-per-node=1
            options="-N$((last - node + 1)) -w n[$node-$last] $PICK"
            pick --sharp --sharp '' && options+=" $PICK"
            pick main main main urgent
            FROZEN+=("$options -p $PICK -t $((60 + node))")
            node=$((last + 1))
            continue
        fi
        if chance 35 && [[ $CAN_SLEEP == yes ]]; then SLEEPERS+=("n$node"); fi
        node=$((node + 1))
    done
}

sleepers_sleep() {
    local states node result=0
    states=$(sinfo -hN -p main -o '%N %t') || return
    for node in "${SLEEPERS[@]}"; do
        case $(grep "^$node " <<<"$states") in
        *' idle~') continue ;;
        *[%!]) ;;
        *) scontrol update nodename="$node" state=power_down_force ;;
        esac
        result=1
    done
    return $result
}

frozen_jobs_run() { [[ $(squeue -h -t R -o %j | grep -c '^frozen') == "${#FROZEN[@]}" ]]; }

# Slurm's choice of victims depends on the jobs' order, so they are always started all together.
freeze() {
    local i options
    touch frozen
    for i in "${!FROZEN[@]}"; do
        read -ra options <<<"${FROZEN[i]}"
        timeout 60 salloc --no-shell -J "frozen$i" -A frozen "${options[@]}" &>>"$ROUND_DIR/said" ||
            give_up "cannot start the frozen job ${FROZEN[i]}"
    done
    await 60 sleepers_sleep || give_up "${SLEEPERS[*]} do not fall asleep"
}

frozen_jobs_are_gone() { ! squeue -h -o %j | grep -q '^frozen'; }

thaw() {
    squeue -h -o '%i %j' | awk '$2 ~ /^frozen/ { print $1 }' | xargs -r scancel --quiet
    await 60 frozen_jobs_are_gone || give_up "the frozen jobs do not end"
}

# Sets ID, STATE, PLACED and VICTIMS. It fails while Slurm has no job of that name.
look_at_probe() {
    local id name state nodes i
    local -A running=()
    ID='' STATE=rejected PLACED='' VICTIMS=''
    while read -r id name state nodes; do
        [[ $state != RUNNING ]] || running[$name]=yes
        [[ $name != "$1" ]] || ID=$id STATE=$state PLACED=$nodes
    done < <(squeue -h -t all -o '%i %j %T %N')
    for i in "${!FROZEN[@]}"; do
        [[ -n ${running[frozen$i]-} ]] || VICTIMS+=" frozen$i"
    done
    [[ -n $ID ]]
}

probe_is_known() { look_at_probe "$1" || ! kill -0 "$2" 2>/dev/null; }
probe_left_queue() { look_at_probe "$1" && [[ $STATE != PENDING ]]; }
probe_is_gone() { [[ -z $(squeue -h -n "$1") ]]; }
has_verdict() { sharp_cmd history --json --job "$1" | json_is '.events | length > 0'; }

# Sets OUTCOME to all that invariants 1 and 2 compare, and SHARE, COST and BOOTS to its parts.
sum_up_probe() {
    local node count=0 weight=0
    BOOTS=0
    for node in ${PLACED:+$(scontrol show hostnames "$PLACED")}; do
        count=$((count + 1))
        weight=$((weight + WEIGHTS[${node#n}]))
        [[ " ${SLEEPERS[*]} " != *" $node "* ]] || BOOTS=$((BOOTS + 1))
    done
    SHARE="$count nodes, victims:$VICTIMS" COST=$((1000 * BOOTS + weight))
    OUTCOME="$count nodes of weight $weight, $BOOTS asleep, victims:${VICTIMS:- none}"
}

# probe SECONDS [OPTION]...: submits the chosen job, notes what becomes of it, and restores the state.
# Slurm tries to start an salloc as it accepts it, so one that is first seen pending has had its turn.
# It is given the seconds for further turns.
probe() {
    local name=probe$ROUND.$((++PROBES)) patience=$1 salloc
    timeout 300 salloc --no-shell -J "$name" "${OPTIONS[@]}" "${@:2}" &>>"$ROUND_DIR/said" &
    salloc=$!
    await 60 probe_is_known "$name" $salloc || give_up "Slurm does not answer $name"
    look_at_probe "$name"
    [[ -z $VICTIMS ]] || patience=30
    [[ -z $ID ]] || await "$patience" probe_left_queue "$name"
    sum_up_probe
    if [[ -n $PLACED && $* == *--sharp* ]]; then await 10 has_verdict "$ID"; fi
    [[ -z $ID ]] || scancel --quiet "$ID"
    await 60 probe_is_gone "$name" || give_up "$name does not end"
    kill $salloc 2>/dev/null
    wait $salloc
    if [[ -n $VICTIMS && $PREEMPT_MODE != SUSPEND* ]]; then
        thaw
        freeze
    fi
    await 60 frozen_jobs_run || give_up "the frozen jobs do not resume"
    ((BOOTS == 0)) || await 60 sleepers_sleep || give_up "${SLEEPERS[*]} do not fall asleep again"
    echo "$name, job $ID: ${OPTIONS[*]} ${*:2}: $STATE on ${PLACED:-no nodes}; $OUTCOME" >>"$ROUND_DIR/probes"
    PROBE_NAME=$name
}

# probe_violation INVARIANT TEXT LINES: shows the state, and so many of the last probes.
probe_violation() {
    local i
    violation "$1" "$2"
    tail -n "$3" "$ROUND_DIR/probes"
    for i in "${!FROZEN[@]}"; do echo "frozen$i: ${FROZEN[i]}"; done
    echo "asleep: ${SLEEPERS[*]}"
}

probe_preferred() {
    choose_job preferred
    probe 0
    local share=$SHARE cost=$COST
    probe 0 --sharp="$WORDS"
    # Which of its victims' nodes a job gets depends on which come free first.
    [[ -z $VICTIMS ]] || cost=$COST
    # Slurm's own choice for --contiguous is not always the lightest.
    [[ $SHARE == "$share" ]] && ((COST <= cost)) && return
    probe_violation 2 "a preferred job did not get what Slurm gives" 2
}

probe_insisting() {
    pick wait required
    choose_job "$PICK"
    if chance 50; then OPTIONS+=(-p urgent); fi
    probe 0 --sharp="$WORDS"
    note_job "$PROBE_NAME"
    [[ $PROMISE == servable || $PROMISE == doubtful ]] || return 0
    [[ -n $VICTIMS ]] || ((BOOTS > 0)) || return 0
    sharp_cmd history --json --job "$ID" | json_is 'any(.events[]; .event == "granted")' ||
        probe_violation 3 "a job preempted or booted nodes, and got no trees" 1
}

# The pile is larger than backfill's reach, and is left to drain with the round's other jobs.
probe_behind_pile() {
    local i
    # The plugin learns of the limit while the reference runs.
    sharp_cmd tenants --max-jobs 1 frozen >/dev/null
    MOST_NODES=2 choose_job none
    OPTIONS+=(-p main)
    probe 0
    local reference=${PLACED:+placed} patience=0 plain=("${OPTIONS[@]}")
    [[ -z $PLACED ]] || patience=20
    if sharp_cmd jobs --json | json_is 'any(.jobs[]; .tenant == "frozen")'; then
        OPTIONS=(-N2 --exclusive -t 5 -A frozen) WORDS=wait PROMISE=servable
        for ((i = 0; i <= BACKFILL_TESTS; i++)); do submit_job 0; done
        OPTIONS=("${plain[@]}")
        probe $patience
        # Backfill may now be the one to start it, and gives a range fewer nodes.
        [[ ${PLACED:+placed} == "$reference" ]] || probe_violation 1 "jobs at their limit kept a plain job from nodes" 2
    fi
}

all_are_awake() {
    local states
    states=$(sinfo -hN -p main -o '%N %t') || return
    awk '/~$/ { print $1 }' <<<"$states" | xargs -rI{} scontrol update nodename={} state=power_up
    [[ $states != *[~#]* ]]
}

run_probes() {
    local i
    POLL=1 await 60 all_are_awake || give_up "the last round's sleepers do not wake"
    choose_frozen_state
    freeze
    # A slurmd that went on running would answer for its node, and take jobs before the boot.
    for i in "${SLEEPERS[@]}"; do sharp_lab inside kill_daemon "$i" KILL; done
    for ((i = 0; i < PROBES_OF_A_KIND; i++)); do
        probe_preferred
        # A small job has the most choice.
        MOST_NODES=3 probe_preferred
        probe_insisting
    done
    probe_behind_pile
    rm frozen
    # Slurm does not call the program again for a node that it began to wake in the frozen state.
    for i in "${SLEEPERS[@]}"; do ./resume "$i"; done
    POLL=1 await 60 all_are_awake || give_up "the sleepers do not wake"
    thaw
    sharp_cmd tenants --max-jobs 0 frozen >/dev/null
}
