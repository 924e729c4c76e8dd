# shellcheck shell=bash disable=SC2016
# Jobs that end in random ways while daemons are killed. It runs inside a lab, in its directory:
#   bash chaos.bash JOBS SEED
# Each job records its grant, and an auditor checks that no running job ever loses it.
set -u
JOBS=$1 SEED=$2 WORKERS=6
mkdir -p chaos

# Gives up on a job whose end was lost with slurmctld, and cancels it in the end.
await() {
    local deadline=$((SECONDS + 20))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.05
    done
}

is_steered() { grep -q "^PluginDir=.*/steer:" etc/slurm.conf; }
has_standby() { [[ -e etc/standby ]]; }
# It lists all jobs, since squeue -j fails alike for a forgotten job and for a controller that is down.
is_gone() {
    local queue
    queue=$(squeue -h -o %i 2>/dev/null) || return
    ! grep -qx "$1" <<<"$queue"
}
has_started_or_gone() { [[ -s chaos/$1.grant ]] || is_gone "$1"; }
RECORD='[ "$SLURM_PROCID" != 0 ] || echo "$SLURM_JOB_ID ${SLURM_RESTART_COUNT:-0} $SHARP_GRANT $SHARP_GRANT_ID" >chaos/$SLURM_JOB_ID.grant'

batch_job() {
    local ending=$1 id
    id=$(sbatch --parsable -o /dev/null "${@:2}" --wrap "$RECORD; exec sleep 60" 2>/dev/null) || return
    [[ $ending == cancel-early ]] || await has_started_or_gone "$id"
    [[ $ending == cancel-early ]] || sleep "0.$((RANDOM % 6))" # for the auditor to see it
    case $ending in
    requeue) scontrol requeue "$id" ;;
    shrink) scontrol update jobid="$id" numnodes=2 ;;
    signal) scancel --batch --signal=KILL "$id" ;;
    esac
    scancel "$id"
}

interactive_job() {
    local marker=chaos/started.$BASHPID
    rm -f "$marker"
    [[ $1 == kill-srun ]] || { timeout 60 srun "${@:2}" sh -c "$RECORD; exit ${1#exit-}"; return; }
    srun "${@:2}" sh -c "$RECORD; touch $marker; exec sleep 60" &
    await has_run_or_ended "$marker" $!
    kill -KILL $!
    wait $!
}

has_run_or_ended() { [[ -e $1 ]] || ! kill -0 "$2"; }

worker() {
    local endings=(exit-0 exit-3 kill-srun cancel cancel-early requeue shrink signal) number
    local words=(preferred preferred required llt 'rails=1' 'required,sat')
    ! is_steered || words+=('wait=5')
    RANDOM=$((SEED + $1))
    for ((number = $1; number < JOBS; number += WORKERS)); do
        local ending=${endings[RANDOM % ${#endings[@]}]}
        local options=(-A "t$((RANDOM % 3))" -N $((2 + RANDOM % 2)) --sharp="${words[RANDOM % ${#words[@]}]}")
        case $ending in
        exit-* | kill-srun) interactive_job "$ending" "${options[@]}" ;;
        *) batch_job "$ending" "${options[@]}" ;;
        esac
        echo "$ending" >>chaos/endings
    done
}

crash() {
    # After SIGKILL slurmctld forgets its last seconds: it revives jobs, and drains their nodes.
    sharp_lab inside kill_daemon "$1" "$([[ $1 == slurmctld ]] && echo TERM || echo KILL)"
    sleep "0.$((RANDOM % 5))"
    sharp_lab inside start_daemon "$1"
}

# For less than a lease or for more. Pausing a relay cuts its daemon off from etcd.
pause() {
    sharp_lab inside kill_daemon "$1" STOP
    sleep "$((1 + RANDOM % 7))"
    sharp_lab inside kill_daemon "$1" CONT
}

killer() {
    local blows=(crash:{sharp_am,sharp_am,sharp_am,sharp_am,sharp_am,watch,watch,watch,slurmctld,n2}) blow
    ! has_standby || blows=(crash:{sharp_am,sharp_am2,watch,slurmctld,etcd1,etcd2,etcd3}
        pause:{sharp_am,sharp_am2,relay,relay2,etcd1})
    RANDOM=$SEED
    until [[ -e chaos/done ]]; do
        blow=${blows[RANDOM % ${#blows[@]}]}
        "${blow%:*}" "${blow#*:}"
        echo "$blow" >>chaos/kills
        sleep "$((1 + RANDOM % 3)).$((RANDOM % 10))"
        ! has_standby || sleep 5 # a takeover's time, in which no job is granted
    done
}

# A cable carries one streaming tree.
BOOKED_TWICE='[.jobs[] | select(.type == "sat") | .trees[].links[] | "\(.parent)/\(.parent_port)"] |
    group_by(.)[] | select(length > 1)[0]'

# A run that Slurm had running both before and after the daemon was asked must be in its answer.
auditor() {
    local records held running id restart grant
    until [[ -e chaos/done ]]; do
        sleep 0.1
        records=$(squeue -h -t R -o chaos/%i.grant | xargs -r cat)
        if ! held=$(sharp_cmd jobs --json) || ! running=$(squeue -h -t R -O JobID:20,RestartCnt:9); then
            continue
        fi
        jq -r "$BOOKED_TWICE" <<<"$held" >>chaos/booked-twice
        while read -r id restart _ grant; do
            if [[ -n $grant ]] && grep -qE "^$id +$restart *$" <<<"$running"; then
                echo "$id" >>chaos/audited
                [[ $held == *"\"$grant\""* ]] || echo "$id $grant" >>chaos/wrongly-released
            fi
        done <<<"$records"
    done
}

count() { sort -u "chaos/$1" 2>/dev/null | wc -l; }
queue_is_cleared() {
    local left
    left=$(squeue -h -t PD,R,CF,S -o %i) && { [[ -z $left ]] || { xargs scancel <<<"$left" && false; }; }
}
nothing_is_held() { sharp_cmd status --json | grep -q '"ledger_empty":true'; }

exec 2>chaos/errors
echo "seed $SEED"
killer &
auditor &
workers=()
for ((i = 0; i < WORKERS; i++)); do
    worker $i >/dev/null &
    workers+=($!)
done
wait "${workers[@]}"
touch chaos/done
wait
await queue_is_cleared
await nothing_is_held
leaked=$(sharp_cmd jobs --json | jq '.jobs | length')
drained=$(grep -ciE 'drain_nodes|state set to DRAIN' log/slurmctld.log)
echo "$(wc -l <chaos/endings) jobs, $(cat chaos/*.grant | grep -c ' granted') of them seen granted," \
    "$(count audited) audited while running; $(wc -l <chaos/kills) daemons killed"
echo "$leaked leaked, $drained drained, $(count wrongly-released) wrongly released, $(count booked-twice) cables booked twice"
nothing_is_held && ((drained + $(count wrongly-released) + $(count booked-twice) == 0 && $(count audited) > 0))
