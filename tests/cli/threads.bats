#!/usr/bin/env bats
# threads: yes
# Keeps the daemon's threads busy at the same time: MUNGE, search, store, log and UFM's parser.
# shellcheck disable=SC2154
load ../helpers/ufm
load ../helpers/wire

setup() {
    command -v munged >/dev/null || skip "munged is not installed"
    ufm_setup
    ufm_start
    chmod 755 .
    (umask 077 && head -c 128 /dev/urandom >munge.key)
    munged -F -f --key-file="$PWD/munge.key" --socket="$PWD/munge.sock" --pid-file="$PWD/munge.pid" \
        --seed-file="$PWD/munge.seed" &>munge.log 3>&- &
    MUNGED=$!
    export MUNGE_SOCKET=$PWD/munge.sock
    wait_for 20 munge -S munge.sock -n -o /dev/null 2>/dev/null
}

munged_stop() { [[ -z ${MUNGED-} ]] || { kill -KILL "$MUNGED" && wait "$MUNGED"; } 2>/dev/null || true; }
teardown() { all_of ufm_teardown munged_stop; }

# run_jobs CLIENT HOSTS
run_jobs() {
    local job
    for job in "$1"{1..4}; do
        assert_contains "$(ask_sealed "$(job_request reserve "$job" ",\"uid\":1,\"user\":\"u\",\"hosts\":\"$2\"")")" '"granted"'
        assert_contains "$(ask_sealed "$(job_request release "$job" '')")" '"released"'
    done
}

@test "four clients reserve and release at once, while the settings are reloaded" {
    local client clients=()
    daemon_start_on_port smx_sock_port --smx_sock_address 127.0.0.1 --munge_socket "$PWD/munge.sock" \
        --slurm_user "$EUID" --log_verbosity 4 --driver ufm --ufm_url "$UFM_URL" --ufm_token_file token
    for client in 1 3 5 7; do
        run_jobs "$client" "n[$client-$((client + 1))]" 3>&- &
        clients+=($!)
    done
    for client in "${clients[@]}"; do
        kill -HUP "$DAEMON"
        wait "$client"
    done
    wait_for 20 all_is_returned
}
