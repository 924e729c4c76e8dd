#!/usr/bin/env bash
# What the suite adds to a job's launch, in labs. `make bench` runs it, with the programs on PATH.
# shellcheck disable=SC2016
set -euo pipefail
ROUNDS=${ROUNDS:-100}
storm=$PWD/bin/fetch_storm
work=$(mktemp -d "$PWD/bench-XXXXXX")
trap 'for lab in "$work"/*/; do sharp_lab down --dir "$lab"; done; rm -rf "$work"' EXIT

# sample LAB NAME COMMAND: adds the command's microseconds, taken inside the lab, to NAME's samples.
sample() {
    sharp_lab run --dir "$work/$1" -- bash -c 'started=${EPOCHREALTIME/[.,]/}
        eval "$0" >/dev/null 2>&1 && echo $((${EPOCHREALTIME/[.,]/} - started))' "$3" >>"$work/$2"
}

median() { sort -n "$work/$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] / 1000 }'; }

# compare TITLE NAME BASELINE TARGET
compare() {
    awk -v title="$1" -v ours="$(median "$2")" -v base="$(median "$3")" -v target="$4" \
        'BEGIN { printf "%s: %.1f ms; baseline %.1f ms; %.3f times (target %s)\n", title, ours, base, ours / base, target }'
}

launches() {
    local round driver
    for driver in advisory soft; do
        sharp_lab up --dir "$work/$driver" --nodes 8 --set driver=$driver
    done
    sharp_lab up --dir "$work/bare" --nodes 8 --slurm PlugStackConfig=/dev/null --slurm JobSubmitPlugins= \
        --slurm PrologSlurmctld=/bin/true --slurm EpilogSlurmctld=/bin/true
    for ((round = 0; round < ROUNDS; round++)); do
        sample bare bare.us 'srun -N8 true'
        for driver in advisory soft; do
            sample $driver $driver-plain.us 'srun -N8 true'
            sample $driver $driver.us 'srun --sharp=required -N8 true'
        done
    done
    echo "Medians of $ROUNDS interleaved launches"
    compare 'srun --sharp -N8 true, advisory, against plain srun' advisory.us advisory-plain.us 1.05
    compare 'srun --sharp -N8 true, soft, against plain srun' soft.us soft-plain.us 1.05
    compare 'Plain srun -N8 true, against no plugin and /bin/true as hooks' advisory-plain.us bare.us 1.02
}

# For a real, running job, so that its AdminComment is read and written as always.
prolog() {
    local round id job python=/usr/bin/python3
    $python -c 'import requests' 2>/dev/null || { echo "Prolog: skipped, its baseline needs python3-requests" && return; }
    for ((round = 0; round < ROUNDS / 4; round++)); do
        id=$(sharp_lab run --dir "$work/pod" -- sbatch --parsable -o "$work/%j.out" -N8 --wrap 'echo; sleep 60')
        until [[ -s $work/$id.out ]]; do sleep 0.02; done
        job="SLURM_CLUSTER_NAME=lab SLURM_JOB_ID=$id SLURM_JOB_UID=$EUID SLURM_JOB_USER=user SLURM_JOB_NODELIST=n[1-8]"
        sample pod prolog.us "$job SPANK_SHARP=required SLURM_SCRIPT_CONTEXT=prolog_slurmctld sharp_hook"
        sharp_lab run --dir "$work/pod" -- sh -c "sharp_cmd release $id >/dev/null && scancel $id"
        sample pod python.us "$python -c 'import requests'"
    done
    compare 'The whole prolog with a durable 8-rail grant, against importing requests' prolog.us python.us 0.05
}

fetches() {
    local rate lost longest munge
    munge=$(sharp_lab run --dir "$work/pod" -- remunge --decode --num-creds=8192 --num-threads=16 --quiet)
    read -r rate lost longest < <(sharp_lab run --dir "$work/pod" -- "$storm" 127.0.0.1 /run/sharp-lab/sharp_am.sock 2048)
    awk "BEGIN { printf \"2,048 nodes fetch their grant: %d a second; remunge %d; %.2f times (target 0.5); \" \
        \"%d lost; others waited at most %.1f ms\n\", $rate, $munge, $rate / $munge, $lost, $longest }"
}

launches
for lab in advisory soft bare; do sharp_lab down --dir "$work/$lab"; done
sharp_cmd generate superpod --hosts 2048 >"$work/fabric"
sharp_lab up --dir "$work/pod" --topology "$work/fabric" --hosts 'n[1-8]' --set driver=advisory
prolog
fetches
