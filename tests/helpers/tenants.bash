# shellcheck shell=bash disable=SC2154,SC2034
# A sharp_am on loopback with no Slurm, on hosts n1 to n8 with two rails. Teardown must call am_down.
# shellcheck source=tests/helpers/common.bash
. "$(dirname "${BASH_SOURCE[0]}")/common.bash"

ADMIN=admin-token-0123456789 READER=reader-token-0123456789

am_prepare() {
    cd "$BATS_TEST_TMPDIR" || return
    export SHARP_AM_ADDRESS=$PWD/am.sock
    sharp_cmd generate fat-tree --hosts 8 --rails 2 >fabric
    printf '%s\n' "admin $ADMIN" "read-only $READER" 'admin ops:a-password' >tokens
    chmod 600 tokens
    AM=(sharp_am -O /dev/null --topology_file fabric --smx_sock_port 0 --persistent_dir "$PWD/state"
        --unix_socket "$SHARP_AM_ADDRESS")
    SCHEME=http CURL=()
}

am_has_settled() { sharp_cmd status &>/dev/null || ! kill -0 "$AM_PID" 2>/dev/null; }

am_up() {
    "${AM[@]}" "$@" >>log 2>&1 3>&- &
    AM_PID=$!
    wait_for 20 am_has_settled
    kill -0 "$AM_PID" 2>/dev/null || { AM_PID='' && fail "sharp_am did not start:" "$(cat log)"; }
}

# With the REST API, on a port that is free.
rest_up() {
    for _ in 1 2 3 4 5; do
        PORT=$((20000 + SRANDOM % 12000))
        am_up --rest_port "$PORT" --rest_tokens_file tokens "$@" && return
    done
    return 1
}

am_kill() {
    kill -KILL "$AM_PID"
    wait "$AM_PID" 2>/dev/null || true
    AM_PID=''
}

am_down() {
    [[ -n ${AM_PID-} ]] || return 0
    kill "$AM_PID"
    wait "$AM_PID" || fail "sharp_am ended badly:" "$(cat log)" || return
    AM_PID=''
    ! grep -E -A12 "Sanitizer|runtime error|$ADMIN|$READER|a-password" log
}

make_certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 \
        -subj "/CN=$1" -addext subjectAltName=IP:127.0.0.1 -keyout "$1.key" -out "$1.pem" 2>/dev/null
    chmod 600 "$1.key"
}

# guid N RAIL: the port GUID of host nN's adapter mlx5_RAIL.
guid() { printf '0x0200000100%03x%02x1' "$1" "$2"; }
# guids N...: all the ports of these hosts, with commas.
guids() {
    local host list=''
    for host; do list+=,$(guid "$host" 0),$(guid "$host" 1); done
    echo "${list#,}"
}

# job_request OP JOB MEMBERS: one line of the wire protocol.
job_request() {
    echo "{\"v\":1,\"op\":\"$1\",\"cluster\":\"c\",\"job\":\"$2\",\"stamp\":${EPOCHREALTIME/[.,]/}$3}"
}

# ask REQUEST: the daemon's first real answer. It stays connected, as a caller that waits must.
ask() {
    local line
    coproc LINK { socat -t 0 - "UNIX-CONNECT:$SHARP_AM_ADDRESS" 3>&-; }
    local pid=$LINK_PID input=${LINK[1]}
    echo "$1" >&"$input"
    while read -r -t 20 -u "${LINK[0]}" line && [[ $line == *'"working"'* ]]; do :; done
    exec {input}>&-
    wait "$pid"
    echo "$line"
}

# verdict JOB HOSTS [WORDS [ACCOUNT [WAIT_MS]]]: reserves, and prints "granted" or "reason: sentence".
verdict() {
    ask "$(job_request reserve "$1" ",\"uid\":1000,\"user\":\"ann\",\"hosts\":\"$2\",\
\"words\":\"${3-}\",\"account\":\"${4-}\",\"wait_ms\":${5-0}")" |
        jq -r 'if .reason then "\(.reason): \(.message)" else .status // . end'
}

release() { ask "$(job_request release "$1" '')" >/dev/null; }
tenant() { sharp_cmd tenants --json | jq -c --arg name "$1" ".tenants[] | select(.tenant == \$name) | $2"; }

# http METHOD PATH [BODY]: sets $code and $body. $AUTH replaces the admin's Authorization header.
http() {
    local reply
    reply=$(curl -sSg --noproxy '*' -m 20 "${CURL[@]}" -X "$1" -w '\n%{http_code}' \
        -H "Authorization: ${AUTH-Bearer $ADMIN}" ${3+--data-binary "$3"} \
        "$SCHEME://127.0.0.1:$PORT$2") || return
    code=${reply##*$'\n'} body=${reply%$'\n'*}
    body=${body%$'\n'}
}

# expect CODE METHOD PATH [BODY]
expect() {
    http "${@:2}"
    [[ $code == "$1" ]] || fail "$2 $3: expected $1, got $code: $body"
}

field() { jq -cr "$1" <<<"$body"; }
