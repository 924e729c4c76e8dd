#!/usr/bin/env bats
# A client believes only a daemon that proves itself, and a request is good for one connection.
# shellcheck disable=SC2016,SC2034,SC2153,SC2154
load ../helpers/daemon
load ../helpers/wire

setup() {
    HELPERS=()
    command -v munged >/dev/null || skip "munged is not installed"
    ((EUID == 0)) || skip "only root can run programs as other users"
    # Other users must reach it.
    cd "$(mktemp -d /tmp/sharp-proof.XXXXXX)" || return
    PLACE=$PWD
    BATS_TEST_TMPDIR=$PLACE daemon_prepare
    chmod 1777 .
    as 4001 test -x "$(command -v sharp_cmd)" || skip "other users cannot reach the installed programs"
    export MUNGE_SOCKET=$PWD/munge.sock SLURM_CONF=$PWD/slurm.conf SLURM_SACK_SOCKET=$PWD/sack.sock
    export SHARP_SLURM_CONF=$PWD/sharp_slurm.conf
    echo "munge_socket $MUNGE_SOCKET" | tee sharp_slurm.conf >>am.cfg
    echo 'smx_sock_address 127.0.0.1' >>am.cfg
    echo 'ClusterName=c' >slurm.conf
    (umask 077 && head -c 128 /dev/urandom >munge.key)
    munged -F -f --key-file="$PWD/munge.key" --socket="$MUNGE_SOCKET" --pid-file="$PWD/munge.pid" \
        --seed-file="$PWD/munge.seed" &>munge.log 3>&- &
    HELPERS+=($!)
    wait_for 20 munge -S munge.sock -n -o /dev/null 2>/dev/null
}

helpers_stop() {
    ((${#HELPERS[@]})) || return 0
    kill -KILL "${HELPERS[@]}"
    wait "${HELPERS[@]}" 2>/dev/null || true
}
remove_place() { [[ -z ${PLACE-} ]] || rm -r "$PLACE"; }
teardown() { all_of daemon_stop helpers_stop remove_place; }

as() { setpriv --reuid="$1" --regid="$1" --clear-groups "${@:2}"; }
listens() { [[ $(ss -Hltn "sport = $1") ]]; }

# serve_as UID SOCAT_ARGUMENT...: on a free port, whose address is left in $MOCK.
serve_as() {
    local port
    while port=$((20000 + SRANDOM % 12000)) && listens "$port"; do :; done
    setpriv --reuid="$1" --regid="$1" --clear-groups \
        socat "${@:2:$#-2}" "TCP-LISTEN:$port,bind=127.0.0.1,fork" "${@: -1}" 3>&- &
    HELPERS+=($!)
    wait_for 10 listens "$port"
    MOCK=127.0.0.1:$port
}

# mock UID WAY
mock() {
    cp "$BATS_TEST_DIRNAME/../helpers/mock_daemon" .
    serve_as "$1" "EXEC:./mock_daemon $2 sent.$2"
}

# is_refused UID WAY CAUSE
is_refused() {
    mock "$1" "$2"
    run ! sharp_cmd jobs --json --am "$MOCK"
    assert_contains "$output" "cannot authenticate: $3"
}

@test "no answer without proof is believed, and the next address has its turn" {
    is_refused 4001 plain 'what answers does not prove'
    is_refused 4001 unsealed 'what answers does not prove'
    is_refused 4001 refusing 'it says, without proof: made up'
    is_refused 4001 older 'it is of an older release'
    is_refused 4001 itself 'what answers is uid 4001, which is not root'
    assert_never_prints 'MUNGE:' cat sent.itself sent.plain
    is_refused 0 stale 'the reply answers another request'
    is_refused 4001 root 'what answers is uid 4001, and claimed to be uid 0'
    daemon_start_on_port smx_sock_port
    sharp_cmd jobs --am "$MOCK,127.0.0.1:$PORT"
}

@test "what a mock is sent cannot be read by it, nor sent on" {
    local link
    is_refused 4001 unsealed ''
    run ! as 4001 unmunge -S munge.sock < <(jq -r '.munge // empty' sent.unsealed)
    assert_contains "$output" Unauthorized
    daemon_start_on_port smx_sock_port
    exec {link}<>"/dev/tcp/127.0.0.1/$PORT"
    tail -n 1 sent.unsealed >&"$link"
    assert_contains "$(next_message "$link")" 'calling host is older than sharp_am, so upgrade it'
    cat sent.unsealed >&"$link"
    next_message "$link"
    assert_contains "$(next_message "$link")" "must repeat its connection's challenge"
}

@test "a live relay reads nothing, also of a reply in many pieces" {
    daemon_start_on_port smx_sock_port
    # Names that no host list can shorten.
    topology() { sharp_cmd topology --json --allow-missing --hosts "n1,x[1-12000]$(printf 'y%.0s' {1..50})" "$@" | cksum; }
    serve_as 4001 -r asked -R answered "TCP:127.0.0.1:$PORT"
    assert_equal "$(topology --am "$MOCK")" "$(topology)"
    (($(jq '.munge | length' answered | tail -n 1) > 1)) || fail "the reply had one piece"
    assert_never_prints topology cat asked
    run ! as 4001 unmunge -S munge.sock < <(jq -r '.munge[0] // empty' answered)
    assert_contains "$output" Unauthorized
}

@test "a daemon is believed as slurm-sharp, am_user or SlurmUser and not as any service, over TCP and on its socket" {
    # On a host whose user slurm-sharp is given by ./passwd
    ask() { unshare --mount sh -c 'mount --bind passwd /etc/passwd && exec sharp_cmd status "$@"' - "$@"; }
    believes() { ask --am "127.0.0.1:$PORT" && ask; }
    # doubts USERS
    doubts() {
        run ! ask --am "127.0.0.1:$PORT"
        assert_contains "$output" "put \"am_user $1\" in sharp_slurm.conf"
        run ! ask
        assert_contains "$output" "am_user=$1 on our line in plugstack.conf"
    }
    unshare --mount true || skip "no mount namespaces"
    AM=(setpriv --reuid=450 --regid=450 --clear-groups sharp_am -O am.cfg)
    echo 'am_user 450' >>sharp_slurm.conf
    daemon_start_on_port smx_sock_port
    sed -i /am_user/d sharp_slurm.conf
    touch passwd
    doubts 450
    echo 'slurm-sharp:x:451:451::/:/bin/false' >passwd
    doubts 450
    echo 'slurm-sharp:x:450:450::/:/bin/false' >passwd
    believes
    echo 'am_user 4001' >>sharp_slurm.conf
    doubts 4001,450
    sed -i 's/^am_user.*/am_user 4001,450/' sharp_slurm.conf
    believes
    sed -i /am_user/d sharp_slurm.conf
    : >passwd
    echo 'Include %c.conf' >>slurm.conf
    echo 'SlurmdUser=root slurmuser = 450 # as Slurm reads it' >c.conf
    believes
}

@test "under auth/slurm neither side uses a munged that happens to run" {
    echo 'AuthType=auth/slurm' >>slurm.conf
    daemon_start_on_port smx_sock_port
    run ! sharp_cmd status --am "127.0.0.1:$PORT"
    assert_contains "$output" 'auth/slurm: no sackd'
    echo 'AuthType=auth/munge' >slurm.conf
    run ! sharp_cmd status --am "127.0.0.1:$PORT"
    assert_contains "$output" 'sharp_am started under AuthType=auth/slurm'
}
