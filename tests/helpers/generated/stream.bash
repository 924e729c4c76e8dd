# shellcheck shell=bash disable=SC2034,SC2153
# A burst of batch jobs that end by themselves, and the checks of what became of them.

# submit_job SECONDS [OPTION]...: the chosen job. Slurm may reject it, as it may any job.
submit_job() {
    local name=job$ROUND.$((++SUBMITTED))
    sbatch -J "$name" -o "$ROUND_DIR/%x.%j.out" --open-mode=append "${OPTIONS[@]}" ${WORDS:+"--sharp=$WORDS"} \
        --wrap "sleep $1" "${@:2}" &>>"$ROUND_DIR/said" && note_job "$name"
}

# The components may not fit together. They are never requeued: only backfill starts them, and on a
# quiet cluster it overlooks for minutes that their begin time has come.
submit_components() {
    local first second
    roll 2 4 && first=$ROLL
    roll 2 4 && second=$ROLL
    roll 1 3
    OPTIONS=("-N$first" --no-requeue --exclusive -t 5 -A "team$ROLL")
    pick wait wait required preferred && WORDS=$PICK
    PROMISE=doubtful
    [[ $WORDS != preferred ]] || PROMISE=plain
    submit_job 1 : "-N$second" --no-requeue --exclusive -t 5 -A "${OPTIONS[-1]}" --sharp="$WORDS" -J "job$ROUND.$((SUBMITTED + 1))"
}

submit_random_job() {
    local reservation='' extra=()
    if chance 8; then
        submit_components
        return
    fi
    if chance 25; then reservation=$RESERVATION; fi
    pick none none preferred preferred required required wait wait wait wait wait=3
    choose_job "$PICK" "$reservation"
    if chance 12; then roll 2 4 && extra=(--array="1-$ROLL"); fi
    pick 0 0.3 1 2
    submit_job "$PICK" "${extra[@]}"
}

reserve_nodes() {
    local license=()
    roll 1 $((IN_FABRIC - 4))
    local nodes="n[$ROLL-$((ROLL + 4))]"
    if chance 60 && [[ $HAS_LICENSE == yes ]]; then license=(licenses=sharp:100); fi
    pick now now+3seconds
    RESERVATION=round$ROUND
    echo "reservation of $nodes from $PICK ${license[*]}" >>"$ROUND_DIR/events"
    scontrol create reservation="$RESERVATION" nodes="$nodes" starttime="$PICK" duration=120 \
        users="$(id -un)" flags=ignore_jobs "${license[@]}" >/dev/null || give_up "cannot reserve $nodes"
}

# After SIGKILL slurmctld would forget its last seconds, which is no fault of the plugin's.
restart() {
    local signal=KILL
    [[ $1 != slurmctld ]] || signal=TERM
    echo "restart of $1 at $(date +%T)" >>"$ROUND_DIR/events"
    sharp_lab inside kill_daemon "$1" $signal
    sharp_lab inside start_daemon "$1" || give_up "$1 does not start again"
    [[ $1 != slurmctld ]] || set_weights
}

# The reservation is ended once it has no jobs, as its time would end it.
queue_has_changed() {
    local queue
    queue=$(squeue -hr -o '%i %v' | sort) || return
    if [[ -n $RESERVATION && $queue != *" $RESERVATION"* ]]; then
        scontrol delete reservation="$RESERVATION" && RESERVATION=''
    fi
    [[ $queue != "$QUEUE" ]] && QUEUE=$queue
}

nothing_is_held() { sharp_cmd status --json | json_is .ledger_empty; }

drain() {
    local QUEUE=unknown
    while [[ -n $QUEUE ]]; do
        POLL=0.5 await "$STALL_SECONDS" queue_has_changed && continue
        violation 4 "no job has left the queue for $STALL_SECONDS seconds"
        squeue -O JobArrayID:12,Name:12,State:12,Reason:22,StartTime:21,NodeList:16,system_comment:200
        squeue -h -o %j | sort -u | grep -wFf - "$ROUND_DIR/jobs"
        sinfo
        sharp_cmd jobs
        give_up "the queue does not drain"
    done
    await 30 nothing_is_held || { violation 4 "trees are held with no job running" && sharp_cmd jobs; }
}

run_stream() {
    local i team
    RESERVATION=''
    for team in team1 team2 team3; do
        pick 0 0 1 2
        echo "$team may have $PICK jobs with trees (0 is any number)" >>"$ROUND_DIR/events"
        sharp_cmd tenants --max-jobs "$PICK" $team >/dev/null
    done
    if chance 40; then reserve_nodes; fi
    for ((i = 0; i < STREAM_JOBS; i++)); do submit_random_job; done
    pick '' '' sharp_am slurmctld
    [[ -z $PICK ]] || restart "$PICK"
    drain
}

check_records() {
    local invariant id name text
    sharp_cmd history --json --last 2000 >"$ROUND_DIR/history"
    grep -r '^sharp: waiting' "$ROUND_DIR" --include='*.out' >"$ROUND_DIR/waits"
    grep 'to reclaim resources for' log/slurmctld.log >"$ROUND_DIR/preemptions"
    jq -r --rawfile jobs "$ROUND_DIR/jobs" --rawfile runs log/runs \
        --rawfile waits_seen "$ROUND_DIR/waits" --rawfile preemptions "$ROUND_DIR/preemptions" \
        -f "$HERE/records.jq" "$ROUND_DIR/history" >"$ROUND_DIR/findings" || give_up "cannot read the records"
    while read -r invariant id name text; do
        violation "$invariant" "job $id $text"
        grep -wF "$name" "$ROUND_DIR/jobs"
        grep -E "JobId=($id|[0-9_+]+\($id\))( |$)" log/slurmctld.log | tail -n 8
        sharp_cmd history --job "$id"
        cat "$ROUND_DIR/events"
    done <"$ROUND_DIR/findings"
}
