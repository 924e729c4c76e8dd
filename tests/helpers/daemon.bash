# shellcheck shell=bash disable=SC2154
# For bats files that run sharp_am alone, on a Unix socket. Their teardown must call daemon_stop.
# shellcheck source=tests/helpers/common.bash
. "$(dirname "${BASH_SOURCE[0]}")/common.bash"

daemon_prepare() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 8 --rails 2 --hosts-per-leaf 2 >fabric
    printf '%s\n' 'topology_file fabric' 'persistent_dir state/of/am' 'unix_socket ./am.sock' \
        'smx_sock_port 0' "slurm_user $EUID" >am.cfg
    export SHARP_AM_ADDRESS=./am.sock
}

daemon_answers() { sharp_cmd status &>/dev/null; }

daemon_start() {
    sharp_am -O am.cfg "$@" >>am.log 2>&1 3>&- &
    DAEMON=$!
    wait_for 20 daemon_answers || { cat am.log && false; }
}

daemon_kill() {
    kill -KILL "$DAEMON"
    wait "$DAEMON" 2>/dev/null || true
    DAEMON=''
}

# A clean stop is part of every test: under ASan, a leak fails it.
daemon_stop() {
    local pid=${DAEMON-}
    DAEMON=''
    [[ -z $pid ]] || { kill "$pid" && wait "$pid"; } || { cat am.log && false; }
}

# ask LINE: prints the reply. The connection stays open until then, as a reserve needs.
ask() {
    local reply=''
    coproc LINK { exec socat - UNIX-CONNECT:am.sock 3>&-; }
    local pid=$LINK_PID input=${LINK[1]}
    printf '%s\n' "$1" >&"$input"
    while read -r -t 30 reply <&"${LINK[0]}" && [[ $reply == *'"working"'* ]]; do :; done
    exec {input}>&-
    wait "$pid" || true
    printf '%s\n' "$reply"
}

# message OP JOB STAMP [MORE_JSON_MEMBERS]
message() {
    jq -cn --arg op "$1" --arg job "$2" --argjson stamp "$3" "{v: 1, op: \$op, cluster: \"c\", job: \$job,
        stamp: \$stamp, uid: 1000, user: \"u\", account: \"a\", hosts: \"n[1-2]\"} + {${4-}}"
}

status_of() { ask "$(message "$@")" | jq -r '.status // .error'; }
