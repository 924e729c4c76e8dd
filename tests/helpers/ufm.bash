# shellcheck shell=bash disable=SC2154,SC2016
# The stand-in for UFM (tests/ufm_standin), and a sharp_am without Slurm beside it. All that they
# have is in the working directory.
# shellcheck source=tests/helpers/daemon.bash
. "$(dirname "${BASH_SOURCE[0]}")/daemon.bash"

TOKEN=s3cretT0ken

# ufm_prepare FABRIC_FILE: a UFM that knows those hosts, and a token for it.
ufm_prepare() {
    mkdir ufm
    (umask 077 && echo "$TOKEN" >token)
    echo "/ufmRestV3 Basic $TOKEN" >ufm/login
    : >ufm/requests
    SECRETS+=("$TOKEN")
    awk '/^Ca/ { match($0, /# "[^ ]*/); host = substr($0, RSTART + 3, RLENGTH - 3); next }
        /^Switch/ { host = "" }
        host ~ /^n[0-9]/ && /^\[/ { split($0, part, /[()]/); print host, part[2] }' "$1" |
        jq -Rn 'reduce (inputs | split(" ")) as [$host, $guid] ({}; .[$host] += ["0x" + ("0" * 16 + $guid)[-16:]])
            | {hosts: map_values(sort), reservations: {}, pkeys: {}}' >ufm/state.json
}

ufm_state() { jq -rc "$@" ufm/state.json; }
ufm_is() { json_is "$1" <ufm/state.json; }
ufm_edit() { flock ufm sh -c 'jq "$1" ufm/state.json >ufm/edited && mv ufm/edited ufm/state.json' - "$1"; }
ufm_is_empty() { ufm_is '.reservations == {} and .pkeys == {}'; }
# ufm_holders reservations|pkeys: the hosts in each, as "n1+n2 n3+n4".
ufm_holders() {
    ufm_state --arg kind "$1" '.hosts as $hosts | [.[$kind][] | [.guids[] | (.guid? // .)[-16:]] as $in
        | [$hosts | to_entries[] | select(any(.value[]; .[-16:] | IN($in[]))).key] | sort | join("+")]
        | sort | join(" ")'
}
ufm_holds() { [[ $(ufm_holders "$1") == "$2" ]]; }
# ufm_add_pkey PKEY NAME JQ_GUIDS [MEMBERSHIP]
ufm_add_pkey() {
    ufm_edit ".pkeys[\"$1\"] = {partition: \"$2\", sharp_enabled: true,
        guids: [.hosts | $3 | {guid: .[2:], membership: \"${4:-full}\"}]}"
}
ufm_changes() { jq -rs '[.[].method | select(. != "GET")] | join(" ")' ufm/requests; }
ufm_changes_are() { [[ $(ufm_changes) == "$1" ]]; }
ufm_post() { jq -cs "[.[] | select(.method == \"POST\")][-1] | $1" ufm/requests; }
ufm_reads() { grep -c GET ufm/requests || true; }
ufm_reads_reach() { (($(ufm_reads) >= $1)); }
# Until sharp_am has compared a listing that it asked for after now.
await_audit() { wait_for 15 ufm_reads_reach $(($(ufm_reads) + 2)); }

# ufm_start [CERTIFICATE KEY]: on the port that it had before, if any.
ufm_start() {
    local port=0
    [[ ! -s ufm/port ]] || port=$(<ufm/port)
    rm -f ufm/port
    "$BUILD_DIR/bin/ufm_standin" ufm "$port" "$@" >>ufm.log 2>&1 3>&- &
    UFM_PID=$!
    wait_for 10 test -s ufm/port
    UFM_URL=http${1:+s}://127.0.0.1:$(<ufm/port)
}

ufm_stop() {
    local pid=${UFM_PID-}
    UFM_PID=''
    [[ -z $pid ]] || { kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true
    logs_lack "$SANITIZER_REPORT" ufm.log
}

# am_start [--KEY VALUE]...: a sharp_am that uses the stand-in.
am_start() {
    daemon_start --slurm_user "$EUID" --log_verbosity 4 --driver ufm --ufm_url "$UFM_URL" \
        --ufm_token_file token "$@"
}

# reserve JOB HOSTS [WORDS [ACCOUNT]]: prints "granted", or the reason and its sentence.
reserve() {
    am_call reserve "$1" "\"uid\":1,\"user\":\"u\",\"account\":\"${4:-a}\",\"hosts\":\"$2\",\"words\":\"${3:-preferred}\"" |
        jq -r 'if .status == "granted" then .status else "\(.reason): \(.message)" end'
}
drop_hosts() { assert_contains "$(am_call drop_hosts "$1" "\"hosts\":\"$2\"")" '"dropped"'; }
assert_granted() { assert_equal "$(reserve "$@")" granted; }
all_is_returned() { am_is .ledger_empty && ufm_is_empty; }

# For setup and teardown: hosts n1 to n8 with two rails, and a UFM that is not started yet.
ufm_setup() {
    daemon_prepare_options || return
    ufm_prepare fabric
}

ufm_teardown() {
    [[ -n ${BATS_TEST_COMPLETED-} ]] || tail -n 30 am.log ufm/requests
    all_of daemon_stop ufm_stop
}
