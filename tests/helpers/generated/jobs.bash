# shellcheck shell=bash disable=SC2034
# Random jobs. choose_job sets:
#   OPTIONS   for sbatch or salloc, without --sharp
#   WORDS     for --sharp, or nothing
#   PROMISE   what the checks may expect of it:
#     plain     it does not insist
#     servable  it insists, and would have trees on the idle cluster
#     doubtful  it insists, and may be one that nothing can serve
#     exempt    it insists, but may wait on its nodes: it has wait=SECONDS, or a share of the GPUs
#     unbound   it is both exempt and doubtful

# choose_size MOST: sets SIZE to the fewest nodes, and IS_EXACT.
choose_size() {
    local most=$1
    if ((most > 4)) && chance 75; then most=4; fi
    # Slurm accepts some jobs that span blocks and later fails them, even without the plugin.
    if [[ $TOPOLOGY == block ]] && ((most > PER_LEAF)); then most=$PER_LEAF; fi
    roll 2 "$most" && SIZE=$ROLL
    IS_EXACT=no
    pick exact exact exact range tasks
    [[ $TOPOLOGY$PICK != blockrange ]] || PICK=exact
    case $PICK in
    exact) OPTIONS+=("-N$SIZE") && IS_EXACT=yes ;;
    range) roll 1 4 && OPTIONS+=("-N$SIZE-$((SIZE + ROLL))") ;;
    tasks) roll 0 1 && OPTIONS+=("-n$((2 * SIZE - ROLL))") ;;
    esac
}

# A node has two GPUs.
choose_gpus() {
    local spellings=(--gres=gpu:2 --gpus-per-node=2 --gres=gpu:1)
    [[ $IS_EXACT == yes ]] || return 0
    spellings+=("--gpus=$((2 * SIZE))" "--gpus-per-task=1 -n$((2 * SIZE))" "--gpus-per-task=2 -n$SIZE"
        '--gpus-per-socket=1 --sockets-per-node=2')
    pick "${spellings[@]}"
    read -ra spellings <<<"$PICK"
    OPTIONS+=("${spellings[@]}")
    [[ $PICK == --gres=gpu:1 || $PICK == *socket* ]] || HAS_ALL_GPUS=yes
}

choose_placement() {
    if chance 12; then OPTIONS+=(--contiguous); fi
    if chance 15; then
        roll 1 "$NODES" && OPTIONS+=(-w "n$ROLL")
        ((ROLL <= IN_FABRIC)) || IS_DOUBTFUL=yes
    elif chance 8; then
        roll 1 "$NODES" && OPTIONS+=(-x "n$ROLL")
        ((2 * SIZE < IN_FABRIC)) || IS_DOUBTFUL=yes
    fi
    if chance 30 && [[ $HAS_SEGMENTS$IS_EXACT == yesyes && ${OPTIONS[*]} != *-w* ]] && ((SIZE % 2 == 0)); then
        OPTIONS+=(--segment=2)
    fi
}

# choose_words NEED
choose_words() {
    WORDS=${1#none}
    [[ -n $WORDS ]] || return 0
    pick '' '' '' '' '' '' '' '' '' '' llt any groups=2 groups=2 rails=2
    # Such words are an error, which is found before Slurm sees the job.
    if [[ $PICK$IS_EXACT == groups=2yes ]] && ((SIZE % 2 || SIZE < 4)); then PICK=''; fi
    WORDS+=${PICK:+,$PICK}
    [[ $PICK != *=* ]] || IS_DOUBTFUL=yes
}

# choose_job NEED [RESERVATION]: the need is none, or the first of the words.
choose_job() {
    local SIZE IS_EXACT IS_DOUBTFUL=no HAS_ALL_GPUS=no
    OPTIONS=()
    if [[ -n ${2-} ]]; then
        choose_size 3
        OPTIONS+=(--reservation="$2")
    else
        choose_size "${MOST_NODES:-$((IN_FABRIC - 2))}"
        choose_placement
    fi
    if chance 60; then OPTIONS+=(--exclusive) && HAS_ALL_GPUS=yes; fi
    if chance 35; then choose_gpus; fi
    if chance 30; then OPTIONS+=(-p urgent); fi
    roll 1 3 && OPTIONS+=(-A "team$ROLL")
    pick 5 10 30 && OPTIONS+=(-t "$PICK")
    choose_words "$1"
    if [[ $1 == none || $1 == preferred ]]; then
        PROMISE=plain
    elif [[ $1 == wait=* || $MAPS_GPUS$HAS_ALL_GPUS == yesno ]]; then
        PROMISE=exempt
        [[ $IS_DOUBTFUL == no ]] || PROMISE=unbound
    elif [[ $IS_DOUBTFUL == yes ]]; then
        PROMISE=doubtful
    else
        PROMISE=servable
    fi
}

# note_job NAME: keeps the chosen job for the checks.
note_job() {
    printf '%s\t%s\t%s\t%s\n' "$1" "$PROMISE" "$WORDS" "${OPTIONS[*]}" >>"$ROUND_DIR/jobs"
}
