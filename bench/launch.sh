#!/usr/bin/env bash
# What the suite adds to a job's launch, in labs. `make bench` runs it, with the programs on PATH.
# shellcheck disable=SC2016
set -euo pipefail
ROUNDS=${ROUNDS:-200}
storm=$PWD/bin/fetch_storm
work=$(mktemp -d "$PWD/bench-XXXXXX")
trap 'for lab in "$work"/*/; do sharp_lab down --dir "$lab"; done; rm -rf "$work"' EXIT

# sample LAB NAME COMMAND [CLEAN_UP]: adds the command's microseconds, taken inside the lab, to NAME's
# samples. Its job's epilogs are waited for, or they would slow the next sample.
sample() {
    sharp_lab run --dir "$work/$1" -- bash -ec 'started=${EPOCHREALTIME/[.,]/}
        eval "$0" >/dev/null 2>&1
        echo $((${EPOCHREALTIME/[.,]/} - started))
        eval "$1" >/dev/null
        while [[ $(squeue -h) ]]; do sleep 0.02; done' "$3" "${4-}" >>"$work/$2"
}

median() { sort -n "$work/$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

# compare TITLE NAME BASELINE TARGET
compare() {
    awk -v title="$1" -v ours="$(median "$2")" -v base="$(median "$3")" -v target="$4" \
        'BEGIN { printf "%s: %.1f ms; baseline %.1f ms; %.3f times (target %s)\n", title, ours / 1000, base / 1000, ours / base, target }'
}

launches() {
    local round driver name option
    for driver in advisory soft; do
        sharp_lab up --dir "$work/$driver" --nodes 8 --set driver=$driver
    done
    sharp_lab up --dir "$work/bare" --nodes 8 --slurm PlugStackConfig=/dev/null --slurm JobSubmitPlugins= \
        --slurm PrologSlurmctld=/bin/true --slurm EpilogSlurmctld=/bin/true
    for ((round = 0; round < ROUNDS; round++)); do
        for name in $(shuf -e bare-plain {advisory,soft}-{plain,sharp}); do
            [[ $name == *-plain ]] && option='' || option=--sharp=required
            sample "${name%-*}" "$name.us" "srun $option -N8 true"
        done
    done
    echo "Medians of $ROUNDS interleaved launches"
    compare 'srun --sharp -N8 true, advisory, against plain srun' advisory-sharp.us advisory-plain.us 1.05
    compare 'srun --sharp -N8 true, soft, against plain srun' soft-sharp.us soft-plain.us 1.05
    compare 'Plain srun -N8 true, against no plugin and /bin/true as hooks' advisory-plain.us bare-plain.us 1.02
}

# sample_for_job NAME COMMAND: with a real, running job in $SLURM_JOB_ID, as slurmctld would run it.
sample_for_job() {
    local id
    id=$(sharp_lab run --dir "$work/pod" -- sbatch --parsable -o "$work/%j.out" -N8 --wrap 'echo; sleep 60')
    until [[ -s $work/$id.out ]]; do sleep 0.02; done
    sample pod "$1" "export SLURM_JOB_ID=$id; $2" "scancel $id"
}

prolog() {
    local round python=/usr/bin/python3 etc=/run/sharp-lab/etc
    local hook="SLURM_CLUSTER_NAME=lab SLURM_JOB_UID=$EUID SLURM_JOB_USER=user SLURM_JOB_NODELIST=n[1-8]"
    hook+=" SPANK_SHARP=required SLURM_SCRIPT_CONTEXT=prolog_slurmctld"
    $python -c 'import requests' 2>/dev/null || { echo "Prolog: skipped, its baseline needs python3-requests" && return; }
    { cat "$work/pod/etc/sharp_slurm.conf" && echo 'admin_comment no'; } >"$work/pod/etc/no-comment.conf"
    for ((round = 0; round < ROUNDS / 8; round++)); do
        sample_for_job prolog.us "$hook SHARP_SLURM_CONF=$etc/sharp_slurm.conf sharp_hook"
        sample_for_job no-comment.us "$hook SHARP_SLURM_CONF=$etc/no-comment.conf sharp_hook"
        sample_for_job scontrol.us 'scontrol update jobid=$SLURM_JOB_ID admincomment=text'
        sample pod python.us "$python -c 'import requests'"
    done
    (($(sharp_lab run --dir "$work/pod" -- sharp_cmd history --last 1000 --json | grep -o '"granted"' | wc -l) >= 2 * round)) ||
        { echo "The prologs were not granted." >&2 && exit 1; }
    compare 'The whole prolog with a durable 8-rail grant, against importing requests' prolog.us python.us 0.05
    compare 'The same with admin_comment no' no-comment.us python.us 0.05
    compare 'Only setting a comment with scontrol, against importing requests' scontrol.us python.us none
}

fetches() {
    local round rate lost longest all_lost=0
    for ((round = 0; round < 9; round++)); do
        sharp_lab run --dir "$work/pod" -- remunge --decode --num-creds=8192 --num-threads=4 --quiet |
            sed -n 1p >>"$work/munge"
        read -r rate lost longest < <(sharp_lab run --dir "$work/pod" -- "$storm" 127.0.0.1 /run/sharp-lab/sharp_am.sock 2048)
        echo "$rate" >>"$work/fetches"
        echo "$longest" >>"$work/waits"
        all_lost=$((all_lost + lost))
    done
    awk -v rate="$(median fetches)" -v munge="$(median munge)" -v lost=$all_lost -v longest="$(sort -n "$work/waits" | tail -n 1)" \
        'BEGIN { printf "2,048 nodes fetch their grant: %d a second; remunge %d; %.2f times (target 0.5); " \
            "%d lost; others waited at most %.1f ms\n", rate, munge, rate / munge, lost, longest }'
}

launches
for lab in advisory soft bare; do sharp_lab down --dir "$work/$lab"; done
sharp_cmd generate superpod --hosts 2048 >"$work/fabric"
sharp_lab up --dir "$work/pod" --topology "$work/fabric" --hosts 'n[1-8]' --set driver=advisory
prolog
fetches
