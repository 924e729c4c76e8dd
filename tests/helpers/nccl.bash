# shellcheck shell=bash disable=SC2154
# For the files that tests/long/nccl runs. It sets NCCL_HOME, and NCCL_STANDINS to what it built.
# shellcheck source=tests/helpers/lab.bash
. "$(dirname "${BASH_SOURCE[0]}")/lab.bash"
NCCL_SOURCES=$(cd "$(dirname "${BASH_SOURCE[0]}")/../nccl" && pwd)

# nccl_lab_up [OPTION]...: as lab_up. By default four nodes with two GPUs and two rails each.
nccl_lab_up() {
    [[ -x ${NCCL_STANDINS-}/train ]] || { echo "Run this file with tests/long/nccl" >&2 && return 1; }
    lab_up --gpus 2 --node CPUs=8 "$@" || return
    mkdir -m 1777 "$SHARP_LAB_DIR/nccl"
    prepare_nodes
}

prepare_nodes() { in_lab srun --quiet -N "$(wc -l <"$SHARP_LAB_DIR/etc/nodes")" "$NCCL_SOURCES/prepare-node"; }

# train SRUN_OPTION... -- STEP...: prints NCCL's log. The steps are listed in tests/nccl/train.c.
train() {
    local -a options=()
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    NCCL_DEBUG=${NCCL_DEBUG-INFO} NCCL_DEBUG_SUBSYS=${NCCL_DEBUG_SUBSYS-INIT,ENV,NET,TUNING} \
        LAB_TIMEOUT=${LAB_TIMEOUT:-150} in_lab srun --kill-on-bad-exit "${options[@]}" \
        "$NCCL_STANDINS/with-standins" "$NCCL_STANDINS/train" "${@:2}" 2>&1
}

# Reads a log, and prints HOST/ADAPTER for each member of a group that NCCL opened, in order.
opened() { sed -nE 's/^([^:]+):.* stand-in: joined [0-9]+ ranks on ([^ ]+)$/\1\/\2/p' | sort -V | xargs; }

# nccl_is_at_least 2.MINOR
nccl_is_at_least() {
    local minor
    minor=$(awk '$2 == "NCCL_MINOR" { print $3 }' "$NCCL_HOME/include/nccl.h")
    ((minor >= ${1#2.}))
}
need_nccl() { nccl_is_at_least "$1" || skip "it needs NCCL $1 or later in NCCL_HOME"; }
