#!/usr/bin/env bash
# bench/steering.sh [shares|locks|deadline]...: what the scheduler plugin gains and costs, beside
# Slurm's stock plugin. `make bench` runs it, with the programs on PATH. The shares need the public
# fabrics and traces in $SHARP_TEST_DATA.
# shellcheck disable=SC2016
set -euo pipefail
work=$(mktemp -d "$PWD/bench-XXXXXX")
# shellcheck disable=SC2154  # the trap's own loop sets $lab
trap 'for lab in "$work"/*/; do sharp_lab down --dir "$lab"; done; rm -rf "$work"' EXIT

# replay TITLE TRACE FABRIC [OPTION]...: leaves the report in $work/replay.json.
replay() {
    sharp_cmd replay "$SHARP_TEST_DATA/traces/$2" --topology "$3" --nodes packed --nodes steered --json "${@:4}" >"$work/replay.json"
    jq -r --arg title "$1" 'def percent: . * 1000 | round / 10;
        .runs[] | "\($title), \(.sharp), \(.nodes): \(.streaming.job_share | percent)% of \(.jobs) jobs stream; load \(.load | percent)%; mean wait \(.mean_wait_s / 360 | round / 10) h"' \
        "$work/replay.json"
}

# load_of WORDS NODES: the load of that run in the last replay.
load_of() { jq --arg sharp "$1" --arg nodes "$2" '.runs[] | select(.sharp == $sharp and .nodes == $nodes) | .load' "$work/replay.json"; }

# shortfall TITLE LOAD BASELINE TARGET_POINTS
shortfall() {
    awk -v title="$1" -v ours="$2" -v base="$3" -v target="$4" 'BEGIN {
        lost = 100 * (base - ours)
        printf "%s: load %.2f%%; baseline %.2f%%; %.2f points less (target %s%s)\n",
            title, 100 * ours, 100 * base, lost, target, (lost > target ? ", MISSED" : "") }'
}

shares() {
    local selene=${SHARP_TEST_DATA-}/fabrics/selene-compute.ibnetdiscover trace plain
    [[ -r $selene ]] || { echo "Shares: skipped, they need SHARP_TEST_DATA" && return; }
    for trace in "$SHARP_TEST_DATA"/traces/*{philly,thetagpu}*; do
        trace=${trace##*/}
        replay "$trace on Selene" "$trace" "$selene" --sharp sat
        replay "$trace on Selene, 85% offered, 30% asking" "$trace" "$selene" --sharp sat --sharp wait,sat --load 85 --asking 30
        # Packed jobs that only prefer trees are scheduled exactly as if nobody asked.
        plain=$(load_of sat packed)
        shortfall "$trace, nobody waiting, against the load offered" "$plain" 0.85 1
        if [[ $trace == *thetagpu* ]]; then
            shortfall "$trace, 30% on wait and steered, against nobody asking" "$(load_of wait,sat steered)" "$plain" 2
        fi
        replay "$trace on Selene as Quantum-2, the same" "$trace" "$selene" --sharp sat --load 85 --asking 30 \
            --set switch_capacities=0xd2f0:511:cable
    done
}

in_lab() { sharp_lab run --dir "$work/$1" -- "${@:2}"; }

# compare TITLE MICROSECONDS BASELINE
compare() {
    awk -v title="$1" -v ours="$2" -v base="$3" \
        'BEGIN { printf "%s: %.2f ms; baseline %.2f ms; %.2f times\n", title, ours / 1000, base / 1000, ours / base }'
}

mean_call_us() { in_lab large sharp_cmd status --json | jq ".steering[0].plugin.$1 | .us / ([.calls, 1] | max)"; }
hold() { in_lab large salloc --quiet --no-shell --exclusive "$@"; }

