# shellcheck shell=bash
# Starting and killing the lab's daemons. All of this runs inside its namespaces.

START_SECONDS=60

is_node() {
    grep -qxF -- "$1" "$INSIDE/etc/nodes"
}

check_name() {
    [[ $1 =~ ^(sharp_am|watch|slurmctld|munged)$ ]] || is_node "$1" || any_part has_daemon "$1" ||
        usage_error "this lab has no \"$1\": give one of its daemons or nodes"
}

# Sets PID. The start time tells the daemon from a later process with its number.
is_running() {
    local started
    local -a stat
    read -r PID started 2>/dev/null <"$INSIDE/spool/$1.running" &&
        read -ra stat 2>/dev/null <"/proc/$PID/stat" &&
        [[ ${stat[21]} == "$started" && ${stat[2]} != Z ]]
}

is_stopped() {
    ! is_running "$1"
}

# A daemon that was just spawned is not running either, until it has written its file. So the file
# is looked at first: in the other order, one that writes it between the two looks seems dead.
has_died() {
    [[ -s $INSIDE/spool/$1.running ]] && is_stopped "$1"
}

spawn() {
    local name=$1
    rm -f "$INSIDE/spool/$name.running"
    # shellcheck disable=SC2016
    detach "$INSIDE/log/$name.out" bash -c \
        'cd / && read -ra stat </proc/$$/stat && echo $$ "${stat[21]}" >"$0" && exec "$@"' \
        "$INSIDE/spool/$name.running" "${@:2}"
}

launch() {
    ! any_part launch "$1" || return 0
    case $1 in
    munged)
        spawn munged munged --foreground --force --socket=/run/munge/munge.socket.2 \
            --key-file="$INSIDE/etc/munge.key" --pid-file="$INSIDE/spool/munged.pid" \
            --seed-file="$INSIDE/spool/munged.seed"
        ;;
    sharp_am) spawn sharp_am "${PROGRAM_PREFIX}sharp_am" -O "$INSIDE/etc/sharp_am.cfg" ;;
    watch) spawn watch "${PROGRAM_PREFIX}sharp_slurm" watch ;;
    slurmctld)
        mkdir -p "$INSIDE/state/slurmctld"
        spawn slurmctld slurmctld -D -i
        ;;
    *)
        mkdir -p "$INSIDE/spool/$1"
        spawn_node "$1" slurmd -D -N "$1"
        ;;
    esac
}

daemon_status() {
    "${PROGRAM_PREFIX}sharp_cmd" status --json 2>/dev/null
}

is_listening() {
    [[ -n $(ss -Hltn "sport = $1") ]]
}

port_of_node() {
    echo $((FIRST_NODE_PORT - 1 + $(grep -nxF -- "$1" "$INSIDE/etc/nodes" | cut -d: -f1)))
}

node_states() {
    sinfo --noheader --Node --format=%t "$@" 2>/dev/null
}

# controller_is_up ADDRESS primary|backup
controller_is_up() {
    [[ -n $(ss -Hltn "sport = $CONTROLLER_PORT and ( src $1 or src 0.0.0.0 or src [::] )") ]] &&
        [[ $(scontrol ping 2>/dev/null | grep -F "($2") == *UP* ]]
}

is_serving() {
    local part
    for part in "${PARTS[@]}"; do
        "${part}_has_daemon" "$1" || continue
        "${part}_is_serving" "$1"
        return
    done
    case $1 in
    ibsim) ibsim_is_listening ;;
    munged) munge --no-input --socket=/run/munge/munge.socket.2 &>/dev/null ;;
    sharp_am) daemon_status >/dev/null ;;
    slurmctld) controller_is_up 127.0.0.1 primary ;;
    # These two can show that they serve only to a daemon that is up.
    watch) is_stopped sharp_am || is_stopped slurmctld || [[ $(daemon_status) == *'"listening":true'* ]] ;;
    *)
        is_listening "$(port_of_node "$1")" &&
            { is_stopped slurmctld || [[ ! $(node_states --nodes="$1") =~ unk|\* ]]; }
        ;;
    esac
}

is_serving_or_dead() {
    has_died "$1" || { is_running "$1" && is_serving "$1"; }
}

await() {
    wait_until "$START_SECONDS" is_serving_or_dead "$1" && is_running "$1" && return
    printf 'sharp_lab: %s did not start:\n' "$1" >&2
    tail -n 5 "$INSIDE/log/$1.out" >&2
    exit 1
}

start_daemon() {
    check_name "$1"
    is_stopped "$1" || die "$1 is already running"
    launch "$1"
    await "$1"
}

kill_daemon() {
    check_name "$1"
    is_running "$1" || die "$1 is not running"
    # A relay is a group of processes.
    if [[ $1 == relay* ]]; then kill -s "$2" -- "-$PID"; else kill -s "$2" "$PID"; fi
    [[ ! $2 =~ ^(SIG)?(KILL|TERM|INT)$ ]] || wait_until "$START_SECONDS" is_stopped "$1" ||
        die "$1 does not end"
}

all_nodes_are_idle() {
    local states node
    states=$(node_states) && [[ -n $states ]] && ! grep -qvx idle <<<"$states" &&
        [[ -z $DYNAMIC_NODE || $(node_states --nodes="$DYNAMIC_NODE") == idle* ]] && return
    for node in "${NODES[@]}"; do
        ! has_died "$node" || await "$node"
    done
    return 1
}

start_everything() {
    local node
    mapfile -t NODES <"$INSIDE/etc/nodes"
    each_part start
    launch sharp_am
    [[ $AUTH != munge ]] || start_daemon munged
    each_part precede_controller
    launch slurmctld
    await sharp_am
    await slurmctld
    launch watch
    for node in "${NODES[@]}"; do
        launch "$node"
    done
    wait_until "$START_SECONDS" all_nodes_are_idle || die "the nodes did not come up:" "$(sinfo -R)"
    await watch
    each_part await
    sed -n 's/^.*warning: .*\(ignoring the unknown setting\)/sharp_lab: sharp_am is \1/p' "$INSIDE/log/sharp_am.out" >&2
}
