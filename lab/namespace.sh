# shellcheck shell=bash
# The lab's own network, processes, mounts and host name. Killing its first process ends them all.

# Where the lab's directory shows inside: sockets' paths must be short, and Slurm's have no spaces.
INSIDE=/run/sharp-lab

# Runs a command detached from the caller's terminal and from all its descriptors.
detach() {
    local log=$1
    shift
    (
        for fd in /proc/self/fd/*; do
            fd=${fd##*/}
            ((fd < 3)) || exec {fd}>&-
        done
        exec setsid -f "$@"
    ) </dev/null >>"$log" 2>&1
}

# wait_until SECONDS COMMAND...
wait_until() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS <= deadline)) || return 1
        sleep 0.02
    done
}

# Sets FIRST_PID if the lab is up.
namespace_find() {
    local -a words=()
    [[ -O $LAB/first.pid ]] && read -r FIRST_PID <"$LAB/first.pid" &&
        mapfile -d '' words 2>/dev/null <"/proc/$FIRST_PID/cmdline" &&
        [[ ${words[3]-} == namespace_init && ${words[4]-} == "$LAB" ]]
}

namespace_init() {
    local outer_pid file
    LAB=$1
    cd "$LAB" || exit
    read -r outer_pid _ </proc/self/stat # /proc is still the caller's
    mount -t proc proc /proc
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir -p "$INSIDE" "$LAB" /run/munge
    mount --no-canonicalize --bind . "$INSIDE"
    [[ $LAB != /run/* ]] || mount --bind "$INSIDE" "$LAB"
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo # name look-ups do not count 127.0.0.1 as an address
    hostname localhost
    [[ ! -e etc/hostname ]] || hostname --file etc/hostname
    for file in etc/{hosts,passwd,group}; do
        [[ ! -e $file ]] || mount --bind "$INSIDE/$file" "/$file"
    done
    echo "$outer_pid" >first.pid
    while :; do # adopts and reaps the daemons
        sleep infinity &
        wait || true
    done
}

namespace_is_settled() {
    namespace_find || [[ -s $LAB/log/namespace.log ]]
}

namespace_create() {
    local -a as_user=()
    ((EUID == 0)) || as_user=(--map-current-user --keep-caps)
    detach "$LAB/log/namespace.log" unshare "${as_user[@]}" --net --mount --uts --pid --fork \
        --kill-child bash "$SELF" inside namespace_init "$LAB"
    wait_until 20 namespace_is_settled && namespace_find && return
    die "cannot make the lab's namespaces: $(<"$LAB/log/namespace.log")" \
        "Run it as root, or let users make them: sysctl kernel.unprivileged_userns_clone=1" \
        "(Debian), kernel.apparmor_restrict_unprivileged_userns=0 (Ubuntu) or" \
        "user.max_user_namespaces=15000 (RHEL). A container needs to be privileged."
}

# Replaces this process with the command, run inside.
namespace_exec() {
    local -a as_user=()
    namespace_find || die "no lab of yours is up in $LAB; start one with sharp_lab up"
    ((EUID == 0)) || as_user=(--user --preserve-credentials)
    # The caller may be in a job of another cluster, whose variables would mislead srun.
    if [[ ${SLURM_CONF-} != "$INSIDE"/* && -n ${SLURM_JOB_ID-} ]]; then
        unset "${!SLURM_@}" "${!SHARP_GRANT@}" SLURMD_NODENAME
    fi
    export SLURM_CONF=$INSIDE/etc/slurm.conf
    # shellcheck disable=SC2016
    exec nsenter --target "$FIRST_PID" "${as_user[@]}" --net --mount --uts --pid \
        sh -c 'cd "$0" 2>/dev/null || cd /; exec "$@"' "$PWD" "$@"
}

namespace_run() {
    (namespace_exec "$@")
}

namespace_is_gone() {
    [[ ! -e /proc/$FIRST_PID ]]
}

namespace_end() {
    namespace_find || return 0
    kill -KILL "$FIRST_PID"
    wait_until 30 namespace_is_gone || die "process $FIRST_PID does not end"
    rm -f "$LAB/first.pid"
}
