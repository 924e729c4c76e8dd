#!/usr/bin/env bash
# bench/launch.sh [launches|fetches]...: what the suite adds to a job's launch, in labs. `make bench`
# runs it in the build directory, with the programs on PATH.
# shellcheck disable=SC2016
set -euo pipefail
ROUNDS=${ROUNDS:-200}
storm=$PWD/bin/fetch_storm
work=$(mktemp -d "$PWD/bench-XXXXXX")
trap 'for lab in "$work"/*/; do sharp_lab down --dir "$lab"; done; rm -rf "$work"' EXIT

# sample LAB LAUNCHER OPTION...: adds the launch's microseconds, taken inside the lab, to its samples.
# Its job's epilogs are waited for, or they would slow the next sample.
sample() {
    sharp_lab run --dir "$work/$1" -- bash -ec 'started=${EPOCHREALTIME/[.,]/}
        "$@" -N4 true >/dev/null 2>&1
        echo $((${EPOCHREALTIME/[.,]/} - started))
        while [[ $(squeue -h) ]]; do sleep 0.01; done' - "${@:2}" >>"$work/$*"
}

median() { sort -n "$work/$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

# compare TITLE NAME BASELINE [TARGET]
compare() {
    [[ -e $work/$2 ]] || { echo "$1: skipped, the scheduler plugin is not built" && return; }
    awk -v title="$1" -v ours="$(median "$2")" -v base="$(median "$3")" -v target="${4-}" 'BEGIN {
        printf "%s: %.1f ms; baseline %.1f ms; %.3f times", title, ours / 1000, base / 1000, ours / base
        print target == "" ? "" : " (target " target (ours / base > target ? ", MISSED)" : ")") }'
}

launches() {
    local round turn lab sharp=--sharp=required
    local -a turns=({bare,empty,default}' srun' "default srun $sharp" 'bare salloc' "default salloc $sharp")
    echo "optional $PWD/bench/.libs/empty_plugin.so" >"$work/empty.conf"
    up() { sharp_lab up --dir "$work/$1" --set driver=advisory --slurm JobSubmitPlugins= "${@:2}"; }
    up bare --slurm PlugStackConfig=/dev/null
    up empty --slurm "PlugStackConfig=$work/empty.conf"
    up default
    up hooks --hooks
    if [[ -e $(dirname "$(command -v sharp_lab)")/../lib/slurm-sharp/steer/select_cons_tres.so ]]; then
        up steer --steer
        turns+=("steer srun $sharp")
    fi
    for ((round = 0; round < ROUNDS; round++)); do
        while read -ra turn; do
            sample "${turn[@]}" </dev/null
        done < <(shuf -e "${turns[@]}")
        ((round % 10)) || sample hooks srun $sharp
    done
    echo "Medians of $ROUNDS launches on four nodes, in shuffled turns"
    compare 'srun with an empty SPANK plugin, against none' 'empty srun' 'bare srun'
    compare 'srun that does not ask, against the empty plugin' 'default srun' 'empty srun' 1.03
    compare 'srun --sharp, against the same' "default srun $sharp" 'empty srun' 1.15
    compare 'srun --sharp with the scheduler plugin, against the same' "steer srun $sharp" 'empty srun' 1.08
    compare 'srun --sharp with the hooks, against the same' "hooks srun $sharp" 'empty srun'
    compare 'salloc --sharp, against no plugin' "default salloc $sharp" 'bare salloc' 2
    for lab in "$work"/*/; do sharp_lab down --dir "$lab"; done
}

fetches() {
    local round rate lost longest all_lost=0
    sharp_cmd generate superpod --hosts 2048 >"$work/fabric"
    sharp_lab up --dir "$work/pod" --topology "$work/fabric" --hosts 'n[1-8]' --set driver=advisory
    for ((round = 0; round < 9; round++)); do
        sharp_lab run --dir "$work/pod" -- remunge --decode --num-creds=8192 --num-threads=4 --quiet |
            sed -n 1p >>"$work/munge"
        read -r rate lost longest < <(sharp_lab run --dir "$work/pod" -- "$storm" 127.0.0.1 /run/sharp-lab/sharp_am.sock 2048)
        echo "$rate" >>"$work/fetches"
        echo "$longest" >>"$work/waits"
        all_lost=$((all_lost + lost))
    done
    awk -v rate="$(median fetches)" -v munge="$(median munge)" -v lost=$all_lost -v longest="$(sort -n "$work/waits" | tail -n 1)" \
        'BEGIN { printf "2,048 nodes fetch their grant: %d a second; remunge %d; %.2f times (target 0.4%s); " \
            "%d lost; others waited at most %.1f ms\n", rate, munge, rate / munge,
            (rate / munge < 0.4 ? ", MISSED" : ""), lost, longest }'
}

(($#)) || set -- launches fetches
for part; do "$part"; done
