# shellcheck shell=bash disable=SC2154
# For the files that tests/long/nccl runs. It sets NCCL_HOME, and NCCL_STANDINS to what it built.
# shellcheck source=tests/helpers/lab.bash
. "$(dirname "${BASH_SOURCE[0]}")/lab.bash"
NCCL_SOURCES=$(cd "$(dirname "${BASH_SOURCE[0]}")/../nccl" && pwd)

# nccl_lab_up [OPTION]...: as lab_up. By default four nodes with two GPUs and two rails each.
nccl_lab_up() {
    lab_up --gpus 2 --node CPUs=8 "$@" || return
    prepare_nodes
}

# Once for each lab. It takes the first job id.
prepare_nodes() {
    local count
    [[ -x ${NCCL_STANDINS-}/train ]] || { echo "Run this file with tests/long/nccl" >&2 && return 1; }
    count=$(wc -l <"$SHARP_LAB_DIR/etc/nodes")
    mkdir -m 1777 "$SHARP_LAB_DIR/nccl"
    in_lab srun --quiet -N "$count" "$NCCL_SOURCES/prepare-node" || return
    wait_for 30 nodes_have_reported "$count"
}

nodes_have_reported() { in_lab sharp_cmd status --json | json_is ".nodes | .reports == $1 and .in_effect"; }

# train SRUN_OPTION... -- STEP...: prints NCCL's log. The steps are listed in tests/nccl/train.c.
train() {
    local -a options=()
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    NCCL_DEBUG=${NCCL_DEBUG-INFO} NCCL_DEBUG_SUBSYS=${NCCL_DEBUG_SUBSYS-INIT,ENV,NET,TUNING} \
        LAB_TIMEOUT=${LAB_TIMEOUT:-150} in_lab srun --kill-on-bad-exit "${options[@]}" \
        "$NCCL_STANDINS/with-standins" "$NCCL_STANDINS/train" "${@:2}" 2>&1
}

# Reads a log, and prints HOST/ADAPTER for each member of a group that NCCL opened, in order.
# The second wording is that of NVIDIA's plugin, which may still fail after it: see `failures`.
opened() {
    sed -nE 's,^([^:]+):.* (stand-in: joined [0-9]+ ranks|SHARP rank [0-9/]+ initialized) on ([^ :]+).*,\1/\3,p' |
        sort -V | xargs
}

# Reads a log, and prints the lines that tell of a group that could not be opened.
failures() { grep -E 'stand-in: no group|SHARP coll init error|SHARP group create' || true; }

# nccl_is_at_least 2.MINOR
nccl_is_at_least() {
    local minor
    minor=$(awk '$2 == "NCCL_MINOR" { print $3 }' "$NCCL_HOME/include/nccl.h")
    ((minor >= ${1#2.}))
}
need_nccl() { nccl_is_at_least "$1" || skip "it needs NCCL $1 or later in NCCL_HOME"; }