# backfill_us SBATCH_OPTION...: the mean cycle with 50 wide jobs that cannot start.
backfill_us() {
    local job
    for ((job = 0; job < 50; job++)); do
        in_lab large sbatch --quiet --exclusive -N128 -t 30 -o /dev/null -J wide "$@" --wrap true
    done
    in_lab large sdiag --reset >/dev/null
    # Backfill runs only after a change.
    until in_lab large sdiag | awk '/^Backfilling/ { on = 1 } on && /Total cycles/ { exit $3 < 6 }'; do
        in_lab large scontrol update partitionname=main state=up
        sleep 0.5
    done
    in_lab large sdiag | awk '/^Backfilling/ { on = 1 } on && /Mean cycle/ { print $3 }'
    in_lab large scancel --name wide
}

# large_lab HOSTS SHAPE...: all but two of the nodes have no slurmd, so jobs only hold them.
large_lab() {
    [[ ! -d $work/large ]] || { sharp_lab down --dir "$work/large" && rm -r "$work/large"; }
    sharp_cmd generate "${@:2}" --hosts "$1" >"$work/fabric"
    sharp_lab up --dir "$work/large" --topology "$work/fabric" --hosts 'n[1-2]' --steer --set driver=advisory \
        --slurm SlurmdTimeout=0 --slurm InactiveLimit=0 \
        --slurm SchedulerParameters=bf_interval=1,bf_max_time=60,bf_continue,bf_yield_interval=10000000,max_rpc_cnt=0
    sharp_lab kill --dir "$work/large" --signal TERM slurmctld
    echo "NodeName=n[3-$1] NodeAddr=127.0.0.1 NodeHostname=localhost Port=[20003-$((20000 + $1))] CPUs=2 State=IDLE" \
        >>"$work/large/etc/slurm.conf"
    sed -i -n '/^PartitionName/{h;d};p;${x;p}' "$work/large/etc/slurm.conf"
    sharp_lab start --dir "$work/large" slurmctld
    until in_lab large sharp_cmd status --json | jq -e '.steering[0].plugin.current' >/dev/null; do sleep 0.2; done
}

# longest_call SALLOC_OPTION...: the plugin reports the longest time that it has added to any call.
longest_call() {
    local result=starts
    in_lab large salloc --quiet --no-shell --exclusive --immediate=3 -t 30 "$@" 2>/dev/null || result=pends
    sleep 2 # the plugin reports once a second
    in_lab large sharp_cmd status --json | jq -r --arg title "$* ($result)" '.steering[0].plugin.most_added_us / 1000 |
        "Longest time added to a call at 16,384 nodes, up to \($title): \(.) ms; target 20\(if . > 20 then " MISSED" else "" end)"'
}

# No job is cancelled, since slurmctld would keep calling all its nodes.
deadline() {
    local job
    large_lab 16384 fat-tree --rails 8
    longest_call -N31 --sharp
    for ((job = 0; job < 16; job++)); do hold -N250 -t $((100 + job)) --sharp=required; done
    longest_call -N64 --sharp=wait
    longest_call -N2-4000 --sharp=wait,groups=2
    longest_call -N2046 --sharp=wait,groups=1023:cyclic
    longest_call -N6000 --sharp
    large_lab 16384 fat-tree --rails 8
    longest_call -N16000 --sharp=wait,groups=8000:cyclic
}

locks() {
    local job plain
    large_lab 2048 superpod
    for ((job = 0; job < 32; job++)); do
        hold -N31 -t $((60 + job))
        hold -N31 -t $((100 + job)) --sharp=required
    done
    sleep 1.5 # the plugin reports once a second
    compare "Choosing 31 of 2,048 nodes under Slurm's lock, against a job that does not ask" "$(mean_call_us steered)" "$(mean_call_us plain)"
    plain=$(backfill_us)
    compare 'A backfill cycle with 50 waiting jobs of 128 nodes, against jobs that do not ask' "$(backfill_us --sharp=wait)" "$plain"
}

(($#)) || set -- shares locks deadline
for part; do
    [[ $part == shares || -e $(dirname "$(command -v sharp_lab)")/../lib/slurm-sharp/steer/select_cons_tres.so ]] ||
        { echo "$part: skipped, the scheduler plugin is not built" && continue; }
    "$part"
done
