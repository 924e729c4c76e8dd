# shellcheck shell=bash disable=SC2154,SC2034
# Starts, asks and stops a sharp_am without Slurm, on a Unix socket. A teardown must call daemon_stop.
# $AM is its command line, $DAEMON its process and am.log its output; tenants.bash and ufm.bash
# prepare other settings for it.
# shellcheck source=tests/helpers/common.bash
. "$(dirname "${BASH_SOURCE[0]}")/common.bash"

AM=(sharp_am -O am.cfg)
# What the daemon is trusted with, and must never log.
SECRETS=()

# Hosts n1 to n8 with two rails, two to a leaf, and the settings in am.cfg.
daemon_prepare() {
    cd "$BATS_TEST_TMPDIR" || return
    sharp_cmd generate fat-tree --hosts 8 --rails 2 --hosts-per-leaf 2 >fabric
    printf '%s\n' 'topology_file fabric' 'persistent_dir state/of/am' 'unix_socket ./am.sock' \
        'smx_sock_port 0' "slurm_user $EUID" >am.cfg
    export SHARP_AM_ADDRESS=./am.sock
}

# The same hosts on one leaf for each rail, and the settings on the command line.
daemon_prepare_options() {
    cd "$BATS_TEST_TMPDIR" || return
    export SHARP_AM_ADDRESS=$PWD/am.sock
    sharp_cmd generate fat-tree --hosts 8 --rails 2 >fabric
    : >am.log
    AM=(sharp_am -O /dev/null --topology_file fabric --smx_sock_port 0 --persistent_dir "$PWD/state"
        --unix_socket "$SHARP_AM_ADDRESS")
}

daemon_answers() { sharp_cmd status &>/dev/null; }
daemon_has_ended() { ! kill -0 "$DAEMON" 2>/dev/null; }
daemon_has_settled() { daemon_answers || daemon_has_ended; }
am_is() { sharp_cmd status --json | json_is "$1"; }
am_log() { cat am.log; }
am_said() { grep -qF -- "$1" am.log; }

# daemon_start [--KEY VALUE]...
daemon_start() {
    DAEMON_LOG=$PWD/am.log
    "${AM[@]}" "$@" >>am.log 2>&1 3>&- &
    DAEMON=$!
    wait_for 20 daemon_has_settled || fail "$(am_log)" || return
    daemon_has_ended || return 0
    DAEMON=''
    fail "sharp_am did not start:" "$(am_log)"
}

# daemon_start_on_port KEY [--KEY VALUE]...: that setting is a free port, which is left in $PORT.
daemon_start_on_port() {
    for _ in 1 2 3 4 5; do
        PORT=$((20000 + SRANDOM % 12000))
        daemon_start "--$1" "$PORT" "${@:2}" && return
    done
    return 1
}

# daemon_end SIGNAL STATUS: fails if it ends in another way, or had ended before.
daemon_end() {
    local result=0 log=${DAEMON_LOG-am.log}
    kill "-$1" "$DAEMON" 2>/dev/null || result='an end before it was told to'
    wait_for 30 daemon_has_ended 2>/dev/null || kill -KILL "$DAEMON"
    wait "$DAEMON" 2>/dev/null || result="$?"
    DAEMON=''
    [[ $result == "$2" ]] || fail "sharp_am ended badly: expected status $2, got $result" "$(<"$log")"
}

daemon_kill() { daemon_end KILL 137; }

# A clean stop and a clean log are part of every test: under ASan, a leak fails it.
daemon_stop() {
    local result=0 IFS='|'
    [[ -z ${DAEMON-} ]] || daemon_end TERM 0 || result=1
    logs_lack "$SANITIZER_REPORT${SECRETS[*]:+|${SECRETS[*]}}" "${DAEMON_LOG-am.log}" && return $result
}

# The same under the names that the tests of tenants and of UFM use.
declare -gn AM_PID=DAEMON
am_up() { daemon_start "$@"; }
am_down() { daemon_stop; }
am_stop() { daemon_stop; }
am_kill() { daemon_kill; }
am_crash() { daemon_kill; }

# ask LINE: prints the first reply that is no heartbeat, and fails if there is none. The connection
# stays open until then, since a reserve is undone if its caller hangs up.
ask() {
    local line reply='' pid input
    coproc LINK { exec socat -t 0 - "UNIX-CONNECT:$SHARP_AM_ADDRESS" 3>&-; }
    pid=$LINK_PID input=${LINK[1]}
    printf '%s\n' "$1" >&"$input"
    while [[ -z $reply ]] && read -r -t 30 -u "${LINK[0]}" line; do
        [[ $line == *'"working"'* ]] || reply=$line
    done
    exec {input}>&-
    wait "$pid" || true
    [[ -n $reply ]] || fail "sharp_am did not answer: $1" || return
    printf '%s\n' "$reply"
}

# job_request OP JOB MEMBERS: a request stamped now. MEMBERS is empty, or starts with a comma.
job_request() {
    echo "{\"v\":1,\"op\":\"$1\",\"cluster\":\"c\",\"job\":\"$2\",\"stamp\":${EPOCHREALTIME/[.,]/}$3}"
}

# am_call OP JOB [MEMBERS]
am_call() { ask "$(job_request "$1" "$2" "${3:+,$3}")"; }
release() { assert_contains "$(am_call release "$1")" '"released"'; }

# message OP JOB STAMP [MORE_JSON_MEMBERS]
message() {
    jq -cn --arg op "$1" --arg job "$2" --argjson stamp "$3" "{v: 1, op: \$op, cluster: \"c\", job: \$job,
        stamp: \$stamp, uid: 1000, user: \"u\", account: \"a\", hosts: \"n[1-2]\"} + {${4-}}"
}

status_of() { ask "$(message "$@")" | jq -r '.status // .error'; }

# assert_books_have JSON: the daemon's lists, and the verdicts of jobs 1 and 2, have all that was
# recorded beside a state in tests/compat. They may have more.
assert_books_have() {
    local books
    books=$(jq -n --argjson jobs "$(sharp_cmd jobs --json)" --argjson tenants "$(sharp_cmd tenants --json)" \
        --argjson history "$(sharp_cmd history --json)" \
        --argjson granted "$(ask "$(message verdict 1 1 'with_key: true')")" \
        --argjson denied "$(ask "$(message verdict 2 1)")" '{$jobs, $tenants, $history, $granted, $denied}')
    # shellcheck disable=SC2016 # jq expands them
    assert_prints_nothing jq -nc --argjson old "$1" --argjson new "$books" '
        $old | paths(type != "object" and type != "array") as $path
        | getpath($path) as $was | ($new | try getpath($path) catch null) as $is
        | select($was != $is) | {$path, $was, $is}'
}

# without NAME...: fabric.whole, less the nodes so described and whatever is left with no cable.
without() {
    local pattern
    pattern=$(IFS='|' && echo "# [^\"]*\"($*)\"")
    awk -v pattern="$pattern" 'BEGIN { RS = ""; FS = "\n" }
        { record = ""; cables = 0
          for (i = 1; i <= NF; i++) {
              if ($i ~ pattern && $i !~ /^\[/) next
              if ($i !~ pattern) { record = record $i "\n"; cables += $i ~ /^\[/ }
          }
          if (cables) print record }' fabric.whole
}
