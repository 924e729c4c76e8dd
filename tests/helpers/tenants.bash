# shellcheck shell=bash disable=SC2154,SC2034
# A sharp_am with tenants and the REST API, on hosts n1 to n8. A teardown must call am_down.
# shellcheck source=tests/helpers/daemon.bash
. "$(dirname "${BASH_SOURCE[0]}")/daemon.bash"

ADMIN=admin-token-0123456789 READER=reader-token-0123456789

am_prepare() {
    daemon_prepare_options || return
    ln -sf am.log log
    printf '%s\n' "admin $ADMIN" "read-only $READER" 'admin ops:a-password' >tokens
    chmod 600 tokens
    SECRETS+=("$ADMIN" "$READER" a-password)
    SCHEME=http CURL=()
}

rest_up() { daemon_start_on_port rest_port --rest_tokens_file tokens "$@"; }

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

# verdict JOB HOSTS [WORDS [ACCOUNT [WAIT_MS]]]: reserves, and prints "granted" or "reason: sentence".
verdict() {
    ask "$(job_request reserve "$1" ",\"uid\":1000,\"user\":\"ann\",\"hosts\":\"$2\",\
\"words\":\"${3-}\",\"account\":\"${4-}\",\"wait_ms\":${5-0}")" |
        jq -r 'if .reason then "\(.reason): \(.message)" else .status // . end'
}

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
